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


@contextlib.contextmanager
def writing_to(path: Path, environment: Mapping[str, str]) -> Iterator[None]:
    """Append notes to a file while the block runs, hiding the secrets in `environment`. It may raise OSError."""
    import logging

    global _logger
    secrets = {value.strip(): name for name, value in environment.items() if _SECRET_NAME.search(name)}

    def hide_secrets(record: logging.LogRecord) -> bool:
        text = record.getMessage()
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, f"[{secrets[secret]}]")
        record.msg, record.args = _LOGIN_IN_URL.sub("[login]@", text), ()
        return True

    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    with open(descriptor, "a", encoding="utf-8", errors="backslashreplace") as file:
        handler = logging.StreamHandler(file)
        handler.setFormatter(logging.Formatter("%(asctime)s %(threadName)s %(message)s"))
        handler.addFilter(hide_secrets)
        # This logger is not registered, so a program that embeds rlm never gets its records.
        outer, _logger = _logger, logging.Logger("rlm")
        _logger.addHandler(handler)
        try:
            yield
        finally:
            _logger = outer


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
