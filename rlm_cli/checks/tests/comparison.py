"""Comparing the head's test run with the base's."""

import dataclasses
import shlex
from collections import Counter

from rlm_cli.checks.protocol import Answer, Context
from rlm_cli.checks.tests.findings import about
from rlm_cli.checks.tests.missing_inputs import gaps_from_withholding
from rlm_cli.checks.tests.reruns import Cause, Reruns, Suspect
from rlm_cli.checks.tests.scope import SuiteScope
from rlm_cli.checks.tests.sides import Sides
from rlm_cli.results import Finding, Severity, Status, SuiteSummary, count, some_of
from rlm_cli.session.cache import digest
from rlm_cli.session.untested_changes import stray_modules, untested_parts, why_the_base_is_not_itself
from rlm_cli.testrun.case_identity import at_base, at_head, pair_cases, parameters_of
from rlm_cli.testrun.failures import Failure
from rlm_cli.testrun.suite_edits import SuiteEdits
from rlm_cli.testrun.suite_run import Case, CaseOutcome, Result, SuiteRun, holds

_ALL_AS_RECORDED = "none ran: nothing that they run or read differs from a recorded run"


class SuiteComparison:
    def __init__(self, context: Context, scope: SuiteScope) -> None:
        self._context, self._scope = context, scope
        self._change = context.change
        self.sides = Sides(context, scope)
        self._findings: list[Finding] = []
        self._gaps = untested_parts(context.change, context.run)
        self._old_failures: list[str] = []
        self._dropped_on_purpose = 0
        self.head = self.sides.run_head()
        if self.head.failing:  # Its tests will have to run there.
            context.test_runner.prepare(context.change.base)
        self._base = self._run_base()
        self._twins = self._pair(self._base)
        self._suspects: list[Suspect] = []
        # How the tests stood at the base, and what the change did to them.
        self.answers = self._judge()

    @property
    def fails_only_in_order(self) -> bool:
        return any(suspect.cause is Cause.CHANGE_IN_ORDER for suspect in self._suspects)

    @property
    def is_unsteady(self) -> bool:
        """Whether some failure comes and goes, by chance or with the tests before it."""
        return self.fails_only_in_order or any(suspect.cause is Cause.CHANCE for suspect in self._suspects)

    def is_disturbed_by_recording(self) -> bool:
        head = self.head
        if any(finding.code == "collection-error" for finding in self._findings) or (head.cannot_start and self._gaps):
            plain = self.sides.collect_head() if not head.hung else head
            if (bool(plain.cannot_start), plain.broken_collectors) != (bool(head.cannot_start), head.broken_collectors):
                return True
        once = [suspect.head for suspect in self._suspects if suspect.head_failures == 1 < suspect.head_runs]
        return bool(once) and all(self.sides.fail_when_recorded(once) for _ in range(3))

    def failing_only_under_rlm(self) -> list[str]:
        """Of the tests and collectors that were excused for failing at the base, those that plain pytest passes."""
        if not self._old_failures and not (self.head.bad_ending and self._base.bad_ending):
            return []
        ids = {self._twins[id].id if id in self._twins else at_base(self._change, id) for id in self._old_failures}
        return self.sides.passing_plainly(self._base, ids)

    def _judge(self) -> tuple[Answer, Answer]:
        head = self.head
        if head.cannot_start:
            self._judge_start(head.cannot_start)
        else:
            self._judge_collectors()
            self._judge_failures()
            if self._scope.only is None:
                self._judge_losses()
            self._judge_the_whole()
        ids, passed = frozenset(head.cases), frozenset(head.with_outcome(CaseOutcome.PASSED))
        run = len(head.results) - len(head.recalled)
        listing = digest(sorted(case[1:3] for case in head.cases.values())) if self._context.settings.shard else ""
        summary = SuiteSummary(len(head.cases), run, tuple(self._old_failures), ids, passed, listing)
        status = Status.PASSED if head.cases else Status.SKIPPED
        return self._base_state(), Answer(self._detail(), tuple(self._findings), tuple(self._gaps), status, summary)

    def _run_base(self) -> SuiteRun:
        """Only what did not pass at the head needs an outcome at the base."""
        head = self.head
        if head.cannot_start:
            return self.sides.collect_base()
        # Not what was never reached, nor what is already known to hang there.
        needed = {id for id, result in head.results.items() if result.outcome is not CaseOutcome.PASSED}
        needed -= self.sides.hung_at_base
        without = {self.sides.base_id(case) for id, case in head.cases.items() if id not in needed}
        base = self.sides.collect_base() if head.broken_collectors else None
        if base:  # Their loss is reported once, with the collector.
            broken = [at_base(self._change, id) for id in head.broken_collectors]
            without |= {id for id in base.cases if any(holds(holder, id) for holder in broken)}
        if not base or base.cases.keys() - without:
            base = self.sides.run_base(frozenset(without), head)
        # Alone, a test may fail only for want of the tests before it. That must not excuse its failure at the head.
        is_partial = len(base.results) - len(base.recalled) < len(base.cases)
        if (is_partial and not self.sides.failing_at_base.issuperset(base.failing)) or head.bad_ending:
            return self.sides.run_whole_base(frozenset(map(self._base_id, self.sides.hung_at_base)))
        return base

    def _base_id(self, id: str) -> str:
        return self.sides.base_id(self.head.cases[id]) if id in self.head.cases else id

    def _pair(self, base: SuiteRun) -> dict[str, Case]:
        return pair_cases(self.head.cases.values(), base.cases.values(), lambda id: at_head(self._change, id))

    def _report(self, code: str, unit: Case | str, message: str, failure: Failure | None = None) -> None:
        self._findings.append(about(self._context, code, unit, message, failure))

    def _judge_start(self, result: Result) -> None:
        failure = result.failures[0]
        if self._base.cannot_start:
            self._gaps.append(f"pytest starts on neither side: {failure.summary.rstrip('.')}. {self._how_to_see()}")
        elif result.outcome is CaseOutcome.HUNG:
            self._report("test-hangs", "", f"pytest does not start: {self._hang(result, '')}", failure)
        elif not failure.frames and not self._base.cases and self._context.settings.pytest_args:
            self._gaps.append(f"pytest does not start: {failure.summary}")
        elif not self._is_environments_fault(result):
            self._report("collection-error", "", f"pytest does not start: {failure.summary}", failure)

    def _how_to_see(self) -> str:
        command = self._context.run.python_command(
            f"-m pytest {shlex.join(self._context.settings.pytest_args)}".strip()
        )
        return f"Make `{command}` work first, or give pytest the arguments that it needs after --"

    def _judge_collectors(self) -> None:
        old = {at_head(self._change, id): self._base.collectors[id] for id in self._base.broken_collectors}
        for id in self.head.broken_collectors:
            result = self.head.collectors[id]
            failure = result.failures[0]
            if id in self.sides.hung_at_base:
                self._gaps.append(f"collecting {id} does not finish on either side")
            elif id in old:
                self._note_old_failure(id, id, old[id], result)
            elif result.outcome is CaseOutcome.HUNG:
                self._report("test-hangs", id, f"collecting it {self._hang(result, id)}", failure)
            elif not self._is_environments_fault(result):
                self._report("collection-error", id, failure.summary, failure)

    def _judge_failures(self) -> None:
        head, suspects, differing = self.head, [], []
        for id in head.failing:
            case, result, twin = head.cases[id], head.results[id], self._twins.get(id)
            before = self._base.results.get(twin.id) if twin else None
            how = (self._signature(result), result.failures[0].frames[-1:])
            if id in self.sides.hung_at_base:
                self._gaps.append(f"{id} does not finish on either side; --timeout lets it take longer")
            elif twin and before and before.outcome.is_failure:
                if not self._is_old_failure(case, twin, before, result):
                    suspects.append(Suspect(case, None, how))
                elif self._signature(before, old=True) == self._signature(result):
                    self._old_failures.append(id)
                else:
                    differing.append((case, twin))
            elif not self._is_environments_fault(result):
                is_known = bool(
                    twin and before and before.outcome is CaseOutcome.PASSED and twin.id in self._base.recalled
                )
                suspects.append(Suspect(case, twin, how, is_known))
        self._judge_differing(differing)
        reruns = Reruns(self._change, self.sides)
        reruns.judge_hangs([suspect for suspect in suspects if suspect.head.id in head.hung])
        reruns.judge_failures([suspect for suspect in suspects if suspect.head.id not in head.hung])
        self._suspects = suspects
        for suspect in suspects:
            self._report_suspect(suspect)

    def _is_old_failure(self, case: Case, twin: Case, before: Result, result: Result) -> bool:
        old_parts = {failure.part for failure in before.failures}
        # Subtests are tests of their own: one that fails at the base does not cover for another.
        if "" not in old_parts and any(failure.part not in old_parts for failure in result.failures):
            return False
        is_same_name = case.function.rpartition("::")[2] == twin.function.rpartition("::")[2]
        is_surely_the_same = is_same_name and parameters_of(case) == parameters_of(twin)
        is_untouched = case.path not in self._change.by_new_path
        return is_surely_the_same or is_untouched or self._signature(before, old=True) == self._signature(result)

    def _judge_differing(self, pairs: list[tuple[Case, Case]]) -> None:
        again = self.sides.rerun(self._change.base, [twin for _, twin in pairs], alone=True) if pairs else []
        for (case, twin), repeat in zip(pairs, again, strict=True):
            before, result = self._base.results[twin.id], self.head.results[case.id]
            # A message that varies by itself says nothing by differing.
            varies = repeat and repeat.failures and self._signature(repeat) != self._signature(before)
            if varies and before.failures[0].kind == result.failures[0].kind:
                self._old_failures.append(case.id)
            else:
                self._note_old_failure(case.id, case, before, result)

    def _note_old_failure(self, id: str, unit: Case | str, before: Result, result: Result) -> None:
        self._old_failures.append(id)
        if not self._signature(result) <= self._signature(before, old=True) | self._signature(before):
            message = f"now {result.failures[0].summary}; at the base {before.failures[0].summary}"
            self._report("fails-differently", unit, message, result.failures[0])

    def _signature(self, result: Result, old: bool = False) -> frozenset[str]:
        return frozenset(failure.signature(self._change.renamed_words if old else {}) for failure in result.failures)

    def _report_suspect(self, suspect: Suspect) -> None:
        case = suspect.head
        result = self.head.results[case.id]
        twin = self._twins.get(case.id)
        before = self._base.results.get(twin.id) if twin else None
        old_parts = {failure.part for failure in before.failures} if before else set()
        failure = next((failure for failure in result.failures if failure.part not in old_parts), result.failures[0])
        is_hang = result.outcome is CaseOutcome.HUNG
        message = self._hang(result, case.id) if is_hang else failure.summary
        tally = f"{suspect.head_failures} of {suspect.head_runs} runs"
        if suspect.cause is Cause.BASE:
            self._old_failures.append(case.id)
        elif suspect.cause is Cause.CHANCE and suspect.needs_other_tests and self._context.settings.shard:
            self.head.results[case.id] = Result(CaseOutcome.PASSED)  # As it did when the whole suite ran.
        elif suspect.cause is Cause.CHANCE:
            self._report("flaky-test", case, f"failed {tally}: {message}", failure)
        elif suspect.cause is Cause.CHANGE_IN_ORDER:
            self._report("test-hangs" if is_hang else "test-fails", case, f"{message} (in the whole suite)", failure)
            whole = about(self._context, "test-fails", "", "").reproduce
            self._findings[-1] = dataclasses.replace(self._findings[-1], reproduce=whole, cause="in the whole suite")
        else:
            often = f" (in {tally}, and never at the base)" if suspect.head_failures < suspect.head_runs else ""
            self._report("test-hangs" if is_hang else "test-fails", case, message + often, failure)

    def _hang(self, result: Result, id: str) -> str:
        seconds = self.sides.base_seconds.get(id)
        return f"did not finish in {result.seconds:.0f} s" + (
            "" if seconds is None else f"; the base took {seconds:.2f} s"
        )

    def _is_environments_fault(self, result: Result) -> bool:
        """A declared package that is not installed says nothing about the code. Notes the gap if so."""
        workspace, missing = self._context.run, result.failures[0].missing
        if not missing or workspace.owns(missing):
            return False
        if not workspace.dependencies.is_declared_but_absent(workspace.manifest(self._change.head), missing):
            return False
        if (gap := f"tests need {missing}, which is declared but not installed: install it") not in self._gaps:
            self._gaps.append(gap)
        return True

    def _judge_losses(self) -> None:
        head, change = self.head, self._change
        successors = {twin.id: id for id, twin in self._twins.items()}
        edits = SuiteEdits(change)
        for old_id in self._base.with_outcome(CaseOutcome.PASSED):
            twin = self._base.cases[old_id]
            id = successors.get(old_id) or at_head(change, twin.function) + parameters_of(twin)
            fate = self._fate(id)
            if fate and edits.explain(twin):
                self._dropped_on_purpose += 1
            elif fate:
                self._report("test-lost", head.cases.get(id, twin._replace(id=id)), f"passed at the base; now {fate}")
                if self._context.settings.refactor:
                    self._findings[-1] = dataclasses.replace(self._findings[-1], severity=Severity.ERROR)

    def _fate(self, id: str) -> str | None:
        """How a test stopped running. None if it ran, or if another finding or gap accounts for it."""
        head = self.head
        result = head.results.get(id)
        if id not in head.cases:
            result = next((found for holder, found in head.collectors.items() if holds(holder, id)), None)
            if result is None:
                return "not collected" if head.cases or not head.hung else None
        if result and result.outcome in (CaseOutcome.SKIPPED, CaseOutcome.XFAILED):
            return f"{result.outcome}: {result.reason}".removesuffix(": ")
        return None

    def _judge_the_whole(self) -> None:
        head, base = self.head, self._base
        undecided = head.unfinished + head.with_outcome(CaseOutcome.INTERRUPTED)
        if undecided and self._scope.most_failures and self._findings:
            return
        if undecided:
            self._gaps.append(f"{count(len(undecided), 'test')} left without an outcome: {some_of(undecided, 2)}")
        elif head.bad_ending and base.cases and not base.bad_ending:
            self._report("test-fails", "", head.bad_ending)
        elif head.bad_ending and not base.bad_ending:
            self._gaps.append(head.bad_ending)
        if self._old_failures and (reason := why_the_base_is_not_itself(self._change, self._context.run)):
            self._gaps.append(f"{some_of(self._old_failures, 2)} may fail because of this change: {reason}")
        self._gaps += gaps_from_withholding(self._context, head, self._old_failures)
        if strays := stray_modules(self._change, self._context.run, head.foreign):
            self._gaps.append(f"the tests imported {some_of(strays)} from outside the scratch copy")
        if not head.cases and not head.collectors:
            self._report("no-tests", "", "pytest found no tests, so nothing ran the changed code")
        has_a_suite = head.cases or head.collectors or base.cases or self._context.settings.pytest_args
        if has_a_suite and not self._gaps and not self._has_a_passing_test():
            failures = [result.failures[0] for result in (head.collectors | head.results).values() if result.failures]
            self._gaps.append("no test passes" + (f": {failures[0].summary}" if failures else ""))

    def _has_a_passing_test(self) -> bool:
        """The first shard answers for the whole suite."""
        shard = self._context.settings.shard
        if self.head.with_outcome(CaseOutcome.PASSED) or self._scope.only is not None or (shard and shard[0] > 1):
            return True
        cases = list(self.head.cases.values())
        others = self.sides.rerun(self._change.head, cases, alone=False) if shard and cases else []
        return any(result and result.outcome is CaseOutcome.PASSED for result in others)

    def _base_state(self) -> Answer:
        if self._base.cannot_start:
            said = self._base.cannot_start.failures[0].summary
            return Answer("", gaps=(f"pytest does not start there, so every failure counts: {said}",))
        old = self._old_failures
        failing = f"; {len(old):,} failing there and not blamed: {some_of(old)}" if old else ""
        return Answer(f"{count(len(self._base.cases), 'test')} collected{failing}")

    def _detail(self) -> str:
        head, shard = self.head, self._context.settings.shard
        outcomes = Counter(result.outcome for id, result in head.results.items() if id not in head.recalled)
        tallies = [
            (sum(finding.severity is Severity.ERROR for finding in self._findings), "broken by the change"),
            (outcomes[CaseOutcome.PASSED], "passed"),
            (outcomes[CaseOutcome.SKIPPED] + outcomes[CaseOutcome.XFAILED], "skipped or xfailed"),
            (len(self._old_failures), "failing at the base too"),
            (self._dropped_on_purpose, "removed or skipped by edits to the tests"),
        ]
        said = ", ".join(f"{number:,} {what}" for number, what in tallies if number) or "no tests ran"
        share = f"{outcomes.total():,} of {len(head.cases):,}"
        if self._scope.only is not None or (self._scope.most_failures and head.unfinished):
            return f"{said}; stopped after {share} (--fail-fast)"
        if shard:
            return said
        if head.recalled:
            return f"{said}; ran {share}: the others are as in a recorded run" if outcomes else _ALL_AS_RECORDED
        return f"{said}; ran all: {self._scope.known.reason or 'the change reaches them'}" if head.cases else said
