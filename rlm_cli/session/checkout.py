"""Keeps a folder equal to a snapshot, as a checkout of it would be, with as few writes as it takes.

After each update, the size, time and mode of every file are noted. To reuse the folder, whatever no longer matches its
note is deleted, and git then writes what is missing or has changed. Bytecode stays unless its source changed.
"""

import contextlib
import json
import os
import posixpath
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from rlm_cli.git import snapshot
from rlm_cli.git.paths import ancestors
from rlm_cli.git.repository import GitError
from rlm_cli.git.snapshot import SUBMODULE, SYMLINK, Snapshot
from rlm_cli.scratch import remove_tree
from rlm_cli.session.cache import digest
from rlm_cli.session.carried_files import shadows_source
from rlm_cli.session.fingerprint import time_stamp

# For a file, what would show an edit: its size, time and mode. For a folder, its mode.
Stamps = dict[str, list[int]]


class Checkout:
    """One side's files in a folder of their own, which may hold what an earlier run left, even a killed one."""

    def __init__(self, side: Snapshot, folder: Path, carried: Mapping[str, Path]) -> None:
        self.side, self.folder = side, folder
        # The copy keeps the checkout's name, and what tells copies apart stays out of abbreviated paths.
        self.path = folder / "copy-of-checkout" / (side.repository.root.name or "root")
        # Submodules whose commit this machine does not have. They are empty here.
        self.missing_submodules: list[str] = []
        self._notes = folder / "notes"
        self._carried = {path: source for path, source in carried.items() if not shadows_source(path, side.entries)}
        self._stamps: Stamps = {}
        self._open()

    @property
    def size(self) -> int:
        return sum(stamp[0] for stamp in self._stamps.values() if _is_file(stamp))

    @property
    def files(self) -> list[str]:
        return [path for path, stamp in self._stamps.items() if _is_file(stamp) and not path.startswith(".git/")]

    def restore(self) -> None:
        """Undo what a run did here, so that the next one starts as in a fresh checkout."""
        if self._remove_differences():
            self._update()

    def _open(self) -> None:
        try:
            before = json.loads((self._notes / "state").read_bytes())
            is_usable = before["conversions"] == self._conversions()
            self._stamps, tree, carried = dict(before["stamps"]), before["tree"], dict(before["carried"])
        except (OSError, ValueError, LookupError, TypeError):
            is_usable, tree, carried = False, "", {}
        if not is_usable:
            self._wipe()
            self._update()
            return
        now = self._carried_stamps()
        outdated = {path for path in carried if carried[path] != now.get(path)}
        has_submodules = any(entry.mode == SUBMODULE for entry in self.side.entries.values())
        if self._remove_differences(outdated) or tree != self.side.tree or carried != now or has_submodules:
            self._update()
        else:
            self._write_git_folder()

    def _conversions(self) -> str:
        """Digest what steers how git writes files. git does not write a file again when only this changes."""
        entries = self.side.entries.items()
        steering = [item for item in entries if item[0].endswith(".gitattributes") or item[1].mode == SUBMODULE]
        return digest(steering, sorted(self.side.absent_files))

    def _carried_stamps(self) -> dict[str, str]:
        return {path: f"{source} {time_stamp(source)}" for path, source in self._carried.items()}

    def _wipe(self) -> None:
        for folder in (self._notes, self.path.parent):
            remove_tree(folder)
        self._stamps = {}

    def _remove_differences(self, also: set[str] | None = None) -> bool:
        """Delete what differs from its note, and the paths in `also`. Say whether anything is then missing."""
        now = dict(_survey(str(self.path)))
        for path, stamp in now.items():
            if self._stamps.get(path) != stamp or (also and path in also):
                with contextlib.suppress(OSError):
                    (os.unlink if _is_file(stamp) else remove_tree)(self.path / path)
        return bool(also) or any(now.get(path) != stamp for path, stamp in self._stamps.items())

    def _update(self) -> None:
        # Without its state, a copy that a killed run left half done is made anew.
        (self._notes / "state").unlink(missing_ok=True)
        try:
            submodules = self._extract_all()
        except GitError:
            self._wipe()
            submodules = self._extract_all()
        self._copy_carried()
        remove_tree(self.path / ".git")
        before, self._stamps = self._stamps, dict(_survey(str(self.path)))
        self._remove_emptied_folders(submodules)
        for path in before.keys() | self._stamps.keys() if before else ():
            if path.endswith(".py") and before.get(path) != self._stamps.get(path):
                _remove_bytecode(self.path / path)
        state = {"tree": self.side.tree, "conversions": self._conversions(), "carried": self._carried_stamps()}
        (self._notes / "state").write_text(json.dumps(state | {"stamps": self._stamps}))
        self._write_git_folder()

    def _extract_all(self) -> list[str]:
        self.missing_submodules = []
        self._notes.mkdir(parents=True, exist_ok=True)
        return self._extract(self.side, "")

    def _extract(self, side: Snapshot, prefix: str) -> list[str]:
        """Write a tree and its submodules below `prefix`, and return the folders of the submodules."""
        repository, folder, submodules = side.repository, self.path / prefix, []
        folder.mkdir(parents=True, exist_ok=True)
        index = self._notes / f"index{digest(prefix) if prefix else ''}"
        # A tracked file is carried if git holds only a pointer to its content.
        pointers = [path for path in side.entries if prefix + path in self._carried]
        tree = side.without_absent_files.with_files(dict.fromkeys(pointers)).tree
        repository.run("read-tree", "--reset", "-u", tree, GIT_INDEX_FILE=index, GIT_WORK_TREE=folder)
        for path, entry in side.entries.items():
            if entry.mode == SYMLINK:
                self._keep_link_true(folder / path)
            elif entry.mode == SUBMODULE:
                submodules.append(prefix + path)
                submodule = repository.submodule(path)
                if submodule and submodule.commit(entry.id):
                    submodules += self._extract(snapshot.of_commit(submodule, entry.id, path), f"{prefix}{path}/")
                else:
                    self.missing_submodules.append(prefix + path)
        return submodules

    def _copy_carried(self) -> None:
        for path, source in self._carried.items():
            target = self.path / path
            # A side may have a file or a link where the checkout has a folder.
            with contextlib.suppress(FileExistsError, NotADirectoryError, FileNotFoundError):
                if not os.path.lexists(target) and target.parent.resolve().is_relative_to(self.path):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(source, target, follow_symlinks=False)
                    self._keep_link_true(target)

    def _remove_emptied_folders(self, submodules: list[str]) -> None:
        """Remove folders that hold no file. With only its bytecode left, a deleted package would still import."""
        parents = {posixpath.dirname(path) for path, stamp in self._stamps.items() if _is_file(stamp)}
        needed = {folder for parent in (*parents, *submodules) for folder in ancestors(parent)}
        for path in [path for path, stamp in self._stamps.items() if not _is_file(stamp) and path not in needed]:
            remove_tree(self.path / path)
            del self._stamps[path]

    def _write_git_folder(self) -> None:
        folder = self.path / ".git"
        remove_tree(folder)
        _write_repository(self.side, folder, self._notes / "index")
        self._stamps |= {".git": [folder.stat().st_mode], **dict(_survey(str(folder), ".git/"))}

    def _keep_link_true(self, link: Path) -> None:
        """Make a link into the checkout lead into the copy, and a link out of it lead where it did."""
        if not link.is_symlink():
            return
        root, text = self.side.repository.root, os.readlink(link)
        meant = Path(os.path.normpath(root / link.parent.relative_to(self.path) / text))
        if meant.is_relative_to(root) and not os.path.isabs(text):
            return
        link.unlink()
        link.symlink_to(self.path / meant.relative_to(root) if meant.is_relative_to(root) else meant)


