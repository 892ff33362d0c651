"""The statements that a run has to reach before its agreement means anything."""

import ast
from collections import Counter
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from rlm_cli.analysis.imports import names_in
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.references import uses_of
from rlm_cli.analysis.scopes import defaults_of
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import BLOCKS, FUNCTIONS, Function, tokens
from rlm_cli.behavior.comparisons import comparison_goals
from rlm_cli.behavior.entries import Entries, Entry
from rlm_cli.probes.behavior.instrument import is_marked, mark_of


class Marks(NamedTuple):
    base: frozenset[str] = frozenset()
    head: frozenset[str] = frozenset()

    def __or__(self, other: "Marks") -> "Marks":
        return Marks(self.base | other.base, self.head | other.head)

    def __sub__(self, other: "Marks") -> "Marks":
        return Marks(self.base - other.base, self.head - other.head)

    def __bool__(self) -> bool:
        return bool(self.base or self.head)


class _Statement(NamedTuple):
    mark: str
    # Without the statements inside it.
    text: tuple[str, ...]
    depth: int
    names: set[str]
    parts: list[ast.AST]
    # For an `if`, the first statement that runs when its test holds, and when it does not.
    outcomes: tuple[str, ...]


def functions_of(program: Program, symbol: Symbol | None) -> list[Function]:
    return [node for node in program.definitions(symbol) if isinstance(node, FUNCTIONS)] if symbol else []


def changed_statements(entries: Entries, entry: Entry) -> Marks:
    """Those that were written or deleted; failing that, those that moved; failing that, those that read a change."""
    old, new = _statements(entries.base, entry.old), _statements(entries.head, entry.new)
    before, after = (Counter(statement.text for statement in side) for side in (old, new))
    for key in (lambda statement: statement.text, lambda statement: (statement.text, statement.depth)):
        steps = SequenceMatcher(None, [*map(key, old)], [*map(key, new)], autojunk=False).get_opcodes()
        gone = [statement for tag, a, b, _, _ in steps if tag != "equal" for statement in old[a:b]]
        come = [statement for tag, _, _, c, d in steps if tag != "equal" for statement in new[c:d]]
        written = [
            [statement for statement in side if before[statement.text] != after[statement.text]]
            for side in (gone, come)
        ]
        if gone or come:
            gone, come = written if any(written) else (gone, come)
            # A changed test has shown little until it has gone both ways.
            ways = (mark for statement in come for mark in (statement.mark, *statement.outcomes))
            return Marks(frozenset(statement.mark for statement in gone), frozenset(ways))
    reading = reading_statements(entries, entry, _words_that_changed(entries, entry))
    return reading if reading.head else Marks(head=frozenset(statement.mark for statement in new[:1]))


def changed_comparisons(entries: Entries, entry: Entry, new_helpers: Collection[Symbol]) -> Marks:
    if not entry.old or not entry.new:
        return Marks()
    old = functions_of(entries.base, entry.old)
    new = {symbol: functions_of(entries.head, symbol) for symbol in (entry.new, *new_helpers)}
    at_head = (mark for symbol, own in new.items() for mark in comparison_goals(symbol.path, own, old))
    every = [function for own in new.values() for function in own]
    return Marks(comparison_goals(entry.old.path, old, every), frozenset(at_head))


def changed_code(entries: Entries, entry: Entry) -> list[list[ast.AST]]:
    """For each side, the expressions of the statements that are written differently there."""
    sides = [_statements(*side) for side in zip(entries.sides, (entry.old, entry.new), strict=True)]
    texts = [{statement.text for statement in side} for side in sides]
    return [
        [part for each in side if each.text not in other for part in each.parts]
        for side, other in zip(sides, texts[::-1], strict=True)
    ]


def reading_statements(entries: Entries, entry: Entry, words: Collection[str]) -> Marks:
    return Marks(head=frozenset(s.mark for s in _statements(entries.head, entry.new) if not s.names.isdisjoint(words)))


def all_statements(program: Program, symbol: Symbol) -> frozenset[str]:
    return frozenset(statement.mark for statement in _statements(program, symbol))


def changed_words(entries: Entries, entry: Entry) -> set[str]:
    """The names and attributes in an entry's changed statements."""
    marks = changed_statements(entries, entry)
    sides = zip(entries.sides, (entry.old, entry.new), marks, strict=True)
    return {
        name
        for program, symbol, own in sides
        for s in _statements(program, symbol)
        if s.mark in own
        for name in s.names
    }


def lines_of(marks: Collection[str]) -> list[int]:
    return sorted({int(mark.rsplit(":", 2)[1]) for mark in marks})


def _words_that_changed(entries: Entries, entry: Entry) -> set[str]:
    if not entry.old or not entry.new:
        return set()
    before, after = uses_of(entries.base, entry.old).meanings, uses_of(entries.head, entry.new).meanings
    words = {name.rpartition(".")[2] for name in before if before[name] != after.get(name)} | entries.unsettled_members
    defaults = [
        {
            (name, *tokens(node))
            for function in functions_of(program, symbol)
            for name, node in defaults_of(function.args).items()
        }
        for program, symbol in zip(entries.sides, (entry.old, entry.new), strict=True)
    ]
    return words | {default[0] for default in defaults[0] ^ defaults[1]}


def _statements(program: Program, symbol: Symbol | None) -> list[_Statement]:
    path = symbol.path if symbol else ""
    return [statement for function in functions_of(program, symbol) for statement in _inside(function, path, 0)]


def _inside(node: ast.AST, path: str, depth: int) -> Iterator[_Statement]:
    blocks = (getattr(node, block, []) for block in BLOCKS)
    for child, following in ((child, block[index + 1 :]) for block in blocks for index, child in enumerate(block)):
        # A changed `except` or `case` line shows only once its block runs.
        marked = child if isinstance(child, ast.stmt) else next(filter(is_marked, child.body), None)
        if marked and is_marked(marked):
            own = [
                value
                for name, value in ast.iter_fields(child)
                if name not in (*BLOCKS, "annotation", "returns", "simple")
            ]
            parts = [
                part
                for value in own
                for part in (value if isinstance(value, list) else [value])
                if isinstance(part, ast.AST)
            ]
            names = {name for part in parts for name in names_in(part)}
            ways = (child.body, child.orelse or following) if isinstance(child, ast.If) else ()
            outcomes = tuple(mark_of(path, first) for way in ways if (first := next(filter(is_marked, way), None)))
            yield _Statement(mark_of(path, marked), (type(child).__name__, *tokens(own)), depth, names, parts, outcomes)
        yield from _inside(child, path, depth + 1)
