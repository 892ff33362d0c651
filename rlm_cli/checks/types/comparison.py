"""Comparing pyright's errors at the head with those at the base, on as little code as will do."""

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.checks.protocol import Context
from rlm_cli.checks.types.compiling import syntax_findings
from rlm_cli.checks.types.focus import base_spans
from rlm_cli.checks.types.grading import grade
from rlm_cli.checks.types.reach import Reach, lines_of
from rlm_cli.checks.types.sources import Sources
from rlm_cli.git.paths import is_python, is_within
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.results import Finding, count
from rlm_cli.typecheck.confirmation import ComparedErrors, confirm_new_errors
from rlm_cli.typecheck.pyright.config import PyrightConfig, find_config, own_config
from rlm_cli.typecheck.pyright.program import Diagnostic

_STEERS_PYRIGHT = (".toml", ".json", ".cfg", "py.typed")
_SETS_RULES = re.compile(rb"^[ \t]*#\s*pyright:", re.MULTILINE)


@dataclass(frozen=True)
class TypeComparison:
    findings: tuple[Finding, ...]
    checked: str
    old_errors: int
    # None if the head has no errors, so that the base was not looked at.
    errors_at_base: int | None


class _Comparer:
    def __init__(self, context: Context) -> None:
        self._context, self._change, self._pyright = context, context.change, context.type_checker
        change, workspace = context.change, context.run
        self._config = find_config(change.head, workspace.project.folder)
        self._base, self._head = (Sources(change, s, workspace.layout(s).aliases) for s in (change.base, change.head))

    def compare(self) -> TypeComparison:
        return self._within_reach() if _can_narrow(self._context, self._config) else self._in_every_file()

    def _in_every_file(self) -> TypeComparison:
        def check(side: Snapshot, paths: list[str]) -> list[Diagnostic]:
            errors = self._pyright.errors(side, paths, self._config)
            return self._in_sound_files(errors) if side is self._change.head else errors

        at_head = check(self._change.head, self._files)
        errors = confirm_new_errors(self._change, check, self._where_they_were(at_head), at_head, self._files)
        return self._conclude(errors, count(len(self._files), "file"))

    def _within_reach(self) -> TypeComparison:
        change, config = self._change, self._config
        with self._pyright.loading(change.head, config):
            files = set(self._files) - self._syntax[1]
            reach = Reach(change, self._base, self._head, lambda side, at: self._pyright.describe(side, at, config))
            paths = sorted(files.intersection([*reach.whole, *(path for path in reach.units if reach.units[path])]))
            change.head.preload(paths)
        whole = reach.whole | {
            p for p in paths if config.needs_whole_files or _SETS_RULES.search(change.head.read(p) or b"")
        }
        spans = {path: None if path in whole else lines_of(reach.units[path]) for path in paths}
        at_head = self._pyright.errors_within(change.head, spans, config)
        errors = confirm_new_errors(change, self._check_in_the_server, self._where_they_were(at_head), at_head)
        return self._conclude(errors, f"what the change reaches, in {count(len(paths), 'file')}")

    def _check_in_the_server(self, side: Snapshot, paths: list[str]) -> list[Diagnostic]:
        return self._pyright.errors_within(side, dict.fromkeys(paths), self._config)

    @cached_property
    def _syntax(self) -> tuple[tuple[Finding, ...], set[str]]:
        return syntax_findings(self._context)

    @cached_property
    def _files(self) -> list[str]:
        return _files_to_check(self._context)

    def _in_sound_files(self, errors: list[Diagnostic]) -> list[Diagnostic]:
        """In a file that does not compile, all but the first error follow from it."""
        return [error for error in errors if error.path not in self._syntax[1]]

    def _where_they_were(self, at_head: list[Diagnostic]) -> list[Diagnostic]:
        change = self._change
        return self._pyright.errors_within(change.base, base_spans(change, self._base, at_head), self._config)

    def _conclude(self, errors: ComparedErrors, checked: str) -> TypeComparison:
        findings = self._syntax[0] + tuple(grade(self._context, self._config, error) for error in errors.new)
        old_errors = len(errors.at_head) - len(errors.new)
        return TypeComparison(findings, checked, old_errors, len(errors.at_base) if errors.at_head else None)


def compare_types(context: Context) -> TypeComparison | None:
    """None if nothing changed that pyright reads."""
    change = context.change
    return _Comparer(context).compare() if any(_matters(change, file.path) for file in change.files) else None


def _can_narrow(context: Context, config: PyrightConfig) -> bool:
    """Not if the change is to how names are found, which following names does not see."""
    change, workspace = context.change, context.run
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
    return (
        is_same_layout
        and own_config(change.base, workspace.project.folder, PyrightConfig(config.folder, None)) == config
    )


def _matters(change: CodeChange, path: str) -> bool:
    entries = (side.entries[path] for side in (change.base, change.head) if path in side.entries)
    return is_python(path) or path.endswith(_STEERS_PYRIGHT) or not all(entry.is_file for entry in entries)


def _files_to_check(context: Context) -> list[str]:
    """The project's files, the changed ones, and those elsewhere in the repository that import the project."""
    change, workspace = context.change, context.run
    head = change.head
    files = {
        path for path in head.python_files if is_within(path, workspace.project.folder) or path in change.by_new_path
    }
    if others := [path for path in head.python_files if path not in files]:
        tops = {name.partition(".")[0] for side in (change.base, head) for name in workspace.layout(side).names}
        importing = re.compile(rf"^\s*(from|import)\s+({'|'.join(map(re.escape, tops))})\b".encode(), re.MULTILINE)
        files.update(path for path, source in head.scan(others) if tops and importing.search(source))
    return sorted(files)
