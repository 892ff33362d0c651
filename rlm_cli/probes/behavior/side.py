"""One side's server. It loads the project once, inside the sandbox, and forks a runner whenever one is wanted.

A runner that hangs, crashes or spoils its state is simply replaced.
"""

from __future__ import annotations

import gc
import marshal
import os
import sys
import types
from typing import Any

from . import instrument, subjects
from .channel import Channel
from .observation import Observer
from .sandbox import Sandbox
from .spelling import Speller
from .steady import Steady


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
        gc.freeze()
        sandbox.may_fork = True
        pid = os.fork()
        sandbox.may_fork = False
        if pid == 0:
            try:
                sandbox.is_importing = False
                sandbox.forbid_forks()
                observer = Observer(plan, sandbox, steady, tracker)
                channel.send(("running", os.getpid()))
                _answer(channel, observer, module, job, place, plan["root"])
            finally:
                os._exit(0)
        channel.send(("ended", os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))


def _answer(
    channel: Channel,
    observer: Observer,
    module: types.ModuleType,
    job: dict[str, Any],
    place: dict[str, Any],
    root: str,
) -> None:
    while True:
        verb, case, options = channel.receive()
        try:
            if verb == "observe":
                answer: Any = observer.observe(module, job, case, options)
            elif verb == "doctests":
                answer = observer.doctest_inputs(module, place["qualname"])
            else:
                answer = (
                    Speller(vars(module), case).spell(case) if verb == "spell" else subjects.describe(job, place, root)
                )
            marshal.dumps(answer)
        except Exception as error:
            channel.send(("failed", repr(error)[:200]))
        else:
            channel.send(("answer", answer))


if __name__ == "__main__":
    main()
