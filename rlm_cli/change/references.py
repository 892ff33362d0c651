"""What a symbol uses, and which symbols use it."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rlm_cli.change.paths import is_test_code
from rlm_cli.change.program import Meaning, Origin, Program
from rlm_cli.change.scopes import evaluated_outside, free_names
from rlm_cli.change.symbols import Symbol, SymbolKind

_REFLECTION = ("getattr", "hasattr", "setattr", "delattr", "attrgetter", "methodcaller")


@dataclass(frozen=True)
class Uses:
    # By the name as it is written.
    meanings: dict[str, Meaning]
    # Also those that getattr and its kin are given as text.
    attributes: frozenset[str]
    # Constant parts of names that it computes, as in getattr(self, "visit_" + kind).
    fragments: frozenset[str]

    def may_read(self, attribute: str) -> bool:
        return attribute in self.attributes or any(
            attribute.startswith(p) or attribute.endswith(p) for p in self.fragments
        )

    @property
    def symbols(self) -> set[Symbol]:
        return {meaning.symbol for meaning in self.meanings.values() if meaning.symbol}


def uses_of(program: Program, symbol: Symbol) -> Uses:
    """For a class, what its header uses: its members are symbols of their own."""
    nodes: list[ast.AST] = []
    for node in program.definitions(symbol):
        nodes += evaluated_outside(node) if isinstance(node, ast.ClassDef) else [node]
    return uses_in(program, symbol.path, nodes)


def uses_in(program: Program, path: str, nodes: list[ast.AST]) -> Uses:
    names = {name for node in nodes for name in free_names(node)}
    meanings = {name: program.resolve(path, name) for name in sorted(names)}
    parts = [part for node in nodes for part in ast.walk(node)]
    for statement in (part for part in parts if isinstance(part, ast.Import | ast.ImportFrom)):
        for item in program.module(path).imports_in(statement):
            module = item.top if not item.name and item.bound_as == item.top else item.module
            meanings[item.bound_as] = program.imported(module, item.name, path)
    attributes = set()
    # Backwards, so that `a.b` is known by the time that `a.b.c` is met.
    for part in (part for part in reversed(parts) if isinstance(part, ast.Attribute)):
        written = dotted_name(part.value) or ""
        if (holder := meanings.get(written)) and holder.origin is Origin.MODULE:
            meanings[f"{written}.{part.attr}"] = program.imported(holder.name, part.attr, path)
        else:
            attributes.add(part.attr)
    whole, fragments = _looked_up_by_text(parts, meanings)
    return Uses(meanings, frozenset(attributes | whole), frozenset(fragments))


def _looked_up_by_text(parts: list[ast.AST], meanings: dict[str, Meaning]) -> tuple[set[str], set[str]]:
    keys: list[ast.expr] = []
    for part in parts:
        if isinstance(part, ast.Call) and (dotted_name(part.func) or "").rpartition(".")[2] in _REFLECTION:
            keys += part.args[1:2] if isinstance(part.func, ast.Name) and part.func.id.endswith("attr") else part.args
        elif isinstance(part, ast.Subscript) and (meaning := meanings.get(dotted_name(part.value) or "")):
            keys += [part.slice] if meaning.symbol and meaning.symbol.kind is SymbolKind.CLASS else []  # An enum.
    whole = {key.value for key in keys if isinstance(key, ast.Constant) and isinstance(key.value, str)}
    # The name may have been put together on an earlier line.
    built = [part for part in parts if isinstance(part, ast.BinOp | ast.JoinedStr)] if len(whole) < len(keys) else []
    texts = (node.value for part in built for node in ast.walk(part) if isinstance(node, ast.Constant))
    found = (re.match(r"\w{2,}_|_\w{2,}|[a-z]{3,}$", text) for text in texts if isinstance(text, str))
    return whole, {match[0] for match in found if match}


def mentioners(program: Program, word: str, beside: str = "") -> Iterator[Symbol]:
    """The symbols outside tests that might use something of this name, perhaps under an alias or as text.

    `beside` is another word that their file must hold.
    """
    for path in program.mentioning(word):
        if not is_test_code(path) and beside.encode() in program.texts[path]:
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
        if not uses.may_read(symbol.short_name):
            return False
        if home is None or f"{home.qualname}.{symbol.short_name}" not in program.symbols(home.path):
            return True
        return owner in program.lineage(home)[0] or home in program.lineage(owner)[0]

    family = program.lineage(owner)[0] if owner else []
    dispatchers = (member for holder in family for member in program.members(holder) if "getattr" in member.content)
    candidates = dict.fromkeys([*mentioners(program, symbol.short_name), *dispatchers])
    readers = [reader for reader in candidates if reader != symbol and reads(reader)]
    return sorted(readers, key=lambda reader: (reader.path != symbol.path, reader.kind is SymbolKind.CLASS))


def dotted_name(node: ast.expr) -> str | None:
    if isinstance(node, ast.Attribute) and (holder := dotted_name(node.value)):
        return f"{holder}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None
