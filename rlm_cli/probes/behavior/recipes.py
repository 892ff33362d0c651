"""Inputs as recipes: trees of plain data that either side can build, and that can be mutated, shrunk and printed.

| tag | detail | children |
|---|---|---|
| const | the value | |
| list, tuple, set, frozenset | | the items |
| dict | | keys and values in turn |
| name | `module:qualname` | |
| code | an expression | |
| attribute | its name | the object |
| call | a keyword or "" for each argument | the callee, then the arguments |
| entry | the same, and the parameter that each fills | the same; this is the call under test |
| bind, ref | a number | for bind, the value that later refs stand for |
| fill | attribute names | the object, then their values |
| then | | the value, then what is done to it |
| steps | | calls whose outcomes are observed one by one |
| last | | the same, as one expression; only for printing |
"""

from __future__ import annotations

import importlib
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

Node = tuple[str, Any, tuple[Any, ...]]
Path = tuple[int, ...]
COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
RECEIVER = 0


class UnfitError(Exception):
    """The recipe does not describe an input on this side."""


def const(value: Any) -> Node:
    return "const", value, ()


def name(label: str) -> Node:
    return "name", label, ()


def attribute(holder: Node, member: str) -> Node:
    return "attribute", member, (holder,)


def call(callee: Node, *args: Node, **keywords: Node) -> Node:
    return "call", ("",) * len(args) + tuple(keywords), (callee, *args, *keywords.values())


def steps(*calls: Node) -> Node:
    return "steps", None, calls


def walk(node: Node, path: Path = ()) -> Iterator[tuple[Path, Node]]:
    pending = [(path, node)]
    while pending:
        path, node = pending.pop()
        yield path, node
        pending += [((*path, index), child) for index, child in reversed(list(enumerate(node[2])))]


def at(node: Node, path: Path) -> Node:
    for index in path:
        node = node[2][index]
    return node


def replaced(node: Node, path: Path, new: Node) -> Node:
    if not path:
        return new
    tag, detail, children = node
    index = path[0]
    return tag, detail, (*children[:index], replaced(children[index], path[1:], new), *children[index + 1 :])


def rewritten(node: Node, rewrite: Callable[[Node], Node]) -> Node:
    return rewrite((node[0], node[1], tuple(rewritten(child, rewrite) for child in node[2])))


def keeping(node: Node, kept: Iterable[int]) -> Node:
    """A call with only some of its arguments."""
    tag, detail, children = node
    kept = list(kept)
    pick = lambda items: tuple(items[index] for index in kept)  # noqa: E731
    detail = (pick(detail[0]), pick(detail[1])) if tag == "entry" else pick(detail)
    return tag, detail, (children[0], *pick(children[1:]))


def labels_of(node: Node) -> tuple[str, ...]:
    return node[1][0] if node[0] == "entry" else node[1]


def is_member_access(node: Node) -> bool:
    """A call of getattr or setattr, whose second argument is no input but the member's name."""
    return (
        node[0] in ("call", "entry") and node[2][0][1] in ("builtins:getattr", "builtins:setattr") and len(node[2]) > 2
    )


def look_up(label: str) -> Any:
    module, _, qualname = label.partition(":")
    found: Any = importlib.import_module(module)
    for part in filter(None, qualname.split(".")):
        found = getattr(found, part)
    return found


class Builder:
    def __init__(self, namespace: Mapping[str, Any], reshaped: Iterable[str]) -> None:
        """The state of a `reshaped` class's instances on one side means nothing on the other."""
        self.namespace = namespace
        self._reshaped = set(reshaped)
        self.bound: dict[int, Any] = {}

    def build(self, node: Node) -> Any:
        tag, detail, children = node
        if tag == "const":
            return detail
        if tag == "name":
            return look_up(detail)
        if tag == "code":
            return eval(detail, dict(self.namespace))
        if tag == "ref":
            return self.bound[detail]
        values = [self.build(child) for child in children]
        if tag in COLLECTIONS:
            return COLLECTIONS[tag](values)
        if tag == "dict":
            return dict(zip(values[::2], values[1::2]))
        if tag == "attribute":
            return getattr(values[0], detail)
        if tag in ("call", "entry"):
            return apply(node, values)
        if tag == "bind":
            self.bound[detail] = values[0]
        elif tag == "fill":
            self._fill(values[0], dict(zip(detail, values[1:])))
        return values[0]

    def _fill(self, instance: Any, state: dict[str, Any]) -> None:
        if any(base.__name__ in self._reshaped for base in type(instance).__mro__):
            raise UnfitError
        for member, value in state.items():
            if is_slot(type(instance), member):
                object.__setattr__(instance, member, value)
            else:
                object.__getattribute__(instance, "__dict__")[member] = value


def apply(node: Node, values: list[Any]) -> Any:
    pairs = list(zip(labels_of(node), values[1:]))
    return values[0](
        *[value for label, value in pairs if not label], **{label: value for label, value in pairs if label}
    )


def is_slot(kind: type, member: str) -> bool:
    return any(isinstance(vars(base).get(member), types.MemberDescriptorType) for base in kind.__mro__)
