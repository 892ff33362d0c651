"""This module writes a patch to the working tree: all files or none, even if rlm is killed half way.

Before any file is touched, the old and new content of each is saved in a journal in the git folder. The journal is
deleted once all are written, so one that is found later belongs to an apply that must be undone.
"""

import base64
import contextlib
import fcntl
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rlm_cli.errors import RlmError
from rlm_cli.git import snapshot
from rlm_cli.git.repository import Repository
from rlm_cli.git.snapshot import SYMLINK, Snapshot
from rlm_cli.repair.git_filters import FilteredFile, checked_out
from rlm_cli.repair.task import Task
from rlm_cli.results import some_of

JOURNAL = "rlm-apply.json"
_VERSION = 1
_TEMPORARY = ".rlm-apply.tmp"
_EXECUTABLE = "100755"


class _DiskFile(NamedTuple):
    # The content of a link is its target.
    content: bytes
    mode: int


# The file at each path, or None where there is none.
_DiskFiles = dict[str, _DiskFile | None]


def apply_patch(task: Task, files: Snapshot) -> list[str]:
    """Write the patch and return notices for the user. Raises RlmError, having written nothing, if it cannot."""
    repository, start = task.change.repository, task.start
    paths = sorted({path for path, _ in start.entries.items() ^ files.entries.items()})
    sources = {file.path: file.old_path for file in task.patch_alone(files).files if file.new_path}
    try:
        with _locked(repository):
            _undo_journal(repository)
            before = {path: _read(repository.root / path) for path in paths}
            _refuse_if_changed(task, before)
            filtered = (_filtered_file(task, path, old) for path, old in before.items())
            hiding = [file for file in filtered if file and file.has_hidden_content()]
            for file in hiding:
                _refuse_if_lost(task, file, files, sources)
            after = {path: _file_to_write(task, files, path, sources.get(path) or path, before) for path in paths}
            _write_journal(repository, before, after)
            try:
                # Deletions go first, since a file may give way to a folder of the same name.
                for path in sorted(paths, key=lambda path: after[path] is not None):
                    _write(repository.root, path, after[path])
            except BaseException:
                _undo_journal(repository)
                raise
            (repository.git_dir / JOURNAL).unlink()
    except OSError as error:
        cause = f"Cannot write {error.filename or 'the patch'}: {error.strerror}"
        raise RlmError(cause, "No file was changed.") from error
    kept = some_of([file.path for file in hiding])
    return [f"What a git filter hides in {kept} was kept as it is. rlm did not edit or check it."] if hiding else []


def undo_unfinished_apply(repository: Repository) -> str | None:
    """Undo an apply that was killed while it wrote. Return a notice if any file was restored."""
    if not (repository.git_dir / JOURNAL).exists():
        return None
    try:
        with _locked(repository):
            paths = _undo_journal(repository)
    except (OSError, ValueError, KeyError, TypeError) as error:
        cure = f"Look over `git diff`, then delete {repository.git_dir / JOURNAL}, which holds the files as they were."
        raise RlmError(f"An earlier --apply was cut short, and cannot be undone: {error}", cure) from error
    return f"An earlier --apply was cut short, so it was undone in {some_of(paths)}." if paths else None


def _refuse_if_changed(task: Task, before: _DiskFiles) -> None:
    change, start = task.change, task.start.entries
    now = snapshot.of_working_tree(change.repository).entries
    # A repair of a patch file or of another commit makes no sense where that change is absent.
    is_here = change.is_working_tree or change.selection == "--staged"
    paths = {*before, *(() if is_here else (file.path for file in change.files))}
    differing = some_of(sorted(p for p in paths if now.get(p) != start.get(p) or (before.get(p) and p not in start)))
    if differing and change.is_working_tree:
        raise RlmError(f"{differing} changed while rlm was working", "No file was written. Run it again.")
    if differing:
        cause = f"In the working tree, {differing} is not as in {task.start.label}"
        raise RlmError(cause, "No file was written. Apply the patch on top of that with `git apply`.")


def _filtered_file(task: Task, path: str, old: _DiskFile | None) -> FilteredFile | None:
    stored = task.start.read(path) if old and old.mode != stat.S_IFLNK else None
    return FilteredFile(task.change.repository, path, old.content, stored) if old and stored is not None else None


