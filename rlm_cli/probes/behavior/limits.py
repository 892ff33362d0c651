"""Limits the memory that this process may use, and the size of the files that it may write."""

import contextlib
import resource

_MOST_MEMORY = 2**30
_MOST_FILE_BYTES = 2**26


def limit_memory() -> None:
    # Address space would also count libraries and reservations that use no memory.
    _lower(resource.RLIMIT_DATA, _MOST_MEMORY)
    _lower(resource.RLIMIT_CORE, 0)


def limit_files() -> None:
    _lower(resource.RLIMIT_FSIZE, _MOST_FILE_BYTES)


def _lower(which: int, most: int) -> None:
    with contextlib.suppress(ValueError, OSError):  # It is lower already, or the system has no such limit.
        resource.setrlimit(which, (most, most))
