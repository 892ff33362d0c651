"""From a request to the codemod that carries it out."""

import ast
import keyword
import unicodedata

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.scopes import parameters_of
from rlm_cli.analysis.syntax import FUNCTIONS
from rlm_cli.codemods.definition_moves import DefinitionMove
from rlm_cli.codemods.draft import Draft, where
from rlm_cli.codemods.found_by_name import check_module, check_outside_users
from rlm_cli.codemods.global_renames import CHOOSE_ANOTHER
from rlm_cli.codemods.inference import class_around
from rlm_cli.codemods.libraries import Libraries
from rlm_cli.codemods.member_renames import rename_global, rename_member
from rlm_cli.codemods.module_moves import relocate_module
from rlm_cli.codemods.names import Names
from rlm_cli.codemods.outcome import Rewrite
from rlm_cli.codemods.parameter_renames import ParameterRename, parameter_of
from rlm_cli.codemods.parsed_file import ScopedNode
from rlm_cli.codemods.placement import check_new_paths
from rlm_cli.codemods.request import Request
from rlm_cli.codemods.targets import Target, find_target, modules_named
from rlm_cli.editing.imports import package_of
from rlm_cli.errors import CannotCheckError, RlmError
from rlm_cli.results import ConditionResult, Constraint, Phase, Status, some_of
from rlm_cli.session.run import Run

_UNIQUE = Constraint("target-is-unique", Phase.PRE, "setup", "The target exists and is unique")
_FREE = Constraint("new-name-is-free", Phase.PRE, "setup", "The new name is free")


def carry_out(request: Request, change: CodeChange, workspace: Run) -> Rewrite:
    for part in request.new.split("."):
        _check_identifier(part)
    draft = Draft(Names(with_parser(change, workspace), change.head))
    target = find_target(draft.names, request.target, request.kind)
    if request.parameter:
        description = _rename_parameter(draft, workspace, target, request.parameter, request.new)
    elif request.action == "move":
        description = _move(draft, target, request.new)
    else:
        description = _rename(draft, workspace, target, request.new)
    check_new_paths(draft)
    libraries = Libraries(draft.names, workspace)
    if not target.definition:
        check_module(draft, libraries, target.name)
    elif draft.carried:
        check_outside_users(draft, libraries, target.definition, target.name.rpartition(".")[2])
    result, undecided = draft.finish()
    found = f"the {target.kind} {target.name}" + (f", {where(target.definition)}" if target.definition else "")
    return Rewrite(description, result, preconditions(found, f"nothing clashes with {request.new}"), tuple(undecided))


def preconditions(target: str, new_name: str) -> tuple[ConditionResult, ...]:
    return ConditionResult(_UNIQUE, Status.PASSED, target), ConditionResult(_FREE, Status.PASSED, new_name)


def with_parser(change: CodeChange, workspace: Run) -> CodeChange:
    """The project's interpreter may understand syntax that rlm's does not."""
    try:
        return change if change.python else change.parsed_by(workspace.interpreter.executable)
    except CannotCheckError:
        return change


def _rename(draft: Draft, workspace: Run, target: Target, written: str) -> str:
    home, _, old = target.name.rpartition(".")
    said_home, _, new = written.rpartition(".")
    if said_home and not f".{home}".endswith(f".{said_home}"):
        if not target.definition:
            return _move(draft, target, written)
        if new == old:
            return _move(draft, target, said_home)
        raise RlmError(f"{written} is both another place and another name", "Rename it first, and then move it.")
    if new == old:
        raise RlmError(f"{target.name} has that name already", CHOOSE_ANOTHER)
    if not target.definition:
        relocate_module(draft, target.name, f"{home}.{new}".lstrip("."))
    elif draft.names.is_module(f"{home}.{new}"):
        raise RlmError(f"{new} is taken by the module {home}.{new}", CHOOSE_ANOTHER)
    elif owner := class_around(target.definition):
        rename_member(draft, workspace, owner, old, new)
    else:
        rename_global(draft, workspace, target.definition, old, new)
    return f"rename {target.name} to {new}"


def _rename_parameter(draft: Draft, workspace: Run, target: Target, old: str, new: str) -> str:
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
    ParameterRename(draft, workspace, function, old, new).run()
    return f"rename parameter {old} of {target.name} to {new}"


def _move(draft: Draft, target: Target, written: str) -> str:
    names, word = draft.names, target.name.rpartition(".")[2]
    if target.definition and class_around(target.definition):
        raise RlmError(f"{target.name} is a member of a class", "Move the class, or say what the member is to become.")
    if target.definition and written.endswith(f".{word}") and modules_named(names, written.rpartition(".")[0]):
        is_package = any(
            module in names.program.packages for module in modules_named(names, written.rpartition(".")[0])
        )
        written = written if is_package else written.rpartition(".")[0]
    destination = _module_meant(names, written, target)
    if target.definition:
        DefinitionMove(draft, target.definition.file, word, destination).run()
    else:
        files = names.files_of(destination)
        is_package = destination in names.program.packages or any(file.is_package for file in files)
        destination = f"{destination}.{word}" if is_package else destination
        relocate_module(draft, target.name, destination)
    return f"move {target.name} to {destination}"


def _module_meant(names: Names, written: str, target: Target) -> str:
    """An existing module by the end of its name, or a new one in a package so named, or else beside the target."""
    found = [written] if names.is_module(written) else modules_named(names, written)
    if len(found) > 1:
        raise RlmError(f"{written} is ambiguous: it could be {some_of(found, 8)}", "Give its full name.")
    if found:
        return found[0]
    parent, _, word = written.rpartition(".")
    if not parent:
        file = target.definition and target.definition.file
        return f"{package_of(file) if file else target.name.rpartition('.')[0]}.{word}".lstrip(".")
    return (
        f"{_module_meant(names, parent, target)}.{word}" if "." in parent or modules_named(names, parent) else written
    )


def _check_identifier(name: str) -> None:
    if keyword.iskeyword(name) or name == "__debug__":
        raise RlmError(f"{name} is a keyword of Python", CHOOSE_ANOTHER)
    if not name.isidentifier() or unicodedata.normalize("NFKC", name) != name:
        raise RlmError(
            f"{name!r} is not a Python identifier", "Use letters, digits and underscores, and no digit first."
        )
