"""A side is the process that runs one version. It loads the project once, in the sandbox, and forks runners.

A runner answers the explorer's requests about one job. One that hangs, crashes or spoils its state is simply replaced.
"""

from __future__ import annotations

import functools
import gc
import inspect
import os
import sys
import types

from ..channel import Channel
from ..forking import Fork
from . import instrument, subjects
from . import side_messages as messages
from .fake_clock import FakeClock
from .observer import Observer
from .reflection import look_up
from .sandbox import Sandbox
from .spelling import spell


class SideServer:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._plan: messages.SidePlan = channel.receive()
        self._root = self._plan.copy.root
        self._tracker = instrument.Tracker()
        instrument.install(self._tracker, self._plan.copy)
        self._clock = FakeClock()
        sys.dont_write_bytecode = True
        self._sandbox = Sandbox(self._plan.home)

    def serve(self) -> None:
        while True:
            start: messages.StartRunner = self._channel.receive()
            try:
                self._clock.reset()
                module = subjects.load(start.location, self._root)
            except BaseException as error:
                reason = f"{type(error).__name__}: {error}".replace(self._root + os.sep, "")
                self._channel.send(messages.RequestFailed(reason[:200]))
                continue
            gc.freeze()
            self._sandbox.may_fork = True
            runner = Fork(functools.partial(self._be_the_runner, start, module))
            self._sandbox.may_fork = False
            self._channel.send(messages.RunnerEnded(runner.wait().exit_code))

    def _be_the_runner(self, start: messages.StartRunner, module: types.ModuleType) -> None:
        self._sandbox.finish_importing()
        observer = Observer(self._plan, start.job, module, self._sandbox, self._clock, self._tracker)
        handlers = {
            messages.ObserveCase: observer.observe,
            messages.DescribeSubject: lambda _: subjects.describe(start.job, start.location, self._root),
            messages.RunDoctests: lambda _: observer.doctest_inputs(start.location.qualname),
            messages.ListParameters: lambda request: list(inspect.signature(look_up(request.label)).parameters),
            messages.SpellRecipe: lambda request: spell(request.recipe, vars(module)),
        }
        self._channel.send(messages.RunnerStarted(os.getpid()))
        while True:
            request = self._channel.receive()
            try:
                self._channel.send(handlers[type(request)](request))
            except Exception as error:
                self._channel.send(messages.RequestFailed(repr(error)[:200]))


if __name__ == "__main__":
    SideServer(Channel.take_over_standard_streams()).serve()
