"""This module holds a `fix` to more than `verify` does, which sees the patch only together with the user's change."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.project import project_folder
from rlm_cli.analysis.project_scope import ProjectScope
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.checks.integrity.old_suite import old_suite
from rlm_cli.errors import CannotCheckError
from rlm_cli.git.paths import is_test_code
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.repair.task import Task
from rlm_cli.results import Finding, Intent, Severity, SuiteSummary, Verdict, VerificationResult
from rlm_cli.testrun.suite_layout import SuiteLayout

_TEST_FAILURES = ("test-fails", "test-hangs", "collection-error")
# Raised in a test's own file, these mean that it never got as far as checking anything.
_TYPOS_IN_A_TEST = ("NameError", "ImportError", "ModuleNotFoundError", "SyntaxError", "IndentationError")
_MOST_RETRIED = 4


@dataclass(frozen=True)
class RepairChecks:
    """Compares a repaired change with the user's own, verifying again where that is needed."""

    task: Task
    # `baseline` verifies the user's change, and `result` verifies it with the patch that leads to `files`.
    baseline: VerificationResult
    result: VerificationResult
    files: Snapshot
    # This verifies a change with the named checks, or with the user's choice if none is named.
    verify: Callable[[CodeChange, tuple[str, ...]], VerificationResult]

    def new_type_warnings(self) -> tuple[Finding, ...]:
        """Find the patch's type warnings. Touching code turns its errors into warnings, yet mends nothing."""
        old = {(found.symbol, found.message) for found in self.baseline.findings if found.code == "type-warning"}
        names = {symbol.name for symbol in self.task.patch_alone(self.files).symbols if not is_test_code(symbol.path)}
        names |= {finding.symbol for finding in self.baseline.findings if finding.code == "type-error"}
        return tuple(
            finding
            for finding in self.result.findings
            if finding.code == "type-warning" and finding.severity is Severity.WARNING
            if finding.symbol in names and (finding.symbol, finding.message) not in old
        )

    def dodged_tests(
        self, layouts: Mapping[ProjectScope | None, SuiteLayout], is_mechanical: bool
    ) -> Iterator[Finding]:
        """Find the user's tests that do not pass as written. The integrity check knows only the base's."""
        task, failed = self.task, _failures(self.baseline)
        for finding in failed:
            if not _has_passed(finding.test or "", self.result.tests):
                yield _weakened(finding, "It failed before the patch, and now does not run")
        # A doctest lies in the code, where restoring it would also undo the renames that a codemod has followed.
        tests = () if is_mechanical else (*(finding.test or "" for finding in failed), *self.baseline.tests.passed)
        holders = {id.partition("::")[0] for id in tests}
        paths = (path for file in task.change.files for path in (file.path, file.old_path) if path)
        own = {path: task.start.read(path) for path in paths if is_test_code(path) or path in holders}
        with_own_tests = task.with_patch(self.files).against(task.change.base.with_files(own))
        views = [(with_own_tests.within(scope), layout) for scope, layout in layouts.items() if own]
        for as_written in filter(None, (old_suite(view, project_folder(view), each, False) for view, each in views)):
            typos = {finding.test for finding in failed if _is_typo(finding)}
            rerun = self.verify(task.with_patch(as_written.side), ("tests",))
            for finding in _failures(rerun):
                if not (finding.test in typos and _is_typo(finding)):
                    yield _weakened(finding, f"It passes only as edited. As the user wrote it: {finding.message}")
            if rerun.verdict is Verdict.INCONCLUSIVE or self._tests_without_outcome(rerun):
                raise CannotCheckError("the patch edits tests, and they could not be run as the user wrote them")

    def _tests_without_outcome(self, rerun: VerificationResult) -> list[str]:
        """Find tests that had an outcome before the patch, and have none in the rerun."""
        failing = [finding.test or "" for finding in rerun.findings if finding.code in _TEST_FAILURES]
        known = [*(f.test or "" for f in _failures(self.baseline)), *(self.baseline.tests.passed & rerun.tests.ids)]
        open_tests = (id for id in known if not _has_passed(id, rerun.tests))
        return [id for id in open_tests if not any(_contains(other, id) or _contains(id, other) for other in failing)]

    def unasked_behavior_changes(self) -> tuple[Finding, ...]:
        """Find callers of the user's change that the patch has made to run again, but not to do what they did.

        Any guess silences a type error, so the base is the measure, unless a test of the user's asks for another.
        """
        callers = {name for name, (old, _) in self._edited_by_the_patch_alone().items() if self._uses_the_change(old)}
        found = [(name, finding) for name, finding in self._differences() if name in callers]
        edits_tests = any(is_test_code(file.path) for file in self.task.patch_alone(self.files).files)
        asked = {name for name, finding in found if finding.intent is Intent.TESTED and not edits_tests}
        return tuple(dict.fromkeys(finding for name, finding in found if name not in asked))

    def needless_behavior_changes(self) -> Iterator[Finding]:
        """Find changes of behavior in unrelated code without which the repair works too."""
        task = self.task
        places = [p for f in self.baseline.findings if f.severity is Severity.ERROR for p in (f.place, f.origin) if p]
        related = {task.change.outline(task.start, p.path).at(p.line).name for p in places if p.path.endswith(".py")}
        edited = {
            name: (old, new)
            for name, (old, new) in self._edited_by_the_patch_alone().items()
            if old.name not in related and not self._uses_the_change(old)
        }
        suspects = {name: finding for name, finding in self._differences() if name in edited}
        for number, (name, finding) in enumerate(suspects.items()):
            undone = self._with_edit_undone(*edited[name]) if number < _MOST_RETRIED else None
            rerun = undone and self.verify(task.with_patch(undone), ())
            if rerun and rerun.verdict is Verdict.INCONCLUSIVE:
                raise CannotCheckError(f"the patch changes what {name} does, and a run without that was inconclusive")
            if not rerun or rerun.passed:
                yield finding

    def _edited_by_the_patch_alone(self) -> dict[str, tuple[Symbol, Symbol]]:
        users = {symbol.name for symbol in self.task.change.symbols}
        pairs = self.task.patch_alone(self.files).pairs.forward.items()
        edited = ((old, new) for old, new in pairs if old.qualname and old.content != new.content)
        return {new.name: (old, new) for old, new in edited if old.name not in users}

    def _uses_the_change(self, symbol: Symbol) -> bool:
        return any(changed.name.rpartition(".")[2] in symbol.content for changed in self.task.change.symbols)

    def _differences(self) -> Iterator[tuple[str, Finding]]:
        """Yield each unaccepted difference from the base, with each function that it lies in or comes from."""
        witnessed = (finding for finding in self.result.findings if finding.witness and not finding.accepted)
        return ((name, finding) for finding in witnessed for name in (finding.symbol, *finding.causes) if name)

    def _with_edit_undone(self, old: Symbol, new: Symbol) -> Snapshot:
        before = (self.task.start.read(old.path) or b"").splitlines(keepends=True)
        lines = (self.files.read(new.path) or b"").splitlines(keepends=True)
        for (a, b), (first, last) in zip(reversed(old.spans), reversed(new.spans), strict=False):
            lines[first - 1 : last] = [*before[a - 1 : b], b"\n"]
        return self.files.with_files({new.path: b"".join(lines)})


def _failures(result: VerificationResult) -> list[Finding]:
    return [finding for finding in result.findings if finding.code in _TEST_FAILURES and not finding.accepted]


def _has_passed(id: str, suite: SuiteSummary) -> bool:
    """Whether a test passed. `id` may also be a whole file, or a test whose parameters are spelled anew."""
    if "::" not in id:
        return any(other.startswith(id) for other in suite.passed)
    if id in suite.ids:
        return id in suite.passed
    return any(other.partition("[")[0] == id.partition("[")[0] for other in suite.passed)


def _contains(holder: str, id: str) -> bool:
    return id == holder or id.startswith((f"{holder}::", f"{holder}/"))


def _is_typo(finding: Finding) -> bool:
    raised_at = finding.origin or finding.place
    return finding.message.startswith(_TYPOS_IN_A_TEST) and bool(raised_at and is_test_code(raised_at.path))


def _weakened(finding: Finding, message: str) -> Finding:
    return dataclasses.replace(finding, check="integrity", code="test-weakened", message=message)
