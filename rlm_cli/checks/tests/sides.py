"""The runs of the two sides, and how long a test may take before it counts as hung."""

import dataclasses
import itertools
import math
from collections.abc import Sequence

from rlm_cli.checks.protocol import Context
from rlm_cli.checks.tests.scope import SuiteScope
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.testrun.case_identity import at_base, pair_cases, parameters_of
from rlm_cli.testrun.pytest.plain_run import passing_plainly
from rlm_cli.testrun.pytest.runner import RunPlan
from rlm_cli.testrun.selection.recall import Recollection, recall
from rlm_cli.testrun.selection.record import SuiteRecord
from rlm_cli.testrun.suite_run import Case, CaseOutcome, Result, SuiteRun, holds

# A test hangs when it runs for LEAST_SECONDS and for SLOWDOWN times as long as at the base.
LEAST_SECONDS = 10.0
SLOWDOWN = 10
# For a test that has no time at the base, and for the base itself unless --timeout bounds the run.
NEW_TEST_SECONDS = 60.0
BASE_SECONDS = 300.0
# One endless loop often hangs every test that follows.
MOST_HANGS = 2


class Sides:
    def __init__(self, context: Context, scope: SuiteScope) -> None:
        self._context, self._scope = context, scope
        self._change, self._pytest = context.change, context.test_runner
        self._patience = LEAST_SECONDS
        self._base_patience = math.inf if context.settings.timeout else BASE_SECONDS
        self._attempts = context.memo.once(__name__, lambda: itertools.count(1))
        self._head_record: SuiteRecord | None = None
        self._head_plan = RunPlan(0)
        # Tests that are known to fail at the base when the whole suite runs.
        self.failing_at_base: set[str] = set()
        # What each unit that stalled at the head took at the base. None if it is new or fails there.
        self.base_seconds: dict[str, float | None] = {}
        self.hung_at_base: set[str] = set()

    def run_head(self) -> SuiteRun:
        """With what is known of the tests that the scope leaves out."""
        scope, known = self._scope, self._scope.known
        if scope.only is not None:
            plan = dataclasses.replace(RunPlan.of_cases(scope.only, 0, 0), most_failures=1)
            return dataclasses.replace(known, results={}).completed(self._run_head(plan), plan.files)
        plan = RunPlan(0, shard=self._context.settings.shard, most_failures=scope.most_failures)
        if not known.reason:
            plan = dataclasses.replace(
                plan,
                files=known.files_for(),
                without=frozenset(known.results),
                in_one_process=True,
                is_compared=bool(known.edited),
            )
        if plan.files == ():
            return known.completed(SuiteRun(), ())
        self._head_plan = dataclasses.replace(plan, is_recorded=bool(scope.archive))
        run = self._run_head(self._head_plan)
        if scope.archive:
            self._head_record = scope.archive.add(self._change.head, run, plan.files, known.whole)
        return known.completed(run, plan.files)

    def _run_head(self, plan: RunPlan) -> SuiteRun:
        """Only a test that stalls is timed at the base, to see whether it is just slow."""
        run, hangs = None, set[str]()
        while True:
            plan = dataclasses.replace(plan, patience=self._patience)
            run = self._pytest.run(self._change.head, plan, after=run)
            stalled = {id: result for id, result in run.hung.items() if id not in hangs}
            allowed = {id: self._allowance(id, run) for id in stalled}
            if slow := [allowed[id] for id, result in stalled.items() if result.seconds < allowed[id]]:
                # From the start, since a later test may depend on this one having run.
                self._patience, run, hangs = max(slow), None, set()
                continue
            hangs |= stalled.keys()
            if not stalled or len(hangs) >= (plan.most_failures or MOST_HANGS) or run.cannot_start:
                return run

    def run_as_recorded(self) -> SuiteRun | None:
        """The tests that ran at the head, on the code of the recorded whole run. None if that is no longer kept."""
        archive, known = self._scope.archive, self._scope.known
        assert archive and known.whole
        if not (side := archive.head_as_recorded(known.whole, known.edited)):
            return None
        plan = dataclasses.replace(self._head_plan, patience=self._patience, most_failures=0)
        return self._pytest.run(side, plan)

    def run_base(self, without: frozenset[str], head: SuiteRun) -> SuiteRun:
        """All its tests, with outcomes for those not in `without`."""
        archive, base = self._scope.archive, self._change.base
        if not (archive and self._scope.recalls_base):
            return self.run_whole_base(without)
        known = recall(archive, base)
        self.failing_at_base = known.failing
        known = dataclasses.replace(known, results=self._still_known_at_base(known, head))
        files = None if known.reason else known.files_for(without)
        if files == ():
            return known.completed(SuiteRun(), ())
        plan = RunPlan(self._base_patience, files=files, without=without.union(known.results))
        return known.completed(self._pytest.run_past_a_hang(base, plan), files)

    def _still_known_at_base(self, base: Recollection, head: SuiteRun) -> dict[str, Result]:
        """A test that skips at the head may skip at the base by now, as when a database has gone down."""
        skips = {id: head.results[id] for id in head.with_outcome(CaseOutcome.SKIPPED, CaseOutcome.XFAILED)}
        skips = {id: result for id, result in skips.items() if id not in head.recalled}
        holders = [id for id, result in head.collectors.items() if result.outcome is CaseOutcome.SKIPPED]
        known = {
            id: result
            for id, result in base.results.items()
            if result.outcome is not CaseOutcome.PASSED
            or not (id in skips or any(holds(holder, id) for holder in holders))
        }
        # One that skips as it did when recorded, with the same code on both sides, need not run there too.
        unchanged = (id for id in skips if id in self._scope.known.set_aside and id in base.set_aside)
        return known | {id: base.set_aside[id] for id in unchanged if base.set_aside[id].reason == skips[id].reason}

    def run_whole_base(self, without: frozenset[str]) -> SuiteRun:
        return self._pytest.run_past_a_hang(self._change.base, RunPlan(self._base_patience, without=without))

    def passing_plainly(self, base: SuiteRun, ids: set[str]) -> list[str]:
        return passing_plainly(self._pytest, self._change.base, base, ids, self._base_patience)

    def keep_record(self) -> None:
        if self._scope.archive and self._head_record:
            self._scope.archive.keep(self._head_record)

    def fail_when_recorded(self, cases: Sequence[Case]) -> bool:
        plan = dataclasses.replace(RunPlan.of_cases(cases, self._patience, next(self._attempts)), is_recorded=True)
        return bool(self._pytest.run_past_a_hang(self._change.head, plan).failing)

    def collect_head(self) -> SuiteRun:
        return self._pytest.run(self._change.head, RunPlan(self._patience, only=()))

    def collect_base(self) -> SuiteRun:
        return self._pytest.run(self._change.base, RunPlan(self._base_patience, only=()))

    def rerun(self, side: Snapshot, cases: Sequence[Case], alone: bool) -> list[Result | None]:
        """The cases' results in a fresh run: of them alone, or of the whole suite."""
        patience = self._patience if side == self._change.head else self._base_patience
        attempt = next(self._attempts)
        run = self._pytest.run_past_a_hang(
            side, RunPlan.of_cases(cases, patience, attempt) if alone else RunPlan(patience, attempt=attempt)
        )
        twins = pair_cases(cases, (run.cases[id] for id in run.chosen))
        return [run.results.get(twins[case.id].id) if case.id in twins else None for case in cases]

    def base_id(self, case: Case) -> str:
        return at_base(self._change, case.function) + parameters_of(case)

    def _allowance(self, id: str, head: SuiteRun) -> float:
        if id not in self.base_seconds:
            self.base_seconds[id] = self._time_at_base(id, head)
        if id in self.hung_at_base:
            return 0
        seconds = self.base_seconds[id]
        return NEW_TEST_SECONDS if seconds is None else max(LEAST_SECONDS, SLOWDOWN * seconds)

    def _time_at_base(self, id: str, head: SuiteRun) -> float | None:
        case = head.cases.get(id)
        if case:
            twin = case._replace(id=self.base_id(case), function=at_base(self._change, case.function))
            run = self._pytest.run(self._change.base, RunPlan.of_cases([twin], self._base_patience, 0))
        else:  # Collection or start-up.
            run = self.collect_base()
        if run.hung:
            self.hung_at_base.add(id)
        if not case:
            return None if run.cannot_start else run.seconds
        return next((result.seconds for result in run.results.values() if result.outcome is CaseOutcome.PASSED), None)
