"""What the checks make of a candidate. Each tree is assessed once."""

import contextlib
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from rlm_cli.budget.metered import Meter
from rlm_cli.change.code_change import CodeChange
from rlm_cli.change.paths import is_test_code
from rlm_cli.change.renames import SymbolStatus
from rlm_cli.change.snapshot import Snapshot
from rlm_cli.change.symbols import SymbolKind
from rlm_cli.checks.integrity.old_suite import old_suite
from rlm_cli.config.loading import load_settings
from rlm_cli.config.settings import CHECKS, Settings
from rlm_cli.errors import RlmError
from rlm_cli.memo import Memo
from rlm_cli.refactor import guards
from rlm_cli.refactor.task import Task
from rlm_cli.results import Behavior, Finding, Severity, Status, Verdict, VerificationResult, some_of
from rlm_cli.verify.chain import Observer, Verification, verification
from rlm_cli.verify.policy import graded

# In an ordinary change these only warn. From a patch they are cheating.
_DISHONEST = ("test-weakened", "check-silenced", "test-lost")
_TEST_FAILURES = ("test-fails", "test-hangs", "collection-error")


class Standing(Enum):
    # It broke a rule that holds for patches. Nothing is built on it.
    REJECTED = auto()
    FAILING = auto()
    UNDECIDED = auto()
    PASSING = auto()


@dataclass(frozen=True)
class Assessment:
    standing: Standing
    result: VerificationResult | None = None
    # The findings that stand in its way, and what else does.
    errors: tuple[Finding, ...] = ()
    reasons: tuple[str, ...] = ()

    @classmethod
    def of(cls, result: VerificationResult) -> "Assessment":
        if result.verdict is Verdict.FAILED:
            return cls(Standing.FAILING, result, tuple(f for f in result.findings if f.severity is Severity.ERROR))
        unknown = [c for c in result.conditions if c.constraint.blocking and c.status is Status.UNKNOWN]
        reasons = [f.message for f in result.findings if f.leaves_open and not f.accepted] or [
            c.detail for c in unknown
        ]
        return cls(Standing.PASSING if result.passed else Standing.UNDECIDED, result, (), tuple(dict.fromkeys(reasons)))


