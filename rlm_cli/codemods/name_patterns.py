"""Finds source text that builds or matches a name from a part of it, as `"visit_" + kind` does for `visit_Call`."""

import re
from collections.abc import Iterator

# Each form gives the fixed start, the fixed end, or both.
_FORMS = (
    r"""['"](?P<start>\w*)(?:%s|%\(\w+\)s|\{[^{}\n]*\})(?P<end>\w*)['"]""",
    r"""['"](?P<start>\w+)(?:(?<=_)['"]|['"]\s*\+)""",
    r"""\+\s*['"](?P<end>\w+)['"]""",
    r"""startswith\(\(?['"](?P<start>\w+)['"]""",
    r"""endswith\(\(?['"](?P<end>\w+)['"]""",
)
_PATTERNS = tuple(map(re.compile, _FORMS))
_SEGMENT = re.compile(r"[A-Z]?[^\W_A-Z]+|[A-Z]+")


def may_hold_pattern(content: bytes, name: str) -> bool:
    """A quick test that rules out most files before they are decoded and searched."""
    segments = list(_SEGMENT.finditer(name))
    if len(segments) < 2:
        return False
    start, end = name[: segments[0].end()].encode(), name[segments[-1].start() :].encode()
    return any(quote + start in content or end + quote in content for quote in (b"'", b'"'))


def patterns_for(text: str, name: str) -> Iterator[re.Match[str]]:
    """The string literals in `text` that would give `name` if whole words were filled in."""
    for found in (found for pattern in _PATTERNS for found in pattern.finditer(text)):
        start, end = (found.groupdict().get(part) or "" for part in ("start", "end"))
        fits = name.startswith(start) and name.endswith(end) and len(start + end) < len(name)
        if fits and (start + end).strip("_") and all(_is_seam(name, at) for at in (len(start), len(name) - len(end))):
            yield found


def _is_seam(name: str, at: int) -> bool:
    return at in (0, len(name)) or "_" in name[at - 1 : at + 1] or name[at].isupper()
