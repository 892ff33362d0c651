"""Writing a snapshot out as a folder that looks like a checkout, and putting it back after tests ran in it."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from rlm_cli.change import snapshot
from rlm_cli.change.snapshot import SUBMODULE, SYMLINK, Snapshot
from rlm_cli.scratch import remove_tree
from rlm_cli.workspace.carry import shadows_source


class Checkout:
    def __init__(self, side: Snapshot, path: Path, carried: Mapping[str, Path]) -> None:
        self.side = side
        self.path = path
        self._carried = carried
        # Submodules whose commit this machine does not have. They are empty here.
        self.missing_submodules: list[str] = []
        self._write()

    def restore(self) -> None:
        """Undo what a run did here, so that the next one starts as in a fresh checkout."""
        now = dict(_survey(self.path))
        if any(now.get(path) != stamp for path, stamp in self._stamps.items()):
            remove_tree(self.path)
            self._write()
            return
        for path in now.keys() - self._stamps.keys():
            with contextlib.suppress(OSError):
                remove_tree(Path(path)) if now[path] is None else os.unlink(path)

    def _write(self) -> None:
        self.missing_submodules = []
        index = self._extract(self.side, self.path)
        for path, source in self._carried.items():
            target = self.path / path
            if os.path.lexists(target) or shadows_source(path, self.side.entries):
                continue
            # A side may have a file or a link where the checkout has a folder.
            with contextlib.suppress(FileExistsError, NotADirectoryError, FileNotFoundError):
                if target.parent.resolve().is_relative_to(self.path):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(source, target, follow_symlinks=False)
                    self._keep_link_true(target)
        _write_git_folder(self.side, self.path / ".git", index)
        self._stamps = dict(_survey(self.path))

    def _extract(self, side: Snapshot, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        repository, index = side.repository, side.repository.new_index()
        repository.run("read-tree", side.tree, GIT_INDEX_FILE=index)
        repository.run("checkout-index", "--all", "--force", "--index", GIT_INDEX_FILE=index, GIT_WORK_TREE=folder)
        for path, entry in side.entries.items():
            if entry.mode == SYMLINK:
                self._keep_link_true(folder / path)
            elif entry.mode == SUBMODULE:
                submodule = repository.submodule(path)
                if submodule and submodule.commit(entry.id):
                    self._extract(snapshot.of_commit(submodule, entry.id, path), folder / path)
                else:
                    self.missing_submodules.append((folder / path).relative_to(self.path).as_posix())
        return index

    def _keep_link_true(self, link: Path) -> None:
        """A link into the checkout leads into the copy, and one out of it leads where it did."""
        if not link.is_symlink():
            return
        root, text = self.side.repository.root, os.readlink(link)
        meant = Path(os.path.normpath(root / link.parent.relative_to(self.path) / text))
        if meant.is_relative_to(root) and not os.path.isabs(text):
            return
        link.unlink()
        link.symlink_to(self.path / meant.relative_to(root) if meant.is_relative_to(root) else meant)


def _write_git_folder(side: Snapshot, folder: Path, index: Path) -> None:
    """A repository of the copy's own, with HEAD and tags, for tests and version plugins that ask git."""
    repository = side.repository
    (folder / "objects/info").mkdir(parents=True)
    (folder / "refs").mkdir()
    (folder / "objects/info/alternates").write_bytes(os.fsencode(repository.objects) + b"\n")
    branch = os.fsencode(f"refs/heads/{repository.branch or 'main'}")
    (folder / "HEAD").write_bytes(b"ref: " + branch + b"\n")
    refs = repository.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    (folder / "packed-refs").write_bytes((side.commit.encode() + b" " + branch + b"\n" if side.commit else b"") + refs)
    is_sha256 = len(side.tree) == 64
    extensions = "[extensions]\n\tobjectformat = sha256\n" if is_sha256 else ""
    (folder / "config").write_text(
        f"[core]\n\trepositoryformatversion = {int(is_sha256)}\n\tbare = false\n{extensions}"
    )
    if repository.is_shallow:
        shutil.copy(repository.common_dir / "shallow", folder)
    shutil.copy2(index, folder / "index")


def _survey(folder: Path | str) -> Iterator[tuple[str, tuple[int, int, int] | None]]:
    """Every entry with what would show an edit, or None for a folder. Bytecode may stay between runs."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                status = entry.stat(follow_symlinks=False)
                yield entry.path, (status.st_size, status.st_mtime_ns, status.st_mode)
            elif entry.name != "__pycache__":
                yield entry.path, None
                yield from _survey(entry.path)
