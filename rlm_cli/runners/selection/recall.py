"""What the records say of a side: the tests that it has, those that need not run, and how to run the rest."""

import contextlib
import dataclasses
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from rlm_cli.change.snapshot import Snapshot
from rlm_cli.runners.selection.archive import Archive
from rlm_cli.runners.selection.difference import Difference, Differences, EverythingError
from rlm_cli.runners.selection.record import Record
from rlm_cli.runners.suite_run import Case, Outcome, Result, SuiteRun, holds


@dataclass
class Recollection:
    # Why nothing is known. Empty if something is.
    reason: str = ""
    # The tests of each file whose tests are known, and the files that must be collected to know theirs.
    cases: dict[str, list[Case]] = field(default_factory=dict)
    unlisted: set[str] = field(default_factory=set)
    knows_files: bool = False
    collectors: dict[str, Result] = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)
    foreign: dict[str, str] = field(default_factory=dict)
    # Tests that failed in a run of the whole suite, with all that they run as it is now.
    failing: set[str] = field(default_factory=set)
    # Each changed function, with the tests that called it.
    callers: dict[str, set[str]] = field(default_factory=dict)
    # Variables that the suite is known to change without harm.
    unsettled: set[str] = field(default_factory=set)
    seconds: dict[str, float] = field(default_factory=dict)
    processes: int = 1

    @cached_property
    def needed(self) -> dict[str, Case]:
        return {case.id: case for cases in self.cases.values() for case in cases if case.id not in self.results}

    def files_for(self, without: Collection[str] = ()) -> tuple[str, ...] | None:
        """What to collect to learn all but the outcomes of those tests. None means every file."""
        paths = {case.path for id, case in self.needed.items() if id not in without}
        return tuple(sorted(paths | self.unlisted)) if self.knows_files else None

    def completed(self, run: SuiteRun, files: Collection[str] | None) -> SuiteRun:
        """A run of those files, with what is known of the others and of the tests that it left out."""
        if self.reason or run.cannot_start:
            return run
        fresh = {*(case.path for case in run.cases.values()), *(self.cases if files is None else files)}
        others = {case.id: case for path, cases in self.cases.items() if path not in fresh for case in cases}
        cases = others | run.cases
        recalled = {id: result for id, result in self.results.items() if id in cases and id not in run.results}
        skipped = {} if files is None else self.collectors
        return dataclasses.replace(
            run,
            cases=cases,
            results=recalled | run.results,
            collectors={id: r for id, r in skipped.items() if id.partition("::")[0] not in fresh} | run.collectors,
            foreign=self.foreign | run.foreign,
            recalled=frozenset(recalled),
        )


def recall(archive: Archive, side: Snapshot) -> Recollection:
    differences, usable, reason = Differences(archive, side), dict[Record, Difference](), ""
    for record in archive.records:
        try:
            if record.files is None:
                usable[record] = differences.since(record)
        except EverythingError as why:
            reason = reason or str(why)
    if not usable:
        return Recollection(reason or "no run is recorded for this environment and these arguments")
    main = max(usable, key=lambda record: len(_still_true(record, usable[record])))
    lister = next((record for record in (main, *usable) if not usable[record].changes_files), main)
    gatherer = _Gatherer(lister, usable[lister], main)
    for record in dict.fromkeys([main, *archive.records]):
        if (record in usable or record.files is not None) and gatherer.can_use(record):
            with contextlib.suppress(EverythingError):
                if gatherer.use(record, usable.get(record) or differences.since(record)):
                    archive.renew(record)
    archive.renew(lister)
    return gatherer.known


def _still_true(record: Record, difference: Difference) -> dict[str, Result]:
    touched = _touched(record, difference)
    return {id: result for id, result in record.reusable.items() if id not in touched}


def _touched(record: Record, difference: Difference) -> set[str]:
    in_files = (case.id for path in difference.test_files for case in record.cases.get(path, ()))
    return record.tests_with(difference.keys).union(in_files)


class _Gatherer:
    def __init__(self, lister: Record, difference: Difference, main: Record) -> None:
        unlisted = difference.test_files | {id.partition("::")[0] for id in lister.broken}
        self.known = Recollection(
            cases={path: cases for path, cases in lister.cases.items() if path not in unlisted},
            unlisted=unlisted,
            knows_files=not difference.changes_files,
            collectors={id: Result(Outcome.SKIPPED, reason=reason) for id, reason in lister.skipped.items()},
            seconds={id: seconds for id, _, _, seconds in main.outcomes},
            processes=main.processes,
        )
        self._main = main
        # When each test last failed, in the records that are used. Only a later run can clear it.
        self._failed: dict[str, float] = {}

    def can_use(self, record: Record) -> bool:
        """A change can break a test that does not call it. So a record's passes are not taken without its failures."""
        known = self.known
        if record is self._main:
            return True
        if not record.failing.isdisjoint(known.results):
            return False
        lacking = (case.id for path in record.cases for case in known.cases.get(path, ()))
        has_results = any(id in record.reusable and id not in known.results for id in lacking)
        return has_results or any(map(record.collected, known.unlisted))

    def use(self, record: Record, difference: Difference) -> bool:
        """Whether it added anything."""
        known = self.known
        listed = {path for path in known.unlisted - difference.test_files if record.collected(path)}
        results = {
            id: result
            for id, result in _still_true(record, difference).items()
            if id not in known.results and record.created > self._failed.get(id, 0)
        }
        if not (results or listed or record is self._main):
            return False
        for path in listed:
            known.cases[path] = record.cases.get(path, [])
            known.collectors = {id: result for id, result in known.collectors.items() if not holds(path, id)}
            known.collectors |= {
                i: Result(Outcome.SKIPPED, reason=r) for i, r in record.skipped.items() if holds(path, i)
            }
        known.unlisted -= listed
        known.results |= results
        known.foreign |= record.foreign
        known.unsettled.update(record.unsettled)
        for old, new in difference.functions.items():
            known.callers.setdefault(new, set()).update(record.tests_with([old]))
        self._failed |= {id: max(record.created, self._failed.get(id, 0)) for id in record.failing}
        if record.is_of_every_test:
            known.failing |= record.failing - _touched(record, difference)
        return True
