"""What there is to compare. Every changed statement outside the tests belongs to an entry."""

import ast
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from rlm_cli.change.code_change import CodeChange
from rlm_cli.change.paths import is_test_code
from rlm_cli.change.program import Origin, Program
from rlm_cli.change.references import readers_of, uses_of
from rlm_cli.change.signatures import Pairing, pair_parameters
from rlm_cli.change.symbols import Symbol, SymbolKind
from rlm_cli.change.syntax import FUNCTIONS, tokens
from rlm_cli.checks.behavior.decorators import decorator_names, is_transparent
from rlm_cli.checks.behavior.inheritance import heirs_with_namesake, may_override
from rlm_cli.checks.behavior.loose_statements import ModuleEdit, class_frame, module_edit
from rlm_cli.checks.behavior.stale_readers import StaleReaders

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
        # Classes that inherit a change, and modules whose import may now go otherwise.
        self.heirs: set[Entry] = set()
        self.imported: dict[Entry, ModuleEdit] = {}
        self._stale = StaleReaders(self.base, self.head)
        self.added: list[Symbol] = []
        self.removed: list[Symbol] = []
        for file in change.python_files:
            is_there = not file.new_path or change.head.read(file.path) is not None  # A link may lead nowhere.
            if file.path.endswith(".py") and is_there and not is_test_code(file.path):
                self._survey(file.old_path, file.new_path)
        self.edited |= dict.fromkeys(Entry(old, new) for old, new in self._stale.elsewhere())

    @property
    def sides(self) -> tuple[Program, Program]:
        return self.base, self.head

    @cached_property
    def unsettled_members(self) -> set[str]:
        """Attribute names that may find something on one side and not on the other."""
        renamed = (pair for pair in self.change.pairs.forward.items() if pair[0].short_name != pair[1].short_name)
        symbols = [*self.added, *self.removed, *(symbol for pair in renamed for symbol in pair)]
        return {symbol.short_name for symbol in symbols if symbol.owner and not is_test_code(symbol.path)}

    def blind_spot(self, entry: Entry) -> str:
        """A difference that calling the function cannot be expected to show."""
        if not entry.old or not entry.new:
            return ""
        before, after = (
            uses_of(*side).meanings.values() for side in zip(self.sides, (entry.old, entry.new), strict=True)
        )
        copied = [
            {m.symbol.short_name for m in side if m.symbol and m.origin is Origin.UNSETTLED} for side in (before, after)
        ]
        live = [
            {m.symbol.short_name for m in side if m.symbol and m.origin is Origin.SYMBOL} for side in (before, after)
        ]
        if names := sorted((copied[0] & live[1]) | (copied[1] & live[0])):
            return f"{names[0]} gets reassigned, and only one version sees that: the other imports a copy"
        old, new = self.base.function(entry.old), self.head.function(entry.new)
        is_registered = new and any(name.endswith(".register") for name in decorator_names(new))
        is_retyped = old and new and is_registered and list(tokens(old.args)) != list(tokens(new.args))
        return "it is registered by its signature, which changed" if is_retyped else ""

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
                self._doubt(
                    module, f"it {change.limit_passed(change.head, new_path) or 'does not parse on both sides'}"
                )
            elif old_path:
                self._survey_module(module, old_path, new_path)

    def _drop(self, *paths: str | None) -> None:
        self.added = [symbol for symbol in self.added if symbol.path not in paths]
        self.removed = [symbol for symbol in self.removed if symbol.path not in paths]

    def _survey_module(self, module: Entry, old_path: str, new_path: str) -> None:
        edit = module_edit(self.base, old_path, self.head, new_path)
        if edit.runs_otherwise:
            self.imported[module] = edit
        if edit.reason:
            self._doubt(module, edit.reason)
        for name in edit.names:
            symbol = self.head.resolve(new_path, name).symbol
            if symbol and symbol.kind is SymbolKind.VARIABLE and (old := self.change.old_self(symbol)):
                self._doubt(Entry(old, symbol), "statements of its module that use it changed")
        for name in self._stale.repointed(old_path, new_path):
            old, new = self.base.resolve(old_path, name).symbol, self.head.resolve(new_path, name).symbol
            if old and new and _ROLES.get(old.kind) == _ROLES.get(new.kind) and not _is_private_name(name):
                self.edited[Entry(old, new)] = None
            elif self.head.module(new_path).is_package:
                self._doubt(module, f"{name} is now imported from somewhere else")

    def _one_sided(self, symbol: Symbol, program: Program, found: list[Symbol]) -> None:
        found.append(symbol)
        if owner := program.owner(symbol):
            twin = (self.change.new_self if program.is_base else self.change.old_self)(owner)
            if twin is None:
                return
            self._member_changed(Entry(owner, twin) if program.is_base else Entry(twin, owner), program, symbol)
        nodes = [node for node in program.definitions(symbol) if isinstance(node, (*FUNCTIONS, ast.ClassDef))]
        if not all(is_transparent(program, symbol.path, node) for node in nodes):
            entry = Entry(symbol, None) if program.is_base else Entry(None, symbol)
            self._doubt(entry, f"it is {'gone' if program.is_base else 'new'}, and its decorator may register it")

    def _member_changed(self, holder: Entry, program: Program, member: Symbol) -> None:
        """The member is on this side only, at least under this name."""
        name, owner = member.short_name, program.owner(member)
        if not owner or not holder.new or name in _METADATA:
            return
        what = f"{'lost' if program.is_base else 'gained'} {name}"
        if may_override(program, owner, name):
            self._doubt(holder, f"it {what}")
        for heir in heirs_with_namesake(self.head, holder.new, name):
            # One that came or went together with the member overrides it as it should.
            own = self.head.symbols(heir.path).get(f"{heir.qualname}.{name}")
            old = own and self.change.old_self(own)
            if (before := self.change.old_self(heir)) and (not own or (old and old.short_name == name)):
                self._doubt(Entry(before, heir), f"its base class {what}")
                self.heirs.add(Entry(before, heir))

    def _doubt(self, entry: Entry, reason: str) -> None:
        self.edited[entry] = None
        self.doubts.setdefault(entry, reason)

    def _is_edited(self, old: Symbol, new: Symbol) -> bool:
        is_moved = old.short_name != new.short_name or (old.path != new.path and not old.owner)
        owners = self.base.owner(old), self.head.owner(new)
        if owners[0] and old.short_name != new.short_name and self.change.new_self(owners[0]) == owners[1]:
            for program, member in zip(self.sides, (old, new), strict=True):
                self._member_changed(Entry(*owners), program, member)
        if is_moved or old.kind != new.kind or self._stale.reads_otherwise(old, new):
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


def _is_private_name(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")
