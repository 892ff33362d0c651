"""Tells a test that hangs from one that is only slow, and goes on with the other tests after a hang."""

import dataclasses
import math

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.testrun.case_identity import case_at_base
from rlm_cli.testrun.protocol import RunPlan, TestRunner
from rlm_cli.testrun.suite_run import SuiteRun

# A test hangs when it runs for LEAST_SECONDS and for SLOWDOWN times as long as before the change.
LEAST_SECONDS = 10.0
SLOWDOWN = 10
# For a test that has no earlier time, and for the base itself unless --timeout bounds the run.
NEW_TEST_SECONDS = 60.0
BASE_SECONDS = 300.0
# One endless loop often hangs every test that follows.
MOST_HANGS = 2


def run_past_a_hang(runner: TestRunner, side: Snapshot, plan: RunPlan) -> SuiteRun:
    """Run with the plan's fixed patience, and stop at the second hang."""
    suite = runner.run(side, plan)
    has_more = not suite.cases or bool(suite.unfinished)
    return runner.run(side, plan, after=suite) if suite.hung and has_more and not suite.cannot_start else suite


class HangDetector:
    """Runs tests on new code, and times each one that stalls on the base to learn how long it may take."""

    def __init__(self, runner: TestRunner, change: CodeChange, has_timeout: bool) -> None:
        self._runner, self._change = runner, change
        # It grows when a test turns out to be slow.
        self.patience = LEAST_SECONDS
        self.base_patience = math.inf if has_timeout else BASE_SECONDS
        # What each test or collector that stalled took on the base. None if it is new or fails there.
        self.base_seconds: dict[str, float | None] = {}
        self.hung_at_base: set[str] = set()
        # The tests that hung on the new code with no other test before them.
        self.hung_alone: set[str] = set()
        # Each with its id on the base.
        self._timed_only_alone: dict[str, str] = {}

    def run(self, side: Snapshot, plan: RunPlan) -> SuiteRun:
        """Run the plan with as much patience as its tests turn out to need, whatever the plan's own."""
        suite, hangs = None, set[str]()
        while True:
            suite = self._runner.run(side, dataclasses.replace(plan, patience=self.patience), after=suite)
            stalled = {id: result for id, result in suite.hung.items() if id not in hangs}
            for id in stalled:
                self._time_alone_at_base(id, suite)
                self._time_in_order_at_base(id, side, suite)
            allowed = {id: self._allowance(id) for id in stalled}
            if slow := [allowed[id] for id, result in stalled.items() if result.seconds < allowed[id]]:
                # Start again, since a later test may depend on this one having run.
                self.patience, suite, hangs = max(slow), None, set()
                continue
            hangs |= stalled.keys()
            if not stalled or len(hangs) >= (plan.most_failures or MOST_HANGS) or suite.cannot_start:
                return suite

    def _allowance(self, id: str) -> float:
        if id in self.hung_at_base:
            return 0
        seconds = self.base_seconds[id]
        return NEW_TEST_SECONDS if seconds is None else max(LEAST_SECONDS, SLOWDOWN * seconds)

    def _time_alone_at_base(self, id: str, suite: SuiteRun) -> None:
        if id in self.base_seconds:
            return
        if case := suite.cases.get(id):
            plan = RunPlan.of_cases([case_at_base(self._change, case)], self.base_patience)
        else:  # It stalled while collecting or starting.
            plan = RunPlan(self.base_patience, only=())
        base = self._runner.run(self._change.base, plan)
        self.hung_at_base |= {id} if base.hung else set()
        if not case:
            self.base_seconds[id] = None if base.cannot_start else base.seconds
            return
        self.base_seconds[id] = next((base.results[id].seconds for id in base.passed), None)
        if base.results and not base.hung:
            self._timed_only_alone[id] = next(iter(base.results))

    def _time_in_order_at_base(self, id: str, side: Snapshot, suite: SuiteRun) -> None:
        """A test may be slow only after others, as when they keep a server busy, and may have been so before."""
        if id not in self._timed_only_alone or self.hung_alone or suite.hung[id].seconds < self._allowance(id):
            return
        twin = self._timed_only_alone.pop(id)
        if self._runner.run(side, RunPlan.of_cases([suite.cases[id]], self._allowance(id))).hung:
            self.hung_alone.add(id)
            return
        base = run_past_a_hang(self._runner, self._change.base, RunPlan(self.base_patience))
        self.hung_at_base |= {id} if twin in base.hung else set()
        if twin in base.passed:
            self.base_seconds[id] = max(base.results[twin].seconds, self.base_seconds[id] or 0)
