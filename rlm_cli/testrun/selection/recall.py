"""Gathers what the records say of a side: the tests that it has, those that need not run, and how to run the rest."""

import contextlib
import dataclasses
import itertools
import posixpath
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from rlm_cli.git.snapshot import Snapshot
from rlm_cli.testrun.selection.archive import Archive
from rlm_cli.testrun.selection.difference import Differences, StaleParts
from rlm_cli.testrun.selection.record import SuiteRecord, UselessRecordError
from rlm_cli.testrun.suite_run import Case, CaseOutcome, Result, SuiteRun, file_of, holds

# Every earlier test that leaves anything changed runs, unless there are more than this. Then this many are chosen.
_MOST_PREDECESSORS = 30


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
    # The records that those results come from, and whether a test module differs from what one of them ran.
    sources: dict[SuiteRecord, set[str]] = field(default_factory=dict)
    has_edited_tests: bool = False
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
    # Whether a later run of this very code has shown that those edits leave nothing else behind.
    was_compared: bool = False
    # Those that were edited outside their functions, and whether that may change the order of imports.
    redeclared: set[str] = field(default_factory=set)
    moves_imports: bool = False
    # The modules that the whole run did not have.
    added: set[str] = field(default_factory=set)
    # Tests that run only to leave the state that the selected ones meet in the whole suite.
    predecessors: frozenset[str] = frozenset()
    # Test files that must be imported, although their tests need not run.
    imported: set[str] = field(default_factory=set)
    # What each test took, and what collecting each file did.
    seconds: dict[str, float] = field(default_factory=dict)
    collecting: dict[str, float] = field(default_factory=dict)
    processes: int = 1

    @cached_property
    def needed(self) -> dict[str, Case]:
        return {case.id: case for cases in self.cases.values() for case in cases if case.id not in self.results}

    @property
    def is_compared(self) -> bool:
        """Whether the needed tests run twice."""
        return self.has_new_code and bool(self.needed or self.unlisted)

    @property
    def has_new_code(self) -> bool:
        return bool(self.edited) and not self.was_compared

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
    differences, whole = Differences(archive, side), [record for record in archive.records if record.extends is None]
    if not (found := next(differences.fitting(whole), None)):
        return Recollection(differences.reason or "no run is recorded for this environment and these arguments")
    main, difference = found
    known = _recollection_of(main, difference)
    _add(known, main, difference)
    archive.renew(main)
    # A run of some tests was only checked against the one whole run that it extends.
    partial = [record for record in archive.records if record.extends == main.created]
    for record in sorted(partial, key=lambda record: -record.created):
        with contextlib.suppress(UselessRecordError):
            # A change can break a test that does not call it, so a record's passes are not taken without its failures.
            is_sound = record.failing.isdisjoint(known.results)
            if is_sound and _may_add(known, record, differences) and _add(known, record, differences.since(record)):
                archive.renew(record)
    # A later failure outranks a pass, whatever caused it.
    later = (record for record in whole if record.created > main.created)
    for record in (record for record in later if not record.failing.isdisjoint(known.results)):
        with contextlib.suppress(UselessRecordError):
            for id in record.failing - differences.at_least(record).tests_of(record):
                known.results.pop(id, None)
    return known


def _skipped(record: SuiteRecord) -> dict[str, Result]:
    return {id: Result(CaseOutcome.SKIPPED, reason=reason) for id, reason in record.skipped.items()}


def _recollection_of(whole: SuiteRecord, difference: StaleParts) -> Recollection:
    """Start from what a whole run says of the tests that a side has. `_add` then brings in the results."""
    unlisted = difference.test_files | whole.unsure_files
    return Recollection(
        cases={path: cases for path, cases in whole.cases.items() if path not in unlisted},
        unlisted=unlisted,
        knows_files=_knows_files(whole, difference),
        collectors=_skipped(whole),
        failing=whole.failing - difference.tests_of(whole),
        whole=whole,
        edited=difference.edited,
        redeclared=difference.redeclared,
        moves_imports=difference.moves_imports,
        added=difference.added,
        seconds={id: result.seconds for id, result in whole.results.items()},
        collecting=whole.collecting,
        processes=whole.processes,
    )


