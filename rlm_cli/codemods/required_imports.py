"""Giving code the names that a move takes from under it, without an import cycle."""

from dataclasses import dataclass, replace

from rlm_cli.analysis.bindings import is_for_type_checkers
from rlm_cli.codemods.draft import Draft, where
from rlm_cli.codemods.load_order import LoadOrder, function_around, is_only_for_types, runs_on_load
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode
from rlm_cli.editing.imports import ImportEdits, ImportedName
from rlm_cli.errors import RlmError


@dataclass(frozen=True)
class Need:
    file: ParsedFile
    wanted: ImportedName
    uses: tuple[ScopedNode, ...]
    # The name is also there for others to import.
    is_exported: bool = False
    # It was imported only for type checkers, and may not be importable at all.
    is_for_types: bool = False

    @property
    def is_urgent(self) -> bool:
        return self.is_exported or any(map(runs_on_load, self.uses))


class Supplies:
    def __init__(self, draft: Draft, imports: ImportEdits, order: LoadOrder) -> None:
        self._draft, self._imports, self._order = draft, imports, order

    def meet(self, needs: list[Need]) -> list[Need]:
        """Returns those that are met at the top of their module. The rest are met in the functions that use them."""
        at_top = []
        for need in sorted(needs, key=lambda need: not need.is_urgent):
            file, wanted = need.file, need.wanted
            inner = f"{wanted.module}.{wanted.name}"
            module = inner if self._draft.names.is_module(inner) else wanted.module
            circle = self._order.circle(file.module, module)
            if need.is_for_types:
                self._for_types(need)
            elif need.uses and not need.is_exported and all(use.is_in_example for use in need.uses):
                self._defer(need)
            elif not circle:
                self._order.add(file.module, module)
                self._imports.add(file, wanted)
                at_top.append(need)
            elif need.is_urgent:
                use = next((f" ({where(use)})" for use in need.uses if runs_on_load(use)), "")
                raise circular(circle, f"{file.module} needs {wanted.bound} while it loads{use}")
            else:
                self._defer(need)
        return at_top

    def _defer(self, need: Need) -> None:
        for use in need.uses:
            if use.is_in_example:
                self._for_example(use, need.wanted)
            elif function := function_around(use):
                self._imports.add(need.file, need.wanted, function)
            elif is_only_for_types(use):
                self._for_types(need)

    def _for_types(self, need: Need) -> None:
        if (
            not any(is_for_type_checkers(node) for node in need.file.tree.body)
            and "TYPE_CHECKING" not in need.file.top.binders
        ):
            self._imports.add(need.file, ImportedName("typing", "TYPE_CHECKING"))
        self._imports.add(need.file, need.wanted, for_types=True)

    def _for_example(self, use: ScopedNode, wanted: ImportedName) -> None:
        frame = next(frame for frame in use.frame.outwards() if frame.is_example)
        first = next(example for example, owner in use.file.examples if owner is frame)
        line = use.file.source[first.span]
        absolute = replace(wanted, is_relative=False)
        indent = line[: len(line) - len(line.lstrip())]
        self._draft.insert(use.file, first.span.start, f"{indent}>>> {absolute.lead('')} {absolute.item}\n")


def circular(circle: list[str], reason: str) -> RlmError:
    return RlmError(
        f"The move would make an import cycle, {' -> '.join(circle)}: {reason}",
        "Move what both modules need to a third one first, or choose another module.",
    )
