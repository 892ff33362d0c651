"""Imports the names that code needs after a move, in a place that makes no import cycle.

That is the top of the module if possible, and otherwise each function that uses the name.
"""

from dataclasses import dataclass

from rlm_cli.analysis.bindings import is_for_type_checkers
from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.load_order import LoadOrder, function_around, is_only_for_types, runs_on_load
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
