"""The runs of the two sides, and how long a test may take before it counts as hung."""

import itertools
import math
from collections.abc import Sequence

from rlm_cli.change.snapshot import Snapshot
from rlm_cli.checks.protocol import Context
from rlm_cli.runners.case_identity import at_base, pair_cases, parameters_of
from rlm_cli.runners.pytest import Plan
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
    def __init__(self, context: Context) -> None:
        self._context = context
        self._change = context.change
        self._patience = LEAST_SECONDS
        self._base_patience = math.inf if context.settings.timeout else BASE_SECONDS
        self._attempts = itertools.count(1)
        # What each unit that stalled at the head took at the base. None if it is new or fails there.
        self.base_seconds: dict[str, float | None] = {}
        self.hung_at_base: set[str] = set()

    def run_head(self) -> SuiteRun:
        """The whole suite. Only a test that stalls is timed at the base, to see whether it is just slow."""
        run, hangs = None, set[str]()
        while True:
            run = self._context.pytest.run(self._change.head, Plan(self._patience), after=run)
            stalled = {id: result for id, result in run.hung.items() if id not in hangs}
            allowed = {id: self._allowance(id, run) for id in stalled}
            if slow := [allowed[id] for id, result in stalled.items() if result.seconds < allowed[id]]:
                # From the start, since a later test may depend on this one having run.
                self._patience, run, hangs = max(slow), None, set()
                continue
            hangs |= stalled.keys()
            if not stalled or len(hangs) >= MOST_HANGS or run.cannot_start:
                return run

    def run_base(self, without: frozenset[str] = frozenset()) -> SuiteRun:
        return self._through_hangs(self._change.base, Plan(self._base_patience, without=without))

    def collect_base(self) -> SuiteRun:
        return self._context.pytest.run(self._change.base, Plan(self._base_patience, only=()))

    def rerun(self, side: Snapshot, cases: Sequence[Case], alone: bool) -> list[Result | None]:
        """The cases' results in a fresh run: of them alone, or of the whole suite."""
        patience = self._patience if side == self._change.head else self._base_patience
        attempt = next(self._attempts)
        run = self._through_hangs(
            side, Plan.of_cases(cases, patience, attempt) if alone else Plan(patience, attempt=attempt)
        )
        twins = pair_cases(cases, (run.cases[id] for id in run.chosen))
        return [run.results.get(twins[case.id].id) if case.id in twins else None for case in cases]

    def base_id(self, case: Case) -> str:
        return at_base(self._change, case.function) + parameters_of(case)

    def _through_hangs(self, side: Snapshot, plan: Plan) -> SuiteRun:
        run = self._context.pytest.run(side, plan)
        has_more = not run.cases or bool(run.unfinished)
        return (
            self._context.pytest.run(side, plan, after=run) if run.hung and has_more and not run.cannot_start else run
        )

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
            run = self._context.pytest.run(self._change.base, Plan.of_cases([twin], self._base_patience, 0))
        else:  # Collection or start-up.
            run = self.collect_base()
        if run.hung:
            self.hung_at_base.add(id)
        if not case:
            return None if run.cannot_start else run.seconds
        return next((result.seconds for result in run.results.values() if result.outcome is Outcome.PASSED), None)
