"""Turning the live arguments of a call into recipes, without changing them."""

from __future__ import annotations

import ast
import builtins
import copyreg
import dataclasses
import enum
import io
import linecache
import os
import pathlib
import re
import sys
import types
from functools import cache
from typing import Any

from . import recipes
from .recipes import Node, UnfitError, attribute, call, const, name
from .shapes import attributes_of, name_of

_CONSTANTS = (type(None), bool, int, float, complex, str, bytes, type(Ellipsis))
_MOST_NODES = 1500
_MOST_DEPTH = 45
_MOST_TEXT = 5000
_ITERATORS = (type(iter([])), type(iter(())), type(iter(range(0))), type(iter("")))


class Capturer:
    def __init__(self, root: str, scratch: str) -> None:
        self._root, self._scratch = root, (scratch, os.path.dirname(os.path.dirname(root)))
        self._globals: dict[int, tuple[Any, str]] = {}
        self._modules = 0

    def capture(self, values: list[Any]) -> list[Node] | None:
        """None if any of them cannot be made again elsewhere."""
        if len(sys.modules) != self._modules:
            self._index_globals()
        try:
            return list(map(_Capture(self._globals, self._scratch).node, values))
        except Exception:
            return None

    def _index_globals(self) -> None:
        """Sentinels and shared tables must come back as themselves, not as copies."""
        self._modules = len(sys.modules)
        for module_name, module in sys.modules.copy().items():
            members = attributes_of(module)
            if str(members.get("__file__")).startswith(self._root) and not _is_for_tests(module_name):
                for member, value in members.items():
                    is_literal = type(value) in (*_CONSTANTS, tuple, frozenset, types.FunctionType)
                    if not (is_literal or member.startswith("__") or issubclass(type(value), (type, types.ModuleType))):
                        self._globals.setdefault(id(value), (value, f"{module_name}:{member}"))


