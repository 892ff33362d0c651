"""Reads what an object holds without running any of the project's code: no property, no __eq__ and no __iter__."""

from __future__ import annotations

import functools
import gc
import math
import os
import re
import sys
import time
import zlib
from collections.abc import Callable, Container
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .counting import COUNTS

# As good as `id`, each call of which would go through every audit hook.
key_for: Callable[[Any], int] = object.__hash__
PLAIN_TYPE_IDS = frozenset(map(key_for, (int, str, bytes, bool, float, complex, type(None))))

# The kinds of object, by what can change in them.
FIXED, VISIBLE, HIDDEN = "nothing", "its references", "memory that only its C code can read"

# The hidden state of an object that can no longer change, such as a closed file.
SETTLED = "settled"

# Types written in C whose whole state the garbage collector sees. Any type that is in neither table is HIDDEN.
_VISIBLE_TYPES = {"object", "dict", "list", "set", "deque", "OrderedDict", "defaultdict", "cell", "partial", "function"}
_VISIBLE_TYPES |= {"_lru_cache_wrapper", "SimpleNamespace", "_local", "AST"}
# These cannot change, or keep nothing that lasts from one test to the next.
_FIXED_TYPES = {"property", "staticmethod", "classmethod", "mappingproxy", "member_descriptor", "getset_descriptor"}
_FIXED_TYPES |= {"method_descriptor", "wrapper_descriptor", "classmethod_descriptor", "_tuplegetter", "_abc_data"}
_FIXED_TYPES |= {"lock", "RLock", "Struct", "itemgetter", "attrgetter", "methodcaller", "ellipsis", "ufunc", "slice"}
_FIXED_TYPES |= {"NotImplementedType", "dict_keys", "dict_values", "dict_items", "PyCapsule", "Scanner", "Encoder"}
_FIXED_TYPES |= {"TypeVar", "ParamSpec", "TypeVarTuple", "TypeAliasType", "ContextVar", "timezone"}
_FIXED_TYPES |= {"ZoneInfo", "cython_function_or_method", "_ArrayFunctionDispatcher", "traceback", "frame"}
_FIXED_TYPES |= {"SchemaValidator", "SchemaSerializer", "PydanticUndefinedType", "tzinfo", "NoDefaultType"}
_FIXED_TYPES |= {"_lru_list_elem", "UCD"}
# What id() and the default hash give, which differs from one process to the next.
_ADDRESSES = range(2**42, 2**47)
# Following a framework's objects further would lead to all of it.
_LEVELS_OF_AN_OLD_OBJECT = 3
_KEY = re.compile(r"'.*\.py:\d+'")
CACHED_FUNCTION = type(functools.cache(len))
_IMMUTABLE_TYPE, _HEAP_TYPE = 1 << 8, 1 << 9
_class_dictionary: Any = vars(type)["__dict__"].__get__
bases_of: Any = vars(type)["__mro__"].__get__
_flags: Any = vars(type)["__flags__"].__get__
_class_name: Any = vars(type)["__qualname__"].__get__
_urandom = os.urandom
_STARTED, _started_ticks, _ticks = int(time.time()), time.monotonic(), time.monotonic
# A small number is more likely to be something else.
_PID = os.getpid() if os.getpid() > 1000 else None
_UNITS_OF_A_SECOND = (1, 10**3, 10**6, 10**9)


class HiddenStateError(Exception):
    """There is no way to tell whether this object has changed."""


def _class_variables(kind: type) -> Any:
    found = _class_dictionary(kind)
    # Some built-in types are only completed when one of their attributes is first looked up.
    return kind.__dict__ if found is None else found


def once_for_each_class(function: Callable[[type], Any]) -> Callable[[type], Any]:
    """Like functools.cache, which would ask the class's metaclass for a hash."""
    known: dict[int, tuple[Any, type]] = {}

    def cached(kind: type) -> Any:
        if key_for(kind) not in known:
            known[key_for(kind)] = function(kind), kind
        return known[key_for(kind)][0]

    return cached


def variables(value: Any) -> Any:
    """The dictionary in which a module, a class or an instance keeps its attributes, or an empty one."""
    if issubclass(type(value), type):
        return gc.get_referents(_class_variables(value))[0]
    slot = _dictionary_slot(type(value))
    found = slot.__get__(value) if slot else None
    return found if type(found) is dict else {}


def file_of(module: object) -> str:
    file = variables(module).get("__file__")
    return file if isinstance(file, str) else ""


def home_of(kind: type) -> str:
    """The name of the module that defines a class."""
    name = _class_variables(kind).get("__module__")
    return name if type(name) is str else ""


