"""Keeps the books of a recorded run: which test each call, input and change of state belongs to."""

from __future__ import annotations

import os
import random
import re
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from time import process_time
from types import FunctionType, MethodType
from typing import Any

from ..channel import Channel
from ..suite_log import emit
from ..suite_messages import Reported, SuiteRequest, file_of
from . import classes, contents, counting, inputs, leftovers, mentions
from .trace import ALL_VARIABLES, EVERY_TEST, INSPECTS, LINES, READS, TEXT, UNSEEN, WRITES, WRITES_AT_IMPORT, Trace

# A recorded run may spend this long looking for changes, and this share of its time on top. Past that it looks only
# after several tests or imports of test modules, and takes each of them to have made the changes.
_FREE_SECONDS, _SHARE_OF_TIME = 0.5, 0.1
# Test modules that seem to change something are imported for every selection, so few may share the blame.
_MOST_UNEXAMINED_IMPORTS = 6
# A look at every library and the disk takes longer, so a compared run makes this many, and one at its end.
_MOST_WIDE_LOOKS = 20
_NOTICEABLE_SECONDS = 0.1
_ABOUT_LINES = re.compile(r"lineno|traceback|format_exc|getsourcelines|co_lines")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_pid = os.getpid()


class Notes:
    def __init__(self, request: SuiteRequest) -> None:
        self._copy, self._is_compared, self._traces = request.copy, request.is_compared, request.traces
        self._predecessors, self._is_hasty = request.predecessors, request.is_hasty
        self.inputs = inputs.Inputs(
            request.copy, self._add_unseen, self._add_source, self._add_variable, self._add_inspected
        )
        self.state = leftovers.Leftovers(request.copy, request.temporary)
        # The test that is running and its file, and whom the calls that are being counted belong to.
        self.test, self.file, self._owner = "", "", EVERY_TEST
        # Whether this process only hands the tests out to others.
        self.is_controller = False
        self._keys: dict[str, set[str]] = defaultdict(set)
        self._variables: dict[str, set[str]] = defaultdict(set)
        self._left: dict[str, dict[str, str]] = {}
        # Each test's fixtures. For each file, the test modules that it can run, and their words.
        self._fixtures: dict[str, list[str]] = {}
        self._in_reach: dict[str, list[str]] = {}
        self._words: dict[str, frozenset[str]] = {}
        # The tests that have run since the last look for changes, and those of them in the current file.
        self._unexamined: list[str] = []
        self._unexamined_here: list[str] = []
        # Likewise, the test modules that have been imported.
        self._unexamined_imports: list[str] = []
        self._looks, self._seconds_looking, self._imports_going_on = 0, 0.0, 0
        self._was_busy = False
        # In a compared run, the tests that the change may reach, and whether one has run since the last comparison.
        self._reached: list[str] = []
        self._may_differ = False
        # The files that were imported before the first test.
        self._imports: list[str] = []

    def install(self, uncounted: str = "") -> None:
        """`uncounted` is a pattern for the names of test modules, if the runner has no loader of its own for them."""
        if self._is_compared:  # The two runs must draw the same numbers to leave the same state.
            random.seed(0)
        counting.install(self._copy, uncounted)
        SourceFileLoader.exec_module = lambda loader, module: self._import(loader, module)  # pyright: ignore
        self.inputs.install()

    def hand_over(self, owner: str) -> str:
        """Put the calls so far down to the last owner, whom it returns, and those from now on to this one."""
        calls = counting.calls.copy()
        counting.calls.clear()
        self._keys[self._owner].update(calls)
        previous, self._owner = self._owner, owner
        return previous

    @contextmanager
    def looking(self) -> Generator[None, None, None]:
        """Enclose rlm's own work. If it fails, as when a thread changes what it reads, nothing is known of any test."""
        was_paused, self.inputs.is_paused, started = self.inputs.is_paused, True, process_time()
        try:
            yield
        except Exception as error:
            self._keys[EVERY_TEST].add(UNSEEN)
            self._left[""] = {f"something that cannot be read ({error!r})": str(_pid)}
        finally:
            self.inputs.is_paused = was_paused
            if process_time() - started > _NOTICEABLE_SECONDS:  # It must not make a test seem to hang.
                emit(Reported("", None))

    @contextmanager
    def importing_tests(self, file: str, id: str) -> Generator[None, None, None]:
        """Enclose the import of a test module, which can change things too, for the tests of every file."""
        with self.looking():
            if not self.state.test_files:
                self._start_afresh()
            self.state.test_files.add(file)
        yield
        if not (self._is_compared or self._is_hasty):
            self._unexamined_imports.append(id)
            if self._has_time_to_look() or len(self._unexamined_imports) == _MOST_UNEXAMINED_IMPORTS:
                self.examine_imports()

    def _has_time_to_look(self) -> bool:
        return self._seconds_looking < _FREE_SECONDS + _SHARE_OF_TIME * process_time()

    def examine_imports(self) -> None:
        """Call this once the tests are loaded, lest their modules be blamed for what the runner then sets up."""
        files, self._unexamined_imports = self._unexamined_imports, []
        if files:
            with self.looking():
                self.note_changes(files, WRITES_AT_IMPORT)

    def begin_tests(self, ids: list[str]) -> None:
        self.examine_imports()
        with self.looking():
            self._start_afresh()
            self._reached = [id for id in ids if id not in self._predecessors] if self._is_compared else []

    def _start_afresh(self) -> None:
        """Take the present state as given, so that no test is blamed for it."""
        self.state.look(())
        self.inputs.lately_written.clear()
        self._seconds_looking = 0.0

    def enter_file(self, file: str, module: object, parameters: Iterable[tuple[str, Any]]) -> None:
        """Say which file the next test is of. `parameters` are those of all its tests."""
        if file == self.file:
            return
        with self.looking():
            self.file = file
            self.state.enter(file, module, list(parameters))
            paths = self._in_reach[file] = self.state.files_in_reach()
            texts = (mentions.in_file(os.path.join(self._copy, path)) for path in paths)
            self._words[file] = frozenset().union(*texts)

    def begin_test(self, test: str, fixtures: Iterable[str]) -> None:
        with self.looking():
            if test in self._reached[:1]:
                self.state.start_comparing()
            self._may_differ |= self._is_compared and test not in self._predecessors
            self._fixtures[test] = list(fixtures)
            self._was_busy = self.inputs.has_work_going_on()
        self.hand_over(test)
        self.test = test

    def end_test(self, next_test: str | None, is_before_a_gap: bool) -> None:
        """`is_before_a_gap` says whether a test that is left out would start now."""
        with self.looking():
            if self._was_busy or self.inputs.has_work_going_on():
                self._add_unseen()
            is_last = next_test is None or file_of(next_test) != self.file
            self._unexamined.append(self.test)
            self._unexamined_here.append(self.test)
            is_the_end = self.test in self._reached[-1:]
            if self._may_differ:
                is_due = is_the_end or is_last or is_before_a_gap
            elif self._is_compared:  # Predecessors do the same in both runs, so what they leave is taken as given.
                is_due = next_test not in self._predecessors
            else:
                is_due = not self._is_hasty and self._has_time_to_look()
            if is_due or next_test is None:
                tests, self._unexamined, self._unexamined_here = self._unexamined, [], []
                moment = self.file if is_last else self.test
                self.note_changes(tests, WRITES, moment if self._may_differ else "", is_the_end)
                self._may_differ = False
            elif is_last:  # The file's own variables are watched no longer than this.
                names, tests, self._unexamined_here = self.state.look_at_the_file(), self._unexamined_here, []
                for test in tests:
                    self._keys[test].update(WRITES + name for name in names)
        self.hand_over(EVERY_TEST)
        self.test = ""

    def note_changes(self, owners: list[str], mark: str, moment: str = "", is_the_end: bool = False) -> None:
        """Put whatever has changed since the last look down to these tests or files. A `moment` keeps the values."""
        if UNSEEN in self._keys[EVERY_TEST] and not self._is_compared:  # No test will ever be left out.
            return
        started, written, self.inputs.lately_written = process_time(), self.inputs.lately_written, set()
        is_wide = is_the_end or (self._looks < _MOST_WIDE_LOOKS and not self.state.has_large_libraries)
        names, digests = self.state.look(written, is_wide)
        for owner in owners:
            self._keys[owner].update(mark + name for name in names)
        if digests and moment:
            self._left.setdefault(moment, {}).update(digests)
        self._looks += bool(moment)
        self._seconds_looking += process_time() - started

    def send(self) -> None:
        """Write this process's trace, unless it is a fork that a test has made."""
        if os.getpid() == _pid:
            trace = self._finish()
            Channel.appending_to(os.path.join(self._traces, str(_pid))).send(trace)

    def _finish(self) -> Trace:
        self.hand_over(EVERY_TEST)
        used = self.inputs
        used.is_paused = True
        loaded = {contents.file_of(module) for module in sys.modules.copy().values()} - {""}
        executed = (os.path.abspath(code.co_filename) for code in used.executed if id(code) not in counting.modules)
        run = self._inside(executed) | (self._inside(loaded) - counting.counted)
        named = self._note_readers({os.path.join(self._copy, path) for path in run} - self.state.test_files)
        by_name = (names for owner, names in self._variables.items() if ALL_VARIABLES not in self._keys[owner])
        all_classes, open_classes = classes.sorted_classes(self._copy + os.sep)
        imports = (path for file in self._imports for path in self._inside([file]) if path in counting.counted)
        return Trace(
            variables=_plain(set().union(*by_name)),
            keys={owner: _plain(keys) for owner, keys in self._keys.items()},
            left=self._left,
            counted=counting.counted,
            run=run,
            read=self._inside(used.read | used.written),
            listed=self._inside(used.listed),
            sought=self._inside(used.sought),
            outside=self._elsewhere(used.read | used.listed | loaded),
            sought_outside=self._elsewhere(used.sought),
            module_names={str(name).rpartition(".")[2] for name in (*used.modules_sought, *sys.modules.copy())},
            named=_plain(named),
            classes=_plain(all_classes),
            open_classes=_plain(open_classes),
            imports=tuple(imports),
            is_hasty=self._is_hasty,
        )

    def _import(self, loader: SourceFileLoader, module: Any) -> None:
        """A module is imported once for all tests, whichever comes first. Its variables are watched from then on."""
        # A test that loads a file by its path has that module to itself.
        is_shared = sys.modules.get(contents.name_of(module)) is module
        is_own = self.state.is_of_the_project(module)
        owner = self.hand_over(EVERY_TEST if is_shared and is_own else self._owner)
        self._imports_going_on += not is_own
        try:
            super(SourceFileLoader, loader).exec_module(module)
        finally:
            self._imports_going_on -= not is_own
            self.hand_over(owner)
        with self.looking():
            if is_shared and is_own:
                self.state.add_module(contents.name_of(module), module)
                self._imports += [] if self._fixtures else [contents.file_of(module)]
            elif self._is_compared and self.test and not self._imports_going_on:
                self.state.add_new_modules(only_libraries=True)

    def _add_unseen(self, is_about_the_machine: bool = False) -> None:
        if not self.is_controller and not (is_about_the_machine and self._owner == EVERY_TEST):
            self._keys[self._owner].add(UNSEEN)

    def _add_source(self, path: str) -> None:
        if self._owner == EVERY_TEST:
            self.inputs.read.add(path)
        else:  # The text is often kept for the other tests of the file.
            self._keys[file_of(self._owner)].update(TEXT + name for name in ("", *self._inside([path])))

    def _add_variable(self, name: str | None) -> None:
        if name is None:
            self._keys[self._owner].add(ALL_VARIABLES)
        elif inputs.describes_the_terminal(name):
            self._keys[self._owner].add(ALL_VARIABLES + name)
        else:
            self._variables[self._owner].add(name)

    def _add_inspected(self, thing: object) -> None:
        """An instance stands for its class, and a method for itself."""
        function = getattr(thing, "__func__", None) if type(thing) is MethodType else thing
        if type(function) is FunctionType:
            is_own, name = function.__code__.co_filename.startswith(self._copy), function.__name__
            self._keys[self._owner].update([INSPECTS + name] * is_own)
        else:
            kind = thing if issubclass(type(thing), type) else type(thing)
            self._keys[self._owner].update(INSPECTS + name for name in classes.own_names(kind, self._copy + os.sep))

    def _note_readers(self, uncounted: set[str]) -> set[str]:
        """Mark each test with the changing variables that its code names. Returns all the names in the tests' code."""
        named = mentions.by_function(counting.modules.values(), counting.COUNTS)
        # A conftest names its fixtures, which does not give them to every test.
        anywhere = set().union(*map(mentions.in_file, uncounted)).difference(*self._fixtures.values())
        anywhere = anywhere.union(named[mentions.ANYWHERE], *map(mentions.quoted_in, uncounted))
        changing = {key[1:] for keys in self._keys.values() for key in keys if key[:1] in (WRITES, WRITES_AT_IMPORT)}
        unreadable = self.state.unreadable()
        wanted = {name.rpartition("::")[2] for name in changing} | unreadable
        relevant = {key: found for key, names in named.items() if (found := names & wanted)}
        in_file = {file: (words | anywhere) & wanted for file, words in self._words.items()}
        for file, words in self._words.items():
            if any(map(_ABOUT_LINES.search, words)):
                self._keys[file].add(LINES)
        for test, fixtures in self._fixtures.items():
            keys = (self._keys[test] | self._keys[file_of(test)]) & relevant.keys()
            names = in_file.get(file_of(test), set()).union(fixtures, *(relevant[key] for key in keys))
            readable = names | {leftovers.UNNAMED}
            readable |= {f"{file}::{name}" for file in self._in_reach.get(file_of(test), ()) for name in readable}
            self._keys[test].update(READS + name for name in readable & changing)
            if not unreadable.isdisjoint(names):
                self._keys[test].add(UNSEEN)
        if not self._is_compared:
            return set()
        called = set().union(*self._keys.values()) & named.keys()
        return anywhere.union(*self._words.values(), *(named[key] for key in called))

    def _inside(self, paths: Iterable[str]) -> set[str]:
        real = (os.path.realpath(path) for path in paths if path.startswith(self.inputs.near_the_copy))
        return {path[len(self._copy) + 1 :] for path in real if f"{path}/".startswith(self._copy + os.sep)}

    def _elsewhere(self, paths: set[str]) -> set[str]:
        """Keep the inputs among these paths. What the tests made for themselves is none."""
        near = self.inputs.near_the_copy
        found = (path for path in paths if not path.startswith(near) and not near.startswith(path + os.sep))
        found = (path for path in found if not path.startswith(_STANDARD_LIBRARY) or "-packages/" in path)
        return _plain(path for path in found if {path, os.path.dirname(path)}.isdisjoint(self.inputs.written))


def _plain(texts: Iterable[str]) -> set[str]:
    """The project may name a variable or a file by a subclass of str, such as an enum, which no message can hold."""
    return set(map(str.__str__, texts))
