"""The parts of a change that rules look at. Text that only moved is not added."""

import ast
import difflib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.syntax import FUNCTIONS, comments_in, source_lines
from rlm_cli.git.changed_files import ChangedFile
from rlm_cli.git.paths import is_python
from rlm_cli.git.snapshot import Snapshot

FIELDS = ("message", "added", "diff", "comments", "docstrings")


class Passage(NamedTuple):
    text: str
    path: str | None = None
    line: int = 1


class Fields:
    def __init__(self, change: CodeChange, paths: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        self.change = change
        self.files = [
            f for f in change.files if (not paths or _matches(paths, f.path)) and not _matches(exclude, f.path)
        ]
        self.python_files = [file for file in self.files if is_python(file.path)]
        change.base.preload(file.old_path for file in self.files if file.old_path)
        change.head.preload(file.new_path for file in self.files if file.new_path)

    def passages(self, field: str) -> list[Passage]:
        if field == "message":
            return [Passage(message) for message in self.change.messages]
        if field == "added":
            return self.added
        if field == "diff":
            return [Passage(text, file.path) for file in self.files if (text := self._diff(file))]
        return self.new(self._comments if field == "comments" else self._docstrings)

    @cached_property
    def added(self) -> list[Passage]:
        """Line by line."""
        change, written, removed = self.change, [], Counter[str]()
        for file in self.files:
            old, new = _lines(change.base, file.old_path), _lines(change.head, file.new_path)
            hunks = change.lines(file.path).hunks if old and new else [(range(1, len(old) + 1), range(1, len(new) + 1))]
            for before, after in hunks:
                removed.update(line.strip() for line in old[before.start - 1 : before.stop - 1])
                written += [
                    Passage(text, file.path, n)
                    for n, text in enumerate(new[after.start - 1 : after.stop - 1], after.start)
                ]
        return _beyond(written, removed)

    def new(self, find: Callable[[Snapshot, str], Iterator[Passage]]) -> list[Passage]:
        """What `find` gives in the Python files of the head, less its like at the base."""
        change = self.change
        found = [passage for file in self.python_files if file.new_path for passage in find(change.head, file.path)]
        if not found:
            return []
        before = Counter(p.text.strip() for f in self.python_files if f.old_path for p in find(change.base, f.old_path))
        # Of several alike, those on lines that the change wrote are the new ones.
        return sorted(_beyond(sorted(found, key=self._is_written), before), key=lambda passage: passage[1:])

    def _is_written(self, passage: Passage) -> bool:
        return self.change.lines(passage.path or "").touches(passage.line, passage.line + passage.text.count("\n"))

    def _diff(self, file: ChangedFile) -> str:
        old, new = _lines(self.change.base, file.old_path), _lines(self.change.head, file.new_path)
        names = (
            f"a/{file.old_path}" if file.old_path else "/dev/null",
            f"b/{file.path}" if file.new_path else "/dev/null",
        )
        return "\n".join(difflib.unified_diff(old, new, *names, n=0, lineterm=""))

    def _comments(self, side: Snapshot, path: str) -> Iterator[Passage]:
        """Tokenizing is slow, and a file whose lines with a `#` are the same on both sides has no news."""
        twin = self.change.old_path(path) if side is self.change.head else self.change.new_path(path)
        other = self.change.base if side is self.change.head else self.change.head
        mine, theirs = ([line for line in _lines(*place) if "#" in line] for place in ((side, path), (other, twin)))
        found = comments_in(side.read(path) or b"") if mine != theirs else []
        return (Passage(text.lstrip("#").strip(), path, line) for line, _, text in found)

    def _docstrings(self, side: Snapshot, path: str) -> Iterator[Passage]:
        for node in ast.walk(self.change.tree(side, path) or ast.Pass()):
            if (
                isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.Module))
                and (text := ast.get_docstring(node)) is not None
            ):
                yield Passage(text, path, node.body[0].lineno)


def _beyond(passages: list[Passage], old: Counter[str]) -> list[Passage]:
    new = []
    for passage in passages:
        old[passage.text.strip()] -= 1
        new += [passage] if old[passage.text.strip()] < 0 else []
    return new


def _lines(side: Snapshot, path: str | None) -> list[str]:
    """None for a binary file."""
    source = (side.read(path) if path else None) or b""
    lines = [] if b"\0" in source[:8000] else source_lines(source)
    return lines[:-1] if lines and not lines[-1] else lines


def _matches(globs: Sequence[str], path: str) -> bool:
    """A glob names files or folders. Without a slash inside it, it names them at any depth."""
    parts = path.split("/")
    for glob in (glob.removeprefix("./").rstrip("/") for glob in globs):
        starts = range(len(parts)) if "/" not in glob else (0,)
        names = ("/".join(parts[start:end]) for start in starts for end in range(start + 1, len(parts) + 1))
        if any(fnmatchcase(name, form) for name in names for form in {glob, glob.replace("**/", "")}):
            return True
    return False
