"""Pointing what reaches a name through its old module at its new one."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass

from rlm_cli.analysis.syntax import dotted_name
from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.mentions import is_export, lookups, mentions
from rlm_cli.codemods.names import Names, OwnModule
from rlm_cli.codemods.parsed_file import DEFINITIONS, ParsedFile, ScopedNode
from rlm_cli.editing.imports import ImportEdits, ImportedName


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
    def __init__(self, draft: Draft, imports: ImportEdits, move: Relocation) -> None:
        self._draft, self._names, self._imports, self._move = draft, draft.names, imports, move
        # Where the destination is now imported, so that a cycle can be looked for.
        self.importers: list[ScopedNode] = []
        self._replaced: dict[ScopedNode, ImportedName | None] = {}

    def code(self, skipped: Callable[[ScopedNode], bool] = lambda spot: False) -> None:
        move = self._move
        for file in self._names.mentioning(move.name):
            for spot in file.spelled(move.name, (ast.alias, ast.Attribute)):
                if isinstance(spot.node, ast.alias):
                    self._import(spot)
                elif self._names.referent(spot.at(spot.node.value)) == OwnModule(move.source) and not skipped(spot):
                    with self._draft.contained(spot):
                        self._attribute(spot)
            self._starred(file)

    def texts(self, is_still_bound: bool = False, is_patched_only: bool = False) -> None:
        """While the source still binds the name, patching it there still affects the source's own code."""
        draft, move = self._draft, self._move
        for mention in mentions(self._names, move.name):
            is_wanted = not is_still_bound if mention.is_patched else not is_patched_only
            if mention.holder == OwnModule(move.source) and is_wanted:
                if mention.start is None:
                    draft.leave_at(mention.file, mention.word.start, f"{move.name} is now {move.dotted}")
                else:
                    joint = mention.file.source.text[mention.word.start - 1] if move.source else "."
                    text = f"{move.destination}{joint}{move.new_name}" if move.destination else move.new_name
                    draft.splice(mention.file, mention.word._replace(start=mention.start), text)
        for lookup in lookups(self._names, move.name):
            is_wanted = not is_still_bound if lookup.is_patched else not is_patched_only
            if self._names.referent(lookup.receiver) == OwnModule(move.source) and is_wanted and move.destination:
                with draft.contained(lookup.text):
                    draft.replace(lookup.receiver, lookup.receiver.span, self._destination_at(lookup.receiver))
                    draft.respell(lookup.text, move.name, move.new_name)

    def tidy(self) -> None:
        """Drop each import of the source module whose every use now goes elsewhere."""
        for binder in self._replaced:
            name = binder.imported.bound_as
            uses = (use for use in binder.file.spelled(name, ast.Name) if use.owner(name) is binder.frame)
            is_exported = any(text.node.value == name and is_export(text) for text in binder.file.strings)
            is_spent = all(self._draft.touches(use.file, use.span) for use in uses if not use.fstring)
            if is_spent and not is_exported and not binder.file.is_package:
                self._imports.replace(binder, *filter(None, [self._replaced[binder]]))
            elif wanted := self._replaced[binder]:
                self._imports.replace(binder, as_wanted(binder), wanted)

    def _import(self, spot: ScopedNode) -> None:
        move, item, file = self._move, spot.imported, spot.file
        if item.name != move.name or self._names.full_name(item.module, file.path) != move.source:
            return
        alias = item.bound_as if item.bound_as != move.new_name or spot.node.asname else None
        if file.module == move.destination and not spot.is_in_example and not alias:
            self._imports.replace(spot)
        elif file.module == move.destination and not spot.is_in_example and spot.frame is file.top:
            self._draft.refuse(spot, f"{move.destination} imports {move.name} as {alias}", "Drop that alias first.")
        elif move.destination:
            self._imports.replace(spot, ImportedName(self._as_seen(spot), move.new_name, alias, item.relative))
            self.importers.append(spot)
        else:
            self._imports.replace(spot, ImportedName(move.new_name, None, alias))

    def _as_seen(self, alias: ScopedNode) -> str:
        """A script that imports the source from beside it imports the destination so too."""
        unsaid = self._move.source.removesuffix(alias.imported.module)
        return self._move.destination.removeprefix(unsaid)

    def _attribute(self, spot: ScopedNode) -> None:
        move = self._move
        if (
            spot.file.module == move.destination
            and not move.is_module
            and not spot.is_in_example
            and spot.frame.owner(move.new_name) is spot.file.top
        ):
            self._draft.replace(spot, spot.span, move.new_name)
            self._spend(spot, None)
        elif move.is_module:  # Importing its package would not load it.
            self._draft.replace(spot, spot.span, move.dotted)
            self._spend(spot, ImportedName(move.dotted))
        else:
            self._draft.replace(spot, spot.span, f"{self._destination_at(spot.at(spot.node.value))}.{move.new_name}")

    def _destination_at(self, source: ScopedNode) -> str:
        """How to write the destination where this expression writes the source, with the import that it takes."""
        destination, file = self._move.destination, source.file
        for frame in (frame for frame in source.frame.outwards() if not frame.is_class):
            for name, binders in frame.binders.items():
                is_import = isinstance(binders[0].node, ast.alias) and name != "*" and source.frame.owner(name) is frame
                if is_import and binders[0].imported.target == destination and not binders[0].imported.optional:
                    self._spend(source, None)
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
        self._spend(source, wanted)
        return wanted.alias or wanted.name or wanted.module

    def _binder(self, expression: ScopedNode) -> ScopedNode | None:
        """The import by which a dotted name starts."""
        written = dotted_name(expression.node) or ""
        root = written.partition(".")[0]
        aliases = [spot for spot in expression.owner(root).binders.get(root, []) if isinstance(spot.node, ast.alias)]
        return max(
            aliases,
            key=lambda alias: f"{written}.".startswith(f"{alias.node.name}.") * len(alias.node.name),
            default=None,
        )

    def _spend(self, expression: ScopedNode, wanted: ImportedName | None) -> None:
        if binder := self._binder(expression):
            self._replaced[binder] = wanted or self._replaced.get(binder)
            self.importers += [binder] if wanted else []
        elif wanted:
            self._imports.add(expression.file, wanted)

    def _starred(self, file: ParsedFile) -> None:
        move, program = self._move, self._names.program
        for frame in (file.top, *dict.fromkeys(frame for _, frame in file.examples)):
            for star in frame.binders.get("*", []) if move.name not in frame.binders else ():
                source = program.path_of(star.imported.module, file.path)
                if source and program.module(source).name == move.source and file.module != move.destination:
                    is_used = any(use.owner(move.name) is file.top for use in file.spelled(move.name, ast.Name))
                    if is_used or any(is_export(text) and text.node.value == move.name for text in file.strings):
                        self.add_beside(star)

    def add_beside(self, star: ScopedNode) -> None:
        move = self._move
        alias = move.name if move.name != move.new_name else None
        wanted = ImportedName(self._as_seen(star), move.new_name, alias, star.imported.relative)
        self._imports.replace(star, as_wanted(star), wanted)
        self.importers.append(star)


def as_wanted(alias: ScopedNode) -> ImportedName:
    item = alias.imported
    return ImportedName(item.module, item.name, alias.node.asname, item.relative)


def is_handed_on(names: Names, source: ParsedFile, name: str) -> bool:
    """Whether other modules may take this import from this one."""
    if source.is_package or any(text.node.value == name and is_export(text) for text in source.strings):
        return True
    if any(binder.node.asname == binder.node.name for binder in source.top.binders[name]):
        return True
    word, texts = source.module.rpartition(".")[2].encode(), names.texts
    pattern = re.compile(
        rb"\b%s\.%s\b|\b%s import (\([^)]*|.*)(\b%s\b|\*)" % (word, name.encode(), word, name.encode())
    )
    for file in (names.file(path) for path, text in texts.items() if word in text and pattern.search(text)):
        for spot in file.spelled(name, ast.Attribute):
            if names.referent(spot.at(spot.node.value)) == OwnModule(source.module):
                return True
        aliases = [*file.spelled(name, ast.alias), *(file.spelled("*", ast.alias) if name in file.spelling else [])]
        if any(names.full_name(alias.imported.module, file.path) == source.module for alias in aliases):
            return True
    return False