def _write_repository(side: Snapshot, folder: Path, index: Path) -> None:
    """Give the copy a repository of its own, with HEAD and tags, for tests and version plugins that ask git."""
    repository = side.repository
    (folder / "objects/info").mkdir(parents=True)
    (folder / "refs").mkdir()
    (folder / "objects/info/alternates").write_bytes(os.fsencode(repository.objects) + b"\n")
    branch = os.fsencode(f"refs/heads/{repository.branch or 'main'}")
    (folder / "HEAD").write_bytes(b"ref: " + branch + b"\n")
    (folder / "packed-refs").write_bytes(
        (side.commit.encode() + b" " + branch + b"\n" if side.commit else b"") + repository.tags
    )
    is_sha256 = len(side.tree) == 64
    extensions = "[extensions]\n\tobjectformat = sha256\n" if is_sha256 else ""
    (folder / "config").write_text(
        f"[core]\n\trepositoryformatversion = {int(is_sha256)}\n\tbare = false\n{extensions}"
    )
    if repository.is_shallow:
        shutil.copy(repository.common_dir / "shallow", folder)
    shutil.copy2(index, folder / "index")


def _remove_bytecode(source: Path) -> None:
    """Delete a file's bytecode. Python tells stale bytecode by whole seconds and size, which two versions can share."""
    with contextlib.suppress(OSError):
        for name in os.listdir(source.parent / "__pycache__"):
            if name.startswith(f"{source.stem}."):
                os.unlink(source.parent / "__pycache__" / name)


def _is_file(stamp: list[int]) -> bool:
    return len(stamp) > 1


def _survey(folder: str, prefix: str = "") -> Iterator[tuple[str, list[int]]]:
    """Yield the path and stamp of everything but bytecode, which stays between runs."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            status = entry.stat(follow_symlinks=False)
            if not entry.is_dir(follow_symlinks=False):
                yield prefix + entry.name, [status.st_size, status.st_mtime_ns, status.st_mode]
            elif entry.name != "__pycache__":
                yield prefix + entry.name, [status.st_mode]
                yield from _survey(entry.path, f"{prefix}{entry.name}/")
