"""This module lays text out for a terminal of some width, and escapes all that it is given."""

import textwrap

from rich.text import Text

from rlm_cli.report.escaping import plain, shortened

_NARROWEST = 30


class Page:
    """Builds styled text, line by line. A style is one of rich's, such as "bold red"."""

    def __init__(self, width: int) -> None:
        self.text = Text()
        self._width = max(width, _NARROWEST)

    def line(self, *parts: tuple[str, str]) -> None:
        """Add parts, each a text and its style, as one unwrapped line that can be clicked or copied."""
        for words, style in parts:
            self.text.append(plain(words), style)
        self.text.append("\n")

    def paragraph(
        self, words: str, indent: int, style: str = "", most: int | None = None, lead: tuple[str, str] = ("", "")
    ) -> None:
        """Add wrapped text of at most `most` lines. `lead` is a text and its style for the first line's margin."""
        lines = textwrap.wrap(plain(words), self._width - indent, break_on_hyphens=False, break_long_words=bool(most))
        if most and len(lines) > most:
            lines = [*lines[: most - 1], self.cut(" ".join(lines[most - 1 :]), indent)]
        for number, line in enumerate(lines):
            self.line((("" if number else lead[0]).ljust(indent), "" if number else lead[1]), (line, style))

    def note(self, words: str) -> None:
        self.paragraph(words, 6, lead=("Note:", "bold"))

    def source(self, code: str, indent: int) -> None:
        if code:
            self.line((" " * indent + "| ", "dim"), (self.cut(plain(code), indent + 2), ""))

    def room(self, indent: int) -> int:
        return self._width - indent

    def fits(self, words: str, indent: int) -> bool:
        return len(words) + indent <= self._width

    def cut(self, words: str, indent: int) -> str:
        return shortened(words, self.room(indent))
