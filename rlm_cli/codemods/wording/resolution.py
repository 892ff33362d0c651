"""Turns a step into operations, by looking its names up in the project as the earlier steps have left it."""

import ast
from dataclasses import replace

from rlm_cli.analysis.symbols import SymbolKind
from rlm_cli.analysis.syntax import DEFINITIONS
from rlm_cli.codemods import operations as ops
from rlm_cli.codemods.names import Names
from rlm_cli.codemods.parameter_renames import parameter_of
from rlm_cli.codemods.targets import Target, best_of, candidates, find_target, lies_in, modules_named
from rlm_cli.codemods.wording.phrases import FILES, KINDS, Phrase
from rlm_cli.codemods.wording.steps import Step
from rlm_cli.errors import RlmError
from rlm_cli.git.paths import is_test_code
from rlm_cli.results import some_of

_NAME_IT = "Give its name as the code spells it."


def operations_of(step: Step, names: Names) -> list[ops.Operation]:
    """Raises NotMechanicalError if the words turn out not to be names, and RlmError if a name is wrong."""
    operation = step.operation
    if local := _as_of_a_local(step, names):
        return [local]
    found = [each for subject in step.subjects for each in _targets(step, subject, names)]
    _check_other_words(step, names, found[0])
    definition = find_target(names, found[0], None).definition if step.has_no_value else None
    if definition and not isinstance(definition.node, DEFINITIONS):
        raise ops.NotMechanicalError(f"This may be about the value of {found[0]}", "To change its name, say `rename`.")
    if isinstance(operation, ops.Move | ops.Merge):
        assert step.destination
        operation = replace(operation, new=_destination(step.destination, names, found[0]))
    if isinstance(operation, ops.Move):
        return _grouped(operation, found, names)
    made = [replace(operation, target=name) for name in found]
    if isinstance(operation, ops.Rename):
        return [replace(each, new=operation.new.replace("{}", each.target.rpartition(".")[2])) for each in made]
    return made


def _path_of(names: Names, target: Target) -> str:
    return target.definition.file.path if target.definition else names.index.paths.get(target.name, target.name)


def _found(subject: Phrase, names: Names) -> list[Target]:
    """What a phrase may mean. Its place may leave out parts, and its words may be those of a class's name."""
    if exact := candidates(names, subject.dotted):
        return best_of(names, exact, subject.dotted, subject.kind)
    spellings = [subject.name, *[subject.name.title().replace("_", "")] * (not subject.is_code and "_" in subject.name)]
    found = []
    for target in (target for name in spellings for target in candidates(names, name)):
        qualified = target.name.removeprefix(target.definition.file.module) if target.definition else ""
        is_there = lies_in(_path_of(names, target).removesuffix(".py") + qualified, subject.place)
        found += [target] if is_there else []
    return best_of(names, found, subject.name, subject.kind)


def _targets(step: Step, subject: Phrase, names: Names) -> list[str]:
    if subject.is_selection:
        return _selected(subject, names)
    found = _found(subject, names)
    shipped = [target for target in found if not is_test_code(_path_of(names, target))]
    if len(found) > 1 and len(shipped) == 1 and step.subjects[0].kind in FILES:
        return [shipped[0].name]
    if len(found) > 1 and not candidates(names, subject.dotted):
        listed = some_of(sorted(target.name for target in found), 8)
        raise RlmError(f"{subject.name} is ambiguous: it could be {listed}", "Give its full name.")
    if found:
        # A name as it was written lets the project that the user is in settle a tie.
        return [subject.dotted if candidates(names, subject.dotted) else found[0].name]
    is_literal = subject.is_code or (step.is_literal and not subject.has_article and subject.name not in KINDS)
    try:
        return [find_target(names, subject.dotted, subject.kind).name]
    except RlmError as error:
        raise (error if is_literal else ops.NotMechanicalError(error.cause, error.cure)) from None


def _as_of_a_local(step: Step, names: Names) -> ops.Operation | None:
    """`rename goods in total to net` is about a local, if what it is said to be in is a function that has one."""
    operation, subject = step.operation, step.subjects[0]
    outer, _, word = subject.dotted.rpartition(".")
    is_possible = isinstance(operation, ops.Rename) or (isinstance(operation, ops.Inline) and not operation.local)
    if not (is_possible and outer) or subject.is_selection or candidates(names, subject.dotted):
        return None
    place, _, name = outer.rpartition(".")
    holders = [each for each in _found(Phrase(name, place=place, is_code=True), names) if each.definition]
    if len(holders) != 1 or holders[0].kind not in (SymbolKind.FUNCTION, SymbolKind.METHOD):
        return None
    if isinstance(operation, ops.Inline):
        return ops.Inline(holders[0].name, word)
    assert isinstance(operation, ops.Rename) and holders[0].definition
    kind = ops.RenameParameter if parameter_of(holders[0].definition, word) else ops.RenameLocal
    return kind(holders[0].name, operation.new, word)


def _modules_in(place: str, names: Names) -> list[str]:
    """The modules and packages that a place may mean. Tests are meant only where nothing else is."""
    found = modules_named(names, place)
    paths = {name: names.index.paths.get(name, f"{name.replace('.', '/')}/") for name in found}
    return [name for name in found if not is_test_code(paths[name])] or found


