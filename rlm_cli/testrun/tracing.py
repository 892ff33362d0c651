"""Gathers what the tests of a recorded run depended on, from the probe's traces and from files' access times."""

import contextlib
import functools
import os
import re
import time
from collections.abc import Collection
from pathlib import Path

from rlm_cli.probes.channel import LogReader
from rlm_cli.probes.recording.trace import Trace
from rlm_cli.session.checkout import Checkout

_PROSE = re.compile(r"\.(md|rst|adoc)$|(^|/)(LICEN[CS]E|COPYING|AUTHORS|CHANGE[A-Z]+|NEWS|README)(\.txt)?$|^\.github/")
# Python and the runner always read these, so their times say nothing. The probe sees who else opens them.
_NOT_TIMED = (".py", "/pyproject.toml", "/tox.ini")
# The coarsest clock that a file system has.
_TICK_NANOSECONDS = 2 * 10**9


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


class Tracing:
    """Made just before a run. C code and other processes open files unseen, but the file system notes the time."""

    def __init__(self, checkout: Checkout, folder: Path) -> None:
        folder.mkdir()
        self._folder, self._root = folder, checkout.path
        self._data = [path for path in checkout.files if not f"/{path}".endswith(_NOT_TIMED)]
        self._times = {path: _unread(self._root / path) for path in self._data}
        canary = self._root.parent / "canary"
        canary.write_text("Is a read of this noted?")
        before = _unread(canary)
        canary.read_bytes()
        self._notes_reads = _last_read(canary) != before
        canary.unlink()

    def result(self, passed: Collection[str]) -> Trace | None:
        """Join the traces of the run's processes. None if one was killed before it had sent its own."""
        logs = [LogReader(file).read_new() for file in self._folder.iterdir()]
        if not logs or not all(logs):
            return None
        trace = functools.reduce(_joined, (trace for (trace,) in logs))
        trace.read.update(filter(self._may_have_been_read, self._data))
        # A test that no trace speaks of would seem to depend on nothing.
        return trace if all(id in trace.keys for id in passed) else None

    def _may_have_been_read(self, path: str) -> bool:
        return _last_read(self._root / path) != self._times[path] if self._notes_reads else not is_prose(path)


def _joined(first: Trace, second: Trace) -> Trace:
    keys = {owner: first.keys.get(owner, set()) | second.keys.get(owner, set()) for owner in first.keys | second.keys}
    sets = {name: value | getattr(second, name) for name, value in first._asdict().items() if isinstance(value, set)}
    imports, processes = max(first.imports, second.imports, key=len), first.processes + second.processes
    return first._replace(keys=keys, left=first.left | second.left, imports=imports, processes=processes, **sets)


def _unread(path: Path) -> int | None:
    """Make the next read show: most systems note one only if the last is no later than the last write."""
    with contextlib.suppress(OSError):
        status = path.lstat()
        if status.st_atime_ns > status.st_mtime_ns or time.time_ns() - status.st_atime_ns < _TICK_NANOSECONDS:
            os.utime(path, ns=(0, status.st_mtime_ns), follow_symlinks=False)
    return _last_read(path)


def _last_read(path: Path) -> int | None:
    try:
        return path.lstat().st_atime_ns
    except OSError:
        return None
