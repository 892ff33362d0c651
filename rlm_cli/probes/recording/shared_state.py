"""Notices changes to any object that can be reached from some modules or values, however deep it lies.

The objects are found once. Each later look lists what a few hundred of them refer to, in a handful of calls into C, and
compares that list with the last one by identity. This is quick enough to do after every test. Given `TABLE = {0: [1]}`
in `shop`, it watches the module's dictionary, the table and the list. After `TABLE[0].append(2)` the list refers to one
object more, and following its holders upwards leads to `Variable("shop", "TABLE")`.
"""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterable
from itertools import chain
from operator import attrgetter, is_
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from . import contents
from .contents import key_for

_GROUP_SIZE = 200
_MOST_SMALL_GROUPS = 20
# What a C object hands out for pickling often leads to a whole library. The objects that it holds are watched apart.
_LEVELS_OF_HIDDEN_STATE = 5
# Python and pytest write these by themselves.
_BOOKKEEPING = {"__builtins__", "__warningregistry__", "__spec__", "__loader__", "__slotnames__", "__annotations__"}
_BOOKKEEPING |= {"__annotations_cache__", "__annotate_func__", "__path__", "pytestmark", "@py_builtins", "@pytest_ar"}
_BOOKKEEPING |= {"path_importer_cache", "last_value", "last_type", "last_traceback", "last_exc", "__rlm_calls__"}
_BOOKKEEPING |= {"_abc_impl", "tearDown_exceptions", "_classSetupFailed", "__rlm_lines__"}
_function_parts = attrgetter("__code__", "__defaults__", "__kwdefaults__")
_MISSING = object()


class Variable(NamedTuple):
    # A module, a class, or a word such as "fixture".
    owner: str
    name: str


class Change(NamedTuple):
    # The variable through which the object was first found, and every variable that leads to it.
    variable: Variable
    reached_by: set[Variable]
    value: Any


