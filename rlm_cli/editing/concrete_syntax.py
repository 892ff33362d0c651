"""The work that needs concrete syntax, done by libcst on one statement or literal at a time."""

import ast
from collections.abc import Callable

import libcst as cst
from libcst import matchers
from libcst.metadata import MetadataWrapper, PositionProvider

from rlm_cli.editing.source import Lines, Span, UnreadableError


def fields_of(file: Lines, literal: Span) -> list[tuple[Span, Span, Span | None, bool]]:
    """For each field of an f-string: itself, its expression, its `=`, and whether it says how to format."""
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
        fields.append((span(field), span(field.expression), equals, has_format))
    return fields


def without_names(statement: str, is_dropped: Callable[[int], bool]) -> str:
    """An import statement without some of its names, by position. The rest keep their layout and comments."""
    module = _parsed(statement)
    line = cst.ensure_type(module.body[0], cst.SimpleStatementLine)
    node = line.body[0]
    assert isinstance(node, cst.Import | cst.ImportFrom) and not isinstance(node.names, cst.ImportStar)
    kept = _without(list(node.names), is_dropped)
    return module.with_changes(body=[line.with_changes(body=[node.with_changes(names=kept)])]).code


def without_text(sequence: str, text: str) -> str:
    """A list or tuple display without the strings that equal `text`."""
    module = _parsed(f"[{sequence}]")
    outer = cst.ensure_type(matchers.findall(module, matchers.List())[0], cst.List)
    inner = outer.elements[0].value
    node = inner if isinstance(inner, cst.List | cst.Tuple) else outer
    values = [element.value for element in node.elements]
    dropped = [isinstance(value, cst.SimpleString) and ast.literal_eval(value.value) == text for value in values]
    kept = _without(list(node.elements), dropped.__getitem__)
    if node is not outer:
        return module.code_for_node(node.with_changes(elements=kept))
    return module.code_for_node(cst.Tuple(kept))


def _without(items: list, is_dropped: Callable[[int], bool]) -> list:
    kept = [item for index, item in enumerate(items) if not is_dropped(index)]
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
        raise UnreadableError from error
    if module.code != text:
        raise UnreadableError
    return module
