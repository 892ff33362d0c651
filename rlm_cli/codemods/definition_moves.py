"""Moves functions, classes and constants from one module to another.

Three kinds of code then need imports: the moved code needs what it used in the source, the rest of the source may need
the moved name, and so do its importers. They are planned together, since together they must not close a cycle.
"""

import ast
import builtins
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rlm_cli.analysis.scopes import annotations_in
from rlm_cli.analysis.symbols import assigned_names
from rlm_cli.analysis.syntax import DEFINITIONS
from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.found_by_name import is_wrapped
from rlm_cli.codemods.indirect_uses import list_unresolved_uses
from rlm_cli.codemods.leftovers import list_leftovers
from rlm_cli.codemods.mentions import mentions
from rlm_cli.codemods.module_moves import check_hides_nothing, stem_for
from rlm_cli.codemods.names import OwnModule
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode
from rlm_cli.codemods.placement import location_uses
from rlm_cli.codemods.redirection import Redirector, Relocation, enlist, imported_name, is_handed_on, unlist
from rlm_cli.codemods.required_imports import (
    LoadOrder,
    RequiredImport,
    add_required_imports,
    are_plain_imports,
    cycle_error,
    future_annotations,
    imports_relatively,
    is_only_for_types,
    runs_on_load,
)
from rlm_cli.editing.imports import ImportedName, module_span, relative_name
from rlm_cli.editing.source import Span
from rlm_cli.editing.statements import cut, paste, whole_lines, with_comments
from rlm_cli.errors import RlmError
from rlm_cli.git.paths import is_test_code
from rlm_cli.results import some_of

_BY_HAND = "Move it by hand, and run `rlm fix`."
_RENAME_FIRST = "Rename one of the two first."
# What these give depends on the module that they are used in.
_OF_THE_MODULE = re.compile(r"__(?!class__|debug__|import__|qualname__|module__)\w+__|globals")


