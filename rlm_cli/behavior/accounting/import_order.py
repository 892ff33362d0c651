"""Compares what importing a module does on the two sides, with all the repository's modules that it loads.

Suppose that `app.py` turns `import routes, admin` into `import admin, routes`. Each side is unrolled into one list of
steps, as Python would run them, and the steps without an effect are dropped. If both modules only define functions, the
lists are empty and the edit is inert. If both fill a table of the project, importing both versions can tell. If both
hand views to a web framework, nothing can tell, and the module is unchecked.
"""

import ast
from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from rlm_cli.analysis.imports import Import
from rlm_cli.analysis.mentions import everywhere
from rlm_cli.analysis.module_names import is_part_of
from rlm_cli.analysis.program import Program, computed_once
from rlm_cli.analysis.scopes import assigned_in
from rlm_cli.behavior.accounting.effects import Effect, effect_of
from rlm_cli.behavior.accounting.import_steps import Step, StepKind, steps_of

# A step's key, and how many steps with that key came before it.
Key = tuple[Hashable, int]
Numbered = dict[Key, Step]


class _Acting(NamedTuple):
    """A step that has an effect."""

    effect: Effect
    step: Step


_Effects = dict[Key, _Acting]


@dataclass(frozen=True)
class ImportDifference:
    reason: str
    # Whether comparing the variables of `modules` after both imports shows all of it.
    shows_in_variables: bool
    modules: list[str]


def numbered(steps: Collection[Step]) -> Numbered:
    """Gives each step a key of its own. An import counts only the first time, since it runs only once."""
    seen: Counter[Hashable] = Counter()
    found: Numbered = {}
    for step in steps:
        found.setdefault((step.key, seen[step.key]), step)
        seen[step.key] += step.kind is not StepKind.IMPORT
    return found


def import_difference(
    sides: tuple[Program, Program], paths: tuple[str, str], explained: Collection[Hashable]
) -> ImportDifference | None:
    """How importing a module differs, if it does. The steps in `explained` are already reported as added or removed."""
    own = [numbered(steps_of(*side)) for side in zip(sides, paths, strict=True)]
    acting = [_with_effects(program, steps, _differing(own)) for program, steps in zip(sides, own, strict=True)]
    imports = [_imports_of_own_modules(program, steps) for program, steps in zip(sides, own, strict=True)]
    # Following the imports is costly, and needless if the module's own steps already agree.
    is_alike = list(acting[0]) == list(acting[1]) and imports[0] == imports[1]
    if is_alike and not _moves_past_an_import(own, acting) and not _drops_a_submodule(own):
        return None
    loads = [_first_import(program, path) for program, path in zip(sides, paths, strict=True)]
    whole = [numbered(load.steps) for load in loads]
    old, new = (_with_effects(program, steps, _differing(whole)) for program, steps in zip(sides, whole, strict=True))
    differences = [*_one_sided(old, new, whole, explained), *_crossings(old, new)]
    differences += [(Effect.ANYTHING, reason) for reason in _lost_submodules(sides, loads)]
    effect, reason = max(differences, key=lambda difference: difference[0], default=(Effect.NONE, ""))
    if effect < Effect.WRITES:
        return None
    modules = [*loads[1].paths, *filter(None, map(sides[0].change.new_path, loads[0].paths))]
    return ImportDifference(reason, effect is Effect.WRITES, list(dict.fromkeys(modules)))


def new_circular_import(sides: tuple[Program, Program], paths: tuple[str, str]) -> str:
    """Why a new circle of imports may fail, or empty. It may work from one end only, so each new end is tried."""
    base, head = sides
    known = {step.key for step in steps_of(base, paths[0])}
    added = (item for step in steps_of(head, paths[1]) if step.key not in known for item in step.imports)
    ends = (head.path_of(name, paths[1]) for item in added for name in (item.module, item.target))
    for first in dict.fromkeys(filter(None, ends)):
        old_path = head.change.old_path(first)
        if (failure := _first_import(head, first).failure) and not (old_path and _first_import(base, old_path).failure):
            return f"if {head.module(first).name} is imported first, {failure}"
    return ""


def loads_nothing_new(program: Program, importer: str, item: Import) -> bool:
    """Whether an import inside a function does no more than look up a name, once its own module has been imported."""
    if (source := program.path_of(item.module, importer)) is None:
        return False
    done, asked = (_first_import(program, path) for path in (importer, source))
    new = (step for step in asked.steps if step.symbol.path not in done.paths)
    # A library may not be installed.
    return all(effect_of(program, step) <= (Effect.NONE if step.imports else Effect.READS) for step in new)


@computed_once
def _first_import(program: Program, path: str) -> "_FirstImport":
    return _FirstImport(program, path)


