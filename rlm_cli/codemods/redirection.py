"""Points the code and the text that reach a name through its old module at its new one."""

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rlm_cli.analysis.module_names import is_part_of
from rlm_cli.analysis.syntax import DEFINITIONS, dotted_name
from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.mentions import lookups, mentions
from rlm_cli.codemods.names import Names, OwnModule
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode
from rlm_cli.editing.imports import ImportedName


@dataclass(frozen=True)
class Relocation:
    """`name` of the module `source` becomes `new_name` of `destination`. The root of all modules is ""."""

    source: str
    name: str
    destination: str
    new_name: str
    is_module: bool = False

    @property
    def dotted(self) -> str:
        return f"{self.destination}.{self.new_name}".lstrip(".")


class Redirector:
    """Redirects the users of one name. Call `update_module_imports` after the `redirect_` methods."""

    def __init__(self, draft: Draft, move: Relocation, sibling: "Redirector | None" = None) -> None:
        """A `sibling` redirects another name between the same modules, and so edits some of the same imports."""
        self._draft, self._names, self._move = draft, draft.names, move
        # Where the destination is now imported, so that a cycle can be looked for.
        self.importers: list[ScopedNode] = []
        # The imports of the source module that uses went through, each with the import that those uses now need.
        self.replaced: dict[ScopedNode, ImportedName | None] = sibling.replaced if sibling else {}
        # The names that are now imported beside each `import *`.
        self.beside: dict[ScopedNode, list[ImportedName]] = sibling.beside if sibling else {}

    def redirect_code(self, skipped: Callable[[ScopedNode], bool] = lambda spot: False) -> None:
        move = self._move
        for file in self._names.mentioning(move.name):
            for spot in file.spelled(move.name, (ast.alias, ast.Attribute)):
                if isinstance(spot.node, ast.alias):
                    self._import(spot)
                elif self._names.referent(spot.at(spot.node.value)) == OwnModule(move.source) and not skipped(spot):
                    with self._draft.leaving_if_uneditable(spot):
                        self._attribute(spot)
            self._starred(file)

    def redirect_texts(self, is_still_bound: bool = False, is_patched_only: bool = False) -> None:
        """Edit strings and documents. A patch stays while the source binds the name, as it still affects code there."""
        draft, move = self._draft, self._move
        for mention in mentions(self._names, move.name):
            is_wanted = not is_still_bound if mention.is_patched else not is_patched_only
            if mention.holder == OwnModule(move.source) and is_wanted:
                if mention.start is None:
                    draft.leave_at(mention.file, mention.word.start, f"{move.name} is now {move.dotted}")
                else:
                    joint = mention.file.source.text[mention.word.start - 1] if move.source else "."
                    text = f"{move.destination}{joint}{move.new_name}" if move.destination else move.new_name
                    draft.splices(mention.file).replace(mention.word._replace(start=mention.start), text)
        for lookup in lookups(self._names, move.name):
            is_wanted = not is_still_bound if lookup.is_patched else not is_patched_only
            if self._names.referent(lookup.receiver) == OwnModule(move.source) and is_wanted and move.destination:
                with draft.leaving_if_uneditable(lookup.text):
                    draft.replace(lookup.receiver, self._destination_at(lookup.receiver))
                    draft.respell(lookup.text, move.name, move.new_name)

    def update_module_imports(self) -> None:
        """Add the imports that redirected uses need, and drop each import of the source that has no use left."""
        for binder in self.replaced:
            name = binder.imported.bound_as
            uses = (use for use in binder.file.spelled(name, ast.Name) if use.owner(name) is binder.frame)
            is_unused = all(self._draft.touches(use) for use in uses if not use.fstring)
            if is_unused and not binder.file.export_entries(name) and not binder.file.is_package:
                self._draft.replace_import(binder, *filter(None, [self.replaced[binder]]))
            elif wanted := self.replaced[binder]:
                self._draft.replace_import(binder, imported_name(binder), wanted)

    def _import(self, spot: ScopedNode) -> None:
        move, item, file = self._move, spot.imported, spot.file
        if item.name != move.name or self._names.full_name(item.module, file.path) != move.source:
            return
        alias = item.bound_as if item.bound_as != move.new_name or spot.node.asname else None
        if file.module == move.destination and not spot.is_in_example and not alias:
            self._draft.replace_import(spot)
        elif file.module == move.destination and not spot.is_in_example and spot.frame is file.top:
            self._draft.refuse(spot, f"{move.destination} imports {move.name} as {alias}", "Drop that alias first.")
        elif move.destination:
            self._draft.replace_import(spot, ImportedName(self._as_seen(spot), move.new_name, alias, item.relative))
            self.importers.append(spot)
        else:
            self._draft.replace_import(spot, ImportedName(move.new_name, None, alias))

    def _as_seen(self, alias: ScopedNode) -> str:
        """The destination as this importer would name it. A script may leave out the folder that it shares."""
        unsaid = self._move.source.removesuffix(alias.imported.module)
        return self._move.destination.removeprefix(unsaid)

    def _attribute(self, spot: ScopedNode) -> None:
        move = self._move
        is_home = spot.file.module == move.destination and not move.is_module and not spot.is_in_example
        if is_home and spot.frame.owner(move.new_name) is spot.file.top:
            self._draft.replace(spot, move.new_name)
            self._bypass(spot, None)
        elif move.is_module:  # Importing its package would not load it.
            self._draft.replace(spot, move.dotted)
            self._bypass(spot, ImportedName(move.dotted))
        else:
            self._draft.replace(spot, f"{self._destination_at(spot.at(spot.node.value))}.{move.new_name}")

    def _destination_at(self, source: ScopedNode) -> str:
        """How to write the destination where this expression writes the source, with the import that it takes."""
        destination, file = self._move.destination, source.file
        for frame in (frame for frame in source.frame.outwards() if not frame.is_class):
            for name, binders in frame.binders.items():
                is_import = isinstance(binders[0].node, ast.alias) and name != "*" and source.frame.owner(name) is frame
                if is_import and binders[0].imported.target == destination and not binders[0].imported.optional:
                    self._bypass(source, None)
                    return name if binders[0].node.asname or binders[0].imported.name else destination
        package, _, short = destination.rpartition(".")
        is_written_out = dotted_name(source.node) == self._move.source and "." in self._move.source
        binder = self._binder(source)
        is_relative = bool(binder and binder.imported.relative)
        if is_written_out or not package:
            wanted = ImportedName(destination)
            meant = self._names.bound(file, source.frame.owner(wanted.bound), wanted.bound)
            if meant != OwnModule(wanted.bound) and file.spelled(wanted.bound, (ast.Name, ast.arg)):
                wanted = ImportedName(destination, None, f"{short}_module")
        else:
            is_taken = file.spelled(short, (ast.Name, ast.arg, ast.alias, *DEFINITIONS))
            wanted = ImportedName(package, short, f"{short}_module" if is_taken else None, is_relative)
        self._bypass(source, wanted)
        return wanted.alias or wanted.name or wanted.module

    def _binder(self, expression: ScopedNode) -> ScopedNode | None:
        """The import by which a dotted name starts."""
        written = dotted_name(expression.node) or ""
        root = written.partition(".")[0]
        aliases = [spot for spot in expression.owner(root).binders.get(root, []) if isinstance(spot.node, ast.alias)]
        prefixes = (alias for alias in aliases if is_part_of(written, alias.node.name))
        return max(prefixes, key=lambda alias: len(alias.node.name), default=next(iter(aliases), None))

    def _bypass(self, expression: ScopedNode, wanted: ImportedName | None) -> None:
        """Note that an expression no longer goes through its import, and needs `wanted` instead."""
        if binder := self._binder(expression):
            self.replaced[binder] = wanted or self.replaced.get(binder)
            self.importers += [binder] if wanted else []
        elif wanted:
            self._draft.add_import(expression.file, wanted)

    def _starred(self, file: ParsedFile) -> None:
        move, program = self._move, self._names.program
        for frame in (file.top, *dict.fromkeys(frame for _, frame in file.examples)):
            for star in frame.binders.get("*", []) if move.name not in frame.binders else ():
                source = program.path_of(star.imported.module, file.path)
                is_from_source = source and program.module(source).name == move.source
                is_used = file.global_uses(move.name) or file.export_entries(move.name)
                if is_from_source and is_used and file.module != move.destination:
                    self.add_beside(star)

    def add_beside(self, star: ScopedNode) -> None:
        """Import the moved name explicitly, next to the `import *` that used to bring it."""
        move = self._move
        alias = move.name if move.name != move.new_name else None
        wanted = ImportedName(self._as_seen(star), move.new_name, alias, star.imported.relative)
        self.beside.setdefault(star, []).append(wanted)
        self._draft.replace_import(star, imported_name(star), *self.beside[star])
        self.importers.append(star)


