"""The pytest plugin that notes what each test depends on, and what it leaves behind. PYTEST_DONT_REWRITE

Each fact is a key: a function that was called, or one of the marks that counting.py lists. Files and variables are
noted for the run as a whole.
"""

from __future__ import annotations

import json
import os
import random
import re
import sys
import sysconfig
import time
from collections import defaultdict
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from typing import Any

from . import contents, counting, inputs, leftovers, mentions
from . import pytest_plugin as plugin

hookimpl = sys.modules["pytest"].hookimpl
Wrapper = Generator[None, Any, None]

COPY, IS_COMPARED = plugin.COPY, plugin.PLAN["is_compared"]
# Keys belong to a test, to all the tests of a file, or to this.
EVERY_TEST = ""

# A recorded run may spend this long looking for changes, and this share of its time on top. Past that it looks only
# after several tests, and takes each of them to have made the changes.
_FREE_SECONDS, _SHARE_OF_TIME = 0.5, 0.1
# A look at every library and the disk takes longer, so a compared run makes this many, and one at its end.
_MOST_WIDE_LOOKS = 20
_ABOUT_LINES = re.compile(r"lineno|traceback|format_exc|getsourcelines|co_lines")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
# Bound now, because tests replace such things.
_getpid, _pid, _cpu_seconds = os.getpid, os.getpid(), time.process_time


class Notes:
    def __init__(self) -> None:
        self.owner = EVERY_TEST
        self.test = ""
        self.keys: dict[str, set[str]] = defaultdict(set)
        self.variables: dict[str, set[str]] = defaultdict(set)
        # Each test's fixtures and parameters. For each file, the test modules that it can run, and their words.
        self.given: dict[str, list[str]] = {}
        self.in_reach: dict[str, list[str]] = {}
        self.words: dict[str, frozenset[str]] = {}
        # For the end of a test or a file, a digest of every value that had changed since the last look.
        self.left: dict[str, dict[str, str]] = {}
        self.items: dict[str, list[Any]] = defaultdict(list)
        self.file = ""
        # The tests that have run since the last look for changes.
        self.unexamined: list[str] = []
        self.looks = 0
        self.seconds_looking = 0.0
        self.imports_going_on = 0
        self.is_controller = False

    def hand_over(self, owner: str) -> str:
        """What ran so far was the last owner's."""
        calls = counting.calls.copy()
        counting.calls.clear()
        self.keys[self.owner].update(calls)
        previous, self.owner = self.owner, owner
        return previous

    def add_unseen(self, is_about_the_machine: bool = False) -> None:
        if not self.is_controller and not (is_about_the_machine and self.owner == EVERY_TEST):
            self.keys[self.owner].add(counting.UNSEEN)

    def add_source(self, path: str) -> None:
        if self.owner == EVERY_TEST:
            outside.read.add(path)
        else:  # The text is often kept for the other tests of the file.
            self.keys[_file_of(self.owner)].add(counting.UNSEEN)

    def add_variable(self, name: str | None) -> None:
        if name is None:
            self.keys[self.owner].add(counting.ALL_VARIABLES)
        else:
            self.variables[self.owner].add(name)


notes = Notes()
outside = inputs.Inputs(COPY, notes.add_unseen, notes.add_source, notes.add_variable)
state = leftovers.Leftovers(COPY, plugin.PLAN["basetemp"])


@contextmanager
def _looking() -> Generator[None, None, None]:
    """For rlm's own work. If that fails, as when a thread changes what it reads, nothing is known of any test."""
    was_paused, outside.is_paused = outside.is_paused, True
    try:
        yield
    except Exception as error:
        notes.keys[EVERY_TEST].add(counting.UNSEEN)
        notes.left[""] = {f"something that cannot be read ({error!r})": str(_pid)}
    finally:
        outside.is_paused = was_paused


def _note_leftovers(owners: list[str], mark: str, moment: str = "", is_the_end: bool = False) -> None:
    started, written, outside.lately_written = _cpu_seconds(), outside.lately_written, set()
    names, digests = state.look(written, is_the_end or notes.looks < _MOST_WIDE_LOOKS)
    for owner in owners:
        notes.keys[owner].update(mark + name for name in names)
    if digests:
        notes.left.setdefault(moment, {}).update(digests)
    notes.looks += bool(moment)
    notes.seconds_looking += _cpu_seconds() - started


