"""Matches wordings such as `(rename|call) {target} [to] {new}` against tokens, in every way that they can be matched.

Square brackets mark what may be left out, and a `*` after them lets it repeat. A name in braces is a slot, which a
function reads. In `{name:other}` it is read by another slot's function. Anything else is a word.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from rlm_cli.codemods.wording.tokens import Tokens

# Gives each value that can be read from a position, with the position after it.
Slot = Callable[[Tokens, int], Iterator[tuple[Any, int]]]
Found = dict[str, Any]
# A word or a slot, or else alternatives with the mark that closed them.
_Part = str | tuple[tuple[tuple["_Part", ...], ...], str]


def matches(
    wording: str, tokens: Tokens, at: int, slots: Mapping[str, Slot] | None = None
) -> Iterator[tuple[Found, int]]:
    """Each way to match from a position, as the values of the slots and the position after it."""

    def sequence(parts: tuple[_Part, ...], at: int, found: Found) -> Iterator[tuple[Found, int]]:
        if not parts:
            yield found, at
        elif not isinstance(part := parts[0], str):
            alternatives, mark = part
            for alternative in alternatives:
                for more, end in sequence(alternative, at, found):
                    yield from sequence(parts[not (mark == "]*" and end > at) :], end, more)
            if mark != ")":
                yield from sequence(parts[1:], at, found)
        elif part.startswith("{") and at < len(tokens):
            name, _, reader = part[1:-1].partition(":")
            for value, end in (slots or {})[reader or name](tokens, at):
                yield from sequence(parts[1:], end, {**found, name: value})
        elif tokens.word(at) == part.removeprefix("\\"):
            yield from sequence(parts[1:], at + 1, found)

    return sequence((_compiled(wording),), at, {})


def ends(wording: str, tokens: Tokens, at: int) -> list[int]:
    """Where a wording with no slots can end, the furthest first."""
    return sorted({end for _, end in matches(wording, tokens, at)}, reverse=True)


@cache
def _compiled(wording: str) -> _Part:
    pieces = iter(re.findall(r"\\.|\]\*|[()\[\]|]|[^\s()\[\]|]+", wording))

    def group() -> _Part:
        alternatives: list[list[_Part]] = [[]]
        while (piece := next(pieces, ")")) not in (")", "]", "]*"):
            if piece == "|":
                alternatives.append([])
            else:
                alternatives[-1].append(group() if piece in ("(", "[") else piece)
        return tuple(map(tuple, alternatives)), piece

    return group()