class Assessor:
    def __init__(self, task: Task, meter: Meter) -> None:
        self.task = task
        self.settings = load_settings(task.change, task.asked)[0]
        self._meter = meter
        self._memo = Memo()
        self._running: list[Verification] = []

    def stop(self) -> None:
        for run in list(self._running):
            run.stop()

    def verify_start(self, observe: Observer) -> VerificationResult:
        with self.opened(self.task.change, *load_settings(self.task.change, self.task.asked)) as run:
            return run.decide(run.conditions(), observe)

    def assess(self, files: Snapshot, is_mechanical: bool = False) -> Assessment:
        return self._memo.once(files.tree, lambda: self._assess(files, is_mechanical))

    @contextlib.contextmanager
    def opened(self, change: CodeChange, settings: Settings, notices: list[str]) -> Iterator[Verification]:
        with verification(change, dataclasses.replace(settings, timeout=self._meter.seconds_left()), notices) as run:
            self._running.append(run)
            try:
                self._meter.seconds_left()
                yield run
            finally:
                self._running.remove(run)

    def settings_for(self, change: CodeChange) -> tuple[Settings, list[str]]:
        """Whichever checks the user chose, a patch is not trusted to leave them alone."""
        settings, notices = load_settings(change, self.task.asked)
        chosen = tuple(check for check in CHECKS if settings.runs(check) or check == "integrity")
        is_refactor = settings.refactor or not self.task.is_fix
        return dataclasses.replace(settings, only=chosen, skip=(), refactor=is_refactor), notices

    def _assess(self, files: Snapshot, is_mechanical: bool) -> Assessment:
        task = self.task
        if not is_mechanical:
            if reasons := tuple(guards.objections(task, files, self.settings)):
                return Assessment(Standing.REJECTED, reasons=reasons)
            if thinned := self._unaccepted(guards.thinned_tests(task, files)):
                return Assessment(Standing.REJECTED, errors=thinned)
        change = task.with_patch(files)
        try:
            with self.opened(change, *self.settings_for(change)) as run:
                result, project = run.decide(run.conditions(), cheap_first=not is_mechanical), run.workspace.project
        except RlmError as error:  # The start did not have this fault, so the patch made it.
            return Assessment(Standing.REJECTED, reasons=(str(error),))
        if cheats := self._cheats(result):
            return Assessment(Standing.REJECTED, result, cheats)
        assessment = Assessment.of(result)
        if warnings := self._new_type_warnings(files, result):
            return Assessment(Standing.FAILING, result, (*assessment.errors, *warnings))
        if assessment.standing is not Standing.PASSING:
            return assessment
        if dodged := self._unaccepted(self._dodged_tests(files, result, project, is_mechanical)):
            return Assessment(Standing.REJECTED, result, dodged)
        if lack := self._lack_of_evidence(files, result, is_mechanical):
            return Assessment(Standing.UNDECIDED, result, reasons=(lack,))
        return assessment

    def _unaccepted(self, findings: Iterator[Finding]) -> tuple[Finding, ...]:
        return tuple(finding for finding in findings if not graded(finding, self.settings).accepted)

    def _cheats(self, result: VerificationResult) -> tuple[Finding, ...]:
        """What the user's own change did to the checks is not the patch's doing."""

        def identity(finding: Finding) -> object:
            return finding.code, finding.test or (finding.place and finding.place.path, finding.symbol, finding.message)

        found = [f for f in result.findings if f.code in _DISHONEST and not f.accepted]
        if found and self.task.is_fix:
            own = set(map(identity, self._memo.once("own", self._users_own_findings)))
            found = [finding for finding in found if identity(finding) not in own]
        return tuple(found)

    def _new_type_warnings(self, files: Snapshot, result: VerificationResult) -> tuple[Finding, ...]:
        """An error in untouched code is only a warning once the code is touched, and that is no repair."""
        if not (baseline := self.task.baseline):
            return ()
        old = {(finding.symbol, finding.message) for finding in baseline.findings if finding.code == "type-warning"}
        names = {symbol.name for symbol in self.task.patch_alone(files).symbols if not is_test_code(symbol.path)}
        names |= {finding.symbol for finding in baseline.findings if finding.code == "type-error"}
        return tuple(
            finding
            for finding in result.findings
            if finding.code == "type-warning" and finding.severity is Severity.WARNING
            if finding.symbol in names and (finding.symbol, finding.message) not in old
        )

    def _users_own_findings(self) -> tuple[Finding, ...]:
        assert self.task.baseline
        if self.settings.runs("integrity"):
            return self.task.baseline.findings
        return self.task.baseline.findings + self._check(self.task.change, "integrity").findings

    def _check(self, change: CodeChange, check: str) -> VerificationResult:
        with self.opened(
            change, dataclasses.replace(self.settings, only=(check,), skip=(), ensure=(), assume=()), []
        ) as run:
            return run.decide(run.conditions())

    def _dodged_tests(
        self, files: Snapshot, result: VerificationResult, project: str, is_mechanical: bool
    ) -> Iterator[Finding]:
        """The tests that the user's change fails must now pass, and as the user wrote them.

        The integrity check cannot see to that: it knows only tests that passed at the base.
        """
        task = self.task
        failed = (
            [f for f in task.baseline.findings if f.code in _TEST_FAILURES and not f.accepted] if task.baseline else []
        )
        functions = {id.partition("[")[0] for id in result.tests.passed}
        for finding in failed:
            id = finding.test or ""
            is_passed = id in result.tests.passed or (id.partition("[")[0] in functions and id not in result.tests.ids)
            is_file = "::" not in id and (not id or any(other.startswith(id) for other in result.tests.passed))
            if not (is_passed or is_file):
                yield _weakened(finding, "It failed before the patch, and now does not run")
        # A doctest lies in the code. Taking that file as the user has it hides their renames, which a codemod follows.
        holders = set() if is_mechanical else {(finding.test or "").partition("::")[0] for finding in failed}
        paths = (path for file in task.change.files for path in (file.path, file.old_path) if path)
        own = {path: task.start.read(path) for path in paths if is_test_code(path) or path in holders}
        if not failed or not own:
            return
        with_own_tests = task.with_patch(files).against(task.change.base.with_files(own))
        if suite := old_suite(with_own_tests, project, False):
            again = self._check(task.with_patch(suite.side), "tests")
            for finding in (f for f in again.findings if f.code in _TEST_FAILURES and not f.accepted):
                yield _weakened(finding, f"It passes only as edited. As the user wrote it: {finding.message}")

    def _lack_of_evidence(self, files: Snapshot, result: VerificationResult, is_mechanical: bool) -> str:
        """Nothing having failed is not enough: something must have been seen to hold."""
        written = [s for s in self.task.patch_alone(files).symbols if not is_test_code(s.path)]
        names = {symbol.name for symbol in written}
        unverified = [f.symbol for f in result.findings if f.code == "unverified-function" and not f.accepted]
        if not is_mechanical and (blind := [name for name in unverified if name and name in names]):
            return f"nothing could run or prove {some_of(blind)}, which the patch changes"
        held = {c.constraint.id for c in result.conditions if c.status is Status.PASSED}
        adds_code = any(s.status is SymbolStatus.ADDED and s.kind is not SymbolKind.VARIABLE for s in written)
        has_evidence = (
            self.task.is_fix  # What failed now passes.
            or result.tests.passed
            or any(entry.result in (Behavior.PROVED, Behavior.AGREED) for entry in result.behavior)
            or ("behavior-preserved" in held and not adds_code)
            or (is_mechanical and "call-sites-type-check" in held)
        )
        return "" if has_evidence else "there is no evidence for it: no test passed, and no behavior was compared"


def _weakened(finding: Finding, message: str) -> Finding:
    return dataclasses.replace(finding, check="integrity", code="test-weakened", message=message)
