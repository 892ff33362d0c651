"""Lists what a module imports, with relative imports made absolute."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from rlm_cli.analysis.syntax import FUNCTIONS

_CATCH_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}


@dataclass(frozen=True)
class Import:
    """One name of an import statement."""

    module: str
    # What `from module import name` takes. None for `import module`.
    name: str | None
    bound_as: str
    line: int
    relative: bool
    # The code copes without it: it is under `except ImportError`, or only for type checkers.
    optional: bool

    @property
    def target(self) -> str:
        return f"{self.module}.{self.name}".lstrip(".") if self.name else self.module

    @property
    def top(self) -> str:
        return self.target.partition(".")[0]

    @property
    def bound_module(self) -> str:
        """The module that the bound name is, or is taken from. `import a.b` loads `a.b` but binds `a`."""
        return self.top if not self.name and self.bound_as == self.top else self.module


def imports_of(tree: ast.Module, module: str, is_package: bool) -> Iterator[Import]:
    """Every import in a tree, in source order. `module` and `is_package` say where relative ones start."""
    package = module.split(".") if is_package else module.split(".")[:-1]
    pending: list[tuple[ast.AST, bool]] = [(tree, False)]
    while pending:
        node, optional = pending.pop()
        if isinstance(node, ast.Import):
            for alias in node.names:
                bound = alias.asname or alias.name.partition(".")[0]
                yield Import(alias.name, None, bound, _line(alias, node), False, optional)
        elif isinstance(node, ast.ImportFrom):
            parents = package[: max(0, len(package) - node.level + 1)] if node.level else []
            source = ".".join([*parents, *filter(None, [node.module])])
            for alias in node.names:
                bound = alias.asname or alias.name
                yield Import(source, alias.name, bound, _line(alias, node), bool(node.level), optional)
        else:
            guarded = node.body if isinstance(node, ast.Try | ast.If | ast.With) and _guards(node) else []
            inherited = optional and not isinstance(node, FUNCTIONS)
            children = [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
            pending += [(child, inherited or child in guarded) for child in reversed(children)]


def names_in(node: ast.AST) -> set[str]:
    """Every plain name and attribute name that occurs in a node."""
    parts = list(ast.walk(node))
    names = {part.id for part in parts if isinstance(part, ast.Name)}
    return names | {part.attr for part in parts if isinstance(part, ast.Attribute)}


def _line(alias: ast.alias, statement: ast.stmt) -> int:
    return getattr(alias, "lineno", statement.lineno)  # Trees from Python 3.9 lack the former.


def _guards(node: ast.Try | ast.If | ast.With) -> bool:
    """Whether the imports in its body may fail or never run, without harm."""
    if isinstance(node, ast.If):
        return "TYPE_CHECKING" in names_in(node.test) and not isinstance(node.test, ast.UnaryOp)
    if isinstance(node, ast.With):
        return any("suppress" in (names := names_in(item)) and names & _CATCH_IMPORT_ERRORS for item in node.items)
    return any(not handler.type or names_in(handler.type) & _CATCH_IMPORT_ERRORS for handler in node.handlers)
