"""Finds the files that differ between two snapshots, and how their lines correspond."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from rlm_cli.git.paths import is_python
from rlm_cli.git.repository import split_names
from rlm_cli.git.snapshot import Snapshot

_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class FileStatus(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    REMOVED = "removed"
    RENAMED = "renamed"


@dataclass(frozen=True)
class ChangedFile:
    """A file that a change touches. `path` is where it is after the change, or where it was if it is removed."""

    path: str
    status: FileStatus
    # Where it was before the change. None for an added file.
    old_path: str | None

    @property
    def new_path(self) -> str | None:
        return None if self.status is FileStatus.REMOVED else self.path


class Hunk(NamedTuple):
    old: range
    new: range


@dataclass(frozen=True)
class LineMap:
    """How the lines of a file's new version correspond to those of its old version."""

    hunks: tuple[Hunk, ...] = ()

    def old_line(self, line: int) -> int | None:
        """Return the number that a line had before the change, or None if the change wrote it."""
        before = bisect_right(self.hunks, line, key=lambda hunk: hunk.new.start)
        if not before:
            return line
        old, new = self.hunks[before - 1]
        return None if line in new else line - new.stop + old.stop

    def touches(self, first: int, last: int) -> bool:
        """Say whether the change wrote one of these lines of the new version, or removed any between them."""
        return any(
            new.start <= last and first < new.stop if new else first < new.start <= last for _, new in self.hunks
        )


def changed_files(base: Snapshot, head: Snapshot) -> tuple[ChangedFile, ...]:
    options = ("-r", "-z", "--name-status", "--find-renames", "-l5000", "--ignore-submodules=none")
    fields = iter(split_names(head.repository.run("diff-tree", *options, base.tree, head.tree)))
    files = []
    for letter in fields:
        path = next(fields)
        if letter == "A":
            files.append(ChangedFile(path, FileStatus.ADDED, None))
        elif letter == "D":
            files.append(ChangedFile(path, FileStatus.REMOVED, path))
        elif not letter.startswith("R"):
            files.append(ChangedFile(path, FileStatus.CHANGED, path))
        elif is_python(new_path := next(fields)) == is_python(path):
            files.append(ChangedFile(new_path, FileStatus.RENAMED, path))
        else:  # A module appeared or went away, whatever became of its text.
            files += [ChangedFile(path, FileStatus.REMOVED, path), ChangedFile(new_path, FileStatus.ADDED, None)]
    return tuple(sorted(files, key=lambda file: file.path))


def map_lines(base: Snapshot, head: Snapshot, file: ChangedFile) -> LineMap:
    if file.old_path is None or not (base.entries[file.old_path].is_file and head.entries[file.path].is_file):
        return LineMap((Hunk(range(1, 1), range(1, 2**31)),))
    options = ("--no-ext-diff", "--no-textconv", "--no-color", "--text", "--histogram", "--ignore-cr-at-eol")
    blobs = (base.entries[file.old_path].id, head.entries[file.path].id)
    diff = head.repository.run("diff", *options, "--unified=0", "--inter-hunk-context=0", *blobs)
    return LineMap(tuple(Hunk(_lines(a, b), _lines(c, d)) for a, b, c, d in _HUNK.findall(diff)))


def _lines(start: bytes, length: bytes) -> range:
    # An empty side of a hunk is numbered by the line before it.
    first, size = int(start), int(length or 1)
    return range(first, first + size) if size else range(first + 1, first + 1)
