"""Makes sure that a failure on the base is the project's own, and is not caused by how rlm starts the tests.

A test that fails on both sides is excused. If rlm's options, seeds or forking made it fail, that would hide a break.
"""

from collections.abc import Collection

from rlm_cli.git.snapshot import Snapshot
from rlm_cli.testrun.case_identity import pair_cases
from rlm_cli.testrun.hangs import run_past_a_hang
from rlm_cli.testrun.protocol import RunPlan, TestRunner
from rlm_cli.testrun.suite_run import CaseOutcome, Result, SuiteRun, file_of


def passing_plainly(
    runner: TestRunner, side: Snapshot, suite: SuiteRun, ids: Collection[str], patience: float
) -> list[str]:
    """Of these tests and collectors, which failed in `suite`, find those that do not fail in a plain run."""
    # To wait for a hang once more would take minutes, and one on the base leaves the result open anyway.
    ids = sorted(set(ids) - suite.hung.keys())
    if runner.is_plain:
        return []
    plain, before = runner.plain(), suite.results | suite.collectors
    if ids:
        cases = tuple(suite.cases[id] for id in ids if id in suite.cases)
        plan = RunPlan(patience, only=cases, files=tuple(sorted(set(map(file_of, ids)))))
        alone = _results(suite, run_past_a_hang(plain, side, plan))
        ids = [id for id in ids if _how_it_fails(alone.get(id)) != _how_it_fails(before.get(id)) or id not in before]
    if not (ids or suite.bad_ending):
        return []
    # Alone, a test may lack what earlier ones set up, or be spared what they spoil.
    whole = run_past_a_hang(plain, side, RunPlan(patience))
    results = _results(suite, whole)
    passing = [id for id in ids if not _how_it_fails(results.get(id))]
    return passing or (["the session"] if suite.bad_ending and not whole.bad_ending else [])


def _results(suite: SuiteRun, other: SuiteRun) -> dict[str, Result]:
    """The other run's results, under this run's ids."""
    twins = pair_cases(suite.cases.values(), other.cases.values())
    return other.collectors | {id: other.results[twin.id] for id, twin in twins.items() if twin.id in other.results}


def _how_it_fails(result: Result | None) -> tuple[CaseOutcome, list[object]] | None:
    """Describe a failure without its message, which may differ from run to run."""
    if not (result and result.outcome.is_failure):
        return None
    return result.outcome, [(failure.kind, failure.frames[-1:], failure.part) for failure in result.failures]
