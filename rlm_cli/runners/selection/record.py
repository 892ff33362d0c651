"""One recorded run of a suite, or of part of it, as the cache holds it."""

import itertools
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from rlm_cli.runners.suite_run import Case, Outcome, Result, SuiteRun, holds
from rlm_cli.runners.tracing import Trace
from rlm_cli.workspace.fingerprint import file_stamp

_REUSABLE = (Outcome.PASSED, Outcome.SKIPPED, Outcome.XFAILED)
_NEVER_THE_SAME = ("/proc/", "/sys/", "/dev/")


@dataclass(frozen=True, eq=False, kw_only=True)
class Record:
    created: float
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
    outside: dict[str, str]
    variables: dict[str, str]
    variables_read: list[str]
    unsettled: list[str]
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
            id: Result(Outcome(outcome), (), reason, seconds)
            for id, outcome, reason, seconds in self.outcomes
            if outcome in _REUSABLE
        }

    @cached_property
    def failing(self) -> set[str]:
        return {id for id, outcome, *_ in self.outcomes if outcome not in _REUSABLE}

    @property
    def is_of_every_test(self) -> bool:
        return self.files is None and len(self.outcomes) == len(self.listing)

    def collected(self, path: str) -> bool:
        is_broken = any(holds(path, id) or holds(id, path) for id in self.broken)
        return (self.files is None or path in self.files) and not is_broken

    def tests_with(self, keys: Iterable[str]) -> set[str]:
        spans = (span.partition("-") for key in keys for span in self.callers.get(key, "").split())
        return {self.outcomes[place][0] for first, _, last in spans for place in range(int(first), int(last) + 1)}


def record_of(
    run: SuiteRun,
    trace: Trace,
    *,
    tree: str,
    files: Collection[str] | None,
    carried: dict[str, str],
    variables: Mapping[str, str],
    unsettled: Collection[str],
    scratch: str,
) -> Record:
    places = defaultdict(list)
    for place, id in enumerate(run.results):
        for key in trace.keys.get(id, set()) | trace.keys.get(id.partition("::")[0], set()):
            places[key].append(place)
    # What tests made for themselves and removed again is no input.
    temporary = os.path.realpath(tempfile.gettempdir()) + os.sep
    stamps = {path: file_stamp(path) for path in trace.outside if not path.startswith((scratch, *_NEVER_THE_SAME))}
    outside = {p: stamp for p, stamp in stamps.items() if os.path.isfile(p) or not (stamp or p.startswith(temporary))}
    return Record(
        created=time.time(),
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
        outside=outside,
        variables=dict(variables),
        variables_read=sorted(trace.variables),
        unsettled=sorted({*trace.unsettled, *unsettled}),
        processes=trace.processes,
        foreign={name: file for name, file in run.foreign.items() if file in trace.outside},
    )


def _as_ranges(places: list[int]) -> str:
    runs = (list(group) for _, group in itertools.groupby(enumerate(places), lambda pair: pair[1] - pair[0]))
    return " ".join(f"{run[0][1]}-{run[-1][1]}" for run in runs)
