"""What pyright infers for the names that a unit exports, on both sides, and what follows from that."""

import ast
import builtins
import re
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.syntax import FUNCTIONS, source_lines, tokens
from rlm_cli.checks.types.units import Export, Unit
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.typecheck.pyright.program import Position

# The declaration of the name at each position, as pyright prints it.
Describe = Callable[[Snapshot, Sequence[Position]], list[str]]
_RECEIVER = re.compile(r"\(\s*\w+: (?:type\[)?Self@\w+\]?")
# These print by name alone: classes made by a call, aliases, type variables, members of enumerations and partials.
_BY_NAME_ALONE = re.compile(r"type\[|^\((type|class)|TypeVar|ParamSpec|Literal\[\w+\.|\bpartial")
_ONLY_ONE_OF_ITS_NAME = {*dir(builtins), *typing.__all__, "Unknown", "CoroutineType"}


@dataclass(frozen=True)
class Inferred:
    unit: Unit
    export: Export
    before: frozenset[str]
    after: frozenset[str]
    has_other_ingredients: bool

    @property
    def differs(self) -> bool:
        return self.before != self.after or "" in self.after

    @property
    def text(self) -> str:
        return _RECEIVER.sub("(", " ".join(self.after))

    @property
    def namesakes(self) -> set[str]:
        """Classes that may be others than they were: pyright prints `queue.Queue` as it does `asyncio.Queue`."""
        kind = self.text.partition("->" if self.export.is_function else ":")[2] if self.has_other_ingredients else ""
        return (
            set(re.findall(r"[^\W\d]\w*", re.sub(r"Literal\[.*?\]|\w+:|@\w+|\(\w+\) ", "", kind)))
            - _ONLY_ONE_OF_ITS_NAME
        )

    @property
    def may_hide_a_difference(self) -> bool:
        has_a_class = any(isinstance(node, ast.ClassDef) for node in self.unit.nodes)
        return has_a_class or (not self.export.is_function and any(map(_BY_NAME_ALONE.search, self.after)))

    @property
    def may_hold_a_callable(self) -> bool:
        """A class, or a function whose result depends on the call."""
        result = self.text.partition("->")[2] if self.export.is_function else self.text
        return bool(_BY_NAME_ALONE.search(self.text)) or ("->" in result and "Unknown" in result)

    @property
    def depends_on_the_call(self) -> bool:
        """pyright infers an unknown result again from each call's arguments, and likewise what `__init__` stores."""
        node = self.unit.node
        if not isinstance(node, FUNCTIONS) or not (self.export.is_function or node.name == "__init__"):
            return False
        # The arguments of an unannotated constructor stay with the object.
        members = getattr(self.unit.owner and self.unit.owner.node, "body", ())
        functions = [
            node,
            *(member for member in members if isinstance(member, FUNCTIONS) and member.name == "__init__"),
        ]
        parameters = [part for function in functions for part in ast.walk(function.args) if isinstance(part, ast.arg)]
        is_open = any(not p.annotation and p.arg not in ("self", "cls") for p in parameters)
        return is_open and "Unknown" in (self.text.partition("->")[2] or self.text)


def infer(
    change: CodeChange, describe: Describe, asked: Sequence[tuple[str, Unit, Unit, Export]], is_base_first: bool
) -> list[Inferred]:
    """Each is a path, a unit at the base and at the head, and one of its exports."""
    found: dict[int, list[frozenset[str]]] = {}
    for index in (1, 2) if is_base_first else (2, 1):
        side = change.base if index == 1 else change.head
        units = [(path, old if index == 1 else new, export) for path, old, new, export in asked]
        nodes = [[(path, node) for node in unit.exports.get(export, ())] for path, unit, export in units]
        texts = iter(describe(side, [_position(side, *pair) for group in nodes for pair in group]))
        found[index] = [
            frozenset([*(next(texts) for _ in group), *_annotations(unit, export)])
            for group, (_, unit, export) in zip(nodes, units, strict=True)
        ]
    return [
        Inferred(new, export, before, after, old is not new and old.ingredients != new.ingredients)
        for (_, old, new, export), before, after in zip(asked, found[1], found[2], strict=True)
    ]


def _annotations(unit: Unit, export: Export) -> list[str]:
    """Where a value is assigned, pyright prints the value's type rather than the declared one."""
    targets = unit.exports.get(export, ())
    declared = (node for node in unit.nodes if isinstance(node, ast.AnnAssign) and node.target in targets)
    return [" ".join(tokens(node.annotation)) for node in declared]


def _position(side: Snapshot, path: str, node: ast.AST) -> Position:
    """Of the last character of the name."""
    lines, at = source_lines(side.read(path) or b""), vars(node)
    if isinstance(node, FUNCTIONS):
        line, found = node.lineno, re.search(r"def\s+\w+", lines[node.lineno - 1])
        before = lines[line - 1][: found.end() if found else 1]
    else:
        line = at["end_lineno"]
        before = lines[line - 1].encode()[: at["end_col_offset"]].decode(errors="replace")
    return Position(path, line, len(before.encode("utf-16-le")) // 2 - 1)