def _one_module(place: str, names: Names) -> str:
    found = _modules_in(place, names)
    if not found:
        raise ops.NotMechanicalError(f"There is no module or package named {place}", _NAME_IT)
    if len(found) > 1:
        raise RlmError(f"{place} is ambiguous: it could be {some_of(found, 8)}", "Give its full name.")
    return found[0]


def _selected(selection: Phrase, names: Names) -> list[str]:
    if not selection.place:
        raise ops.NotMechanicalError(f"The request does not say where each {selection.kind} is", "Name the module.")
    home, found = _one_module(selection.place, names), []
    for module in sorted(module for module in names.index.paths if home in (module, module.rpartition(".")[0])):
        for node in names.file(names.index.paths[module]).tree.body:
            if (name := _name_if(selection.kind, node)) and selection.name.lower() in name.lower():
                found.append(f"{module}.{name}")
            elif name and selection.name.lower() in _said_about(node).lower():
                doubt = f"Only a model can tell whether {name} counts as a {selection.name} {selection.kind}"
                raise ops.NotMechanicalError(doubt, "List the names.")
    if not found:
        what = f"{selection.name} {selection.kind}".strip()
        raise ops.NotMechanicalError(f"No top-level name in {home} says that it is a {what}", "List the names.")
    return list(dict.fromkeys(found))


def _said_about(node: ast.stmt) -> str:
    """What, beside its name, tells a reader the subject of a definition: its docstring and its parameters."""
    if not isinstance(node, DEFINITIONS):
        return ""
    return f"{ast.get_docstring(node) or ''} {'' if isinstance(node, ast.ClassDef) else ast.unparse(node.args)}"


def _name_if(kind: str | None, node: ast.stmt) -> str:
    """The name that a statement defines, if it is of this kind."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return node.name if kind == "function" and not node.name.endswith("__") else ""
    if isinstance(node, ast.ClassDef):
        endings = {"class": ("",), "warning": ("Warning",), "exception": ("Error", "Exception")}.get(kind or "", ())
        return node.name if any(name.endswith(endings) for name in (node.name, *map(ast.unparse, node.bases))) else ""
    name = ast.unparse(node).partition("=")[0].partition(":")[0].strip()
    return name if kind == "constant" and isinstance(node, ast.Assign | ast.AnnAssign) and name.isupper() else ""


def _home_of(target: str, names: Names) -> str:
    """The package around a target, or nothing if that cannot be told yet."""
    found = best_of(names, candidates(names, target), target, None)
    if len(found) != 1:
        return ""
    return found[0].definition.file.package if found[0].definition else found[0].name.rpartition(".")[0]


def _destination(phrase: Phrase, names: Names, target: str) -> str:
    """The module's full name if it can be told here, and otherwise the name as it was written."""
    home = _home_of(target, names)
    if not phrase.is_new and (found := _nearest(_modules_in(phrase.dotted, names), home)):
        return phrase.dotted if names.is_module(phrase.dotted) or found[1:] else found[0]
    if not phrase.place:
        return f"{home}.{phrase.name}".lstrip(".") if phrase.is_new and "." not in phrase.name else phrase.name
    places = _modules_in(phrase.place, names)
    places = _nearest([place for place in places if place in names.index.packages] or places, home)
    outer = places[0] if len(places) == 1 else _one_module(phrase.place, names)
    is_package = outer in names.index.packages or any(file.is_package for file in names.files_of(outer))
    if not (is_package or phrase.is_new):
        raise ops.NotMechanicalError(f"There is no module named {phrase.dotted}", _NAME_IT)
    return f"{outer if is_package else outer.rpartition('.')[0]}.{phrase.name}".lstrip(".")


def _nearest(modules: list[str], package: str) -> list[str]:
    """Of modules with one name, those in the target's own package are meant, or else those under its top package."""
    beside = [module for module in modules if module.rpartition(".")[0] == package]
    return beside or [module for module in modules if module.partition(".")[0] == package.partition(".")[0]] or modules


def _grouped(move: ops.Move, found: list[str], names: Names) -> list[ops.Operation]:
    """One move for the definitions of each module, so that those which use each other go together."""
    groups: dict[str, list[str]] = {}
    for name in found:
        target = find_target(names, name, move.kind) if found[1:] else None
        is_top_level = target and target.definition and target.definition.frame is target.definition.file.top
        home = target.name.rpartition(".")[0] if target and is_top_level else f" {name}"
        groups.setdefault(home, []).append(target.name if target else name)
    return [
        replace(move, target=first, others=tuple(other.rpartition(".")[2] for other in others))
        for home, (first, *others) in groups.items()
        if home != move.new or len(groups) == 1
    ]


def _check_other_words(step: Step, names: Names, target: str) -> None:
    """A word in `update the cart imports` was taken for a module's name. If it is none, it may ask for anything."""
    found = best_of(names, candidates(names, target), target, None) if step.imported or step.sources else []
    homes = {each.definition.file.module for each in found if each.definition}
    for word in (word for word in step.sources if homes.isdisjoint(_modules_in(word, names))):
        raise ops.NotMechanicalError(f"{target} is not defined in {word}", "Leave out that part.")
    spelled = [word for each in found if each.definition for word in each.definition.file.spelling]
    unknown = [word for word in step.imported if not any(word in name.split("_") or word == name for name in spelled)]
    for word in (*step.modules, *unknown):
        if not _modules_in(word, names) and not _modules_in(word.lower(), names):
            raise ops.NotMechanicalError(f'Only a model can tell what "{word}" asks for', "Leave out that part.")
