"""The tests that must run before the selected ones, so that these meet the state that they meet in the whole suite."""

import dataclasses
from collections.abc import Collection

from rlm_cli.runners.selection.recall import Recollection

# Every earlier test that leaves anything changed runs, unless there are more than this.
_FEW_TESTS = 30
# Past that, only those run that change what a selected test names: for each variable, this many at either end.
_MOST_WRITERS = 10


def with_predecessors(known: Recollection) -> Recollection:
    whole = known.whole
    reached = known.needed.keys() - known.set_aside.keys() - known.failing
    edited_files = known.unlisted - whole.unsure_files if whole else set()
    if not whole or not (reached or edited_files):
        return known
    order = {outcome[0]: place for place, outcome in enumerate(whole.outcomes)}
    last = len(order) if edited_files else max(order.get(id, len(order)) for id in reached)
    earlier = {
        name: sorted((id for id in tests if order[id] < last), key=order.__getitem__)
        for name, tests in whole.writers.items()
    }
    tests = {id for found in earlier.values() for id in found}
    names: Collection[str] = whole.writing_files
    if len(tests) > _FEW_TESTS:
        in_edited_files = {case.id for path in edited_files for case in whole.cases.get(path, ())}
        names = whole.variables_read_by(reached | in_edited_files)
        tests = {id for name in names for id in _first_and_last(earlier.get(name, []))}
    results = {id: result for id, result in known.results.items() if id not in tests}
    imported = {path for name in names for path in whole.writing_files.get(name, ())}
    return dataclasses.replace(known, results=results, imported=imported)


def _first_and_last(tests: list[str]) -> list[str]:
    return tests[:_MOST_WRITERS] + tests[-_MOST_WRITERS:]
