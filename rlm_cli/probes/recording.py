"""The pytest plugin that notes what each test depends on. PYTEST_DONT_REWRITE

A dependency is a key: a function, UNSEEN or ALL_VARIABLES. Files and variables are noted for the run as a whole.
"""

from __future__ import annotations

import importlib
import inspect
import json
import os
import sys
import sysconfig
from collections import Counter, defaultdict
from collections.abc import Generator
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from typing import Any

counting = importlib.import_module("_rlm_counting")
shared_state = importlib.import_module("_rlm_shared_state")
plugin: Any = importlib.import_module("_rlm_pytest_plugin")
hookimpl = sys.modules["pytest"].hookimpl
Wrapper = Generator[None, Any, None]

COPY, WATCHED = plugin.COPY, frozenset(plugin.PLAN["watched"])
UNSEEN, ALL_VARIABLES = counting.UNSEEN, counting.ALL_VARIABLES
# Keys belong to a test, to all the tests of a file, or to this.
EVERY_TEST = ""

_STARTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork", "os.forkpty")
# Libraries ask these about the machine when they are imported.
_HARMLESS_PROGRAMS = {"git", "uname", "ldconfig", "gcc", "cc", "ld", "objdump", "file", "lscpu", "sysctl", "docker"}
_GO_BETWEENS = {"linecache", "tokenize", "inspect", "pathlib", "io", "os", "glob", "codecs", "shutil", __name__}
# These read source to load or quote it, and list folders to find it.
_MACHINERY = {"importlib", "_frozen_importlib_external", "zipimport", "_pytest", "doctest", "traceback", "warnings"}
_MACHINERY |= {"_py_warnings", "logging", "hypothesis", "exceptiongroup", "runpy", "_rlm_counting", "_rlm_failures"}
# Links in the overlay lead into the copy too.
_NEAR_THE_COPY = os.path.dirname(os.path.dirname(COPY))
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_abspath, _getpid, _pid = os.path.abspath, os.getpid, os.getpid()


class Notes:
    def __init__(self) -> None:
        self.owner = EVERY_TEST
        self.test = ""
        self.keys: dict[str, set[str]] = defaultdict(set)
        self.variables: dict[str, set[str]] = defaultdict(set)
        self.files: dict[str, set[str]] = {name: set() for name in ("run", "read", "listed", "outside", "written")}
        # Calls of the watched functions in each test.
        self.watched: dict[str, dict[str, int]] = {}
        self.failed: set[str] = set()
        self.state: dict[str, dict[str, int]] | None = None
        self.unsettled: list[str] = []
        # Shared fixtures whose values the tests changed: the name of each, and the tests' file or EVERY_TEST.
        self.altered: set[tuple[str, str]] = set()
        self.kept: list[str] | None = None
        self.is_controller = False

    def hand_over(self, owner: str) -> str:
        """What ran so far was the last owner's."""
        calls = counting.calls.copy()
        counting.calls.clear()
        self.keys[self.owner].update(calls)
        for key in WATCHED.intersection(calls) if self.test else ():
            counts = self.watched.setdefault(self.test, {})
            counts[key] = counts.get(key, 0) + calls[key]
        previous, self.owner = self.owner, owner
        return previous

    def add(self, key: str) -> None:
        self.keys[self.owner].add(key)


notes = Notes()


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event in _LISTENERS:
        with suppress(Exception):  # Tests replace parts of `os`, and must not fail for it.
            _LISTENERS[event](*args)


def _opened(file: Any, mode: Any = None, flags: int = 0) -> None:
    if isinstance(file, int):
        return
    path = _abspath(os.fsdecode(file))
    if flags & (os.O_WRONLY | os.O_RDWR):
        notes.files["written"].add(path)
    elif "/__pycache__/" in path:
        return
    elif not path.startswith(_NEAR_THE_COPY):
        notes.files["outside"].add(path)
    elif not path.endswith(".py"):
        notes.files["read"].add(path)
    elif path.startswith(COPY) and _caller() not in _MACHINERY:
        # The text is often kept for the other tests of the file.
        notes.files["read"].add(path) if notes.owner == EVERY_TEST else notes.keys[_file_of(notes.owner)].add(UNSEEN)


