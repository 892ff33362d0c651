"""The debug log records child processes, cache decisions and crashes in a file, for `--debug-log`.

Any layer may write to it. Until `writing_to` turns it on, a note costs one comparison and `logging` is not imported.
"""

import contextlib
import os
import re
import shlex
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import logging

# The names of the model API keys in keys.py all match, and so do most of a project's own secrets.
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]+@")
_SHORTEST_SECRET = 8
_logger: "logging.Logger | None" = None
_path: Path | None = None


@contextlib.contextmanager
def writing_to(path: Path, environment: Mapping[str, str]) -> Iterator[None]:
    """Append notes to a file while the block runs, hiding the secrets in `environment`. It may raise OSError."""
    import logging

    global _logger, _path
    secrets = {value.strip(): name for name, value in environment.items() if _SECRET_NAME.search(name)}

    def hide_secrets(text: str) -> str:
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, f"[{secrets[secret]}]")
        return _LOGIN_IN_URL.sub("[login]@", text)

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            with contextlib.suppress(OSError, ValueError):  # A full disk must not change the outcome of the run.
                file.write(f"{hide_secrets(self.format(record))}\n".encode(errors="backslashreplace"))

    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab", buffering=0) as file:
        handler = Handler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(threadName)s %(message)s"))
        outer = _logger, _path
        # This logger is not registered, so a program that embeds rlm never gets its records.
        _logger, _path = logging.Logger("rlm"), path.resolve()
        _logger.addHandler(handler)
        try:
            yield
        finally:
            _logger, _path = outer


def names_in(checkout: Path) -> set[str]:
    """Return the open log's path in a checkout, if it lies there, so that it can be left out of the change."""
    return {_path.relative_to(checkout).as_posix()} if _path and _path.is_relative_to(checkout) else set()


def note(message: str, *values: object) -> None:
    """Write a line, formatted with `%`, if the log is on. Never pass the value of an environment variable."""
    if logger := _logger:
        logger.debug(message, *values)


def note_child(command: Sequence[str | Path], cwd: Path, exit_code: int | None, started: float) -> None:
    """Record a child process that has ended. `started` is a reading of `time.monotonic`."""
    if _logger:
        seconds = time.monotonic() - started
        note("child exit=%s seconds=%.3f cwd=%s: %s", exit_code, seconds, cwd, shlex.join(map(str, command)))


def note_cache(decision: Literal["hit", "miss", "stored"], name: str) -> None:
    """Record a cache decision. An entry's name starts with its kind, as in `pytest-config/4f2a`."""
    note("cache %s %s", decision, name)


def note_crash(error: BaseException) -> None:
    """Record an exception's whole traceback, with its causes."""
    if _logger:
        note("crash\n%s", "".join(traceback.format_exception(error)).rstrip())
