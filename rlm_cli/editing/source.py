"""A file's text, kept so that writing it back changes no byte."""

import io
import re
import tokenize
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

_BOM = b"\xef\xbb\xbf"
_LINE_END = re.compile(r"\r\n|\r|\n")


class Span(NamedTuple):
    """Offsets into a text."""

    start: int
    end: int


class UnreadableError(Exception):
    """A piece of a file that `ast` accepts could not be taken apart."""


class Lines:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def starts(self) -> list[int]:
        return [0, *(found.end() for found in _LINE_END.finditer(self.text))]

    @cached_property
    def newline(self) -> str:
        return found[0] if (found := _LINE_END.search(self.text)) else "\n"

    def start_of(self, line: int) -> int:
        return self.starts[line - 1] if line <= len(self.starts) else len(self.text)

    def line(self, number: int) -> str:
        return self.text[self.start_of(number) : self.start_of(number + 1)]

    def line_at(self, offset: int) -> int:
        return bisect_right(self.starts, offset)

    def offset(self, line: int, column: int) -> int:
        """`column` counts UTF-8 bytes, as `ast` does."""
        before = self.line(line).encode(errors="surrogateescape")[:column]
        return self.start_of(line) + len(before.decode(errors="surrogateescape"))

    def __getitem__(self, span: Span) -> str:
        return self.text[span.start : span.end]


class Source(Lines):
    def __init__(self, path: str, content: bytes, is_python: bool = False) -> None:
        self.path, self.is_python = path, is_python
        self._mark = _BOM if content.startswith(_BOM) else b""
        self._encoding = _encoding_of(content) if is_python and not self._mark else "utf-8"
        super().__init__(content.removeprefix(self._mark).decode(self._encoding, errors="surrogateescape"))

    def encoded(self, text: str) -> bytes:
        return self._mark + text.encode(self._encoding, errors="surrogateescape")

    def with_own_newlines(self, text: str) -> str:
        return _LINE_END.sub(self.newline, text)


def _encoding_of(content: bytes) -> str:
    try:
        return tokenize.detect_encoding(io.BytesIO(content).readline)[0]
    except SyntaxError:
        return "utf-8"