def _listed(folder: Any = None) -> None:
    if not isinstance(folder, int) and _caller() not in _MACHINERY:
        notes.files["listed"].add(_abspath(os.fsdecode(folder or ".")))


def _executed(code: Any) -> None:
    if code.co_filename.endswith(".py") and id(code) not in counting.modules:
        notes.files["run"].add(_abspath(code.co_filename))


def _started(program: Any = "", *_: object) -> None:
    is_harmless = isinstance(program, (str, bytes)) and os.path.basename(os.fsdecode(program)) in _HARMLESS_PROGRAMS
    if not notes.is_controller and (notes.owner != EVERY_TEST or not is_harmless):
        notes.add(UNSEEN)


_LISTENERS: dict[str, Any] = {"open": _opened, "sqlite3.connect": _opened, "exec": _executed}
_LISTENERS |= {"os.listdir": _listed, "os.scandir": _listed, **dict.fromkeys(_STARTS, _started)}


def _caller() -> str:
    frame: Any = sys._getframe(1)
    while frame:
        module = str(frame.f_globals.get("__name__"))
        reads_data = module.startswith("importlib.resources") or frame.f_code.co_name == "get_data"
        if module.partition(".")[0] not in _GO_BETWEENS and not reads_data:
            return module.partition(".")[0]
        frame = frame.f_back
    return ""


def _file_of(test: str) -> str:
    return test.partition("::")[0]


def _watch(holder: Any, name: str, note: Any) -> None:
    real = getattr(holder, name)

    def watched(*args: Any, **named: Any) -> Any:
        with suppress(Exception):
            note(*args)
        return real(*args, **named)

    setattr(holder, name, watched)