def name_of(value: Any) -> str:
    """The full name of a module or a class."""
    if issubclass(type(value), type):
        return f"{home_of(value)}.{_class_name(value)}"
    return str(variables(value).get("__name__"))


def references(value: Any) -> list[Any]:
    """The objects that this one holds. A function's module is not among them."""
    kind = type(value)
    if kind is dict:
        return [*value, *value.values()]
    if kind is FunctionType:
        return [value.__code__, value.__defaults__, value.__kwdefaults__, value.__dict__, *(value.__closure__ or ())]
    if "iterdump" in _native_members(kind):  # An SQLite connection holds only cursors and compiled statements.
        return []
    # Python makes an instance's dictionary on demand, which must not look like a change later.
    own = variables(value)
    if kind is CACHED_FUNCTION and own.get("__module__") == "urllib.parse":  # Its URLs may hold random ids.
        return []
    return [*gc.get_referents(value), *(dict.keys(value) if issubclass(kind, dict) else ()), *([own] if own else ())]


@once_for_each_class
def nature_of(kind: type) -> str:
    """Say what can change in the objects of a class: FIXED, VISIBLE or HIDDEN."""
    native = _native_base(kind)
    if native.__name__ in _VISIBLE_TYPES or issubclass(native, BaseException):
        return VISIBLE
    if native.__name__ in _FIXED_TYPES or _compares_by_value(native):
        return FIXED if kind is native else VISIBLE
    return HIDDEN


def hidden_state(value: Any) -> Any:
    """What an object of the HIDDEN kind holds, asked of the C type that it is built on."""
    native, own = _native_base(type(value)), _native_members(type(value))
    try:
        if "iterdump" in own:  # An SQLite connection.
            return _database_state(native, value)
        if "getvalue" in own:
            return SETTLED if value.closed else ascii((native.tell(value), native.getvalue(value)))
        if "readable" in own:  # What is written to a file is compared on the disk.
            return _position_in(native, value)
        if "gi_frame" in own:
            return _rest_of(value) if value.gi_frame else SETTLED
        if native.__name__ in ("count", "Context"):  # A counter and a decimal context print all that they hold.
            return native.__repr__(value)
        if native is bytearray:
            return zlib.crc32(value)
        method = next(name for name in ("tobytes", "getstate", "__reduce__", "__getstate__") if name in own)
        state = getattr(native, method)(value)
        if method == "tobytes":
            return f"{zlib.crc32(state)} {getattr(value, 'shape', '')}"
        return hash(state) if method == "getstate" else [state]
    except Exception as error:
        raise HiddenStateError from error


def _rest_of(generator: Any) -> str:
    """Describe what a generator has yet to do. Resuming it is not counted as a call, so its code is state too."""
    return f"{generator.gi_frame.f_lasti} {_instructions(generator.gi_code)}"


def _instructions(code: CodeType) -> str:
    """Digest what the code does, without the key that counts its calls, which holds a line number."""
    constants = [_instructions(value) if type(value) is CodeType else ascii(value) for value in code.co_consts]
    return _short(ascii((code.co_code, code.co_names, [text for text in constants if not _KEY.fullmatch(text)])))


def _is_defined_once(kind: type) -> bool:
    """Whether a class can go by its name. One that a function makes is a value like any other."""
    home = variables(sys.modules.get(home_of(kind)))
    is_made = "<locals>" in _class_name(kind) or _class_name(kind).partition(".")[0] not in home
    return not (is_made and _flags(kind) & _HEAP_TYPE and not _flags(kind) & _IMMUTABLE_TYPE)


def _position_in(native: Any, stream: Any) -> Any:
    try:
        return SETTLED if native.writable(stream) or not native.seekable(stream) else native.tell(stream)
    except ValueError:  # It is closed.
        return SETTLED


def _spelled(value: Any) -> str:
    """Spell a number or another constant. Addresses, the process's id and the time are different in every run."""
    if type(value) is int and (value in _ADDRESSES or value == _PID):
        return "an address"
    if type(value) in (int, float) and value >= _STARTED:
        now = _STARTED + 1 + _ticks() - _started_ticks  # A test may have set the clock.
        if any(_STARTED * unit <= value <= now * unit for unit in _UNITS_OF_A_SECOND):
            return "a moment of this run"
    return hex(value) if type(value) is int else repr(value)


