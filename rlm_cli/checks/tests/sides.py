"""The runs of the two sides, and how long a test may take before it counts as hung."""

import dataclasses
import itertools
import math
from collections.abc import Collection, Sequence
from functools import cached_property

from rlm_cli.change.snapshot import Snapshot
from rlm_cli.checks.protocol import Context
from rlm_cli.checks.tests.scope import Scope
from rlm_cli.runners.case_identity import at_base, pair_cases, parameters_of
from rlm_cli.runners.pytest import Plan
from rlm_cli.runners.selection.recall import Recollection, recall
from rlm_cli.runners.selection.record import Record
from rlm_cli.runners.suite_run import Case, Outcome, Result, SuiteRun

# A test hangs when it runs for LEAST_SECONDS and for SLOWDOWN times as long as at the base.
LEAST_SECONDS = 10.0
SLOWDOWN = 10
# For a test that has no time at the base, and for the base itself unless --timeout bounds the run.
NEW_TEST_SECONDS = 60.0
BASE_SECONDS = 300.0
# One endless loop often hangs every test that follows.
MOST_HANGS = 2


class Sides:
    def __init__(self, context: Context, scope: Scope) -> None:
        self._context, self._scope = context, scope
        self._change, self._pytest = context.change, context.pytest
        self._patience = LEAST_SECONDS
        self._base_patience = math.inf if context.settings.timeout else BASE_SECONDS
        self._attempts = context.memo.once(__name__, lambda: itertools.count(1))
        self._head_record: Record | None = None
        self._base_records: list[Record] = []
        # Tests that are known to fail at the base when the whole suite runs.
        self.failing_at_base: set[str] = set()
        # What each unit that stalled at the head took at the base. None if it is new or fails there.
        self.base_seconds: dict[str, float | None] = {}
        self.hung_at_base: set[str] = set()

    def run_head(self) -> SuiteRun:
        """With what is known of the tests that the scope leaves out."""
        scope, known = self._scope, self._scope.known
        if scope.only is not None:
            plan = dataclasses.replace(Plan.of_cases(scope.only, 0, 0), most_failures=1)
            return dataclasses.replace(known, results={}).completed(self._run_head(plan), plan.files)
        plan = Plan(0, shard=self._context.settings.shard, most_failures=scope.most_failures)
        if not known.reason:
            plan = dataclasses.replace(
                plan,
                files=known.files_for(),
                without=frozenset(known.results),
                in_one_process=True,
                watched=frozenset(known.callers),
                failing=frozenset(known.failing),
            )
        if plan.files == ():
            return known.completed(SuiteRun(), ())
        run = self._run_head(dataclasses.replace(plan, is_recorded=bool(scope.archive)))
        if scope.archive:
            unsettled = scope.unsettled | known.unsettled
            self._head_record = scope.archive.add(self._change.head, run, plan.files, unsettled)
        return known.completed(run, plan.files)

    def _run_head(self, plan: Plan) -> SuiteRun:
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

    def run_base(self, without: frozenset[str], failing: Collection[str]) -> SuiteRun:
        """All its tests, with outcomes for those not in `without`. `failing` are those that fail at the head."""
        archive, base = self._scope.archive, self._change.base
        if not (archive and self._scope.recalls_base):
            return self.run_whole_base(without)
        known = self._known_base
        self.failing_at_base = known.failing
        files = None if known.reason else known.files_for(without)
        if files == ():
            return known.completed(SuiteRun(), ())
        # A test that fails because it is recorded would fail on both sides, and be excused.
        is_recorded = all(id in known.results for id in failing)
        plan = Plan(self._base_patience, files=files, without=without.union(known.results), is_recorded=is_recorded)
        run = self._pytest.run_past_a_hang(base, plan)
        if is_recorded and (run.cannot_start or run.failing or run.broken_collectors):
            run = self._pytest.run_past_a_hang(base, dataclasses.replace(plan, is_recorded=False))
        # Nothing checked that these tests say as much alone as they would in the whole suite.
        skipped = {id: result for id, result in run.results.items() if result.outcome is Outcome.SKIPPED}
        if record := archive.add(base, dataclasses.replace(run, results=skipped, chosen=[]), files):
            self._base_records.append(record)
        return known.completed(run, files)

    def run_whole_base(self, without: frozenset[str]) -> SuiteRun:
        return self._pytest.run_past_a_hang(self._change.base, Plan(self._base_patience, without=without))

    def keep_records(self, with_head: bool) -> None:
        for record in filter(None, [*self._base_records, self._head_record if with_head else None]):
            assert self._scope.archive
            self._scope.archive.keep(record)

    def fail_when_recorded(self, cases: Sequence[Case]) -> bool:
        plan = dataclasses.replace(Plan.of_cases(cases, self._patience, next(self._attempts)), is_recorded=True)
        return bool(self._pytest.run_past_a_hang(self._change.head, plan).failing)

    def collect_head(self) -> SuiteRun:
        return self._pytest.run(self._change.head, Plan(self._patience, only=()))

    @cached_property
    def _known_base(self) -> Recollection:
        assert self._scope.archive
        return recall(self._scope.archive, self._change.base)

    def collect_base(self) -> SuiteRun:
        return self._pytest.run(self._change.base, Plan(self._base_patience, only=()))

    def rerun(self, side: Snapshot, cases: Sequence[Case], alone: bool) -> list[Result | None]:
        """The cases' results in a fresh run: of them alone, or of the whole suite."""
        patience = self._patience if side == self._change.head else self._base_patience
        attempt = next(self._attempts)
        run = self._pytest.run_past_a_hang(
            side, Plan.of_cases(cases, patience, attempt) if alone else Plan(patience, attempt=attempt)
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
            run = self._pytest.run(self._change.base, Plan.of_cases([twin], self._base_patience, 0))
        else:  # Collection or start-up.
            run = self.collect_base()
        if run.hung:
            self.hung_at_base.add(id)
        if not case:
            return None if run.cannot_start else run.seconds
        return next((result.seconds for result in run.results.values() if result.outcome is Outcome.PASSED), None)