def _has_children() -> bool:
    """One that an earlier test started may be working for this one."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    except Exception:  # macOS has no such call before Python 3.13.
        return any(UNSEEN in keys for keys in notes.keys.values())
    return True


def _state() -> dict[str, dict[str, int]]:
    try:
        return shared_state.snapshot(COPY)
    except Exception:  # As when a thread is changing it.
        return {"sys": {"(unreadable)": id(notes.state)}}


def _hash(value: object) -> int | None:
    with suppress(Exception):
        return shared_state.Hasher().of(value)
    return None


def _execute(loader: SourceFileLoader, module: Any) -> None:
    """A module that a test imports is compared with how its import left it."""
    super(SourceFileLoader, loader).exec_module(module)
    if notes.state and shared_state.file_of(module).startswith(COPY + os.sep):
        with suppress(Exception):
            notes.state.setdefault(
                module.__name__, shared_state.of_module(module.__name__, module, shared_state.Hasher())
            )


@hookimpl(tryfirst=True)
def pytest_sessionstart(session: Any) -> None:
    notes.is_controller = session.config.pluginmanager.has_plugin("dsession")


@hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: Any) -> Wrapper:
    if notes.state is None:
        notes.state = _state()
    notes.hand_over(plugin.id_of(item))
    notes.test = notes.owner
    had_children = _has_children()
    yield
    if had_children or _has_children():
        notes.add(UNSEEN)
    notes.hand_over(EVERY_TEST)
    notes.test = ""


@hookimpl(hookwrapper=True)
def pytest_fixture_setup(fixturedef: Any) -> Wrapper:
    """What a fixture does is done for every test that may share it, when it is set up and when it is torn down."""
    if fixturedef.scope == "function":
        yield
        return
    sharers = _file_of(notes.test) if fixturedef.scope in ("class", "module") else EVERY_TEST
    owners = [notes.hand_over(sharers)]
    # Finalizers run in reverse, so these two enclose the fixture's own.
    fixturedef.addfinalizer(lambda: notes.hand_over(owners.pop()))
    outcome = yield
    fixturedef.addfinalizer(lambda: owners.append(notes.hand_over(sharers)))
    # Plugins' own fixtures keep books all the time.
    if not outcome.excinfo and shared_state.file_of(sys.modules.get(fixturedef.func.__module__)).startswith(COPY):
        value = outcome.get_result()
        before = _hash(value)
        fixturedef.addfinalizer(lambda: _hash(value) == before or notes.altered.add((fixturedef.argname, sharers)))
    notes.hand_over(owners.pop())


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        notes.failed.add(notes.test)


@hookimpl(hookwrapper=True)
def pytest_runtestloop(session: Any) -> Wrapper:
    # A doctest clears its names when it has run.
    doctests = [(item.dtest, dict(item.dtest.globs)) for item in session.items if WATCHED and hasattr(item, "dtest")]
    outcome = yield
    notes.unsettled = shared_state.differences(notes.state, _state()) if notes.state else []
    _link_sharers(session.items)
    if notes.watched and not outcome.excinfo and notes.failed <= set(plugin.PLAN["failing"]):
        for doctest, names in doctests:
            doctest.globs.update(names)
        notes.kept = _repeat(session)


def _link_sharers(items: list[Any]) -> None:
    """Through a fixture that they change, each of its tests depends on all that the others call."""
    for name, sharers in sorted(notes.altered):
        notes.unsettled.append(f"the fixture {name}" + (f" in {sharers}" if sharers else ""))
        users = (plugin.id_of(item) for item in items if name in getattr(item, "fixturenames", ()))
        for test in (test for test in users if sharers in (EVERY_TEST, _file_of(test))):
            notes.keys[sharers] |= notes.keys[test] - ({UNSEEN, ALL_VARIABLES} if sharers == EVERY_TEST else set())


def _repeat(session: Any) -> list[str]:
    """The watched functions that the same tests call less often the second time: something kept their results."""
    global notes
    first, notes, standing = notes, Notes(), session.testsfailed
    items = [item for item in session.items if plugin.id_of(item) in first.watched]
    notes.state, plugin.is_quiet = {}, True
    try:
        for item, following in zip(items, [*items[1:], None]):
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
    except BaseException:
        notes.watched.clear()
    second, notes, plugin.is_quiet = notes, first, False
    session.testsfailed = standing
    before, after = _totals(first), _totals(second)
    return [key for key in before if after.get(key, 0) < before[key] or second.failed - first.failed]


@hookimpl(hookwrapper=True)
def pytest_cmdline_main() -> Wrapper:
    yield
    if _getpid() == _pid:
        notes.hand_over(EVERY_TEST)
        with open(os.path.join(plugin.PLAN["traces"], str(_pid)), "w") as file:
            json.dump(_report(), file)


def _totals(run: Notes) -> dict[str, int]:
    return sum(map(Counter, run.watched.values()), Counter())


def _report() -> dict[str, Any]:
    def inside(paths: Any) -> list[str]:
        real = (os.path.realpath(path) for path in paths if path.startswith(_NEAR_THE_COPY))
        return sorted({path[len(COPY) + 1 :] for path in real if f"{path}/".startswith(COPY + os.sep)})

    files = {name: set(paths) for name, paths in notes.files.items()}
    loaded = {shared_state.file_of(module) for module in sys.modules.copy().values()} - {""}
    outside = {path for path in (files["outside"] | loaded) - files["written"] if not path.startswith(_NEAR_THE_COPY)}
    by_name = (names for owner, names in notes.variables.items() if ALL_VARIABLES not in notes.keys[owner])
    return {
        "keys": {owner: sorted(keys) for owner, keys in notes.keys.items()},
        "counted": sorted(counting.counted),
        "run": sorted({*inside(files["run"]), *(set(inside(loaded)) - counting.counted)}),
        "read": inside(files["read"] | files["written"]),
        "listed": inside(files["listed"]),
        "outside": [path for path in outside if not path.startswith(_STANDARD_LIBRARY) or "-packages/" in path],
        "variables": sorted(set().union(*by_name)),
        "unsettled": notes.unsettled,
        "kept": notes.kept if notes.watched else [],
    }


counting.install(COPY)
SourceFileLoader.exec_module = _execute  # pyright: ignore[reportAttributeAccessIssue]
sys.addaudithook(_audit)
_watch(type(os.environ), "__getitem__", lambda _, name: notes.variables[notes.owner].add(os.fsdecode(name)))
_watch(type(os.environ), "__iter__", lambda _: notes.add(ALL_VARIABLES))
# Source that was read once comes from a cache, and multiprocessing starts processes without an audit event.
_watch(inspect, "findsource", lambda thing: _opened(inspect.getsourcefile(thing)))
_watch(importlib.import_module("_posixsubprocess"), "fork_exec", lambda args, *_: _started(args[0]))
