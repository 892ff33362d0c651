"""Reads the code that stands inside strings and documents, and finds where each of its nodes is in the file.

That covers doctests, code blocks in Markdown and reStructuredText, quoted annotations, and the fields of f-strings.
"""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from rlm_cli.analysis.syntax import parse_anew
from rlm_cli.editing.source import Lines, Span, UneditableError

if TYPE_CHECKING:
    from rlm_cli.editing.concrete_syntax import FStringField

# Gives a node's place in the file.
Locate = Callable[[ast.AST], Span]
_EXAMPLE = re.compile(r"^(?P<indent>[ \t]*)>>> .*\n?(?:(?P=indent)\.\.\.(?: .*|\r)?(?:\n|$))*", re.MULTILINE)
# Markdown's, then reStructuredText's. A list of pages or names may well parse as Python, but is none.
_CODE_BLOCKS = (
    re.compile(r"^(?P<indent> *)```py(?:thon3?)?\b.*\n(?P<code>(?:.*\n)*?) *```", re.MULTILINE),
    re.compile(
        r"(?:^ *\.\. (?:code|code-block|sourcecode):: py\w*|(?<!toctree)(?<!autosummary)::)\r?\n(?: +:.*\n)*\r?\n"
        r"(?P<code>(?P<indent> +)\S.*\n(?:(?P=indent).*\n|\r?\n)*)",
        re.MULTILINE,
    ),
)
_OUTPUT = re.compile(r"(?:[ \t]*(?!>>>|```)\S.*\n?)*")
_QUOTED = re.compile(r"[a-zA-Z]{0,2}('''|\"\"\"|'|\")(.*)\1", re.DOTALL)
_PROMPT = len(">>> ")


@dataclass(frozen=True)
class DoctestExample:
    """One statement of a doctest with its expected output, or one code block of a document."""

    statements: list[ast.stmt]
    locate: Locate
    span: Span
    output: Span


def _shifted(code: Lines, shift: Callable[[int], int]) -> Locate:
    """Locate the nodes of code that was cut out. `shift` says how much further on each line stands in the file."""

    def locate(node: ast.AST) -> Span:
        start, end = code.span_of(node)
        return Span(start + shift(vars(node)["lineno"]), end + shift(vars(node)["end_lineno"]))

    return locate


def inside_quotes(file: Lines, literal: Span) -> Span:
    found = _QUOTED.fullmatch(file.text, *literal)
    return Span(*found.span(2)) if found else literal


def expression_at(file: Lines, span: Span) -> tuple[ast.expr, Locate] | None:
    text = f"({file[span]}\n)"
    tree = _parsed(text)
    if tree is None or len(tree.body) != 1 or not isinstance(tree.body[0], ast.Expr):
        return None
    return tree.body[0].value, _shifted(Lines(text), lambda line: span.start - 1)


def examples_in(file: Lines, span: Span) -> Iterator[DoctestExample]:
    for found in _EXAMPLE.finditer(file[span]):
        start, end = span.start + found.start(), span.start + found.end()
        output = _OUTPUT.match(file.text, end, span.end)
        yield from _example(file, Span(start, end), len(found["indent"]) + _PROMPT, output.end() if output else end)


def code_blocks_in(document: Lines) -> Iterator[DoctestExample]:
    for found in (found for pattern in _CODE_BLOCKS for found in pattern.finditer(document.text)):
        yield from _example(document, Span(*found.span("code")), len(found["indent"]), found.end("code"))


def _example(file: Lines, span: Span, margin: int, end_of_output: int) -> Iterator[DoctestExample]:
    """Parse an example without its left margin. This yields nothing if it is not Python."""
    written = Lines(file[span])
    code = Lines("".join(written.line(n + 1)[margin:].rstrip() + "\n" for n in range(len(written.starts))))
    shifts = [span.start + old + margin - new for old, new in zip(written.starts, code.starts, strict=False)]
    # A docstring's own escapes are still in the text. Equal lengths keep the offsets right.
    if tree := _parsed(code.text) or _parsed(code.text.replace("\\\\\n", " \\\n").replace('\\"', ' "')):
        locate = _shifted(code, lambda line: shifts[line - 1])
        yield DoctestExample(tree.body, locate, span, Span(span.end, end_of_output))


class FString:
    """Locates the nodes inside an f-string with libcst, since `ast` misplaces them before Python 3.12."""

    def __init__(self, file: Lines, node: ast.JoinedStr, locate: Locate) -> None:
        self._file, self._node, self._locate = file, node, locate

    def locate(self, node: ast.AST) -> Span:
        for value, field in self.fields.items():
            if node in ast.walk(value.value) and (again := expression_at(self._file, field.expression)):
                twin = next(b for a, b in zip(ast.walk(value.value), ast.walk(again[0]), strict=False) if a is node)
                if not _is_in_inner_string(value.value, node):
                    return again[1](twin)
        if node is self._node:
            return self._locate(node)
        raise UneditableError

    @cached_property
    def fields(self) -> dict[ast.FormattedValue, "FStringField"]:
        from rlm_cli.editing.concrete_syntax import fields_of

        fields, values = fields_of(self._file, self._locate(self._node)), list(_formatted(self._node))
        if len(fields) != len(values):
            raise UneditableError
        return dict(zip(values, fields, strict=True))


def _is_in_inner_string(expression: ast.expr, node: ast.AST) -> bool:
    return any(isinstance(part, ast.JoinedStr) and node in ast.walk(part) for part in ast.walk(expression))


def _formatted(node: ast.AST) -> Iterator[ast.FormattedValue]:
    if isinstance(node, ast.FormattedValue):
        yield node
    for child in ast.iter_child_nodes(node):
        yield from _formatted(child)


def _parsed(text: str) -> ast.Module | None:
    # Not through the cache: a node stands for one place, and equal texts would share theirs.
    return parse_anew(text.encode(errors="replace"))
