"""What adding, removing or renaming a member does to classes through inheritance."""

from rlm_cli.change.program import Program
from rlm_cli.change.references import mentioners
from rlm_cli.change.symbols import Symbol, SymbolKind


def may_override(program: Program, owner: Symbol, name: str) -> bool:
    """Whether the class, or Python itself, might do something else for want of this member."""
    lineage, has_others = program.lineage(owner)
    is_special = name.startswith("_") and name.endswith("_")
    own = _other_name(program, owner, name)
    # Renamed together with what it overrides, it overrides the same as before.
    bases = [base for base in lineage[1:] if own in (None, name) or _other_name(program, base, name) != own]
    return is_special or _defines(program, bases, name) or (has_others and not name.startswith("_"))


def heirs_with_namesake(program: Program, owner: Symbol, name: str) -> list[Symbol]:
    """Subclasses that get a member of this name from somewhere else too: from themselves, or from another base."""
    family = [owner]
    for current in family:
        named = (symbol for symbol in mentioners(program, current.short_name) if symbol.kind is SymbolKind.CLASS)
        family += [heir for heir in named if heir not in family and current in program.lineage(heir)[0]]
    own = program.lineage(owner)[0]
    return [
        heir for heir in family[1:] if _defines(program, [c for c in program.lineage(heir)[0] if c not in own], name)
    ]


def _other_name(program: Program, owner: Symbol, name: str) -> str | None:
    """What the class calls this member on the other side."""
    twin_of = program.change.new_self if program.is_base else program.change.old_self
    member = program.symbols(owner.path).get(f"{owner.qualname}.{name}")
    twin, home = member and twin_of(member), twin_of(owner)
    return twin.short_name if twin and home and (twin.path, twin.owner) == (home.path, home.qualname) else None


def _defines(program: Program, classes: list[Symbol], name: str) -> bool:
    return any(f"{other.qualname}.{name}" in program.symbols(other.path) for other in classes)
