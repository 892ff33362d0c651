"""Splits a module into units, which a type checker can check one by one, and finds the names that flow in and out.

`def total(cart: Cart): return tax(cart.sum)` is one unit. Its header uses `Cart`, and its body uses `tax`, `cart` and
`.sum`. It exports `total`, whose result is inferred from the body. A name is spelled bare if it is the module's own,
and with a dot if it is an attribute or an import, and so may be anybody's.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, partial
from typing import Any, NamedTuple

from rlm_cli.analysis.scopes import bound_by, defaults_of
from rlm_cli.analysis.syntax import BLOCKS, FUNCTIONS, Function, is_text, tokens

_TYPE_IN_QUOTES = re.compile(r"[\w\s.,|*\[\]()'\"]{1,200}")
_DESCRIBES_THE_MODULE = {"__all__", "__getattr__", "__path__"}
_TYPE_PARAMETERS = ("TypeVar", "ParamSpec", "TypeVarTuple")
_ENUMERATION = re.compile(r"Enum|Flag|Choices")


class UnitKind(Enum):
    FUNCTION = auto()
    # The lines above its body.
    CLASS = auto()
    ASSIGNMENT = auto()
    # One name of an import, or a definition that has no value to ask about.
    ALIAS = auto()
    # The header of an `if` or the like, which has units inside, or a statement that may bear on all that follows.
    CONTROL = auto()
    # A docstring or `pass`.
    TEXT = auto()


class Export(NamedTuple):
    """A name whose type the checker infers from a unit's body."""

    name: str
    is_member: bool
    is_function: bool = False


@dataclass(eq=False)
class Unit:
    """A statement, or the header of a compound one. It spans the lines from `first` to `last`."""

    kind: UnitKind
    node: ast.AST
    first: int
    last: int
    # The compound statement that it is in, and which block of that, such as "orelse".
    parent: "Unit | None"
    block: str
    # What it declares, and what its types are otherwise inferred from.
    header: Sequence[object] = ()
    body: Sequence[ast.AST] = ()
    defines: frozenset[str] = frozenset()

    @cached_property
    def owner(self) -> "Unit | None":
        """The class that it is a member of."""
        return self.parent if not self.parent or self.parent.kind is UnitKind.CLASS else self.parent.owner

    @cached_property
    def signature(self) -> tuple[str, ...]:
        """The header's tokens and where it stands, by which units pair up across the change."""
        return (*self._place, *tokens(list(self.header)))

    @cached_property
    def header_uses(self) -> frozenset[str]:
        return self._as_members(_uses(node for node in _walk(self.header) if not _is_written(node)))

    @cached_property
    def body_uses(self) -> frozenset[str]:
        """The names that the body uses, and the unit's own, since another definition of one bears on it."""
        found = _uses(self.nodes) | {f".{name}" if self.owner else name for name in self.defines}
        return frozenset(found) if self.kind is UnitKind.FUNCTION else self._as_members(found)

    @cached_property
    def inputs(self) -> frozenset[str]:
        """The names and modules that its body takes from elsewhere."""
        modules = {node.module or "" for node in self.nodes if isinstance(node, ast.ImportFrom)}
        own = {node.id for node in self.nodes if isinstance(node, ast.Name) and _is_written(node)}
        return frozenset(_uses(self.nodes) - own | modules)

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return _walk(self.body)

    @cached_property
    def exports(self) -> dict[Export, list[ast.AST]]:
        """The names whose types are inferred from the body, each with the nodes that bind it."""
        found, node = defaultdict(list), self.node
        if self.kind is UnitKind.ASSIGNMENT:
            for target in filter(_is_written, _walk(self.header)):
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
        """The words of an import. In an `__init__.py`, importing a submodule makes it an attribute of the package."""
        names = [part.name if isinstance(part, ast.alias) else part for part in self.header]
        is_import = isinstance(self.node, ast.Import | ast.ImportFrom)
        return re.findall(r"\w+", " ".join(name for name in names if isinstance(name, str))) if is_import else []

    @property
    def is_plain_method(self) -> bool:
        node = self.node
        return isinstance(node, ast.FunctionDef) and not node.decorator_list and not is_special(node.name)

    @property
    def is_field(self) -> bool:
        """Whether it may belong to a dataclass, named tuple, typed dict or enumeration, and so be used unnamed."""
        owner = self.owner and self.owner.node
        if not isinstance(owner, ast.ClassDef):
            return False
        if isinstance(self.node, ast.AnnAssign):
            return bool(owner.bases or owner.decorator_list or owner.keywords)
        is_enumeration = any(map(_ENUMERATION.search, tokens(owner.bases))) or any(map(str.isupper, self.defines))
        return isinstance(self.node, ast.Assign) and bool(owner.bases) and is_enumeration

    @cached_property
    def _place(self) -> tuple[str, ...]:
        return (*(self.parent._place if self.parent else ()), self.block, *sorted(self.defines))

    def _as_members(self, names: set[str]) -> frozenset[str]:
        """In a class body, a bare name may be a member."""
        return frozenset({*names, *(f".{name}" for name in names if self.owner and name[0] != ".")})


