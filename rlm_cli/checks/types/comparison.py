"""Compares the type errors before and after a change, on as little code as will do."""

import posixpath
from dataclasses import dataclass
from functools import cached_property, partial

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.checks.protocol import Context
from rlm_cli.checks.types.base_spans import base_spans
from rlm_cli.checks.types.compiling import new_syntax_errors
from rlm_cli.checks.types.grading import grade
from rlm_cli.checks.types.reach import Reach
from rlm_cli.checks.types.sources import Sources
from rlm_cli.checks.types.units import lines_of
from rlm_cli.errors import CannotCheckError
from rlm_cli.git.paths import is_python, is_within
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.results import Finding, count
from rlm_cli.typecheck.confirmation import ComparedErrors, confirm_new_errors
from rlm_cli.typecheck.protocol import Diagnostic, InteractiveChecker

_MAY_STEER_A_CHECKER = (".toml", ".json", ".cfg", "py.typed")


@dataclass(frozen=True)
class TypeComparison:
    findings: tuple[Finding, ...]
    # What was checked, in words for the report.
    checked: str
    old_errors: int
    # None if the new version has no errors, so that the old one was not looked at.
    errors_at_base: int | None


def compare_types(context: Context) -> TypeComparison | None:
    """Find the new type errors. Return None if the change is to nothing that a type checker reads."""
    change = context.change
    return _TypeComparer(context).compare() if any(_matters(change, file.path) for file in change.files) else None


class _TypeComparer:
    def __init__(self, context: Context) -> None:
        self._context, self._checker = context, context.type_checker
        self._change = change = context.change
        # Both sides are held to the new rules, so that a stricter config does not make old code new.
        self._config = self._checker.config(change.head)
        sides = (change.base, change.head)
        self._base, self._head = (Sources(change, side, context.run.layout(side).aliases) for side in sides)

    def compare(self) -> TypeComparison:
        if isinstance(self._checker, InteractiveChecker) and self._can_narrow():
            return self._within_reach(self._checker)
        return self._in_every_file()

    def _in_every_file(self) -> TypeComparison:
        def check(side: Snapshot, paths: list[str]) -> list[Diagnostic]:
            # In a file that does not compile, all but the first error follow from that one.
            errors = self._checker.errors(side, paths, self._config)
            return [error for error in errors if side is self._change.base or error.path not in self._syntax_errors]

        at_head = check(self._change.head, self._files)
        errors = confirm_new_errors(self._change, self._checker, check, self._at_base(at_head), at_head, self._files)
        return self._conclude(errors, count(len(self._files), "file"))

    def _within_reach(self, checker: InteractiveChecker) -> TypeComparison:
        change, config = self._change, self._config
        with checker.warming_up(change.head, config):
            files = set(self._files) - self._syntax_errors.keys()
            reach = Reach(change, self._base, self._head, partial(checker.inferred_types, config=config))
            whole = reach.whole | {file.path for file in change.python_files if self._has_file_wide_comments(file.path)}
            paths = sorted(files.intersection([*whole, *(path for path in reach.units if reach.units[path])]))
            change.head.preload(paths)
        whole |= {
            p for p in paths if config.needs_whole_files or checker.comments.set_rules(change.head.read(p) or b"")
        }

        def check(side: Snapshot, paths: list[str]) -> list[Diagnostic]:
            return checker.errors_within(side, dict.fromkeys(paths), config)

        spans = {path: None if path in whole else lines_of(reach.units[path]) for path in paths}
        at_head = checker.errors_within(change.head, spans, config)
        errors = confirm_new_errors(change, checker, check, self._at_base(at_head), at_head)
        return self._conclude(errors, f"what the change reaches, in {count(len(paths), 'file')}")

    def _has_file_wide_comments(self, path: str) -> bool:
        sides = (self._change.base, self._change.head)
        return any(self._checker.comments.steer(side.read(path) or b"") for side in sides)

    def _at_base(self, at_head: list[Diagnostic]) -> list[Diagnostic]:
        """Check the old version only where it could excuse those errors."""
        base, spans = self._change.base, base_spans(self._change, self._base, at_head)
        if isinstance(self._checker, InteractiveChecker):
            return self._checker.errors_within(base, spans, self._config)
        return self._checker.errors(base, list(spans), self._config)

    def _conclude(self, errors: ComparedErrors, checked: str) -> TypeComparison:
        findings = (*self._syntax_errors.values(), *(grade(self._context, self._config, error) for error in errors.new))
        old_errors = len(errors.at_head) - len(errors.new)
        return TypeComparison(findings, checked, old_errors, len(errors.at_base) if errors.at_head else None)

    def _can_narrow(self) -> bool:
        """Whether following names will do. It does not see a change to stubs, links, config or where packages lie."""
        change, run = self._change, self._context.run
        if self._context.settings.why_everything_is_checked or self._config.needs_every_file:
            return False
        paths = {
            path for file in change.files for path in (file.path, file.old_path) if path and _matters(change, path)
        }
        links = (
            path for side in (change.base, change.head) for path, entry in side.entries.items() if not entry.is_file
        )
        if any(path.endswith((".pyi", "py.typed")) for path in paths) or any(
            path in paths or is_python(path) or "." not in posixpath.basename(path) for path in links
        ):
            return False
        old, new = run.layout(change.base), run.layout(change.head)
        try:
            is_same_config = self._checker.config(change.base) == self._config
        except CannotCheckError:
            return False
        return is_same_config and (old.roots, old.aliases) == (new.roots, new.aliases)

    @cached_property
    def _syntax_errors(self) -> dict[str, Finding]:
        return new_syntax_errors(self._context)

    @cached_property
    def _files(self) -> list[str]:
        """The project's files, the changed ones, and those elsewhere in the repository that import the project."""
        change, run = self._change, self._context.run
        every = change.head.python_files
        files = {path for path in every if is_within(path, run.project.folder) or path in change.by_new_path}
        if len(files) < len(every):
            tops = {name.partition(".")[0] for side in (change.base, change.head) for name in run.layout(side).names}
            files |= self._head.index.importing(*tops)
        return sorted(files)


def _matters(change: CodeChange, path: str) -> bool:
    entries = (side.entries[path] for side in (change.base, change.head) if path in side.entries)
    return is_python(path) or path.endswith(_MAY_STEER_A_CHECKER) or not all(entry.is_file for entry in entries)
