"""Decides whether running the selected tests was enough, or the change may have reached a test that was left out.

A test that calls no changed code can only be reached through something that an earlier test leaves behind. So the
selected tests also run on the recorded code, and each must leave the same behind in both runs.
"""

from rlm_cli.checks.tests.sides import Sides
from rlm_cli.probes.recording.trace import EVERY_TEST, Trace
from rlm_cli.results import some_of
from rlm_cli.testrun.selection.recall import Recollection
from rlm_cli.testrun.suite_run import SuiteRun, file_of


def doubt_about(known: Recollection, sides: Sides, suite: SuiteRun) -> str:
    """Say why every test must run after all. Empty if there is no reason."""
    if not (suite.chosen or suite.cannot_start or suite.bad_ending or suite.trace) and not known.needed:
        return ""
    if not _is_complete(suite) or not suite.trace:
        return "the selected tests did not run to their end"
    if known.needed.keys() & suite.cases.keys() - suite.results.keys():
        return "a selected test has no outcome"
    if doubt := _about_outcomes(known, suite) or _about_calls(known, suite, suite.trace):
        return doubt
    if doubt := _about_imports(known, suite.trace):
        return doubt
    expected = known.set_aside.keys() | known.failing
    called = set().union(*suite.trace.keys.values())
    ran_no_new_code = called.isdisjoint(known.callers) and known.unlisted.isdisjoint(known.edited)
    ran_no_new_code &= not (known.redeclared and suite.chosen)
    if not known.has_new_code or (expected.issuperset(suite.chosen) and ran_no_new_code):
        return ""
    before = sides.run_as_recorded()
    if not (before and _is_complete(before) and before.trace):
        return "the selected tests do not run to their end on the recorded code"
    return _about_leftovers(known, before.trace, suite.trace) or _about_reads(known, suite, before.trace, suite.trace)


def _is_complete(suite: SuiteRun) -> bool:
    return not (suite.cannot_start or suite.bad_ending or suite.undecided)


def _about_outcomes(known: Recollection, suite: SuiteRun) -> str:
    assert known.whole
    if not known.failing.union(known.whole.failing).issuperset(suite.failing):
        return "a selected test failed, though not by this change"
    # Such a test now does what no record has seen, and may leave something behind for the others.
    stopped_early = known.set_aside.keys() | known.failing
    if revived := [id for id in suite.passed if id in stopped_early]:
        return f"{some_of(revived, 1)} passes, and did not in the recorded run"
    # It may skip only for want of the tests before it.
    passed_before = known.whole.reusable.keys() - known.whole.set_aside.keys()
    if lost := sorted(passed_before.intersection(suite.set_aside)):
        return f"{some_of(lost, 1)} no longer runs"
    files = {case.path for case in suite.cases.values()}
    if revived := sorted(files & known.whole.unsure_files - known.whole.cases.keys()):
        return f"{some_of(revived, 1)} has tests, and had none in the recorded run"
    return ""


def _about_calls(known: Recollection, suite: SuiteRun, trace: Trace) -> str:
    called = set().union(*trace.keys.values())
    for key, tests in known.callers.items():
        if key in trace.keys.get(EVERY_TEST, ()):
            return f"the function at {key} runs at import or in a session fixture"
        if key not in called and not tests.isdisjoint(suite.chosen):
            return f"alone, the selected tests do not call the function at {key}"
    return ""


def _about_imports(known: Recollection, trace: Trace) -> str:
    """After an edit outside functions, every test file is collected, so the imports can be held to the record's."""
    assert known.whole
    if unexpected := sorted((known.added - known.edited) & (trace.counted | trace.run)):
        return f"the tests import {some_of(unexpected, 2)}, which is new"
    if known.knows_files:  # A later record has the same declarations, and was held to this.
        return ""
    if unloaded := sorted(known.redeclared - known.added - trace.counted):
        return f"the selected tests do not import {some_of(unloaded, 2)}"
    if known.moves_imports and [path for path in trace.imports if path not in known.added] != known.whole.imports:
        return "the change alters which modules are imported, or their order"
    return ""


def _about_leftovers(known: Recollection, before: Trace, after: Trace) -> str:
    assert known.whole
    # Only the tests of an edited file can see its variables, and those all ran.
    own = tuple(f"{path}::" for path in known.unlisted)
    for test in after.left.keys() | before.left.keys():
        old, new = before.left.get(test, {}), after.left.get(test, {})
        if differing := sorted({what for what, _ in old.items() ^ new.items() if not what.startswith(own)}):
            names = some_of([what.rpartition("::")[2] for what in differing], 2)
            return f"the change alters what the tests leave in {names}"
    # Importing a module can register something.
    old, new = before.counted | before.run, after.counted | after.run
    differing = (old - new | new - {*known.whole.counted, *known.whole.run}) - known.edited
    return f"the change alters whether the tests import {some_of(sorted(differing), 2)}" if differing else ""


def _about_reads(known: Recollection, suite: SuiteRun, before: Trace, after: Trace) -> str:
    """The earlier tests were chosen by what the recorded code names, and the new code may name more."""
    assert known.whole
    ran, collected = set(suite.chosen), {case.path for case in known.needed.values()} | known.unlisted | known.imported
    new_names, files_run = after.named - before.named, {"", *map(file_of, ran)}
    order = known.whole.order
    last = max((order.get(id, len(order)) for id in ran), default=-1)
    for name in sorted(known.whole.writers.keys() | known.whole.writing_files.keys()):
        file, _, short_name = name.rpartition("::")
        if short_name not in new_names or file not in files_run:
            continue
        writers = known.whole.writers.get(name, set()) & suite.recalled
        files = set(known.whole.writing_files.get(name, ())) - collected if known.knows_files else None
        if files or any(order[id] <= last for id in writers):
            return f"the selected tests now use {short_name}, which other tests change"
    return ""
