"""Edits to one side, gathered and then made at once. All that is not edited stays byte for byte."""

import ast
import contextlib
import warnings
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from rlm_cli.analysis.syntax import parse
from rlm_cli.codemods.names import Names
from rlm_cli.codemods.outcome import Undecided
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode
from rlm_cli.editing.source import Lines, Span, UnreadableError
from rlm_cli.errors import RlmError
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.keys import redacted
from rlm_cli.results import Place

# A minified file may be all one line.
_MOST_QUOTED = 200


class Draft:
    def __init__(self, names: Names, is_finishing: bool = False) -> None:
        """When finishing, the user has made part of the edit, so the new name is in use already."""
        self.names = names
        self.is_finishing = is_finishing
        self.moved: dict[str, str] = {}
        self.created: set[str] = set()
        # The identifiers that were renamed, by their old name.
        self.respelled: dict[str, list[ScopedNode]] = defaultdict(list)
        # Places outside the tree's own files that the user should look at, each with the reason.
        self.listed: dict[Place, str] = {}
        # The parts of files that a move carries away, and the file that receives them.
        self.carried: list[tuple[ParsedFile, Span]] = []
        self.carried_to: ParsedFile | None = None
        self._splices: dict[str, dict[tuple[Span, str], None]] = defaultdict(dict)
        self._left: dict[tuple[str, int], str] = {}

    def splice(self, file: ParsedFile, span: Span, text: str) -> None:
        if file.source[span] != text:
            self._splices[file.path][span, text] = None

    def insert(self, file: ParsedFile, offset: int, text: str) -> None:
        self.splice(file, Span(offset, offset), file.source.with_own_newlines(text))

    def respell(self, spot: ScopedNode, old: str, new: str) -> None:
        self.respelled[old].append(spot)
        with self.contained(spot):
            self.replace(spot, spot.word(old), new)

    def replace(self, spot: ScopedNode, span: Span, text: str) -> None:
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
    def contained(self, spot: ScopedNode) -> Iterator[None]:
        try:
            yield
        except UnreadableError:
            self.leave(spot, "this could not be taken apart to edit it")

    def leave(self, spot: ScopedNode, reason: str) -> None:
        located = next(each for each in spot.upwards() if not each.fstring and hasattr(each.node, "lineno"))
        start, end = located.span
        self.leave_at(spot.file, end - 1 if isinstance(located.node, ast.Attribute) else start, reason)

    def leave_at(self, file: ParsedFile, offset: int, reason: str) -> None:
        self._left.setdefault((file.path, offset), reason)

    def refuse(self, spot: ScopedNode, cause: str, cure: str) -> None:
        if not self.is_finishing:
            raise RlmError(f"{cause} ({where(spot)})", cure)

    def refuse_or_leave(self, spot: ScopedNode, cause: str, cure: str) -> None:
        """For a danger that is no smaller when the user began the edit, though it is then too late to refuse."""
        self.refuse(spot, cause, cure)
        self.leave(spot, cause)

    def has_edits(self, file: ParsedFile) -> bool:
        return bool(self._splices.get(file.path))

    def touches(self, file: ParsedFile, span: Span) -> bool:
        return any(at.start < span.end and span.start < at.end for at, _ in self._splices.get(file.path, ()))

    def take(self, file: ParsedFile, span: Span) -> str:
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
        undecided: dict[Place, str] = {}
        # Code comes first, since the report shows only the start of a long list.
        for path, offset in sorted(self._left, key=lambda left: (not self.names.is_code(left[0]), left)):
            if place := self._place_in_result(self.names.file(path), offset, texts):
                undecided.setdefault(place, self._left[path, offset])
        listed = [Undecided(_quotable(place), reason) for place, reason in (undecided | self.listed).items()]
        return side.with_moved(self.moved).with_files(files), listed

    def _place_in_result(self, file: ParsedFile, offset: int, texts: dict[str, str]) -> Place | None:
        """Where an offset is once the edits are made, or None if they delete it."""
        if self.carried_to and any(other is file and start <= offset < end for other, (start, end) in self.carried):
            lines = [line.strip() for line in texts[self.carried_to.path].split("\n")]
            (line,) = get_close_matches(file.source.line(file.source.line_at(offset)).strip(), lines, 1, 0)
            return Place(self.carried_to.path, lines.index(line) + 1, line)
        splices = self._splices[file.path]
        if any(at.start <= offset < at.end and not text for at, text in splices):
            return None
        edited = Lines(texts[file.path]) if file.path in texts else file.source
        earlier = [(at, text) for at, text in splices if at.end <= offset]
        number = edited.line_at(len(_spliced(file, Span(0, offset), earlier)))
        return Place(self.moved.get(file.path, file.path), number, edited.line(number).strip())

    def _checked(self, file: ParsedFile, text: str) -> bytes:
        try:
            content = file.source.encoded(text)
        except UnicodeEncodeError as error:
            cause = f"{file.path} is in {error.encoding}, which cannot spell {error.object[error.start]!r}"
            raise RlmError(cause, "Convert the file to UTF-8 first.") from None
        before, python = self.names.texts.get(file.path, b""), self.names.change.python
        if file.is_python and (now := _soundness(content, python)) < 2 and now < _soundness(before, python):
            raise RlmError(f"{file.path} would no longer compile", "Make this edit by hand, and run `rlm verify`.")
        return content


def where(spot: ScopedNode) -> str:
    located = next(each for each in spot.upwards() if not each.fstring and hasattr(each.node, "lineno"))
    return f"{spot.file.path}:{spot.file.source.line_at(located.span.start)}"


def _quotable(place: Place) -> Place:
    source = redacted(place.source)[:_MOST_QUOTED]
    return Place(place.path, place.line, source.encode(errors="replace").decode())


def _spliced(file: ParsedFile, span: Span, splices: list[tuple[Span, str]]) -> str:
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
