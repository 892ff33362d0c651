"""Makes runs repeatable, with a clock that stands still unless the code sleeps and with seeded randomness."""

from __future__ import annotations

import datetime
import functools
import gc
import os
import random
import selectors
import sys
import time
from typing import Any

_START = 1_700_000_000.25


class FakeClock:
    """Making one patches the whole process, which must happen before the project loads."""

    def __init__(self, really_sleeps: bool = False) -> None:
        self._now = _START
        self._bytes = random.Random(0)
        self._really_sleeps = really_sleeps
        self._stop_clock()
        self._repeat_chance()

    def reset(self) -> None:
        self._now = _START
        self._bytes.seed(0)
        seed_chance()
        if tempfile := sys.modules.get("tempfile"):
            vars(tempfile)["_name_sequence"] = None

    def _stop_clock(self) -> None:
        sleep, select, strftime = time.sleep, selectors.DefaultSelector.select, time.strftime

        def wait(seconds: float) -> None:
            sleep(seconds if self._really_sleeps or seconds < 0 else 0)
            self._now += seconds

        def wait_for_events(selector: Any, timeout: float | None = None) -> Any:
            events = select(selector, timeout if self._really_sleeps or timeout is None else 0)
            # A little more, since an event loop wants to see its deadline passed despite rounding.
            self._now += timeout + 1e-6 if timeout and not events else 0
            return events

        def at_this_time(convert: Any, at: float | None = None) -> Any:
            return convert(self._now if at is None else at)

        changes: dict[str, Any] = {
            "sleep": wait,
            "strftime": lambda form, *at: strftime(form, *at or [time.localtime()]),
        }
        for name in ("time", "monotonic", "perf_counter", "process_time", "thread_time"):
            changes[name] = _BuiltinStandIn(lambda: self._now)
            changes[f"{name}_ns"] = _BuiltinStandIn(lambda: int(self._now * 1e9))
        for name in ("localtime", "gmtime", "ctime"):
            changes[name] = _BuiltinStandIn(functools.partial(at_this_time, getattr(time, name)))
        time.__dict__.update(changes)
        selectors.DefaultSelector.select = wait_for_events  # pyright: ignore[reportAttributeAccessIssue]
        utc = datetime.timezone.utc
        _patch_type(datetime.date, today=lambda cls: cls.fromtimestamp(self._now))
        _patch_type(
            datetime.datetime,
            now=lambda cls, tz=None: cls.fromtimestamp(self._now, tz),
            utcnow=lambda cls: cls.fromtimestamp(self._now, utc).replace(tzinfo=None),
        )

    def _repeat_chance(self) -> None:
        seed = random.Random.seed

        def seeded(generator: Any, a: Any = None, version: int = 2) -> None:
            seed(generator, self._bytes.getrandbits(32) if a is None else a, version)

        random.Random.seed = seeded  # pyright: ignore[reportAttributeAccessIssue]
        random.__dict__["seed"] = _BuiltinStandIn(lambda a=None, version=2: seeded(vars(random)["_inst"], a, version))
        os.__dict__["urandom"] = random.__dict__["_urandom"] = _BuiltinStandIn(self._bytes.randbytes)


class _BuiltinStandIn:
    """Like the builtin that it replaces, it does not become a method when a class holds it."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def __call__(self, *args: Any, **options: Any) -> Any:
        return self._function(*args, **options)


def seed_chance() -> None:
    random.seed(0)
    if seed := getattr(sys.modules.get("numpy.random"), "seed", None):
        seed(0)


def _patch_type(kind: type, **methods: Any) -> None:
    """Replace class methods of a built-in type in place. A subclass would change what isinstance and repr say."""
    try:
        import ctypes

        changed = ctypes.pythonapi.PyType_Modified
    except (ImportError, AttributeError):
        return
    gc.get_referents(vars(kind))[0].update({name: classmethod(method) for name, method in methods.items()})
    changed(ctypes.py_object(kind))
