"""Finds what a symbol uses, and which symbols use it."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rlm_cli.analysis.computed_names import lookups_of
from rlm_cli.analysis.meanings import Meaning, Origin
from rlm_cli.analysis.mentions import Mention, aliases_of, constructor_calls
from rlm_cli.analysis.program import Program, computed_once
from rlm_cli.analysis.scopes import evaluated_outside, free_names, inner_annotations, mangled
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import IMPORTS, dotted_name

_REFLECTION = ("getattr", "hasattr", "setattr", "delattr", "attrgetter", "methodcaller")


@dataclass(frozen=True)
class Uses:
    """The global names and the attributes that some code uses."""

    # By the name as it is written.
    meanings: dict[str, Meaning]
    # Also those that getattr and its kin are given as text.
    attributes: frozenset[str]

    @property
    def symbols(self) -> set[Symbol]:
        return {meaning.symbol for meaning in self.meanings.values() if meaning.symbol}


def uses_of(program: Program, symbol: Symbol) -> Uses:
    """What a symbol uses. For a class, that is what its header uses: its members are symbols of their own."""
    nodes: list[ast.AST] = []
    for node in program.definitions(symbol):
        nodes += evaluated_outside(node) if isinstance(node, ast.ClassDef) else [node]
    return uses_in(program, symbol.path, nodes, symbol.owner)


def uses_in(program: Program, path: str, nodes: list[ast.AST], owner: str = "") -> Uses:
    """What some nodes of a module use. `owner` is the class that they stand in, if any."""
    names = {name for node in nodes for name in free_names(node)}
    if not program.module(path).postpones_annotations:
        names |= {name for node in nodes for part in inner_annotations(node) for name in free_names(part)}
    meanings = {name: program.resolve(path, mangled(name, owner)) for name in sorted(names)}
    parts = [part for node in nodes for part in ast.walk(node)]
    for statement in (part for part in parts if isinstance(part, IMPORTS)):
        for item in program.module(path).imports_in(statement):
            meanings[item.bound_as] = program.imported(item.bound_module, item.name and mangled(item.name, owner), path)
    attributes = {name for part in parts if isinstance(part, ast.MatchClass) for name in part.kwd_attrs}
    for part in parts:
        match part:
            case ast.Call(func=ast.Name(id="getattr" | "hasattr"), args=[holder, ast.Constant(value=str(name)), *_]):
                if (module := program.resolve_expression(path, holder)) and module.origin is Origin.MODULE:
                    meanings[f"{dotted_name(holder)}.{name}"] = program.imported(module.name, name, path)
    # The keywords of a call to a class may be its fields.
    for call in (part for part in parts if isinstance(part, ast.Call) and part.keywords):
        callee = meanings.get(dotted_name(call.func) or "")
        if callee and (callee.name == "dataclasses.replace" or callee.own_class):
            attributes |= {keyword.arg for keyword in call.keywords if keyword.arg}
    # Backwards, so that `a.b` is known by the time that `a.b.c` is met.
    for part in (part for part in reversed(parts) if isinstance(part, ast.Attribute)):
        written = dotted_name(part.value) or ""
        if (holder := meanings.get(written)) and holder.origin is Origin.MODULE:
            meanings[f"{written}.{part.attr}"] = program.imported(holder.name, mangled(part.attr, owner), path)
        else:
            attributes.add(part.attr)
    return Uses(meanings, frozenset(attributes | _looked_up_by_text(parts, meanings)))


def _looked_up_by_text(parts: list[ast.AST], meanings: dict[str, Meaning]) -> set[str]:
    keys: list[ast.expr] = []
    for part in parts:
        if isinstance(part, ast.Call) and (dotted_name(part.func) or "").rpartition(".")[2] in _REFLECTION:
            keys += part.args[1:2] if isinstance(part.func, ast.Name) and part.func.id.endswith("attr") else part.args
        elif isinstance(part, ast.Subscript) and (meaning := meanings.get(dotted_name(part.value) or "")):
            keys += [part.slice] if meaning.own_class else []  # An enum.
    return {key.value for key in keys if isinstance(key, ast.Constant) and isinstance(key.value, str)}


def mentioners(program: Program, word: str, paths: Iterable[str] | None = None) -> Iterator[Symbol]:
    """The symbols outside the tests that might use something of this name, perhaps under an alias or as text."""
    for path in program.mentioning(word) if paths is None else paths:
        if path in program.product:
            words = {f"={word!r}", *aliases_of(program, path, word)}
            symbols = program.symbols(path).values()
            yield from (symbol for symbol in symbols if symbol.qualname and not words.isdisjoint(symbol.content))


def computed_uses(program: Program, symbol: Symbol) -> list[Mention]:
    """The places that may reach a symbol by a computed name, also through a class that is related to its own."""
    return lookups_of(program, symbol, family_of(program, program.owner(symbol)))


def readers_of(program: Program, symbol: Symbol) -> list[Symbol]:
    """The symbols that may use this one. Members match by name, except in an unrelated class that has a namesake."""
    owner = program.owner(symbol)

    def reads(reader: Symbol) -> bool:
        uses = uses_of(program, reader)
        if owner is None:
            return symbol in uses.symbols
        home = program.owner(reader)
        if home == owner and symbol.short_name in uses.meanings:
            return True
        if symbol.short_name not in uses.attributes:
            return False
        return not home or not program.member(home, symbol.short_name) or program.are_related(owner, home)

    named = dict.fromkeys(mentioners(program, symbol.short_name))
    places = computed_uses(program, symbol)
    if owner and symbol.short_name in ("__init__", "__new__"):
        places += [place for heir in heirs_of(program, owner) for place in constructor_calls(program, heir)]
    found = dict.fromkeys([*filter(reads, named), *(place.holder for place in places)])
    readers = [reader for reader in found if reader.qualname and reader != symbol]
    return sorted(readers, key=lambda reader: (reader.path != symbol.path, reader.is_class))


def family_of(program: Program, owner: Symbol | None) -> list[Symbol]:
    """A class, its ancestors and its descendants."""
    return [*program.ancestry(owner).classes[1:], *heirs_of(program, owner)] if owner else []


@computed_once
def heirs_of(program: Program, owner: Symbol) -> list[Symbol]:
    """A class and its descendants outside the tests."""
    family = [owner]
    for current in family:
        named = (symbol for symbol in mentioners(program, current.short_name) if symbol.is_class)
        family += [heir for heir in named if heir not in family and current in program.ancestry(heir).classes]
    return family
