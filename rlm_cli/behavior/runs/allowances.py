"""Works out what the runs must allow for, so that a rename or a new layout of private state is no difference."""

import ast
import re
from collections import Counter
from collections.abc import Iterable

from rlm_cli.analysis.program import Program
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.behavior.decorators import opaque_decorators
from rlm_cli.behavior.entries import Entries, Entry, Role
from rlm_cli.behavior.runs.locations import location_of
from rlm_cli.behavior.statements import changed_words
from rlm_cli.probes.behavior.messages import Allowances, NewLayout
from rlm_cli.session.run import Run

_CACHE = re.compile(r"^_.*(cache|memo|lazy)", re.IGNORECASE)


def allowances_for(run: Run, entries: Entries, unproved: Iterable[Entry]) -> Allowances:
    change, (base, head) = entries.change, entries.sides
    pairs = [(old, new) for old, new in change.pairs.forward.items() if old.path in base.product]
    renames = {
        location_of(run, base, old).label: location_of(run, head, new).label
        for old, new in pairs
        if old.name != new.name
    }
    modules = {old.rstrip(":"): new.rstrip(":") for old, new in renames.items() if old.endswith(":")}
    # The default repr spells out a class's module.
    modules |= {old.replace(":", "."): new.replace(":", ".") for old, new in renames.items() if not old.endswith(":")}
    before, after = _stored_attributes(base), _stored_attributes(head)
    edited = [entry for entry in unproved if entry.role is Role.FUNCTION and entry.pair]
    mentions = Counter(word for entry in edited for word in changed_words(entries, entry))
    private = {name for name in before | after if name.startswith("_") and not name.endswith("__")}
    # A private attribute is laid out anew if several changed functions touch it, or if only one version has it.
    reshaped = {name for name in private if mentions[name] > 1 or (name in before) != (name in after)}
    methods = {member.short_name for owner in _classes(head) for member in head.members(owner) if member.is_function}
    return Allowances(
        names=renames,
        words={a: b for a, b in change.renamed_words.items() if a not in change.words_used_as_text} | modules,
        members={
            old.short_name: new.short_name for old, new in pairs if old.owner and old.short_name != new.short_name
        },
        keywords=_renamed_keywords(run, entries),
        layouts=_asked_for_layouts(run, entries),
        ignored_attributes=frozenset(reshaped | _filled_on_demand(head) | set(filter(_CACHE.match, private))),
        # New attributes take nothing away, and a cached property stores under its own name.
        one_sided_attributes=frozenset((after - before) | methods),
        reshaped=_classes_using(entries, reshaped | (after - before)),
    )


def _changed_trees(program: Program) -> list[tuple[str, ast.Module]]:
    paths = (file.old_path if program.is_base else file.new_path for file in program.change.python_files)
    return [(path, program.module(path).tree) for path in paths if path and path in program.product]


def _stored_attributes(program: Program) -> set[str]:
    """The attributes that the changed files define or assign to, also under their mangled names."""
    names = set()
    for path, tree in _changed_trees(program):
        names |= {each.short_name for each in program.symbols(path).values() if each.owner and not each.is_function}
        names |= {n.attr for n in ast.walk(tree) if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)}
    hidden = [name for name in names if name.startswith("__") and not name.endswith("__")]
    return names | {f"_{owner.short_name.lstrip('_')}{name}" for owner in _classes(program) for name in hidden}


def _filled_on_demand(program: Program) -> set[str]:
    """Private attributes of the form `if self._x is None: self._x = ...`."""
    names = set()
    for node in (node for _, tree in _changed_trees(program) for node in ast.walk(tree)):
        match node:
            case ast.If(
                test=ast.Compare(left=ast.Attribute(attr=name), ops=[ast.Is()]), body=[*_, ast.Assign() as last]
            ):
                names |= {name} if name.startswith("_") and getattr(last.targets[0], "attr", "") == name else set()
    return names


def _classes(program: Program) -> list[Symbol]:
    symbols = (symbol for path, _ in _changed_trees(program) for symbol in program.symbols(path).values())
    return [symbol for symbol in symbols if symbol.is_class]


def _classes_using(entries: Entries, attributes: set[str]) -> frozenset[str]:
    def uses(program: Program, owner: Symbol) -> bool:
        return any(m.short_name in attributes or not attributes.isdisjoint(m.content) for m in program.members(owner))

    return frozenset(owner.short_name for side in entries.sides for owner in _classes(side) if uses(side, owner))


def _renamed_keywords(run: Run, entries: Entries) -> dict[str, dict[str, str]]:
    """The renamed parameters of methods, which the inputs of other functions may call too."""
    found = {}
    for entry in entries.edited:
        pairing, owner = entries.pairing(entry), entry.new and entries.head.owner(entry.new)
        if pairing and pairing.renamed and owner:
            name = entry.symbol.short_name
            found[location_of(run, entries.head, owner).label if name == "__init__" else name] = pairing.renamed
    return found


def _asked_for_layouts(run: Run, entries: Entries) -> dict[str, NewLayout]:
    found = {}
    for entry in (entry for entry in entries.edited if entry.pair and entries.change.has_asked_signature(*entry.pair)):
        old, new = entry.old and entries.base.function(entry.old), entries.head.function(entry.symbol)
        if old and new and (pairing := entries.pairing(entry)):
            owner, name = entries.head.owner(entry.symbol), entry.symbol.short_name
            has_self = bool(owner) and "staticmethod" not in entry.symbol.content
            before, after = (tuple(each.arg for each in (*f.args.posonlyargs, *f.args.args)) for f in (old, new))
            # A decorator may read the arguments by position.
            needs_positions = new.args.posonlyargs or opaque_decorators(entries.head, entry.symbol.path, new)
            takes_keywords = set(before) == set(after) and not needs_positions
            positions, receiver = (before[has_self:], after[has_self:]), "".join(before[:has_self])
            layout = NewLayout(*positions, pairing.dropped, pairing.required, receiver, takes_keywords)
            keys = [location_of(run, entries.head, entry.symbol).label]
            if owner:
                keys.append(location_of(run, entries.head, owner).label if name in ("__init__", "__new__") else name)
            found |= dict.fromkeys(keys, layout)
    return found
