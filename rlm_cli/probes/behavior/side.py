"""One side's server. It loads the project once, inside the sandbox, and forks a runner whenever one is wanted.

A runner that hangs, crashes or spoils its state is simply replaced.
"""

from __future__ import annotations

import gc
import inspect
import os
import sys
import types
from collections.abc import Callable
from typing import Any

from ..channel import Channel
from ..forking import Fork
from . import instrument, subjects
from .fake_clock import Steady
from .observation import Observer
from .recipes import look_up
from .sandbox import Sandbox
from .spelling import Speller


def main() -> None:
    channel = Channel.take_over_standard_streams()
    plan = channel.receive()
    tracker = instrument.Tracker()
    instrument.install(tracker, plan["root"], plan["targets"])
    steady = Steady()
    sys.dont_write_bytecode = True
    sandbox = Sandbox(plan["home"])
    while True:
        job, place = channel.receive()
        try:
            steady.reset()
            module = subjects.load(place, plan["root"])
        except BaseException as error:
            channel.send(("refused", f"{type(error).__name__}: {error}".replace(plan["root"] + os.sep, "")[:200]))
            continue

        def be_the_runner(module: types.ModuleType = module, job: Any = job, place: Any = place) -> None:
            sandbox.may_fork = sandbox.is_importing = False
            sandbox.forbid_forks()
            observer = Observer(plan, sandbox, steady, tracker)
            channel.send(("running", os.getpid()))
            _answer(channel, observer, module, job, place, plan["root"])

        gc.freeze()
        sandbox.may_fork = True
        runner = Fork(be_the_runner)
        sandbox.may_fork = False
        channel.send(("ended", runner.wait().exit_code))


def _answer(
    channel: Channel,
    observer: Observer,
    module: types.ModuleType,
    job: dict[str, Any],
    place: dict[str, Any],
    root: str,
) -> None:
    handlers: dict[str, Callable[[Any, Any], Any]] = {
        "observe": lambda case, options: observer.observe(module, job, case, options),
        "describe": lambda *_: subjects.describe(job, place, root),
        "doctests": lambda *_: observer.doctest_inputs(module, place["qualname"]),
        "parameters": lambda label, _: list(inspect.signature(look_up(label)).parameters),
        "spell": lambda case, _: Speller(vars(module), case).spell(case),
    }
    while True:
        verb, subject, options = channel.receive()
        try:
            channel.send(("answer", handlers[verb](subject, options)))
        except Exception as error:
            channel.send(("failed", repr(error)[:200]))


if __name__ == "__main__":
    main()
