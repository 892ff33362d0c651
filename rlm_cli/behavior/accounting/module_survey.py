"""Accounts for the edits to what a module does when it is imported, besides defining its symbols."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence

from rlm_cli.analysis.bindings import builds_exports, is_for_type_checkers
from rlm_cli.analysis.computed_names import OWN_CLASS_OR_INSTANCE, imports_by_name, may_be_looked_up
from rlm_cli.analysis.meanings import Origin
from rlm_cli.analysis.mentions import everywhere
from rlm_cli.analysis.module_listers import listings_of
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.scopes import assigned_in, free_names
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import IMPORTS, tokens
from rlm_cli.behavior.accounting.account import Account, Entry, Inert
from rlm_cli.behavior.accounting.effects import Effect, effect_of, only_chooses_an_import, only_fills_variables
from rlm_cli.behavior.accounting.import_order import Numbered, import_difference, new_circular_import, numbered
from rlm_cli.behavior.accounting.import_steps import Step, StepKind, is_main_guard, outside_functions, steps_of
from rlm_cli.behavior.proof.fragments import are_statements_equal

# The CPU time for proving one statement.
_SECONDS = 1
# This is how a module becomes the `self` of a class's methods.
_SETS_A_CLASS = re.compile(rb"__class__ *=(?!=)")


class ModuleSurvey:
    def __init__(self, base: Program, head: Program, account: Account) -> None:
        self._base, self._head, self._account = base, head, account
        self._sides, self._change = (base, head), head.change

    def survey(self, module: Entry) -> None:
        if not module.pair:
            self._survey_one_sided(module)
            return
        before, after = module.pair
        paths = before.path, after.path
        for place in imports_by_name(self._head, before.module) if before.module != after.module else ():
            self._account.give_up(module, f"it was renamed, and {place.holder.name} may import it by its old name")
        trees = [self._base.module(before.path).tree, self._head.module(after.path).tree]
        old, new = numbered(steps_of(self._base, before.path)), numbered(steps_of(self._head, after.path))
        if list(old) == list(new) and outside_functions(trees[0]) == outside_functions(trees[1]):
            return
        self._account.imported.setdefault(module, [])
        explained = self._survey_statements(module, old, new) | self._reported_as_one_sided()
        self._survey_bindings(module, old, new)
        self._survey_exports(module, paths)
        if failure := new_circular_import(self._sides, paths):
            self._account.give_up(module, failure)
        if difference := import_difference(self._sides, paths, explained):
            self._account.imported[module] = difference.modules
            (self._account.doubt if difference.shows_in_variables else self._account.give_up)(module, difference.reason)
        if module not in self._account.edited:
            for kind in _inert_edits(trees, old, new):
                self._account.excuse(after.path, kind)

    def _survey_one_sided(self, module: Entry) -> None:
        if reason := next(self._unseen_uses(module), None):
            self._account.give_up(module, f"it is {'gone' if module.old else 'new'}, and {reason}")
        else:
            self._account.excuse(module.symbol.path, Inert.DEFINITION)

    def _unseen_uses(self, module: Entry) -> Iterator[str]:
        """How a new or deleted module may matter even if no code imports it, since a framework may find it."""
        program, path, name = self._base if module.old else self._head, module.symbol.path, module.symbol.module
        explained = self._reported_as_one_sided() | self._steps_in_changed_files(program.other_side).keys()
        for step in (step for step in steps_of(program, path) if step.key not in explained):
            is_a_statement = step.kind is StepKind.STATEMENT
            has_an_effect = effect_of(program, step) >= (Effect.WRITES if is_a_statement else Effect.REGISTERS)
            if has_an_effect and not (is_a_statement and _fills_only_its_own(program, step)):
                yield f"{step.description} may have an effect"
        if module.old:
            yield from (f"{place.holder.name} may import it by name" for place in imports_by_name(program, name))
        for place in listings_of(program, name.rpartition(".")[0]) if "." in name else ():
            yield f"{place.holder.name} lists the modules of its package"

    def _survey_statements(self, module: Entry, old: Numbered, new: Numbered) -> set[Hashable]:
        """Surveys the statements that define nothing, and were written or deleted. Returns their keys."""
        edited = [
            (program, step)
            for program, own, other in ((self._base, old, new), (self._head, new, old))
            for key, step in own.items()
            if step.kind is StepKind.STATEMENT and key not in other and not self._has_moved(module, step)
        ]
        if self._are_respelled(module, old, new, [step for _, step in edited]):
            self._account.excuse(module.symbol.path, Inert.STATEMENT)
            return {step.key for _, step in edited}
        for program, step in edited:
            reason = f"{step.description} runs when it is imported, and changed"
            is_answerable = only_fills_variables(program, step) or only_chooses_an_import(program, step)
            (self._account.doubt if is_answerable else self._account.give_up)(module, reason)
            for symbol in _variables_in(program, step):
                if (entry := Entry.of(program, symbol)).pair:
                    self._account.doubt(entry, "statements that use it when its module is imported changed")
        return {step.key for _, step in edited}

    def _are_respelled(self, module: Entry, old: Numbered, new: Numbered, edited: list[Step]) -> bool:
        """Whether each edited statement stands where an old one did, and is proved to do the same."""
        if not edited or not module.pair or any(step.symbol.qualname for step in edited):
            return False
        before, after = (
            [None if step in edited else key for key, step in own.items() if key in other or step in edited]
            for own, other in ((old, new), (new, old))
        )
        olds, news = ([step for step in own.values() if step in edited] for own in (old, new))
        return before == after and all(
            _sees_the_same(was, now, self._head)
            and are_statements_equal(self._sides, module.pair, was.node, now.node, _SECONDS)
            for was, now in zip(olds, news, strict=True)
        )

    def _has_moved(self, module: Entry, step: Step) -> bool:
        """Whether a statement only moved to another changed file. A script's main block would not run there."""
        before, after = (self._steps_in_changed_files(program)[step.key] for program in self._sides)
        return before == after and module.symbol.path in self._change.by_new_path and not is_main_guard(step.node)

    def _survey_bindings(self, module: Entry, old: Numbered, new: Numbered) -> None:
        """Surveys the steps that changed places with an assignment to a name that they read."""
        for before, after in ((step, new[key]) for key, step in old.items() if key in new):
            if names := sorted(name for name, times in before.sees.items() if after.sees.get(name, times) != times):
                reason = (
                    f"it reads {names[0]} while the module is imported, and another definition of that now comes first"
                )
                if after.kind is StepKind.DEFINITION:
                    self._account.doubt(Entry(before.symbol, after.symbol), reason)
                else:
                    self._account.give_up(module, f"{after.description}: {reason}")

    def _survey_exports(self, module: Entry, paths: tuple[str, str]) -> None:
        """Surveys `__all__` as a value. If it is written out, `StaleReaders` follows what `import *` gives."""
        modules = [program.module(path) for program, path in zip(self._sides, paths, strict=True)]
        words = self._change.renamed_words
        renamed = words | {f"={old!r}": f"={new!r}" for old, new in words.items()}
        before, after = (list(tokens(each.export_statements)) for each in modules)
        if [renamed.get(word, word) for word in before] == after:
            return
        for place in everywhere(self._head, "__all__"):
            target = getattr(place.node, "value", None)
            meaning = place.meaning_of(target) if isinstance(target, ast.expr) else None
            if meaning and meaning.origin is Origin.MODULE:
                is_of_this = meaning.name == modules[1].name
            elif target == "__all__":
                is_of_this = may_be_looked_up(place)
            elif isinstance(target, ast.expr) and ast.unparse(target) in OWN_CLASS_OR_INSTANCE:
                is_of_this = place.path == paths[1] or bool(_SETS_A_CLASS.search(self._head.texts[paths[1]]))
            else:
                is_of_this = place.path == paths[1] or bool(target)
            if is_of_this and place.statement and not builds_exports(place.statement):
                self._account.give_up(module, f"its __all__ changed, and {place.holder.name} may read that")
                self._account.observers.setdefault(module, []).append(place.holder)
        if any(each.computes_exports for each in modules) and self._is_starred(paths[1]):
            self._account.give_up(module, "its __all__ is computed and changed, and `import *` depends on that")

    def _is_starred(self, path: str) -> bool:
        head = self._head
        importers = filter(head.index.has_star_import, head.product)
        stars = ((item, other) for other in importers for item in head.module(other).imports.get("*", ()))
        return any(head.path_of(item.module, other) == path for item, other in stars)

    def _reported_as_one_sided(self) -> set[Hashable]:
        entries = (entry for entry in self._account.unanswerable if not entry.pair)
        return {(self._head if entry.new else self._base).key(entry.symbol) for entry in entries}

    def _steps_in_changed_files(self, program: Program) -> Counter[Hashable]:
        files = (file for file in self._change.python_files if file.path.endswith(".py"))
        paths = (file.old_path if program.is_base else file.new_path for file in files)
        keys = (step.key for path in paths if path in program.product for step in steps_of(program, path))
        return program.once("steps in changed files", lambda: Counter(keys))