class _FirstImport:
    """The steps that a fresh process takes to import one module, with those of the modules that it loads."""

    def __init__(self, program: Program, path: str) -> None:
        self._program = program
        self.steps: list[Step] = []
        self.paths: dict[str, None] = {}
        # Every module that is asked for, also outside the repository.
        self.names: set[str] = set()
        # For each module that has started and not finished, the names that it has yet to bind.
        self._unbound: dict[str, set[str]] = {}
        self.failure = ""
        pending: list[Iterator[Step | str]] = [iter([*self._files(program.module(path).name, path), path])]
        while pending:
            item = next(pending[-1], None)
            if item is None:
                pending.pop()
            elif isinstance(item, Step):
                self.steps.append(item)
            elif item not in self.paths:
                self.paths[item] = None
                pending.append(self._work_of(item))

    def _work_of(self, path: str) -> Iterator[Step | str]:
        """A module's steps, each after the paths of the files that it loads."""
        program = self._program
        unbound = self._unbound[path] = set(program.module(path).always_bound)
        for step in steps_of(program, path):
            for item in step.imports:
                yield from self._files(item.target, path)
                is_missing = item.name in self._unbound.get(program.path_of(item.module, path) or "", ())
                if is_missing and step.kind is StepKind.IMPORT and not program.path_of(item.target, path):
                    self.failure = f"{step.symbol.name} imports {item.target} before that is defined"
            yield step
            is_defined = step.kind is StepKind.DEFINITION
            unbound -= {step.symbol.qualname} if is_defined else {*assigned_in([step.node])}
        del self._unbound[path]

    def _files(self, dotted: str, importer: str) -> Iterator[str]:
        """The files that an import loads: the packages, then the module."""
        parts = dotted.split(".")
        for name in (".".join(parts[:end]) for end in range(1, len(parts) + 1)):
            self.names.add(name)
            yield from filter(None, [self._program.path_of(name, importer)])


def _differing(sides: list[Numbered]) -> set[Key]:
    """The keys between the first difference and the last. Classifying only those keeps a large package cheap."""
    old, new = (list(steps) for steps in sides)
    while old and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    differences = (index for index, (was, now) in enumerate(zip(old, new, strict=False)) if was != now)
    start = next(differences, min(len(old), len(new)))
    return {*old[start:], *new[start:]}


def _with_effects(program: Program, steps: Numbered, among: set[Key]) -> _Effects:
    effects = ((key, effect_of(program, step), step) for key, step in steps.items() if key in among)
    return {key: _Acting(effect, step) for key, effect, step in effects if effect}


def _imports_of_own_modules(program: Program, steps: Numbered) -> list[Hashable]:
    def is_own(item: Import, step: Step) -> bool:
        return bool(program.path_of(item.top, step.symbol.path)) or item.top in program.index.packages

    return [key for key, step in steps.items() if any(is_own(item, step) for item in step.imports)]


def _moves_past_an_import(own: list[Numbered], acting: list[_Effects]) -> bool:
    shared = own[0].keys() & own[1].keys()
    old, new = (
        [key for key, step in steps.items() if key in shared and (key in effects or step.imports)]
        for steps, effects in zip(own, acting, strict=True)
    )
    return [old.index(key) for key in acting[0] if key in old] != [new.index(key) for key in acting[1] if key in new]


def _drops_a_submodule(own: list[Numbered]) -> bool:
    return any("." in item.module for key, step in own[0].items() if key not in own[1] for item in step.imports)


def _one_sided(
    old: _Effects, new: _Effects, whole: list[Numbered], explained: Collection[Hashable]
) -> Iterator[tuple[Effect, str]]:
    for steps, others, when in ((old, whole[1], "before"), (new, whole[0], "after")):
        for effect, step in (found for key, found in steps.items() if key not in others):
            if step.key not in explained or effect is Effect.WRITES:
                yield effect, f"{step.description} happens on import only {when} the change"


def _crossings(old: _Effects, new: _Effects) -> Iterator[tuple[Effect, str]]:
    """Pairs of steps that changed places, each with how much that may matter."""
    places = {key: place for place, key in enumerate(new)}
    shared = [(places[key], max(effect, new[key].effect), step) for key, (effect, step) in old.items() if key in new]
    # For each effect, the step that used to come earlier and now comes latest.
    latest: dict[Effect, tuple[int, Step]] = {}
    for place, effect, step in shared:
        for other_effect, (other_place, other) in latest.items():
            if other_place > place:
                lesser, greater = sorted((effect, other_effect))
                # A library's registry is not what the project's statements read or write.
                matters = min(lesser, Effect.WRITES) if lesser < greater == Effect.REGISTERS else greater
                yield matters, f"{step.description} now comes before {other.description}"
        if place > latest.get(effect, (-1,))[0]:
            latest[effect] = place, step


def _lost_submodules(sides: tuple[Program, Program], loads: list[_FirstImport]) -> Iterator[str]:
    """Finds code that uses `xml.dom` as an attribute of `xml`, which works only while something else imports it."""
    head = sides[1]
    imported = (item for step in loads[0].steps for item in step.imports)
    modules = {item.target if sides[0].path_of(item.target, "") else item.module for item in imported}
    for name in sorted(name for name in modules - loads[1].names - {"os.path"} if "." in name):
        for place in everywhere(head, name.rpartition(".")[2]):
            meaning = place.meaning_of(place.node) if isinstance(place.node, ast.Attribute) else None
            if meaning and meaning.name == name:
                own = head.index.imports(place.path)
                if not any(is_part_of(item.target, name) for item in own):
                    yield f"it no longer imports {name}, which {place.holder.name} uses without importing it"