def _knows_files(whole: SuiteRecord, difference: StaleParts) -> bool:
    # What a skipped folder holds is only known by collecting everything.
    return not difference.changes_files and all(posixpath.splitext(path)[1] for path in whole.unsure_files)


def _may_add(known: Recollection, record: SuiteRecord, differences: Differences) -> bool:
    """A quick look, since working out all that differs from a record can take a second."""
    unknown = record.reusable.keys() - known.results.keys()
    if not (unknown or known.unlisted or not known.knows_files):
        return False
    stale = differences.at_least(record)
    lists_more = record.files is None and not (known.knows_files or stale.changes_files or stale.redeclared)
    lists_more |= any(map(record.collected, known.unlisted - stale.test_files))
    return lists_more or bool(unknown - stale.tests_of(record))


def _add(known: Recollection, record: SuiteRecord, difference: StaleParts) -> bool:
    """Add what still holds of the whole run or of one that extends it, and say whether that was anything."""
    assert known.whole
    touched = difference.tests_of(record)
    listed = {path for path in known.unlisted - difference.test_files if record.collected(path)}
    results = {id: r for id, r in record.reusable.items() if id not in touched and id not in known.results}
    known.set_aside |= {id: result for id, result in record.set_aside.items() if id not in touched}
    known.knows_files |= record.files is None and _knows_files(known.whole, difference)
    for path in listed:
        known.cases[path] = record.cases.get(path, [])
        known.collectors = {id: result for id, result in known.collectors.items() if not holds(path, id)}
        known.collectors |= {id: result for id, result in _skipped(record).items() if holds(path, id)}
    known.unlisted -= listed
    known.results |= results
    if results:
        known.sources[record] = set(results)
        known.has_edited_tests |= bool(difference.test_files)
    known.was_compared |= record is not known.whole and not (difference.edited or difference.test_files)
    known.foreign |= record.foreign
    for old, new in difference.functions.items():
        known.callers.setdefault(new, set()).update(record.tests_with([old]))
    return bool(results or listed)


def with_predecessors(known: Recollection) -> Recollection:
    """Add the tests that must run before the selected ones, so that these meet the state of the whole suite."""
    whole = known.whole
    reached = known.needed.keys() - known.set_aside.keys() - known.failing
    edited_files = known.unlisted - whole.unsure_files if whole else set()
    if not whole or not (reached or edited_files):
        return known
    order = whole.order
    last = len(order) if edited_files else max(order.get(id, len(order)) for id in reached)
    earlier = {
        name: sorted((id for id in tests if order[id] < last), key=order.__getitem__)
        for name, tests in whole.writers.items()
    }
    tests = {id for found in earlier.values() for id in found}
    names = set(whole.writing_files)
    if len(tests) > _MOST_PREDECESSORS:
        names = whole.variables_read_by(reached | whole.tests_in(edited_files))
        # The fewer tests name a variable, the more it has to do with the selected ones.
        ranked = sorted(names & earlier.keys(), key=lambda name: (len(whole.readers_of(name)), name))
        tests = _in_turns([[id for id in earlier[name] if id in known.results] for name in ranked])
    results = {id: result for id, result in known.results.items() if id not in tests}
    imported = {path for name in names for path in whole.writing_files.get(name, ())}
    predecessors = frozenset(tests.intersection(known.results))
    return dataclasses.replace(known, results=results, predecessors=predecessors, imported=imported)


def _in_turns(writers: list[list[str]]) -> set[str]:
    """Choose the last test to change each variable, then the first, then the last but one, and so on."""
    from_both_ends = ([id for pair in zip(tests[::-1], tests, strict=True) for id in pair] for tests in writers)
    in_turns = (id for turn in itertools.zip_longest(*from_both_ends) for id in turn if id)
    return set(list(dict.fromkeys(in_turns))[:_MOST_PREDECESSORS])
