"""Defines the record of one run of a suite, or of part of it, in the plain form that the cache holds."""

import itertools
import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from rlm_cli.probes.recording.trace import EVERY_TEST, READS, WRITES, WRITES_AT_IMPORT, Trace
from rlm_cli.probes.suite_messages import START_UP
from rlm_cli.session.fingerprint import file_stamp, variable_digests
from rlm_cli.testrun.suite_run import Case, CaseOutcome, Result, SuiteRun, file_of, holds

_NEVER_THE_SAME = ("/proc/", "/sys/", "/dev/")


class UselessRecordError(Exception):
    """The record says nothing about the side, for the reason given."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SuiteRecord:
    created: float
    # A run of some tests extends one whole run, whose other tests it was checked not to affect. This is its `created`.
    extends: float | None
    tree: str
    carried: dict[str, str]
    # The files that were collected. None means all.
    files: list[str] | None
    # The fields of each `Case`.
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
    module_names: list[str]
    outside: dict[str, str]
    exists_outside: dict[str, bool]
    variables: dict[str, str]
    variables_read: list[str]
    classes: list[str]
    open_classes: list[str]
    imports: list[str]
    # For each variable, the test files that change it when they are imported.
    writing_files: dict[str, list[str]]
    processes: int
    # Whether it looked for changed state only once, after the last test.
    is_hasty: bool
    # How long the run took, from start to end, and how long each file took to collect.
    seconds: float
    collecting: dict[str, float]
    foreign: dict[str, str]
    # By the key of each statement that was watched, the tests that ran it, as in `callers`. Then the keys that ran
    # outside any test, and those that may have run unseen.
    lines: dict[str, str]
    lines_at_start: list[str]
    unwatched: list[str]

    @cached_property
    def cases(self) -> dict[str, list[Case]]:
        """The tests of each file."""
        found = defaultdict(list)
        for case in itertools.starmap(Case, self.listing):
            found[case.path].append(case)
        return dict(found)

    @cached_property
    def results(self) -> dict[str, Result]:
        """Each test's result, in the order in which they ran."""
        return {id: Result(CaseOutcome(outcome), (), reason, seconds) for id, outcome, reason, seconds in self.outcomes}

    @cached_property
    def order(self) -> dict[str, int]:
        return {id: place for place, id in enumerate(self.results)}

    @cached_property
    def reusable(self) -> dict[str, Result]:
        """The results that hold for as long as the tests' keys do."""
        return {id: result for id, result in self.results.items() if _is_reusable(result)}

    @cached_property
    def set_aside(self) -> dict[str, Result]:
        return {id: result for id, result in self.results.items() if result.outcome.is_set_aside}

    @cached_property
    def failing(self) -> set[str]:
        return self.results.keys() - self.reusable.keys() - self.set_aside.keys()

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
        """The variables that these tests may read and that some test changes."""
        names = self.writers.keys() | self.writing_files.keys()
        return {name for name in names if not tests.isdisjoint(self.readers_of(name))}

    @cached_property
    def unsure_files(self) -> set[str]:
        """The files that were not collected in full, and might be another time."""
        skipped = (id for id, reason in self.skipped.items() if not _is_for_lack_of_a_module(reason))
        return {file_of(id) for id in (*self.broken, *skipped)}

    @property
    def is_of_every_test(self) -> bool:
        return self.files is None and len(self.outcomes) == len(self.listing)

    def collected(self, path: str) -> bool:
        """Whether the record lists all the tests of a file."""
        is_unsure = any(holds(path, id) or holds(id, path) for id in self.unsure_files)
        return (self.files is None or path in self.files) and not is_unsure

    def tests_with(self, keys: Iterable[str]) -> set[str]:
        """The tests that have any of these keys."""
        return self._tests_at(" ".join(self.callers.get(key, "") for key in keys))

    def tests_that_ran(self, statement: str) -> set[str]:
        return self._tests_at(self.lines.get(statement, ""))

    def _tests_at(self, ranges: str) -> set[str]:
        spans = (span.partition("-") for span in ranges.split())
        return {id for first, _, last in spans for id, *_ in self.outcomes[int(first) : int(last) + 1]}

    def tests_in(self, files: Iterable[str]) -> set[str]:
        return {case.id for path in files for case in self.cases.get(path, ())}


