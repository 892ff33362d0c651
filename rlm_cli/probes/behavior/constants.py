"""Collects the constants of a function, which are the likeliest values to matter to it."""

from __future__ import annotations

import inspect
import re
import types
from collections.abc import Iterator
from typing import Any

# Matches the names of inner functions, and the marks that instrumenting adds.
_NOT_DATA = re.compile(r"<locals>|\.py:")
_MOST_FUNCTIONS = 30


def constants_of(function: Any) -> list[Any]:
    """The constants in its code, in its defaults, in the globals that it names, and in the helpers that it calls."""
    found: list[Any] = []
    pending, seen = [(function, 0)], set()
    while pending and len(seen) < _MOST_FUNCTIONS:
        current, depth = pending.pop(0)
        current = inspect.unwrap(getattr(current, "__func__", getattr(current, "fget", current)))
        if not isinstance(current, types.FunctionType) or current in seen:
            continue
        seen.add(current)
        found += _scalars_in([*(current.__defaults__ or ()), *(current.__kwdefaults__ or {}).values()])
        holder = current.__globals__.get(current.__qualname__.rpartition(".")[0])
        codes = [current.__code__]
        for code in codes:
            codes += [item for item in code.co_consts if isinstance(item, types.CodeType)]
            data = [c for c in code.co_consts if c is not current.__doc__ and not _NOT_DATA.search(str(c)[:200])]
            found += _scalars_in(data, levels=4)
            for word in (word for word in code.co_names if not word.startswith("__")):
                value = current.__globals__.get(word, inspect.getattr_static(holder, word, None) if holder else None)
                found += _scalars_in(value)
                if depth < 2 and getattr(getattr(value, "__func__", value), "__module__", None) == current.__module__:
                    pending.append((value, depth + 1))
    return found


def _scalars_in(value: Any, levels: int = 3) -> Iterator[Any]:
    if type(value).__name__ == "Pattern" and type(value).__module__ == "re":
        value = value.pattern
    if type(value) in (int, float, str, bytes):
        if len(value) <= 200 if isinstance(value, (str, bytes)) else abs(value) < 2**200:
            yield value
    elif type(value) in (tuple, list, set, frozenset, dict) and levels:
        items = sorted(value, key=repr) if isinstance(value, (set, frozenset)) else value
        for item in [*items, *(value.values() if isinstance(value, dict) else ())][:60]:
            yield from _scalars_in(item, levels - 1)
