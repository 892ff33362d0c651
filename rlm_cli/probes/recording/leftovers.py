"""Finds what each test leaves behind for later ones: changed objects, settings of the process, and files.

Every recorded run notes which variables each test changes. A run that is to be compared with another also notes the
new values, and looks at the libraries and the disk as well.
"""

from __future__ import annotations

import abc
import contextvars
import gc
import locale
import os
import random
import sys
import zlib
from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any

from . import contents, django_state, mentions
from .shared_state import Change, Variable, Watcher

# Stands for the name of something that any code can see without naming it, such as a file.
UNNAMED = "*"

# The test runner and the import system keep books all the time.
_RUNNER = ("_pytest", "pytest", "pluggy", "xdist", "execnet", "_rlm", "_hypothesis", "hypothesis", "coverage")
_RUNNER += ("unittest.loader", "importlib", "_frozen_importlib", "zipimport", "__main__")
# All that these keep is a random id, and a table of the characters that were quoted so far.
_RUNNER += ("django.tasks.backends.immediate", "email._encoded_words")
# All that these libraries keep is a cache that changes no result, or is different in every process.
_FORGETFUL = {"re", "sre_compile", "linecache", "tempfile", "threading", "typing", "inspect", "encodings", "_strptime"}
_FORGETFUL |= {"weakref", "copyreg", "fnmatch", "sysconfig", "platform", "posix", "os", "gc", "selectors", "doctest"}
_FORGETFUL |= {"warnings", "_py_warnings", "_warnings"}
_CACHE_FOLDERS = ("/__pycache__", "/.pytest_cache", "/.hypothesis")
# With more objects than this, a look at them all takes longer than most tests do.
_MANY_OBJECTS = 150_000
# From a model's parts to their attributes, such as `choices`, and to the pairs in those and their items.
_LEVELS_OF_A_DECLARATION = 5
_IMPORT_PATH = "the import path"
_stat, _scandir, _getcwd, _open = os.lstat, os.scandir, os.getcwd, open