def _is_reusable(result: Result) -> bool:
    is_skip = result.outcome is CaseOutcome.SKIPPED
    return result.outcome is CaseOutcome.PASSED or (is_skip and _is_for_lack_of_a_module(result.reason))


def _is_for_lack_of_a_module(reason: str) -> bool:
    """Whether a skip is one of `importorskip`. No other skip has a cause that a record is known to cover."""
    return reason.startswith("could not import ") and "No module named" in reason


def record_of(
    suite: SuiteRun,
    trace: Trace,
    *,
    tree: str,
    files: Collection[str] | None,
    carried: dict[str, str],
    environment: Mapping[str, str],
    extends: float | None,
    scratch: str,
) -> SuiteRecord:
    places = defaultdict(list)
    for place, id in enumerate(suite.results):
        for key in trace.keys.get(id, set()) | trace.keys.get(file_of(id), set()):
            places[key].append(place)
    writing_files = defaultdict(list)
    for path, key in ((path, key) for path, keys in trace.keys.items() for key in keys):
        if key.startswith(WRITES_AT_IMPORT):
            writing_files[key.removeprefix(WRITES_AT_IMPORT)].append(path)
    order = {id: place for place, id in enumerate(suite.results)}
    fleeting = (scratch, *_NEVER_THE_SAME)
    return SuiteRecord(
        created=time.time(),
        extends=extends,
        tree=tree,
        carried=carried,
        files=None if files is None else sorted(files),
        listing=[list(case) for case in suite.cases.values()],
        skipped={id: result.reason for id, result in suite.collectors.items() if not result.outcome.is_failure},
        broken=suite.broken_collectors,
        outcomes=[[id, r.outcome, r.reason, round(r.seconds, 4)] for id, r in suite.results.items()],
        callers={key: _as_ranges(found) for key, found in places.items()},
        shared=sorted(trace.keys.get(EVERY_TEST, ())),
        counted=sorted(trace.counted),
        run=sorted(trace.run),
        read=sorted(trace.read),
        listed=sorted(trace.listed),
        sought=sorted(trace.sought),
        module_names=sorted(trace.module_names),
        outside={path: file_stamp(path, environment) for path in trace.outside if not path.startswith(fleeting)},
        exists_outside={path: os.path.exists(path) for path in trace.sought_outside if not path.startswith(fleeting)},
        variables=variable_digests(environment),
        variables_read=sorted(trace.variables),
        classes=sorted(trace.classes),
        open_classes=sorted(trace.open_classes),
        imports=list(trace.imports),
        writing_files=dict(writing_files),
        processes=trace.processes,
        is_hasty=trace.is_hasty,
        seconds=suite.seconds,
        collecting={path: round(seconds, 3) for path, seconds in suite.collecting.items()},
        foreign={name: file for name, file in suite.foreign.items() if file in trace.outside},
        lines={key: _as_ranges(sorted(order[id] for id in ids if id in order)) for key, ids in suite.lines.items()},
        lines_at_start=sorted(key for key, ids in suite.lines.items() if START_UP in ids),
        unwatched=sorted(suite.unwatched),
    )


def _as_ranges(places: list[int]) -> str:
    """Write [0, 1, 2, 5] as "0-2 5-5"."""
    groups = itertools.groupby(enumerate(places), lambda pair: pair[1] - pair[0])
    stretches = ([place for _, place in group] for _, group in groups)
    return " ".join(f"{stretch[0]}-{stretch[-1]}" for stretch in stretches)