class Watcher:
    def __init__(
        self, follows: Callable[[str], bool], is_ignored: Callable[[type], bool], beside: Watcher | None = None
    ) -> None:
        """`follows` says by a module's name whether its variables are watched. What `beside` watches is left to it."""
        self._follows, self._is_ignored, self._beside = follows, is_ignored, beside
        # By id: each object with its first variable, and the ids and variables that refer to it.
        self._objects: dict[int, tuple[Any, Variable]] = {}
        self._holders: dict[int, set[int | Variable]] = {}
        # By the id of its dictionary: the name of each module or class, and a copy of that dictionary.
        self._namespaces: dict[int, tuple[str, dict[str, Any]]] = {}
        self._groups: list[_Group] = []
        self._group_of: dict[int, _Group] = {}
        self._ungrouped: list[Any] = []
        self._hidden: dict[int, Any] = {}
        self._unreadable: set[Variable] = set()
        self.modules: list[ModuleType] = []

    def add(self, variable: Variable, value: Any) -> None:
        self._walk([(value, variable, variable)])
        self._group()

    def changes(self) -> list[Change]:
        """What has changed since the last look. Whatever it now refers to is watched from here on."""
        found: list[Change] = []
        dropped: list[tuple[Any, int | Variable]] = []
        for value, old, new in [change for group in self._groups for change in group.changes()]:
            if key_for(value) in self._namespaces:
                found += self._changed_variables(value, dropped)
            else:
                found.append(self._change_of(value))
                before, now = set(map(key_for, old)), set(map(key_for, new))
                self._walk((part, key_for(value), found[-1].variable) for part in new if key_for(part) not in before)
                dropped += [(part, key_for(value)) for part in old if key_for(part) not in now]
        for key, state in self._hidden.copy().items():
            if self._read_hidden(value := self._objects[key][0]) != state:
                found.append(self._change_of(value))
        self._forget(dropped)
        self._merge_small_groups()
        return found

    def objects(self) -> dict[int, Any]:
        return {key: value for key, (value, _) in self._objects.items()}

    def unreadable(self) -> set[Variable]:
        """The variables that have led to an object whose changes cannot be seen, such as a socket."""
        return self._unreadable | self._variables_above([key for key, state in self._hidden.items() if state is None])

    def _changed_variables(self, namespace: dict[str, Any], dropped: list[tuple[Any, int | Variable]]) -> list[Change]:
        owner, before = self._namespaces[key_for(namespace)]
        now = namespace.copy()
        self._namespaces[key_for(namespace)] = owner, now
        found = []
        for name in {**before, **now}:
            if name not in _BOOKKEEPING and before.get(name, _MISSING) is not now.get(name, _MISSING):
                variable = Variable(owner, str(name))
                found.append(Change(variable, {variable}, [now[name]] if name in now else []))
                self._walk([(now.get(name), variable, variable)])
                dropped.append((before.get(name), variable))
        return found

    def _forget(self, dropped: list[tuple[Any, int | Variable]]) -> None:
        """Let go of what nothing holds any longer, as the tests may count on its being freed."""
        shrunk: set[_Group] = set()
        while dropped:
            value, holder = dropped.pop()
            if (holders := self._holders.get(key_for(value))) is None:
                continue
            if self._hidden.get(key_for(value), "") is None:
                self._unreadable |= self._variables_above([key_for(value)])
            holders.discard(holder)
            if not holders:
                del self._holders[key_for(value)], self._objects[key_for(value)]
                self._hidden.pop(key_for(value), None)
                if group := self._group_of.pop(key_for(value), None):
                    shrunk.add(group)
                dropped += [(part, key_for(value)) for part in contents.references(value)]
        self._ungrouped = [v for v in self._ungrouped if key_for(v) in self._objects or key_for(v) in self._namespaces]
        for group in shrunk:
            self._groups.remove(group)
            self._ungrouped += [value for value in group.values if key_for(value) in self._group_of]
        self._group()

    def _change_of(self, value: Any) -> Change:
        return Change(self._objects[key_for(value)][1], self._variables_above([key_for(value)]), value)

    def _variables_above(self, ids: list[int]) -> set[Variable]:
        seen: set[int | Variable] = set(ids)
        pending = list(ids)
        while pending:
            for holder in self._holders.get(pending.pop(), ()):
                if holder not in seen:
                    seen.add(holder)
                    if isinstance(holder, int):
                        pending.append(holder)
        return {holder for holder in seen if not isinstance(holder, int)}

    def _walk(self, start: Iterable[tuple[Any, int | Variable, Variable]]) -> None:
        pending = list(start)
        while pending:
            value, holder, variable = pending.pop()
            kind = type(value)
            if key_for(kind) in contents.PLAIN_TYPE_IDS or kind is CodeType or value is sys.modules:
                continue
            if issubclass(kind, (type, ModuleType)):
                pending += self._enter(value)
            elif key_for(value) in self._objects:
                self._holders[key_for(value)].add(holder)
            elif self._beside and key_for(value) in self._beside._objects:
                self._beside._holders[key_for(value)].add(variable)
            elif not self._is_ignored(kind) and not (kind is dict and "__builtins__" in value and "__name__" in value):
                self._objects[key_for(value)], self._holders[key_for(value)] = (value, variable), {holder}
                pending += [
                    (part, key_for(value), variable)
                    for part in contents.references(value)
                    if key_for(type(part)) not in contents.PLAIN_TYPE_IDS
                ]
                if kind is FunctionType and self._beside:  # It may come from another test module.
                    pending.append((sys.modules.get(value.__module__), holder, variable))
                self._watch(value)

    def _enter(self, holder: Any) -> list[tuple[Any, int | Variable, Variable]]:
        """Start on the variables of a module or a class."""
        namespace, is_class = contents.variables(holder), issubclass(type(holder), type)
        if key_for(namespace) in self._namespaces or (self._beside and key_for(namespace) in self._beside._namespaces):
            return []
        owner = contents.name_of(holder)
        if not self._follows(contents.home_of(holder) if is_class else owner):
            return []
        copy = namespace.copy()
        self._namespaces[key_for(namespace)] = owner, copy
        self._ungrouped.append(namespace)
        if is_class:
            copy = {**copy, "__mro__": type.__getattribute__(holder, "__mro__")[1:]}
        else:
            self.modules.append(holder)
        named = ((value, Variable(owner, str(name))) for name, value in copy.items() if name not in _BOOKKEEPING)
        return [(value, variable, variable) for value, variable in named]

    def _watch(self, value: Any) -> None:
        nature = contents.nature_of(type(value))
        if nature is not contents.FIXED:
            self._ungrouped.append(value)
        if nature is contents.HIDDEN:
            self._read_hidden(value)

    def _read_hidden(self, value: Any) -> Any:
        """Note and return a value that changes whenever the object does, or None if none can be read."""
        try:
            state = contents.hidden_state(value)
        except contents.HiddenStateError:
            state = None
        if state is contents.SETTLED:
            self._hidden.pop(key_for(value), None)
            return state
        if key_for(type(state)) not in contents.PLAIN_TYPE_IDS:
            state = contents.Digester("\0", self._is_ignored).of(state, _LEVELS_OF_HIDDEN_STATE)
        self._hidden[key_for(value)] = state
        return state

    def _merge_small_groups(self) -> None:
        """Keep the groups few. Call it only right after a look: a new group takes its objects as it finds them."""
        small = [group for group in self._groups if len(group.values) < _GROUP_SIZE // 4]
        if len(small) > _MOST_SMALL_GROUPS:
            self._groups = [group for group in self._groups if len(group.values) >= _GROUP_SIZE // 4]
            self._ungrouped += [value for group in small for value in group.values]
            self._group()

    def _group(self) -> None:
        values, self._ungrouped = self._ungrouped, []
        for start in range(0, len(values), _GROUP_SIZE):
            self._groups.append(group := _Group(values[start : start + _GROUP_SIZE]))
            self._group_of.update(dict.fromkeys(map(key_for, group.values), group))


class _Group:
    """Some objects, and what they referred to at the last look."""

    def __init__(self, values: list[Any]) -> None:
        self.values = values
        self._dicts = [value for value in values if issubclass(type(value), dict)]
        self._functions = [value for value in values if type(value) is FunctionType]
        self._others = [value for value in values if type(value) is not dict and type(value) is not FunctionType]
        self._lists = [value for value in self._others if type(value) is list or type(value) is set]
        self._each = [contents.references(value) for value in values]
        self._sizes, self._all = self._look()

    def changes(self) -> list[tuple[Any, list[Any], list[Any]]]:
        """Each object that has changed, with what it referred to before and what it does now."""
        sizes, everything = self._look()
        if sizes == self._sizes and _are_identical(everything, self._all):
            return []
        before, self._each = self._each, [contents.references(value) for value in self.values]
        self._sizes, self._all = sizes, everything
        return [change for change in zip(self.values, before, self._each) if not _are_identical(*change[1:])]

    def _look(self) -> tuple[list[int], list[Any]]:
        found = gc.get_referents(*self._others)
        found += chain.from_iterable(map(dict.keys, self._dicts))
        found += chain.from_iterable(map(dict.values, self._dicts))
        found += chain.from_iterable(map(_function_parts, self._functions))
        return [*map(dict.__len__, self._dicts), *map(len, self._lists)], found


def _are_identical(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and all(map(is_, first, second))
