"""The types check: pyright errors and syntax errors that the base did not have."""

import posixpath
import re
from dataclasses import dataclass

from rlm_cli.change.code_change import CodeChange
from rlm_cli.change.paths import is_python, is_test_code, is_within
from rlm_cli.change.renames import SymbolStatus
from rlm_cli.change.symbols import SymbolKind
from rlm_cli.checks.protocol import Answer, Context, Decide
from rlm_cli.checks.types.compiling import syntax_findings
from rlm_cli.checks.types.focus import base_spans, is_explained
from rlm_cli.checks.types.grading import grade
from rlm_cli.checks.types.reach import Reach
from rlm_cli.checks.types.sources import Sources
from rlm_cli.config.settings import Settings
from rlm_cli.results import Constraint, Finding, Phase, Severity, Status, count, some_of
from rlm_cli.runners.new_errors import new_errors
from rlm_cli.runners.pyright_config import PyrightConfig, find_config, own_config
from rlm_cli.runners.pyright_program import Diagnostic
from rlm_cli.runners.pyright_session import Spans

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
    checked: str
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
    sources = [Sources(change, side, context.workspace.layout(side).aliases) for side in (change.base, change.head)]

    def against_the_base(errors: list[Diagnostic]) -> tuple[list[Diagnostic], list[Diagnostic], list[Diagnostic]]:
        # In a file that does not compile, all but the first error follow from it.
        at_head = [error for error in errors if error.path not in broken]
        spans = base_spans(change, sources[0], at_head)
        at_base = context.pyright.errors_within(change.base, spans, config)
        return at_head, at_base, new_errors(change, at_base, at_head)

    def conclude(
        at_head: list[Diagnostic], at_base: list[Diagnostic], new: list[Diagnostic], checked: str
    ) -> _Comparison:
        graded = tuple(grade(context, config, error) for error in new)
        return _Comparison(findings + graded, checked, len(at_head) - len(new), len(at_base) if at_head else None)

    if _can_narrow(context, config):
        context.pyright.prepare(change.head, config)
        reach = _reach(change, sources, config, files)
        at_head, at_base, new = against_the_base(context.pyright.errors_within(change.head, reach, config))
        if all(is_explained(change, error) for error in new):
            return conclude(at_head, at_base, new, f"what the change can reach, in {count(len(reach), 'file')}")
    at_head, at_base, new = against_the_base(context.pyright.errors(change.head, files, config))
    if not all(is_explained(change, error) for error in new):
        # What pyright infers can depend on which files it checked before, so only the same list is a fair base.
        at_base = context.pyright.errors(change.base, _files_at_base(change, files), config)
        new = new_errors(change, at_base, at_head)
    return conclude(at_head, at_base, new, count(len(files), "file"))


def _can_narrow(context: Context, config: PyrightConfig) -> bool:
    """Not if the change is to how names are found, which following names does not see."""
    change, workspace = context.change, context.workspace
    if context.settings.why_everything_is_checked or "reportImportCycles" in str(config.settings):
        return False
    paths = {path for file in change.files for path in (file.path, file.old_path) if path and _matters(change, path)}
    sides = (change.base, change.head)
    if any(path.endswith((".pyi", "py.typed")) for path in paths) or any(
        not entry.is_file and (path in paths or is_python(path) or "." not in posixpath.basename(path))
        for side in sides
        for path, entry in side.entries.items()
    ):
        return False
    layouts = [workspace.layout(side) for side in sides]
    is_same_layout = (layouts[0].roots, layouts[0].aliases) == (layouts[1].roots, layouts[1].aliases)
    return is_same_layout and own_config(change.base, workspace.project, PyrightConfig(config.folder, None)) == config


def _reach(change: CodeChange, sources: list[Sources], config: PyrightConfig, files: list[str]) -> Spans:
    spans, wanted = Reach(change, *sources).spans(), set(files)
    change.head.preload(spans)
    return {
        path: None if config.needs_whole_files or b"pyright:" in _own_lines(change, path) else lines
        for path, lines in spans.items()
        if path in wanted
    }


def _own_lines(change: CodeChange, path: str) -> bytes:
    """Its comments that stand on lines of their own, as those do that set pyright's rules for a file."""
    return b"".join(re.findall(rb"(?m)^[ \t]*#.*", change.head.read(path) or b""))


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
    detail = " and ".join(new) or f"no new errors in {comparison.checked}"
    old = f"; {count(comparison.old_errors, 'old one')} ignored" if comparison.old_errors else ""
    return Answer(detail + old, comparison.findings)


_NOTHING_TO_CHECK = Answer("no Python source or configuration changed", status=Status.SKIPPED)
DECIDERS: dict[str, Decide] = {"base-types-known": _base_state, "call-sites-type-check": _call_sites}