class DefinitionMove:
    def __init__(
        self, draft: Draft, source: ParsedFile, moved: list[str], destination: str, keeps_export: bool = False
    ) -> None:
        self._keeps_export = keeps_export
        self._draft, self._names, self._source, self._moved = draft, draft.names, source, moved
        names = draft.names
        path = names.index.paths.get(destination)
        if path is None:
            # `from .fee import fee` in the package gives the name back to what moved.
            if not names.is_module(destination) and destination.rpartition(".")[2] not in moved:
                check_hides_nothing(names, destination)
            stem = stem_for(draft, destination, source.module)
            draft.created.add(path := f"{stem}/__init__.py" if names.is_module(destination) else f"{stem}.py")
        self._destination = names.file(path)
        self._destination.module = destination
        if not self._destination.source.text:
            self._destination.source.newline = source.source.newline
        self._order = LoadOrder(names)
        holders = {binder.statement for name in moved for binder in source.top.binders[name]}
        self._statements = sorted(holders, key=lambda statement: statement.span)
        self._is_relative = imports_relatively(names, source)
        self._redirectors: dict[str, Redirector] = {}

    def plan(self) -> None:
        draft, source, destination = self._draft, self._source, self._destination
        self._check_modules()
        self._check_statements()
        for name in self._redirected():
            self._redirect(name)
        taken, dropped = self._needs_of_the_moved()
        for alias in [*dropped, *(alias for name in self._moved for alias in destination.top.binders.get(name, []))]:
            self._order.remove(alias)
        needs = [need for name in self._redirectors for need in self._needs_of_importers(name)]
        needs += [need for name in self._moved for need in self._needs_of_the_rest(name)]
        at_top = add_required_imports(draft, self._order, [*needs, *taken])
        for name, redirector in self._redirectors.items():
            redirector.redirect_texts(any(need.file is source and need.wanted.bound == name for need in at_top))
        self._update_imports(at_top, dropped)
        self._respell_inner_imports()
        draft.write_imports()
        self._list_ties_to_the_source()
        for name in self._moved:
            list_unresolved_uses(draft, source.module, name)
            list_leftovers(draft, name, beside=[source.module.rpartition(".")[2]])
        spans = self._spans()
        draft.carried = {(source, span): destination for span in spans}
        if spans:
            paste(draft.splices(destination), self._place_in_destination(), self._cut(spans))

    def _redirected(self) -> Sequence[str]:
        """The names whose users are to look for them in the destination."""
        return self._moved

    def _spans(self) -> list[Span]:
        return [with_comments(self._source.source, self._source.tree, each.node) for each in self._statements]

    def _cut(self, spans: list[Span]) -> str:
        return cut(self._draft.splices(self._source), spans)

    def _redirect(self, name: str) -> None:
        source, destination = self._source.module, self._destination.module
        is_in_use = name in self._destination.top.binders or self._destination.global_uses(name)
        meant = [self._names.member(OwnModule(module), name) for module in (source, destination)]
        is_taken = name in self._moved and is_in_use and meant[0] != meant[1]
        if is_taken or self._names.is_module(f"{destination}.{name}"):
            raise RlmError(f"{name} is taken in {destination}", _RENAME_FIRST)
        sibling = next(iter(self._redirectors.values()), None)
        self._redirectors[name] = Redirector(self._draft, Relocation(source, name, destination, name), sibling)
        self._redirectors[name].redirect_code()
        self._keep_in_packages(name)

    def _update_imports(self, at_top: list[RequiredImport], dropped: list[ScopedNode]) -> None:
        for redirector in self._redirectors.values():
            redirector.update_module_imports()
        for alias in dropped:
            self._draft.replace_import(alias)
        self._follow_patches(at_top, {alias.imported.bound_as for alias in dropped})
        enlist(self._draft, self._destination, filter(self._is_offered, self._moved))

    def _is_offered(self, name: str) -> bool:
        """Whether the destination's `__all__` is to list it: the source did, or now takes it from there."""
        is_imported_back = any(not self._is_moved(use) for use in self._global_uses(name)) and not name.startswith("_")
        # Through `import *`, it could hide a name of an importer's own.
        others = (file for file in self._names.mentioning(name) if file is not self._source)
        may_clash = any({"*", name} <= file.top.binders.keys() for file in others)
        return bool(self._source.export_entries(name) or is_imported_back) and not may_clash

    def _check_modules(self) -> None:
        source, destination = self._source, self._destination
        if destination is source:
            raise RlmError(f"{some_of(self._moved)} is in {source.module} already", "Name another module.")
        if destination.source.text.strip() and self._names.index.tree(destination.path) is None:
            raise RlmError(f"{destination.path} does not parse", "Correct it first.")
        if len(self._names.files_of(source.module)) > 1 or len(self._names.files_of(destination.module)) > 1:
            raise RlmError(f"A stub file describes {source.module} or {destination.module}", _BY_HAND)

    def _check_statements(self) -> None:
        draft, source = self._draft, self._source
        for name in self._moved:
            for statement in (binder.statement for binder in source.top.binders[name]):
                assigned = set(assigned_names(statement.node))
                is_plain = isinstance(statement.node, DEFINITIONS) or (name in assigned and assigned <= {*self._moved})
                if statement.above is not source.tree or not is_plain or not whole_lines(source.source, statement.span):
                    draft.refuse(statement, f"{name} is bound conditionally, or together with other names", _BY_HAND)
            for spot in (spot for spot in source.spelled(name, ast.Global) if not self._is_moved(spot)):
                draft.refuse(spot, f"{name} is reassigned through `global`", _BY_HAND)

    def _list_ties_to_the_source(self) -> None:
        """List what the moved code does that may depend on the module it is in."""
        draft, source = self._draft, self._source
        for spot, used in (*location_uses(self._names, source), *_evaluations(source)):
            if self._is_moved(spot):
                draft.leave(spot, f"{used} may depend on which module this is in, and that has changed")
        for statement in (statement for statement in self._statements if is_wrapped(draft, statement)):
            draft.leave(
                statement, f"a decorator may register this under the name {source.module}.{statement.node.name}"
            )

    def _is_moved(self, spot: ScopedNode) -> bool:
        return any(map(spot.is_inside, self._statements))

    def _global_uses(self, name: str) -> list[ScopedNode]:
        return self._source.global_uses(name, (ast.Name, ast.Global))

    def _must_be_brought(self, name: str) -> bool:
        return name not in self._moved

    def _needs_of_the_moved(self) -> tuple[list[RequiredImport], list[ScopedNode]]:
        """What the destination must import, and the source's imports that nothing else needs."""
        source, needs, dropped = self._source, [], []
        for name in (name for name in source.spelling if self._must_be_brought(name)):
            everywhere = self._global_uses(name)
            if not (uses := tuple(use for use in everywhere if self._is_moved(use))):
                continue
            binders, user = source.top.binders.get(name, []), some_of(self._moved)
            if _OF_THE_MODULE.fullmatch(name) and not binders:
                self._draft.refuse(uses[0], f"{user} uses {name}, which differs in another module", _BY_HAND)
            if source.spelled(name, ast.Global):
                self._draft.refuse(uses[0], f"{user} uses {name}, which `global` reassigns", _BY_HAND)
            for_types = bool(binders) and all(map(is_only_for_types, binders))
            if are_plain_imports(binders, for_types):
                wanted = [imported_name(binder) for binder in binders]
                if len(uses) == len(everywhere) and not is_handed_on(self._names, source, name):
                    dropped += binders
            elif binders or (not hasattr(builtins, name) and "*" in source.top.binders):
                wanted = [ImportedName(source.module, name, None, self._is_relative)]
            else:
                wanted = []
            if not self._unqualify(uses) and not self._is_there(name, uses[0], wanted):
                needs += [RequiredImport(self._destination, one, uses, is_for_types=for_types) for one in wanted]
        return [*self._future_needs(), *needs], dropped

    def _unqualify(self, uses: tuple[ScopedNode, ...]) -> bool:
        """Shorten `destination.name` to `name` in the moved code, if every use has that form. Says whether it did."""
        members = [use.at(use.above) for use in uses if isinstance(use.above, ast.Attribute) and not use.fstring]
        is_home = len(members) == len(uses) and self._names.referent(uses[0]) == OwnModule(self._destination.module)
        is_unshadowed = all(member.frame.owner(member.node.attr) is self._source.top for member in members)
        if not (is_home and is_unshadowed and all(isinstance(member.node.ctx, ast.Load) for member in members)):
            return False
        for member in members:
            self._draft.replace(member, member.node.attr)
        return True

    def _is_there(self, name: str, use: ScopedNode, wanted: list[ImportedName]) -> bool:
        """Whether the destination has the name already. It must not have it for something else."""
        destination, names = self._destination, self._names
        binders = destination.top.binders.get(name, [])
        if not binders:
            if wanted and hasattr(builtins, name) and destination.spelled(name, ast.Name):
                self._draft.refuse(use, f"{name} would hide the builtin in {destination.module}", _BY_HAND)
            return False
        # An `import *` from a library leaves every name in doubt, but the same import on both sides settles that.
        imports = [
            {imported_name(b) if isinstance(b.node, ast.alias) else b for b in side}
            for side in (binders, self._source.top.binders.get(name, []))
        ]
        meanings = [names.bound(file, file.top, name) for file in (destination, self._source)]
        if meanings[0] != meanings[1] and imports[0] != imports[1]:
            self._draft.refuse(use, f"{name} means something else in {destination.module}", _RENAME_FIRST)
        aliases = [binder for binder in binders if isinstance(binder.node, ast.alias)]
        if aliases and all(map(is_only_for_types, aliases)):
            return all(map(is_only_for_types, filter(self._is_moved, self._global_uses(name))))
        return all(one.name or one.alias or any(b.node.name == one.module for b in aliases) for one in wanted)

    def _future_needs(self) -> list[RequiredImport]:
        nodes = (node for statement in self._statements for node in ast.walk(statement.node))
        is_lacking = any(map(annotations_in, nodes)) and "annotations" not in self._destination.top.binders
        features = future_annotations(self._source) if is_lacking else []
        return [RequiredImport(self._destination, imported_name(alias), ()) for alias in features]

    def _needs_of_importers(self, name: str) -> Iterator[RequiredImport]:
        """The importers whose import must move into their functions, because the destination itself loads them."""
        destination, redirector = self._destination.module, self._redirectors[name]
        for alias in (spot for spot in redirector.importers if runs_on_load(spot) and spot.file.module):
            file, item = alias.file, alias.imported
            if not (cycle := self._order.cycle(file.module, destination)):
                self._order.add(file.module, destination)
                continue
            is_plain = item.name == name and alias.statement.above is file.tree
            if not is_plain or is_handed_on(self._names, file, item.bound_as):
                raise cycle_error(cycle, f"{file.module} imports {name}")
            self._draft.replace_import(alias)
            uses = tuple(file.global_uses(item.bound_as))
            yield RequiredImport(file, replace(imported_name(alias), module=destination), uses)

    def _needs_of_the_rest(self, name: str) -> list[RequiredImport]:
        """The import by which the source gets the name back, if it still uses it or offers it to others."""
        source = self._source
        uses = tuple(use for use in self._global_uses(name) if not self._is_moved(use))
        listed = source.export_entries(name)
        wanted = ImportedName(self._destination.module, name, None, self._is_relative)
        if self._keeps_export or (not uses and self._may_be_registered(name)):
            return [RequiredImport(source, wanted, uses, is_exported=True)]
        is_exported = bool(listed) or (source.is_package and not name.startswith("_"))
        if is_exported and not any(map(runs_on_load, uses)) and self._would_cycle():
            # The destination needs the source, which then cannot go on offering the name.
            is_exported = False
            unlist(self._draft, source, [name])
        return [RequiredImport(source, wanted, uses, is_exported)] if uses or is_exported else []

    def _may_be_registered(self, name: str) -> bool:
        """Whether nothing but its decorator uses it, so that loading the source must go on running that decorator."""
        is_decorated = any(is_wrapped(self._draft, binder.statement) for binder in self._source.top.binders[name])
        importers = (spot.file for spot in self._redirectors[name].importers)
        return is_decorated and all(is_test_code(file.path) or not file.module for file in importers)

    def _would_cycle(self) -> bool:
        source, destination = self._source.module, self._destination.module
        needs = self._needs_of_the_moved()[0]
        modules = (need.wanted.module for need in needs if need.is_needed_on_load and not need.is_for_types)
        return any(self._order.cycle(source, module) for module in (destination, *modules))

    def _keep_in_packages(self, name: str) -> None:
        """Keep the name in each package that offered it through `import *`, though the package never spells it."""
        source, redirector = self._source, self._redirectors[name]
        if self._names.program.module(source.path).exports(name):
            for file in self._names.mentioning(source.module.rpartition(".")[2]):
                for star in file.top.binders.get("*", []) if file.is_package and file is not self._destination else ():
                    if star.imported.module == source.module and name not in file.top.binders:
                        redirector.add_beside(star)

    def _follow_patches(self, at_top: list[RequiredImport], dropped: set[str]) -> None:
        """Point at the destination the patches of names that only the moved code used, and list the doubtful ones."""
        source, destination = self._source.module, self._destination.module
        for name in dropped:
            redirector = Redirector(self._draft, Relocation(source, name, destination, name))
            redirector.redirect_texts(is_patched_only=True)
            redirector.update_module_imports()
        for name in {need.wanted.bound for need in at_top if need.file is self._destination} - dropped:
            is_named = any(f"{source}.{name}".encode() in self._names.texts[path] for path in self._names.holding(name))
            for mention in mentions(self._names, name) if is_named else ():
                if mention.is_patched and mention.holder == OwnModule(source):
                    reason = f"this patch no longer reaches {some_of(self._moved)}"
                    self._draft.leave_at(mention.file, mention.word.start, reason)

    def _respell_inner_imports(self) -> None:
        for statement in self._source.imports:
            if getattr(statement.node, "level", 0) and self._is_moved(statement):
                module = self._source.imports_in(statement.node)[0].module
                span = module_span(self._source.source, statement.span)
                self._draft.replace(statement, relative_name(self._destination.package, module), span)

    def _place_in_destination(self) -> int:
        """The offset to paste at: the end, or else before the first statement that could need it on loading."""
        destination, name = self._destination, some_of(self._moved)
        spelling = (spot for each in self._moved for spot in destination.spelled(each, (ast.Name, ast.Attribute)))
        uses = [spot for spot in spelling if not spot.is_in_example]
        tops = [destination.spots[node] for node in destination.tree.body]
        main = [top for top in tops if isinstance(top.node, ast.If) and "__name__" in ast.unparse(top.node.test)]
        users = [top for top in tops if any(top in use.upwards() for use in uses)]
        urgent = [top for top in users if any(use.is_inside(top) and runs_on_load(use) for use in uses)]
        others = (other for other in destination.top.binders if other not in self._moved)
        needed = [n for n in others if any(self._is_moved(use) and runs_on_load(use) for use in self._global_uses(n))]
        earliest = max((binder.span.end for other in needed for binder in destination.top.binders[other]), default=0)
        if urgent and urgent[0].span.start < earliest:
            self._draft.refuse(urgent[0], f"{destination.module} uses {name} before it has what {name} needs", _BY_HAND)
        later = [top for top in tops if (top in users or top in main) and top.span.start >= earliest]
        text = destination.source
        return with_comments(text, destination.tree, later[0].node).start if later else len(text.text)


def _evaluations(file: ParsedFile) -> Iterator[tuple[ScopedNode, str]]:
    """Calls that run text with the module's own globals."""
    for name in ("eval", "exec"):
        yield from ((s, name) for s in file.spelled(name, ast.Name) if s.is_called and len(s.above.args) == 1)
