"""Works out what an explorer is told about an entry, and whether the entry can be run at all."""

import re
from collections.abc import Collection
from itertools import permutations

from rlm_cli.analysis.references import uses_of
from rlm_cli.analysis.scopes import parameters_of
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.behavior.entries import Entries, Entry, Role
from rlm_cli.behavior.runs.locations import location_of, target_of
from rlm_cli.probes.behavior.messages import Job
from rlm_cli.session.run import Run

# The tokens of the collections in which a class keeps its registries.
_COLLECTIONS = {"<List", "<Dict", "<Set"}


def obstacle_to_running(entries: Entries, entry: Entry) -> str:
    """Why the two versions cannot be run on the same inputs, or an empty string if they can."""
    if not entry.old or not entry.new or (entry.role is Role.MODULE and entry not in entries.account.imported):
        return entries.account.doubts.get(entry, "it is on one side only")
    is_asked = entries.change.has_asked_signature(entry.old, entry.new)
    if (pairing := entries.pairing(entry)) and pairing.required and not is_asked:
        return f"no call fits both versions: it now requires {pairing.required[0]}"
    owner, home = entries.base.owner(entry.old), entries.head.owner(entry.new)
    heir = owner and entries.change.new_self(owner)
    if entry.role is Role.FUNCTION and (owner or home) and not (heir and home in entries.head.ancestry(heir).classes):
        return "no call fits both versions: it moved into or out of a class"
    return ""


def constructor_of(entries: Entries, entry: Entry) -> Entry | None:
    """The `__init__` of the entry's class. Watching it shows how the tests make the objects that the entry needs."""
    owner = entry.new and (entry.new if entry.role is Role.CLASS else entries.head.owner(entry.new))
    found = owner and entry.role is not Role.VALUE and entries.head.inherited_member(owner, "__init__")
    return Entry.of(entries.head, found) if found else None


def job_for(run: Run, entries: Entries, entry: Entry, seconds: float) -> Job:
    """The parts of a job that follow from the entry alone. The caller adds its goals and hints."""
    account, pairing, constructor = entries.account, entries.pairing(entry), constructor_of(entries, entry)
    new, is_function = location_of(run, entries.head, entry.symbol), entry.role is Role.FUNCTION
    name = entry.symbol.short_name
    is_called_by_python = name.endswith("__") and name not in ("__init__", "__new__", "__call__", "__post_init__")
    return Job(
        entry.role.value,
        location_of(run, entries.base, entry.old) if entry.old else new,
        new,
        seconds,
        target=target_of(entry),
        constructor=target_of(constructor) if constructor else "",
        constants=_looked_up_names(entries, entry),
        renamed_parameters=pairing.renamed if pairing else {},
        dropped_parameters=list(pairing.dropped) if pairing and not is_called_by_python else [],
        relaid=sorted(entries.change.asked_signatures),
        compares_messages=entries.change.keeps_messages,
        shared_variables=_shared_variables(entries, entry.old, entry.symbol) if entry.old and is_function else [],
        changed_members=sorted(account.members.get(entry, ())),
        is_heir=entry in account.heirs,
        bound_names=_bound_names(entries, entry) if entry in account.looked_up and entry.role is Role.MODULE else None,
        needs_a_first_import=bool(account.imported.get(entry)),
        is_private=entries.is_private(entry),
    )


def other_variables(run: Run, entries: Entries, module: Entry, compared: Collection[Entry]) -> list[str]:
    """The labels of the variables that importing a module may touch, apart from those that are `compared` anyway."""
    head = entries.head
    paths = [module.symbol.path, *(path for path in entries.account.imported[module] if path in head.product)]
    return [
        location_of(run, entries.base, old).label
        for path in dict.fromkeys(paths)
        for symbol in head.symbols(path).values()
        if symbol.is_variable and not symbol.qualname.endswith("__")
        if not symbol.owner or _COLLECTIONS & set(symbol.content)
        if (old := head.counterpart(symbol)) and Entry(old, symbol) not in compared
    ]


def _bound_names(entries: Entries, module: Entry) -> list[str]:
    """The names that either version's source binds. Any other global was made under a computed name."""
    sides = zip(entries.sides, module.pair or (), strict=False)
    return sorted({name for program, symbol in sides for name in program.module(symbol.path).bindings})


def _looked_up_names(entries: Entries, entry: Entry) -> list[str]:
    """The public names that the entry may compute, and their parts, each of which is an input worth trying."""
    names = entries.account.looked_up.get(entry, set())
    rests = {name.lstrip("_").partition("_")[2] for name in names} | {name.rpartition("_")[0] for name in names}
    return sorted(part for part in names | rests if not part.startswith("_"))[:20]


def lookup_hints(entries: Entries, entry: Entry) -> list[dict[str, str]]:
    """Each name that the entry may compute, split over two parameters. Chance seldom draws both halves at once."""
    function = entries.head.function(entry.symbol)
    takes = [each.arg for each in parameters_of(function.args)] if function else []
    names = [name for name in sorted(entries.account.looked_up.get(entry, ())) if not name.startswith("_")]
    halves = [(name[: gap.start()], name[gap.end() :]) for name in names for gap in re.finditer("_", name)]
    return [dict(zip(two, parts, strict=True)) for parts in halves for two in permutations(takes, 2)][:20]


def _shared_variables(entries: Entries, old: Symbol, new: Symbol) -> list[str]:
    """The module's variables that either version names and might write to, apart from caches."""
    named = uses_of(entries.base, old).meanings.keys() | uses_of(entries.head, new).meanings.keys()
    edited = {entry.symbol.qualname for entry in entries.edited if entry.symbol.path == new.path}
    before, after = entries.base.symbols(old.path), entries.head.symbols(new.path)
    return sorted(
        name
        for name in named & before.keys() & after.keys() - edited
        if after[name].is_variable and not re.search("cache|memo", name, re.IGNORECASE)
    )
