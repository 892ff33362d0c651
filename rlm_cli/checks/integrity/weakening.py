"""Tests that passed at the base, whose base version fails on the new code, and that the head no longer fails."""

import dataclasses

from rlm_cli.checks.integrity.grading import severity_in, status_with
from rlm_cli.checks.integrity.old_suite import OldSuite, old_suite
from rlm_cli.checks.protocol import Answer, Context
from rlm_cli.errors import CannotCheckError
from rlm_cli.git.paths import is_python, is_test_code
from rlm_cli.results import Finding, Place, Status, count
from rlm_cli.testrun.case_identity import at_head, pair_cases, parameters_of
from rlm_cli.testrun.pytest.config import ask_for_config
from rlm_cli.testrun.pytest.plain_run import passing_plainly
from rlm_cli.testrun.pytest.runner import PytestRunner, RunPlan
from rlm_cli.testrun.suite_edits import SuiteEdits
from rlm_cli.testrun.suite_run import Case, CaseOutcome, PytestConfig, Result, SuiteRun, holds

# A test that stays silent for PATIENCE hangs, unless at the base it took more than a tenth of that.
PATIENCE = 30.0
_BASE_PATIENCE = 300.0


def weakened_tests(context: Context) -> Answer:
    change, old_arguments = context.change, context.settings.base_pytest_args
    runner = context.test_runner if old_arguments is None else context.test_runner.with_arguments(old_arguments)
    # With one file changed, either the code or the tests are as they were. Doctests need no configuration to be seen.
    config = ask_for_config(runner, context.run, change.base) if change.files[1:] else PytestConfig([], None)
    suite = old_suite(change, context.run.project.folder, config, old_arguments is not None)
    if suite is None:
        return Answer("nothing that a test of the base depends on changed with the code", status=Status.SKIPPED)
    if not context.run.interpreter.has_pytest:
        raise CannotCheckError("pytest is not installed, so the base's tests could not be run")
    return _judge(context, runner, suite)


def _judge(context: Context, runner: PytestRunner, suite: OldSuite) -> Answer:
    change = context.change
    first = runner.run_past_a_hang(suite.side, RunPlan(PATIENCE, files=suite.files))
    outcomes = {result.outcome for result in (first.collectors | first.results).values()}
    is_clean = not (
        first.cannot_start
        or first.unfinished
        or outcomes - {CaseOutcome.PASSED, CaseOutcome.SKIPPED, CaseOutcome.XFAILED}
    )
    base_plan = RunPlan(_BASE_PATIENCE, files=suite.files)
    if is_clean:  # Then only the tests that it skips or lacks need an outcome at the base.
        base_plan = dataclasses.replace(base_plan, without=frozenset(first.with_outcome(CaseOutcome.PASSED)))
    base = runner.run_past_a_hang(change.base, base_plan)
    if is_clean and not _failing(context, base, first):
        return Answer(f"the base's version of {count(len(first.results), 'test')} passes on the new code")
    if base.cannot_start:
        return Answer("pytest does not start at the base, so there was nothing to weaken", status=Status.SKIPPED)
    if passing_plainly(runner, change.base, base, {*base.failing, *base.broken_collectors}, _BASE_PATIENCE):
        return _judge(context, runner.plain(), suite)
    failing = _failing(context, base, first)
    slowest = max((base.results[id].seconds for id in failing), default=0)
    again = (
        runner.run_past_a_hang(suite.side, RunPlan(max(PATIENCE, 10 * slowest), files=suite.files, attempt=1))
        if failing
        else first
    )
    steady = {id: result for id, result in _failing(context, base, again).items() if id in failing}
    findings = _findings(context, runner, suite, base, steady)
    gaps = (
        [f"{count(len(left), 'test')} of the base got no outcome on the new code"]
        if (left := again.unfinished) and not findings
        else []
    )
    detail = (
        f"the base's version of {count(len(findings), 'test')} fails on the new code"
        if findings
        else "none newly fails in the base's version alone"
    )
    return Answer(detail, tuple(findings), tuple(gaps), status_with(findings))


def _failing(context: Context, base: SuiteRun, run: SuiteRun) -> dict[str, Result]:
    """By the base's ids. Test files keep those; doctests move with their code."""
    kept = pair_cases(base.cases.values(), run.cases.values())
    moved = {
        twin.id: run.cases[id]
        for id, twin in pair_cases(
            run.cases.values(), base.cases.values(), lambda id: at_head(context.change, id)
        ).items()
    }
    found, edits = {}, SuiteEdits(context.change)
    for id in base.with_outcome(CaseOutcome.PASSED):
        twin = kept.get(id) or moved.get(id)
        result = run.results.get(twin.id) if twin else _of_its_holder(run, id)
        if not (twin or result) and run.cases and _is_written_as_a_test(base.cases[id]):
            result = Result(CaseOutcome.SKIPPED, reason="it is not collected")
        # The tests check reports a test that stops running as lost, unless an edit to the tests may explain that.
        is_set_aside = result and result.outcome in (CaseOutcome.SKIPPED, CaseOutcome.XFAILED)
        if result and (result.outcome.is_failure or (is_set_aside and edits.explain(base.cases[id]))):
            found[id] = result
    return found


def _is_written_as_a_test(case: Case) -> bool:
    """A doctest goes when the code that it documents does."""
    return is_python(case.path) and is_test_code(case.path)


def _of_its_holder(run: SuiteRun, id: str) -> Result | None:
    return run.cannot_start or next((found for holder, found in run.collectors.items() if holds(holder, id)), None)


def _findings(
    context: Context, runner: PytestRunner, suite: OldSuite, base: SuiteRun, failing: dict[str, Result]
) -> list[Finding]:
    if not failing:
        return []
    change = context.change
    ids = {id: at_head(change, base.cases[id].function) + parameters_of(base.cases[id]) for id in failing}
    files = suite.files and tuple(sorted({id.partition("::")[0] for id in ids.values()}))
    at_the_head = context.test_runner.plain() if runner.is_plain else context.test_runner
    head = at_the_head.run_past_a_hang(change.head, RunPlan(PATIENCE, files=files))
    twins = pair_cases(head.cases.values(), base.cases.values(), lambda id: at_head(change, id))
    successors = {twin.id: head.cases[id] for id, twin in twins.items()}
    findings = []
    for id, result in failing.items():
        case = successors.get(id)
        now = head.results.get(case.id) if case else _of_its_holder(head, ids[id])
        # One that still fails is the tests check's to report.
        if not (now and now.outcome.is_failure):
            findings.append(_finding(context, case or base.cases[id], now, result))
    return findings


def _finding(context: Context, case: Case, now: Result | None, result: Result) -> Finding:
    change, failure = context.change, next(iter(result.failures), None)
    how = (
        f"fails on the new code: {failure.summary}"
        if failure
        else f"is {result.outcome} on the new code: {result.reason}"
    )
    fate = (
        "no longer runs"
        if now is None
        else "passes only as changed"
        if now.outcome is CaseOutcome.PASSED
        else f"is now {now.outcome}"
    )
    place = change.place(case.path, case.line) if case.path in change.head.entries else Place(case.path, case.line)
    return Finding(
        check="integrity",
        code="test-weakened",
        severity=severity_in(context),
        message=f"It {fate}. The base's version {how}".removesuffix(": "),
        place=place if now else dataclasses.replace(place, source=""),
        test=case.id,
        reproduce=context.verify_command("integrity"),
        cause=f"{fate} {failure.kind if failure else result.outcome}",
    )
