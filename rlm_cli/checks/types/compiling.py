"""Finds the syntax errors that the change brought."""

from rlm_cli.checks.protocol import Context
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.results import Finding, Severity
from rlm_cli.session.syntax_errors import CompilerComplaint, complaints


def new_syntax_errors(context: Context) -> dict[str, Finding]:
    """Map each changed file that no longer compiles, or is new and does not, to its finding."""
    change = context.change
    changed = [file.path for file in change.python_files if file.new_path and change.head.entries[file.path].is_file]
    rejected = _rejected(context, change.head, changed)
    old_paths = {path: old for path in rejected if (old := change.old_path(path)) and change.base.entries[old].is_file}
    # Stubs are never run, so they may use syntax that this interpreter lacks; the type checker judges those.
    rejected = {path: error for path, error in rejected.items() if path.endswith(".py")}
    at_base = _rejected(context, change.base, list(old_paths.values()))
    return {
        path: Finding(
            check="types",
            code="syntax-error",
            severity=Severity.ERROR,
            message=f"{message} ({context.run.interpreter.name})",
            place=change.place(path, line),
            reproduce=context.verify_command("types"),
        )
        for path, (line, message, _) in rejected.items()
        if old_paths.get(path) not in at_base
    }


def _rejected(context: Context, side: Snapshot, paths: list[str]) -> dict[str, CompilerComplaint]:
    return {path: found for path, found in complaints(context.run, side, paths).items() if found.is_error}
