"""This module extracts the fields of a change that rules look at. Text that only moved does not count as added."""

import ast
import difflib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.syntax import Function, comments_in, source_lines
from rlm_cli.git.changed_files import ChangedFile
from rlm_cli.git.paths import is_python
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.rule_model import Violation

FIELDS = ("message", "added", "diff", "comments", "docstrings")
Definition = Function | ast.ClassDef | ast.Module


class Passage(NamedTuple):
    """A piece of text and the place where it starts. A commit message has no path."""

    text: str
    path: str | None = None
    line: int = 1

    def violation(self, message: str) -> Violation:
        return Violation(message, self.path, self.line)


class Fields:
    """The fields of a change, within the files that a rule's `paths` and `exclude` choose."""

    def __init__(self, change: CodeChange, paths: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        self.change = change
        chosen = (file for file in change.files if not paths or _matches(paths, file.path))
        self.files = [file for file in chosen if not _matches(exclude, file.path)]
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
        """The lines that the change added, one passage each."""
        change, written, removed = self.change, [], Counter[str]()
        for file in self.files:
            old, new = _lines(change.base, file.old_path), _lines(change.head, file.new_path)
            hunks = change.lines(file.path).hunks if old and new else [(range(1, len(old) + 1), range(1, len(new) + 1))]
            for before, after in hunks:
                removed.update(line.strip() for line in old[before.start - 1 : before.stop - 1])
                numbered = enumerate(new[after.start - 1 : after.stop - 1], after.start)
                written += [Passage(text, file.path, number) for number, text in numbered]
        return _subtract(written, removed)

    def new(self, find: Callable[[Snapshot, str], Iterator[Passage]]) -> list[Passage]:
        """Return what `find` yields for the new Python files, less what it yields for the old ones."""
        change = self.change
        found = [passage for file in self.python_files if file.new_path for passage in find(change.head, file.path)]
        if not found:
            return []
        before = Counter(p.text.strip() for f in self.python_files if f.old_path for p in find(change.base, f.old_path))
        # Among equal passages, the new ones are those on lines that the change wrote.
        return sorted(_subtract(sorted(found, key=self._is_written), before), key=lambda p: (p.path, p.line))

    def _is_written(self, passage: Passage) -> bool:
        return self.change.lines(passage.path or "").touches(passage.line, passage.line + passage.text.count("\n"))

    def _diff(self, file: ChangedFile) -> str:
        old, new = _lines(self.change.base, file.old_path), _lines(self.change.head, file.new_path)
        old_name = f"a/{file.old_path}" if file.old_path else "/dev/null"
        new_name = f"b/{file.path}" if file.new_path else "/dev/null"
        return "\n".join(difflib.unified_diff(old, new, old_name, new_name, n=0, lineterm=""))

    def _comments(self, side: Snapshot, path: str) -> Iterator[Passage]:
        """Yield a file's comments. Tokenizing is slow, so it is skipped if no line with a `#` changed."""
        twin = self.change.old_path(path) if side is self.change.head else self.change.new_path(path)
        other = self.change.base if side is self.change.head else self.change.head
        mine, theirs = ([line for line in _lines(*place) if "#" in line] for place in ((side, path), (other, twin)))
        found = comments_in(side.read(path) or b"") if mine != theirs else []
        return (Passage(text.lstrip("#").strip(), path, line) for line, _, text in found)

    def _docstrings(self, side: Snapshot, path: str) -> Iterator[Passage]:
        for node in ast.walk(self.change.tree(side, path) or ast.Pass()):
            if isinstance(node, Definition) and (text := ast.get_docstring(node)) is not None:
                yield Passage(text, path, node.body[0].lineno)


def _subtract(passages: list[Passage], old: Counter[str]) -> list[Passage]:
    new = []
    for passage in passages:
        old[passage.text.strip()] -= 1
        new += [passage] if old[passage.text.strip()] < 0 else []
    return new


def _lines(side: Snapshot, path: str | None) -> list[str]:
    """Return a file's lines. A missing or binary file has none."""
    source = (side.read(path) if path else None) or b""
    lines = [] if b"\0" in source[:8000] else source_lines(source)
    return lines[:-1] if lines and not lines[-1] else lines


def _matches(globs: Sequence[str], path: str) -> bool:
    """Whether a glob names the file or a folder above it. One with no slash inside matches at any depth."""
    parts = path.split("/")
    for glob in (glob.removeprefix("./").rstrip("/") for glob in globs):
        starts = range(len(parts)) if "/" not in glob else (0,)
        names = ("/".join(parts[start:end]) for start in starts for end in range(start + 1, len(parts) + 1))
        if any(fnmatchcase(name, form) for name in names for form in {glob, glob.replace("**/", "")}):
            return True
    return False
