"""Does the few jobs that need concrete syntax, with libcst, on one statement or literal at a time.

libcst is slow to load, so import this module only where it is about to be used.
"""

import ast
from typing import NamedTuple

import libcst as cst
from libcst import matchers
from libcst.metadata import MetadataWrapper, PositionProvider

from rlm_cli.editing.source import Lines, Span, UneditableError


class FStringField(NamedTuple):
    """A replacement field of an f-string."""

    span: Span
    expression: Span
    # The `=` of a field that prints its own text, with the blanks after it.
    equals: Span | None
    has_format: bool


def fields_of(file: Lines, literal: Span) -> list[FStringField]:
    text = Lines(f"({file[literal]})")
    wrapper = MetadataWrapper(_parsed(text.text), unsafe_skip_copy=True)
    positions = wrapper.resolve(PositionProvider)

    def span(node: cst.CSTNode) -> Span:
        edges = (positions[node].start, positions[node].end)
        return Span(*(literal.start - 1 + text.start_of(edge.line) + edge.column for edge in edges))

    fields = []
    for field in matchers.findall(wrapper.module, matchers.FormattedStringExpression()):
        assert isinstance(field, cst.FormattedStringExpression)
        equals = None
        if field.equal:
            at = file.text.index("=", span(field.expression).end)
            equals = Span(at, at + 1 + len(wrapper.module.code_for_node(field.equal.whitespace_after)))
        has_format = field.conversion is not None or field.format_spec is not None
        fields.append(FStringField(span(field), span(field.expression), equals, has_format))
    return fields


def without_names(statement: str, dropped: list[bool]) -> str:
    """An import statement without the names that `dropped` marks. The rest keep their layout and comments."""
    module = _parsed(statement)
    line = cst.ensure_type(module.body[0], cst.SimpleStatementLine)
    node = line.body[0]
    assert isinstance(node, cst.Import | cst.ImportFrom) and not isinstance(node.names, cst.ImportStar)
    kept = _without(list(node.names), dropped)
    return module.with_changes(body=[line.with_changes(body=[node.with_changes(names=kept)])]).code


def without_text(sequence: str, text: str) -> str:
    """A list or tuple display without the strings that equal `text`."""
    module = _parsed(f"[{sequence}]")
    outer = cst.ensure_type(matchers.findall(module, matchers.List())[0], cst.List)
    inner = outer.elements[0].value
    node = inner if isinstance(inner, cst.List | cst.Tuple) else outer
    values = [element.value for element in node.elements]
    dropped = [isinstance(value, cst.SimpleString) and ast.literal_eval(value.value) == text for value in values]
    kept = _without(list(node.elements), dropped)
    return module.code_for_node(cst.Tuple(kept) if node is outer else node.with_changes(elements=kept))


def _without(items: list, dropped: list[bool]) -> list:
    kept = [item for item, is_dropped in zip(items, dropped, strict=True) if not is_dropped]
    if kept and kept[-1] is not items[-1]:
        # A comma holds both its line's comment and the layout of what follows, here the closing bracket.
        comma = items[-1].comma
        own, last = (getattr(item.comma, "whitespace_after", None) for item in (kept[-1], items[-1]))
        ending = own.first_line if isinstance(own, cst.ParenthesizedWhitespace) else cst.TrailingWhitespace()
        if isinstance(last, cst.ParenthesizedWhitespace):
            comma = comma.with_changes(whitespace_after=last.with_changes(first_line=ending))
        kept[-1] = kept[-1].with_changes(comma=kept[-1].comma if ending.comment and comma is items[-1].comma else comma)
    return kept


def _parsed(text: str) -> cst.Module:
    try:
        module = cst.parse_module(text)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic of the native parser is no Exception.
        raise UneditableError from error
    if module.code != text:
        raise UneditableError
    return module
