"""Gathers a codemod's edits to one snapshot, and the places that it leaves for the user, and then makes the result."""

import ast
import contextlib
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple, NoReturn

from rlm_cli.analysis.syntax import parse
from rlm_cli.codemods.libraries import Libraries
from rlm_cli.codemods.names import Names
from rlm_cli.codemods.operations import NotMechanicalError, Undecided
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode
from rlm_cli.editing.imports import ImportEdits, ImportedName, ImportStatement
from rlm_cli.editing.source import Lines, Span, UneditableError
from rlm_cli.editing.splices import EDIT_BY_HAND, Splices
from rlm_cli.errors import RlmError
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.keys import redacted
from rlm_cli.results import Place
from rlm_cli.session.run import Run

CHOOSE_ANOTHER = "Choose another name."
_UNEDITABLE = "this could not be taken apart to edit it"
# A minified file may be all one line.
_MOST_QUOTED = 200
# With more mentions than this that look like an ordinary word, one entry stands for them all.
_MOST_ORDINARY = 10
_TRAILING_GAP = re.compile(r"(\r?\n)(?:\r?\n)+\Z")


class _LeftPlace(NamedTuple):
    file: ParsedFile
    offset: int
    reason: str
    # The old name, if here it looks like an ordinary word and not like a use.
    ordinary_word: str


