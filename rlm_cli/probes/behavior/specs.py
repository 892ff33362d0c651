"""What a function accepts, as plain data that inputs can be generated from.

A spec is a tuple that starts with its tag. A parameter is (name, how it is passed, spec, is optional, is declared).
"""

from __future__ import annotations

import ast
import collections.abc
import contextlib
import enum
import inspect
import re
import sys
import types
import typing
from typing import Any

from .recipes import Node, attribute, const, look_up, name
from .shapes import name_of
from .type_guesses import INT, STR, UNKNOWN, Guesser, Spec

Parameter = tuple[str, str, Spec, bool, bool]
_HOW = ("position", "either", "star", "keyword", "stars")
_MOST_DEPTH = 3
# Names of inner functions, and the marks that instrumenting adds.
_NOT_DATA = re.compile(r"<locals>|\.py:")
_SCALARS = {
    int: INT,
    str: STR,
    bool: ("bool",),
    float: ("float",),
    bytes: ("bytes",),
    type(None): ("node", const(None)),
}
_BY_ORIGIN = {
    **dict.fromkeys(("list", "Sequence", "MutableSequence", "Collection", "Container", "Reversible"), "list"),
    **dict.fromkeys(("set", "Set", "MutableSet"), "set"),
    **dict.fromkeys(("Iterator", "Generator"), "iterator"),
    "frozenset": "frozenset",
}


def _made(label: str, *specs: Spec) -> Spec:
    return (
        "make",
        name(label),
        tuple((f"part{index}", "position", spec, False, True) for index, spec in enumerate(specs)),
    )


_DATE = (("between", 1999, 2030), ("between", 1, 12), ("between", 1, 31))
_TIME = (("between", 0, 23), ("between", 0, 59), ("between", 0, 59))
_LIBRARY = {
    "date": _made("datetime:date", *_DATE),
    "datetime": _made("datetime:datetime", *_DATE, *_TIME),
    "time": _made("datetime:time", *_TIME),
    "timedelta": _made("datetime:timedelta", ("between", -2, 40), INT),
    "Decimal": _made("decimal:Decimal", ("numeral",)),
    "Fraction": _made("fractions:Fraction", INT, INT),
    "bytearray": _made("builtins:bytearray", ("bytes",)),
    "complex": _made("builtins:complex", ("float",), ("float",)),
    "range": _made("builtins:range", ("between", 0, 9)),
    "Pattern": _made("re:compile", STR),
    **dict.fromkeys(("Path", "PurePath", "PathLike"), _made("pathlib:Path", ("path",))),
    **dict.fromkeys(("IO", "TextIO", "StringIO", "TextIOBase"), _made("io:StringIO", STR)),
    **dict.fromkeys(("BinaryIO", "BytesIO"), _made("io:BytesIO", ("bytes",))),
}


