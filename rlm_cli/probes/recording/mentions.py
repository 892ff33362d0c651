"""Finds the names that the project's code mentions, which tell what state a test can read."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from types import CodeType

# Holds the names in code whose calls are not counted, which any test may have run.
ANYWHERE = ""
_open = open


def by_function(modules: Iterable[CodeType], counter: str) -> dict[str, set[str]]:
    """The names and strings in each counted function, by its key. `counter` is what the counting statement names."""
    found: dict[str, set[str]] = defaultdict(set)
    pending = [(code, ANYWHERE) for code in modules]
    while pending:
        code, key = pending.pop()
        texts = [value for value in code.co_consts if type(value) is str]
        if counter in code.co_names:
            key = next((text for text in texts if re.fullmatch(r".*\.py:\d+", text)), key)
        # The body of a module or a class has run before any test.
        if key or code.co_name == "<lambda>":
            found[key].update(code.co_names, filter(str.isidentifier, texts), [code.co_name])
        pending += [(value, key) for value in code.co_consts if type(value) is CodeType]
    return found


@cache
def in_file(path: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", _text(path)))


def quoted_in(path: str) -> set[str]:
    return set(re.findall(r"""["'](\w+)["']""", _text(path)))


def imported_by(path: str) -> set[str]:
    """The modules that a file imports, along with some names that are no modules."""
    found = set()
    for package, names in re.findall(r"(?m)^\s*(?:from\s+([\w.]+)\s+)?import\s+(\([^)]*|.*)", _text(path)):
        found.add(package)
        found.update(f"{package}.{name}" if package else name for name in re.findall(r"[\w.]+", names))
    return found


def _text(path: str) -> str:
    try:
        with _open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""
