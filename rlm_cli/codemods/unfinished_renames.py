"""Finishes the renames and moves that a change began, by bringing along the code that still uses the old names."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.signatures import pair_parameters
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import FUNCTIONS, source_lines
from rlm_cli.codemods.definition_moves import imports_relatively
from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.leftovers import list_leftovers
from rlm_cli.codemods.member_renames import rename_global, rename_member
from rlm_cli.codemods.module_moves import relocate_module, root_of
from rlm_cli.codemods.names import Names, class_around
from rlm_cli.codemods.operations import Rewrite, Undecided
from rlm_cli.codemods.parameter_renames import ParameterRename, parameter_of
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode
from rlm_cli.codemods.planning import preconditions, with_parser
from rlm_cli.codemods.redirection import Redirector, Relocation, imported_name
from rlm_cli.codemods.required_imports import LoadOrder, RequiredImport, add_required_imports, is_only_for_types
from rlm_cli.editing.imports import ImportedName
from rlm_cli.errors import RlmError
from rlm_cli.git.paths import join
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.session.run import Run


def finish(change: CodeChange, run: Run) -> Rewrite | None:
    change = with_parser(change, run)
    names, done, undecided = Names(change, change.head), [], []
    for description, plan in _BegunEdits(change, run).all():
        try:
            draft = plan(names)
            side, left = draft.finish() if draft else (names.side, [])
        except RlmError:  # The checks will report what stays broken.
            continue
        undecided += left
        if side != names.side:
            names = Names(change, side)
            done.append(description)
    if not done:
        return None
    conditions = preconditions("the change itself shows what became what", "the change has taken it")
    places = tuple(dict.fromkeys(_found_again(item, names.side) for item in undecided))
    return Rewrite(f"finish: {'; '.join(dict.fromkeys(done))}", names.side, conditions, places)


class _BegunEdits:
    """Finds what the change began. An edit is often taken back in a scratch snapshot, and then redone in full."""

    def __init__(self, change: CodeChange, run: Run) -> None:
        self._change, self._run = change, run
        self._pairs = [pair for pair in change.pairs.forward.items() if pair[1].path.endswith(".py")]
        self._base = Names(change, change.base)

    def all(self) -> Iterator[tuple[str, Callable[[Names], Draft | None]]]:
        """Each edit's description and planner. Outer kinds come first, since inner ones are found through them."""
        for old, new in self._modules().items():
            yield f"rename {old} to {new}", partial(self._module, old, new)
        tops = [(old, new) for old, new in self._pairs if old.qualname and not old.owner and not new.owner]
        for old, new in tops:
            if self._change.new_path(old.path) != new.path:
                yield f"move {old.name} to {new.module}", partial(self._move, old, new)
            elif old.short_name != new.short_name:
                yield f"rename {old.name} to {new.short_name}", partial(self._global, old, new)
        for old, new in self._pairs:
            if old.owner and new.owner and old.short_name != new.short_name:
                yield f"rename {old.name} to {new.short_name}", partial(self._member, old, new)
        head = Program.after(self._change)
        for old, new in self._pairs:
            if old.is_function and (before := self._base.program.function(old)) and (after := head.function(new)):
                for was, now in pair_parameters(before.args, after.args).renamed.items():
                    yield f"rename parameter {was} of {new.name} to {now}", partial(self._parameter, new, was, now)

    def _modules(self) -> dict[str, str]:
        """The new name of each module that moved. A package that moved as a whole counts once."""
        head, found = Names(self._change, self._change.head), {}
        for old, new in ((a.module, b.module) for a, b in self._pairs if not a.qualname and a.module != b.module):
            while "." in old and "." in new:
                (old_parent, old_word), (new_parent, new_word) = old.rsplit(".", 1), new.rsplit(".", 1)
                if old_word != new_word or head.is_module(old_parent) or self._base.is_module(new_parent):
                    break
                old, new = old_parent, new_parent
            # git pairs empty files by chance.
            if not head.is_module(old) and not self._base.is_module(new):
                found.setdefault(old, new)
        return dict(sorted(found.items(), key=lambda item: item[0].count(".")))

    def _module(self, old: str, new: str, names: Names) -> Draft | None:
        if not names.is_module(new) or names.is_module(old):
            return None
        now = join(root_of(names, new), new.replace(".", "/"))
        was = join(root_of(self._base, old), old.replace(".", "/"))
        paths = (p for p in names.side.entries if p in (f"{now}.py", f"{now}.pyi") or p.startswith(f"{now}/"))
        back = {path: was + path.removeprefix(now) for path in paths}
        draft = Draft(Names(self._change, names.side.with_moved(back)), self._run, is_finishing=True)
        relocate_module(draft, old, new)
        draft.created.clear()
        draft.moved = {old_path: path for path, old_path in back.items()}
        return draft

    def _global(self, old: Symbol, new: Symbol, names: Names) -> Draft | None:
        if _still_binds(names.file(new.path), old.short_name) or not (definition := names.definition(new)):
            return None
        draft = Draft(names, self._run, is_finishing=True)
        rename_global(draft, definition, old.short_name, new.short_name)
        return draft

    def _move(self, old: Symbol, new: Symbol, names: Names) -> Draft | None:
        draft = Draft(names, self._run, is_finishing=True)
        source, destination = names.file(self._change.new_path(old.path) or old.path), names.file(new.path)
        needs, name = [], old.short_name
        is_relative = imports_relatively(names, source)
        if not _still_binds(source, name):
            redirector = Redirector(draft, Relocation(source.module, name, new.module, new.short_name))
            redirector.redirect_code()
            uses = _unbound_uses(source, name)
            listed = bool(source.export_entries(name))
            alias = name if name != new.short_name else None
            if uses or listed:
                needs.append(
                    RequiredImport(source, ImportedName(new.module, new.short_name, alias, is_relative), uses, listed)
                )
            redirector.redirect_texts(is_still_bound=bool(needs))
            redirector.update_module_imports()
            list_leftovers(draft, name, beside=[source.module.rpartition(".")[2]])
        before, moved = self._base.file(old.path), names.definition(new)
        for other, binders in before.top.binders.items():
            uses = tuple(use for use in _unbound_uses(destination, other) if moved and use.is_inside(moved.statement))
            if uses and isinstance(binders[0].node, ast.alias):
                needs.append(
                    RequiredImport(
                        destination, imported_name(binders[0]), uses, is_for_types=is_only_for_types(binders[0])
                    )
                )
            elif uses and other in source.top.binders:
                needs.append(RequiredImport(destination, ImportedName(source.module, other, None, is_relative), uses))
        add_required_imports(draft, LoadOrder(names), needs)
        draft.write_imports()
        return draft

    def _member(self, old: Symbol, new: Symbol, names: Names) -> Draft | None:
        was, now = old.short_name, new.short_name
        renamed = [b for a, b in self._pairs if a.owner and (a.short_name, b.short_name) == (was, now)]
        owners = [class_around(spot) for symbol in renamed if (spot := names.definition(symbol))]
        owners = [owner for owner in owners if owner and was not in owner.inner.binders]
        if not (definition := names.definition(new)) or not (owner := class_around(definition)) or owner not in owners:
            return None
        relatives = {relative for heir in names.heirs(owner) for relative in names.ancestry(heir)}
        binders = [binder for each in owners if each in relatives for binder in each.inner.binders[now]]
        draft = self._taken_back(names, binders, now, was)
        if not (definition := draft.names.definition(replace(new, qualname=f"{new.owner}.{was}"))):
            return None
        rename_member(draft, definition.at(definition.frame.node), was, now)
        return draft

    def _parameter(self, symbol: Symbol, was: str, now: str, names: Names) -> Draft | None:
        function = names.definition(symbol)
        parameter = function and isinstance(function.node, FUNCTIONS) and parameter_of(function, now)
        if not (function and parameter):
            return None
        draft = self._taken_back(names, [parameter], now, was)
        if function := draft.names.definition(symbol):
            ParameterRename(draft, function, was, now).plan()
        return draft

    def _taken_back(self, names: Names, spots: list[ScopedNode], now: str, was: str) -> Draft:
        """A new draft, on a snapshot in which these nodes have their old name again."""
        draft = Draft(names, self._run, is_finishing=True)
        for spot in spots:
            draft.respell(spot, now, was)
        return Draft(Names(self._change, draft.finish()[0]), self._run, is_finishing=True)


def _still_binds(file: ParsedFile, name: str) -> bool:
    """Whether the user left an alias or a re-export, so that the old name is meant to go on working."""
    return name in file.top.binders


def _unbound_uses(file: ParsedFile, name: str) -> tuple[ScopedNode, ...]:
    return () if name in file.top.binders else tuple(file.global_uses(name))


def _found_again(item: Undecided, side: Snapshot) -> Undecided:
    """The same place in the final result, where later edits may have added lines above it."""
    lines = source_lines(side.read(item.place.path) or b"")
    same = (number for number, line in enumerate(lines, 1) if line.strip() == item.place.source)
    line = min(same, key=lambda number: abs(number - item.place.line), default=item.place.line)
    return replace(item, place=replace(item.place, line=line))
