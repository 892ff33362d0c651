"""Finds the code that a type error points at, and spells it in forms that survive harmless edits."""

import ast
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.imports import names_in
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import BLOCKS, FUNCTIONS, source_lines, tokens
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.typecheck.protocol import Diagnostic, ErrorKind

# The tokens of a piece of code, by which it is compared with code on the other side.
Spelling = tuple[str, ...]
_ANY_LOCAL = "(local)"
_MOST_INLINING = 4
_COLLECTIONS = (ast.List, ast.Tuple, ast.Set, ast.Dict)


@dataclass(frozen=True, eq=False)
class ErrorSite:
    """One error, with the code around it on its side of the change."""

    change: CodeChange
    side: Snapshot
    error: Diagnostic

    @cached_property
    def scope(self) -> Symbol:
        return self.change.outline(self.side, self.error.path).at(self.error.line)

    @cached_property
    def text(self) -> str:
        return self._line(self.error.line).strip()

    @property
    def marked_text(self) -> str:
        """The code that the error points at, as far as its first line goes."""
        error, line = self.error, self._line(self.error.line).encode()
        start = self._position(error.line, error.column)[1]
        end = self._position(error.line, error.end_column)[1] if error.end_line == error.line else len(line)
        return line[start:end].decode(errors="replace")

    @cached_property
    def subject(self) -> ast.AST | None:
        """The node that is at fault, of which the checker may mark only a part."""
        *outer, marked = self.nodes or [None]
        if self.error.kind is ErrorKind.SURPLUS_ARGUMENT:
            return next((node for node in reversed(outer) if isinstance(node, ast.Call)), marked)
        # Of a collection that does not fit its declared type, it marks just one of the wrong items.
        while self.error.kind is ErrorKind.VALUE_TYPE and outer and isinstance(outer[-1], _COLLECTIONS):
            marked = outer.pop()
        return marked

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """The nodes around the error, outermost first."""
        error = self.error
        start, end = self._position(error.line, error.column), self._position(error.end_line, error.end_column)
        around: list[ast.AST] = []
        node = self.change.tree(self.side, error.path)
        while node is not None:
            around.append(node)
            node = next((child for child in _placed_children(node) if _spans(child, start, end)), None)
        return around

    @cached_property
    def statement(self) -> ast.AST | None:
        return next((node for node in reversed(self.nodes) if isinstance(node, ast.stmt)), None)

    @property
    def is_expected_to_raise(self) -> bool:
        """Whether it is under `with raises(TypeError):` or the like, where only running the test can judge it."""
        managers = [item for node in self.nodes if isinstance(node, ast.With) for item in node.items]
        expected = {"TypeError", "ImportError", "ModuleNotFoundError", "AttributeError"}
        return self.error.kind is not ErrorKind.UNDEFINED_NAME and any(
            names & {"raises", "assertRaises", "assertRaisesRegex"} and names & expected
            for names in map(names_in, managers)
        )

    @cached_property
    def function(self) -> ast.AST | None:
        return next((node for node in self.nodes if isinstance(node, FUNCTIONS)), None)

    @cached_property
    def bindings(self) -> Counter[str]:
        """How often each local name of the function is bound."""
        parts = list(ast.walk(self.function)) if self.function else []
        stored = (part.id for part in parts if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Load))
        caught = (part.name for part in parts if isinstance(part, ast.ExceptHandler) and part.name)
        return Counter([*stored, *caught, *(part.arg for part in parts if isinstance(part, ast.arg))])

    def statements(self) -> list[ast.stmt]:
        """List the statements of the function around the error, or else the module's statements outside functions."""
        if self.function:
            return [node for node in ast.walk(self.function) if isinstance(node, ast.stmt)]
        outside_functions = self.nodes[:1]
        for node in outside_functions:
            outside_functions += () if isinstance(node, FUNCTIONS) else ast.iter_child_nodes(node)
        return [node for node in outside_functions if isinstance(node, ast.stmt)]

    def spelling_of(self, node: ast.AST, shared: Container[str], renamed: Mapping[str, str], inline: bool) -> Spelling:
        """Spell a node without its blocks. Locals that are not `shared` with the other side lose their names.

        With `inline`, such a local that is assigned once is replaced by its value.
        """

        def spell(part: object, depth: int) -> Iterator[str]:
            stream = tokens(part)
            for token in stream:
                if token not in ("<Name", "<arg"):
                    yield renamed.get(token, token)
                elif (name := next(stream)) not in self.bindings:
                    yield from (token, renamed.get(name, name))
                elif name in shared:
                    yield from (token, name)
                elif inline and depth < _MOST_INLINING and name in self.temporaries:
                    yield from spell(self.temporaries[name], depth + 1)
                else:
                    yield from (token, _ANY_LOCAL)

        if isinstance(node, ast.stmt):
            return (type(node).__name__, *spell([v for name, v in ast.iter_fields(node) if name not in BLOCKS], 0))
        return tuple(spell(node, 0))

    @cached_property
    def temporaries(self) -> dict[str, ast.expr]:
        """The value of each local name that is assigned only once."""
        return {
            node.targets[0].id: node.value
            for node in self.statements()
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
            if self.bindings[node.targets[0].id] == 1
        }

    def _line(self, line: int) -> str:
        lines = source_lines(self.side.read(self.error.path) or b"")
        return lines[line - 1] if line <= len(lines) else ""

    def _position(self, line: int, column: int) -> tuple[int, int]:
        """Turn a column in UTF-16 units into one in UTF-8 bytes, as `ast` counts."""
        before = self._line(line).encode("utf-16-le", "replace")[: column * 2].decode("utf-16-le", "replace")
        return line, len(before.encode())


def _placed_children(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if getattr(child, "end_lineno", None):
            yield child
        else:
            yield from _placed_children(child)


def _spans(node: ast.AST, start: tuple[int, int], end: tuple[int, int]) -> bool:
    place = vars(node)
    decorators = place.get("decorator_list")
    first = (decorators[0].lineno, 0) if decorators else (place["lineno"], place["col_offset"])
    return first <= start and end <= (place["end_lineno"], place["end_col_offset"])
