"""One file's nodes, each with its parent, its scope and its place. Code in strings is read with the rest."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from rlm_cli.analysis.imports import Import, imports_of
from rlm_cli.analysis.scopes import COMPREHENSIONS, bound_by, evaluated_outside
from rlm_cli.analysis.syntax import FUNCTIONS, dotted_name
from rlm_cli.codemods.embedded import (
    DoctestExample,
    FString,
    Locate,
    code_blocks_in,
    examples_in,
    expression_at,
    inside_quotes,
    locator,
)
from rlm_cli.editing.source import Source, Span, UnreadableError

DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
_SCOPES = (*DEFINITIONS, ast.Lambda, *COMPREHENSIONS)
_ANNOTATION_FIELDS = ("annotation", "returns", "bound")
_GENERICS = re.compile(r"Optional|Union|List|Dict|Set|Tuple|Type|Callable|Iterable|Iterator|Sequence|Mapping|Generic")


@dataclass(eq=False)
class Frame:
    """A scope. That of a docstring's examples has the string as its node."""

    node: ast.AST
    parent: "Frame | None"
    binders: dict[str, list["ScopedNode"]] = field(default_factory=dict)
    # Names declared global or nonlocal.
    declared: dict[str, type] = field(default_factory=dict)

    @property
    def is_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef)

    @property
    def is_example(self) -> bool:
        return isinstance(self.node, ast.Constant)

    def outwards(self) -> Iterator["Frame"]:
        yield self
        yield from self.parent.outwards() if self.parent else ()

    def owner(self, name: str) -> "Frame":
        """The scope in which a name that is used here is found: failing all others, the module."""
        *inner, top = self.outwards()
        for frame in inner:
            if frame.declared.get(name) is ast.Global:
                break
            if name in frame.binders and (frame is self or not frame.is_class):
                return frame
        return top


@dataclass(eq=False)
class ScopedNode:
    node: Any
    parent: "ScopedNode | None"
    frame: Frame
    file: "ParsedFile"
    locate: Locate
    is_annotation: bool = False
    is_quoted: bool = False
    fstring: FString | None = None

    @property
    def span(self) -> Span:
        return self.locate(self.node)

    @property
    def above(self) -> Any:
        return self.parent and self.parent.node

    @property
    def statement(self) -> "ScopedNode":
        return next((spot for spot in self.upwards() if isinstance(spot.node, ast.stmt)), self)

    @property
    def is_in_example(self) -> bool:
        return any(frame.is_example for frame in self.frame.outwards())

    @property
    def is_label(self) -> bool:
        """Whether this is the text that `f"{name=}"` prints before the value."""
        return bool(self.fstring) and self.node.value.rstrip().endswith("=")

    @property
    def inner(self) -> Frame:
        """The scope that this definition opens."""
        return self.file.frames[self.node]

    def upwards(self) -> Iterator["ScopedNode"]:
        spot: ScopedNode | None = self
        while spot:
            yield spot
            spot = spot.parent

    def at(self, node: ast.AST) -> "ScopedNode":
        return self.file.spots[node]

    def word(self, name: str) -> Span:
        """Where this node spells the name."""
        node, (start, end) = self.node, self.span
        spans = [Span(*found.span()) for found in whole_word(name).finditer(self.file.source.text, start, end)]
        if not spans:
            raise UnreadableError
        return spans[-1 if isinstance(node, ast.Attribute | ast.MatchAs) else 0]

    def owner(self, name: str) -> Frame:
        """The scope that has the name. A class body sees the outer one until it has bound its own."""
        frame = self.frame.owner(name)
        if frame.parent and (frame.is_class or frame.is_example) and self not in frame.binders[name]:
            order = self.file.order
            first = frame.binders[name][0].statement
            is_header = first in self.upwards() and self.frame is frame
            if is_header or (self.frame is frame and order[self.node] < order[first.node]):
                return next(outer for outer in frame.parent.outwards() if not outer.is_class).owner(name)
        return frame

    @property
    def imported(self) -> Import:
        """What this alias imports."""
        statement = self.above
        return self.file.imports_in(statement)[statement.names.index(self.node)]


