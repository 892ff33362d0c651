"""Compares the types that the checker infers for a unit's exports before and after the change."""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.syntax import FUNCTIONS, source_lines, tokens
from rlm_cli.checks.types.units import Export, Unit
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.typecheck.protocol import InferredType, Position

# Gives the type of the name at each position of a side.
InferTypes = Callable[[Snapshot, Sequence[Position]], list[InferredType]]


class ExportPair(NamedTuple):
    """One export of a unit that both sides have. In an unchanged file, `old` is `new`."""

    path: str
    old: Unit
    new: Unit
    export: Export


@dataclass(frozen=True)
class ComparedExport:
    """An export with its types on both sides: one for each place that binds it."""

    pair: ExportPair
    before: frozenset[InferredType]
    after: frozenset[InferredType]

    @property
    def differs(self) -> bool:
        _, old, new, export = self.pair
        is_same = self.before == self.after and _annotations(old, export) == _annotations(new, export)
        return not is_same or not all(inferred.printed for inferred in self.after)

    @property
    def words(self) -> set[str]:
        declared = re.findall(r"\w+", " ".join(_annotations(self.pair.new, self.pair.export)))
        return set(declared).union(*(inferred.words for inferred in self.after))

    @property
    def namesakes(self) -> set[str]:
        """The classes that may have been swapped for others of their name, since the body now uses other names."""
        _, old, new, _ = self.pair
        has_other_inputs = old is not new and old.inputs != new.inputs
        return {name for value in self._values if has_other_inputs for name in value.classes}

    @property
    def may_hide_a_difference(self) -> bool:
        """Whether the type could have changed and still print as it did."""
        has_a_class = any(isinstance(node, ast.ClassDef) for node in self.pair.new.nodes)
        return has_a_class or (not self.pair.export.is_function and any(inferred.is_opaque for inferred in self.after))

    @property
    def may_hold_a_callable(self) -> bool:
        """Whether the value may be a class, or a function whose result depends on the call."""
        is_open = any(value.result for value in self._values) and any(value.is_partly_unknown for value in self._values)
        return is_open or any(inferred.is_opaque for inferred in self.after)

    @property
    def depends_on_the_call(self) -> bool:
        """Whether it is inferred anew from each call's arguments: an unknown result, or what `__init__` stores."""
        unit = self.pair.new
        if not isinstance(unit.node, FUNCTIONS) or not (self.pair.export.is_function or unit.node.name == "__init__"):
            return False
        # The arguments of an unannotated constructor stay with the object.
        members = getattr(unit.owner and unit.owner.node, "body", ())
        functions = [unit.node, *(node for node in members if isinstance(node, FUNCTIONS) and node.name == "__init__")]
        parameters = [part for function in functions for part in ast.walk(function.args) if isinstance(part, ast.arg)]
        is_open = any(not p.annotation and p.arg not in ("self", "cls") for p in parameters)
        return is_open and any((inferred.result or inferred).is_partly_unknown for inferred in self.after)

    @property
    def _values(self) -> list[InferredType]:
        """What other code gets from the export: a function's result, or a variable's value."""
        values = (inferred.result if self.pair.export.is_function else inferred for inferred in self.after)
        return list(filter(None, values))


def compare_exports(
    change: CodeChange, infer: InferTypes, pairs: Sequence[ExportPair], is_base_first: bool
) -> list[ComparedExport]:
    """Ask for all the types of one side at once, and then for those of the other."""

    def types_on(side: Snapshot) -> list[frozenset[InferredType]]:
        places = [
            [_position(side, path, node) for node in (old if side is change.base else new).exports.get(export, ())]
            for path, old, new, export in pairs
        ]
        answers = iter(infer(side, [position for group in places for position in group]))
        return [frozenset(next(answers) for _ in group) for group in places]

    if is_base_first:
        before, after = types_on(change.base), types_on(change.head)
    else:
        after, before = types_on(change.head), types_on(change.base)
    return list(map(ComparedExport, pairs, before, after))


def _annotations(unit: Unit, export: Export) -> set[str]:
    """Spell an export's declared types, since at an assignment the checker prints the value's type instead."""
    targets = unit.exports.get(export, ())
    declared = (node for node in unit.nodes if isinstance(node, ast.AnnAssign) and node.target in targets)
    return {" ".join(tokens(node.annotation)) for node in declared}


def _position(side: Snapshot, path: str, node: ast.AST) -> Position:
    """Find the last character of the name that a node binds."""
    lines, at = source_lines(side.read(path) or b""), vars(node)
    if isinstance(node, FUNCTIONS):
        line, found = node.lineno, re.search(r"def\s+\w+", lines[node.lineno - 1])
        before = lines[line - 1][: found.end() if found else 1]
    else:
        line = at["end_lineno"]
        before = lines[line - 1].encode()[: at["end_col_offset"]].decode(errors="replace")
    return Position(path, line, len(before.encode("utf-16-le")) // 2 - 1)