class Leftovers:
    def __init__(self, copy: str, temporary: str) -> None:
        self._copy, self._temporary = copy, temporary
        self.test_files: set[str] = set()
        self._project = Watcher(self._is_shared_module, _is_unwatched)
        # The variables of test modules are watched only while the tests that can reach them run.
        self._file, self._file_name = self._file_watcher(), ""
        self._libraries: Watcher | None = None
        self._modules: set[str] = set()
        # The libraries that the project imports are watched along with it. `sys` changes with every import.
        self._imported: set[str] = set()
        self._process = _process_state()
        self._stamps: dict[str, tuple[int, int] | None] = {}
        # The tests' own temporary folders.
        self.private: set[str] = set()
        self._unreadable: set[Variable] = set()
        # By id, the objects that were there before the first test of a compared run.
        self._old: dict[int, Any] = {}
        self._models: dict[str, str] = {}
        self.has_large_libraries = False

    def add_new_modules(self, only_libraries: bool = False) -> None:
        with _collector_paused():
            for name, module in sys.modules.copy().items():
                if name not in self._modules and not (only_libraries and self.is_of_the_project(module)):
                    self.add_module(name, module)

    def add_module(self, name: str, module: object) -> None:
        self._modules.add(name)
        if not issubclass(type(module), ModuleType):
            return
        if self.is_of_the_project(module):
            imported = mentions.imported_by(contents.file_of(module)) - self._imported - {"sys"}
            self._imported |= imported
            for library in sorted(imported & self._modules):
                self._project.add(Variable(library, ""), sys.modules.get(library))
        self._project.add(Variable(name, ""), module)
        if self._libraries:
            self._libraries.add(Variable(name, ""), module)

    def start_comparing(self) -> None:
        gc.collect()  # Garbage would otherwise go at another moment in each run, and take its weak references along.
        self.look(())
        self._libraries = Watcher(self._is_library, _is_unwatched_or_a_cache, beside=self._project)
        self._modules.clear()
        self.add_new_modules()
        self._stamps = dict(self._files_on_disk())
        self._models = self._declared_by_models()
        self._old = self._project.objects() | self._libraries.objects()
        self.has_large_libraries = len(self._old) > _MANY_OBJECTS

    def enter(self, file: str, module: object, parameters: list[tuple[str, Any]]) -> None:
        """Start on the tests of another file."""
        self._unreadable |= self._file.unreadable()
        self._file, self._file_name = self._file_watcher(), file
        self._file.add(Variable(file, ""), module)
        for name, value in parameters:
            self._file.add(Variable("the parameter", name), value)

    def add_fixture(self, name: str, value: object, is_for_one_file: bool) -> None:
        (self._file if is_for_one_file else self._project).add(Variable("the fixture", name), value)

    def files_in_reach(self) -> list[str]:
        """The test modules whose code the current file's tests can run."""
        files = (contents.file_of(module).removeprefix(self._copy + os.sep) for module in self._file.modules)
        return sorted({self._file_name, *files})

    def unreadable(self) -> set[str]:
        variables = self._unreadable | self._file.unreadable() | self._project.unreadable()
        return {variable.name for variable in variables}

    def look(self, written: Collection[str], everywhere: bool = False) -> tuple[set[str], dict[str, str]]:
        """Give the names through which the changes since the last look can be seen, and a digest of each new value."""
        self.add_new_modules()
        shared, local = self._project.changes() + self._process_changes(), self._file_changes()
        shared = list(filter(self._can_last, shared))
        files = [path for path in written if not self._is_private(path)]
        names = {name for change in shared if not self._is_an_import_of_tests(change) for name in _names_of(change)}
        names |= self._names_in_the_file(local)
        if any(_stamp(path) or path.startswith(self._copy) for path in files):
            names.add(UNNAMED)
        if not self._libraries:
            return names, {}
        if everywhere:
            shared += filter(self._can_last, self._libraries.changes())
            was, self._models = self._models, self._declared_by_models()
            shared += (Change(Variable(name, "_meta"), set(), now) for name, now in self._models.items() - was.items())
            before, self._stamps = self._stamps, dict(self._files_on_disk())
            files += [path for path, _ in before.items() ^ self._stamps.items() if not self._is_private(path)]
        digests = self._digests(shared, "") | self._digests(local, f"{self._file_name}::")
        kept = (path for path in files if _stamp(path) or path.startswith(self._copy))
        return names, digests | {f"the file {self._shown(path)}": self._file_digest(path) for path in kept}

    def look_at_the_file(self) -> set[str]:
        """The same for the variables of the current test module alone, which is quick."""
        return self._names_in_the_file(self._file_changes())

    def _file_changes(self) -> list[Change]:
        return [change for change in self._file.changes() if not django_state.is_reset_for_each_test(change)]

    def _names_in_the_file(self, changes: list[Change]) -> set[str]:
        """Many test modules have a variable of the same name, so these go by their files too."""
        names = {name for change in changes for name in _names_of(change)}
        return {f"{file}::{name}" for file in (self.files_in_reach() if names else ()) for name in names}

    def is_of_the_project(self, module: object) -> bool:
        return contents.file_of(module).startswith(self._copy + os.sep)

    def _digests(self, changes: list[Change], prefix: str) -> dict[str, str]:
        digester, found = contents.Digester(self._copy, _is_unwatched, self._old), {}
        for (owner, name), _, value in changes:
            label = prefix + (f"{owner} {name}" if " " in owner else f"{owner}.{name}")
            found.setdefault(label, []).append(digester.of(value))
        return {label: " ".join(sorted(digests)) for label, digests in found.items()}

    def _declared_by_models(self) -> dict[str, str]:
        digester = contents.Digester(self._copy, _is_unwatched)
        return {name: digester.of(parts, _LEVELS_OF_A_DECLARATION) for name, parts in django_state.declarations()}

    def _process_changes(self) -> list[Change]:
        before, self._process = self._process, _process_state()
        changed = {variable for variable, _ in before.items() ^ self._process.items()}
        # pytest puts the folder of each test module on the path when it imports that module.
        folders = (variable for variable in changed if variable.owner == _IMPORT_PATH and self._libraries is None)
        changed -= {new for new in folders if any(file.startswith(new.name) for file in self.test_files)}
        return [Change(variable, {Variable("", UNNAMED)}, self._process.get(variable)) for variable in changed]

    def _file_watcher(self) -> Watcher:
        return Watcher(lambda name: self.is_of_the_project(sys.modules.get(name)), _is_unwatched, self._project)

    def _is_shared_module(self, name: str) -> bool:
        module = sys.modules.get(name)
        if not self.is_of_the_project(module):
            return name in self._imported and self._is_library(name)
        # One that is still being imported would seem to change.
        return name in self._modules and contents.file_of(module) not in self.test_files

    def _is_library(self, name: str) -> bool:
        is_forgetful = name.startswith(_RUNNER) or name.partition(".")[0] in _FORGETFUL
        return name in self._modules and not is_forgetful and not self.is_of_the_project(sys.modules.get(name))

    def _is_an_import_of_tests(self, change: Change) -> bool:
        """Whether the change only made a test module, or a package above one, an attribute of its parent."""
        values = change.value if type(change.value) is list and len(change.value) == 1 else ()
        paths = (contents.file_of(value).removesuffix("__init__.py") for value in values if type(value) is ModuleType)
        return any(path and file.startswith(path) for path in paths for file in self.test_files)

    def _can_last(self, change: Change) -> bool:
        return not (self._is_a_private_generator(change) or django_state.is_reset_for_each_test(change))

    def _is_a_private_generator(self, change: Change) -> bool:
        """Whether it is a library's own source of random numbers, whose state is chance that no test can rely on."""
        is_the_shared_one = change.value is getattr(random.random, "__self__", None)
        return type(change.value) is random.Random and not is_the_shared_one and self._is_library(change.variable.owner)

    def _is_private(self, path: str) -> bool:
        if path.startswith(self._temporary + os.sep):
            top = path[len(self._temporary) + 1 :].partition(os.sep)[0]
            return top in self.private or top.endswith("current")
        return path.startswith("/dev/") or any(folder in path for folder in _CACHE_FOLDERS)

    def _files_on_disk(self) -> Iterator[tuple[str, tuple[int, int] | None]]:
        """Stamp every file, since C code and other processes write without Python knowing."""
        folders = [self._copy, self._temporary]
        while folders:
            with suppress(OSError), _scandir(folders.pop()) as entries:
                for entry in entries:
                    if entry.name == ".git" or self._is_private(entry.path):
                        continue
                    is_folder = entry.is_dir(follow_symlinks=False)
                    folders += [entry.path] if is_folder else []
                    yield entry.path, (0, 0) if is_folder else _stamp(entry.path)

    def _shown(self, path: str) -> str:
        return path.removeprefix(self._copy + os.sep).removeprefix(self._temporary + os.sep)

    def _file_digest(self, path: str) -> str:
        try:
            if not os.path.isfile(path):  # Reading a pipe would wait for ever.
                return "no file" if _stamp(path) else "nothing"
            with _open(path, "rb") as file:
                return f"{zlib.crc32(file.read().replace(os.fsencode(self._copy), b'')):x}"
        except OSError as error:
            return type(error).__name__


