"""Lets a proof follow renamed members and parameters, where the code shows whose they are."""

import ast

from rlm_cli.analysis.mentions import spelling
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.receivers import receiver_of
from rlm_cli.analysis.references import family_of
from rlm_cli.analysis.signatures import pair_parameters
from rlm_cli.analysis.symbols import Symbol


def renamed_members(program: Program, reader: Symbol, name: str) -> list[Symbol]:
    """The members that `.name` may mean in the reader, if it can mean no other and all are renamed alike."""
    change = program.change
    if name not in (change.renamed_words if program.is_base else change.renamed_words.values()):
        return []
    members = members_meant(program, reader, name)
    twins = [program.counterpart(member) for member in members]
    other_names = {twin and twin.short_name for twin in twins}
    if len(other_names) != 1 or other_names & {None, name}:
        return []
    # No member of the family may have had the other name already.
    other = other_names.pop()
    return [] if any(_in_family(program, program.owner(member), str(other)) for member in members) else members


def _in_family(program: Program, owner: Symbol | None, name: str) -> list[Symbol]:
    """The members with this name in a class, its ancestors and its heirs."""
    return [member for each in family_of(program, owner) if (member := program.member(each, name))]


def renamed_keywords(program: Program, functions: list[Symbol]) -> dict[str, str]:
    """The new name of each renamed parameter, if all the functions that a call may reach rename it alike."""
    found = []
    for old in functions if program.is_base else ():
        new = program.change.new_self(old)
        before, after = program.function(old), new and program.other_side.function(new)
        found.append(pair_parameters(before.args, after.args).renamed if before and after else {})
    return found[0] if found and all(each == found[0] for each in found) else {}


def members_meant(program: Program, reader: Symbol, name: str) -> list[Symbol]:
    """Every member that `.name` may mean in the reader. Empty if it may mean something outside the repository."""
    found: dict[Symbol, None] = {}
    for place in spelling(program, reader.path, name):
        if not isinstance(place.node, ast.Attribute) or place.holder != reader:
            continue
        classes = receiver_of(place)
        members = [_in_family(program, owner, name) for owner in classes or () if isinstance(owner, Symbol)]
        if not classes or len(members) < len(classes) or not all(members):
            return _only_namesake(program, name)
        found |= dict.fromkeys(member for some in members for member in some)
    return list(found)


def _only_namesake(program: Program, name: str) -> list[Symbol]:
    """The one member with this private name. The repository's code would not use such a name on a library's object."""
    paths = (path for path in program.mentioning(name) if path in program.product) if name.startswith("_") else ()
    found = [symbol for path in paths for symbol in program.symbols(path).values() if symbol.short_name == name]
    return found if len(found) == 1 and found[0].owner and not name.startswith("__") else []
