"""Making a witness as small as it will go."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Iterator
from typing import Any

from .recipes import Node, Path, call, const, is_member_access, keeping, labels_of, replaced, walk


def shrink(
    case: Node, still_shows: Callable[[Node], bool], parameters_of: Callable[[str], Collection[str]], seconds: float
) -> Node:
    deadline, tried = time.monotonic() + seconds, {repr(case)}
    has_shrunk = True
    while has_shrunk:
        has_shrunk, index = False, 0
        while index < len(sites := list(_sites(case, ()))):
            path, node = sites[index]
            for smaller in _constructed(node, parameters_of) if node[0] == "then" else _smaller(node):
                candidate = replaced(case, path, smaller)
                if time.monotonic() > deadline:
                    return case
                if (key := repr(candidate)) not in tried and (tried.add(key) or still_shows(candidate)):
                    case, has_shrunk = candidate, True
                    break
            else:
                index += 1
    return case


def _sites(node: Node, path: Path) -> Iterator[tuple[Path, Node]]:
    """An object's recorded state stays whole: a smaller one might be a state that it cannot be in."""
    yield path, node
    for index, child in enumerate(node[2] if node[0] != "then" else ()):
        if not (index == 2 and is_member_access(node)):
            yield from _sites(child, (*path, index))


def _constructed(node: Node, parameters_of: Callable[[str], Collection[str]]) -> Iterator[Node]:
    """In place of an object's recorded state, a call of its class with the parts that the constructor takes."""
    (tag, number, made), fill = node[2][0], node[2][1]
    if tag != "bind" or made[0][0] != "call" or fill[0] != "fill" or made[0][2][-1][0] != "name":
        return
    kind = made[0][2][-1]
    taken = parameters_of(kind[1])
    parts = {member.lstrip("_"): value for member, value in zip(fill[1], fill[2][1:]) if member.lstrip("_") in taken}
    unshared = {member: value for member, value in parts.items() if all(part[0] != "ref" for _, part in walk(value))}
    plain = {member: value for member, value in parts.items() if value[0] == "const"}
    yield from (("bind", number, (call(kind, **keywords),)) for keywords in ({}, plain, unshared, parts))


def _smaller(node: Node) -> Iterator[Node]:
    tag, detail, children = node
    if tag == "const":
        yield from map(const, _simpler(detail))
    elif tag in ("list", "set", "frozenset", "steps"):
        yield from ((tag, detail, rest) for rest in _shorter(children) if rest or tag != "steps")
    elif tag == "dict":
        pairs = tuple(zip(children[::2], children[1::2]))
        yield from ((tag, detail, tuple(part for pair in rest for part in pair)) for rest in _shorter(pairs))
    elif tag in ("call", "entry") and children[0][1] != "types:SimpleNamespace":
        labels = labels_of(node)
        if sum(map(bool, labels)) > 2:
            yield keeping(node, (index for index, label in enumerate(labels) if not label))
        for index, label in enumerate(labels):
            # Without one in the middle, the others would fill the wrong parameters.
            if label or "" not in labels[index + 1 :]:
                yield keeping(node, (other for other in range(len(labels)) if other != index))


def _shorter(whole: Any) -> Iterator[Any]:
    size = len(whole)
    while size:
        yield from (whole[:start] + whole[start + size :] for start in range(0, len(whole), size))
        size //= 2


def _simpler(value: Any) -> Iterator[Any]:
    if type(value) is bool:
        yield from [False] if value else []
    elif type(value) is int:
        yield from (small for small in (0, 1, 2, -1, -value) if (abs(small), small < 0) < (abs(value), value < 0))
        step = abs(value) // 2
        while step:
            yield value - step if value > 0 else value + step
            step //= 2
    elif type(value) is float:
        rounded = [round(value, digits) for digits in range(3)] if math.isfinite(value) else []
        yield from (
            plain for plain in (0.0, 1.0, *rounded) if (len(repr(plain)), abs(plain)) < (len(repr(value)), abs(value))
        )
    elif type(value) in (str, bytes):
        yield from _shorter(value)
        if type(value) is str and len(value) < 12:
            yield from (value[:i] + "a" + value[i + 1 :] for i, letter in enumerate(value) if not "a" <= letter <= "z")
