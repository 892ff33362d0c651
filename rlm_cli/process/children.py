"""Runs child processes, each in its own process group, within a time limit, so that none outlives rlm.

A small process, the reaper, is told of every group. It kills them all when its stdin closes, however rlm ended.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from rlm_cli import debug_log, limits, probes
from rlm_cli.errors import ROOM_CURE, CannotCheckError
from rlm_cli.git.repository import repository_variables
from rlm_cli.keys import without_keys
from rlm_cli.scratch import lack_of_space

# Left over when rlm itself is run by a test; they would confuse the project's pytest.
_OUTER_PYTEST = ("PYTEST_CURRENT_TEST", "PYTEST_XDIST_WORKER", "PYTEST_XDIST_TESTRUNUID", "PYTEST_VERSION")
POLL_SECONDS = 0.02
_TAIL_BYTES = 16_000


@dataclass(frozen=True)
class Finished:
    """How a child ended."""

    # None if it was killed for taking too long.
    exit_code: int | None
    # The end of what it printed, less what went to the caller's `stdout` file.
    output: str

    @property
    def last_words(self) -> str:
        lines = self.output.strip().splitlines()
        return lines[-1].strip() if lines else describe_exit(self.exit_code)


def describe_exit(code: int | None) -> str:
    if code is None:
        return "it ran out of time"
    if code < 0:
        return f"signal {-code}, {signal.strsignal(-code)}"
    return f"exit code {code}"


def tail_of(output: IO[bytes]) -> str:
    output.seek(max(0, output.seek(0, os.SEEK_END) - _TAIL_BYTES))
    return output.read().decode(errors="replace")


def keep_small(output: IO[bytes]) -> None:
    """Empty a child's output file once it is too large, so that printing without end cannot fill the disk."""
    if os.fstat(output.fileno()).st_blocks * 512 > limits.OUTPUT_BYTES:
        os.ftruncate(output.fileno(), 0)


def child_environment(environment: Mapping[str, str]) -> dict[str, str]:
    """Leave out what no child may see: model keys, rlm's settings, and what ties git to the user's repository."""
    tied = repository_variables(environment)
    visible = without_keys(environment).items()
    return {
        name: value for name, value in visible if name not in tied and not name.startswith(("RLM_", *_OUTER_PYTEST))
    }


class Children:
    """The child processes of one run or one server, which share a deadline and are killed together."""

    def __init__(self, folder: Path, timeout: float | None, environment: Mapping[str, str]) -> None:
        self.folder = folder
        self._environment = environment
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout if timeout else None
        self._lack = ""
        self._closed = threading.Event()
        self._closing = threading.Lock()
        self._reaper = subprocess.Popen(
            [sys.executable, "-I", "-S", probes.path("reaper")],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env={},
            start_new_session=True,
        )

    @property
    def environment(self) -> dict[str, str]:
        """A fresh copy of the variables that a child may see."""
        return child_environment(self._environment)

    @property
    def own_module_environment(self) -> dict[str, str]:
        """The same for a child that runs a module of rlm's, which the project's PYTHONPATH is not meant for."""
        return self.environment | {"PYTHONPATH": str(Path(__file__).parents[2])}

    def run(
        self,
        command: Sequence[str | Path],
        *,
        cwd: Path,
        env: Mapping[str, str],
        limit: float | Callable[[int], bool],
        stdin: bytes = b"",
        stdout: IO[bytes] | None = None,
    ) -> Finished:
        """Run a command to its end. `limit` is seconds, or is asked, with the process group, whether to give up."""
        self.raise_if_stopped()
        started = time.monotonic()
        give_up = limit if callable(limit) else lambda _: time.monotonic() - started > limit
        with (
            tempfile.TemporaryFile(dir=self.folder) as given,
            tempfile.TemporaryFile(dir=self.folder) as printed,
        ):
            given.write(stdin)
            given.seek(0)
            with self.started(command, cwd=cwd, env=env, streams=(given, stdout or printed, printed)) as child:
                while (exit_code := child.poll()) is None and not give_up(child.pid):
                    # Most children are gone in a moment, and should not be waited for as long as the others.
                    self._closed.wait(min(POLL_SECONDS, 0.002 + (time.monotonic() - started) / 50))
                    keep_small(printed)
                    self.raise_if_stopped()
            self.raise_if_stopped()  # If it was rlm that killed it, its end says nothing.
            return Finished(exit_code, tail_of(printed))

    @contextlib.contextmanager
    def started(
        self, command: Sequence[str | Path], *, cwd: Path, env: Mapping[str, str], streams: Sequence[IO[bytes] | int]
    ) -> Iterator["subprocess.Popen[bytes]"]:
        """Start a child that is killed on leaving. Whoever waits for it must call `raise_if_stopped` meanwhile."""
        stdin, stdout, stderr = streams
        started = time.monotonic()
        try:
            child = subprocess.Popen(
                command, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
            )
        except OSError as error:
            raise CannotCheckError(f"{command[0]} cannot be started: {error.strerror}") from error
        try:
            with self.adopted(child.pid):
                self.raise_if_stopped()  # The reaper may have ended before it heard of this child.
                yield child
        finally:
            debug_log.note_child(command, cwd, child.wait(), started)
            for pipe in filter(None, (child.stdin, child.stdout)):
                with contextlib.suppress(OSError):
                    pipe.close()

    @contextlib.contextmanager
    def adopted(self, group: int) -> Iterator[None]:
        """Take charge of a process group, which is then killed on leaving or when rlm dies."""
        try:
            self._tell_reaper(group)
            yield
        finally:
            with contextlib.suppress(OSError):
                os.killpg(group, signal.SIGKILL)
            self._tell_reaper(-group)

    def raise_if_stopped(self) -> None:
        """Raise CannotCheckError after `close`, past the deadline, or on a full disk.

        On a full disk, tests would fail on either side, and so blame or excuse the change.
        """
        self._lack = self._lack or lack_of_space(self.folder.parent)
        if self._lack:
            raise CannotCheckError(f"{self._lack}. {ROOM_CURE.rstrip('.')}")
        if self._closed.is_set():
            raise CannotCheckError("the run was interrupted")
        if self._deadline and time.monotonic() > self._deadline:
            raise CannotCheckError(f"the run reached its time limit of {self._timeout:g} s; raise --timeout")

    def close(self) -> None:
        """Kill every child. Any thread may call this, any number of times."""
        self._closed.set()
        with self._closing:
            if self._reaper.returncode is None:
                self._reaper.communicate()

    def _tell_reaper(self, group: int) -> None:
        assert self._reaper.stdin
        with contextlib.suppress(OSError, ValueError):
            self._reaper.stdin.write(b"%d\n" % group)