def _sees_the_same(old: Step, new: Step, head: Program) -> bool:
    """Whether both load the same modules, and the new one finds each name bound as before, or else for good."""
    bindings = head.module(new.symbol.path).bindings
    loads_the_same = [item.target for item in old.imports] == [item.target for item in new.imports]
    return loads_the_same and all(times == old.sees.get(name, bindings[name]) for name, times in new.sees.items())


def _variables_in(program: Program, step: Step) -> Iterator[Symbol]:
    for name in (*free_names(step.node), *assigned_in([step.node])):
        if variable := program.resolve(step.symbol.path, name).own_variable:
            yield variable


def _fills_only_its_own(program: Program, step: Step) -> bool:
    is_own = all(symbol.path == step.symbol.path for symbol in _variables_in(program, step))
    return is_own and effect_of(program, step) is Effect.WRITES


def _inert_edits(trees: list[ast.Module], old: Numbered, new: Numbered) -> Iterator[Inert]:
    """The kinds of edit in a module whose import was found to do the same."""

    def differ(is_wanted: Callable[[ast.stmt], object]) -> bool:
        before, after = ([n for n in ast.walk(tree) if isinstance(n, ast.stmt) and is_wanted(n)] for tree in trees)
        return list(tokens(before)) != list(tokens(after))

    yield from [Inert.IMPORT] * differ(lambda node: isinstance(node, IMPORTS))
    yield from [Inert.EXPORTS] * differ(builds_exports)
    yield from [Inert.UNRUN] * differ(is_for_type_checkers)
    before, after = ([tuple(outside_functions(node)) for node in tree.body] for tree in trees)
    orders = (before, after), (list(old), list(new))
    yield from [Inert.ORDER] * any(_shared(a, b) != _shared(b, a) for a, b in orders)


def _shared(items: Sequence[Hashable], others: Sequence[Hashable]) -> list[Hashable]:
    return list(filter(set(others).__contains__, items))
