"""Telling old pyright errors from new ones. Each error of the base excuses at most one of the head."""

import ast
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from difflib import SequenceMatcher

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.imports import names_in
from rlm_cli.analysis.renames import respell
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.typecheck.edited_errors import callee_name, is_edited_form
from rlm_cli.typecheck.error_sites import Site
from rlm_cli.typecheck.pyright.messages import UNKNOWN, Kind, headline, quoted_parts_replaced, words_in
from rlm_cli.typecheck.pyright.program import Diagnostic


def new_errors(change: CodeChange, at_base: list[Diagnostic], at_head: list[Diagnostic]) -> list[Diagnostic]:
    matcher = _Matcher(change, at_base, at_head)
    matcher.match_unchanged_lines()
    matcher.match_edited_lines()
    matcher.match_relocated_code()
    # Last, so that an old error which is still there as it was cannot excuse an edited copy of itself instead.
    matcher.match_edited_expressions()
    return [site.error for site in matcher.new]


class _Matcher:
    def __init__(self, change: CodeChange, at_base: list[Diagnostic], at_head: list[Diagnostic]) -> None:
        self._change = change
        self._renamed = change.renamed_words
        self._every_old = [Site(change, change.base, error) for error in at_base]
        self.old = list(self._every_old)
        self.new = [Site(change, change.head, error) for error in at_head]

    def match_unchanged_lines(self) -> None:
        def old_place(site: Site) -> Hashable:
            return site.error.path, site.error.line, site.error.column

        def new_place(site: Site) -> Hashable:
            path = site.error.path
            return (
                self._change.old_path(path),
                self._change.lines(path).old_line(site.error.line),
                site.error.column,
            )

        self._match(old_place, new_place, lambda old, new: old.error.message == new.error.message)
        self._match(old_place, new_place, self._says_the_same)

    def match_edited_lines(self) -> None:
        def is_edited_in_place(old: Site, new: Site) -> bool:
            return self._was_rewritten_in_place(old, new) and self._is_edited_expression(old, new)

        for is_same in (self._is_same_line, self._is_same_statement, is_edited_in_place, self._is_same_expression):
            self._match_in_the_same_symbol(is_same)

    def match_edited_expressions(self) -> None:
        self._match_in_the_same_symbol(
            lambda old, new: self._is_edited_expression(old, new) and self._is_in_the_successor(old, new)
        )

    def match_relocated_code(self) -> None:
        self._match(lambda old: None, lambda new: None, self._was_relocated)
        # Moved code takes a copy of its imports along, unresolved ones too.
        unresolved = [site for site in self._every_old if site.kind is Kind.UNRESOLVED_IMPORT]
        self.new = [
            new
            for new in self.new
            if not any(old.error.message == new.error.message and self._gave_code(old, new) for old in unresolved)
        ]

    def _match_in_the_same_symbol(self, is_same: Callable[[Site, Site], bool]) -> None:
        self._match(lambda old: self._change.new_self(old.scope), lambda new: new.scope, is_same)

    def _match(
        self,
        old_key: Callable[[Site], Hashable],
        new_key: Callable[[Site], Hashable],
        is_same: Callable[[Site, Site], bool],
    ) -> None:
        if not self.new:
            return
        candidates: dict[Hashable, list[Site]] = defaultdict(list)
        for old in self.old:
            candidates[old.error.rule, old_key(old)].append(old)
        unmatched = []
        for new in self.new:
            group = candidates[new.error.rule, new_key(new)]
            if twin := next((old for old in group if is_same(old, new)), None):
                group.remove(twin)
            else:
                unmatched.append(new)
        self.old, self.new = [old for group in candidates.values() for old in group], unmatched

    def _says_the_same(self, old: Site, new: Site) -> bool:
        """The same complaint about the same names, and about types that overlap.

        Inferred types shift with any edit: a union gains a member or changes its order.
        """
        return any(_is_same_complaint(*messages) for messages in self._respelled_messages(old, new))

    def _respelled_messages(self, old: Site, new: Site) -> Iterator[tuple[str, str]]:
        """Both messages, without the local names that only one side has, and with renames applied or not."""
        only_old, only_new = old.bindings.keys() - new.bindings.keys(), new.bindings.keys() - old.bindings.keys()
        after = _respelled(new, dict.fromkeys(only_new, "_"))
        for renamed in ({}, self._renamed):  # A word may be renamed in one class and kept in another.
            yield _respelled(old, {**renamed, **dict.fromkeys(only_old, "_")}), after

    def _is_same_line(self, old: Site, new: Site) -> bool:
        renamed = {before: after for before, after in self._renamed.items() if before not in old.bindings}
        return new.text in (old.text, respell(old.text, renamed)) and self._says_the_same(old, new)

    def _is_same_statement(self, old: Site, new: Site) -> bool:
        return self._is_same_node(old, old.statement, new, new.statement) and self._says_the_same(old, new)

    def _is_same_expression(self, old: Site, new: Site) -> bool:
        """The faulty expression is still there, in the statement that the old one was edited into."""
        if not (old.statement and new.statement and self._says_the_same(old, new)):
            return False
        if old.kind is Kind.SURPLUS_ARGUMENT and not self._is_same_callee(old, new):
            return False
        return self._is_same_node(old, old.nodes[-1], new, new.nodes[-1]) and self._is_in_the_successor(old, new)

    def _is_same_callee(self, old: Site, new: Site) -> bool:
        name = callee_name(old.subject)
        return callee_name(new.subject) in (name, self._renamed.get(name))

    def _is_edited_expression(self, old: Site, new: Site) -> bool:
        """The faulty expression was itself edited, and pyright says nothing of it that it did not say before."""
        says_nothing_new = any(
            _is_same_complaint(before, after) and words_in(after) <= words_in(before)
            for before, after in self._respelled_messages(old, new)
        )
        return says_nothing_new and any(is_edited_form(old, new, renamed) for renamed in ({}, self._renamed))

    def _was_rewritten_in_place(self, old: Site, new: Site) -> bool:
        """Whether the new error's line took the place of the old one's, in an edit that replaced line for line."""
        hunks = self._change.lines(new.error.path).hunks
        pairs = (zip(before, after, strict=True) for before, after in hunks if len(before) == len(after))
        is_same_file = self._change.old_path(new.error.path) == old.error.path
        return is_same_file and any((old.error.line, new.error.line) in lines for lines in pairs)

    def _is_in_the_successor(self, old: Site, new: Site) -> bool:
        """Whether the new error is in the statement that the old error's statement was edited into."""
        if not (old.statement and new.statement):
            return False
        shared = old.bindings.keys() & new.bindings.keys()
        before = old.print_of(old.statement, shared, self._renamed, inline=False)

        assigned = _assigned(old.statement) & shared

        def likeness(statement: ast.AST) -> tuple[bool, float, bool]:
            after = new.print_of(statement, shared, {}, inline=False)
            ratio = SequenceMatcher(None, before, after, autojunk=False).ratio()
            return bool(assigned & _assigned(statement)), ratio, statement is new.statement

        lines = self._change.lines(new.error.path)
        written = [node for node in new.statements() if lines.touches(node.lineno, node.end_lineno or node.lineno)]
        in_place = [node for node in new.statements() if lines.old_line(node.lineno) == vars(old.statement)["lineno"]]
        successor = max([new.statement, *written, *in_place], key=likeness)
        # Or it was given a name of its own, which that statement now uses.
        return successor is new.statement or bool((_assigned(new.statement) - shared) & names_in(successor))

    def _is_same_node(self, old: Site, before: ast.AST | None, new: Site, after: ast.AST | None) -> bool:
        shared = old.bindings.keys() & new.bindings.keys()
        return bool(before and after) and any(
            old.print_of(before, shared, renamed, inline) == new.print_of(after, shared, {}, inline)
            for inline in (False, True)
            for renamed in ({}, self._renamed)
        )

    def _was_relocated(self, old: Site, new: Site) -> bool:
        """Into a new helper, out of an inlined one, or with a module's statements into another file."""
        change = self._change
        if old.error.path not in change.by_old_path or new.error.path not in change.by_new_path:
            return False
        if change.lines(new.error.path).old_line(new.error.line) is not None or not self._says_the_same(old, new):
            return False
        if not old.scope.qualname and not new.scope.qualname:
            return old.text == new.text and self._gave_code(old, new)
        if not (old.nodes and new.nodes):
            return False
        if old.print_of(old.nodes[-1], (), self._renamed, False) != new.print_of(new.nodes[-1], (), {}, False):
            return False
        caller, former = change.new_self(old.scope), change.old_self(new.scope)
        if former is None:
            return bool(caller) and self._reaches(caller, new.scope)
        return caller is None and old.scope.short_name in former.content

    def _reaches(self, caller: Symbol, helper: Symbol) -> bool:
        """Whether a function uses a new helper, directly or through other new ones."""
        change = self._change
        outline = change.outline(change.head, helper.path)
        unvisited = [symbol for symbol in outline.symbols.values() if symbol.qualname and not change.old_self(symbol)]
        reached = [caller]
        for symbol in reached:
            used = [other for other in unvisited if other.short_name in symbol.content]
            unvisited = [other for other in unvisited if other not in used]
            reached += used
        return helper in reached

    def _gave_code(self, old: Site, new: Site) -> bool:
        paths = (old.error.path, new.error.path)
        moves = self._change.pairs.forward.items()
        return self._change.new_path(paths[0]) != paths[1] and any((a.path, b.path) == paths for a, b in moves)


def _assigned(statement: ast.AST) -> set[str]:
    targets = [statement.target] if isinstance(statement, ast.AnnAssign) else getattr(statement, "targets", [])
    return {name for target in targets for name in names_in(target)}


def _respelled(site: Site, renamed: Mapping[str, str]) -> str:
    return quoted_parts_replaced(site.error.message, lambda quoted: respell(quoted, renamed))


def _is_same_complaint(old_message: str, new_message: str) -> bool:
    old, new = headline(old_message), headline(new_message)
    pairs = zip(old.types, new.types, strict=True)
    return old.complaint == new.complaint and all(a & b or UNKNOWN in a | b for a, b in pairs)
