"""Finds the tests that call some functions, for a check that wants to watch those calls."""

import ast
import contextlib
from collections.abc import Collection, Mapping
from typing import NamedTuple

from rlm_cli.analysis.syntax import FUNCTIONS, parse
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.probes.recording.trace import ALL_VARIABLES, EVERY_TEST, LINES, TEXT, UNSEEN, key_of
from rlm_cli.testrun.selection.archive import Archive
from rlm_cli.testrun.selection.difference import Differences
from rlm_cli.testrun.selection.record import SuiteRecord, UselessRecordError
from rlm_cli.testrun.suite_run import SuiteRun, file_of


class Callers(NamedTuple):
    # The test files that hold them, or that have changed since.
    files: frozenset[str]
    # The tests that are known not to call any.
    others: frozenset[str]


def callers_of(archive: Archive, side: Snapshot, lines: Mapping[str, Collection[int]]) -> Callers | None:
    """`lines` holds the `def` lines for each file. None if no recorded run of the whole suite can tell."""
    whole = [record for record in archive.records if record.is_of_every_test]
    for record, difference in Differences(archive, side).fitting(whole):
        with contextlib.suppress(UselessRecordError):
            keys = {key for path in lines for key in recorded_keys(archive, record, side, path, lines[path])}
            if keys.isdisjoint(record.shared):
                # A test that calls an edited function may now get further.
                tests = record.tests_with(keys | difference.keys - {UNSEEN, LINES, TEXT, ALL_VARIABLES})
                tests |= record.failing | (record.set_aside.keys() - record.reusable.keys())
                files = {file_of(id) for id in tests} | difference.test_files
                return Callers(frozenset(files), frozenset(record.tests_in(files - difference.test_files) - tests))
    return None


def callers_in(suite: SuiteRun, lines: Mapping[str, Collection[int]]) -> Callers | None:
    """The same from a run of the very side that the lines are of."""
    keys, trace = {key_of(path, line) for path in lines for line in lines[path]}, suite.trace
    if not trace or not trace.run.isdisjoint(lines) or not keys.isdisjoint(trace.keys.get(EVERY_TEST, ())):
        return None
    owners = {owner for owner, own in trace.keys.items() if not keys.isdisjoint(own)}
    # A test that fails may get further on the other side.
    tests = {id for id in suite.cases if id in owners or file_of(id) in owners}.union(suite.failing)
    files = frozenset(map(file_of, (*tests, *suite.broken_collectors)))
    return Callers(files, frozenset(id for id in suite.cases if file_of(id) in files) - tests)


def recorded_keys(archive: Archive, record: SuiteRecord, side: Snapshot, path: str, lines: Collection[int]) -> set[str]:
    """Find the functions' keys in the record by their names, since their lines may have moved."""
    entry = (archive.entries(record) or {}).get(path)
    if path in record.run or entry is None:
        raise UselessRecordError
    if entry == side.entries[path]:
        return {key_of(path, line) for line in lines}
    then, now = (_functions(archive, source) for source in (archive.source(entry), side.read(path)))
    names = {name for line, name in now.items() if line in lines}
    return {key_of(path, line) for line, name in then.items() if name in names}


def _functions(archive: Archive, source: bytes | None) -> dict[int, str]:
    if not (tree := source is not None and parse(source, archive.change.python)):
        raise UselessRecordError
    return {node.lineno: node.name for node in ast.walk(tree) if isinstance(node, FUNCTIONS)}
