"""Makes the runs that one comparison needs, on the new version and on the base."""

import dataclasses
import itertools
from collections.abc import Sequence

from rlm_cli.checks.protocol import Context
from rlm_cli.checks.tests.changed_statements import changed_statements
from rlm_cli.checks.tests.scope import SuiteScope, shares_of
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.testrun.case_identity import at_base, case_at_base, pair_cases
from rlm_cli.testrun.hangs import HangDetector, run_past_a_hang
from rlm_cli.testrun.protocol import RunPlan
from rlm_cli.testrun.selection.recall import Recollection, recall
from rlm_cli.testrun.selection.record import SuiteRecord
from rlm_cli.testrun.suite_run import Case, CaseOutcome, Result, SuiteRun, holds


class Sides:
    def __init__(self, context: Context, scope: SuiteScope) -> None:
        self._change, self._runner, self._scope = context.change, context.test_runner, scope
        self._shard = context.settings.shard
        self.hangs = HangDetector(self._runner, self._change, bool(context.settings.timeout))
        self._attempts = context.memo.once(__name__, lambda: itertools.count(1))
        self._head_record: SuiteRecord | None = None
        self._head_plan = RunPlan()
        self.has_run_as_recorded = False
        statements = changed_statements(self._change) if scope.watches_lines else ()
        self._watched = tuple(dict.fromkeys(statement.watched for statement in statements))

    def run_head(self) -> SuiteRun:
        """Run the scope on the new version, and add what is known of the tests that it leaves out."""
        scope, known, head = self._scope, self._scope.known, self._change.head
        if scope.only is not None:
            plan = dataclasses.replace(RunPlan.of_cases(scope.only), most_failures=1)
            return dataclasses.replace(known, results={}).completed(self.hangs.run(head, plan), plan.files)
        plan = RunPlan(
            shard=self._shard,
            most_failures=scope.most_failures,
            is_recorded=bool(scope.archive),
            is_hasty=scope.is_hasty,
            watched=self._watched,
        )
        if not known.reason:
            files, without, is_compared = known.files_for(), frozenset(known.results), known.has_new_code
            plan = dataclasses.replace(
                plan, files=files, without=without, is_compared=is_compared, is_hasty=not is_compared
            )
            shares = tuple(map(tuple, shares_of(known)))
            plan = dataclasses.replace(plan, in_one_process=not shares, shares=shares, predecessors=known.predecessors)
        if plan.files == ():
            return known.completed(SuiteRun(), ())
        self._head_plan, suite = plan, self.hangs.run(head, plan)
        if scope.archive:
            self._head_record = scope.archive.add(head, suite, plan.files, known.whole)
        return known.completed(suite, plan.files)

    def run_as_recorded(self) -> SuiteRun | None:
        """Run the selected tests on the code of the recorded whole run. None if that code is no longer kept."""
        archive, known = self._scope.archive, self._scope.known
        assert archive and known.whole
        side = archive.head_as_recorded(known.whole, known.edited)
        plan = dataclasses.replace(self._head_plan, patience=self.hangs.patience, most_failures=0, watched=())
        if suite := side and self._runner.run(side, plan):
            archive.note_comparison(suite)
            self.has_run_as_recorded = True
        return suite

    def run_base(self, head: SuiteRun) -> SuiteRun:
        """List the base's tests, with an outcome for those that did not pass on the new version."""
        if head.cannot_start:
            return self._collect_base()
        # A test that was never reached needs no outcome, and nor does one that is known to hang on the base.
        needed = head.results.keys() - head.passed - self.hangs.hung_at_base
        without = {self._base_id(head, id) for id in head.cases.keys() - needed}
        base, known_to_fail = self._collect_base() if head.broken_collectors else None, set[str]()
        if base:  # The tests of a broken collector are reported once, with the collector.
            broken = [at_base(self._change, id) for id in head.broken_collectors]
            without |= {id for id in base.cases if any(holds(holder, id) for holder in broken)}
        if not base or base.cases.keys() - without:
            archive = self._scope.archive if self._scope.recalls_base else None
            known = recall(archive, self._change.base) if archive else Recollection("no record is used")
            base, known_to_fail = self._run_base(known, frozenset(without), head), known.failing
        # Alone, a test may fail only for want of the tests before it. That must not excuse its new failure.
        is_partial = len(base.results) - len(base.recalled) < len(base.cases)
        if (is_partial and not known_to_fail.issuperset(base.failing)) or head.bad_ending:
            hung = frozenset(self._base_id(head, id) for id in self.hangs.hung_at_base)
            return run_past_a_hang(self._runner, self._change.base, RunPlan(self.hangs.base_patience, without=hung))
        return base

    def keep_record(self) -> None:
        if self._scope.archive and self._head_record:
            self._scope.archive.keep(self._head_record)

    @property
    def adds_statements(self) -> bool:
        """Whether the new version ran with statements of rlm's in its code, to count calls or to mark lines."""
        return bool(self._scope.archive or self._watched)

    def fail_when_recorded(self, cases: Sequence[Case]) -> bool:
        plan = RunPlan.of_cases(cases, self.hangs.patience, next(self._attempts))
        plan = dataclasses.replace(plan, is_recorded=bool(self._scope.archive), watched=self._watched)
        return bool(run_past_a_hang(self._runner, self._change.head, plan).failing)

    def collect_head(self) -> SuiteRun:
        return self._runner.run(self._change.head, RunPlan(self.hangs.patience, only=()))

    def rerun(self, side: Snapshot, cases: Sequence[Case], alone: bool) -> list[Result | None]:
        """Give the cases' results in a fresh run, of them alone or of the whole suite."""
        patience = self.hangs.patience if side == self._change.head else self.hangs.base_patience
        attempt = next(self._attempts)
        plan = RunPlan.of_cases(cases, patience, attempt) if alone else RunPlan(patience, attempt=attempt)
        suite = run_past_a_hang(self._runner, side, plan)
        twins = pair_cases(cases, (suite.cases[id] for id in suite.chosen))
        return [suite.results.get(twins[case.id].id) if case.id in twins else None for case in cases]

    def _run_base(self, known: Recollection, without: frozenset[str], head: SuiteRun) -> SuiteRun:
        known = dataclasses.replace(known, results=self._still_known_at_base(known, head))
        files = known.files_for(without)
        if files == ():
            return known.completed(SuiteRun(), ())
        plan = RunPlan(self.hangs.base_patience, files=files, without=without.union(known.results))
        return known.completed(run_past_a_hang(self._runner, self._change.base, plan), files)

    def _still_known_at_base(self, base: Recollection, head: SuiteRun) -> dict[str, Result]:
        """Distrust the recorded pass of a test that now skips: the cause may be a database that has gone down."""
        skips = {id: head.results[id] for id in head.set_aside if id not in head.recalled}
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

    def _collect_base(self) -> SuiteRun:
        return self._runner.run(self._change.base, RunPlan(self.hangs.base_patience, only=()))

    def _base_id(self, head: SuiteRun, id: str) -> str:
        return case_at_base(self._change, head.cases[id]).id if id in head.cases else id
