"""Moving a function, class or constant to another module."""

import ast
import builtins
import re
from collections.abc import Iterator
from dataclasses import replace

from rlm_cli.analysis.symbols import assigned_names
from rlm_cli.codemods.cutting import cut, paste, with_comments
from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.found_by_name import is_wrapped
from rlm_cli.codemods.indirect_uses import list_unresolved_uses
from rlm_cli.codemods.leftovers import list_leftovers
from rlm_cli.codemods.load_order import LoadOrder, is_only_for_types, runs_on_load
from rlm_cli.codemods.mentions import is_export, mentions
from rlm_cli.codemods.module_moves import stem_for
from rlm_cli.codemods.names import Names, OwnModule
from rlm_cli.codemods.parsed_file import DEFINITIONS, ParsedFile, ScopedNode
from rlm_cli.codemods.placement import location_uses
from rlm_cli.codemods.redirection import Redirector, Relocation, as_wanted, is_handed_on
from rlm_cli.codemods.required_imports import Need, Supplies, circular
from rlm_cli.editing.imports import (
    ImportEdits,
    ImportedName,
    module_span,
    package_of,
    spelled_from,
    whole_lines,
)
from rlm_cli.errors import RlmError
from rlm_cli.git.paths import is_test_code

_BY_HAND = "Move it by hand, and run `rlm fix`."
# What these give depends on the module that they are used in.
_OF_THE_MODULE = re.compile(r"__(?!class__|debug__|import__|qualname__|module__)\w+__|globals")