def _is_time_to_look(test: str) -> bool:
    if IS_COMPARED:  # Both runs must look at the same moments: those at which a test that is left out would start.
        return test in plugin.before_a_gap
    return notes.seconds_looking < _FREE_SECONDS + _SHARE_OF_TIME * _cpu_seconds()


def _file_of(test: str) -> str:
    return test.partition("::")[0]


def _execute(loader: SourceFileLoader, module: Any) -> None:
    """A module is imported once for all tests, whichever comes first. Its variables are watched from then on."""
    # A test that loads a file by its path has that module to itself.
    is_shared = sys.modules.get(contents.name_of(module)) is module
    is_own = state.is_of_the_project(module)
    owner = notes.hand_over(EVERY_TEST if is_shared and is_own else notes.owner)
    notes.imports_going_on += not is_own
    try:
        super(SourceFileLoader, loader).exec_module(module)
    finally:
        notes.imports_going_on -= not is_own
        notes.hand_over(owner)
    with _looking():
        if is_shared and is_own:
            state.add_module(contents.name_of(module), module)
        elif IS_COMPARED and notes.test and not notes.imports_going_on:
            state.add_new_libraries()


@hookimpl(tryfirst=True)
def pytest_sessionstart(session: Any) -> None:
    notes.is_controller = session.config.pluginmanager.has_plugin("dsession")


@hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: Any) -> Wrapper:
    """Importing a test module can change things too, for the tests of every file."""
    path = str(getattr(collector, "path", None) or collector.fspath)
    is_module = isinstance(collector, sys.modules["pytest"].Module) and "collect" not in vars(collector)
    if is_module:
        with _looking():
            if not state.test_files:
                state.look(())
                outside.lately_written.clear()
            state.test_files.update([path] if type(collector).__name__ != "DoctestModule" else [""])
    yield
    if is_module and not IS_COMPARED:
        with _looking():
            _note_leftovers([plugin.id_of(collector)], counting.WRITES_AT_IMPORT)


@hookimpl(hookwrapper=True)
def pytest_runtestloop(session: Any) -> Wrapper:
    with _looking():
        for item in session.items:
            notes.items[_file_of(plugin.id_of(item))].append(item)
        state.look(())
        outside.lately_written.clear()
        notes.seconds_looking = 0.0
        if IS_COMPARED and session.items:
            state.start_comparing()
    yield


@hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: Any, nextitem: Any) -> Wrapper:
    test = plugin.id_of(item)
    with _looking():
        if notes.file != _file_of(test):
            _enter_file(item)
        notes.given[test] = list(getattr(item, "fixturenames", ()))
        was_busy = outside.has_work_going_on()
    notes.hand_over(test)
    notes.test = test
    yield
    with _looking():
        if was_busy or outside.has_work_going_on():
            notes.add_unseen()
        is_last = nextitem is None or _file_of(plugin.id_of(nextitem)) != notes.file
        notes.unexamined.append(test)
        if is_last or _is_time_to_look(test):
            tests, notes.unexamined = notes.unexamined, []
            _note_leftovers(tests, counting.WRITES, notes.file if is_last else test, nextitem is None)
    notes.hand_over(EVERY_TEST)
    notes.test = ""


def _enter_file(item: Any) -> None:
    notes.file = _file_of(plugin.id_of(item))
    specs = (getattr(other, "callspec", None) for other in notes.items[notes.file])
    parameters = [pair for spec in specs if spec for pair in spec.params.items()]
    state.enter(notes.file, getattr(item, "module", None), parameters)
    files = notes.in_reach[notes.file] = state.files_in_reach()
    notes.words[notes.file] = frozenset().union(*(mentions.in_file(os.path.join(COPY, file)) for file in files))


@hookimpl(hookwrapper=True)
def pytest_fixture_setup(fixturedef: Any) -> Wrapper:
    """What a fixture does is done for every test that may share it, when it is set up and when it is torn down."""
    if fixturedef.scope == "function":
        outcome = yield
        if fixturedef.argname == "tmp_path" and not outcome.excinfo:
            state.private.add(outcome.get_result().name)
        return
    sharers = _file_of(notes.test) if fixturedef.scope in ("class", "module") else EVERY_TEST
    owners = [notes.hand_over(sharers)]
    # Finalizers run in reverse, so these two enclose the fixture's own.
    fixturedef.addfinalizer(lambda: notes.hand_over(owners.pop()))
    outcome = yield
    fixturedef.addfinalizer(lambda: owners.append(notes.hand_over(sharers)))
    if not outcome.excinfo:
        with _looking():
            state.add_fixture(fixturedef.argname, outcome.get_result(), is_for_one_file=sharers != EVERY_TEST)
    notes.hand_over(owners.pop())


