"""Carries out an operation: finds its target, checks what was asked, and chooses the codemod for that target."""

import ast
import keyword
import unicodedata
from dataclasses import replace

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.scopes import parameters_of
from rlm_cli.analysis.syntax import FUNCTIONS
from rlm_cli.codemods.bodies.extraction import Extraction
from rlm_cli.codemods.bodies.variables import inline, inline_local, local_binders, rename_local
from rlm_cli.codemods.call_sites import CallSites
from rlm_cli.codemods.definition_moves import DefinitionMove
from rlm_cli.codemods.draft import CHOOSE_ANOTHER, Draft
from rlm_cli.codemods.found_by_name import check_module, check_outside_users
from rlm_cli.codemods.member_renames import rename_global, rename_member
from rlm_cli.codemods.module_merges import ModuleMerge
from rlm_cli.codemods.module_moves import relocate_module
from rlm_cli.codemods.names import Names, class_around
from rlm_cli.codemods.operations import (
    AddImport,
    Extract,
    Inline,
    Merge,
    Move,
    NotMechanicalError,
    Operation,
    Rename,
    RenameLocal,
    Rewrite,
)
from rlm_cli.codemods.parameter_renames import CONSTRUCTORS, ParameterRename, parameter_of
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode
from rlm_cli.codemods.placement import check_new_paths
from rlm_cli.codemods.targets import Target, find_target, modules_named
from rlm_cli.codemods.unused_imports import drop_unused_imports
from rlm_cli.editing.imports import ImportedName
from rlm_cli.editing.splices import EDIT_BY_HAND
from rlm_cli.errors import CannotCheckError, RlmError
from rlm_cli.results import ConditionResult, Constraint, Phase, Status, some_of
from rlm_cli.session.run import Run

_UNIQUE = Constraint("target-is-unique", Phase.PRE, "setup", "The target exists and is unique")
_FREE = Constraint("new-name-is-free", Phase.PRE, "setup", "The new name is free")
_SAFE = Constraint("uses-can-follow", Phase.PRE, "setup", "Every use can follow")


def carry_out(operation: Operation, change: CodeChange, run: Run) -> Rewrite:
    for part in (part for name in operation.new_names for part in name.split(".")):
        _check_identifier(part)
    draft = Draft(Names(with_parser(change, run), change.head), run)
    target = operation.find(draft.names)
    description = operation.plan(draft, target)
    drop_unused_imports(draft)
    check_new_paths(draft)
    result, undecided = draft.finish()
    found = f"the {target.kind} {target.name}" + (f", {target.definition.where}" if target.definition else "")
    if operation.new_names:
        conditions = preconditions(found, f"nothing clashes with {operation.new_names[0]}")
    else:
        conditions = preconditions(found, "")[0], ConditionResult(_SAFE, Status.PASSED, draft.checked)
    return Rewrite(description, result, conditions, tuple(undecided), tuple(draft.expected), tuple(draft.signatures))


def preconditions(target: str, new_name: str) -> tuple[ConditionResult, ...]:
    return ConditionResult(_UNIQUE, Status.PASSED, target), ConditionResult(_FREE, Status.PASSED, new_name)


def with_parser(change: CodeChange, run: Run) -> CodeChange:
    """The change, set to parse with the project's interpreter what is too new for rlm's own."""
    try:
        return change if change.python else change.parsed_by(run.interpreter.executable)
    except CannotCheckError:
        return change


def plan_rename(draft: Draft, target: Target, written: str, keeps_export: bool = False) -> str:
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
    if keeps_export and not _is_handed_on_by_a_package(draft.names, target, old):
        raise RlmError(f"No package's __init__.py imports {old}, so none can keep that name", "Leave out those words.")
    _expect_a_break(draft, target)
    if not target.definition:
        relocate_module(draft, target.name, f"{home}.{new}".lstrip("."))
        check_module(draft, target.name)
    elif draft.names.is_module(f"{home}.{new}"):
        raise RlmError(f"{new} is taken by the module {home}.{new}", CHOOSE_ANOTHER)
    elif owner := class_around(target.definition):
        rename_member(draft, owner, old, new)
    else:
        rename_global(draft, target.definition, old, new, keeps_export)
    return str(Rename(target.name, new, keeps_export))


