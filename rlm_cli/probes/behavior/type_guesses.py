"""What an unannotated parameter probably is, from how the function uses it, its default and its name."""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
from typing import Any

Spec = tuple[Any, ...]
INT: Spec = ("int",)
STR: Spec = ("str",)
BOOL: Spec = ("bool",)
UNKNOWN: Spec = ("unknown",)
_ANYTHING: Spec = ("anything",)
_NONE: Spec = ("node", ("const", None, ()))
_MOST_DEPTH = 3
_ARITHMETIC = (ast.Sub, ast.Div, ast.FloorDiv, ast.Pow, ast.LShift, ast.RShift)
_ITERATING = (
    "list",
    "tuple",
    "set",
    "sorted",
    "sum",
    "min",
    "max",
    "any",
    "all",
    "enumerate",
    "reversed",
    "zip",
    "iter",
)
_BY_NAME = (
    (r"(^|_)(path|file|filename|dir|directory|folder|root)$", ("path",)),
    (r"^(is|has|use|allow|should|can)_|^(flag|enabled|verbose|strict|force|reverse)$", BOOL),
    (r"(^|_)(func|function|fn|callback|predicate|hook)$", ("function", _ANYTHING)),
    (r"(^|_)(name|text|string|s|word|line|msg|message|prefix|suffix|sep|url|label|title|key|email|token|char)$", STR),
    (r"(^|_)(n|i|j|k|x|y|count|size|length|index|idx|num|number|width|offset|limit|depth|total|age|amount|qty)$", INT),
    (r"(^|_)(price|cost|cents|seconds|minutes|hours|days|years|percent|points|quantity|score|weight|rate)$", INT),
    (r"(^|_)(options|config|mapping|settings|attrs|kwargs|counts)$", ("dict", STR, _ANYTHING)),
    (r"(^|_)(names|words|lines|tags|keys|labels|strings|parts|paths)$", ("list", STR)),
    (r"[a-z]{2}[^su]s$|(^|_)(seq|sequence|iterable|list|xs)$", ("list", _ANYTHING)),
)
_BY_TYPE: dict[str, Spec] = {
    **{name: (name,) for name in ("int", "float", "str", "bytes", "bool")},
    **{name: (name, _ANYTHING) for name in ("list", "set", "frozenset")},
    "tuple": ("items", _ANYTHING),
    "dict": ("dict", STR, _ANYTHING),
}


