"""Edits to one side, gathered and then made at once. All that is not edited stays byte for byte."""

import ast
import contextlib
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from rlm_cli.change.paths import is_python
from rlm_cli.change.snapshot import Snapshot
from rlm_cli.change.syntax import parse
from rlm_cli.errors import RlmError
from rlm_cli.refactor.codemods.names import Names
from rlm_cli.refactor.codemods.outcome import Undecided
from rlm_cli.refactor.codemods.reading import Reading, Spot
from rlm_cli.refactor.codemods.source import Lines, Span, UnreadableError
from rlm_cli.results import Place


class Draft:
    def __init__(self, names: Names, is_finishing: bool = False) -> None:
        """When finishing, the user has made part of the edit, so the new name is in use already."""
        self.names = names
        self.is_finishing = is_finishing
        self.moved: dict[str, str] = {}
        self.created: set[str] = set()
        self._splices: dict[str, dict[tuple[Span, str], None]] = defaultdict(dict)
        self._left: dict[tuple[str, int], str] = {}

    def splice(self, file: Reading, span: Span, text: str) -> None:
        if file.source[span] != text:
            self._splices[file.path][span, text] = None

    def insert(self, file: Reading, offset: int, text: str) -> None:
        self.splice(file, Span(offset, offset), file.source.with_own_newlines(text))

    def respell(self, spot: Spot, old: str, new: str) -> None:
        with self.contained(spot):
            self.replace(spot, spot.word(old), new)

    def replace(self, spot: Spot, span: Span, text: str) -> None:
        """Replace a part of a node."""
        self.splice(spot.file, span, text)
        for outer in spot.upwards() if spot.fstring else ():
            field = spot.fstring and isinstance(outer.node, ast.FormattedValue) and spot.fstring.fields[outer.node]
            if field and field.equals and span.start < field.equals.start:
                # `{name=}` prints the name, and must go on printing the old one.
                label = spot.file.source[Span(field.span.start + 1, field.equals.end)]
                self.insert(spot.file, field.span.start, label.replace("{", "{{").replace("}", "}}"))
                self.splice(spot.file, field.equals, "" if field.has_format else "!r")

    @contextlib.contextmanager
    def contained(self, spot: Spot) -> Iterator[None]:
        try:
            yield
        except UnreadableError:
            self.leave(spot, "this could not be taken apart to edit it")

    def leave(self, spot: Spot, reason: str) -> None:
        located = next(each for each in spot.upwards() if not each.fstring and hasattr(each.node, "lineno"))
        start, end = located.span
        self.leave_at(spot.file, end - 1 if isinstance(located.node, ast.Attribute) else start, reason)

    def leave_at(self, file: Reading, offset: int, reason: str) -> None:
        self._left.setdefault((file.path, offset), reason)

    def refuse(self, spot: Spot, cause: str, cure: str) -> None:
        if not self.is_finishing:
            raise RlmError(f"{cause} ({where(spot)})", cure)

    def has_edits(self, file: Reading) -> bool:
        return bool(self._splices.get(file.path))

    def touches(self, file: Reading, span: Span) -> bool:
        return any(at.start < span.end and span.start < at.end for at, _ in self._splices.get(file.path, ()))

    def take(self, file: Reading, span: Span) -> str:
        """A part of a file with the edits that lie in it, which are then no longer pending."""
        splices = self._splices[file.path]
        inside = [
            (at, text) for at, text in splices if span.start <= at.start < span.end and span.start < at.end <= span.end
        ]
        for splice in inside:
            del splices[splice]
        return _spliced(file, span, inside)

    def finish(self) -> tuple[Snapshot, list[Undecided]]:
        side, texts, files = self.names.side, {}, {}
        for path in {*(path for path, splices in self._splices.items() if splices), *self.created}:
            file = self.names.file(path)
            texts[path] = _spliced(file, Span(0, len(file.source.text)), list(self._splices[path]))
            files[self.moved.get(path, path)] = self._checked(file, texts[path])
        undecided = {}
        for (path, offset), reason in sorted(self._left.items()):
            file = self.names.file(path)
            lines = Lines(texts.get(path, file.source.text))
            splices = self._splices[path]
            if not any(at.start <= offset < at.end and not text for at, text in splices):
                earlier = [(at, text) for at, text in splices if at.end <= offset]
                line = lines.line_at(len(_spliced(file, Span(0, offset), earlier)))
                place = Place(self.moved.get(path, path), line, lines.line(line).strip())
                undecided.setdefault(place, Undecided(place, reason))
        return side.with_moved(self.moved).with_files(files), list(undecided.values())

    def _checked(self, file: Reading, text: str) -> bytes:
        try:
            content = file.source.encoded(text)
        except UnicodeEncodeError as error:
            cause = f"{file.path} is in {error.encoding}, which cannot spell {error.object[error.start]!r}"
            raise RlmError(cause, "Convert the file to UTF-8 first.") from None
        before, python = self.names.texts.get(file.path, b""), self.names.change.python
        if is_python(file.path) and (now := _soundness(content, python)) < 2 and now < _soundness(before, python):
            raise RlmError(f"{file.path} would no longer compile", "Make this edit by hand, and run `rlm verify`.")
        return content


def where(spot: Spot) -> str:
    located = next(each for each in spot.upwards() if not each.fstring and hasattr(each.node, "lineno"))
    return f"{spot.file.path}:{spot.file.source.line_at(located.span.start)}"


def _spliced(file: Reading, span: Span, splices: list[tuple[Span, str]]) -> str:
    parts, done = [], span.start
    for at, text in sorted(splices, key=lambda splice: splice[0]):
        if at.start < done and at.end > at.start and text:
            place = f"{file.path}:{file.source.line_at(at.start)}"
            raise RlmError(f"Two edits collide at {place}", "Make this edit by hand, and run `rlm verify`.")
        parts += [file.source.text[done : at.start], text]
        done = max(done, at.end)
    return "".join([*parts, file.source.text[done : span.end]])


def _soundness(content: bytes, python: Path | None) -> int:
    """2 if it compiles, 1 if it only parses, perhaps by the project's newer Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(content, "edited", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError):
        return int(parse(content, python) is not None)
    return 2
