"""Putting the definitions of a code block in the place of a module's own. What the block leaves out stays."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from rlm_cli.analysis.imports import names_in
from rlm_cli.analysis.scopes import bound_by
from rlm_cli.analysis.syntax import FUNCTIONS, parse
from rlm_cli.repair.edits.code import (
    DEFINITIONS,
    IMPORTS,
    Code,
    Scope,
    is_text,
    name_of,
    opening_of,
    span_of,
    statements_of,
    words_of,
)
from rlm_cli.repair.edits.imports import Imports, used_names
from rlm_cli.repair.edits.matching import uses_tabs, width_of
from rlm_cli.repair.edits.reply import EditError


class Merger:
    def __init__(self, path: str, lines: list[str], block: Code, python: Path | None) -> None:
        self._path, self._lines, self._block, self._python = path, list(lines), block, python
        self._tabs = uses_tabs(lines)

    def merged(self) -> list[str]:
        if not Code(self._lines, self._python).tree:
            return self._into_broken_file()
        used_before = used_names(self._scope(()))
        self._merge(self._block.body, ())
        Imports(self._path, self._lines, lambda: self._scope(())).merge(self._block, used_before)
        return self._lines

    def _scope(self, names: tuple[str, ...]) -> Scope:
        scope = parse("\n".join(self._lines).encode(errors="replace"), self._python)
        if scope is None:
            raise EditError(f"Your code does not fit into {self._path}. Use a SEARCH block.")
        for name in names:
            scope = next(node for node in statements_of(scope) if isinstance(node, ast.ClassDef) and node.name == name)
        return scope

    def _merge(self, nodes: list[ast.stmt], names: tuple[str, ...]) -> None:
        for at, node in enumerate(nodes):
            if not name_of(node):
                self._merge_loose(node, names, is_first=not at)
                continue
            home = self._home(node, names, nodes)
            old = self._twin(node, self._scope(home))
            if old is None:
                self._add(node, home, nodes[:at], nodes[at + 1 :])
            elif isinstance(old, ast.ClassDef) and isinstance(node, ast.ClassDef):
                self._merge(node.body, (*home, node.name))
                self._replace_header(node, home)
            elif words_of(old) != words_of(node) or self._is_about_comments(old, node):
                self._replace(old, node, self._scope(home))

    def _is_about_comments(self, old: ast.stmt, node: ast.stmt) -> bool:
        """Among other definitions, an equal one is only an echo, and may have lost its comments."""
        texts = (self._lines[slice(*span_of(old))], self._block.lines[slice(*span_of(node))])
        before, after = (re.findall(r"#.*", "\n".join(lines)) for lines in texts)
        return (
            before != after
            and sum(isinstance(part, FUNCTIONS) for part in ast.walk(ast.Module(self._block.body, []))) == 1
        )

    def _replace(self, old: ast.stmt, node: ast.stmt, scope: Scope) -> None:
        first, last = span_of(old)
        if any(
            other is not old and first < other.lineno <= last
            for other in (scope, *scope.body)
            if isinstance(other, ast.stmt)
        ):
            raise EditError(f"{name_of(node)} shares its line in {self._path} with other code. Use a SEARCH block.")
        # A model that leaves the decorators out seldom means to remove them.
        is_rebound = _first_parameter(node) == "self" and _first_parameter(old) != "self"
        first = first if getattr(node, "decorator_list", None) or is_rebound else old.lineno - 1
        self._lines[first:last] = self._block.text_of(node, width_of(self._lines[first]), self._tabs)

    def _merge_loose(self, node: ast.stmt, names: tuple[str, ...], is_first: bool) -> None:
        """A statement that defines nothing has no name by which to find its place."""
        scope = self._scope(names)
        is_filler = (
            isinstance(node, ast.Pass) or words_of(node) == ("<Expr", "=Ellipsis") or "__name__" in names_in(node)
        )
        if is_filler or isinstance(node, IMPORTS) or any(words_of(old) == words_of(node) for old in scope.body):
            return
        if is_text(node):
            if is_first and scope.body and is_text(scope.body[0]):
                self._replace(scope.body[0], node, scope)
            elif is_first and scope.body:
                at = _header_end(scope) if isinstance(scope, ast.ClassDef) else span_of(scope.body[0])[0]
                self._lines[at:at] = [*self._block.text_of(node, width_of(self._lines[at]), self._tabs), ""]
        elif not names and (taken := _imported_by(node)) and not any(taken & _imported_by(old) for old in scope.body):
            opening = opening_of(scope, with_variables=False)
            at = span_of(opening[-1])[1] if opening else 0
            self._lines[at:at] = [*[""] * bool(at), *self._block.text_of(node, 0, self._tabs), *[""] * (not at)]
        else:
            line = self._block.lines[node.lineno - 1].strip()
            raise EditError(f"It is not clear where `{line}` goes in {self._path}. Use a SEARCH block for it.")

    def _home(self, node: ast.stmt, names: tuple[str, ...], beside: list[ast.stmt]) -> tuple[str, ...]:
        """A method is often sent without its class."""
        module = self._scope(())
        if names or not isinstance(node, FUNCTIONS):
            return names
        is_method = _first_parameter(node) in ("self", "cls")
        if not is_method and any(name_of(old) == node.name for old in statements_of(module)):
            return ()
        classes = dict(_classes(module, ()))
        wanted = [{node.name}, {name_of(other) for other in beside}] if is_method else [{node.name}]
        for members in wanted:
            homes = [
                path
                for path, scope in classes.items()
                if any(
                    name_of(old) in members and (is_method or "staticmethod" in _decorators(old))
                    for old in statements_of(scope)
                )
            ]
            if len(homes) > 1:
                listed = " and ".join(".".join(home) for home in homes[:3])
                raise EditError(f"{node.name} is ambiguous: {listed} have one. Send it inside its `class` line.")
            if homes:
                return homes[0]
        if is_method and len(classes) > 1:
            raise EditError(f"It is not clear which class {node.name} belongs to. Send it inside its `class` line.")
        return next(iter(classes), ()) if is_method else ()

    def _twin(self, node: ast.stmt, scope: Scope) -> ast.stmt | None:
        twins = [old for old in statements_of(scope) if name_of(old) == name_of(node)]
        if same := [old for old in twins if words_of(old) == words_of(node)]:
            return same[0]
        alike = [old for old in twins if _decorators(old) == _decorators(node)]
        if any(word in ("setter", "deleter", "register") for word in _decorators(node)) and not alike:
            return None  # Namesakes of these stand side by side.
        if len(twins) > 1 and len(alike) != 1:
            raise EditError(
                f"{name_of(node)} is ambiguous: {self._path} defines it more than once. Use a SEARCH block."
            )
        return next(iter(alike or twins), None)

    def _replace_header(self, node: ast.ClassDef, home: tuple[str, ...]) -> None:
        old = self._scope((*home, node.name))
        assert isinstance(old, ast.ClassDef)
        parts = [[owner.bases, owner.keywords, owner.decorator_list] for owner in (old, node)]
        if any(parts[1]) and words_of(parts[0]) != words_of(parts[1]):
            first = span_of(old)[0] if node.decorator_list else old.lineno - 1
            header = self._block.text_of(node, width_of(self._lines[first]), self._tabs, _header_end(node))
            self._lines[first : _header_end(old)] = header

    def _add(self, node: ast.stmt, home: tuple[str, ...], before: list[ast.stmt], after: list[ast.stmt]) -> None:
        scope, name = self._scope(home), name_of(node) or ""
        is_definition = isinstance(node, DEFINITIONS)
        used = used_names(self._scope(())).union(
            *(names_in(other) for other in (*before, *after) if isinstance(other, DEFINITIONS))
        )
        if not (home or is_definition or name.isupper() or name.startswith("_") or name in used):
            return  # Part of an example of use.
        own = {name_of(old): old for old in scope.body if name_of(old)}
        following = next((own[key] for other in after if (key := name_of(other)) in own), None)
        preceding = next((own[key] for other in reversed(before) if (key := name_of(other)) in own), None)
        gap = [""] * ((1 if home else 2) if is_definition else 0)
        text = self._block.text_of(node, width_of(self._lines[span_of(scope.body[0])[0]]) if home else 0, self._tabs)
        is_among_variables = any(old and not isinstance(old, DEFINITIONS) for old in (preceding, following))
        if not is_definition and not is_among_variables and not names_in(node) & own.keys():
            opening = opening_of(scope, with_variables=True)
            at = span_of(opening[-1])[1] if opening else span_of(scope.body[0])[0] if scope.body else 0
            is_apart = not opening or not name_of(opening[-1])
            self._lines[at:at] = [*[""] * is_apart, *text] if opening else [*text, *[""] * (1 if home else 2)]
        elif following and not preceding:
            at = span_of(following)[0]
            while at and self._lines[at - 1].lstrip().startswith("#"):
                at -= 1
            self._lines[at:at] = [*text, *(gap or [""] * (not is_among_variables))]
        else:
            last = preceding or next((old for old in reversed(scope.body) if "__name__" not in names_in(old)), None)
            at = span_of(last)[1] if last else 0
            self._lines[at:at] = [*gap, *text] if last else text

    def _into_broken_file(self) -> list[str]:
        """With no tree to go by, a definition ends where its indentation does."""
        for node in (node for node in self._block.body if isinstance(node, DEFINITIONS)):
            heading = re.compile(rf"\s*(async def|def|class) {node.name}\b")
            starts = [at for at, line in enumerate(self._lines) if heading.match(line)]
            if len(starts) != 1:
                raise EditError(f"{self._path} does not parse, so edit it with a SEARCH block.")
            first, last, width = starts[0], starts[0] + 1, width_of(self._lines[starts[0]])
            for at, line in enumerate(self._lines[last:], last):
                if line.strip() and width_of(line) <= width and not line.lstrip().startswith(")"):
                    break
                last = at + 1 if line.strip() else last
            text = self._block.text_of(node, width, self._tabs)
            self._lines[first:last] = text[node.lineno - 1 - span_of(node)[0] :]
        if Code(self._lines, self._python).tree:
            Imports(self._path, self._lines, lambda: self._scope(())).merge(self._block, set())
        return self._lines


def _classes(scope: Scope, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], ast.ClassDef]]:
    for node in (node for node in statements_of(scope) if isinstance(node, ast.ClassDef)):
        yield (*path, node.name), node
        yield from _classes(node, (*path, node.name))


def _header_end(node: ast.ClassDef) -> int:
    return max(node.lineno, span_of(node.body[0])[0])


def _decorators(node: ast.stmt) -> tuple[str, ...]:
    return words_of(getattr(node, "decorator_list", []))


def _first_parameter(node: ast.stmt) -> str | None:
    return next((parameter.arg for parameter in node.args.args), None) if isinstance(node, FUNCTIONS) else None


def _imported_by(node: ast.stmt) -> set[str]:
    """Under `if` or `try`."""
    parts = ast.walk(node) if isinstance(node, ast.If | ast.Try) else ()
    return {name for part in parts if isinstance(part, ast.alias) for name in bound_by(part)}