@contextmanager
def _collector_paused() -> Generator[None, None, None]:
    """Finding objects makes many of rlm's own, and the garbage collector would take a third of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _process_state() -> dict[Variable, Any]:
    """The state that the interpreter and the system keep outside Python's objects."""
    # Not through os.environ's own methods, which are being watched.
    environment = getattr(os.environ, "_data", os.environ)
    state: dict[Variable, Any] = {
        Variable("the variable", os.fsdecode(name)): value for name, value in environment.items()
    }
    state.pop(Variable("the variable", "PYTEST_CURRENT_TEST"), None)
    digester = contents.Digester("\0", _is_unwatched)
    for variable, value in contextvars.copy_context().items():
        state[Variable("the context variable", variable.name)] = digester.of(value)
    with suppress(OSError):
        state[Variable("the working", "folder")] = _getcwd()
    os.umask(mask := os.umask(0o22))
    # The token changes when a class is registered with an abstract base class.
    settings = (sys.getrecursionlimit(), locale.setlocale(locale.LC_ALL), gc.isenabled(), mask, abc.get_cache_token())
    state[Variable("the process's", "settings")] = settings
    state.update({Variable(_IMPORT_PATH, str(entry)): sys.path.count(entry) for entry in sys.path})
    return state


def _names_of(change: Change) -> set[str]:
    """Give the names that lead to a change. A special method is unnamed, since Python calls it by itself."""
    return {UNNAMED if name.startswith("__") and name.endswith("__") else name for _, name in change.reached_by}


@contents.once_for_each_class
def _is_unwatched(kind: type) -> bool:
    """Whether a class is the test runner's, or is one whose objects are compared apart, as os.environ is."""
    is_apart = contents.name_of(kind) == "os._Environ" or django_state.only_remembers(kind)
    return is_apart or contents.home_of(kind).startswith(_RUNNER)


def _is_unwatched_or_a_cache(kind: type) -> bool:
    return _is_unwatched(kind) or kind is contents.CACHED_FUNCTION


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = _stat(path)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns
