"""What an explorer is told about an entry."""

import re
from collections.abc import Sequence
from typing import Any

from rlm_cli.analysis.references import uses_of
from rlm_cli.analysis.symbols import Symbol, SymbolKind
from rlm_cli.behavior.entries import Entries, Entry, Role
from rlm_cli.behavior.runs.exploring import Job
from rlm_cli.behavior.runs.import_targets import Places, target_of
from rlm_cli.behavior.statements import Marks


def obstacle_to_running(entries: Entries, entry: Entry) -> str:
    if not entry.old or not entry.new or (entry.role is Role.MODULE and entry not in entries.account.imported):
        return entries.account.doubts.get(entry, "it is on one side only")
    if (pairing := entries.pairing(entry)) and pairing.required:
        return f"no call fits both versions: it now requires {pairing.required[0]}"
    owner, home = entries.base.owner(entry.old), entries.head.owner(entry.new)
    heir = owner and entries.change.new_self(owner)
    if entry.role is Role.FUNCTION and (owner or home) and not (heir and home in entries.head.lineage(heir)[0]):
        return "no call fits both versions: it moved into or out of a class"
    return ""


def constructor_of(entries: Entries, entry: Entry) -> Entry | None:
    """Watching it shows how the tests make the objects that the entry is called on."""
    owner = entry.new and (entry.new if entry.role is Role.CLASS else entries.head.owner(entry.new))
    for ancestor in entries.head.lineage(owner)[0] if owner and entry.role is not Role.VALUE else ():
        if found := entries.head.symbols(ancestor.path).get(f"{ancestor.qualname}.__init__"):
            return Entry(entries.change.old_self(found), found)
    return None


def job_for(
    entries: Entries,
    places: Places,
    entry: Entry,
    goals: Marks,
    hints: Sequence[Any],
    rules: dict[str, Any],
    seconds: float,
) -> Job:
    old, new = entry.old or entry.symbol, entry.symbol
    pairing, constructor, owner = entries.pairing(entry), constructor_of(entries, entry), entries.head.owner(new)
    return {
        "kind": str(entry.role),
        "base": places.of(entries.base if entry.old else entries.head, old),
        "head": places.of(entries.head, new),
        "target": target_of(entry),
        "constructor": constructor and target_of(constructor),
        "goals": {"base": sorted(goals.base), "head": sorted(goals.head)},
        "hints": list(hints),
        "renamed": pairing.renamed if pairing else {},
        "dropped": list(pairing.dropped) if pairing else [],
        "globals": _shared_variables(entries, entry.old, new) if entry.old and entry.role is Role.FUNCTION else [],
        "is_private": entries.is_private(entry),
        "is_heir": entry in entries.account.heirs,
        "bound": _bound_names(entries, entry)
        if entry in entries.account.looked_up and entry.role is Role.MODULE
        else None,
        "members": sorted(entries.account.members.get(entry, ())),
        # What other modules did on import can be seen only by a process that has loaded nothing else.
        "needs_a_first_import": bool(entries.account.imported.get(entry)),
        "constants": _looked_up_names(entries, entry),
        "is_reshaped": bool(owner and owner.short_name in rules["reshaped"]),
        "is_proved": False,
        "seconds": seconds,
    }


def _bound_names(entries: Entries, module: Entry) -> list[str]:
    """Whatever else the module holds after its import, it made by a computed name."""
    sides = zip(entries.sides, module.pair or (), strict=False)
    return sorted({name for program, symbol in sides for name in program.module(symbol.path).bindings})


def _looked_up_names(entries: Entries, entry: Entry) -> list[str]:
    """Where a name is put together from parts, each part is an input worth trying. No caller passes a private name."""
    names = entries.account.looked_up.get(entry, set())
    rests = {name.lstrip("_").partition("_")[2] for name in names} | {name.rpartition("_")[0] for name in names}
    return sorted(part for part in names | rests if not part.startswith("_"))[:20]


def _shared_variables(entries: Entries, old: Symbol, new: Symbol) -> list[str]:
    """The module's variables that either version names and might write to. A cache may fill differently."""
    named = uses_of(entries.base, old).meanings.keys() | uses_of(entries.head, new).meanings.keys()
    edited = {entry.symbol.qualname for entry in entries.edited if entry.symbol.path == new.path}
    before, after = entries.base.symbols(old.path), entries.head.symbols(new.path)
    return sorted(
        name
        for name in named & before.keys() & after.keys() - edited
        if after[name].kind is SymbolKind.VARIABLE and not re.search("cache|memo", name, re.IGNORECASE)
    )
