"""This module applies a patch to files that git stores differently from how they are on disk.

A patch is made and verified on what git stores. On its way there a file may pass through a clean filter, or have its
line endings, encoding or `$Id$` converted. Whatever that removes exists only on disk, so writing the stored text back
would destroy it. So the edits are merged in line by line. With a filter that drops lines that hold `SECRET`:

    on disk          stored       patched      written
    a = 1            a = 1        a = 2        a = 2
    SECRET = "x"                               SECRET = "x"
"""

import contextlib
from collections.abc import Iterator
from difflib import SequenceMatcher

from rlm_cli.errors import RlmError
from rlm_cli.git.repository import GitError, Repository

_LFS_POINTER = b"version https://git-lfs"


class FilteredFile:
    """A file of the working tree, together with what git stores for it."""

    def __init__(self, repository: Repository, path: str, on_disk: bytes, stored: bytes) -> None:
        self._repository, self._on_disk, self._stored = repository, on_disk, stored
        self.path = path

    def has_hidden_content(self) -> bool:
        """Whether the file holds something, other than line endings, that a checkout could not bring back."""
        on_disk = _lines(self._on_disk)
        if on_disk == _lines(self._stored):
            return False
        try:
            return self._stored.startswith(_LFS_POINTER) or on_disk != _lines(self._checked_out(self._stored))
        except GitError:
            return True

    def patched(self, new_path: str, new_stored: bytes) -> bytes:
        """Return what to write at `new_path`, so that git stores `new_stored` and nothing hidden is lost."""
        if self._on_disk == self._stored:
            return new_stored
        wanted = self._repository.text("hash-object", "--stdin", stdin=new_stored)
        for content in self._candidates(new_stored):
            if self._repository.text("hash-object", "--stdin", f"--path={new_path}", stdin=content) == wanted:
                return content
        if not self.has_hidden_content():
            return checked_out(self._repository, new_path, new_stored)
        if new_path != self.path:
            raise self.refusal(f"they cannot be carried over to {new_path} and stay hidden there")
        raise self.refusal("the patch changes the same lines")

    def refusal(self, reason: str) -> RlmError:
        cure = f"No file was written. `git check-attr --all {self.path}` names the filter. Set those parts aside and"
        cure += " run rlm again, or make the edit by hand from the patch."
        return RlmError(f"A git filter keeps parts of {self.path} out of commits, and {reason}", cure)

    def _candidates(self, new_stored: bytes) -> Iterator[bytes]:
        if new_stored == self._stored:
            yield self._on_disk
        elif not self._stored.startswith(_LFS_POINTER):  # Checking out an edited pointer would start a download.
            with contextlib.suppress(GitError):  # A filter may be required, and yet have no smudge command.
                yield from _merged(self._checked_out(self._stored), self._checked_out(new_stored), self._on_disk)
            yield from _merged(self._stored, new_stored, self._on_disk)

    def _checked_out(self, stored: bytes) -> bytes:
        return checked_out(self._repository, self.path, stored)


def checked_out(repository: Repository, path: str, stored: bytes) -> bytes:
    """Return the bytes that `git checkout` would write at a path for this content."""
    blob = repository.text("hash-object", "-w", "--stdin", stdin=stored)
    return repository.run("cat-file", "--filters", f"--path={path}", blob)


def _merged(before: bytes, after: bytes, on_disk: bytes) -> Iterator[bytes]:
    """Make the edits from `before` to `after` in `on_disk`. Yields nothing if an edit meets a line that differs there.

    `git merge-file` will not do, since it takes edits to neighbouring lines for a conflict. Here a line that is only on
    disk belongs to the line above it, and stays below that line for as long as the patch leaves one in its place.
    """
    if on_disk == before:
        yield after
        return
    old, new, disk = _lines(before), _lines(after), on_disk.splitlines(keepends=True)
    top, versions, altered = _aligned(old, disk)
    usual_ending = b"\r\n" if on_disk.count(b"\r\n") * 2 > on_disk.count(b"\n") else b"\n"
    merged = top
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        replaced, written = versions[start:end], new[new_start:new_end]
        if tag == "equal":
            merged += [line for version in replaced for line in version]
        elif not altered.isdisjoint(range(start, end)):
            return
        elif len(replaced) == len(written):
            for line, (own, *hidden) in zip(written, replaced, strict=True):
                merged += [line.replace(b"\n", b"\r\n") if own.endswith(b"\r\n") else line, *hidden]
        elif any(len(version) > 1 for version in replaced):
            return
        else:
            merged += [line.replace(b"\n", usual_ending) for line in written]
    ended = (line if line.endswith((b"\n", b"\r")) else line + usual_ending for line in merged[:-1])
    yield b"".join([*ended, *merged[-1:]])


def _aligned(stored: list[bytes], disk: list[bytes]) -> tuple[list[bytes], list[list[bytes]], set[int]]:
    """Return the hidden lines at the top, the disk's lines for each stored one, and which the filter alters."""
    top: list[bytes] = []
    versions: list[list[bytes]] = [[] for _ in stored]
    altered: set[int] = set()
    matcher = SequenceMatcher(None, stored, _lines(b"".join(disk)), autojunk=False)
    for tag, start, end, disk_start, disk_end in matcher.get_opcodes():
        lines = disk[disk_start:disk_end]
        if tag == "equal":
            versions[start:end] = [[line] for line in lines]
        elif tag == "insert":
            (versions[start - 1] if start else top).extend(lines)
        else:
            versions[start] = lines
            altered.update(range(start, end))
    return top, versions, altered


def _lines(content: bytes) -> list[bytes]:
    return [line.replace(b"\r\n", b"\n") for line in content.splitlines(keepends=True)]