class Draft:
    """The pending edits of one operation. Offsets and nodes are those of the snapshot as it was."""

    def __init__(self, names: Names, run: Run, is_finishing: bool = False) -> None:
        """When finishing, the user has made part of the edit: the new name is in use, and it is too late to refuse."""
        self.names, self.run, self.is_finishing = names, run, is_finishing
        self.libraries = Libraries(names, run)
        self.moved: dict[str, str] = {}
        self.created: set[str] = set()
        # The package in which each moved module will be, for spelling its relative imports.
        self.new_packages: dict[ParsedFile, str] = {}
        # The identifiers that were renamed, by their old name.
        self.respelled: dict[str, list[ScopedNode]] = defaultdict(list)
        # Places outside the snapshot's own files that the user should look at, each with the reason.
        self.listed: dict[Place, str] = {}
        # The parts of files that a move carries away, each with the file that receives it.
        self.carried: dict[tuple[ParsedFile, Span], ParsedFile] = {}
        self.removed: set[str] = set()
        # Code that the edits delete. The imports that only it needed go too.
        self.dropped_code: list[ScopedNode] = []
        # The parts of that code which are written out again, and the globals that newly written code uses.
        self.kept_code: list[ScopedNode] = []
        self.kept_names: set[tuple[ParsedFile, str]] = set()
        # The findings that the request itself asks for, in the form that `--accept` takes.
        self.expected: list[str] = []
        # The names of the functions whose parameters change.
        self.signatures: list[str] = []
        # What was found to hold of the uses, for an operation that brings no new name.
        self.checked = ""
        self._splices: dict[ParsedFile, Splices] = {}
        self._imports: dict[ParsedFile, ImportEdits] = {}
        self._left: list[_LeftPlace] = []

    def splices(self, file: ParsedFile) -> Splices:
        return self._splices.setdefault(file, Splices(file.source, file.path))

    def touches(self, spot: ScopedNode) -> bool:
        return self.splices(spot.file).touches(spot.span)

    def respell(self, spot: ScopedNode, old: str, new: str) -> None:
        """Rename the identifier that a node spells."""
        self.respelled[old].append(spot)
        with self.leaving_if_uneditable(spot):
            self.replace(spot, new, spot.word(old))

    def replace(self, spot: ScopedNode, text: str, span: Span | None = None) -> None:
        """Replace a node, or a part of one."""
        splices, span = self.splices(spot.file), span or spot.span
        splices.replace(span, text)
        for outer in spot.upwards() if spot.fstring else ():
            field = spot.fstring and isinstance(outer.node, ast.FormattedValue) and spot.fstring.fields[outer.node]
            if field and field.equals and span.start < field.equals.start:
                # `{name=}` prints the name, and must go on printing the old one.
                label = spot.file.source[Span(field.span.start + 1, field.equals.end)]
                splices.insert(field.span.start, label.replace("{", "{{").replace("}", "}}"))
                splices.replace(field.equals, "" if field.has_format else "!r")

    def imports(self, file: ParsedFile) -> ImportEdits:
        """The edits to a file's imports. They are held back until `write_imports`."""
        return self._imports.setdefault(file, ImportEdits(self.splices(file), file.tree, self.names.is_module))

    def add_import(self, file: ParsedFile, name: ImportedName) -> None:
        self.imports(file).add(name.written_in(self.package_of(file)))

    def replace_import(self, alias: ScopedNode, *names: ImportedName) -> None:
        """Put these names in the place of one name of an import. With none, it is dropped."""
        statement, package = alias.statement, self.package_of(alias.file)
        place = ImportStatement(statement.node, statement.span, statement.above)
        self.imports(alias.file).replace(place, alias.node, *(name.written_in(package) for name in names))

    def write_imports(self) -> None:
        for file, edits in self._imports.items():
            for statement in edits.write():
                self.leave_at(file, statement.span.start, _UNEDITABLE)
        self._imports.clear()

    def package_of(self, file: ParsedFile) -> str:
        return self.new_packages.get(file, file.package)

    @contextlib.contextmanager
    def leaving_if_uneditable(self, spot: ScopedNode) -> Iterator[None]:
        try:
            yield
        except UneditableError:
            self.leave(spot, _UNEDITABLE)

    @contextlib.contextmanager
    def giving_up_if_uneditable(self, spot: ScopedNode) -> Iterator[None]:
        try:
            yield
        except UneditableError:
            self.give_up(spot, _UNEDITABLE)

    def give_up(self, spot: ScopedNode, cause: str) -> NoReturn:
        """Refuse a sound request that takes more than a mechanical edit."""
        raise NotMechanicalError(f"{cause} ({spot.where})", EDIT_BY_HAND)

    def leave(self, spot: ScopedNode, reason: str, ordinary_word: str = "") -> None:
        """List a node for the user to look at."""
        start, end = spot.located.span
        offset = end - 1 if isinstance(spot.located.node, ast.Attribute) else start
        self.leave_at(spot.file, offset, reason, ordinary_word)

    def leave_at(self, file: ParsedFile, offset: int, reason: str, ordinary_word: str = "") -> None:
        self._left.append(_LeftPlace(file, offset, reason, ordinary_word))

    def refuse(self, spot: ScopedNode, cause: str, cure: str) -> None:
        if not self.is_finishing:
            raise RlmError(f"{cause} ({spot.where})", cure)

    def refuse_or_leave(self, spot: ScopedNode, cause: str, cure: str) -> None:
        """Refuse, or list the place if it is too late for that. This is for dangers that finishing shares."""
        self.refuse(spot, cause, cure)
        self.leave(spot, cause)

    def finish(self) -> tuple[Snapshot, list[Undecided]]:
        """The edited snapshot, and the places in it that are left for the user."""
        edited = {file for file, splices in self._splices.items() if not splices.is_empty}
        texts = {file: Lines(self._edited_text(file)) for file in {*edited, *map(self.names.file, self.created)}}
        kept = (file for file in texts if file.path not in self.removed)
        files = {self.moved.get(file.path, file.path): self._encoded(file, texts[file].text) for file in kept}
        result = self.names.side.with_moved(self.moved).with_files({**files, **dict.fromkeys(self.removed)})
        return result, self._undecided(texts)

    def _edited_text(self, file: ParsedFile) -> str:
        """A new import leaves a gap for the code below it, which a move may have taken away."""
        text = self.splices(file).result()
        return text if _TRAILING_GAP.search(file.source.text) else _TRAILING_GAP.sub(r"\1", text)

    def _undecided(self, texts: dict[ParsedFile, Lines]) -> list[Undecided]:
        """Likely uses come first, and code before other text, since a report shows only the start of a long list."""
        places: dict[Place, _LeftPlace] = {}
        for left in sorted(self._left, key=lambda x: (x.ordinary_word, not x.file.is_python, x.file.path, x.offset)):
            if place := self._place_in_result(left.file, left.offset, texts):
                places.setdefault(place, left)
        reasons, counts = {}, Counter(left.ordinary_word for left in places.values())
        for place, left in places.items():
            if not (word := left.ordinary_word) or counts[word] <= _MOST_ORDINARY:
                reasons[place] = left.reason
            elif (summary := _summary(word, counts[word])) not in reasons.values():
                reasons[place] = summary
        return [Undecided(self._quotable(place), reason) for place, reason in (reasons | self.listed).items()]

    def _place_in_result(self, file: ParsedFile, offset: int, texts: dict[ParsedFile, Lines]) -> Place | None:
        """Where an offset is once the edits are made, or None if they delete it."""
        for (origin, span), destination in self.carried.items():
            if origin is file and span.holds(offset):
                lines = [line.strip() for line in texts[destination].split()]
                (line,) = get_close_matches(file.source[file.source.line_around(offset)].strip(), lines, 1, 0)
                return Place(destination.path, lines.index(line) + 1, line)
        if file.path in self.removed or (new_offset := self.splices(file).new_offset(offset)) is None:
            return None
        text = texts.get(file, file.source)
        number = text.line_at(new_offset)
        return Place(self.moved.get(file.path, file.path), number, text.line(number).strip())

    def _quotable(self, place: Place) -> Place:
        source = redacted(place.source, self.run.project.environment)[:_MOST_QUOTED]
        return replace(place, source=source.encode(errors="replace").decode())

    def _encoded(self, file: ParsedFile, text: str) -> bytes:
        """A file's new bytes. Raises RlmError if the edits broke it."""
        try:
            content = file.source.encoded(text)
        except UnicodeEncodeError as error:
            cause = f"{file.path} is in {file.source.encoding}, which cannot spell {error.object[error.start]!r}"
            raise RlmError(cause, "Convert the file to UTF-8 first.") from None
        if file.is_python and not _compiles(content):
            # Syntax that only the project's newer Python knows can be parsed, but not compiled.
            before, python = self.names.side.read(file.path) or b"", self.names.change.python
            if _compiles(before) or (parse(before, python) and not parse(content, python)):
                raise RlmError(f"{file.path} would no longer compile", EDIT_BY_HAND)
        return content


def _summary(word: str, count: int) -> str:
    seen = f"here and in {count - 1:,} more places, {word} looks like an ordinary word or another object's attribute"
    return f"{seen}; `git grep -w {word}` shows them"


def _compiles(content: bytes) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(content, "edited", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError):
        return False
    return True
