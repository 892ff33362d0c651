"""How much of the suite one comparison runs, and whether that turned out to be enough."""

from dataclasses import dataclass, field

from rlm_cli.results import some_of
from rlm_cli.runners.selection.archive import Archive
from rlm_cli.runners.selection.recall import Recollection
from rlm_cli.runners.suite_run import Case, Outcome, SuiteRun

# Selected tests may have to run twice, so past this share of the suite's time it is no saving.
_MOST_SHARE = 0.5
_SECONDS_NOT_WORTH_SAVING = 0.5
_MOST_LIKELIEST = 20
_MOST_LIKELIEST_SECONDS = 2.0


@dataclass(frozen=True)
class Scope:
    # What is known of the head. With a reason, every test runs.
    known: Recollection
    # Where runs are recorded, and whether what it knows of the base is used.
    archive: Archive | None = None
    recalls_base: bool = False
    # Only these, in the hope of a quick failure.
    only: tuple[Case, ...] | None = None
    most_failures: int = 0
    unsettled: frozenset[str] = field(default=frozenset())


def why_not_select(known: Recollection) -> str:
    """Empty if running only the needed tests is worth it."""
    if known.reason:
        return known.reason
    needed, total = sum(known.seconds.get(id, 0) for id in known.needed), sum(known.seconds.values())
    is_most = needed > max(_SECONDS_NOT_WORTH_SAVING, _MOST_SHARE * total / max(1, known.processes - 1))
    return "the change reaches much of the suite" if is_most or not known.results else ""


def likeliest(known: Recollection, last_failures: list[str]) -> tuple[Case, ...]:
    """A few tests: those that failed last time, then quick ones that call the most changed functions."""
    failed = set(last_failures) - known.failing

    def calls(id: str) -> int:
        return sum(id in tests for tests in known.callers.values())

    cases = {case.id: case for cases in known.cases.values() for case in cases if case.id not in known.results}
    ranked = sorted(
        (id for id in cases if id in failed or (calls(id) and id not in known.failing)),
        key=lambda id: (id not in failed, -calls(id), known.seconds.get(id, 0)),
    )
    chosen, seconds = [], 0.0
    for id in ranked[:_MOST_LIKELIEST]:
        if (seconds := seconds + known.seconds.get(id, 0)) <= _MOST_LIKELIEST_SECONDS or id in failed:
            chosen.append(cases[id])
    return tuple(chosen)


def doubt_about(known: Recollection, run: SuiteRun) -> str:
    """Why the tests that were left out may not be as they were. Empty if nothing suggests it."""
    trace = run.trace
    if not (run.chosen or run.cannot_start or run.bad_ending) and not known.needed:
        return ""
    if run.cannot_start or run.bad_ending or run.unfinished or run.with_outcome(Outcome.INTERRUPTED) or not trace:
        return "the selected tests did not run to their end"
    if trace.kept is None:
        return "a selected test failed, though not by this change"
    if trace.kept:
        return f"results of the function at {some_of(sorted(trace.kept), 1)} are kept from one test to the next"
    if left := sorted(trace.unsettled - known.unsettled):
        return f"the selected tests change {some_of(left, 2)}"
    called = set().union(*trace.keys.values())
    for key, tests in known.callers.items():
        if key in trace.keys.get("", ()):
            return f"the function at {key} runs at import or in a session fixture"
        if key not in called and not tests.isdisjoint(run.chosen):
            return f"alone, the selected tests do not call the function at {key}"
    return "a selected test has no outcome" if known.needed.keys() & run.cases.keys() - run.results.keys() else ""