class Describer:
    def __init__(self, root: str) -> None:
        self._root = root
        self._classes: dict[tuple[type, float], Spec] = {}

    def parameters(
        self, function: Any, owner: type | None = None, depth: float = 0, follows_wrappers: bool = True
    ) -> tuple[Parameter, ...]:
        code = function
        if isinstance(function, type):
            code = function.__init__ if function.__init__ is not object.__init__ else function.__new__
        home = sys.modules.get(getattr(function, "__module__", None) or "")
        namespace = {**(vars(home) if home else {}), **getattr(inspect.unwrap(code), "__globals__", {})}
        guesser = Guesser(code, owner or (function if isinstance(function, type) else None))
        found = []
        for parameter in _signature(function, follows_wrappers).parameters.values():
            has_default = parameter.default is not parameter.empty
            spec = self._spec(parameter.annotation, namespace, depth, owner)
            is_declared = spec is not None and not _holds_guess(spec)
            if not is_declared and (spec is None or guesser.knows(parameter.name)):
                is_variable = _HOW[parameter.kind] in ("star", "stars")
                guess = guesser.guess(parameter.name, parameter.default if has_default else None, is_variable)
                spec = guess if spec is None or spec[0] == guess[0] else spec
            if spec == ("other",):
                spec = self.instances(owner, depth + 1) if owner else UNKNOWN
            found.append((parameter.name, _HOW[parameter.kind], spec or UNKNOWN, has_default, is_declared))
        return tuple(found)

    def instances(self, kind: type, depth: float = 0, keeping: str = "") -> Spec:
        """How to make one. `keeping` names a method that a subclass must not override."""
        if depth > _MOST_DEPTH:
            return UNKNOWN
        if issubclass(kind, enum.Enum):
            return "union", tuple(("node", attribute(name(name_of(kind)), member)) for member in kind.__members__)
        choices = [kind] if not inspect.isabstract(kind) and not getattr(kind, "_is_protocol", False) else []
        for subclass in _subclasses(kind) if not choices or not depth else []:
            is_same = not keeping or inspect.getattr_static(subclass, keeping) is inspect.getattr_static(kind, keeping)
            choices += [subclass] if is_same and not inspect.isabstract(subclass) and len(choices) < 3 else []
        specs = [spec for choice in choices if (spec := self._constructor(choice, depth)) != UNKNOWN]
        return ("union", (specs[0], *specs)) if specs else UNKNOWN

    def _constructor(self, kind: type, depth: float) -> Spec:
        if (kind, depth) not in self._classes:
            self._classes[kind, depth] = UNKNOWN
            with contextlib.suppress(Exception):
                if look_up(name_of(kind)) is kind:
                    self._classes[kind, depth] = "make", name(name_of(kind)), self.parameters(kind, None, depth + 1)
        return self._classes[kind, depth]

    def _spec(self, hint: Any, namespace: dict[str, Any], depth: float, owner: type | None) -> Spec | None:
        """None where the annotation says nothing."""

        def inner(part: Any) -> Spec:
            return self._spec(part, namespace, depth + 0.25, owner) or ("anything",)

        if depth > _MOST_DEPTH + 2:  # An alias that refers to itself.
            return UNKNOWN
        hint = getattr(hint, "__forward_arg__", hint)
        if isinstance(hint, str):
            hint = _evaluated(hint, namespace)
        hint = getattr(hint, "__supertype__", hint)
        if type(hint).__name__ == "TypeAliasType" or isinstance(hint, typing.TypeVar):
            bound = getattr(hint, "__value__", None) or getattr(hint, "__bound__", None)
            choices = [bound] if bound else getattr(hint, "__constraints__", ())[:1]
            return inner(choices[0]) if choices else None
        origin, args = typing.get_origin(hint) or hint, typing.get_args(hint)
        label = getattr(origin, "_name", None) or getattr(origin, "__name__", "")
        if hint in (inspect.Parameter.empty, Any, object):
            return None
        if hint is None or (isinstance(hint, type) and hint in _SCALARS):
            return _SCALARS[hint or type(None)]
        if label in ("Union", "UnionType"):
            return "union", tuple(map(inner, args))
        if label == "Literal":
            return "union", tuple(("node", _literal(value)) for value in args)
        if label in ("Annotated", "Final", "InitVar", "Required", "NotRequired") and args:
            return inner(args[0])
        if label == "Self" and owner:
            return self.instances(owner, depth + 1)
        if not isinstance(origin, type):
            return None
        return self._of_class(origin, [inner(arg) for arg in args if not isinstance(arg, list)], args, depth, inner)

    def _of_class(self, kind: type, parts: list[Spec], args: tuple[Any, ...], depth: float, inner: Any) -> Spec | None:
        file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
        if issubclass(kind, dict) and hasattr(kind, "__total__"):
            return "record", tuple((key, inner(hint)) for key, hint in kind.__annotations__.items())
        if file.startswith(self._root) or issubclass(kind, enum.Enum):
            return self.instances(kind, depth + 1)
        label, first = kind.__name__, parts[0] if parts else ("anything",)
        if label == "IO" and args == (bytes,):
            label = "BinaryIO"
        if label in _LIBRARY or label in _BY_ORIGIN:
            return _LIBRARY.get(label) or (_BY_ORIGIN[label], first)
        if label == "Iterable":
            return "union", (("list", first), ("list", first), ("list", first), ("iterator", first))
        if kind is tuple:
            return ("tuple", tuple(parts)) if args and Ellipsis not in args else ("items", first)
        if issubclass(kind, collections.abc.Mapping):
            content = ("dict", first if parts else STR, parts[1] if len(parts) > 1 else INT if parts else ("anything",))
            return (
                content
                if kind is dict or inspect.isabstract(kind)
                else UNKNOWN
                if label == "defaultdict"
                else _made(name_of(kind), content)
            )
        if label == "deque":
            return _made("collections:deque", ("list", first))
        if label == "Callable":
            return "function", parts[-1] if parts else ("anything",)
        if kind is type and args and isinstance(args[0], type) and "<" not in name_of(args[0]):
            return "node", name(name_of(args[0]))
        return _made(name_of(kind), STR) if issubclass(kind, Exception) else UNKNOWN


