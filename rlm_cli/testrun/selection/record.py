"""One recorded run of a suite, or of part of it, as the cache holds it."""

import itertools
import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from rlm_cli.probes.counting import READS, WRITES, WRITES_AT_IMPORT
from rlm_cli.session.fingerprint import file_stamp
from rlm_cli.testrun.suite_run import Case, CaseOutcome, Result, SuiteRun, holds
from rlm_cli.testrun.tracing import Trace

_SET_ASIDE = (CaseOutcome.SKIPPED, CaseOutcome.XFAILED)
_NEVER_THE_SAME = ("/proc/", "/sys/", "/dev/")


@dataclass(frozen=True, eq=False, kw_only=True)
class SuiteRecord:
    created: float
    # For a run of some tests: when the whole run was made whose other tests it was checked to leave as they were.
    extends: float | None
    tree: str
    carried: dict[str, str]
    # The files that were collected. None means all.
    files: list[str] | None
    listing: list[list]
    # Collectors that were skipped, with the reason, and those that failed.
    skipped: dict[str, str]
    broken: list[str]
    # Of each test that ran: its id, outcome, reason and seconds.
    outcomes: list[list]
    # For each key, its tests as ranges of places in `outcomes`. Shared keys are those of every test.
    callers: dict[str, str]
    shared: list[str]
    # The rest is as in Trace, with a stamp for each file outside and a digest for each variable that was set.
    counted: list[str]
    run: list[str]
    read: list[str]
    listed: list[str]
    sought: list[str]
    outside: dict[str, str]
    exists_outside: dict[str, bool]
    variables: dict[str, str]
    variables_read: list[str]
    # For each variable, the test files that change it when they are imported.
    writing_files: dict[str, list[str]]
    processes: int
    foreign: dict[str, str]

    @cached_property
    def cases(self) -> dict[str, list[Case]]:
        """By file."""
        found = defaultdict(list)
        for case in itertools.starmap(Case, self.listing):
            found[case.path].append(case)
        return dict(found)

    @cached_property
    def reusable(self) -> dict[str, Result]:
        return {
            id: Result(CaseOutcome(outcome), (), reason, seconds)
            for id, outcome, reason, seconds in self.outcomes
            if outcome == CaseOutcome.PASSED or (outcome == CaseOutcome.SKIPPED and is_for_lack_of_a_module(reason))
        }

    @cached_property
    def set_aside(self) -> dict[str, Result]:
        """The tests that were skipped or were expected to fail."""
        found = (entry for entry in self.outcomes if entry[1] in _SET_ASIDE)
        return {id: Result(CaseOutcome(outcome), (), reason, seconds) for id, outcome, reason, seconds in found}

    @cached_property
    def failing(self) -> set[str]:
        return {id for id, outcome, *_ in self.outcomes if outcome not in (CaseOutcome.PASSED, *_SET_ASIDE)}

    @cached_property
    def writers(self) -> dict[str, set[str]]:
        """For each variable, the tests that leave it changed."""
        names = (key.removeprefix(WRITES) for key in self.callers if key.startswith(WRITES))
        suspects = {name: self.tests_with([WRITES + name]) for name in names}
        # A change is often only known to lie among several tests. It takes one that can reach the variable.
        return {name: tests & self.readers_of(name) or tests for name, tests in suspects.items()}

    def readers_of(self, variable: str) -> set[str]:
        return self.tests_with([READS + variable])

    def variables_read_by(self, tests: set[str]) -> set[str]:
        """Of those that some test changes."""
        names = self.writers.keys() | self.writing_files.keys()
        return {name for name in names if not tests.isdisjoint(self.readers_of(name))}

    @cached_property
    def unsure_files(self) -> set[str]:
        """The files that were not collected in full, and might be another time."""
        skipped = (id for id, reason in self.skipped.items() if not is_for_lack_of_a_module(reason))
        return {id.partition("::")[0] for id in (*self.broken, *skipped)}

    @property
    def is_of_every_test(self) -> bool:
        return self.files is None and len(self.outcomes) == len(self.listing)

    def collected(self, path: str) -> bool:
        is_unsure = any(holds(path, id) or holds(id, path) for id in self.unsure_files)
        return (self.files is None or path in self.files) and not is_unsure

    def tests_with(self, keys: Iterable[str]) -> set[str]:
        spans = (span.partition("-") for key in keys for span in self.callers.get(key, "").split())
        return {self.outcomes[place][0] for first, _, last in spans for place in range(int(first), int(last) + 1)}


def is_for_lack_of_a_module(reason: str) -> bool:
    """Whether a skip is one of `importorskip`. Its cause is the only one that a record is known to depend on."""
    return reason.startswith("could not import ") and "No module named" in reason


def record_of(
    run: SuiteRun,
    trace: Trace,
    *,
    tree: str,
    files: Collection[str] | None,
    carried: dict[str, str],
    variables: Mapping[str, str],
    extends: float | None,
    scratch: str,
) -> SuiteRecord:
    places = defaultdict(list)
    for place, id in enumerate(run.results):
        for key in trace.keys.get(id, set()) | trace.keys.get(id.partition("::")[0], set()):
            places[key].append(place)
    writing_files = defaultdict(list)
    for path, key in ((path, key) for path, keys in trace.keys.items() for key in keys):
        if key.startswith(WRITES_AT_IMPORT):
            writing_files[key.removeprefix(WRITES_AT_IMPORT)].append(path)
    passing = (scratch, *_NEVER_THE_SAME)
    return SuiteRecord(
        created=time.time(),
        extends=extends,
        tree=tree,
        carried=carried,
        files=None if files is None else sorted(files),
        listing=[list(case) for case in run.cases.values()],
        skipped={id: result.reason for id, result in run.collectors.items() if not result.outcome.is_failure},
        broken=run.broken_collectors,
        outcomes=[[id, result.outcome, result.reason, round(result.seconds, 4)] for id, result in run.results.items()],
        callers={key: _as_ranges(found) for key, found in places.items()},
        shared=sorted(trace.keys.get("", ())),
        counted=sorted(trace.counted),
        run=sorted(trace.run),
        read=sorted(trace.read),
        listed=sorted(trace.listed),
        sought=sorted(trace.sought),
        outside={path: file_stamp(path) for path in trace.outside if not path.startswith(passing)},
        exists_outside={path: os.path.exists(path) for path in trace.sought_outside if not path.startswith(passing)},
        variables=dict(variables),
        variables_read=sorted(trace.variables),
        writing_files=dict(writing_files),
        processes=trace.processes,
        foreign={name: file for name, file in run.foreign.items() if file in trace.outside},
    )


def _as_ranges(places: list[int]) -> str:
    runs = (list(group) for _, group in itertools.groupby(enumerate(places), lambda pair: pair[1] - pair[0]))
    return " ".join(f"{run[0][1]}-{run[-1][1]}" for run in runs)
