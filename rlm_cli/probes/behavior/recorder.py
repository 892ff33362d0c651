"""A pytest plugin that notes how the tests call the watched functions, and what comes of each call.

It appends one pickle a test: its id, whether it passed, the statements reached, inputs, and observed calls.
PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import ast
import json
import os
import pickle
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Generator
from typing import Any

from . import instrument
from .capture import Capturer
from .fake_clock import Steady, seed_chance
from .shapes import Shaper, name_of

with open(os.environ.pop("_RLM_RECORDER_PLAN")) as _file:
    PLAN = json.load(_file)
hookimpl = sys.modules["pytest"].hookimpl
# Bound now, because tests replace such things.
_clock, _write, _getpid = time.monotonic, os.write, os.getpid

_MOST_STEPS_OF_A_TEST = 3_000_000
_MOST_INPUTS = 120
_CALLS_WITH_PATHS = 100
_MOST_YIELDS = 30


class _Call:
    def __init__(self, recorder: Recorder, target: str, arguments: dict[str, Any], frame: int) -> None:
        self.recorder, self.target, self.frame = recorder, target, frame
        self.number = recorder.calls[target]
        self.start = recorder.steps
        # A default is part of the function, not of its input.
        defaults = recorder.defaults.get(target, {})
        self.arguments = {name: value for name, value in arguments.items() if not _is_default(value, defaults, name)}
        self.inputs = recorder.capture(self) if self.number <= 2 else None
        self.before = recorder.shape(list(self.arguments.values())) if recorder.observes(self) else None
        self.given: list[bytes] = []

    def __enter__(self) -> None:
        self.recorder.active[self.frame] = self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        self.recorder.active.pop(self.frame, None)
        self.recorder.finish(self, kind)


class Recorder(instrument.Tracker):
    def __init__(self) -> None:
        super().__init__()
        self.defaults = {t: {k: ast.literal_eval(v) for k, v in named.items()} for t, named in PLAN["defaults"].items()}
        self.calls: Counter[str] = Counter()
        self.active: dict[int, _Call] = {}
        self.deadline = float("inf")
        # For each set of wanted statements, how many tests have run one of them.
        self.reached = [0] * len(PLAN["wanted"])
        self._capturer = Capturer(PLAN["root"], PLAN["scratch"])
        self._shaper = Shaper(PLAN["root"], PLAN["masks"], PLAN["most_rows"])
        self._paths: dict[str, set[frozenset[str]]] = defaultdict(set)
        self._kept: Counter[str] = Counter()
        self._spent: defaultdict[str, float] = defaultdict(float)
        self._busy = threading.local()
        self._log, self._pid = os.open(PLAN["log"], os.O_WRONLY | os.O_APPEND | os.O_CREAT), _getpid()
        self._inputs: list[Any] = []
        self._observed: list[Any] = []

    def see(self, site: str, link: int, value: Any) -> Any:
        return value

    def compared(self, site: str, result: Any) -> Any:
        return result

    def watch(self, target: str, arguments: dict[str, Any]) -> Any:
        if getattr(self._busy, "is_set", False):  # Capturing an argument ran a watched method.
            return self
        self.calls[target] += 1
        is_of_interest = self.calls[target] <= max(_CALLS_WITH_PATHS, PLAN["calls"])
        return _Call(self, target, arguments, id(sys._getframe(1))) if is_of_interest else self

    def gives(self, value: Any) -> Any:
        call = self.active.get(id(sys._getframe(1)))
        if call and call.before and len(call.given) < _MOST_YIELDS:
            call.given.append(self.shape(value))
        return value

    def observes(self, call: _Call) -> bool:
        return (
            call.target in PLAN["observed"] and call.number <= PLAN["calls"] and self._spent["shapes"] < PLAN["spare"]
        )

    def capture(self, call: _Call) -> Any:
        if not PLAN["captures"] or self._kept[call.target] >= _MOST_INPUTS or self._spent[call.target] > PLAN["spare"]:
            return None
        nodes = self._timed(call.target, lambda: self._capturer.capture(list(call.arguments.values())))
        return None if nodes is None else dict(zip(call.arguments, nodes))

    def shape(self, value: Any) -> bytes:
        return self._timed("shapes", lambda: pickle.dumps(self._shaper.shape(value), 4))

    def finish(self, call: _Call, raised: Any) -> None:
        path = frozenset(mark for mark, step in self.hits.copy().items() if step > call.start)
        is_new = path not in self._paths[call.target]
        self._paths[call.target].add(path)
        # A call that turns out to take a new path is worth having even in the state that it left its arguments in.
        inputs = call.inputs or (self.capture(call) if is_new else None)
        if inputs is not None and (is_new or self._kept[call.target] < _MOST_INPUTS // 2):
            self._kept[call.target] += 1
            self._inputs.append((call.target, inputs))
        if call.before and raised is not GeneratorExit:
            after = self.shape(list(call.arguments.values()))
            outcome = (raised and name_of(raised), call.given, after, self.steps - call.start)
            self._observed.append((call.target, call.number, list(call.arguments), call.before, *outcome))

    def flush(self, test: str, passed: bool) -> None:
        if self.hits and _getpid() == self._pid:
            _write(self._log, pickle.dumps((test, passed, list(self.hits), self._inputs, self._observed), 4))
        if test and PLAN["captures"]:
            self.reached = [
                n + any(mark in self.hits for mark in marks) for n, marks in zip(self.reached, PLAN["wanted"])
            ]
        self.hits, self._inputs, self._observed = {}, [], []
        self.calls.clear()

    def _timed(self, account: str, work: Any) -> Any:
        started, hits, self._busy.is_set = _clock(), dict(self.hits), True
        try:
            return work()
        finally:
            self._busy.is_set, self.hits = False, hits
            self._spent[account] += _clock() - started


def _is_default(value: Any, defaults: dict[str, Any], name: str) -> bool:
    return name in defaults and type(value) is type(defaults[name]) and value == defaults[name]


_steady = Steady(really_sleeps=True) if PLAN["is_replay"] else None
_recorder = Recorder()
_outcomes: list[str] = []
instrument.install(_recorder, PLAN["root"], PLAN["targets"])


def _id_of(item: Any) -> str:
    return sys.modules["_rlm.pytest_plugin"].id_of(item)


def pytest_collection_finish(session: Any) -> None:
    ranks = {path: rank for rank, path in enumerate(PLAN["first"])}
    session.items.sort(key=lambda item: ranks.get(_id_of(item).partition("::")[0], len(ranks)))
    _recorder.flush("", True)
    _recorder.deadline = _clock() + (PLAN["seconds"] or float("inf"))


def pytest_runtest_logreport(report: Any) -> None:
    _outcomes.append(report.outcome)


@hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: Any) -> Generator[None, Any, None]:
    _outcomes.clear()
    _steady.reset() if _steady else seed_chance()
    _recorder.most_steps = _recorder.steps + _MOST_STEPS_OF_A_TEST
    yield
    _recorder.most_steps = float("inf")
    _recorder.flush(_id_of(item), set(_outcomes) == {"passed"})
    is_enough = min(_recorder.reached, default=0) >= PLAN["enough"]
    if is_enough or _clock() > _recorder.deadline:
        item.session.shouldstop = "rlm has recorded enough"
