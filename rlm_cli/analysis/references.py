"""What a symbol uses, and which symbols use it."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from rlm_cli.analysis.computed_names import lookups_of
from rlm_cli.analysis.mentions import constructor_calls
from rlm_cli.analysis.program import Meaning, Origin, Program
from rlm_cli.analysis.scopes import evaluated_outside, free_names, inner_annotations, mangled
from rlm_cli.analysis.symbols import Symbol, SymbolKind
from rlm_cli.analysis.syntax import dotted_name

_REFLECTION = ("getattr", "hasattr", "setattr", "delattr", "attrgetter", "methodcaller")


@dataclass(frozen=True)
class Uses:
    # By the name as it is written.
    meanings: dict[str, Meaning]
    # Also those that getattr and its kin are given as text.
    attributes: frozenset[str]

    @property
    def symbols(self) -> set[Symbol]:
        return {meaning.symbol for meaning in self.meanings.values() if meaning.symbol}


def uses_of(program: Program, symbol: Symbol) -> Uses:
    """For a class, what its header uses: its members are symbols of their own."""
    nodes: list[ast.AST] = []
    for node in program.definitions(symbol):
        nodes += evaluated_outside(node) if isinstance(node, ast.ClassDef) else [node]
    return uses_in(program, symbol.path, nodes, symbol.owner)


def uses_in(program: Program, path: str, nodes: list[ast.AST], owner: str = "") -> Uses:
    """`owner` is the class that the nodes stand in, if any."""
    names = {name for node in nodes for name in free_names(node)}
    if not program.module(path).postpones_annotations:
        names |= {name for node in nodes for part in inner_annotations(node) for name in free_names(part)}
    meanings = {name: program.resolve(path, mangled(name, owner)) for name in sorted(names)}
    parts = [part for node in nodes for part in ast.walk(node)]
    for statement in (part for part in parts if isinstance(part, ast.Import | ast.ImportFrom)):
        for item in program.module(path).imports_in(statement):
            module = item.top if not item.name and item.bound_as == item.top else item.module
            meanings[item.bound_as] = program.imported(module, item.name and mangled(item.name, owner), path)
    attributes = {name for part in parts if isinstance(part, ast.MatchClass) for name in part.kwd_attrs}
    for part in parts:
        match part:
            case ast.Call(func=ast.Name(id="getattr" | "hasattr"), args=[holder, ast.Constant(value=str(name)), *_]):
                if (module := program.resolve_expression(path, holder)) and module.origin is Origin.MODULE:
                    meanings[f"{dotted_name(holder)}.{name}"] = program.imported(module.name, name, path)
    # The keywords of a call to a class may be its fields.
    for call in (part for part in parts if isinstance(part, ast.Call) and part.keywords):
        written = dotted_name(call.func) or ""
        callee = meanings.get(written)
        if callee and (callee.name == "dataclasses.replace" or _is_class(callee)):
            attributes |= {keyword.arg for keyword in call.keywords if keyword.arg}
    # Backwards, so that `a.b` is known by the time that `a.b.c` is met.
    for part in (part for part in reversed(parts) if isinstance(part, ast.Attribute)):
        written = dotted_name(part.value) or ""
        if (holder := meanings.get(written)) and holder.origin is Origin.MODULE:
            meanings[f"{written}.{part.attr}"] = program.imported(holder.name, mangled(part.attr, owner), path)
        else:
            attributes.add(part.attr)
    return Uses(meanings, frozenset(attributes | _looked_up_by_text(parts, meanings)))


def _is_class(meaning: Meaning) -> bool:
    return bool(meaning.symbol and meaning.symbol.kind is SymbolKind.CLASS)


def _looked_up_by_text(parts: list[ast.AST], meanings: dict[str, Meaning]) -> set[str]:
    keys: list[ast.expr] = []
    for part in parts:
        if isinstance(part, ast.Call) and (dotted_name(part.func) or "").rpartition(".")[2] in _REFLECTION:
            keys += part.args[1:2] if isinstance(part.func, ast.Name) and part.func.id.endswith("attr") else part.args
        elif isinstance(part, ast.Subscript) and (meaning := meanings.get(dotted_name(part.value) or "")):
            keys += [part.slice] if _is_class(meaning) else []  # An enum.
    return {key.value for key in keys if isinstance(key, ast.Constant) and isinstance(key.value, str)}


def mentioners(program: Program, word: str, beside: str = "") -> Iterator[Symbol]:
    """The symbols outside tests that might use something of this name, perhaps under an alias or as text.

    `beside` is another word that their file must hold.
    """
    for path in program.mentioning(word):
        if path in program.product and beside.encode() in program.texts[path]:
            imports = program.change.imports(program.side, path)
            words = {word, f"={word!r}", *(item.bound_as for item in imports if item.name == word)}
            symbols = program.symbols(path).values()
            yield from (symbol for symbol in symbols if symbol.qualname and not words.isdisjoint(symbol.content))


def readers_of(program: Program, symbol: Symbol) -> list[Symbol]:
    """Members of classes are matched by name, except in a class that has an unrelated namesake."""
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
        if home is None or f"{home.qualname}.{symbol.short_name}" not in program.symbols(home.path):
            return True
        return owner in program.lineage(home)[0] or home in program.lineage(owner)[0]

    named = dict.fromkeys(mentioners(program, symbol.short_name))
    places = lookups_of(program, symbol, family_of(program, owner))
    if owner and symbol.short_name in ("__init__", "__new__"):
        places += [place for heir in heirs_of(program, owner) for place in constructor_calls(program, heir)]
    found = dict.fromkeys([*filter(reads, named), *(place.holder for place in places)])
    readers = [reader for reader in found if reader.qualname and reader != symbol]
    return sorted(readers, key=lambda reader: (reader.path != symbol.path, reader.kind is SymbolKind.CLASS))


def family_of(program: Program, owner: Symbol | None) -> list[Symbol]:
    """A class, its ancestors and its descendants."""
    return [*program.lineage(owner)[0][1:], *heirs_of(program, owner)] if owner else []


def heirs_of(program: Program, owner: Symbol) -> list[Symbol]:
    """A class and its descendants outside the tests."""

    def find() -> list[Symbol]:
        family = [owner]
        for current in family:
            named = (symbol for symbol in mentioners(program, current.short_name) if symbol.kind is SymbolKind.CLASS)
            family += [heir for heir in named if heir not in family and current in program.lineage(heir)[0]]
        return family

    return program.once(("heirs", owner), find)