def _is_handed_on_by_a_package(names: Names, target: Target, word: str) -> bool:
    packages = (file for file in names.mentioning(word) if file.is_package and file.spelled(word, ast.alias))
    return any(target.definition and names.bound(file, file.top, word) is target.definition for file in packages)


def _expect_a_break(draft: Draft, target: Target) -> None:
    """A definition's short name also stands for it in the packages that hand it on, and in overrides."""
    draft.expected.append(f"api-break:{target.name.rpartition('.')[2] if target.definition else target.name}")


def function_of(draft: Draft, target: Target) -> ScopedNode:
    """The function whose parameters or locals a request means. For a class that is its constructor."""
    function = target.definition
    if function and isinstance(function.node, ast.ClassDef):
        constructors = (draft.names.member(function, name) for name in CONSTRUCTORS)
        function = next((found for found in constructors if isinstance(found, ScopedNode)), None)
    if not (function and isinstance(function.node, FUNCTIONS)):
        raise RlmError(f"{target.name} has no parameters of its own", "Name a function or a method.")
    # The last definition is the one that runs, after any overloads.
    return [spot for spot in function.frame.binders[function.node.name] if isinstance(spot.node, FUNCTIONS)][-1]


def call_sites_of(draft: Draft, target: Target) -> CallSites:
    """The uses of a function whose parameters are about to change."""
    function = function_of(draft, target)
    _expect_a_break(draft, target)
    draft.expected += [f"api-break:{function.node.name}"] * (function.node.name in CONSTRUCTORS)
    draft.signatures.append(function.node.name)
    return CallSites(draft, function)


def file_of(names: Names, target: Target) -> ParsedFile:
    """The file that is the target, or that defines it."""
    files = [target.definition.file] if target.definition else names.files_of(target.name)
    if not files:
        raise RlmError(f"{target.name} is a folder", "Name a module.")
    if names.index.tree(files[0].path) is None:
        raise RlmError(f"{files[0].path} does not parse", "Correct it first.")
    return files[0]


def plan_parameter_rename(draft: Draft, target: Target, old: str, new: str) -> str:
    function = function_of(draft, target)
    versions = [spot for spot in function.frame.binders[function.node.name] if isinstance(spot.node, FUNCTIONS)]
    if not any(parameter_of(version, old) for version in versions):
        known = ", ".join(parameter.arg for parameter in parameters_of(versions[-1].node.args))
        raise RlmError(f"{target.name} has no parameter {old}", f"It has: {known}." if known else "It has none.")
    if new == old:
        raise RlmError(f"The parameter {old} has that name already", CHOOSE_ANOTHER)
    ParameterRename(draft, function, old, new).plan()
    _expect_a_break(draft, target)
    return f"rename parameter {old} of {target.name} to {new}"