@hookimpl(hookwrapper=True)
def pytest_cmdline_main() -> Wrapper:
    yield
    if _getpid() == _pid:
        notes.hand_over(EVERY_TEST)
        outside.is_paused = True
        with open(os.path.join(plugin.PLAN["traces"], str(_pid)), "w") as file:
            json.dump(_report(), file)


def _note_readers(uncounted: set[str]) -> set[str]:
    """Mark each test with the changing variables that its code names. Gives all the names that the tests' code has."""
    named = mentions.by_function(counting.modules.values(), counting.COUNTS)
    # A conftest names its fixtures, which does not give them to every test.
    anywhere = set().union(*map(mentions.in_file, uncounted)).difference(*notes.given.values())
    anywhere = anywhere.union(named[mentions.ANYWHERE], *map(mentions.quoted_in, uncounted))
    marks = (counting.WRITES, counting.WRITES_AT_IMPORT)
    changing = {key[1:] for keys in notes.keys.values() for key in keys if key.startswith(marks)}
    unreadable, everything = state.unreadable(), set(anywhere)
    wanted = {name.rpartition("::")[2] for name in changing} | unreadable
    relevant = {key: found for key, names in named.items() if (found := names & wanted)}
    in_file = {file: (words | anywhere) & wanted for file, words in notes.words.items()}
    for file, words in notes.words.items():
        everything |= words
        if any(map(_ABOUT_LINES.search, words)):
            notes.keys[file].add(counting.LINES)
    for test, given in notes.given.items():
        keys = notes.keys[test] | notes.keys[_file_of(test)]
        names = in_file.get(_file_of(test), set()).union(given, *(relevant[key] for key in keys & relevant.keys()))
        readable = names | {leftovers.UNNAMED}
        readable |= {f"{file}::{name}" for file in notes.in_reach.get(_file_of(test), ()) for name in readable}
        notes.keys[test].update(counting.READS + name for name in readable & changing)
        if not unreadable.isdisjoint(names):
            notes.keys[test].add(counting.UNSEEN)
    called = set().union(*notes.keys.values()) if IS_COMPARED else set()
    return everything.union(*(named[key] for key in called & named.keys())) if IS_COMPARED else set()


def _report() -> dict[str, Any]:
    def inside(paths: Iterable[str]) -> set[str]:
        real = (os.path.realpath(path) for path in paths if path.startswith(outside.near_the_copy))
        return {path[len(COPY) + 1 :] for path in real if f"{path}/".startswith(COPY + os.sep)}

    def elsewhere(paths: set[str]) -> list[str]:
        """What the tests made for themselves is no input."""
        found = (path for path in paths if not path.startswith(outside.near_the_copy))
        found = (path for path in found if not path.startswith(_STANDARD_LIBRARY) or "-packages/" in path)
        found = (path for path in found if not outside.near_the_copy.startswith(path + os.sep))
        return [path for path in found if {path, os.path.dirname(path)}.isdisjoint(outside.written)]

    loaded = {contents.file_of(module) for module in sys.modules.copy().values()} - {""}
    executed = (os.path.abspath(code.co_filename) for code in outside.executed if id(code) not in counting.modules)
    run = inside(executed) | (inside(loaded) - counting.counted)
    named = _note_readers({os.path.join(COPY, path) for path in run} - state.test_files)
    by_name = (names for owner, names in notes.variables.items() if counting.ALL_VARIABLES not in notes.keys[owner])
    return {
        "keys": {owner: sorted(keys) for owner, keys in notes.keys.items()},
        "counted": sorted(counting.counted),
        "run": sorted(run),
        "read": sorted(inside(outside.read | outside.written)),
        "listed": sorted(inside(outside.listed)),
        "sought": sorted(inside(outside.sought)),
        "outside": elsewhere(outside.read | outside.listed | loaded),
        "sought_outside": elsewhere(outside.sought),
        "variables": sorted(set().union(*by_name)),
        "named": sorted(named),
        "left": notes.left,
    }


if IS_COMPARED:  # The two runs must draw the same numbers to leave the same state.
    random.seed(0)
counting.install(COPY)
SourceFileLoader.exec_module = _execute  # pyright: ignore[reportAttributeAccessIssue]
outside.install()
