"""A module as the pieces that pyright can check one by one, with the names that flow into and out of each."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from rlm_cli.change.syntax import BLOCKS, FUNCTIONS, Function, tokens

_TYPE_IN_QUOTES = re.compile(r"[\w\s.,|*\[\]()'\"]{1,200}")
_DESCRIBES_THE_MODULE = {"__all__", "__getattr__", "__path__"}


class Kind(Enum):
    FUNCTION = auto()
    # The lines above its body.
    CLASS = auto()
    # An assignment, or one name of an import.
    BINDING = auto()
    # The head of an `if` or the like, which has units inside, or a statement that may bear on all that follows.
    CONTROL = auto()
    TEXT = auto()


@dataclass(eq=False)
class Unit:
    """A name that it uses is bare if it is the module's own, and starts with a dot if it may be anybody's."""

    kind: Kind
    node: ast.AST
    first: int
    last: int
    # What others can see without looking inside, and the block that it stands in.
    head: list[object]
    parent: "Unit | None"
    block: str = ""
    defines: frozenset[str] = frozenset()

    @cached_property
    def owner(self) -> "Unit | None":
        """The class that it is a member of."""
        return self.parent if not self.parent or self.parent.kind is Kind.CLASS else self.parent.owner

    @cached_property
    def signature(self) -> tuple[str, ...]:
        return (*(self.parent.place if self.parent else ()), self.block, *tokens(self.head))

    @cached_property
    def place(self) -> tuple[str, ...]:
        return (*(self.parent.place if self.parent else ()), self.block, *sorted(self.defines))

    @cached_property
    def head_uses(self) -> frozenset[str]:
        """Its own names too: another definition of one, here or in a base class, bears on it."""
        own = (f".{name}" if self.owner else name for name in self.defines)
        nodes = [node for part in self.head if isinstance(part, ast.AST) for node in ast.walk(part)]
        bare = _uses(nodes)
        # In a class body, a bare name may be a member.
        return frozenset({*bare, *own, *(f".{name}" for name in bare if self.owner and name[0] != ".")})

    @cached_property
    def body_uses(self) -> frozenset[str]:
        return frozenset(_uses(self._body))

    @cached_property
    def stores(self) -> frozenset[str]:
        """Attributes and globals, whose types are inferred from what its body gives them."""
        attributes = (n for n in self._body if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store))
        shared = (name for node in self._body if isinstance(node, ast.Global) for name in node.names)
        return frozenset({*(node.attr for node in attributes if isinstance(node.value, ast.Name)), *shared})

    def passes_on(self, changed: frozenset[str] | set[str] | None = None) -> bool:
        """Whether its own type can follow from those names in its body. None stands for the body itself."""
        node = self.node
        if not isinstance(node, FUNCTIONS) or node.name == "__init__":
            return False
        if node.returns:
            return False
        if changed is None or any(map(_gives_a_value, self._body)):
            return True
        # All that is left is whether it returns at all.
        calls = (statement.value for statement in self._body if isinstance(statement, ast.Expr))
        callees = [
            call.func
            for call in (value.value if isinstance(value, ast.Await) else value for value in calls)
            if isinstance(call, ast.Call)
        ]
        return not changed.isdisjoint(_uses(callees))

    @cached_property
    def _body(self) -> list[ast.AST]:
        statements = self.node.body if isinstance(self.node, FUNCTIONS) else []
        return [node for statement in statements if not _is_text(statement) for node in ast.walk(statement)]


def units_of(tree: ast.Module, is_package: bool) -> list[Unit]:
    return list(_units(tree.body, None, "", is_package))


def _units(statements: Iterable[ast.AST], parent: Unit | None, block: str, is_package: bool) -> Iterator[Unit]:
    for node in statements:
        anchor = node.pattern if isinstance(node, ast.match_case) else node
        first = min(part.lineno for part in [anchor, *getattr(node, "decorator_list", [])])  # pyright: ignore
        last = getattr(anchor, "end_lineno", None) or first
        if isinstance(node, FUNCTIONS):
            yield Unit(Kind.FUNCTION, node, first, last, _function_head(node), parent, block, frozenset([node.name]))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                kind, head, names = _import(node, alias, is_package)
                yield Unit(kind, node, first, last, head, parent, block, names)
        elif inner := [name for name in BLOCKS if getattr(node, name, None)]:
            head = [type(node).__name__, *_parts(node, *BLOCKS), *inner]
            ends = [part.end_lineno or first for part in head if isinstance(part, ast.expr | ast.keyword)]
            kind = Kind.CLASS if isinstance(node, ast.ClassDef) else Kind.CONTROL
            last = max([getattr(anchor, "lineno", first), *ends])
            yield (unit := Unit(kind, node, first, last, head, parent, block, _bound(head, node)))
            for name in inner:
                yield from _units(getattr(node, name), unit, name, is_package)
        elif _is_text(node) or isinstance(node, ast.Pass):
            yield Unit(Kind.TEXT, node, first, last, [], parent, block)
        else:
            names = _bound([node], node)
            is_plain = not isinstance(node, ast.Delete) and names and _DESCRIBES_THE_MODULE.isdisjoint(names)
            yield Unit(Kind.BINDING if is_plain else Kind.CONTROL, node, first, last, [node], parent, block, names)


def _function_head(node: Function) -> list[object]:
    """With what pyright reads off the shape of a body: a generator's type is wrapped, and a stub may be abstract."""
    is_stub = all(isinstance(statement, ast.Expr | ast.Pass | ast.Raise) for statement in node.body)
    return [type(node).__name__, *_parts(node, "body"), is_stub]


