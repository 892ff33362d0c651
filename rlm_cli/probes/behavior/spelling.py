"""A recipe as a Python expression that runs in the function's module."""

from __future__ import annotations

import builtins
import keyword
import math
import sys
from collections.abc import Mapping
from typing import Any

from .recipes import Node, is_slot, labels_of, look_up, walk


class Speller:
    def __init__(self, namespace: Mapping[str, Any], whole: Node) -> None:
        self._namespace = namespace
        used = dict.fromkeys(node[1] for _, node in walk(whole) if node[0] == "ref")
        free = (name for number in range(len(used) + 1) for letter in "abcdeghk" if (name := f"{letter}{number or ''}"))
        self._variables = dict(zip(used, (name for name in free if name not in namespace)))
        self._classes: dict[int, Any] = {}

    def spell(self, node: Node) -> str:
        tag, detail, children = node
        if tag == "const":
            return _literal(detail)
        if tag == "name":
            return self._name(detail)
        if tag in ("code", "ref"):
            return detail if tag == "code" else self._variables[detail]
        if tag == "bind":
            self._note_class(detail, children[0])
        parts = [self.spell(child) for child in children]
        if tag == "bind":
            return f"({self._variables[detail]} := {parts[0]})" if detail in self._variables else parts[0]
        if tag == "attribute":
            return f"{_operand(children[0], parts[0])}.{detail}"
        if tag in ("call", "entry"):
            return _call(node, parts)
        if tag == "fill":
            return self._fill(node, parts)
        if tag == "last":
            return f"[{', '.join(parts)}][-1]"
        if tag == "then":
            return f"({', '.join(parts)},)[0]"
        return _collection(tag, parts)

    def _note_class(self, number: int, made: Node) -> None:
        if made[0] == "call":
            names = [child[1] for child in made[2][:2] if child[0] == "name"]
            self._classes[number] = look_up(names[-1]) if names else None

    def _fill(self, node: Node, parts: list[str]) -> str:
        kind, target = self._classes.get(node[2][0][1]), parts[0]
        pairs = list(zip(node[1], parts[1:]))
        if isinstance(kind, type) and any(is_slot(kind, member) for member, _ in pairs):
            return (
                "[" + ", ".join(f"object.__setattr__({target}, {member!r}, {value})" for member, value in pairs) + "]"
            )
        return f"vars({target}).update({', '.join(_keyword(member, value) for member, value in pairs)})"

    def _name(self, label: str) -> str:
        module, _, qualname = label.partition(":")
        top, dot, rest = qualname.partition(".")
        thing = look_up(f"{module}:{top}")
        if self._namespace.get(top, vars(builtins).get(top, self)) is thing:
            return qualname
        for alias, value in self._namespace.items():
            if value is sys.modules[module] and not alias.startswith("__"):
                return f"{alias}.{qualname}".rstrip(".")
            if value is thing and isinstance(thing, type):
                return alias + dot + rest
        imported = f"__import__({module!r}, fromlist='_')" if "." in module else f"__import__({module!r})"
        return f"{imported}.{qualname}".rstrip(".")


def _literal(value: Any) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return "..." if value is Ellipsis else repr(value)


def _operand(node: Node, text: str) -> str:
    return f"({text})" if node[0] == "code" or (node[0] == "const" and not isinstance(node[1], (str, bytes))) else text


def _keyword(label: str, value: str) -> str:
    is_name = label.isidentifier() and label.isascii() and not keyword.iskeyword(label)
    return f"{label}={value}" if is_name else f"**{{{label!r}: {value}}}"


def _call(node: Node, parts: list[str]) -> str:
    children = node[2]
    if children[0] == ("name", "builtins:getattr", ()) and len(children) == 3 and children[2][0] == "const":
        return f"{_operand(children[1], parts[1])}.{children[2][1]}"
    args = []
    for label, child, text in zip(labels_of(node), children[1:], parts[1:]):
        is_bare = not label and child[0] == "bind" and text.startswith("(") and " := " in text[:8]
        args.append(_keyword(label, text) if label else text[1:-1] if is_bare else text)
    return f"{_operand(children[0], parts[0])}({', '.join(args)})"


def _collection(tag: str, parts: list[str]) -> str:
    if tag == "dict":
        return "{" + ", ".join(f"{key}: {value}" for key, value in zip(parts[::2], parts[1::2])) + "}"
    inner = ", ".join(parts)
    if tag in ("list", "steps"):
        return f"[{inner}]"
    if tag == "tuple":
        return f"({inner},)" if len(parts) == 1 else f"({inner})"
    return f"{{{inner}}}" if tag == "set" and parts else f"{tag}({'{' + inner + '}' if parts else ''})"