class _Capture:
    def __init__(self, known: dict[int, tuple[Any, str]], scratch: tuple[str, ...]) -> None:
        self._known, self._scratch = known, scratch
        self._numbers: dict[int, tuple[int, Any]] = {}
        self._open: set[int] = set()
        self._cyclic: set[int] = set()
        self._size = 0

    def node(self, value: Any) -> Node:
        kind = type(value)
        self._size += 1
        if (
            self._size > _MOST_NODES
            or len(self._open) > _MOST_DEPTH
            or (kind in (str, bytes) and len(value) > _MOST_TEXT)
        ):
            raise UnfitError
        if kind is str and any(map(value.__contains__, self._scratch)):  # Gone when someone tries the witness.
            raise UnfitError
        if kind in _CONSTANTS:
            return const(value)
        if id(value) in self._known:
            return name(self._known[id(value)][1])
        if kind in (tuple, frozenset):
            return kind.__name__, None, tuple(map(self.node, value))
        if found := self._by_name(value):
            return found
        if id(value) in self._numbers:
            self._cyclic |= self._open & {id(value)}
            return "ref", self._numbers[id(value)][0], ()
        number = len(self._numbers) + recipes.RECEIVER + 1
        self._numbers[id(value)] = (number, value)
        self._open.add(id(value))
        made, *completed = self._made(value, ("ref", number, ()))
        self._open.remove(id(value))
        bound: Node = ("bind", number, (made,))
        return ("then", None, (bound, *completed)) if completed else bound

    def _by_name(self, value: Any) -> Node | None:
        kind = type(value)
        if issubclass(kind, enum.Enum) and value._name_ in kind.__members__:
            return attribute(self.node(kind), value._name_)
        if kind is types.MethodType or (kind is types.BuiltinFunctionType and not _is_module_or_none(value.__self__)):
            return attribute(self.node(value.__self__), value.__name__)
        if kind is types.FunctionType and value.__name__ == "<lambda>":
            return "code", _lambda_source(value.__code__), ()
        if issubclass(kind, (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, type(str.lower))):
            label = name_of(value)
            if "<" in label or _is_for_tests(label.partition(":")[0]) or recipes.look_up(label) is not value:
                raise UnfitError
            return name(label)
        return None

    def _made(self, value: Any, itself: Node) -> list[Node]:
        """How to make it, and then how to complete it."""
        kind = type(value)
        if kind in (list, set, dict):
            items = [part for pair in value.items() for part in pair] if kind is dict else value
            whole: Node = (kind.__name__, None, tuple(map(self.node, items)))
            if id(value) not in self._cyclic:
                return [whole]
            return [(kind.__name__, None, ()), call(attribute(itself, "extend" if kind is list else "update"), whole)]
        if kind is re.Pattern:
            return [call(name("re:compile"), const(value.pattern), const(value.flags))]
        if kind in (io.StringIO, io.BytesIO):
            made = call(name(f"io:{kind.__name__}"), const(value.getvalue()))
            return [made, call(attribute(itself, "seek"), const(value.tell()))]
        if issubclass(kind, pathlib.PurePath):
            return [call(name("pathlib:Path"), self.node(str(value)))]
        if kind in _ITERATORS:
            _, (source,), *position = value.__reduce__()
            return [call(name("builtins:iter"), self.node(list(source)[sum(position) :]))]
        if kind is types.SimpleNamespace or _is_plain_dataclass(value):
            return [call(self._class(kind), **{key: self.node(part) for key, part in attributes_of(value).items()})]
        if issubclass(kind, tuple) and hasattr(kind, "_fields") and not attributes_of(value):
            return [call(self.node(kind), *map(self.node, value))]
        return self._reduced(value, itself)

    def _class(self, kind: type) -> Node:
        return name("types:SimpleNamespace") if kind is types.SimpleNamespace else self.node(kind)

    def _reduced(self, value: Any, itself: Node) -> list[Node]:
        """As pickle does it."""
        kind: Any = type(value)
        self.node(kind)  # First: mocks and classes local to a test are no use, and should not be touched.
        reduced: Any = (*kind.__reduce_ex__(value, 2), None, None, None)
        make, args, state, items, pairs = reduced[:5]
        if make is vars(copyreg)["__newobj__"]:
            is_plain = kind.__new__ is object.__new__
            made = call(
                name("builtins:object.__new__") if is_plain else attribute(self.node(kind), "__new__"),
                *map(self.node, args),
            )
        else:
            made = call(self.node(make), *map(self.node, args))
        completed: list[Node] = []
        if state is not None and hasattr(kind, "__setstate__"):
            completed += [("fill", (), (itself,)), call(attribute(itself, "__setstate__"), self.node(state))]
        elif state is not None:
            members = {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else state
            completed.append(("fill", tuple(members), (itself, *map(self.node, members.values()))))
        if items := list(items or ()):
            completed.append(call(attribute(itself, "extend"), self.node(items)))
        completed += [call(attribute(itself, "__setitem__"), *map(self.node, pair)) for pair in pairs or ()]
        return [made, *completed]


def _is_for_tests(module: str) -> bool:
    return any(
        part.startswith(("test_", "conftest", "__main__")) or part.endswith("_test") for part in module.split(".")
    )


def _is_module_or_none(holder: Any) -> bool:
    return holder is None or isinstance(holder, types.ModuleType)


def _is_plain_dataclass(value: Any) -> bool:
    kind = type(value)
    if "__dataclass_fields__" not in vars(kind) or hasattr(kind, "__post_init__"):
        return False
    is_generated = getattr(getattr(kind.__init__, "__code__", None), "co_filename", "").startswith("<")
    return is_generated and attributes_of(value).keys() == {
        field.name for field in dataclasses.fields(kind) if field.init
    }


@cache
def _lambda_source(code: types.CodeType) -> str:
    tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    (found,) = (node for node in ast.walk(tree) if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno)
    names = {node.id for node in ast.walk(found) if isinstance(node, ast.Name)}
    if code.co_freevars or names - set(code.co_varnames) - vars(builtins).keys():
        raise UnfitError
    return ast.unparse(found)
