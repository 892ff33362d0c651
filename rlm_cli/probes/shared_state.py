"""What one test can leave behind for another: variables of the project's modules and classes, and of the process.

It runs none of the project's code: no property, no __eq__ and no __iter__.
"""

from __future__ import annotations

import os
import sys
from collections import deque
from contextlib import suppress
from itertools import islice
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

_PLAIN = (int, str, bytes, bool, type(None))
# A level of a container counts once, and one of an object's attributes twice.
_DEPTH = 6
_MOST_ITEMS = 200
_BOOKKEEPING = {"__builtins__", "__warningregistry__", "__spec__", "__loader__", "__slotnames__", "__annotations__"}
_CLASS_VARIABLES: Any = vars(type)["__dict__"].__get__


def snapshot(copy: str) -> dict[str, dict[str, int]]:
    """A hash of each variable, by module."""
    # Not through os.environ's own methods, which are being watched.
    variables = {repr(name): hash(value) for name, value in vars(os.environ)["_data"].items()}
    variables.pop("b'PYTEST_CURRENT_TEST'", None)
    state = {"os.environ": variables, "sys": {"path": hash(tuple(map(str, sys.path))), "cwd": hash(os.getcwd())}}
    hasher = Hasher()
    for name, module in sys.modules.copy().items():
        if file_of(module).startswith(copy + os.sep):
            state[name] = of_module(name, module, hasher)
    return state


def of_module(name: str, module: object, hasher: Hasher) -> dict[str, int]:
    found = {}
    for key, value in _variables(module).copy().items():
        if issubclass(type(value), type) and _variables(value).get("__module__") == name:
            found.update({f"{key}.{part}": hasher.of(member) for part, member in _members(value)})
        if key not in _BOOKKEEPING and not issubclass(type(value), ModuleType):
            found[key] = hasher.of(value)
    return found


def file_of(module: object) -> str:
    file = _variables(module).get("__file__")
    return file if isinstance(file, str) else ""


def differences(before: dict[str, dict[str, int]], after: dict[str, dict[str, int]]) -> list[str]:
    """Of the modules that both have."""
    return sorted(
        f"{module}.{name}"
        for module in before.keys() & after.keys()
        for name in before[module].keys() | after[module].keys()
        if before[module].get(name) != after[module].get(name)
    )


class Hasher:
    def __init__(self) -> None:
        # Each with its value, which keeps the id from being used again.
        self._known: dict[tuple[int, int], tuple[int, Any]] = {}

    def of(self, value: Any, depth: int = _DEPTH) -> int:
        if type(value) in _PLAIN or type(value) is float:
            return hash(value if type(value) is str else (type(value), value == -1, value))
        if depth <= 0 or issubclass(type(value), (type, ModuleType)):
            return id(value)
        if (id(value), depth) not in self._known:
            size, parts = _parts(value)
            hashes = [self.of(part, depth - (2 if size is None else 1)) for part in parts]
            # A container that is rebuilt with equal contents is no change.
            self._known[id(value), depth] = hash((id(value) if size is None else size, *hashes)), value
        return self._known[id(value), depth][0]


def _parts(value: Any) -> tuple[int | None, list[Any]]:
    if issubclass(type(value), dict):
        return dict.__len__(value), [part for item in islice(dict.items(value), _MOST_ITEMS) for part in item]
    container: Any
    for container in (list, tuple, set, frozenset, deque, bytearray):
        if issubclass(type(value), container):
            return container.__len__(value), list(islice(container.__iter__(value), _MOST_ITEMS))
    defaults = [value.__defaults__, value.__kwdefaults__] if type(value) is FunctionType else []
    return None, [*defaults, *_in_slots(value), *(member for _, member in _members(value))]


def _in_slots(value: Any) -> list[Any]:
    found = []
    for members in map(_CLASS_VARIABLES, type.__getattribute__(type(value), "__mro__")):
        for slot in members.values() if "__slots__" in members else ():
            if type(slot) is MemberDescriptorType:
                with suppress(AttributeError, TypeError):
                    found.append(slot.__get__(value))
    return found


def _members(value: Any) -> list[tuple[str, Any]]:
    return [item for item in _variables(value).copy().items() if item[0] not in _BOOKKEEPING]


def _variables(value: Any) -> Any:
    if issubclass(type(value), type):
        return _CLASS_VARIABLES(value)
    slots = (_CLASS_VARIABLES(kind).get("__dict__") for kind in type.__getattribute__(type(value), "__mro__"))
    # A proxy may have a property of this name.
    slot: Any = next((s for s in slots if type(s).__name__ in ("getset_descriptor", "member_descriptor")), None)
    found = slot.__get__(value) if slot else None
    return found if type(found) is dict else {}
