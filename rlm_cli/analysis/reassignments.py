"""Finds where a module replaces the global names of other modules, or its own by a computed name."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping

from rlm_cli.analysis.imports import Import
from rlm_cli.analysis.syntax import dotted_name

# Stands for every name of a module.
ANY_NAME = "*"
# Only files that match can replace a name without spelling it.
MAY_REASSIGN_ANY_NAME = re.compile(
    rb"(setattr|delattr|patch\.object)\((?!self,)|globals\(\)|(?<!self\.)__dict__(\[|\.(update|setd|pop|clear))|vars\("
)
_WRITES_TO_A_MAPPING = ("update", "setdefault", "pop", "clear", "__setitem__")
# "object" is for `mock.patch.object`.
_SETS_AN_ATTRIBUTE = ("setattr", "delattr", "object")


def reassignments_in(tree: ast.Module, module: str, imports: Iterable[Import]) -> set[tuple[str, str]]:
    """The names that this code replaces, each as a pair of a module and a name in it.

    A module can be handed around like any value. So after `import clock`, both `clock.now = fake` and
    `target.now = fake` count as replacing `clock.now`.
    """
    imported = {item.bound_as: item.target if item.name else item.bound_module for item in imports}
    found = set()
    for holder, name in _writes(tree):
        if (known := _module_of(holder, module, imported)) is not None:
            found.add((known, name))
        elif name != ANY_NAME and dotted_name(holder) not in ("self", "cls"):
            found |= {(target, name) for target in imported.values()}
    return found


def _writes(tree: ast.Module) -> Iterator[tuple[ast.expr, str]]:
    """Each object whose attribute is set or deleted, with the attribute's name."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()):
                yield node.value, node.attr
            case ast.Subscript(ctx=ast.Store() | ast.Del()) if holder := _whose_namespace(node.value):
                yield holder, _text_or_any(node.slice)
            case ast.Call(func=ast.Attribute(value=mapping, attr=method)) if method in _WRITES_TO_A_MAPPING:
                if holder := _whose_namespace(mapping):
                    yield holder, ANY_NAME
            case ast.Call(func=ast.Name(id=verb) | ast.Attribute(attr=verb), args=[holder, name, *_]):
                if verb in _SETS_AN_ATTRIBUTE:
                    yield holder, _text_or_any(name)


def _whose_namespace(node: ast.expr) -> ast.expr | None:
    """For `vars(x)` and `x.__dict__`, the x. `globals()` stands for the module that calls it."""
    match node:
        case ast.Attribute(value=holder, attr="__dict__") | ast.Call(func=ast.Name(id="vars"), args=[holder]):
            return holder
        case ast.Call(func=ast.Name(id="globals")):
            return node
    return None


def _module_of(holder: ast.expr, own: str, imported: Mapping[str, str]) -> str | None:
    match holder:
        case ast.Call(func=ast.Name(id="globals")) | ast.Subscript(slice=ast.Name(id="__name__")):
            return own
    top, dot, rest = (dotted_name(holder) or "").partition(".")
    return imported[top] + dot + rest if top in imported else None


def _text_or_any(node: ast.expr) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ANY_NAME
