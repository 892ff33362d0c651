"""Finds the global names that one module binds, imports and exports."""

import ast
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property
from typing import TypeGuard

from rlm_cli.analysis.imports import Import, imports_of, names_in
from rlm_cli.analysis.module_names import is_package_file
from rlm_cli.analysis.reassignments import reassignments_in
from rlm_cli.analysis.scopes import bound_by, own_nodes
from rlm_cli.analysis.symbols import assigned_names
from rlm_cli.analysis.syntax import BLOCKS, DEFINITIONS, FUNCTIONS, IMPORTS


class Module:
    """The global scope of one file. Only `as_type_checked` counts what is bound under `if TYPE_CHECKING`."""

    def __init__(self, tree: ast.Module, path: str, name: str, as_type_checked: bool = False) -> None:
        self.tree = tree
        self.name = name
        self.is_package = is_package_file(path)
        # By the name that they bind, which is "*" for `import *`.
        self.imports: dict[str, list[Import]] = defaultdict(list)
        # By qualified name, so with the members of classes. Overloads are left out.
        self.definitions: dict[str, list[ast.stmt]] = defaultdict(list)
        # How many places bind each name, and the line of the first.
        self.bindings = Counter[str]()
        self.first_lines: dict[str, int] = {}
        running = [part for top in tree.body for part in (top.orelse if is_for_type_checkers(top) else [top])]
        self.always_bound = _always_bound(running)
        for node in own_nodes(tree.body if as_type_checked else running):
            for bound in [] if is_overload(node) else bound_by(node):
                self.bindings[bound] += 1
                self.first_lines.setdefault(bound, getattr(node, "lineno", 0))
            for item in self.imports_in(node) if isinstance(node, IMPORTS) else []:
                self.imports[item.bound_as].append(replace(item, module=item.bound_module))
        self._define(tree.body, "")

    @cached_property
    def rebound(self) -> set[str]:
        """The names that a function declares `global`."""
        return {name for node in ast.walk(self.tree) if isinstance(node, ast.Global) for name in node.names}

    @cached_property
    def postpones_annotations(self) -> bool:
        return any(item.target == "__future__.annotations" for items in self.imports.values() for item in items)

    @cached_property
    def reassignments(self) -> set[tuple[str, str]]:
        return reassignments_in(self.tree, self.name, imports_of(self.tree, self.name, self.is_package))

    @cached_property
    def export_statements(self) -> list[ast.stmt]:
        """The statements that build `__all__`."""
        return [node for node in own_nodes(self.tree.body) if isinstance(node, ast.stmt) and builds_exports(node)]

    def imports_in(self, node: ast.stmt) -> list[Import]:
        return list(imports_of(ast.Module([node], []), self.name, self.is_package))

    def exports(self, name: str) -> bool:
        """Whether `import *` may give the name."""
        if "__all__" not in self.definitions:
            return not name.startswith("_")
        parts = (part for node in self.export_statements for part in ast.walk(node))
        return self.computes_exports or any(isinstance(part, ast.Constant) and part.value == name for part in parts)

    @cached_property
    def computes_exports(self) -> bool:
        """Whether `__all__` is anything but lists of strings, added to each other unconditionally."""
        spelled_out = {"__all__", "append", "extend", "list", "tuple", "str"}
        return any(node not in self.tree.body or names_in(node) - spelled_out for node in self.export_statements)

    def _define(self, statements: list[ast.stmt], prefix: str) -> None:
        for node in statements:
            if isinstance(node, DEFINITIONS):
                self.definitions[prefix + node.name] += [] if is_overload(node) else [node]
                if isinstance(node, ast.ClassDef):
                    self._define(node.body, f"{prefix}{node.name}.")
                continue
            for name in assigned_names(node):
                self.definitions[prefix + name].append(node)
            for block in BLOCKS:
                self._define(getattr(node, block, []), prefix)


def is_for_type_checkers(node: ast.AST) -> TypeGuard[ast.If]:
    is_plain = isinstance(node, ast.If) and isinstance(node.test, ast.Name | ast.Attribute)
    return is_plain and "TYPE_CHECKING" in names_in(vars(node)["test"])


def builds_exports(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id="__all__")))):
            return True
    return list(assigned_names(node)) == ["__all__"]


def _always_bound(block: list[ast.stmt]) -> set[str]:
    """The names that a block binds whichever way it goes, unless it raises."""
    names: set[str] = set()
    for node in block:
        if isinstance(node, ast.If | ast.Try):
            ways = [node.body, node.orelse]
            if isinstance(node, ast.Try):
                ways = [node.body + node.orelse, *(handler.body for handler in node.handlers)]
            bound = [_always_bound(way) for way in ways if not way or not isinstance(way[-1], ast.Raise)]
            names |= set.intersection(*bound) if bound else set()
        elif isinstance(node, IMPORTS):
            names.update(name for alias in node.names for name in bound_by(alias))
        elif not isinstance(node, ast.AnnAssign) or node.value:
            names.update(bound_by(node), assigned_names(node))
    return names


def is_overload(node: ast.AST) -> bool:
    return isinstance(node, FUNCTIONS) and any("overload" in names_in(part) for part in node.decorator_list)
