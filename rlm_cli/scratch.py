"""Temporary folders that go away, even when the run that made them was killed."""

import contextlib
import fcntl
import os
import shutil
import stat
import tempfile
import time
import weakref
from pathlib import Path
from typing import Literal

from rlm_cli.errors import ROOM_CURE, RlmError

_PREFIX = "rlm-scratch-"
# A folder is locked an instant after it is made; a sweep must not take it in between.
_SWEEP_AFTER_SECONDS = 60
_LEAST_FREE_BYTES = 8 * 2**20
_LEAST_FREE_FILES = 100


class Scratch:
    """A private folder outside the checkout, locked while its owner lives."""

    def __init__(self, checkout: Path | None = None) -> None:
        parent = scratch_parent(checkout)
        try:
            parent.mkdir(parents=True, exist_ok=True)
            _sweep(parent)
            if lack := lack_of_space(parent):
                raise RlmError(f"Cannot start: {lack}", ROOM_CURE)
            self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        except OSError as error:
            raise RlmError(
                f"Cannot make a scratch folder in {parent}: {error.strerror}",
                "Set RLM_CACHE_DIR to a writable folder outside the repository.",
            ) from error
        lock = os.open(self.path, os.O_RDONLY)
        with contextlib.suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(lock, fcntl.LOCK_EX)
        self.remove = weakref.finalize(self, _release, self.path, lock)


def lack_of_space(folder: Path) -> str:
    """Empty unless the disk is so nearly full that anything may fail for that alone."""
    disk = os.statvfs(folder)
    free = (disk.f_bavail if os.getuid() else disk.f_bfree) * disk.f_frsize
    # Some file systems count no blocks, or no files.
    is_full = (disk.f_blocks and free < _LEAST_FREE_BYTES) or (disk.f_files and disk.f_ffree < _LEAST_FREE_FILES)
    return f"the disk that holds {folder} is full" if is_full else ""


def stored_in(kind: Literal["cache", "state"]) -> Path:
    """Where rlm keeps what outlives a run: what it can rebuild, or what it cannot."""
    if chosen := os.environ.get("RLM_CACHE_DIR"):
        return Path(chosen).expanduser().resolve() / kind
    import platformdirs

    return platformdirs.user_cache_path("rlm") if kind == "cache" else platformdirs.user_state_path("rlm")


def remove_tree(path: Path) -> None:
    """Delete a folder, including what tests left read-only in it."""
    shutil.rmtree(path, ignore_errors=True)
    if not path.exists():
        return
    with contextlib.suppress(OSError):
        path.chmod(stat.S_IRWXU)
        for folder, children, _ in os.walk(path):
            for child in (Path(folder, name) for name in children):
                if not child.is_symlink():
                    child.chmod(stat.S_IRWXU)
    shutil.rmtree(path, ignore_errors=True)


def scratch_parent(checkout: Path | None) -> Path:
    # Inside the checkout, a copy would inherit the checkout's conftest and config files.
    for choice in (os.environ.get("RLM_CACHE_DIR"), tempfile.gettempdir()):
        if choice and not (checkout and Path(choice).expanduser().resolve().is_relative_to(checkout)):
            return Path(choice).expanduser().resolve()
    return Path("/tmp").resolve()


def _release(path: Path, lock: int) -> None:
    remove_tree(path)
    os.close(lock)


def _sweep(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            status = folder.lstat()
            if status.st_uid != os.getuid() or time.time() - status.st_mtime < _SWEEP_AFTER_SECONDS:
                continue
            lock = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove_tree(folder)
            finally:
                os.close(lock)