class Digester:
    """Gives equal values the same digest in every process, whichever copy of the project they come from."""

    def __init__(self, copy: str, is_ignored: Callable[[type], bool], old: Container[int] = ()) -> None:
        """`old` has the ids of objects whose changes are noticed apart. They need only be told from one another."""
        self._copy, self._is_ignored, self._old = copy, is_ignored, old
        # Each digest is kept with its object, so that the id is not used again.
        self._known: dict[tuple[int, float], tuple[str, Any]] = {}

    def of(self, value: Any, levels: float = math.inf) -> str:
        try:
            return self._digest(value, levels, is_the_whole=True)
        except Exception:  # What cannot be read equals nothing.
            return _urandom(8).hex()

    def _digest(self, value: Any, levels: float = math.inf, is_the_whole: bool = False) -> str:
        kind = type(value)
        if kind is str or kind is bytes:
            text = value if kind is str else value.decode("latin-1")
            return _short(kind.__name__ + text.replace(self._copy, ""))
        if key_for(kind) in PLAIN_TYPE_IDS:
            return _spelled(value)
        if issubclass(kind, ModuleType) or (issubclass(kind, type) and _is_defined_once(value)):
            return name_of(value)
        if kind is CodeType:
            # An edit to a function whose calls are counted is known already. One to a lambda inside it is not.
            return value.co_name if COUNTS in value.co_names else _instructions(value)
        if self._is_ignored(kind):
            return name_of(kind)
        if home_of(kind).partition(".")[0] == "pathlib" and hasattr(kind, "__fspath__"):  # Its parts spell the copy.
            return self._digest(str(value))
        if kind is dict and home_of(type(value.get("_wrapped"))) == "django.conf":
            # The rest is a cache of settings, which Django's checks fill in the order of a set.
            return self._digest(value["_wrapped"], levels)
        if key_for(value) in self._old and not is_the_whole:
            levels = min(levels, _LEVELS_OF_AN_OLD_OBJECT)
        if not levels:
            return name_of(kind)
        if (key := (key_for(value), levels)) not in self._known:
            self._known[key] = "cycle", value
            held = [{**variables(value)}, bases_of(value)[1:]] if issubclass(kind, type) else references(value)
            parts = [self._digest(part, levels - 1) for part in held]
            if issubclass(kind, (set, frozenset)):
                parts.sort()
            self._known[key] = _short(" ".join([name_of(kind), self._own_part(value, levels), *parts])), value
        return self._known[key][0]

    def _own_part(self, value: Any, levels: float) -> str:
        native = _native_base(type(value))
        if native is FunctionType:
            return f"{value.__module__}.{value.__qualname__}"
        if native is type:
            return name_of(value)
        if nature_of(type(value)) is HIDDEN:
            try:
                return self._digest(hidden_state(value), levels - 1)
            except HiddenStateError:  # The tests that can use such an object always run.
                return ""
        is_value = _compares_by_value(native) and native not in (tuple, frozenset) and "__repr__" in vars(native)
        # The text of a bound method or an alias would call the project's own __repr__.
        return native.__repr__(value) if is_value and native.__module__ != "types" and not callable(value) else ""


@once_for_each_class
def _dictionary_slot(kind: type) -> Any:
    slots = (_class_variables(base).get("__dict__") for base in bases_of(kind))
    # A proxy may have a property of this name.
    return next((slot for slot in slots if type(slot).__name__ in ("getset_descriptor", "member_descriptor")), None)


@once_for_each_class
def _native_base(kind: type) -> Any:
    """The nearest base class that is written in C."""
    for base in bases_of(kind):
        is_built_in = not _flags(base) & _HEAP_TYPE or _flags(base) & _IMMUTABLE_TYPE
        is_native = is_built_in or type(_class_variables(base).get("__new__")) is type(len)
        if is_native and _class_name(base) != "Generic":
            return base
    return object


@once_for_each_class
def _native_members(kind: type) -> set[str]:
    return {name for base in bases_of(_native_base(kind))[:-1] for name in _class_variables(base)}


def _compares_by_value(native: Any) -> bool:
    """Whether a type defines its own equality and hash, which it may only do if its objects cannot change."""
    return native.__hash__ is not None and native.__hash__ is not object.__hash__ and native.__eq__ is not object.__eq__


def _database_state(native: Any, connection: Any) -> Any:
    try:
        if sys.version_info >= (3, 11) and hasattr(native, "serialize"):
            has_pages = native.execute(connection, "select 1 from sqlite_master").fetchone()
            return zlib.crc32(native.serialize(connection)) if has_pages else 0
        return zlib.crc32("".join(native.iterdump(connection)).encode())
    except connection.ProgrammingError as error:
        if "closed" in str(error):
            return SETTLED
        raise


def _short(text: str) -> str:
    data = text.encode(errors="replace")
    return f"{zlib.crc32(data):x}.{zlib.adler32(data):x}"
