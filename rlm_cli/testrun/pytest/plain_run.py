"""Making sure that a failure at the base is the project's own, and is not caused by how rlm runs pytest.

A test that fails on both sides is excused. If rlm's options, seeds or forking made it fail, that would hide a break.
"""

from collections.abc import Collection

from rlm_cli.git.snapshot import Snapshot
from rlm_cli.testrun.case_identity import pair_cases
from rlm_cli.testrun.pytest.runner import PytestRunner, RunPlan
from rlm_cli.testrun.suite_run import CaseOutcome, Result, SuiteRun


def passing_plainly(
    runner: PytestRunner, side: Snapshot, run: SuiteRun, ids: Collection[str], patience: float
) -> list[str]:
    """Of these tests and collectors, which failed in the run, those that plain pytest does not fail in the same way."""
    # To wait for a hang once more would take minutes, and one at the base leaves the result open anyway.
    ids = sorted(set(ids) - run.hung.keys())
    if runner.is_plain or not (ids or run.bad_ending):
        return []
    plain, before = runner.plain(), run.results | run.collectors
    if ids:
        cases = tuple(run.cases[id] for id in ids if id in run.cases)
        files = tuple(sorted({id.partition("::")[0] for id in ids}))
        alone = _results(run, plain.run_past_a_hang(side, RunPlan(patience, only=cases, files=files)))
        ids = [id for id in ids if _how_it_fails(alone.get(id)) != _how_it_fails(before.get(id)) or id not in before]
    if not (ids or run.bad_ending):
        return []
    # Alone, a test may lack what earlier ones set up, or be spared what they spoil.
    whole = plain.run_past_a_hang(side, RunPlan(patience))
    results = _results(run, whole)
    passing = [id for id in ids if not _how_it_fails(results.get(id))]
    return passing or (["the session"] if run.bad_ending and not whole.bad_ending else [])


def _results(run: SuiteRun, other: SuiteRun) -> dict[str, Result]:
    """The other run's results, under this run's ids."""
    twins = pair_cases(run.cases.values(), other.cases.values())
    return other.collectors | {id: other.results[twin.id] for id, twin in twins.items() if twin.id in other.results}


def _how_it_fails(result: Result | None) -> tuple[CaseOutcome, list[object]] | None:
    """Without the message, which may differ from run to run."""
    if not (result and result.outcome.is_failure):
        return None
    return result.outcome, [(failure.kind, failure.frames[-1:], failure.part) for failure in result.failures]