def units_of(tree: ast.Module) -> list[Unit]:
    return list(_units(tree.body, None, ""))


def lines_of(units: Iterable[Unit]) -> list[tuple[int, int]]:
    """List the lines of those units and of their classes' headers, where the checker says what a class lacks."""
    found = set()
    for unit in units:
        while unit:
            found.add((unit.first, unit.last))
            unit = unit.owner
    return sorted(found)


def is_special(name: str) -> bool:
    """Whether Python may call a member of this name without its being named."""
    return name.startswith("__") and name.endswith("__")


def _units(statements: Iterable[ast.AST], parent: Unit | None, block: str) -> Iterator[Unit]:
    for node in statements:
        anchor: Any = node.pattern if isinstance(node, ast.match_case) else node
        first = min(part.lineno for part in [anchor, *getattr(node, "decorator_list", [])])
        unit = partial(Unit, node=node, first=first, last=anchor.end_lineno, parent=parent, block=block)
        if isinstance(node, FUNCTIONS):
            header, body = _split_function(node)
            yield unit(UnitKind.FUNCTION, header=header, body=body, defines=frozenset([node.name]))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            module, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
            for alias in node.names:
                kind = UnitKind.CONTROL if alias.name == "*" or module == "__future__" else UnitKind.ALIAS
                yield unit(kind, header=[module, level, alias], defines=frozenset(bound_by(alias)))
        elif inner := [name for name in BLOCKS if getattr(node, name, None)]:
            header = [type(node).__name__, *_parts(node, *BLOCKS), *inner]
            last = max([anchor.lineno, *(getattr(part, "end_lineno", first) for part in _walk(header))])
            kind = UnitKind.CLASS if isinstance(node, ast.ClassDef) else UnitKind.CONTROL
            yield (outer := unit(kind, last=last, header=header, defines=_bound([*_walk(header), node])))
            for name in inner:
                yield from _units(getattr(node, name), outer, name)
        elif is_text(node) or isinstance(node, ast.Pass):
            yield unit(UnitKind.TEXT)
        elif not (names := _bound(_walk([node]))) or isinstance(node, ast.Delete) or names & _DESCRIBES_THE_MODULE:
            yield unit(UnitKind.CONTROL, header=[node], defines=names)
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value and _is_plain(node, node.value):
            yield unit(UnitKind.ASSIGNMENT, header=_parts(node, "value"), body=[node.value], defines=names)
        else:
            yield unit(UnitKind.ALIAS, header=[node], defines=names)


def _is_plain(node: ast.Assign | ast.AnnAssign, value: ast.expr) -> bool:
    """Whether the value gives only a type. A field's options also shape a constructor, and `:=` binds other names."""
    has_options = isinstance(node, ast.AnnAssign) and isinstance(value, ast.Call)
    return not has_options and not any(isinstance(part, ast.NamedExpr) for part in ast.walk(value))


def _split_function(node: Function) -> tuple[list[object], list[ast.AST]]:
    """Split a function into header and body. The default of a parameter with a declared type counts as body."""
    args = node.args
    defaults = defaults_of(args)
    parameters = (*args.posonlyargs, *args.args, *args.kwonlyargs)
    pairs = [(parameter, defaults.get(parameter.arg)) for parameter in parameters]
    body: list[ast.AST] = [default for parameter, default in pairs if default and parameter.annotation]
    header = [type(node).__name__, *_parts(node, "body", "args"), *_parts(args, "defaults", "kw_defaults")]
    header += [bool(default) if parameter.annotation else default for parameter, default in pairs]
    # What a checker reads off the shape of a body: a stub may be abstract, and a generator's type is wrapped.
    header.append(all(isinstance(statement, ast.Expr | ast.Pass | ast.Raise) for statement in node.body))
    if isinstance(node, ast.AsyncFunctionDef):
        header.append(any(isinstance(part, ast.Yield) for part in ast.walk(node)))
    return header, [*body, *(statement for statement in node.body if not is_text(statement))]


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
    """Collect the names that those nodes bind, attributes included."""
    attributes = (node.attr for node in nodes if isinstance(node, ast.Attribute) and _is_written(node))
    type_parameters = (vars(node)["name"] for node in nodes if type(node).__name__ in _TYPE_PARAMETERS)
    return frozenset([*attributes, *type_parameters, *(name for node in nodes for name in bound_by(node))])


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
