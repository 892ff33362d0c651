"""A module as the pieces that pyright can check one by one, with the names that flow into and out of each."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, partial
from typing import Any, NamedTuple

from rlm_cli.analysis.syntax import BLOCKS, FUNCTIONS, Function, tokens

_TYPE_IN_QUOTES = re.compile(r"[\w\s.,|*\[\]()'\"]{1,200}")
_DESCRIBES_THE_MODULE = {"__all__", "__getattr__", "__path__"}


class Kind(Enum):
    FUNCTION = auto()
    # The lines above its body.
    CLASS = auto()
    ASSIGNMENT = auto()
    # One name of an import, or a definition that has no value to ask about.
    ALIAS = auto()
    # The head of an `if` or the like, which has units inside, or a statement that may bear on all that follows.
    CONTROL = auto()
    TEXT = auto()


class Export(NamedTuple):
    """A name whose type pyright infers from a unit's body."""

    name: str
    is_member: bool
    is_function: bool = False


@dataclass(eq=False)
class Unit:
    """A name that it uses is bare if it is the module's own, and starts with a dot if it may be anybody's."""

    kind: Kind
    node: ast.AST
    first: int
    last: int
    parent: "Unit | None"
    block: str
    # What it declares, and what its types are otherwise inferred from.
    head: Sequence[object] = ()
    body: Sequence[ast.AST] = ()
    defines: frozenset[str] = frozenset()

    @cached_property
    def owner(self) -> "Unit | None":
        """The class that it is a member of."""
        return self.parent if not self.parent or self.parent.kind is Kind.CLASS else self.parent.owner

    @cached_property
    def signature(self) -> tuple[str, ...]:
        return (*self._place, *tokens(list(self.head)))

    @cached_property
    def head_uses(self) -> frozenset[str]:
        return self._as_members(_uses(node for node in _walk(self.head) if not _is_written(node)))

    @cached_property
    def body_uses(self) -> frozenset[str]:
        """Its own names too: another definition of one, here or in a base class, bears on it."""
        found = _uses(self.nodes) | {f".{name}" if self.owner else name for name in self.defines}
        return frozenset(found) if self.kind is Kind.FUNCTION else self._as_members(found)

    @cached_property
    def ingredients(self) -> frozenset[str]:
        """What its body takes from elsewhere."""
        modules = {node.module or "" for node in self.nodes if isinstance(node, ast.ImportFrom)}
        own = {node.id for node in self.nodes if isinstance(node, ast.Name) and _is_written(node)}
        return frozenset(_uses(self.nodes) - own | modules)

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return _walk(self.body)

    @cached_property
    def exports(self) -> dict[Export, list[ast.AST]]:
        """Each with the nodes that bind it."""
        found, node = defaultdict(list), self.node
        if self.kind is Kind.ASSIGNMENT:
            for target in filter(_is_written, _walk(self.head)):
                found[Export(_name_of(target), bool(self.owner) or isinstance(target, ast.Attribute))].append(target)
        if isinstance(node, FUNCTIONS):
            shared = {name for inner in self.nodes if isinstance(inner, ast.Global) for name in inner.names}
            for target in filter(_is_written, self.nodes):
                if isinstance(getattr(target, "value", None), ast.Name) or getattr(target, "id", "") in shared:
                    found[Export(_name_of(target), isinstance(target, ast.Attribute))].append(target)
            if not node.returns or node.decorator_list:
                found[Export(node.name, bool(self.owner), is_function=True)].append(node)
        return dict(found)

    @property
    def submodules(self) -> list[str]:
        """In a package's own file, importing one makes it an attribute of the package."""
        names = [part.name if isinstance(part, ast.alias) else part for part in self.head]
        is_import = isinstance(self.node, ast.Import | ast.ImportFrom)
        return re.findall(r"\w+", " ".join(name for name in names if isinstance(name, str))) if is_import else []

    @cached_property
    def _place(self) -> tuple[str, ...]:
        return (*(self.parent._place if self.parent else ()), self.block, *sorted(self.defines))

    def _as_members(self, names: set[str]) -> frozenset[str]:
        """In a class body, a bare name may be a member."""
        return frozenset({*names, *(f".{name}" for name in names if self.owner and name[0] != ".")})


def units_of(tree: ast.Module) -> list[Unit]:
    return list(_units(tree.body, None, ""))