class ParsedFile:
    def __init__(self, source: Source, tree: ast.Module | None, module: str) -> None:
        """Without a tree the file is a document, and only its examples are read."""
        self.source, self.path, self.module, self.is_python = source, source.path, module, source.is_python
        self.is_package = source.path.rpartition("/")[2].startswith("__init__.")
        self.tree = tree or ast.Module([], [])
        self.top = Frame(self.tree, None)
        self.spots: dict[ast.AST, ScopedNode] = {}
        self.order: dict[ast.AST, int] = {}
        self.frames: dict[ast.AST, Frame] = {}
        # The nodes that spell each identifier.
        self.spelling: dict[str, list[ScopedNode]] = defaultdict(list)
        self.strings: list[ScopedNode] = []
        self.byte_strings: list[ScopedNode] = []
        self.imports: list[ScopedNode] = []
        self.examples: list[tuple[DoctestExample, Frame]] = []
        root = ScopedNode(self.tree, None, self.top, self, locator(source))
        self._pending = [root]
        if tree is None:
            examples = [*examples_in(source, Span(0, len(source.text))), *code_blocks_in(source)]
            self._read_examples(root, sorted(examples, key=lambda example: example.span))
        while self._pending:
            self._visit(self._pending.pop())

    def imports_in(self, statement: ast.stmt) -> list[Import]:
        return list(imports_of(ast.Module([statement], []), self.module, self.is_package))

    def spelled(self, name: str, kinds: Any) -> list[ScopedNode]:
        return [spot for spot in self.spelling.get(name, ()) if isinstance(spot.node, kinds)]

    def _visit(self, spot: ScopedNode) -> None:
        node = spot.node
        self.spots[node], self.order[node] = spot, len(self.order)
        for name in _spelled_by(node):
            self.spelling[name].append(spot)
        if isinstance(node, ast.Constant):
            if isinstance(node.value, str):
                self._read_string(spot)
            elif isinstance(node.value, bytes):
                self.byte_strings.append(spot)
            return
        if isinstance(node, ast.Global | ast.Nonlocal) and spot.frame.parent:
            spot.frame.declared |= dict.fromkeys(node.names, type(node))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            self.imports.append(spot)
        for name in [node.arg] if isinstance(node, ast.arg) else bound_by(node):
            self._bind(spot, name)
        self._pending += reversed(list(self._children(spot)))

    def _bind(self, spot: ScopedNode, name: str) -> None:
        frame = spot.frame
        if isinstance(spot.above, ast.NamedExpr):
            frame = next(outer for outer in frame.outwards() if not isinstance(outer.node, COMPREHENSIONS))
        (frame.owner(name) if name in frame.declared else frame).binders.setdefault(name, []).append(spot)

    def _children(self, spot: ScopedNode) -> Iterator[ScopedNode]:
        node, frame, locate, fstring = spot.node, spot.frame, spot.locate, spot.fstring
        outside: list[ast.expr] = []
        if isinstance(node, _SCOPES):
            frame = self.frames[node] = Frame(node, spot.frame)
            outside = [*evaluated_outside(node), *vars(node).get("keywords", [])]
        elif isinstance(node, ast.JoinedStr) and not fstring:
            fstring = FString(self.source, node, locate)
            locate = fstring.locate
        for name, value in ast.iter_fields(node):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST) and not isinstance(child, ast.expr_context):
                    is_outside = child in outside or name == "returns" or _belongs_outside(spot, name)
                    scope = (spot.frame if frame is not spot.frame else frame.parent) if is_outside else frame
                    is_type = _is_type(spot, name, child)
                    yield ScopedNode(child, spot, scope or frame, self, locate, is_type, spot.is_quoted, fstring)

    def _read_string(self, spot: ScopedNode) -> None:
        if isinstance(spot.above, ast.JoinedStr) or spot.is_quoted:
            self.strings += [] if spot.is_quoted else [spot]
        elif spot.is_annotation and not spot.fstring:
            if found := expression_at(self.source, inside_quotes(self.source, spot.span)):
                self._pending.append(ScopedNode(found[0], spot, spot.frame, self, found[1], True, True))
        else:
            self.strings.append(spot)
            if ">>> " in spot.node.value and not spot.fstring and is_docstring(spot):
                self._read_examples(spot, examples_in(self.source, inside_quotes(self.source, spot.span)))

    def _read_examples(self, holder: ScopedNode, examples: Iterable[DoctestExample]) -> None:
        frame, spots = Frame(ast.Constant(""), self.top), []
        for example in examples:
            self.examples.append((example, frame))
            spots += [ScopedNode(statement, holder, frame, self, example.locate) for statement in example.statements]
        self._pending += reversed(spots)


def whole_word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")


def is_docstring(spot: ScopedNode) -> bool:
    return isinstance(spot.above, ast.Expr) and not spot.is_in_example


def last_name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def _spelled_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name | ast.Attribute):
        return [last_name(node)]
    if isinstance(node, ast.arg | ast.keyword):
        return [node.arg or "**"]
    if isinstance(node, ast.alias):
        return list({node.name, *bound_by(node)})
    if isinstance(node, ast.Global | ast.Nonlocal):
        return node.names
    return node.kwd_attrs if isinstance(node, ast.MatchClass) else bound_by(node)


def _belongs_outside(spot: ScopedNode, field: str) -> bool:
    """Parts that the scope around evaluates, though they hang below a node of the inner one."""
    if isinstance(spot.node, ast.comprehension):
        return field == "iter" and spot.above.generators[0] is spot.node
    if isinstance(spot.node, ast.arguments):
        return field in ("defaults", "kw_defaults")
    return isinstance(spot.node, ast.arg)


def _is_type(spot: ScopedNode, field: str, child: ast.AST) -> bool:
    """Whether a string here would be a forward reference."""
    node = spot.node
    if field in _ANNOTATION_FIELDS:
        return True
    if isinstance(node, ast.Subscript) and field == "slice":
        generic = last_name(node.value)
        is_base = isinstance(spot.above, ast.ClassDef)
        return generic != "Literal" and (spot.is_annotation or is_base or bool(_GENERICS.fullmatch(generic)))
    if isinstance(node, ast.Tuple) and isinstance(spot.above, ast.Subscript):
        is_metadata = last_name(spot.above.value) == "Annotated" and child is not node.elts[0]
        return spot.is_annotation and not is_metadata
    if isinstance(node, ast.Call):
        called, position = last_name(node.func), next((n for n, given in enumerate(node.args) if given is child), -1)
        is_constraint = called == "TypeVar" and position > 0
        return isinstance(child, ast.Constant) and ((called == "cast" and position == 0) or is_constraint)
    if isinstance(node, ast.keyword):
        is_bound = node.arg == "bound" and last_name(vars(spot.above).get("func", node)) == "TypeVar"
        return is_bound and isinstance(child, ast.Constant)
    if isinstance(node, ast.AnnAssign) and field == "value":
        return (dotted_name(node.annotation) or "").endswith("TypeAlias")
    return spot.is_annotation