def plan_move(
    draft: Draft, target: Target, written: str, others: tuple[str, ...] = (), keeps_export: bool = False
) -> str:
    """`others` are further names of the target's module that go along with it."""
    names, (home, _, word) = draft.names, target.name.rpartition(".")
    targets = [target, *(find_target(names, f"{home}.{other}", None) for other in others)]
    for each in targets:
        _expect_a_break(draft, each)
        if each.definition and class_around(each.definition):
            cure = "Move the class, or say what the member is to become."
            raise RlmError(f"{each.name} is a member of a class", cure)
        if others and not (each.definition and target.definition and each.definition.file is target.definition.file):
            raise RlmError(f"{each.name} is not defined in {home}", "Move it in a step of its own.")
    holders = modules_named(names, written.rpartition(".")[0]) if written.endswith(f".{word}") else []
    if target.definition and holders and names.index.packages.isdisjoint(holders):
        written = written.rpartition(".")[0]  # The user wrote the definition's new full name.
    destination = _module_meant(names, written, target)
    if target.definition:
        moved = list(dict.fromkeys([word, *others]))
        DefinitionMove(draft, target.definition.file, moved, destination, keeps_export).plan()
        for each, name in zip(targets, [word, *others], strict=True):
            check_outside_users(draft, each.definition or target.definition, name)
    elif keeps_export:
        raise NotMechanicalError(f"{target.name} is a module, so nothing stays to import it back", EDIT_BY_HAND)
    else:
        is_package = destination in names.index.packages or any(f.is_package for f in names.files_of(destination))
        destination = f"{destination}.{word}" if is_package else destination
        relocate_module(draft, target.name, destination)
        check_module(draft, target.name)
    return str(Move(target.name, destination, others, keeps_export))


def plan_merge(draft: Draft, target: Target, written: str) -> str:
    if target.definition:
        raise NotMechanicalError(f"{target.name} is a {target.kind}, and only modules can be merged", EDIT_BY_HAND)
    source, destination = file_of(draft.names, target), _module_meant(draft.names, written, target)
    if not draft.names.files_of(destination):
        return plan_move(draft, target, written)
    ModuleMerge(draft, source, destination).plan()
    return str(Merge(target.name, destination))


def plan_local_rename(draft: Draft, target: Target, old: str, new: str) -> str:
    function = function_of(draft, target)
    if parameter_of(function, old):
        return plan_parameter_rename(draft, target, old, new)
    binder = local_binders(function, old)[0]
    if new == old:
        raise RlmError(f"The local {old} has that name already", CHOOSE_ANOTHER)
    rename_local(draft, binder, old, new)
    return str(RenameLocal(target.name, new, old))


def plan_extraction(draft: Draft, target: Target, asked: Extract) -> str:
    file, definition = file_of(draft.names, target), target.definition
    said_home, _, new = asked.new.rpartition(".")
    if said_home and file.path != draft.names.index.paths.get(said_home):
        raise RlmError(f"{asked.new} names a place too", "Extract it under a plain name, and then move it.")
    if definition and not definition.node.lineno <= asked.first_line <= definition.statement.node.end_lineno:
        raise RlmError(f"Line {asked.first_line} is not in {target.name}", "Count the lines from the top of the file.")
    extraction = Extraction(draft, file, asked.first_line, asked.last_line, new)
    if asked.is_a_part and extraction.takes_whole_body:
        lines = f"{asked.first_line}-{asked.last_line}"
        raise RlmError(f"Lines {lines} are all of the function", "Name only the lines that the request means.")
    extraction.plan()
    return str(replace(asked, target=file.path, new=new))


def plan_inlining(draft: Draft, target: Target, local: str) -> str:
    if local:
        inline_local(draft, local_binders(function_of(draft, target), local), local)
    elif target.definition:
        inline(draft, target.definition, target.name.rpartition(".")[2])
    else:
        raise RlmError(f"{target.name} is a module", f"Say `merge {target.name} into MODULE`.")
    return str(Inline(target.name, local))


def plan_import(draft: Draft, target: Target, module: str) -> str:
    file, wanted = file_of(draft.names, target), ImportedName(module)
    for part in module.split("."):
        _check_identifier(part)
    binders = file.top.binders.get(wanted.bound, [])
    for binder in (binder for binder in binders if not isinstance(binder.above, ast.Import) or binder.node.asname):
        draft.refuse(binder, f"{wanted.bound} is taken", "Leave out the import.")
    if not any(binder.node.name == module for binder in binders):
        draft.add_import(file, wanted)
    draft.checked = f"nothing else in the file is called {wanted.bound}"
    return str(AddImport(file.module, module))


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
