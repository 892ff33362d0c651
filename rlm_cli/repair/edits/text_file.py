"""A file as lines of text, which go back into its own encoding and line endings."""

import codecs
import io
import re
import tokenize
from collections import Counter
from difflib import SequenceMatcher

from rlm_cli.git.paths import is_python
from rlm_cli.repair.edits.reply import EditError

_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")


class TextFile:
    def __init__(self, path: str, source: bytes) -> None:
        if b"\0" in source:
            raise EditError(f"{path} is not a text file, so it cannot be edited.")
        self._path = path
        self._encoding = _encoding(path, source)
        self._old = [pair for pair in _LINE.findall(source.decode(self._encoding, "surrogateescape")) if any(pair)]
        self.lines: list[str] = [line for line, _ in self._old]

    def encoded(self, lines: list[str]) -> bytes:
        """A line that stays keeps its own ending, even in a file that mixes them."""
        kinds = Counter(ending for _, ending in self._old if ending)
        usual = max(kinds, key=kinds.__getitem__, default="\n")
        endings = [usual] * len(lines)
        if len(kinds) > 1:
            for old, new, size in SequenceMatcher(None, self.lines, lines).get_matching_blocks():
                endings[new : new + size] = [ending or usual for _, ending in self._old[old : old + size]]
        if lines and self._old and not self._old[-1][1]:
            endings[-1] = ""
        try:
            return "".join(map(str.__add__, lines, endings)).encode(self._encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            character = ascii(error.object[error.start])
            raise EditError(f"{self._path} is in {self._encoding}, which lacks {character}. Use an escape.") from None


def _encoding(path: str, source: bytes) -> str:
    try:
        if is_python(path):
            return tokenize.detect_encoding(io.BytesIO(source).readline)[0]
        source.decode()
    except (SyntaxError, UnicodeDecodeError):
        return "latin-1"
    return "utf-8-sig" if source.startswith(codecs.BOM_UTF8) else "utf-8"
