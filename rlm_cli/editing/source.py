"""Holds a file's text so that writing it back changes no byte, and converts between offsets and lines."""

import ast
import codecs
import io
import re
import tokenize
from bisect import bisect_right
from collections import Counter
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

# These alone end a line for Python. `str.splitlines` would also break at a form feed.
_LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Span(NamedTuple):
    """The part of a text from one offset up to, but not including, another."""

    start: int
    end: int

    def holds(self, offset: int) -> bool:
        return self.start <= offset < self.end


class UneditableError(Exception):
    """A piece of code that `ast` accepts could not be taken apart to edit it."""


class Lines:
    """A text with its own line endings. Lines are numbered from 1."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __getitem__(self, span: Span) -> str:
        return self.text[span.start : span.end]

    @cached_property
    def starts(self) -> list[int]:
        return [0, *(found.end() for found in _LINE_END.finditer(self.text))]

    @cached_property
    def newline(self) -> str:
        """The ending that most lines have."""
        counts = Counter(_LINE_END.findall(self.text))
        return max(counts, key=counts.__getitem__, default="\n")

    def start_of(self, line: int) -> int:
        return self.starts[line - 1] if line <= len(self.starts) else len(self.text)

    def line(self, number: int) -> str:
        return self.text[self.start_of(number) : self.start_of(number + 1)]

    def line_at(self, offset: int) -> int:
        return bisect_right(self.starts, offset)

    def line_around(self, offset: int) -> Span:
        """The whole line that holds an offset, with its ending."""
        number = self.line_at(offset)
        return Span(self.start_of(number), self.start_of(number + 1))

    def offset(self, line: int, column: int) -> int:
        """The offset of a position as `ast` gives it, where the column counts UTF-8 bytes."""
        before = self.line(line).encode(errors="surrogateescape")[:column]
        return self.start_of(line) + len(before.decode(errors="surrogateescape"))

    def span_of(self, node: ast.AST) -> Span:
        at = vars(node)
        return Span(self.offset(at["lineno"], at["col_offset"]), self.offset(at["end_lineno"], at["end_col_offset"]))

    def with_own_newlines(self, text: str) -> str:
        return _LINE_END.sub(self.newline, text)

    def split(self) -> list[str]:
        """The lines without their endings, for edits that work on whole lines."""
        return [line.rstrip("\r\n") for line in _LINE.findall(self.text)]

    def joined(self, lines: list[str]) -> str:
        """The reverse of `split`, after edits. A line that stays keeps its ending, even in a text that mixes them."""
        old = _LINE_END.findall(self.text)
        endings = [self.newline] * len(lines)
        if len(set(old)) > 1:
            for was, now, size in SequenceMatcher(None, self.split(), lines).get_matching_blocks():
                endings[now : now + size] = [*old, self.newline][was : was + size]
        if lines and self.text and not self.text.endswith(("\r", "\n")):
            endings[-1] = ""
        return "".join(line + ending for line, ending in zip(lines, endings, strict=True))


class SourceText(Lines):
    """A file's text, which knows how to become that file's bytes again. A byte order mark is no part of the text."""

    def __init__(self, content: bytes, is_python: bool = False) -> None:
        self._content = content
        try:
            self.encoding = _encoding_of(content, is_python)
            text = content.decode(self.encoding, "surrogateescape" if is_python else "strict")
        except (LookupError, UnicodeError):
            # Any bytes can be read as Latin-1, and come back the same.
            self.encoding, text = "latin-1", content.decode("latin-1")
        super().__init__(text)

    def encoded(self, text: str) -> bytes:
        """An edited text as bytes. Raises UnicodeEncodeError if the file's encoding lacks a character."""
        if self._encode(self.text) == self._content:
            return self._encode(text)
        # A few encodings, such as cp932, have two spellings of one character. A line that stays keeps its own.
        kept = dict(zip(_LINE.findall(self.text), self._content.splitlines(keepends=True), strict=False))
        return b"".join(kept.get(line) or self._encode(line) for line in _LINE.findall(text))

    def _encode(self, text: str) -> bytes:
        return text.encode(self.encoding, "surrogateescape")


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _encoding_of(content: bytes, is_python: bool) -> str:
    if content.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    try:
        return tokenize.detect_encoding(io.BytesIO(content).readline)[0] if is_python else "utf-8"
    except SyntaxError:
        return "utf-8"
