"""Telling the decorators that only pass calls on from those that may do anything."""

import ast

from rlm_cli.change.program import Program
from rlm_cli.change.references import dotted_name
from rlm_cli.change.syntax import Function

_TRANSPARENT = {
    *("staticmethod", "classmethod", "property", "abc.abstractmethod"),
    *("functools.cache", "functools.lru_cache", "functools.cached_property"),
    *("contextlib.contextmanager", "contextlib.asynccontextmanager"),
    *("dataclasses.dataclass", "functools.total_ordering", "enum.unique", "typing.runtime_checkable"),
    *("attr.s", "attr.define", "attr.frozen", "attrs.define", "attrs.frozen"),
    *("typing.final", "typing.override", "typing_extensions.final", "typing_extensions.override"),
}


def decorator_names(node: Function | ast.ClassDef) -> list[str]:
    return [dotted_name(_callee(decorator)) or "" for decorator in node.decorator_list]


def is_transparent(program: Program, path: str, node: Function | ast.ClassDef) -> bool:
    """Whether its decorators neither register the function nor read its signature."""
    for decorator, written in zip(node.decorator_list, decorator_names(node), strict=True):
        meaning = program.resolve_expression(path, _callee(decorator))
        if not (meaning and meaning.name in _TRANSPARENT) and written not in (
            f"{node.name}.setter",
            f"{node.name}.deleter",
        ):
            return False
    return True


def _callee(decorator: ast.expr) -> ast.expr:
    return decorator.func if isinstance(decorator, ast.Call) else decorator
