"""The types check: pyright errors and syntax errors that the base did not have."""

import re
from dataclasses import dataclass

from rlm_cli.change.code_change import CodeChange
from rlm_cli.change.paths import is_python, is_test_code, is_within
from rlm_cli.change.renames import SymbolStatus
from rlm_cli.change.symbols import SymbolKind
from rlm_cli.checks.protocol import Answer, Context, Decide
from rlm_cli.checks.types.compiling import syntax_findings
from rlm_cli.checks.types.focus import base_sources, is_explained
from rlm_cli.checks.types.grading import grade
from rlm_cli.config.settings import Settings
from rlm_cli.results import Constraint, Finding, Phase, Severity, Status, count, some_of
from rlm_cli.runners.new_errors import new_errors
from rlm_cli.runners.pyright_config import find_config

_STEERS_PYRIGHT = (".toml", ".json", ".cfg", "py.typed")


def conditions(change: CodeChange, settings: Settings) -> list[Constraint]:
    # What existed before has call sites, so it is named first.
    uncalled = (SymbolKind.MODULE, SymbolKind.VARIABLE)
    symbols = sorted(
        change.symbols, key=lambda s: (is_test_code(s.path), s.status is SymbolStatus.ADDED, s.kind in uncalled)
    )
    names = f": {some_of([symbol.name for symbol in symbols], 5)}" if symbols else ""
    return [
        Constraint("base-types-known", Phase.PRE, "types", "How types stood at the base", blocking=False),
        Constraint("call-sites-type-check", Phase.POST, "types", f"All call sites still type-check{names}"),
    ]


@dataclass(frozen=True)
class _Comparison:
    findings: tuple[Finding, ...]
    files: int
    old_errors: int
    # None if the head has no errors, so that the base was not looked at.
    errors_at_base: int | None


def _compare(context: Context) -> _Comparison | None:
    change = context.change
    if not any(_matters(change, file.path) for file in change.files):
        return None
    findings, broken = syntax_findings(context)
    config = find_config(change.head, context.workspace.project)
    files = _files_to_check(context)
    # In a file that does not compile, all but the first error follow from it.
    at_head = [error for error in context.pyright.errors(change.head, files, config) if error.path not in broken]
    if not at_head:
        return _Comparison(findings, len(files), 0, None)
    sources = base_sources(change, at_head)
    at_base = context.pyright.errors(change.base, list(sources), config, sources)
    new = new_errors(change, at_base, at_head)
    if not all(is_explained(change, error) for error in new):
        # What pyright infers can depend on which files it checked before, so only the same list is a fair base.
        at_base = context.pyright.errors(change.base, _files_at_base(change, files), config)
        new = new_errors(change, at_base, at_head)
    findings += tuple(grade(context, config, error) for error in new)
    return _Comparison(findings, len(files), len(at_head) - len(new), len(at_base))


def _matters(change: CodeChange, path: str) -> bool:
    entries = (side.entries[path] for side in (change.base, change.head) if path in side.entries)
    return is_python(path) or path.endswith(_STEERS_PYRIGHT) or not all(entry.is_file for entry in entries)


def _files_to_check(context: Context) -> list[str]:
    """The project's files, the changed ones, and those elsewhere in the repository that import the project."""
    change, workspace = context.change, context.workspace
    head = change.head
    files = {path for path in head.python_files if is_within(path, workspace.project) or path in change.by_new_path}
    if others := [path for path in head.python_files if path not in files]:
        tops = {name.partition(".")[0] for side in (change.base, head) for name in workspace.layout(side).names}
        importing = re.compile(rf"^\s*(from|import)\s+({'|'.join(map(re.escape, tops))})\b".encode(), re.MULTILINE)
        files.update(path for path, source in head.scan(others) if tops and importing.search(source))
    return sorted(files)


def _files_at_base(change: CodeChange, files: list[str]) -> list[str]:
    removed = (file.path for file in change.python_files if file.new_path is None)
    return sorted({*filter(None, map(change.old_path, files)), *removed} & set(change.base.python_files))


def _base_state(context: Context) -> Answer:
    comparison = context.memo.once(__name__, lambda: _compare(context))
    if comparison is None or comparison.errors_at_base is None:
        return Answer("not needed: the head has none", status=Status.SKIPPED) if comparison else _NOTHING_TO_CHECK
    return Answer(f"{count(comparison.errors_at_base, 'error')} in the code compared")


def _call_sites(context: Context) -> Answer:
    comparison = context.memo.once(__name__, lambda: _compare(context))
    if comparison is None:
        return _NOTHING_TO_CHECK
    errors = sum(finding.severity is Severity.ERROR for finding in comparison.findings)
    warnings = len(comparison.findings) - errors
    new = [count(number, noun) for number, noun in ((errors, "new error"), (warnings, "new warning")) if number]
    detail = " and ".join(new) or f"no new errors in {count(comparison.files, 'file')}"
    old = f"; {count(comparison.old_errors, 'old one')} ignored" if comparison.old_errors else ""
    return Answer(detail + old, comparison.findings)


_NOTHING_TO_CHECK = Answer("no Python source or configuration changed", status=Status.SKIPPED)
DECIDERS: dict[str, Decide] = {"base-types-known": _base_state, "call-sites-type-check": _call_sites}
