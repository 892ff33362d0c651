"""Gives each node of a file its parent, its scope and its place. Code in strings is read along with the rest.

Variables that hold a `ScopedNode` are called `spot`. In `def f(n=n): ...` three spots spell a name: `f` and the default
`n` have the module's frame, and the parameter `n` has the function's.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from rlm_cli.analysis.imports import Import, imports_of
from rlm_cli.analysis.scopes import COMPREHENSIONS, SCOPES, bound_by, evaluated_outside
from rlm_cli.analysis.syntax import dotted_name
from rlm_cli.codemods import embedded
from rlm_cli.codemods.embedded import DoctestExample, FString, Locate, inside_quotes
from rlm_cli.editing.source import SourceText, Span, UneditableError

_ANNOTATION_FIELDS = ("annotation", "returns", "bound")
_GENERICS = re.compile(r"Optional|Union|List|Dict|Set|Tuple|Type|Callable|Iterable|Iterator|Sequence|Mapping|Generic")


@dataclass(eq=False)
class Frame:
    """A scope, with the nodes that bind each name in it. The examples of one docstring share one, too."""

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
        """The scope in which a name that is used here is found. Failing all others, that is the module."""
        *inner, top = self.outwards()
        for frame in inner:
            if frame.declared.get(name) is ast.Global:
                break
            if name in frame.binders and (frame is self or not frame.is_class):
                return frame
        return top


@dataclass(eq=False)
class ScopedNode:
    """A syntax node, with the nodes around it and the scope that evaluates it."""

    node: Any
    parent: "ScopedNode | None"
    frame: Frame
    file: "ParsedFile"
    locate: Locate
    is_annotation: bool = False
    # It is part of an annotation that is written as a string.
    is_quoted: bool = False
    fstring: FString | None = None

    @property
    def span(self) -> Span:
        return self.locate(self.node)

    @property
    def located(self) -> "ScopedNode":
        """The nearest node that surely has a place. Those inside an f-string may not."""
        return next(spot for spot in self.upwards() if not spot.fstring and hasattr(spot.node, "lineno"))

    @property
    def where(self) -> str:
        return f"{self.file.path}:{self.file.source.line_at(self.located.span.start)}"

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
    def is_called(self) -> bool:
        return isinstance(self.above, ast.Call) and self.above.func is self.node

    @property
    def is_docstring(self) -> bool:
        return isinstance(self.above, ast.Expr) and not self.is_in_example

    @property
    def inner(self) -> Frame:
        """The scope that this definition opens."""
        return self.file.frames[self.node]

    def upwards(self) -> Iterator["ScopedNode"]:
        spot: ScopedNode | None = self
        while spot:
            yield spot
            spot = spot.parent

    def is_inside(self, other: "ScopedNode") -> bool:
        return other in self.upwards()

    def at(self, node: ast.AST) -> "ScopedNode":
        return self.file.spots[node]

    def word(self, name: str) -> Span:
        """Where this node spells the name."""
        node, (start, end) = self.node, self.span
        spans = [Span(*found.span()) for found in whole_word(name).finditer(self.file.source.text, start, end)]
        if not spans:
            raise UneditableError
        return spans[-1 if isinstance(node, ast.Attribute | ast.MatchAs) else 0]

    def owner(self, name: str) -> Frame:
        """The scope that has the name here. A class body or a doctest sees the outer one until it binds its own."""
        frame = self.frame.owner(name)
        if frame.parent and (frame.is_class or frame.is_example) and self not in frame.binders[name]:
            order = self.file.order
            first = frame.binders[name][0].statement
            is_header = self.is_inside(first) and self.frame is frame
            if is_header or (self.frame is frame and order[self.node] < order[first.node]):
                return next(outer for outer in frame.parent.outwards() if not outer.is_class).owner(name)
        return frame

    @property
    def imported(self) -> Import:
        """What this alias imports."""
        statement = self.above
        return self.file.imports_in(statement)[statement.names.index(self.node)]


class ParsedFile:
    """One file's text and nodes. Without a tree it is taken for a document, and only its examples are read."""

    def __init__(self, path: str, source: SourceText, tree: ast.Module | None, module: str) -> None:
        self.path, self.source, self.module = path, source, module
        self.is_python, self.is_package = bool(module), path.rpartition("/")[2].startswith("__init__.")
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
        root = ScopedNode(self.tree, None, self.top, self, source.span_of)
        self._pending = [root]
        if tree is None:
            examples = [*embedded.examples_in(source, Span(0, len(source.text))), *embedded.code_blocks_in(source)]
            self._read_examples(root, sorted(examples, key=lambda example: example.span))
        while self._pending:
            self._visit(self._pending.pop())

    @property
    def package(self) -> str:
        return self.module if self.is_package else self.module.rpartition(".")[0]

    def imports_in(self, statement: ast.stmt) -> list[Import]:
        return list(imports_of(ast.Module([statement], []), self.module, self.is_package))

    def spelled(self, name: str, kinds: Any) -> list[ScopedNode]:
        return [spot for spot in self.spelling.get(name, ()) if isinstance(spot.node, kinds)]

    def global_uses(self, name: str, kinds: Any = ast.Name) -> list[ScopedNode]:
        return [spot for spot in self.spelled(name, kinds) if spot.owner(name) is self.top]

    def export_entries(self, name: str) -> list[ScopedNode]:
        """The strings by which `__all__` lists a name."""
        uses = (spot.statement for spot in self.spelled("__all__", ast.Name) if spot.frame is self.top)
        lists = [spot for spot in uses if isinstance(spot.node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr)]
        return [s for s in self.strings if s.node.value == name and s.frame is self.top and s.statement in lists]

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
        if isinstance(node, SCOPES):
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
            if found := embedded.expression_at(self.source, inside_quotes(self.source, spot.span)):
                self._pending.append(ScopedNode(found[0], spot, spot.frame, self, found[1], True, True))
        else:
            self.strings.append(spot)
            if ">>> " in spot.node.value and not spot.fstring and spot.is_docstring:
                self._read_examples(spot, embedded.examples_in(self.source, inside_quotes(self.source, spot.span)))

    def _read_examples(self, holder: ScopedNode, examples: Iterable[DoctestExample]) -> None:
        frame, spots = Frame(ast.Constant(""), self.top), []
        for example in examples:
            self.examples.append((example, frame))
            spots += [ScopedNode(statement, holder, frame, self, example.locate) for statement in example.statements]
        self._pending += reversed(spots)


def whole_word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")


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
    """Whether the scope around evaluates this part, though it hangs below a node of the inner scope."""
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
