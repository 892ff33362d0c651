"""What the runs must allow for so as not to mistake a rename, or a new layout of private state, for a difference."""

import ast
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from rlm_cli.analysis.program import Program
from rlm_cli.analysis.symbols import Symbol, SymbolKind
from rlm_cli.behavior.entries import Entries, Entry, Role
from rlm_cli.behavior.runs.import_targets import Places
from rlm_cli.behavior.statements import changed_words

_CACHE = re.compile(r"^_.*(cache|memo|lazy)", re.IGNORECASE)
NO_RULES: dict[str, Any] = {
    **{key: {} for key in ("names", "words", "members", "keywords")},
    **{key: [] for key in ("ignored_attributes", "one_sided_attributes", "reshaped")},
}


def comparison_rules(entries: Entries, places: Places, unproved: Iterable[Entry]) -> dict[str, Any]:
    change = entries.change
    renames = {
        places.label(entries.base, old): places.label(entries.head, new)
        for old, new in change.pairs.forward.items()
        if old.name != new.name and old.path in entries.base.product
    }
    modules = {old.rstrip(":"): new.rstrip(":") for old, new in renames.items() if old.endswith(":")}
    # The default repr spells out a class's module.
    modules |= {old.replace(":", "."): new.replace(":", ".") for old, new in renames.items() if not old.endswith(":")}
    members = [
        (old, new) for old, new in change.pairs.forward.items() if old.owner and old.path in entries.base.product
    ]
    before, after = (_stored_attributes(program) for program in entries.sides)
    edited = [entry for entry in unproved if entry.role is Role.FUNCTION and entry.pair]
    mentions = Counter(word for entry in edited for word in changed_words(entries, entry))
    private = {name for name in before | after if name.startswith("_") and not name.endswith("__")}
    reshaped = {name for name in private if mentions[name] > 1 or (name in before) != (name in after)}
    methods = {
        member.short_name
        for owner in _classes(entries.head)
        for member in entries.head.members(owner)
        if member.is_function
    }
    return {
        "names": renames,
        "words": {a: b for a, b in change.renamed_words.items() if a not in change.words_used_as_text} | modules,
        "members": {old.short_name: new.short_name for old, new in members if old.short_name != new.short_name},
        "keywords": _renamed_keywords(entries, places),
        "ignored_attributes": sorted(reshaped | _filled_on_demand(entries.head) | set(filter(_CACHE.match, private))),
        # New attributes take nothing away, and a cached property stores under its own name.
        "one_sided_attributes": sorted((after - before) | methods),
        "reshaped": _classes_using(entries, reshaped | (after - before)),
    }


def _changed_trees(program: Program) -> list[tuple[str, ast.Module]]:
    paths = (file.old_path if program.is_base else file.new_path for file in program.change.python_files)
    return [(path, program.module(path).tree) for path in paths if path and path in program.product]


def _stored_attributes(program: Program) -> set[str]:
    names = set()
    for path, tree in _changed_trees(program):
        names |= {
            symbol.short_name for symbol in program.symbols(path).values() if symbol.owner and not symbol.is_function
        }
        names |= {
            node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        }
    mangled = (
        f"_{s.short_name.lstrip('_')}{name}" for s in _classes(program) for name in names if name.startswith("__")
    )
    return names | {name for name in mangled if not name.endswith("__")}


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
    return [symbol for symbol in symbols if symbol.kind is SymbolKind.CLASS]


def _classes_using(entries: Entries, attributes: set[str]) -> list[str]:
    def uses(program: Program, owner: Symbol) -> bool:
        return any(m.short_name in attributes or not attributes.isdisjoint(m.content) for m in program.members(owner))

    return sorted({owner.short_name for side in entries.sides for owner in _classes(side) if uses(side, owner)})


def _renamed_keywords(entries: Entries, places: Places) -> dict[str, dict[str, str]]:
    """By class for a constructor, and by name for another method. The inputs of other functions call them."""
    found = {}
    for entry in entries.edited:
        pairing, owner = entries.pairing(entry), entry.new and entries.head.owner(entry.new)
        if pairing and pairing.renamed and owner:
            name = entry.symbol.short_name
            found[places.label(entries.head, owner) if name == "__init__" else name] = pairing.renamed
    return found
