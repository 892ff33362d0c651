"""Tracks which modules import which while they load, to keep a move from closing an import cycle."""

import ast
from collections.abc import Container, Iterator

from rlm_cli.analysis.bindings import is_for_type_checkers
from rlm_cli.analysis.imports import Import
from rlm_cli.analysis.syntax import BLOCKS, FUNCTIONS
from rlm_cli.codemods.names import Names
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode


class LoadOrder:
    """The graph of the imports that run on loading. It is read on demand, and kept up to date as edits are planned."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._edges: dict[str, list[str]] = {}

    def add(self, importer: str, module: str) -> None:
        self._imported_by(importer).append(module)

    def remove(self, alias: ScopedNode) -> None:
        edges, module = self._imported_by(alias.file.module), self._module_of(alias.imported, alias.file.path)
        if runs_on_load(alias) and module in edges:
            edges.remove(module)

    def cycle(self, importer: str, module: str) -> list[str] | None:
        """The modules of the cycle that this import would close, if any."""
        # Whichever module is asked for, its top package loads first, and with it perhaps other packages.
        top = importer.partition(".")[0]
        loaded = self._trails(top, self._imported_by(top), ()) if top != importer else {}
        return self._trails(importer, [module], loaded).get(importer)

    def _trails(self, importer: str, modules: list[str], loaded: Container[str]) -> dict[str, list[str]]:
        """Each module that importing these loads, and the way to it."""
        trails: dict[str, list[str]] = {}
        for way, imported in (pending := [([importer], modules)]):
            for module in imported:
                for reached in [*(p for p in _packages_of(module, way[-1]) if p not in loaded), module]:
                    if reached not in trails:
                        trails[reached] = [*way, reached]
                        pending.append((trails[reached], self._imported_by(reached)))
        return trails

    def _module_of(self, item: Import, importer: str) -> str:
        module = self._names.full_name(item.module, importer)
        return f"{module}.{item.name}" if self._names.is_module(f"{module}.{item.name}") else module

    def _imported_by(self, module: str) -> list[str]:
        if module not in self._edges:
            self._edges[module] = []
            if path := self._names.index.paths.get(module):
                source = self._names.program.module(path)
                items = (item for node in _loading(source.tree) for item in source.imports_in(node))
                self._edges[module] = [self._module_of(item, path) for item in items]
        return self._edges[module]


def runs_on_load(spot: ScopedNode) -> bool:
    return not (spot.is_in_example or is_only_for_types(spot) or function_around(spot))


def is_only_for_types(spot: ScopedNode) -> bool:
    """Whether a node is never evaluated: it is under `if TYPE_CHECKING`, or in a quoted or postponed annotation."""
    around = [outer for outer in spot.upwards() if outer.parent]
    if spot.is_quoted or any(is_for_type_checkers(outer.above) and outer.node in outer.above.body for outer in around):
        return True
    is_annotation = any(outer.node in annotations_of(outer.above) for outer in around)
    return is_annotation and bool(future_annotations(spot.file))


def annotations_of(node: ast.AST) -> list[ast.expr]:
    return [found for field in ("annotation", "returns") if (found := getattr(node, field, None))]


def future_annotations(file: ParsedFile) -> list[ScopedNode]:
    """The file's `from __future__ import annotations`, if it has one."""
    aliases = file.global_uses("annotations", ast.alias)
    return [alias for alias in aliases if alias.imported.module == "__future__"]


def function_around(spot: ScopedNode) -> ScopedNode | None:
    """The outermost function in whose body this stands."""
    functions = [frame.node for frame in spot.frame.outwards() if isinstance(frame.node, FUNCTIONS)]
    return spot.at(functions[-1]) if functions else None


def _loading(node: ast.AST) -> Iterator[ast.stmt]:
    """The import statements that run when a module loads."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    elif not isinstance(node, FUNCTIONS):
        for block in ("orelse",) if is_for_type_checkers(node) else BLOCKS:
            yield from (found for child in getattr(node, block, []) for found in _loading(child))


def _packages_of(module: str, importer: str) -> Iterator[str]:
    """The packages that load before a module does. Those that the importer lies in are loading already."""
    parts = module.split(".")
    packages = (".".join(parts[:end]) for end in range(1, len(parts)))
    return (package for package in packages if not f"{importer}.".startswith(f"{package}."))
