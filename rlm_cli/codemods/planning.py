"""Carries out an operation: finds its target, checks what was asked, and chooses the codemod for that target."""

import ast
import keyword
import unicodedata

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.scopes import parameters_of
from rlm_cli.analysis.syntax import FUNCTIONS
from rlm_cli.codemods.definition_moves import DefinitionMove
from rlm_cli.codemods.draft import CHOOSE_ANOTHER, Draft
from rlm_cli.codemods.found_by_name import check_module, check_outside_users
from rlm_cli.codemods.member_renames import rename_global, rename_member
from rlm_cli.codemods.module_moves import relocate_module
from rlm_cli.codemods.names import Names, class_around
from rlm_cli.codemods.operations import Operation, Rewrite
from rlm_cli.codemods.parameter_renames import ParameterRename, parameter_of
from rlm_cli.codemods.parsed_file import ScopedNode
from rlm_cli.codemods.placement import check_new_paths
from rlm_cli.codemods.targets import Target, find_target, modules_named
from rlm_cli.errors import CannotCheckError, RlmError
from rlm_cli.results import ConditionResult, Constraint, Phase, Status, some_of
from rlm_cli.session.run import Run

_UNIQUE = Constraint("target-is-unique", Phase.PRE, "setup", "The target exists and is unique")
_FREE = Constraint("new-name-is-free", Phase.PRE, "setup", "The new name is free")


def carry_out(operation: Operation, change: CodeChange, run: Run) -> Rewrite:
    for part in operation.new.split("."):
        _check_identifier(part)
    draft = Draft(Names(with_parser(change, run), change.head), run)
    target = find_target(draft.names, operation.target, operation.kind)
    description = operation.plan(draft, target)
    check_new_paths(draft)
    result, undecided = draft.finish()
    found = f"the {target.kind} {target.name}" + (f", {target.definition.where}" if target.definition else "")
    return Rewrite(description, result, preconditions(found, f"nothing clashes with {operation.new}"), tuple(undecided))


def preconditions(target: str, new_name: str) -> tuple[ConditionResult, ...]:
    return ConditionResult(_UNIQUE, Status.PASSED, target), ConditionResult(_FREE, Status.PASSED, new_name)


def with_parser(change: CodeChange, run: Run) -> CodeChange:
    """The change, set to parse with the project's interpreter what is too new for rlm's own."""
    try:
        return change if change.python else change.parsed_by(run.interpreter.executable)
    except CannotCheckError:
        return change


def plan_rename(draft: Draft, target: Target, written: str) -> str:
    """Plan a rename. A new name that is written with another module or package before it means a move."""
    home, _, old = target.name.rpartition(".")
    said_home, _, new = written.rpartition(".")
    if said_home and not f".{home}".endswith(f".{said_home}"):
        if not target.definition:
            return plan_move(draft, target, written)
        if new == old:
            return plan_move(draft, target, said_home)
        raise RlmError(f"{written} is both another place and another name", "Rename it first, and then move it.")
    if new == old:
        raise RlmError(f"{target.name} has that name already", CHOOSE_ANOTHER)
    if not target.definition:
        relocate_module(draft, target.name, f"{home}.{new}".lstrip("."))
        check_module(draft, target.name)
    elif draft.names.is_module(f"{home}.{new}"):
        raise RlmError(f"{new} is taken by the module {home}.{new}", CHOOSE_ANOTHER)
    elif owner := class_around(target.definition):
        rename_member(draft, owner, old, new)
    else:
        rename_global(draft, target.definition, old, new)
    return f"rename {target.name} to {new}"


def plan_parameter_rename(draft: Draft, target: Target, old: str, new: str) -> str:
    _check_identifier(new)
    function = target.definition
    if function and isinstance(function.node, ast.ClassDef):
        constructors = (draft.names.member(function, name) for name in ("__init__", "__new__"))
        function = next((found for found in constructors if isinstance(found, ScopedNode)), None)
    if not (function and isinstance(function.node, FUNCTIONS)):
        raise RlmError(f"{target.name} has no parameters of its own", "Name a function or a method.")
    versions = [spot for spot in function.frame.binders[function.node.name] if isinstance(spot.node, FUNCTIONS)]
    if not any(parameter_of(version, old) for version in versions):
        known = ", ".join(parameter.arg for parameter in parameters_of(versions[-1].node.args))
        raise RlmError(f"{target.name} has no parameter {old}", f"It has: {known}." if known else "It has none.")
    if new == old:
        raise RlmError(f"The parameter {old} has that name already", CHOOSE_ANOTHER)
    ParameterRename(draft, function, old, new).plan()
    return f"rename parameter {old} of {target.name} to {new}"


def plan_move(draft: Draft, target: Target, written: str) -> str:
    names, word = draft.names, target.name.rpartition(".")[2]
    if target.definition and class_around(target.definition):
        raise RlmError(f"{target.name} is a member of a class", "Move the class, or say what the member is to become.")
    holders = modules_named(names, written.rpartition(".")[0]) if written.endswith(f".{word}") else []
    if target.definition and holders and names.index.packages.isdisjoint(holders):
        written = written.rpartition(".")[0]  # The user wrote the definition's new full name.
    destination = _module_meant(names, written, target)
    if target.definition:
        DefinitionMove(draft, target.definition.file, word, destination).plan()
        check_outside_users(draft, target.definition, word)
    else:
        is_package = destination in names.index.packages or any(f.is_package for f in names.files_of(destination))
        destination = f"{destination}.{word}" if is_package else destination
        relocate_module(draft, target.name, destination)
        check_module(draft, target.name)
    return f"move {target.name} to {destination}"


def _module_meant(names: Names, written: str, target: Target) -> str:
    """The destination's full name. It is an existing module, or else a new one in a known package or by the target."""
    found = [written] if names.is_module(written) else modules_named(names, written)
    if len(found) > 1:
        raise RlmError(f"{written} is ambiguous: it could be {some_of(found, 8)}", "Give its full name.")
    if found:
        return found[0]
    parent, _, word = written.rpartition(".")
    if not parent:
        file = target.definition and target.definition.file
        return f"{file.package if file else target.name.rpartition('.')[0]}.{word}".lstrip(".")
    is_known = "." in parent or modules_named(names, parent)
    return f"{_module_meant(names, parent, target)}.{word}" if is_known else written


def _check_identifier(name: str) -> None:
    if keyword.iskeyword(name) or name == "__debug__":
        raise RlmError(f"{name} is a keyword of Python", CHOOSE_ANOTHER)
    if not name.isidentifier() or unicodedata.normalize("NFKC", name) != name:
        cure = "Use letters, digits and underscores, and no digit first."
        raise RlmError(f"{name!r} is not a Python identifier", cure)