def _refuse_if_lost(task: Task, file: FilteredFile, files: Snapshot, sources: dict[str, str | None]) -> None:
    """Refuse to remove a file with hidden content, unless it is certain where that file moves to."""
    if file.path in files.entries:
        return
    if file.path not in sources.values():
        raise file.refusal("the patch removes that file")
    entries = task.start.entries
    if sum(entry == entries[file.path] for path, entry in entries.items() if path not in files.entries) > 1:
        raise file.refusal("git cannot tell it from another file that the patch moves")


def _file_to_write(task: Task, files: Snapshot, path: str, source: str, before: _DiskFiles) -> _DiskFile | None:
    """Return what to write at a path. Permissions and hidden content carry over from `source`."""
    if not (entry := files.entries.get(path)):
        return None
    (content,) = files.repository.read_blobs([entry.id])
    if entry.mode == SYMLINK:
        return _DiskFile(content, stat.S_IFLNK)
    old = before.get(source)
    if old and (filtered := _filtered_file(task, source, old)):
        return _DiskFile(filtered.patched(path, content), old.mode)
    return _DiskFile(checked_out(files.repository, path, content), 0o755 if entry.mode == _EXECUTABLE else 0)


@contextlib.contextmanager
def _locked(repository: Repository) -> Iterator[None]:
    lock = os.open(repository.git_dir, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def _write_journal(repository: Repository, before: _DiskFiles, after: _DiskFiles) -> None:
    entries = {
        path: [file and [base64.b64encode(file.content).decode(), file.mode] for file in (before[path], after[path])]
        for path in before
    }
    journal = json.dumps({"version": _VERSION, "files": entries})
    _write(repository.git_dir, JOURNAL, _DiskFile(journal.encode(), 0o600))


def _undo_journal(repository: Repository) -> list[str]:
    """Restore the journal's files, and return their paths. One that the user has edited since is kept."""
    journal, undone = repository.git_dir / JOURNAL, []
    if not journal.exists():
        return []
    data = json.loads(journal.read_bytes())
    if data["version"] != _VERSION:
        raise ValueError("its record is from a newer rlm")
    before, after = {}, {}
    for path, pair in data["files"].items():
        before[path], after[path] = (file and _DiskFile(base64.b64decode(file[0]), file[1]) for file in pair)
    for path in sorted(before, key=lambda path: before[path] is not None):
        old, new = before[path], after[path]
        with contextlib.suppress(OSError):
            (repository.root / path).with_name(_TEMPORARY).unlink()
        now = _read(repository.root / path)
        if now != old and (now and now.content) == (new and new.content):
            _write(repository.root, path, old)
            undone.append(path)
    journal.unlink()
    return undone


def _read(path: Path) -> _DiskFile | None:
    if path.is_symlink():
        return _DiskFile(os.fsencode(os.readlink(path)), stat.S_IFLNK)
    return _DiskFile(path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) if path.is_file() else None


def _write(root: Path, name: str, file: _DiskFile | None) -> None:
    """Replace or delete a file in one atomic step. A mode of 0 leaves the permissions to the umask."""
    path = root / name
    if file is None:
        path.unlink(missing_ok=True)
        _remove_empty_folders(root, path.parent)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(_TEMPORARY)
    temporary.unlink(missing_ok=True)
    if file.mode == stat.S_IFLNK:
        temporary.symlink_to(os.fsdecode(file.content))
    else:
        with temporary.open("xb") as stream:
            if file.mode:
                os.fchmod(stream.fileno(), file.mode)
            stream.write(file.content)
            stream.flush()
            os.fsync(stream.fileno())
    temporary.replace(path)


def _remove_empty_folders(root: Path, folder: Path) -> None:
    """Remove emptied folders, bytecode and all, or a moved package would still import."""
    with contextlib.suppress(OSError):
        while folder != root:
            if os.listdir(folder) == ["__pycache__"] and not (folder / "__pycache__").is_symlink():
                for compiled in (folder / "__pycache__").glob("*.pyc"):
                    compiled.unlink()
                (folder / "__pycache__").rmdir()
            folder.rmdir()
            folder = folder.parent
