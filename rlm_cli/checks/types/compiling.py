"""Syntax errors that the change brought."""

from rlm_cli.checks.protocol import Context
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.results import Finding, Severity
from rlm_cli.session.syntax_errors import Complaint, complaints


def syntax_findings(context: Context) -> tuple[tuple[Finding, ...], set[str]]:
    """The new syntax errors in changed files, and the files that have them."""
    change = context.change
    changed = [file.path for file in change.python_files if file.new_path and change.head.entries[file.path].is_file]
    rejected = _rejected(context, change.head, changed)
    old_paths = {path: old for path in rejected if (old := change.old_path(path)) and change.base.entries[old].is_file}
    # Stubs are never run, so they may use syntax that this interpreter lacks; pyright judges those.
    rejected = {path: error for path, error in rejected.items() if path.endswith(".py")}
    at_base = _rejected(context, change.base, list(old_paths.values()))
    new = {path: error for path, error in rejected.items() if old_paths.get(path) not in at_base}
    findings = tuple(
        Finding(
            check="types",
            code="syntax-error",
            severity=Severity.ERROR,
            message=f"{message} ({context.run.interpreter.name})",
            place=change.place(path, line),
            reproduce=context.verify_command("types"),
        )
        for path, (line, message, _) in new.items()
    )
    return findings, set(new)


def _rejected(context: Context, side: Snapshot, paths: list[str]) -> dict[str, Complaint]:
    return {path: found for path, found in complaints(context.run, side, paths).items() if found.is_error}
