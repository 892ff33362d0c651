"""Adds the tests that must run before the selected ones, so that these meet the same state as in the whole suite."""

import dataclasses
import itertools

from rlm_cli.testrun.selection.recall import Recollection

# Every earlier test that leaves anything changed runs, unless there are more than this. Then this many are chosen.
_MOST_TESTS = 30


def with_predecessors(known: Recollection) -> Recollection:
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
    if len(tests) > _MOST_TESTS:
        names = whole.variables_read_by(reached | whole.tests_in(edited_files))
        # The fewer tests name a variable, the more it has to do with the selected ones.
        ranked = sorted(names & earlier.keys(), key=lambda name: (len(whole.readers_of(name)), name))
        tests = _in_turns([[id for id in earlier[name] if id in known.results] for name in ranked])
    results = {id: result for id, result in known.results.items() if id not in tests}
    imported = {path for name in names for path in whole.writing_files.get(name, ())}
    return dataclasses.replace(known, results=results, imported=imported)


def _in_turns(writers: list[list[str]]) -> set[str]:
    """Choose the last test to change each variable, then the first, then the last but one, and so on."""
    from_both_ends = ([id for pair in zip(tests[::-1], tests, strict=True) for id in pair] for tests in writers)
    in_turns = (id for turn in itertools.zip_longest(*from_both_ends) for id in turn if id)
    return set(list(dict.fromkeys(in_turns))[:_MOST_TESTS])