def constants_of(function: Any) -> list[Any]:
    """The constants in its code, in its defaults, in the globals that it names, and in the helpers that it calls."""
    found: list[Any] = []
    pending, seen = [(function, 0)], set()

    def take(value: Any, depth: float) -> None:
        if type(value) in (int, float, str, bytes):
            is_short = len(value) <= 200 if isinstance(value, (str, bytes)) else abs(value) < 2**200
            found.extend([value] if is_short else [])
        elif type(value) in (tuple, list, set, frozenset, dict) and depth < 3:
            items = sorted(value, key=repr) if isinstance(value, (set, frozenset)) else value
            for item in [*items, *(value.values() if isinstance(value, dict) else ())][:60]:
                take(item, depth + 1)
        elif type(value).__name__ == "Pattern" and type(value).__module__ == "re":
            take(value.pattern, depth)

    while pending and len(seen) < 30:
        current, depth = pending.pop(0)
        current = inspect.unwrap(getattr(current, "__func__", getattr(current, "fget", current)))
        if not isinstance(current, types.FunctionType) or current in seen:
            continue
        seen.add(current)
        take([*(current.__defaults__ or ()), *(current.__kwdefaults__ or {}).values()], 0)
        holder = current.__globals__.get(current.__qualname__.rpartition(".")[0])
        codes = [current.__code__]
        for code in codes:
            codes += [item for item in code.co_consts if isinstance(item, types.CodeType)]
            take(
                [
                    item
                    for item in code.co_consts
                    if item is not current.__doc__ and not _NOT_DATA.search(str(item)[:200])
                ],
                -1,
            )
            for word in (word for word in code.co_names if not word.startswith("__")):
                value = current.__globals__.get(word, inspect.getattr_static(holder, word, None) if holder else None)
                take(value, 0)
                if depth < 2 and getattr(getattr(value, "__func__", value), "__module__", None) == current.__module__:
                    pending.append((value, depth + 1))
    return found


def _signature(function: Any, follows_wrappers: bool) -> inspect.Signature:
    try:
        return inspect.signature(function, follow_wrapped=follows_wrappers)
    except NameError:  # Python 3.14 evaluates annotations here, and some names are only for type checkers.
        text = sys.modules["annotationlib"].Format.STRING
        return inspect.signature(function, annotation_format=text)  # pyright: ignore[reportCallIssue]


def _evaluated(text: str, namespace: dict[str, Any]) -> Any:
    """Part by part: `int | None` does not run on Python 3.9, and one unknown name should not spoil the rest."""

    def value_of(node: ast.expr) -> Any:
        try:
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
                return typing.Union[value_of(node.left), value_of(node.right)]
            if isinstance(node, (ast.Tuple, ast.List)):
                return (tuple if isinstance(node, ast.Tuple) else list)(map(value_of, node.elts))
            if isinstance(node, ast.Subscript):
                return value_of(node.value)[value_of(node.slice)]
            value = eval(ast.unparse(node), {**vars(typing), **namespace})
        except Exception:
            return _Unavailable
        return value

    try:
        value = value_of(ast.parse(text.strip(), mode="eval").body)
    except SyntaxError:
        return Any
    return _evaluated(value, namespace) if isinstance(value, str) and value != text else value


class _Unavailable:
    """Stands for a type that only a type checker can import."""


def _holds_guess(spec: Any) -> bool:
    return spec == ("anything",) or (
        type(spec) is tuple and spec[:1] not in (("make",), ("node",)) and any(map(_holds_guess, spec))
    )


def _literal(value: Any) -> Node:
    return attribute(name(name_of(type(value))), value.name) if isinstance(value, enum.Enum) else const(value)


def _subclasses(kind: type) -> list[type]:
    found = list(type.__subclasses__(kind))
    for subclass in found:
        found += [inner for inner in type.__subclasses__(subclass) if inner not in found]
    return found
