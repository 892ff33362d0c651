"""Writes a recipe as a Python expression that runs in the module of the function under test."""

from __future__ import annotations

import builtins
import keyword
import math
import sys
from collections.abc import Mapping
from typing import Any

from .recipes import Recipe, name, walk
from .reflection import is_slot, look_up


def spell(recipe: Recipe, namespace: Mapping[str, Any]) -> str:
    return _Speller(namespace, recipe).spell(recipe)


class _Speller:
    def __init__(self, namespace: Mapping[str, Any], whole: Recipe) -> None:
        self._namespace = namespace
        used = dict.fromkeys(part.detail for part in walk(whole) if part.tag == "ref")
        words = (f"{letter}{number or ''}" for number in range(len(used) + 1) for letter in "abcdeghk")
        self._variables = dict(zip(used, (word for word in words if word not in namespace)))
        # The class of each bound object, which says how its attributes can be set.
        self._classes: dict[int, Any] = {}

    def spell(self, recipe: Recipe) -> str:
        tag, detail, children = recipe
        if tag == "const":
            return f"float('{detail}')" if isinstance(detail, float) and not math.isfinite(detail) else repr(detail)
        if tag == "name":
            return self._name(detail)
        if tag in ("code", "ref"):
            return detail if tag == "code" else self._variables[detail]
        if tag == "bind" and recipe.target.tag == "call":  # It is `C(...)` or `object.__new__(C)`.
            labels = [child.detail for child in recipe.target.children[:2] if child.tag == "name"]
            self._classes[detail] = look_up(labels[-1]) if labels else None
        parts = [self.spell(child) for child in children]
        if tag == "bind":
            return f"({self._variables[detail]} := {parts[0]})" if detail in self._variables else parts[0]
        if tag == "attribute":
            return f"{_operand(recipe.target, parts[0])}.{detail}"
        if recipe.is_call:
            return _call(recipe, parts[0], parts[1:])
        if tag == "fill":
            return self._fill(recipe, parts[0], parts[1:])
        if tag == "last":
            return f"[{', '.join(parts)}][-1]"
        if tag == "then":
            return f"({', '.join(parts)},)[0]"
        return _collection(tag, parts)

    def _fill(self, fill: Recipe, target: str, values: list[str]) -> str:
        kind, pairs = self._classes.get(fill.target.detail), list(zip(fill.members, values))
        if isinstance(kind, type) and any(is_slot(kind, member) for member, _ in pairs):
            settings = (f"object.__setattr__({target}, {member!r}, {value})" for member, value in pairs)
            return f"[{', '.join(settings)}]"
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


def _operand(recipe: Recipe, text: str) -> str:
    """The text, in parentheses if a dot or a call could not follow it otherwise."""
    is_loose = recipe.tag == "code" or (recipe.tag == "const" and not isinstance(recipe.detail, (str, bytes)))
    return f"({text})" if is_loose else text


def _keyword(label: str, value: str) -> str:
    is_name = label.isidentifier() and label.isascii() and not keyword.iskeyword(label)
    return f"{label}={value}" if is_name else f"**{{{label!r}: {value}}}"


def _call(call: Recipe, callee: str, texts: list[str]) -> str:
    values = call.children[1:]
    if call.target == name("builtins:getattr") and len(values) == 2 and values[1].tag == "const":
        return f"{_operand(values[0], texts[0])}.{values[1].detail}"
    args = []
    for label, value, text in zip(call.keywords, values, texts):
        # As a positional argument, `a := x` needs no parentheses of its own.
        is_bare = not label and value.tag == "bind" and text.startswith("(") and " := " in text[:8]
        args.append(_keyword(label, text) if label else text[1:-1] if is_bare else text)
    return f"{_operand(call.target, callee)}({', '.join(args)})"


def _collection(tag: str, parts: list[str]) -> str:
    if tag == "dict":
        return "{" + ", ".join(f"{key}: {value}" for key, value in zip(parts[::2], parts[1::2])) + "}"
    inner = ", ".join(parts)
    if tag in ("list", "steps"):
        return f"[{inner}]"
    if tag == "tuple":
        return f"({inner},)" if len(parts) == 1 else f"({inner})"
    return f"{{{inner}}}" if tag == "set" and parts else f"{tag}({'{' + inner + '}' if parts else ''})"
