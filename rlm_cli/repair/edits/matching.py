"""Finds the one place that a SEARCH text means, and puts the REPLACE text there.

Three searches are tried in turn: for the same lines, for the same lines at any indentation and without blank ones, and
for the text as a part of a line. The first that finds anything decides, and it must find exactly one place.
"""

import re
from collections.abc import Callable
from difflib import SequenceMatcher

from rlm_cli.editing.source import indent_of
from rlm_cli.repair.edits.reply import EditError, Replacement, is_fence
from rlm_cli.results import some_of

_TAB = 4
_ALIKE = 0.6


class NoMatchError(EditError):
    """The SEARCH text is not in the file."""


def replaced(path: str, lines: list[str], edit: Replacement) -> list[str]:
    """A file's lines after the edit. An empty SEARCH text appends to them."""
    for old, new in [*edit.readings, *((_unfenced(old), _unfenced(new)) for old, new in edit.readings)]:
        if path.endswith(".py") and new and is_fence(new[0]) and is_fence(new[-1]):
            new = _unfenced(new)
        if not any(map(str.strip, old)):
            return [*lines, *new]
        if (result := _replaced(path, lines, *_trimmed(old, new))) is not None:
            return result
    raise NoMatchError(f"The SEARCH lines are not in {path}, so nothing was applied.{_nearest(lines, edit.search)}")


def width_of(line: str) -> int:
    """The width of a line's indentation, in columns."""
    return len(indent_of(line).expandtabs(_TAB))


def indented(line: str, width: int, with_tabs: bool) -> str:
    width = max(0, width)
    lead = "\t" * (width // _TAB) + " " * (width % _TAB) if with_tabs else " " * width
    return lead + line.lstrip() if line.strip() else ""


def uses_tabs(lines: list[str]) -> bool:
    return sum(line.startswith("\t") for line in lines) > sum(line.startswith(" ") for line in lines)


def _replaced(path: str, lines: list[str], old: list[str], new: list[str]) -> list[str] | None:
    if span := _only(path, _spans(lines, old, str.rstrip, with_blanks=True)):
        # The same words at another depth may be the ones that were meant.
        others = _spans(lines, old, str.strip, with_blanks=True) if not any(map(width_of, old)) else [span]
        _only(path, others)
        return [*lines[: span[0]], *new, *lines[span[1] :]]
    if span := _only(path, _spans(lines, old, str.strip, with_blanks=False)):
        return [*lines[: span[0]], *_realigned(new, old, lines[span[0] : span[1]], uses_tabs(lines)), *lines[span[1] :]]
    text, part = "\n".join(lines), "\n".join(old).strip()
    whole_words = r"(?<!\w)" * part[0].isidentifier() + re.escape(part) + r"(?!\w)" * part[-1].isalnum()
    found = list(re.finditer(whole_words, text))
    if _only(path, [(text.count("\n", 0, match.start()), 0) for match in found]):
        return (text[: found[0].start()] + "\n".join(new).strip() + text[found[0].end() :]).split("\n")
    return None


def _spans(lines: list[str], old: list[str], plain: Callable[[str], str], with_blanks: bool) -> list[tuple[int, int]]:
    numbers = [number for number, line in enumerate(lines) if with_blanks or line.strip()]
    have, want = [plain(lines[n]) for n in numbers], [plain(line) for line in old if with_blanks or line.strip()]
    starts = (at for at, line in enumerate(have) if line == want[0] and have[at : at + len(want)] == want)
    return [(numbers[at], numbers[at + len(want) - 1] + 1) for at in starts]


def _only(path: str, spans: list[tuple[int, int]]) -> tuple[int, int] | None:
    if len(spans) > 1:
        lines = some_of([str(first + 1) for first, _ in spans], 5)
        raise EditError(
            f"The SEARCH text is ambiguous: it matches {len(spans)} places in {path} (lines {lines}), so nothing was "
            "applied. Quote enough lines to match one."
        )
    return spans[0] if spans else None


def _realigned(new: list[str], old: list[str], actual: list[str], with_tabs: bool) -> list[str]:
    """Indent the new lines as the file does. Depths that the SEARCH text lacks keep their distance from the nearest."""
    said, real = ([width_of(line) for line in side if line.strip()] for side in (old, actual))
    depths = dict(reversed(list(zip(said, real, strict=True))))
    first = next((width_of(line) for line in new if line.strip()), 0)
    if first == real[0] != said[0]:  # Only the SEARCH half drifted.
        depths = {first: first}
    low, high = min(depths), max(depths)
    scale = (depths[high] - depths[low]) / (high - low) if depths[high] > depths[low] else 1

    def depth(line: str) -> int:
        near = max((known for known in depths if known <= width_of(line)), default=low)
        return depths[near] + round((width_of(line) - near) * scale)

    return [indented(line, depth(line), with_tabs) for line in new]


def _trimmed(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """Drop the blank lines around the SEARCH text, and as many around the REPLACE text."""
    old, new = list(old), list(new)
    for end in (0, -1):
        while not old[end].strip():
            old.pop(end)
            if new and not new[end].strip():
                new.pop(end)
    return old, new


def _unfenced(lines: list[str]) -> list[str]:
    return [line for at, line in enumerate(lines) if not (is_fence(line) and at in (0, len(lines) - 1))]


def _nearest(lines: list[str], old: list[str]) -> str:
    """A sentence for the model that quotes the lines most like its SEARCH text. Empty if none is alike."""
    matcher = SequenceMatcher(None, b=max((line.strip() for line in old), key=len)[:200])

    def likeness(line: str) -> float:
        matcher.set_seq1(line.strip()[:200])
        return matcher.ratio() if matcher.quick_ratio() >= _ALIKE else 0

    best = max(range(len(lines)), key=lambda at: likeness(lines[at]), default=None)
    if best is None or likeness(lines[best]) < _ALIKE:
        return ""
    return " The nearest lines are:\n" + "\n".join(lines[max(0, best - len(old) + 1) : best + len(old)][:30])
