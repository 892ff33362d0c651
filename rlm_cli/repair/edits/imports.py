"""Giving a module the imports of a code block, and dropping those that the edit made needless."""

import ast
import copy
import re
from collections.abc import Callable

from rlm_cli.analysis.scopes import bound_by
from rlm_cli.repair.edits.code import (
    DEFINITIONS,
    IMPORTS,
    Code,
    Scope,
    name_of,
    opening_of,
    span_of,
    statements_of,
    words_of,
)


class Imports:
    """It edits `lines` in place. `module` parses them as they are."""

    def __init__(self, path: str, lines: list[str], module: Callable[[], Scope]) -> None:
        self._path, self._lines, self._module = path, lines, module

    def merge(self, block: Code, used_before: set[str]) -> None:
        used = used_names(self._module())
        for node in (node for node in block.body if isinstance(node, IMPORTS)):
            module = self._module()
            have = {words_of(_with(old, [alias])) for old in _imports(module) for alias in old.names}
            defined = set(map(name_of, module.body))
            wanted = [
                alias
                for alias in node.names
                if words_of(_with(node, [alias])) not in have and bound_by(alias)[0] not in defined
                if bound_by(alias)[0] in used
                or self._path.endswith("__init__.py")
                or _source(node) == (0, "__future__")
            ]
            if wanted:
                self._drop_imports({bound_by(alias)[0] for alias in wanted if alias.asname or "." not in alias.name})
                self._add_import(_with(node, wanted))
        self._drop_imports(set() if self._path.endswith("__init__.py") else used_before - used)

    def _add_import(self, node: ast.Import | ast.ImportFrom) -> None:
        module = self._module()
        opening = opening_of(module, with_variables=False)
        same = next((old for old in opening if isinstance(old, ast.ImportFrom) and _source(old) == _source(node)), None)
        if same and same.lineno == same.end_lineno and "#" not in self._lines[same.lineno - 1]:
            self._lines[same.lineno - 1] = ast.unparse(_with(same, [*same.names, *node.names]))
            return
        if _source(node) == (0, "__future__"):
            opening = [old for old in opening[:1] if isinstance(old, ast.Expr)]
        at = span_of(opening[-1])[1] if opening else span_of(module.body[0])[0] if module.body else 0
        gap = [""] * (2 if module.body and isinstance(module.body[0], DEFINITIONS) else 1)
        line = ast.unparse(node)
        self._lines[at:at] = [*[""] * isinstance(opening[-1], ast.Expr), line] if opening else [line, *gap]

    def _drop_imports(self, names: set[str]) -> None:
        for old in reversed([node for node in self._module().body if isinstance(node, IMPORTS)]):
            kept = [alias for alias in old.names if bound_by(alias)[0] not in names]
            first, last = span_of(old)
            # A comment there says that it has a purpose, and would be lost.
            if len(kept) < len(old.names) and not any(
                mark in line for line in self._lines[first:last] for mark in "#;"
            ):
                self._lines[first:last] = [ast.unparse(_with(old, kept))] if kept else []
                while not first and self._lines and not self._lines[0].strip():
                    self._lines.pop(0)


def used_names(module: Scope) -> set[str]:
    """Words in strings count, for `__all__`, annotations and doctests."""
    parts = list(ast.walk(module))
    texts = " ".join(part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str))
    return {part.id for part in parts if isinstance(part, ast.Name)} | set(re.findall(r"\w+", texts))


def _imports(module: Scope) -> list[ast.Import | ast.ImportFrom]:
    return [node for node in statements_of(module) if isinstance(node, IMPORTS)]


def _with(node: ast.Import | ast.ImportFrom, names: list[ast.alias]) -> ast.Import | ast.ImportFrom:
    other = copy.copy(node)
    other.names = names
    return other


def _source(node: ast.stmt) -> tuple[int, str | None] | None:
    return (node.level, node.module) if isinstance(node, ast.ImportFrom) else None