class Guesser:
    def __init__(self, function: Any, owner: type | None) -> None:
        """With an `owner`, what the function stores on self is followed into the class's other methods."""
        self._function = _tree(function)
        self._class = _tree(owner) if owner else None
        self._parents = {
            child: node
            for tree in (self._function, self._class)
            if tree
            for node in ast.walk(tree)
            for child in ast.iter_child_nodes(node)
        }
        self._has_floats = any(
            isinstance(node, ast.Constant) and type(node.value) is float
            for node in ast.walk(self._function or ast.Pass())
        )

    def knows(self, name: str) -> bool:
        return self._from_use(self._uses(name), name, 0) is not None

    def guess(self, name: str, default: Any, is_variable: bool) -> Spec:
        if name == "other" and self._class:
            return ("other",)
        uses = self._uses(name)
        used = self._from_use(uses, name, 0)
        if is_variable:
            return used[-1] if used and used[0] in ("list", "dict") else _ANYTHING
        spec = _BY_TYPE.get(type(default).__name__)
        spec = (used if used and (not spec or used[0] == spec[0]) else spec) or _from_name(name)
        is_tested_for_none = any(self._is_compared_with_none(use) for use in uses)
        return ("union", (spec, spec, spec, _NONE)) if is_tested_for_none else spec

    def _uses(self, name: str, tree: ast.AST | None = None) -> list[ast.AST]:
        nodes = ast.walk(tree or self._function or ast.Pass())
        uses: list[ast.AST] = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
        for use in list(uses):
            use = self._through(use)
            parent = self._parents.get(use)
            target = parent.targets[0] if isinstance(parent, ast.Assign) and parent.value is use else None
            if isinstance(target, ast.Attribute) and self._class:
                uses += [n for n in ast.walk(self._class) if isinstance(n, ast.Attribute) and n.attr == target.attr]
            elif isinstance(target, ast.Name) and target.id != name:
                uses += [n for n in ast.walk(self._function or target) if isinstance(n, ast.Name) and n.id == target.id]
        return uses

    def _through(self, use: ast.AST) -> ast.AST:
        """`items or ()` is used as items would be."""
        parent = self._parents.get(use)
        return (
            parent
            if isinstance(parent, ast.BoolOp) and isinstance(parent.op, ast.Or) and not self._is_tested(parent)
            else use
        )

    def _part(self, uses: list[ast.AST], name: str, depth: int) -> Spec:
        return self._from_use(uses, name, depth + 1) or _from_name(name)

    def _from_use(self, uses: list[ast.AST], name: str, depth: int) -> Spec | None:
        pairs = [(use, self._parents.get(use)) for use in map(self._through, uses)]
        if depth > _MOST_DEPTH or not pairs:
            return None
        found = self._from_structure(pairs, name, depth) or self._from_operators(pairs, name)
        is_read = [use for use, _ in pairs if not isinstance(getattr(use, "ctx", None), ast.Store)]
        return found or (BOOL if is_read and all(map(self._is_tested, is_read)) else None)

    def _from_structure(self, pairs: list[tuple[ast.AST, ast.AST | None]], name: str, depth: int) -> Spec | None:
        members: dict[str, list[ast.AST]] = {}
        keys: dict[str, list[ast.AST]] = {}
        items: list[ast.AST] = []
        types: list[Spec] = []
        targets: list[ast.AST] = []
        is_sequence = is_sized = is_keyed = False
        for use, parent in pairs:
            if isinstance(parent, ast.Attribute):
                members.setdefault(parent.attr, []).append(parent)
                caller = self._parents.get(parent)
                if (
                    parent.attr == "get"
                    and isinstance(caller, ast.Call)
                    and caller.args
                    and (key := _text(caller.args[0]))
                ):
                    keys.setdefault(key, []).append(caller)
            elif isinstance(parent, ast.Subscript) and parent.value is use:
                is_sized = True
                is_keyed |= isinstance(parent.slice, ast.Name) and _from_name(parent.slice.id) != INT
                (keys.setdefault(key, []) if (key := _text(parent.slice)) else items).extend(
                    [] if isinstance(parent.slice, ast.Slice) else [parent]
                )
            elif isinstance(parent, (ast.For, ast.comprehension)) and parent.iter is use:
                is_sequence = True
                targets.append(parent.target)
            elif isinstance(parent, ast.Call) and parent.func is use:
                return "function", self._part([parent], "", depth)
            elif isinstance(parent, ast.Call):
                callee = getattr(parent.func, "id", getattr(parent.func, "attr", ""))
                is_sized |= callee == "len"
                is_sequence |= callee in _ITERATING and (len(parent.args) == 1 or callee in ("zip", "enumerate"))
                if callee == "join" and _text(getattr(parent.func, "value", parent)) is not None:
                    return "list", STR
                if callee == "isinstance" and len(parent.args) == 2:
                    named = [getattr(node, "id", "") for node in ast.walk(parent.args[1])]
                    types += [_BY_TYPE[kind] for kind in named if kind in _BY_TYPE]
        if keys:
            return "record", tuple((key, self._part(used, key, depth)) for key, used in keys.items())
        if types:
            return "union", (*types, _from_name(name))
        if members and (found := self._from_members(members, items, name, depth)):
            return found
        if is_keyed and _from_name(name)[0] != "list":
            return "dict", STR, self._part(items, "", depth)
        if is_sequence or is_sized:
            if _from_name(name) in (STR, ("path",)):
                return STR
            whole = ("list", self._item(targets, items, name, depth))
            return whole if _from_name(name)[0] == "list" or not is_sized else ("union", (whole, whole, STR))
        return None

    def _from_members(
        self, members: dict[str, list[ast.AST]], items: list[ast.AST], name: str, depth: int
    ) -> Spec | None:
        fits = [kind for kind in (str, list, dict, set, int, float) if all(hasattr(kind, member) for member in members)]
        if fits and fits[0] is dict:
            return "dict", STR, self._from_use(items, "", depth + 1) or INT
        if fits:
            return ("list", self._item([], items, name, depth)) if fits[0] is list else _BY_TYPE[fits[0].__name__]
        if not {"read", "write", "readline"}.isdisjoint(members):
            return "make", ("name", "io:StringIO", ()), (("text", "position", STR, False, True),)
        return "namespace", tuple((member, self._part(used, member, depth)) for member, used in members.items())

    def _item(self, targets: list[ast.AST], items: list[ast.AST], name: str, depth: int) -> Spec:
        for target in targets:
            if isinstance(target, ast.Tuple):
                names = [getattr(part, "id", "") for part in target.elts]
                return "tuple", tuple(self._part(self._uses(part), part, depth) for part in names)
            items = items + self._uses(getattr(target, "id", ""))
        whole = _from_name(name)
        return self._from_use(items, name.rstrip("s"), depth + 1) or (whole[1] if whole[0] == "list" else _ANYTHING)

    def _from_operators(self, pairs: list[tuple[ast.AST, ast.AST | None]], name: str) -> Spec | None:
        number = ("union", (INT, ("ordinary-float",))) if self._has_floats else INT
        is_added = False
        for use, parent in pairs:
            if (
                isinstance(parent, ast.Compare)
                and isinstance(parent.ops[0], (ast.In, ast.NotIn))
                and parent.left is not use
            ):
                by_name = _from_name(name)
                return by_name if by_name[0] in ("list", "dict") else STR if _text(parent.left) else ("list", _ANYTHING)
            if isinstance(parent, (ast.BinOp, ast.AugAssign, ast.Compare)):
                operands = [n for child in ast.iter_child_nodes(parent) for n in getattr(child, "elts", [child])]
                kinds = {type(n.value) for n in operands if isinstance(n, ast.Constant)}
                op = parent.ops[0] if isinstance(parent, ast.Compare) else parent.op
                if str in kinds and not isinstance(op, (ast.Mult, ast.Mod)):
                    return STR
                if kinds & {int, float} or isinstance(op, (*_ARITHMETIC, ast.Mult, ast.Lt, ast.LtE, ast.Gt, ast.GtE)):
                    return number
                is_added |= isinstance(op, ast.Add)
            elif isinstance(parent, ast.Call) and getattr(parent.func, "id", "") in (
                "range",
                "abs",
                "round",
                "divmod",
                "min",
                "max",
            ):
                return number
        return number if is_added and _from_name(name) == _ANYTHING else _from_name(name) if is_added else None

    def _is_tested(self, use: ast.AST) -> bool:
        parent = self._parents.get(use)
        if isinstance(parent, ast.BoolOp):
            return isinstance(parent.op, ast.And) or self._is_tested(parent)
        return getattr(parent, "test", None) is use or isinstance(getattr(parent, "op", None), ast.Not)

    def _is_compared_with_none(self, use: ast.AST) -> bool:
        parent = self._parents.get(use)
        if isinstance(parent, ast.BoolOp):
            return self._through(use) is parent and parent.values[0] is use
        return isinstance(parent, ast.Compare) and getattr(parent.comparators[0], "value", 0) is None


def _from_name(name: str) -> Spec:
    return next((spec for pattern, spec in _BY_NAME if re.search(pattern, name.lower())), _ANYTHING)


def _text(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _tree(thing: Any) -> ast.AST | None:
    try:
        source = inspect.getsource(thing)
        return ast.parse(f"if 1:\n{source}" if source != textwrap.dedent(source) or source[0].isspace() else source)
    except Exception:
        return None
