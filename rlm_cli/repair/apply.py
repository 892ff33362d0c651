"""Writing a patch to the working tree: all files or none, even if rlm is killed half way."""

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


class _File(NamedTuple):
    # For a link, where it leads.
    content: bytes
    mode: int


# For each path, what it was and what it is to be. None where there is no file.
_Moves = dict[str, tuple[_File | None, _File | None]]


def apply_patch(task: Task, files: Snapshot) -> list[str]:
    """Write the patch and return notices for the user. Raises RlmError, having written nothing, if it cannot."""
    repository, start = task.change.repository, task.start
    paths = sorted(
        path
        for path in start.entries.keys() | files.entries.keys()
        if start.entries.get(path) != files.entries.get(path)
    )
    sources = {file.path: file.old_path for file in task.patch_alone(files).files if file.new_path}
    try:
        with _locked(repository):
            _undo_journal(repository)
            before = {path: _read(repository.root / path) for path in paths}
            _refuse_if_changed(task, before)
            hiding = _files_with_hidden_content(task, before)
            for file in hiding:
                _refuse_if_lost(task, file, files, sources)
            moves = {
                path: (before[path], _wanted(task, files, path, sources.get(path) or path, before)) for path in paths
            }
            _write_journal(repository, moves)
            try:
                for path, (_, new) in sorted(moves.items(), key=lambda move: move[1][1] is not None):
                    _write(repository.root, path, new)
            except BaseException:
                _undo_journal(repository)
                raise
            (repository.git_dir / JOURNAL).unlink()
    except OSError as error:
        raise RlmError(
            f"Cannot write {error.filename or 'the patch'}: {error.strerror}", "No file was changed."
        ) from error
    kept = some_of([file.path for file in hiding])
    return [f"What a git filter hides in {kept} was kept as it is. rlm did not edit or check it."] if hiding else []


def undo_unfinished_apply(repository: Repository) -> str | None:
    """A notice, if an earlier run was killed while it wrote."""
    if not (repository.git_dir / JOURNAL).exists():
        return None
    try:
        with _locked(repository):
            paths = _undo_journal(repository)
    except (OSError, ValueError, KeyError, TypeError) as error:
        cure = f"Look over `git diff`, then delete {repository.git_dir / JOURNAL}, which holds the files as they were."
        raise RlmError(f"An earlier --apply was cut short, and cannot be undone: {error}", cure) from error
    return f"An earlier --apply was cut short, so it was undone in {some_of(paths)}." if paths else None


def _refuse_if_changed(task: Task, before: dict[str, _File | None]) -> None:
    change, start = task.change, task.start
    now = snapshot.of_working_tree(change.repository)
    # A repair of a patch file or of another commit makes no sense where that change is absent.
    is_here = change.is_working_tree or change.selection == "--staged"
    paths = {*before, *(() if is_here else (file.path for file in change.files))}
    differing = [
        p for p in paths if now.entries.get(p) != start.entries.get(p) or (before.get(p) and p not in start.entries)
    ]
    if differing and change.is_working_tree:
        raise RlmError(
            f"{some_of(sorted(differing))} changed while rlm was working", "No file was written. Run it again."
        )
    if differing:
        cause = f"In the working tree, {some_of(sorted(differing))} is not as in {start.label}"
        raise RlmError(cause, "No file was written. Apply the patch on top of that with `git apply`.")


def _as_filtered(task: Task, path: str, old: _File | None) -> FilteredFile | None:
    stored = task.start.read(path) if old and old.mode != stat.S_IFLNK else None
    return FilteredFile(task.change.repository, path, old.content, stored) if old and stored is not None else None


def _files_with_hidden_content(task: Task, before: dict[str, _File | None]) -> list[FilteredFile]:
    files = (_as_filtered(task, path, old) for path, old in before.items())
    return [file for file in files if file and file.has_hidden_content()]


def _refuse_if_lost(task: Task, file: FilteredFile, files: Snapshot, sources: dict[str, str | None]) -> None:
    """A file with hidden content may leave its place only if it is certain where it goes."""
    if file.path in files.entries:
        return
    if file.path not in sources.values():
        raise file.refusal("the patch removes that file")
    entries = task.start.entries
    if sum(entry == entries[file.path] for path, entry in entries.items() if path not in files.entries) > 1:
        raise file.refusal("git cannot tell it from another file that the patch moves")


def _wanted(task: Task, files: Snapshot, path: str, source: str, before: dict[str, _File | None]) -> _File | None:
    """What to write at a path. Permissions, and all that git does not store, carry over from the file at `source`."""
    if not (entry := files.entries.get(path)):
        return None
    (content,) = files.repository.read_blobs([entry.id])
    if entry.mode == SYMLINK:
        return _File(content, stat.S_IFLNK)
    old = before.get(source)
    if old and (filtered := _as_filtered(task, source, old)):
        return _File(filtered.patched(path, content), old.mode)
    return _File(checked_out(files.repository, path, content), 0o755 if entry.mode == _EXECUTABLE else 0)


@contextlib.contextmanager
def _locked(repository: Repository) -> Iterator[None]:
    lock = os.open(repository.git_dir, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def _write_journal(repository: Repository, moves: _Moves) -> None:
    entries = {
        path: [file and [base64.b64encode(file.content).decode(), file.mode] for file in pair]
        for path, pair in moves.items()
    }
    _write(repository.git_dir, JOURNAL, _File(json.dumps({"version": _VERSION, "files": entries}).encode(), 0o600))


def _undo_journal(repository: Repository) -> list[str]:
    """A file that the user has edited since stays as it is."""
    journal, undone = repository.git_dir / JOURNAL, []
    if not journal.exists():
        return []
    data = json.loads(journal.read_bytes())
    if data["version"] != _VERSION:
        raise ValueError("its record is from a newer rlm")
    for path, pair in sorted(data["files"].items(), key=lambda entry: entry[1][0] is not None):
        old, new = (file and _File(base64.b64decode(file[0]), file[1]) for file in pair)
        with contextlib.suppress(OSError):
            (repository.root / path).with_name(_TEMPORARY).unlink()
        now = _read(repository.root / path)
        if now != old and (now and now.content) == (new and new.content):
            _write(repository.root, path, old)
            undone.append(path)
    journal.unlink()
    return undone


def _read(path: Path) -> _File | None:
    if path.is_symlink():
        return _File(os.fsencode(os.readlink(path)), stat.S_IFLNK)
    return _File(path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) if path.is_file() else None


def _write(root: Path, name: str, file: _File | None) -> None:
    """In one step. A mode of 0 leaves the permissions to the umask."""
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
    """With only bytecode left in it, a package that has moved would still import, as a namespace."""
    with contextlib.suppress(OSError):
        while folder != root:
            if os.listdir(folder) == ["__pycache__"] and not (folder / "__pycache__").is_symlink():
                for compiled in (folder / "__pycache__").glob("*.pyc"):
                    compiled.unlink()
                (folder / "__pycache__").rmdir()
            folder.rmdir()
            folder = folder.parent
