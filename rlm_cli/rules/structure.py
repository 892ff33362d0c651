"""This module matches code by its structure. In a pattern, `$NAME` is any expression and `...` any run of items.

For example, `run(..., shell=True, ...)` matches `run(command, shell = True)`, and `$X == $X` matches `(a) == a`.
"""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from rlm_cli.analysis.syntax import source_lines
from rlm_cli.errors import CannotCheckError
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.rule_model import Violation
from rlm_cli.rules.fields import Fields, Passage
from rlm_cli.rules.patterns import Options

_HOLE = "_rlm_hole_"
_GAP = "_rlm_gap"
_LAYOUT = re.compile(
    r"whitespace|lines|^([lr]par|[lr]brac(e|ket)|comma|semicolon|equal|header|footer|indent|colon|dot)$"
)
Bindings = dict[str, cst.CSTNode]


def parse_pattern(text: str) -> cst.CSTNode:
    """Parse a pattern, with `$NAME` spelled as a reserved identifier. Raise ValueError if it is not code."""
    text = re.sub(r"\$(?=[A-Za-z_])", _HOLE, text.strip())
    # After a keyword argument, Python allows only another or `**name`.
    text = re.sub(r"(\w=[^=,()]+,\s*)\.\.\.(?=\s*[,)])", rf"\1**{_GAP}", text)
    try:
        (statement,) = cst.parse_module(text + "\n").body
    except (cst.ParserSyntaxError, ValueError):
        raise ValueError("Write one Python expression or statement, with $NAME and ... for what may vary.") from None
    node = statement.body[0] if isinstance(statement, cst.SimpleStatementLine) else statement
    return node.value if isinstance(node, cst.Expr) else node


def forbids_code(fields: Fields, options: Options) -> list[Violation]:
    pattern = parse_pattern(options["pattern"])

    def find(side: Snapshot, path: str) -> Iterator[Passage]:
        try:
            wrapper = MetadataWrapper(cst.parse_module("\n".join(source_lines(side.read(path) or b""))), True)
        except cst.ParserSyntaxError:
            if side is fields.change.head:
                raise CannotCheckError(f"{path} does not parse") from None
            return
        for node, place in wrapper.resolve(PositionProvider).items():
            if _matches(pattern, node, {}):
                yield Passage(" ".join(wrapper.module.code_for_node(node).split()), path, place.start.line)

    return [passage.violation(f"found {passage.text[:60]!r}") for passage in fields.new(find)]


def _matches(pattern: Any, node: Any, bound: Bindings) -> bool:
    if isinstance(pattern, cst.Name) and pattern.value.startswith(_HOLE):
        if not isinstance(node, cst.BaseExpression):
            return False
        first = node if pattern.value == f"{_HOLE}_" else bound.setdefault(pattern.value, node)
        return first is node or _matches(first, node, {})
    if isinstance(pattern, cst.BaseSuite) and isinstance(node, cst.BaseSuite):
        return _all_match(_statements(pattern), _statements(node), bound)
    if isinstance(pattern, list | tuple):
        return isinstance(node, list | tuple) and _all_match(pattern, node, bound)
    if type(pattern) is not type(node) or not isinstance(pattern, cst.CSTNode):
        return pattern == node
    if isinstance(pattern, cst.SimpleString | cst.Integer | cst.Float):
        return pattern.evaluated_value == node.evaluated_value
    names = (field.name for field in dataclasses.fields(pattern) if not _LAYOUT.search(field.name))
    return all(_matches(getattr(pattern, name), getattr(node, name), bound) for name in names)


def _all_match(patterns: Sequence[Any], nodes: Sequence[Any], bound: Bindings) -> bool:
    if not patterns:
        return not nodes
    first = patterns[0]
    value = getattr(first, "value", None)
    is_dots = isinstance(value, cst.Ellipsis) and not getattr(first, "keyword", None)
    is_gap = is_dots or (isinstance(value, cst.Name) and value.value == _GAP)
    for taken in range(len(nodes) + 1) if is_gap else range(1, min(len(nodes), 1) + 1):
        attempt = dict(bound)
        if (is_gap or _matches(first, nodes[0], attempt)) and _all_match(patterns[1:], nodes[taken:], attempt):
            bound.update(attempt)
            return True
    return False


def _statements(suite: cst.BaseSuite) -> list[cst.CSTNode]:
    lines = (line.body if isinstance(line, cst.SimpleStatementLine) else [line] for line in suite.body)
    return [statement for line in lines for statement in line]
