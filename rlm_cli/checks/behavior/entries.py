"""What there is to compare. Every changed statement outside the tests belongs to an entry."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from rlm_cli.change.code_change import CodeChange
from rlm_cli.change.paths import is_test_code
from rlm_cli.change.program import Origin, Program
from rlm_cli.change.references import Uses, mentioners, readers_of, uses_of
from rlm_cli.change.symbols import Symbol, SymbolKind
from rlm_cli.change.syntax import FUNCTIONS, tokens
from rlm_cli.checks.behavior.decorators import is_transparent
from rlm_cli.checks.behavior.loose_statements import class_frame, module_edit
from rlm_cli.checks.behavior.signatures import Pairing, pair_parameters

# What a module says about itself. The api check owns `__all__`.
_METADATA = ("__all__", "__author__", "__doc__", "__license__", "__copyright__", "__email__", "__slots__")


class Role(StrEnum):
    FUNCTION = "function"
    VALUE = "value"
    CLASS = "class"
    MODULE = "module"


_ROLES = {SymbolKind.VARIABLE: Role.VALUE, SymbolKind.CLASS: Role.CLASS, SymbolKind.MODULE: Role.MODULE}


@dataclass(frozen=True)
class Entry:
    old: Symbol | None
    new: Symbol | None

    @property
    def symbol(self) -> Symbol:
        symbol = self.new or self.old
        assert symbol
        return symbol

    @property
    def role(self) -> Role:
        return _ROLES.get((self.old or self.symbol).kind, Role.FUNCTION)

    @property
    def pair(self) -> tuple[Symbol, Symbol] | None:
        return (self.old, self.new) if self.old and self.new else None


class Entries:
    def __init__(self, change: CodeChange) -> None:
        self.change = change
        self.base, self.head = Program(change, change.base, True), Program(change, change.head, False)
        # Those that the change touched, or whose names now mean something else.
        self.edited: dict[Entry, None] = {}
        # Why equal definitions would not show that an entry is the same.
        self.doubts: dict[Entry, str] = {}
        self.added: list[Symbol] = []
        self.removed: list[Symbol] = []
        for file in change.python_files:
            if file.path.endswith(".py") and not is_test_code(file.path):
                self._survey(file.old_path, file.new_path)
        for name in self._names_that_moved():
            for symbol in mentioners(self.head, name):
                if (old := change.old_self(symbol)) and self._reads_otherwise(old, symbol):
                    self.edited[Entry(old, symbol)] = None

    @property
    def sides(self) -> tuple[Program, Program]:
        return self.base, self.head

    @cached_property
    def unsettled_members(self) -> set[str]:
        """Attribute names that may find something on one side and not on the other."""
        renamed = (pair for pair in self.change.pairs.forward.items() if pair[0].short_name != pair[1].short_name)
        symbols = [*self.added, *self.removed, *(symbol for pair in renamed for symbol in pair)]
        return {symbol.short_name for symbol in symbols if symbol.owner and not is_test_code(symbol.path)}

    def pairing(self, entry: Entry) -> Pairing | None:
        old, new = (
            (self.base.function(entry.old), self.head.function(entry.new)) if entry.old and entry.new else (None, None)
        )
        return pair_parameters(old.args, new.args) if old and new else None

    def readers(self, entry: Entry) -> list[Entry]:
        found = [Entry(self.change.old_self(s), s) for s in readers_of(self.head, entry.new)] if entry.new else []
        if entry.old and (not entry.new or entry.old.name != entry.new.name):
            found += [Entry(s, self.change.new_self(s)) for s in readers_of(self.base, entry.old)]
        readers: list[Entry] = []
        for reader in (found := list(dict.fromkeys(found))):
            if reader.pair:
                readers.append(reader)
            elif reader.new:  # A new helper in between: its callers are the ones that have a past.
                found += [
                    e
                    for s in readers_of(self.head, reader.new)
                    if (e := Entry(self.change.old_self(s), s)) not in found
                ]
        return [reader for reader in readers if reader != entry]

    def is_private(self, entry: Entry) -> bool:
        """Whether only its readers in the repository can tell what it does."""
        symbol, name = entry.symbol, entry.symbol.short_name
        if (
            not entry.pair
            or not all(_is_private_name(side.short_name) for side in entry.pair)
            or entry.role is Role.CLASS
        ):
            return False
        functions = [node for node in self.head.definitions(symbol) if isinstance(node, FUNCTIONS)]
        is_registered = not all(is_transparent(self.head, symbol.path, node) for node in functions)
        return not is_registered and name not in self.head.symbols(symbol.path)[""].content

    def _survey(self, old_path: str | None, new_path: str | None) -> None:
        change, pairs = self.change, self.change.pairs
        for old in self.base.symbols(old_path).values() if old_path else ():
            if old.qualname and old not in pairs.forward:
                self._one_sided(old, self.base, self.removed)
        for new in self.head.symbols(new_path).values() if new_path else ():
            if not new.qualname or new.short_name in _METADATA:
                continue
            if (old := pairs.backward.get(new)) is None:
                self._one_sided(new, self.head, self.added)
            elif self._is_edited(old, new):
                self.edited[Entry(old, new)] = None
            if old and new.kind is SymbolKind.CLASS and class_frame(self.base, old) != class_frame(self.head, new):
                self._doubt(Entry(old, new), "its fields or its own statements changed")
        if new_path:
            module = Entry(self.base.symbols(old_path)[""] if old_path else None, self.head.symbols(new_path)[""])
            if change.tree(change.head, new_path) is None or (old_path and change.tree(change.base, old_path) is None):
                self._drop(new_path, old_path)
                self._doubt(module, "it does not parse on both sides")
            elif old_path:
                self._survey_module(module, old_path, new_path)

    def _drop(self, *paths: str | None) -> None:
        self.added = [symbol for symbol in self.added if symbol.path not in paths]
        self.removed = [symbol for symbol in self.removed if symbol.path not in paths]

    def _survey_module(self, module: Entry, old_path: str, new_path: str) -> None:
        edit = module_edit(self.base, old_path, self.head, new_path)
        if edit.reason:
            self._doubt(module, edit.reason)
        for name in edit.names:
            symbol = self.head.resolve(new_path, name).symbol
            if symbol and symbol.kind is SymbolKind.VARIABLE and (old := self.change.old_self(symbol)):
                self._doubt(Entry(old, symbol), "statements of its module that use it changed")
        for name in self._repointed(old_path, new_path):
            old, new = self.base.resolve(old_path, name).symbol, self.head.resolve(new_path, name).symbol
            if old and new and _ROLES.get(old.kind) == _ROLES.get(new.kind) and not _is_private_name(name):
                self.edited[Entry(old, new)] = None
            elif self.head.module(new_path).is_package:
                self._doubt(module, f"{name} is now imported from somewhere else")

    def _repointed(self, old_path: str, new_path: str) -> Iterator[str]:
        old, new = self.base.module(old_path), self.head.module(new_path)
        for name in old.bindings.keys() & new.bindings.keys() - {"*"}:
            lines = [[(item.module, item.name) for item in module.imports.get(name, ())] for module in (old, new)]
            if lines[0] != lines[1] and self.base.resolve(old_path, name) != self.head.resolve(new_path, name):
                yield name

    def _one_sided(self, symbol: Symbol, program: Program, found: list[Symbol]) -> None:
        found.append(symbol)
        twin_of = self.change.new_self if program.is_base else self.change.old_self
        owner = program.owner(symbol)
        twin = owner and twin_of(owner)
        if owner and not twin:
            return
        if owner and twin and self._may_override(program, owner, symbol.short_name):
            what = f"it {'lost' if program.is_base else 'gained'} {symbol.short_name}"
            self._doubt(Entry(owner, twin) if program.is_base else Entry(twin, owner), what)
        functions = [node for node in program.definitions(symbol) if isinstance(node, FUNCTIONS)]
        if not all(is_transparent(program, symbol.path, node) for node in functions):
            entry = Entry(symbol, None) if program.is_base else Entry(None, symbol)
            self._doubt(entry, f"it is {'gone' if program.is_base else 'new'}, and its decorator may register it")

    def _may_override(self, program: Program, owner: Symbol, name: str) -> bool:
        lineage, has_others = program.lineage(owner)
        is_inherited = any(f"{other.qualname}.{name}" in program.symbols(other.path) for other in lineage[1:])
        is_special = name.startswith("__") and name.endswith("__") and name not in _METADATA
        return is_special or is_inherited or (has_others and not name.startswith("_"))

    def _doubt(self, entry: Entry, reason: str) -> None:
        self.edited[entry] = None
        self.doubts.setdefault(entry, reason)

    def _is_edited(self, old: Symbol, new: Symbol) -> bool:
        is_moved = old.short_name != new.short_name or (old.path != new.path and not old.owner)
        owners = self.base.owner(old), self.head.owner(new)
        if owners[0] and owners[1] and old.short_name != new.short_name:
            for program, owner, name in zip(self.sides, owners, (old.short_name, new.short_name), strict=True):
                if owner and self._may_override(program, owner, name) and self.change.new_self(owners[0]) == owners[1]:
                    self._doubt(Entry(*owners), f"{old.short_name} became {new.short_name}")
        if is_moved or old.kind != new.kind or self._reads_otherwise(old, new):
            return True
        if new.kind is SymbolKind.CLASS:  # Its docstring is part of its content.
            headers = [
                [
                    list(tokens([n.decorator_list, n.bases, n.keywords]))
                    for n in p.definitions(s)
                    if isinstance(n, ast.ClassDef)
                ]
                for p, s in zip(self.sides, (old, new), strict=True)
            ]
            return headers[0] != headers[1]
        return old.content != new.content

    def _reads_otherwise(self, old: Symbol, new: Symbol) -> bool:
        """Identical text is no proof when a name in it now means something else."""
        before, after = uses_of(self.base, old), uses_of(self.head, new)
        if any(after.meanings.get(name, meaning) != meaning for name, meaning in before.meanings.items()):
            return True
        return self._uses_lost_member(new, after)

    def _uses_lost_member(self, symbol: Symbol, uses: Uses) -> bool:
        lost = {old.short_name for old in self._lost_members}
        return any(
            old.short_name in uses.attributes and symbol in self._readers_by_name(old)
            for old in (self._lost_members if lost & uses.attributes else ())
        )

    def _readers_by_name(self, old: Symbol) -> list[Symbol | None]:
        return [self.change.new_self(reader) for reader in readers_of(self.base, old)]

    @cached_property
    def _lost_members(self) -> list[Symbol]:
        """Members that are no longer there under their name."""
        files = (file.old_path for file in self.change.python_files if file.old_path and not is_test_code(file.path))
        members = (symbol for path in files for symbol in self.base.symbols(path).values() if symbol.owner)
        return [
            member
            for member in members
            if not member.short_name.startswith("__")
            if (twin := self.change.new_self(member)) is None or twin.short_name != member.short_name
            if (owner := self.base.owner(member)) and self.change.new_self(owner)
        ]

    def _names_that_moved(self) -> set[str]:
        """Names that other modules may import and that mean something else now, or nothing."""
        names = {member.short_name for member in self._lost_members}
        for file in self.change.python_files:
            if file.old_path and file.path.endswith(".py") and not is_test_code(file.path):
                old = self.base.module(file.old_path)
                if not file.new_path or file.new_path != file.old_path:
                    names |= {old.name.rpartition(".")[2], *old.bindings}
                    continue
                new = self.head.module(file.new_path)
                gone = {name for name in old.bindings.keys() - new.bindings.keys() if name != "*"}
                names |= {name for name in gone if self.base.resolve(file.old_path, name).origin is Origin.SYMBOL}
                names |= set(self._repointed(file.old_path, file.new_path))
        return names


def _is_private_name(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")