class DefinitionMove:
    def __init__(self, draft: Draft, source: ParsedFile, name: str, destination: str) -> None:
        self._draft, self._names, self._source, self._name = draft, draft.names, source, name
        names = draft.names
        path = names.program.paths.get(destination)
        if path is None:
            stem = stem_for(draft, destination, source.module)
            draft.created.add(path := f"{stem}/__init__.py" if names.is_module(destination) else f"{stem}.py")
        self._destination = names.file(path)
        self._destination.module = destination
        if not self._destination.source.text:
            self._destination.source.newline = source.source.newline
        self._imports, self._order = ImportEdits(draft), LoadOrder(names)
        self._statements = list(dict.fromkeys(binder.statement for binder in source.top.binders[name]))
        self._is_relative = imports_relatively(names, source)

    def run(self) -> None:
        draft, source, destination, name = self._draft, self._source, self._destination, self._name
        self._check()
        repointer = Redirector(draft, self._imports, Relocation(source.module, name, destination.module, name))
        repointer.code()
        self._keep_in_packages(repointer)
        taken, dropped = self._needs_of_the_moved()
        for alias in [*dropped, *destination.top.binders.get(name, [])]:
            self._order.remove(alias)
        needs = [*self._needs_of_importers(repointer), *self._needs_of_the_rest(repointer), *taken]
        at_top = Supplies(draft, self._imports, self._order).meet(needs)
        repointer.texts(is_still_bound=any(need.file is source for need in at_top))
        repointer.tidy()
        for alias in dropped:
            self._imports.replace(alias)
        self._follow_patches(at_top, {alias.imported.bound_as for alias in dropped})
        self._respell_inner_imports()
        self._imports.write()
        self._list_ties_to_the_source()
        list_unresolved_uses(draft, source.module, name)
        list_leftovers(draft, name, beside=[source.module.rpartition(".")[2]])
        paste(draft, destination, self._place_in_destination(), cut(draft, self._statements))

    def _check(self) -> None:
        draft, source, destination, name = self._draft, self._source, self._destination, self._name
        if destination is source:
            raise RlmError(f"{name} is in {source.module} already", "Name another module.")
        if destination.source.text.strip() and self._names.change.tree(self._names.side, destination.path) is None:
            raise RlmError(f"{destination.path} does not parse", "Correct it first.")
        if len(self._names.files_of(source.module)) > 1 or len(self._names.files_of(destination.module)) > 1:
            raise RlmError(f"A stub file describes {source.module} or {destination.module}", _BY_HAND)
        for statement in self._statements:
            is_plain = isinstance(statement.node, DEFINITIONS) or list(assigned_names(statement.node)) == [name]
            if statement.above is not source.tree or not is_plain or not whole_lines(statement):
                draft.refuse(statement, f"{name} is bound conditionally, or together with other names", _BY_HAND)
        for spot in source.spelled(name, ast.Global):
            if not self._is_moved(spot):
                draft.refuse(spot, f"{name} is reassigned through `global`", _BY_HAND)
        target = self._names.member(OwnModule(source.module), name)
        uses = (use for use in destination.spelled(name, ast.Name) if use.owner(name) is destination.top)
        is_in_use = name in destination.top.binders or any(uses)
        is_taken = is_in_use and self._names.member(OwnModule(destination.module), name) != target
        if is_taken or self._names.is_module(f"{destination.module}.{name}"):
            raise RlmError(f"{name} is taken in {destination.module}", "Rename one of the two first.")

    def _list_ties_to_the_source(self) -> None:
        draft, source = self._draft, self._source
        draft.carried_to = self._destination
        for spot, used in (*location_uses(self._names, source), *_evaluations(source)):
            if self._is_moved(spot):
                draft.leave(spot, f"{used} may depend on which module this is in, and that has changed")
        for statement in (statement for statement in self._statements if is_wrapped(draft, statement)):
            draft.leave(statement, f"a decorator may register this under the name {source.module}.{self._name}")

    def _is_moved(self, spot: ScopedNode) -> bool:
        return any(outer in self._statements for outer in spot.upwards())

    def _global_uses(self, name: str) -> list[ScopedNode]:
        uses = self._source.spelled(name, (ast.Name, ast.Global))
        return [use for use in uses if use.owner(name) is self._source.top]

    def _needs_of_the_moved(self) -> tuple[list[Need], list[ScopedNode]]:
        """What the destination must import, and the source's imports that nothing else needs."""
        source, needs, dropped = self._source, [], []
        for name in (name for name in source.spelling if name != self._name):
            everywhere = self._global_uses(name)
            if not (uses := tuple(use for use in everywhere if self._is_moved(use))):
                continue
            binders = source.top.binders.get(name, [])
            if _OF_THE_MODULE.fullmatch(name) and not binders:
                self._draft.refuse(uses[0], f"{self._name} uses {name}, which differs in another module", _BY_HAND)
            if source.spelled(name, ast.Global):
                self._draft.refuse(uses[0], f"{self._name} uses {name}, which `global` reassigns", _BY_HAND)
            for_types = bool(binders) and all(map(is_only_for_types, binders))
            is_import = all(
                isinstance(b.node, ast.alias) and (for_types or b.statement.above is source.tree) for b in binders
            )
            is_import &= (
                len({b.imported.target if b.imported.name else "" for b in binders}) < 2 if is_import else False
            )
            if binders and is_import:
                wanted = [as_wanted(binder) for binder in binders]
                dropped += (
                    binders if len(uses) == len(everywhere) and not is_handed_on(self._names, source, name) else []
                )
            elif binders or (not hasattr(builtins, name) and "*" in source.top.binders):
                wanted = [ImportedName(source.module, name, None, self._is_relative)]
            else:
                wanted = []
            if not self._unqualify(uses) and not self._is_there(name, uses[0], wanted):
                needs += [Need(self._destination, one, uses, is_for_types=for_types) for one in wanted]
        return [*self._future_needs(), *needs], dropped

    def _unqualify(self, uses: tuple[ScopedNode, ...]) -> bool:
        """In the destination, `destination.name` is just `name`. Says whether that is all that these uses were."""
        members = [
            use.parent for use in uses if use.parent and isinstance(use.above, ast.Attribute) and not use.fstring
        ]
        is_home = len(members) == len(uses) and self._names.referent(uses[0]) == OwnModule(self._destination.module)
        top = self._source.top
        if not is_home or not all(
            isinstance(m.node.ctx, ast.Load) and m.frame.owner(m.node.attr) is top for m in members
        ):
            return False
        for member in members:
            self._draft.replace(member, member.span, member.node.attr)
        return True

    def _is_there(self, name: str, use: ScopedNode, wanted: list[ImportedName]) -> bool:
        """Whether the destination has the name already. It must not have it for something else."""
        destination, names = self._destination, self._names
        binders = destination.top.binders.get(name, [])
        if not binders:
            if wanted and hasattr(builtins, name) and destination.spelled(name, ast.Name):
                self._draft.refuse(use, f"{name} would hide the builtin in {destination.module}", _BY_HAND)
            return False
        if names.bound(destination, destination.top, name) != names.bound(self._source, self._source.top, name):
            self._draft.refuse(
                use, f"{name} means something else in {destination.module}", "Rename one of the two first."
            )
        aliases = [binder for binder in binders if isinstance(binder.node, ast.alias)]
        if aliases and all(map(is_only_for_types, aliases)):
            return all(map(is_only_for_types, filter(self._is_moved, self._global_uses(name))))
        return all(one.name or one.alias or any(b.node.name == one.module for b in aliases) for one in wanted)

    def _future_needs(self) -> list[Need]:
        nodes = (node for statement in self._statements for node in ast.walk(statement.node))
        is_annotated = any(getattr(node, "annotation", None) or getattr(node, "returns", None) for node in nodes)
        features = [b for b in self._source.top.binders.get("annotations", []) if isinstance(b.node, ast.alias)]
        is_lacking = is_annotated and "annotations" not in self._destination.top.binders
        return [Need(self._destination, as_wanted(b), ()) for b in features if is_lacking]

    def _needs_of_importers(self, repointer: Redirector) -> Iterator[Need]:
        """Of the modules that import the name, those that the destination itself loads, and that must wait."""
        destination = self._destination.module
        for alias in (spot for spot in repointer.importers if runs_on_load(spot) and spot.file.module):
            file, item = alias.file, alias.imported
            if not (circle := self._order.circle(file.module, destination)):
                self._order.add(file.module, destination)
            elif (
                item.name != self._name
                or alias.statement.above is not file.tree
                or is_handed_on(self._names, file, item.bound_as)
            ):
                raise circular(circle, f"{file.module} imports {self._name}")
            else:
                self._imports.replace(alias)
                uses = tuple(
                    use for use in file.spelled(item.bound_as, ast.Name) if use.owner(item.bound_as) is file.top
                )
                yield Need(file, replace(as_wanted(alias), module=destination), uses)

    def _needs_of_the_rest(self, repointer: Redirector) -> list[Need]:
        source, name = self._source, self._name
        uses = tuple(use for use in self._global_uses(name) if not self._is_moved(use))
        listed = [text for text in source.strings if text.node.value == name and is_export(text)]
        wanted = ImportedName(self._destination.module, name, None, self._is_relative)
        if not uses and self._may_be_registered(repointer):
            return [Need(source, wanted, uses, is_exported=True)]
        need = Need(source, wanted, uses, is_exported=bool(listed) or (source.is_package and not name.startswith("_")))
        if need.is_exported and not any(map(runs_on_load, uses)) and self._would_circle():
            # The destination needs the source, which then cannot go on offering the name.
            need = replace(need, is_exported=False)
            for text in listed:
                self._unlist(text)
        return [need] if uses or need.is_exported else []

    def _may_be_registered(self, repointer: Redirector) -> bool:
        """Nothing but its decorator uses it, so loading the source must go on running that."""
        is_decorated = any(is_wrapped(self._draft, statement) for statement in self._statements)
        return is_decorated and all(
            is_test_code(spot.file.path) or not spot.file.module for spot in repointer.importers
        )

    def _would_circle(self) -> bool:
        source, destination = self._source.module, self._destination.module
        needs = self._needs_of_the_moved()[0]
        modules = (need.wanted.module for need in needs if need.is_urgent and not need.is_for_types)
        return any(self._order.circle(source, module) for module in (destination, *modules))

    def _unlist(self, text: ScopedNode) -> None:
        from rlm_cli.editing.concrete_syntax import without_text

        if not (text.parent and isinstance(text.above, ast.List | ast.Tuple)):
            self._draft.refuse(text, f"`__all__` lists {self._name} in a form that cannot be edited", _BY_HAND)
            return
        with self._draft.contained(text):
            span = text.parent.span
            self._draft.splice(self._source, span, without_text(self._source.source[span], self._name))

    def _keep_in_packages(self, repointer: Redirector) -> None:
        """A package that took the name by `import *` goes on offering it, though it never spells it."""
        source, name = self._source, self._name
        if self._names.program.module(source.path).exports(name):
            for file in self._names.mentioning(source.module.rpartition(".")[2]):
                for star in file.top.binders.get("*", []) if file.is_package and file is not self._destination else ():
                    if star.imported.module == source.module and name not in file.top.binders:
                        repointer.add_beside(star)

    def _follow_patches(self, at_top: list[Need], dropped: set[str]) -> None:
        """A test that patched a name in the source for the moved code's sake must now patch the destination."""
        source, destination = self._source.module, self._destination.module
        for name in dropped:
            repointer = Redirector(self._draft, self._imports, Relocation(source, name, destination, name))
            repointer.texts(is_patched_only=True)
            repointer.tidy()
        for name in {need.wanted.bound for need in at_top if need.file is self._destination} - dropped:
            for mention in (
                mentions(self._names, name)
                if f"{source}.{name}".encode() in b"".join(self._names.texts.values())
                else ()
            ):
                if mention.is_patched and mention.holder == OwnModule(source):
                    self._draft.leave_at(mention.file, mention.word.start, f"this patch no longer reaches {self._name}")

    def _respell_inner_imports(self) -> None:
        for statement in self._source.imports:
            if getattr(statement.node, "level", 0) and self._is_moved(statement):
                module = self._source.imports_in(statement.node)[0].module
                self._draft.splice(
                    self._source, module_span(statement), spelled_from(package_of(self._destination), module)
                )

    def _place_in_destination(self) -> int:
        """At the end, or else before the first statement that could need it while the module loads."""
        destination, name = self._destination, self._name
        uses = [s for s in destination.spelled(name, (ast.Name, ast.Attribute)) if not s.is_in_example]
        tops = [destination.spots[node] for node in destination.tree.body]
        main = [top for top in tops if isinstance(top.node, ast.If) and "__name__" in ast.unparse(top.node.test)]
        users = [top for top in tops if any(top in use.upwards() for use in uses)]
        urgent = [top for top in users if any(top in use.upwards() and runs_on_load(use) for use in uses)]
        needed = (
            binder
            for other, binders in destination.top.binders.items()
            for binder in binders
            if other != name and any(self._is_moved(use) and runs_on_load(use) for use in self._global_uses(other))
        )
        earliest = max((binder.span.end for binder in needed), default=0)
        if urgent and urgent[0].span.start < earliest:
            self._draft.refuse(urgent[0], f"{destination.module} uses {name} before it has what {name} needs", _BY_HAND)
        later = [top for top in tops if (top in users or top in main) and top.span.start >= earliest]
        return with_comments(later[0]).start if later else len(destination.source.text)


def _evaluations(file: ParsedFile) -> Iterator[tuple[ScopedNode, str]]:
    """Calls that run text with the module's own globals."""
    for name in ("eval", "exec"):
        calls = (spot for spot in file.spelled(name, ast.Name) if getattr(spot.above, "func", None) is spot.node)
        yield from ((spot, name) for spot in calls if len(spot.above.args) == 1)


def imports_relatively(names: Names, file: ParsedFile) -> bool:
    """As the file does, or if it imports nothing of the project, as most of its package does."""
    own = [
        item
        for spot in file.imports
        if not spot.is_in_example
        for item in file.imports_in(spot.node)
        if names.is_module(item.top)
    ]
    if own:
        return any(item.relative for item in own)
    top = file.module.partition(".")[0]
    texts = [names.texts.get(path, b"") for module, path in names.program.paths.items() if module.startswith(f"{top}.")]
    return sum(text.count(b"\nfrom .") - text.count(f"\nfrom {top}".encode()) for text in texts) > 0
