"""Gathers what the records say of a side: the tests that it has, those that need not run, and how to run the rest."""

import contextlib
import dataclasses
import posixpath
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from rlm_cli.git.snapshot import Snapshot
from rlm_cli.testrun.selection.archive import Archive
from rlm_cli.testrun.selection.difference import Differences, StaleParts, UselessRecordError
from rlm_cli.testrun.selection.record import SuiteRecord
from rlm_cli.testrun.suite_run import Case, CaseOutcome, Result, SuiteRun, file_of, holds


@dataclass
class Recollection:
    # Why nothing is known. Empty if something is.
    reason: str = ""
    # The tests of each file whose tests are known, and the files that must be collected to know theirs.
    cases: dict[str, list[Case]] = field(default_factory=dict)
    unlisted: set[str] = field(default_factory=set)
    knows_files: bool = False
    collectors: dict[str, Result] = field(default_factory=dict)
    # The tests that need not run, with their recorded results.
    results: dict[str, Result] = field(default_factory=dict)
    foreign: dict[str, str] = field(default_factory=dict)
    # Tests that failed in a run of the whole suite, with all that they run as it is now.
    failing: set[str] = field(default_factory=set)
    # Each changed function, with the tests that called it.
    callers: dict[str, set[str]] = field(default_factory=dict)
    # Tests that were skipped or expected to fail, and that nothing has changed for. They run all the same.
    set_aside: dict[str, Result] = field(default_factory=dict)
    # The whole run that all this rests on, and the files of code that have been edited since.
    whole: SuiteRecord | None = None
    edited: set[str] = field(default_factory=set)
    # Test files that must be imported, although their tests need not run.
    imported: set[str] = field(default_factory=set)
    seconds: dict[str, float] = field(default_factory=dict)
    processes: int = 1

    @cached_property
    def needed(self) -> dict[str, Case]:
        return {case.id: case for cases in self.cases.values() for case in cases if case.id not in self.results}

    def files_for(self, without: Collection[str] = ()) -> tuple[str, ...] | None:
        """The files to collect in order to run the needed tests, other than those. None means every file."""
        paths = {case.path for id, case in self.needed.items() if id not in without}
        return tuple(sorted(paths | self.unlisted | self.imported)) if self.knows_files else None

    def completed(self, suite: SuiteRun, files: Collection[str] | None) -> SuiteRun:
        """Complete a run of those files with what is known of the others and of the tests that it left out."""
        if self.reason or suite.cannot_start:
            return suite
        fresh = {*(case.path for case in suite.cases.values()), *(self.cases if files is None else files)}
        others = {case.id: case for path, cases in self.cases.items() if path not in fresh for case in cases}
        cases = others | suite.cases
        recalled = {id: result for id, result in self.results.items() if id in cases and id not in suite.results}
        skipped = {} if files is None else self.collectors
        return dataclasses.replace(
            suite,
            cases=cases,
            results=recalled | suite.results,
            collectors={id: r for id, r in skipped.items() if file_of(id) not in fresh} | suite.collectors,
            foreign=self.foreign | suite.foreign,
            recalled=frozenset(recalled),
        )


def recall(archive: Archive, side: Snapshot) -> Recollection:
    """Go by the whole run that spares the most tests, and by the runs that extend it."""
    differences, usable, reason = Differences(archive, side), dict[SuiteRecord, StaleParts](), ""
    for record in archive.records:
        try:
            if record.extends is None:
                usable[record] = differences.since(record)
        except UselessRecordError as why:
            reason = reason or str(why)
    if not usable:
        return Recollection(reason or "no run is recorded for this environment and these arguments")
    main = max(usable, key=lambda record: len(_still_true(record, usable[record])))
    gatherer = _Gatherer(main, usable[main])
    gatherer.use(main, usable[main])
    archive.renew(main)
    # A run of some tests was only checked against the one whole run that it extends.
    for record in (record for record in archive.records if record.extends == main.created):
        with contextlib.suppress(UselessRecordError):
            if gatherer.can_use(record) and gatherer.use(record, differences.since(record)):
                archive.renew(record)
    # A later failure outranks a pass, whatever caused it.
    for record in (record for record in usable if record.created > main.created):
        for id in record.failing - _touched(record, usable[record]):
            gatherer.known.results.pop(id, None)
    return gatherer.known


def _still_true(record: SuiteRecord, difference: StaleParts) -> dict[str, Result]:
    touched = _touched(record, difference)
    return {id: result for id, result in record.reusable.items() if id not in touched}


def _skipped(record: SuiteRecord) -> dict[str, Result]:
    return {id: Result(CaseOutcome.SKIPPED, reason=reason) for id, reason in record.skipped.items()}


def _touched(record: SuiteRecord, difference: StaleParts) -> set[str]:
    return record.tests_with(difference.keys) | record.tests_in(difference.test_files)


class _Gatherer:
    """Puts together what a whole run, and the runs of some tests that extend it, say of a side."""

    def __init__(self, whole: SuiteRecord, difference: StaleParts) -> None:
        unlisted = difference.test_files | whole.unsure_files
        # What a skipped folder holds is only known by collecting everything.
        has_unsure_folder = any(not posixpath.splitext(path)[1] for path in whole.unsure_files)
        self.known = Recollection(
            cases={path: cases for path, cases in whole.cases.items() if path not in unlisted},
            unlisted=unlisted,
            knows_files=not difference.changes_files and not has_unsure_folder,
            collectors=_skipped(whole),
            failing=whole.failing - _touched(whole, difference),
            whole=whole,
            edited=difference.edited,
            seconds={id: result.seconds for id, result in whole.results.items()},
            processes=whole.processes,
        )
        self._has_unsure_folder = has_unsure_folder

    def can_use(self, record: SuiteRecord) -> bool:
        """A change can break a test that does not call it, so a record's passes are not taken without its failures."""
        return record.failing.isdisjoint(self.known.results)

    def use(self, record: SuiteRecord, difference: StaleParts) -> bool:
        """Add what still holds of a record, and say whether that was anything."""
        known, touched = self.known, _touched(record, difference)
        listed = {path for path in known.unlisted - difference.test_files if record.collected(path)}
        results = {id: r for id, r in record.reusable.items() if id not in touched and id not in known.results}
        known.set_aside |= {id: result for id, result in record.set_aside.items() if id not in touched}
        if record.files is None and not difference.changes_files and not self._has_unsure_folder:
            known.knows_files = True
        for path in listed:
            known.cases[path] = record.cases.get(path, [])
            known.collectors = {id: result for id, result in known.collectors.items() if not holds(path, id)}
            known.collectors |= {id: result for id, result in _skipped(record).items() if holds(path, id)}
        known.unlisted -= listed
        known.results |= results
        known.foreign |= record.foreign
        for old, new in difference.functions.items():
            known.callers.setdefault(new, set()).update(record.tests_with([old]))
        return bool(results or listed)
