"""The comments that steer pyright: `# type: ignore`, and all that start with `# pyright:`.

This module is a `CheckerComments`, which says what each public function is for.
"""

import re

from rlm_cli.analysis.syntax import comments_in, source_lines

_SILENCES = re.compile(r"#\s*(type:\s*ignore\b|pyright:(?!\s*strict\s*$))")


def steer(source: bytes) -> bool:
    return bool(re.search(rb"(?m)^[ \t]*#\s*(pyright:|type:\s*ignore)", source))


def set_rules(source: bytes) -> bool:
    return bool(re.search(rb"(?m)^[ \t]*#\s*pyright:", source))


def silencing_lines(source: bytes) -> list[int]:
    found = comments_in(source) if b"ignore" in source or b"pyright" in source else []
    return [line for line, _, text in found if _SILENCES.search(text)]


def unsilenced(source: bytes, other_version: bytes) -> bytes:
    lines, alone, shared = source.splitlines(keepends=True), _on_their_own_lines(source), _file_wide(other_version)
    for line in silencing_lines(source):
        if alone.get(line) not in shared:
            kept = b"pyright: strict #" if "strict" in alone.get(line, "") else b"-"
            lines[line - 1] = re.sub(rb"(#\s*)(type:(?=\s*ignore)|pyright:)", rb"\1" + kept, lines[line - 1])
    return b"".join(lines)


def lost_strictness(before: bytes, after: bytes) -> bytes:
    was_strict, is_strict = (re.search(rb"(?m)^#\s*pyright:\s*strict\b", source) for source in (before, after))
    return b"\n# pyright: strict\n" if was_strict and not is_strict else b""


def _on_their_own_lines(source: bytes) -> dict[int, str]:
    lines = source_lines(source)
    return {line: text for line, column, text in comments_in(source) if not lines[line - 1][:column].strip()}


def _file_wide(source: bytes) -> set[str]:
    """Collect the comments that hold for a whole file: any above all code, and `# pyright:` on a line of its own."""
    lines = source_lines(source)
    first = next((number for number, line in enumerate(lines, 1) if line.strip()[:1] not in ("", "#")), len(lines))
    return {text for line, text in _on_their_own_lines(source).items() if line <= first or "pyright" in text}