def _import(node: ast.Import | ast.ImportFrom, alias: ast.alias, is_package: bool) -> tuple[Kind, list, frozenset[str]]:
    module = getattr(node, "module", None) or ""
    names = {alias.asname or alias.name.partition(".")[0]}
    if is_package:  # Importing a submodule makes it an attribute of the package.
        names.update(filter(None, f"{module}.{alias.name}".split(".")))
    kind = Kind.CONTROL if alias.name == "*" or module == "__future__" else Kind.BINDING
    return kind, [module, getattr(node, "level", 0), alias], frozenset(names)


def _parts(node: ast.AST, *left_out: str) -> list[object]:
    values = (value for name, value in ast.iter_fields(node) if name not in left_out)
    return [part for value in values for part in ([len(value), *value] if isinstance(value, list) else [value])]


def _bound(head: list[object], node: ast.AST) -> frozenset[str]:
    nodes = [inner for part in head if isinstance(part, ast.AST) for inner in ast.walk(part)]
    written = (n for n in nodes if isinstance(n, ast.Name | ast.Attribute) and not isinstance(n.ctx, ast.Load))
    named = (getattr(n, "name", None) for n in (node, *nodes))
    names = {n.id if isinstance(n, ast.Name) else n.attr for n in written}
    return frozenset(names | {name for name in named if isinstance(name, str)})


def _uses(nodes: Iterable[ast.AST]) -> set[str]:
    found = set()
    for node in nodes:
        if isinstance(node, ast.Name):
            found.add(node.id)
        elif isinstance(node, ast.Attribute):
            found.add(f".{node.attr}")
        elif isinstance(node, ast.alias):
            found.update(f".{part}" for part in node.name.split("."))
        elif isinstance(node, ast.MatchClass):
            found.update(f".{name}" for name in node.kwd_attrs)
        elif isinstance(node, ast.Global):
            found.update(node.names)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and _TYPE_IN_QUOTES.fullmatch(node.value):
            found.update(re.findall(r"\.?\w+", node.value))
    return found


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _gives_a_value(node: ast.AST) -> bool:
    return isinstance(node, ast.Yield | ast.YieldFrom) or (isinstance(node, ast.Return) and node.value is not None)
