"""Imports the names that code needs after a move, in a place that makes no import cycle.

That is the top of the module if possible, and otherwise each function that uses the name.
"""

import ast
from collections.abc import Container, Iterator
from dataclasses import dataclass

from rlm_cli.analysis.bindings import is_for_type_checkers
from rlm_cli.analysis.imports import Import
from rlm_cli.analysis.module_names import is_part_of
from rlm_cli.analysis.scopes import annotations_in
from rlm_cli.analysis.syntax import BLOCKS, FUNCTIONS
from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.names import Names
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode
from rlm_cli.editing.imports import ImportedName
from rlm_cli.editing.source import indent_of
from rlm_cli.errors import RlmError


@dataclass(frozen=True)
class RequiredImport:
    """A name that a file must import for these uses. For moved code, the uses are still in the old file."""

    file: ParsedFile
    wanted: ImportedName
    uses: tuple[ScopedNode, ...]
    # The name is also there for others to import.
    is_exported: bool = False
    # It was imported only for type checkers, and may not be importable at all.
    is_for_types: bool = False

    @property
    def is_needed_on_load(self) -> bool:
        return self.is_exported or any(map(runs_on_load, self.uses))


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


def add_required_imports(draft: Draft, order: LoadOrder, needs: list[RequiredImport]) -> list[RequiredImport]:
    """Plan the imports, and return those that go at the top of their module."""
    at_top = []
    for need in sorted(needs, key=lambda need: not need.is_needed_on_load):
        file, wanted = need.file, need.wanted
        inner = f"{wanted.module}.{wanted.name}"
        module = inner if draft.names.is_module(inner) else wanted.module
        if need.is_for_types:
            _add_for_types(draft, need)
        elif need.uses and not need.is_exported and all(use.is_in_example for use in need.uses):
            _add_at_uses(draft, need)
        elif not (cycle := order.cycle(file.module, module)):
            order.add(file.module, module)
            draft.add_import(file, wanted)
            at_top.append(need)
        elif need.is_needed_on_load:
            use = next((f" ({use.where})" for use in need.uses if runs_on_load(use)), "")
            raise cycle_error(cycle, f"{file.module} needs {wanted.bound} while it loads{use}")
        else:
            _add_at_uses(draft, need)
    return at_top


def cycle_error(cycle: list[str], reason: str) -> RlmError:
    cause = f"The move would make an import cycle, {' -> '.join(cycle)}: {reason}"
    return RlmError(cause, "Move what both modules need to a third one first, or choose another module.")


def _add_at_uses(draft: Draft, need: RequiredImport) -> None:
    for use in need.uses:
        if use.is_in_example:
            frame = next(frame for frame in use.frame.outwards() if frame.is_example)
            first = next(example.span for example, owner in use.file.examples if owner is frame)
            draft.splices(use.file).insert(first.start, f"{indent_of(use.file.source[first])}>>> {need.wanted}\n")
        elif function := function_around(use):
            draft.imports(use.file).add_to_function(function.node, need.wanted.written_in(need.file.package))
        elif is_only_for_types(use):
            _add_for_types(draft, need)


def _add_for_types(draft: Draft, need: RequiredImport) -> None:
    file = need.file
    if not any(map(is_for_type_checkers, file.tree.body)) and "TYPE_CHECKING" not in file.top.binders:
        draft.add_import(file, ImportedName("typing", "TYPE_CHECKING"))
    draft.imports(file).add_for_type_checkers(need.wanted.written_in(file.package))


def runs_on_load(spot: ScopedNode) -> bool:
    return not (spot.is_in_example or is_only_for_types(spot) or function_around(spot))


def is_only_for_types(spot: ScopedNode) -> bool:
    """Whether a node is never evaluated: it is under `if TYPE_CHECKING`, or in a quoted or postponed annotation."""
    around = [outer for outer in spot.upwards() if outer.parent]
    if spot.is_quoted or any(is_for_type_checkers(outer.above) and outer.node in outer.above.body for outer in around):
        return True
    annotations = [annotation for outer in around for annotation in annotations_in(outer.node)]
    return any(outer.node in annotations for outer in around) and bool(future_annotations(spot.file))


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
    return (package for package in packages if not is_part_of(importer, package))


def are_plain_imports(binders: list[ScopedNode], for_types: bool) -> bool:
    """Whether a name is bound only by unconditional imports of one thing, which can then be copied."""
    is_plain = all(isinstance(b.node, ast.alias) and (for_types or b.statement.above is b.file.tree) for b in binders)
    return is_plain and len({b.imported.target if b.imported.name else "" for b in binders}) == 1


def imports_relatively(names: Names, file: ParsedFile) -> bool:
    """Whether the file uses relative imports. If it imports nothing of the project, most of its package decides."""
    items = (item for spot in file.imports if not spot.is_in_example for item in file.imports_in(spot.node))
    if own := [item for item in items if names.is_module(item.top)]:
        return any(item.relative for item in own)
    top = file.module.partition(".")[0]
    texts = [names.texts.get(path, b"") for module, path in names.index.paths.items() if module.startswith(f"{top}.")]
    return sum(text.count(b"\nfrom .") - text.count(f"\nfrom {top}".encode()) for text in texts) > 0