def imported_name(alias: ScopedNode) -> ImportedName:
    item = alias.imported
    return ImportedName(item.module, item.name, alias.node.asname, item.relative)


def enlist(draft: Draft, file: ParsedFile, names: Iterable[str]) -> None:
    """Add these names to a file's `__all__`, if it has one."""
    added, binders = sorted(name for name in names if not file.export_entries(name)), file.top.binders.get("__all__")
    if not (added and binders):
        return
    if not (elements := getattr(getattr(binders[0].above, "value", None), "elts", None)):
        draft.leave(binders[0], f"`__all__` does not list {', '.join(added)} yet")
        return
    last = binders[0].at(elements[-1]).span
    before = file.source.text[file.source.line_around(last.start).start : last.start]
    separator, quote = ", " if before.strip() else f",\n{before}", file.source[last][-1]
    quote = quote if quote in "'\"" else '"'
    draft.splices(file).insert(last.end, "".join(f"{separator}{quote}{name}{quote}" for name in added))


def unlist(draft: Draft, file: ParsedFile, names: Iterable[str]) -> None:
    """Take these names out of a file's `__all__`."""
    for name, text in ((each, entry) for each in names for entry in file.export_entries(each)):
        from rlm_cli.editing.concrete_syntax import without_text

        if not (text.parent and isinstance(text.above, ast.List | ast.Tuple)):
            draft.refuse(text, f"`__all__` lists {name} in a form that cannot be edited", "Take it out first.")
            continue
        with draft.leaving_if_uneditable(text):
            draft.replace(text.parent, without_text(draft.splices(file).take(text.parent.span), name))


def is_handed_on(names: Names, source: ParsedFile, name: str) -> bool:
    """Whether other modules may take this import from this one."""
    if source.is_package or source.export_entries(name):
        return True
    if any(binder.node.asname == binder.node.name for binder in source.top.binders[name]):
        return True
    for file in map(names.file, set(names.holding(name)).intersection(names.holding(source.module.rpartition(".")[2]))):
        for spot in file.spelled(name, ast.Attribute):
            if names.referent(spot.at(spot.node.value)) == OwnModule(source.module):
                return True
        aliases = [*file.spelled(name, ast.alias), *(file.spelled("*", ast.alias) if name in file.spelling else [])]
        if any(names.full_name(alias.imported.module, file.path) == source.module for alias in aliases):
            return True
    return False