def _units(statements: Iterable[ast.AST], parent: Unit | None, block: str) -> Iterator[Unit]:
    for node in statements:
        anchor: Any = node.pattern if isinstance(node, ast.match_case) else node
        first = min(part.lineno for part in [anchor, *getattr(node, "decorator_list", [])])
        unit = partial(Unit, node=node, first=first, last=anchor.end_lineno, parent=parent, block=block)
        if isinstance(node, FUNCTIONS):
            head, body = _split_function(node)
            yield unit(Kind.FUNCTION, head=head, body=body, defines=frozenset([node.name]))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for kind, head, names in (_import(node, alias) for alias in node.names):
                yield unit(kind, head=head, defines=names)
        elif inner := [name for name in BLOCKS if getattr(node, name, None)]:
            head = [type(node).__name__, *_parts(node, *BLOCKS), *inner]
            last = max([anchor.lineno, *(getattr(part, "end_lineno", first) for part in _walk(head))])
            kind = Kind.CLASS if isinstance(node, ast.ClassDef) else Kind.CONTROL
            yield (outer := unit(kind, last=last, head=head, defines=_bound([*_walk(head), node])))
            for name in inner:
                yield from _units(getattr(node, name), outer, name)
        elif _is_text(node) or isinstance(node, ast.Pass):
            yield unit(Kind.TEXT)
        elif not (names := _bound(_walk([node]))) or isinstance(node, ast.Delete) or names & _DESCRIBES_THE_MODULE:
            yield unit(Kind.CONTROL, head=[node], defines=names)
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value and _is_plain(node, node.value):
            yield unit(Kind.ASSIGNMENT, head=_parts(node, "value"), body=[node.value], defines=names)
        else:
            yield unit(Kind.ALIAS, head=[node], defines=names)


def _is_plain(node: ast.Assign | ast.AnnAssign, value: ast.expr) -> bool:
    """Not so for a field with options, which shape a constructor, nor if the value binds names of its own."""
    has_options = isinstance(node, ast.AnnAssign) and isinstance(value, ast.Call)
    return not has_options and not any(isinstance(part, ast.NamedExpr) for part in ast.walk(value))


def _split_function(node: Function) -> tuple[list[object], list[ast.AST]]:
    """The default of a parameter with a declared type is no part of the signature."""
    args = node.args
    positional = [*args.posonlyargs, *args.args]
    defaults = [*[None] * (len(positional) - len(args.defaults)), *args.defaults, *args.kw_defaults]
    pairs = list(zip([*positional, *args.kwonlyargs], defaults, strict=True))
    body: list[ast.AST] = [default for parameter, default in pairs if default and parameter.annotation]
    head = [type(node).__name__, *_parts(node, "body", "args"), *_parts(args, "defaults", "kw_defaults")]
    head += [bool(default) if parameter.annotation else default for parameter, default in pairs]
    # What pyright reads off the shape of a body: a stub may be abstract, and a generator's type is wrapped.
    head.append(all(isinstance(statement, ast.Expr | ast.Pass | ast.Raise) for statement in node.body))
    if isinstance(node, ast.AsyncFunctionDef):
        head.append(any(isinstance(part, ast.Yield) for part in ast.walk(node)))
    return head, [*body, *(statement for statement in node.body if not _is_text(statement))]


def _import(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> tuple[Kind, list, frozenset[str]]:
    module = getattr(node, "module", None) or ""
    names = {alias.asname or alias.name.partition(".")[0]}
    kind = Kind.CONTROL if alias.name == "*" or module == "__future__" else Kind.ALIAS
    return kind, [module, getattr(node, "level", 0), alias], frozenset(names)


def _parts(node: ast.AST, *left_out: str) -> list[object]:
    values = (value for name, value in ast.iter_fields(node) if name not in left_out)
    return [part for value in values for part in ([len(value), *value] if isinstance(value, list) else [value])]


def _walk(parts: Iterable[object]) -> list[ast.AST]:
    return [node for part in parts if isinstance(part, ast.AST) for node in ast.walk(part)]


def _is_written(node: ast.AST) -> bool:
    return isinstance(node, ast.Name | ast.Attribute) and not isinstance(node.ctx, ast.Load)


def _name_of(node: Any) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr


def _bound(nodes: list[ast.AST]) -> frozenset[str]:
    named = (getattr(node, "name", None) for node in nodes)
    return frozenset([*map(_name_of, filter(_is_written, nodes)), *(name for name in named if isinstance(name, str))])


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
