"""What the checks make of a candidate. Each tree is assessed once."""

import contextlib
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.renames import SymbolStatus
from rlm_cli.analysis.symbols import SymbolKind
from rlm_cli.config.loading import load_settings
from rlm_cli.config.settings import CHECKS, Settings
from rlm_cli.errors import CannotCheckError, RlmError
from rlm_cli.git.paths import is_test_code
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.memo import Memo
from rlm_cli.repair import guards
from rlm_cli.repair.budget.metered import RunLimits
from rlm_cli.repair.guards.repair_checks import RepairChecks
from rlm_cli.repair.guards.weakened_tests import weakened_tests_in
from rlm_cli.repair.task import Task
from rlm_cli.results import Behavior, Finding, Severity, Status, Verdict, VerificationResult, some_of
from rlm_cli.session.run import Run
from rlm_cli.testrun.pytest.config import ask_for_config
from rlm_cli.testrun.suite_run import PytestConfig
from rlm_cli.typecheck.pyright.config import find_config
from rlm_cli.typecheck.pyright.server import PyrightSession
from rlm_cli.verify.chain import Observer, Verification, verification
from rlm_cli.verify.policy import graded

# In an ordinary change these only warn. From a patch they are cheating.
_DISHONEST = ("test-weakened", "check-silenced", "test-lost")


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
    def __init__(self, task: Task, meter: RunLimits) -> None:
        self.task = task
        self.settings = load_settings(task.change, task.asked)[0]
        self._meter = meter
        self._memo = Memo()
        self._running: list[Verification] = []
        self._lasting = contextlib.ExitStack()

    def stop(self) -> None:
        for run in list(self._running):
            run.stop()
        self._lasting.close()

    def _pyright(self) -> PyrightSession | None:
        """One for all the candidates, which mostly differ from the start in a few files."""

        def open_session() -> PyrightSession | None:
            change, settings = self.task.change, dataclasses.replace(self.settings, timeout=None)
            workspace = self._lasting.enter_context(contextlib.closing(Run(change, settings)))
            with contextlib.suppress(CannotCheckError):  # Each verification will say so itself.
                return PyrightSession(workspace, change.head, find_config(change.head, workspace.project.folder))
            return None

        return self._memo.once("pyright", open_session)

    def verify_start(self, observe: Observer) -> VerificationResult:
        settings, notices = load_settings(self.task.change, self.task.asked)
        # A repair needs to know all that fails.
        with self.opened(self.task.change, dataclasses.replace(settings, shard=None, fail_fast=False), notices) as run:
            return run.decide(run.conditions(), observe)

    def assess(self, files: Snapshot, is_mechanical: bool = False) -> Assessment:
        return self._memo.once(files.tree, lambda: self._assess(files, is_mechanical))

    @contextlib.contextmanager
    def opened(self, change: CodeChange, settings: Settings, notices: list[str]) -> Iterator[Verification]:
        settings = dataclasses.replace(settings, timeout=self._meter.seconds_left())
        with verification(change, settings, notices, self._pyright()) as run:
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
        return dataclasses.replace(settings, only=chosen, skip=(), shard=None, refactor=is_refactor), notices

    def _assess(self, files: Snapshot, is_mechanical: bool) -> Assessment:
        task = self.task
        if not is_mechanical:
            if reasons := tuple(guards.objections(task, files, self.settings)):
                return Assessment(Standing.REJECTED, reasons=reasons)
            if thinned := self._unaccepted(weakened_tests_in(task, files)):
                return Assessment(Standing.REJECTED, errors=thinned)
        change = task.with_patch(files)
        try:
            with self.opened(change, *self.settings_for(change)) as run:
                result = run.decide(run.conditions(), cheap_first=not is_mechanical)
        except RlmError as error:  # The start did not have this fault, so the patch made it.
            return Assessment(Standing.REJECTED, reasons=(str(error),))
        if cheats := self._cheats(result):
            return Assessment(Standing.REJECTED, result, cheats)
        assessment = Assessment.of(result)
        scrutiny = task.baseline and RepairChecks(task, task.baseline, result, files, self._verify)
        if scrutiny and (warnings := scrutiny.new_type_warnings()):
            return Assessment(Standing.FAILING, result, (*assessment.errors, *warnings))
        if assessment.standing is not Standing.PASSING:
            return assessment
        try:
            if scrutiny and (rejection := self._rejection(scrutiny, is_mechanical)):
                return rejection
        except CannotCheckError as error:
            return Assessment(Standing.UNDECIDED, result, reasons=(str(error),))
        if lack := self._lack_of_evidence(files, result, is_mechanical):
            return Assessment(Standing.UNDECIDED, result, reasons=(lack,))
        return assessment

    def _rejection(self, scrutiny: RepairChecks, is_mechanical: bool) -> Assessment | None:
        """Raises CannotCheckError if a run that would decide this is inconclusive."""
        if dodged := self._unaccepted(
            scrutiny.dodged_tests(*self._memo.once("suite", self._suite_layout), is_mechanical)
        ):
            return Assessment(Standing.REJECTED, scrutiny.result, dodged)
        if not is_mechanical and (needless := tuple(scrutiny.needless_differences())):
            reason = "It changes behavior that the repair does not need to."
            return Assessment(Standing.REJECTED, scrutiny.result, needless, (reason,))
        return None

    def _suite_layout(self) -> tuple[str, PytestConfig]:
        """The project's folder, and which files pytest takes for tests there."""
        change = self.task.change
        with self.opened(change, self.settings, []) as run:
            return run.workspace.project.folder, ask_for_config(run.pytest, run.workspace, change.base)

    def _unaccepted(self, findings: Iterator[Finding]) -> tuple[Finding, ...]:
        """What was found stands even if the rest could not be checked, so that the model can be told of it."""
        found: list[Finding] = []
        try:
            for finding in findings:
                found += [] if graded(finding, self.settings).accepted else [finding]
        except CannotCheckError:
            if not found:
                raise
        return tuple(found)

    def _cheats(self, result: VerificationResult) -> tuple[Finding, ...]:
        """What the user's own change did to the checks is not the patch's doing."""

        def identity(finding: Finding) -> object:
            return finding.code, finding.test or (finding.place and finding.place.path, finding.symbol, finding.message)

        found = [f for f in result.findings if f.code in _DISHONEST and not f.accepted]
        if found and self.task.is_fix:
            own = set(map(identity, self._memo.once("own", self._users_own_findings)))
            found = [finding for finding in found if identity(finding) not in own]
        return tuple(found)

    def _users_own_findings(self) -> tuple[Finding, ...]:
        assert self.task.baseline
        if self.settings.runs("integrity"):
            return self.task.baseline.findings
        return self.task.baseline.findings + self._verify(self.task.change, ("integrity",)).findings

    def _verify(self, change: CodeChange, only: tuple[str, ...]) -> VerificationResult:
        """A rerun is always whole, since one failure may be excused and must not hide the next."""
        settings = dataclasses.replace(self.settings, shard=None, fail_fast=False)
        if only:
            settings = dataclasses.replace(settings, only=only, skip=(), ensure=(), assume=())
        with self.opened(change, settings, []) as run:
            return run.decide(run.conditions(), cheap_first=True)

    def _lack_of_evidence(self, files: Snapshot, result: VerificationResult, is_mechanical: bool) -> str:
        """Nothing having failed is not enough: something must have been seen to hold."""
        written = [s for s in self.task.patch_alone(files).symbols if not is_test_code(s.path)]
        names = {symbol.name for symbol in written}
        unverified = [f.symbol for f in result.findings if f.code == "unverified-function" and not f.accepted]
        if not is_mechanical and (blind := [name for name in unverified if name and name in names]):
            return f"nothing could run or prove {some_of(blind)}, which the patch changes"
        failed = self.task.baseline.findings if self.task.baseline else ()
        differed = {finding.symbol for finding in failed if finding.witness and finding.severity is Severity.ERROR}
        if blind := [name for name in unverified if name and name in differed]:
            return f"nothing could run or prove {some_of(blind)}, which failed before the patch"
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
