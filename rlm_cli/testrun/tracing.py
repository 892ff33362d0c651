"""What the tests of one run depended on: the recording plugin's notes, and which files were read."""

import contextlib
import json
import os
import re
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from rlm_cli.session.checkout import Checkout

_PROSE = re.compile(r"\.(md|rst|adoc)$|(^|/)(LICEN[CS]E|COPYING|AUTHORS|CHANGE[A-Z]+|NEWS|README)(\.txt)?$|^\.github/")
# The coarsest clock that a file system has.
_TICK_NANOSECONDS = 2 * 10**9


@dataclass(frozen=True)
class Trace:
    # For each test or file of tests, and under the empty name for all of them: see probes/recording.py.
    keys: dict[str, set[str]]
    # Paths in the repository: modules whose calls were counted, other code that ran, and what was read or listed.
    counted: set[str]
    run: set[str]
    read: set[str]
    listed: set[str]
    # Paths that the tests only asked about, as whether they exist.
    sought: set[str]
    outside: set[str]
    sought_outside: set[str]
    variables: set[str]
    # Only of a run that is to be compared: the names in the code that it ran, and for the end of some tests and of
    # each file a digest of every value that had changed.
    named: set[str]
    left: dict[str, dict[str, str]]
    processes: int


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


class Tracing:
    """C code and other processes open files without Python knowing, but the file system notes the time."""

    def __init__(self, checkout: Checkout, folder: Path) -> None:
        folder.mkdir()
        self._folder, self._root = folder, checkout.path
        self._data = [path for path in checkout.files if not path.endswith(".py")]
        self._times = {path: _unread(self._root / path) for path in self._data}
        canary = self._root.parent / "canary"
        canary.write_text("Is a read of this noted?")
        before = _unread(canary)
        canary.read_bytes()
        self._notes_reads = _last_read(canary) != before
        canary.unlink()

    def result(self) -> Trace | None:
        try:
            reports = [json.loads(file.read_bytes()) for file in self._folder.iterdir()]
        except ValueError:  # It was killed while it wrote.
            return None
        if not reports:
            return None
        keys: dict[str, set[str]] = defaultdict(set)
        for owner, names in (item for report in reports for item in report["keys"].items()):
            keys[owner].update(names)
        names = ("counted", "run", "read", "listed", "sought", "outside", "sought_outside", "variables", "named")
        found = {name: {item for report in reports for item in report[name]} for name in names}
        found["read"].update(filter(self._may_have_been_read, self._data))
        left = {test: values for report in reports for test, values in report["left"].items()}
        return Trace(dict(keys), **found, left=left, processes=len(reports))

    def _may_have_been_read(self, path: str) -> bool:
        return _last_read(self._root / path) != self._times[path] if self._notes_reads else not is_prose(path)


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
