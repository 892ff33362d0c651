"""This module decides whether a candidate patch is verified, by running the guards and then the checks on it."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.project_scope import ProjectScope
from rlm_cli.analysis.renames import SymbolStatus
from rlm_cli.analysis.symbols import SymbolKind
from rlm_cli.codemods import Rewrite
from rlm_cli.config.loading import load_settings
from rlm_cli.config.settings import CHECKS, Settings
from rlm_cli.errors import CannotCheckError, RlmError
from rlm_cli.git.paths import is_test_code, is_within
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.memo import Memo
from rlm_cli.repair import guards
from rlm_cli.repair.attempt import Assessment, Standing
from rlm_cli.repair.budget.metered import RunLimits
from rlm_cli.repair.guards.asked_names import missing_names
from rlm_cli.repair.guards.repair_checks import RepairChecks
from rlm_cli.repair.guards.weakened_tests import weakened_tests_in
from rlm_cli.repair.task import Task
from rlm_cli.results import Behavior, Finding, Severity, Status, VerificationResult, some_of
from rlm_cli.session.project import Project
from rlm_cli.session.session import Session
from rlm_cli.testrun.suite_layout import SuiteLayout
from rlm_cli.verify.chain import Observer, Verification
from rlm_cli.verify.policy import graded
from rlm_cli.verify.project_plan import Part, SettingsFor, home_of, plan, project_graph
from rlm_cli.verify.projects import JointVerification, verification_of, verification_of_projects

# In an ordinary change these findings only warn, but they reject a patch.
_CHEATING = ("test-weakened", "check-silenced", "test-lost")
_MAY_REWORD = re.compile(r"\b(message|wording|reword)", re.IGNORECASE)
_KEEP_THE_CALLERS = (
    "Callers must give the results that they gave before the change. "
    "If the change is meant to alter them, the user must test that, or pass --accept behavior-differs:NAME."
)


class Assessor:
    """Assesses the candidates of one repair, each tree once. A mechanical patch is a codemod's, not a model's.

    All candidates share one session, and so its servers. A session that is passed in is left open.
    """

    def __init__(self, task: Task, limits: RunLimits, session: Session | None = None) -> None:
        self.task = task
        self.settings = load_settings(task.change, task.asked)[0]
        self._limits = limits
        self._memo = Memo()
        self._running: list[Verification | JointVerification] = []
        self._session, self._owns_session = session or Session(Project.of(task.change), self.settings), not session

    def stop(self) -> None:
        for chain in list(self._running):
            chain.stop()
        if self._owns_session:
            self._session.close()

    def verify_start(self, observe: Observer) -> VerificationResult:
        """Verify the user's change in full, since a repair needs to know all that fails."""
        with self._opened(self.task.change, self._in_full) as chain:
            return chain.decide(chain.conditions(), observe)

    def assess(self, files: Snapshot, rewrite: Rewrite | None = None) -> Assessment:
        """`rewrite` has the operations that the files began as. The API change that those ask for is expected."""
        return self._memo.once(files.tree, lambda: self._assess(files, rewrite))

    def objections(self, files: Snapshot) -> tuple[str, ...]:
        return tuple(guards.objections(self.task, files, self._memo.once("rules", self._rule_files)))

    def own_parts(self) -> list[Part]:
        """Split the user's change by project."""
        return plan(self.task.change, self._in_full)

    @contextlib.contextmanager
    def opened_alone(self, view: CodeChange) -> Iterator[Verification]:
        """Open the verification of one project, to use its interpreter and tools."""
        part = Part(view, self._in_time(self._for_a_patch)(view)[0], ())
        with verification_of(part, self._session) as chain, self._stoppable(chain):
            yield chain

    @contextlib.contextmanager
    def _opened(self, change: CodeChange, settings_for: SettingsFor) -> Iterator[Verification | JointVerification]:
        """Open a verification that ends with the repair's time limit, or when `stop` is called."""
        task, home = self.task, home_of(self.task.change)
        # Wherever the user is, a refactor answers to every project, and so does a fix that edits another.
        everywhere = not task.is_fix or not all(is_within(f.path, home) for f in change.against(task.start).files)
        opening = verification_of_projects(change, self._in_time(settings_for), self._session, everywhere=everywhere)
        with opening as chain, self._stoppable(chain):
            yield chain

    @contextlib.contextmanager
    def _stoppable(self, chain: Verification | JointVerification) -> Iterator[None]:
        self._running.append(chain)
        try:
            self._limits.seconds_left()  # This raises if the repair was stopped before the chain was listed.
            yield
        finally:
            self._running.remove(chain)

    def _in_time(self, settings_for: SettingsFor) -> SettingsFor:
        def limited(view: CodeChange) -> tuple[Settings, list[str]]:
            settings, notices = settings_for(view)
            return replace(settings, timeout=self._limits.seconds_left()), notices

        return limited

    def _in_full(self, view: CodeChange) -> tuple[Settings, list[str]]:
        settings, notices = load_settings(view, self.task.asked)
        return replace(settings, shard=None, fail_fast=False), notices

    def _for_a_patch(self, view: CodeChange, accepted: tuple[str, ...] = ()) -> tuple[Settings, list[str]]:
        """Return the settings for verifying a patch. The integrity check runs, whatever the user chose."""
        settings, notices = load_settings(view, self.task.asked)
        chosen = tuple(check for check in CHECKS if settings.runs(check) or check == "integrity")
        is_refactor = settings.refactor or not self.task.is_fix
        accept = (*settings.accept, *accepted)
        return replace(settings, only=chosen, skip=(), shard=None, refactor=is_refactor, accept=accept), notices

    def _assess(self, files: Snapshot, rewrite: Rewrite | None) -> Assessment:
        task, is_mechanical = self.task, rewrite is not None and rewrite.result == files
        # Code that a model writes on top of operations gets no leave to edit tests.
        expected = rewrite.expected if rewrite else ()
        accepted = tuple(entry for entry in expected if is_mechanical or entry.startswith("api-break:"))
        if not is_mechanical:
            if reasons := self.objections(files):
                return Assessment(Standing.REJECTED, reasons=reasons)
            if weakened := self._unaccepted(weakened_tests_in(task, files)):
                return Assessment(Standing.REJECTED, errors=weakened)
            if missing := missing_names(task, files):
                reason = f"It lacks {some_of(missing)}. Spell each name exactly as the request does."
                return Assessment(Standing.REJECTED, reasons=(reason,))
        signatures = frozenset(rewrite.signatures if rewrite else ())
        keeps_messages = not (task.is_fix or is_mechanical or _MAY_REWORD.search(task.request))
        change = replace(task.with_patch(files), asked_signatures=signatures, keeps_messages=keeps_messages)
        try:
            with self._opened(change, lambda view: self._for_a_patch(view, accepted)) as chain:
                result = chain.decide(chain.conditions(), cheap_first=not is_mechanical)
        except RlmError as error:  # The start did not have this fault, so the patch made it.
            return Assessment(Standing.REJECTED, reasons=(str(error),))
        if cheats := self._cheats(result):
            return Assessment(Standing.REJECTED, result, cheats)
        assessment = Assessment.of(result)
        repair_checks = task.baseline and RepairChecks(task, task.baseline, result, files, self._verify)
        if repair_checks and (warnings := repair_checks.new_type_warnings()):
            return Assessment(Standing.FAILING, result, (*assessment.errors, *warnings))
        if assessment.standing is not Standing.PASSING:
            return assessment
        if repair_checks and not is_mechanical and (unasked := repair_checks.unasked_behavior_changes()):
            return Assessment(Standing.FAILING, result, unasked, (_KEEP_THE_CALLERS,))
        try:
            if repair_checks and (rejection := self._rejection(repair_checks, is_mechanical)):
                return rejection
        except CannotCheckError as error:
            return Assessment(Standing.UNDECIDED, result, reasons=(str(error),))
        if lack := self._lack_of_evidence(files, result, is_mechanical):
            return Assessment(Standing.UNDECIDED, result, reasons=(lack,))
        return assessment

    def _rejection(self, repair_checks: RepairChecks, is_mechanical: bool) -> Assessment | None:
        """Reject a passing repair for what reruns show. Raise CannotCheckError if one is inconclusive."""
        layouts = self._memo.once("suites", self._suite_layouts)
        if dodged := self._unaccepted(repair_checks.dodged_tests(layouts, is_mechanical)):
            return Assessment(Standing.REJECTED, repair_checks.result, dodged)
        if not is_mechanical and (needless := tuple(repair_checks.needless_behavior_changes())):
            reason = "It changes behavior that the repair does not need to."
            return Assessment(Standing.REJECTED, repair_checks.result, needless, (reason,))
        return None

    def _suite_layouts(self) -> dict[ProjectScope | None, SuiteLayout]:
        layouts = {}
        for part in (part for part in self.own_parts() if "tests" not in part.left_out):
            with self.opened_alone(part.change) as chain:
                layouts[part.change.scope] = chain.context.test_runner.layout(part.change.base)
        return layouts

    def _rule_files(self) -> set[str]:
        """List the files of every project's rules, which no patch may edit."""
        change, graph = self.task.change, project_graph(self.task.change)
        views = [change.within(graph.scope(project)) for project in graph.projects if project]
        every = (self.settings, *(load_settings(view, self.task.asked)[0] for view in views))
        return {path for settings in every for path in settings.rule_sources.files}

    def _unaccepted(self, findings: Iterator[Finding]) -> tuple[Finding, ...]:
        """Collect the findings that `--accept` leaves. They stand even if the rest could not be checked."""
        found: list[Finding] = []
        try:
            for finding in findings:
                if not graded(finding, self.settings).accepted:
                    found.append(finding)
        except CannotCheckError:
            if not found:
                raise
        return tuple(found)

    def _cheats(self, result: VerificationResult) -> tuple[Finding, ...]:
        """Return the findings of cheating, apart from those that the user's own change caused."""

        def identity(finding: Finding) -> object:
            return finding.code, finding.test or (finding.place and finding.place.path, finding.symbol, finding.message)

        found = [f for f in result.findings if f.code in _CHEATING and not f.accepted]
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
        """Verify without stopping at a failure, since one that is excused must not hide the next."""

        def settings_for(view: CodeChange) -> tuple[Settings, list[str]]:
            settings = self._in_full(view)[0]
            return (replace(settings, only=only, skip=(), ensure=(), assume=()) if only else settings), []

        with self._opened(change, settings_for) as chain:
            return chain.decide(chain.conditions(), cheap_first=True)

    def _lack_of_evidence(self, files: Snapshot, result: VerificationResult, is_mechanical: bool) -> str:
        """Say what evidence a patch lacks, if any. It is not enough that nothing failed."""
        written = [s for s in self.task.patch_alone(files).symbols if not is_test_code(s.path)]
        names = {symbol.name for symbol in written}
        unverified = [f.symbol for f in result.findings if f.code == "unverified-function" and not f.accepted]
        if not is_mechanical and (unverifiable := [name for name in unverified if name and name in names]):
            return f"nothing could run or prove {some_of(unverifiable)}, which the patch changes"
        failed = self.task.baseline.findings if self.task.baseline else ()
        differed = {finding.symbol for finding in failed if finding.witness and finding.severity is Severity.ERROR}
        if unverifiable := [name for name in unverified if name and name in differed]:
            return f"nothing could run or prove {some_of(unverifiable)}, which failed before the patch"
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
