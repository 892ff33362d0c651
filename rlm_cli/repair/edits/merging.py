"""Merges a code block into a module, definition by definition. What the block leaves out stays.

A function or variable replaces the one of its name, a class is merged member by member, and something new goes next to
its neighbours in the block. So a block with only `def grow(self): ...` replaces `Box.grow` and keeps the rest.
"""

import ast
import re
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager

from rlm_cli.analysis.imports import names_in
from rlm_cli.analysis.scopes import bound_by
from rlm_cli.analysis.syntax import DEFINITIONS, FUNCTIONS, IMPORTS, ProjectPython
from rlm_cli.editing.imports import ImportEdits, ImportedName, ImportStatement
from rlm_cli.editing.source import Lines
from rlm_cli.editing.splices import Splices
from rlm_cli.editing.statements import opening_of
from rlm_cli.repair.edits.code import (
    ParsedBlock,
    is_docstring,
    line_range,
    name_of,
    parse_lines,
    statements_of,
    syntax_of,
)
from rlm_cli.repair.edits.forgotten_imports import forgotten_imports
from rlm_cli.repair.edits.matching import uses_tabs, width_of
from rlm_cli.repair.edits.reply import EditError

_Body = ast.Module | ast.ClassDef
# The names of nested classes, outermost first. The empty path stands for the module itself.
_ClassPath = tuple[str, ...]


class Merger:
    """Merges one block into one module. The lines are parsed again after each edit, so positions are never stale."""

    def __init__(self, path: str, lines: list[str], block: ParsedBlock, python: ProjectPython | None) -> None:
        self._path, self._lines, self._block, self._python = path, list(lines), block, python
        self._tabs = uses_tabs(lines)

    def merged(self, is_own: Callable[[str], bool], nearby: Iterable[ImportedName]) -> list[str]:
        """The module's new lines. `is_own` says whether a top-level module belongs to the project.

        `nearby` has the imports of other files, which the model may have taken for granted.
        """
        if module := parse_lines(self._lines, self._python):
            self._merge(self._block.body, ())
        else:
            self._merge_into_broken_file()
        if module or parse_lines(self._lines, self._python):
            self._merge_imports(_used_names(module) if module else set(), is_own)
            with self._editing_imports(is_own) as (edits, _, merged):
                for name in forgotten_imports(merged, self._block.body, nearby):
                    edits.add(name)
        return self._lines

    def _merge_imports(self, used_before: set[str], is_own: Callable[[str], bool]) -> None:
        """Add the block's imports that the module needs, and drop those that the merge made needless."""
        module, is_package = self._module(), self._path.endswith("__init__.py")
        have, used, defined = (
            ImportedName.all_in(statements_of(module)),
            _used_names(module),
            set(map(name_of, module.body)),
        )
        offered = (
            name for name in ImportedName.all_in(self._block.body) if name not in have and name.bound not in defined
        )
        # A package may hand its imports on, so there they all count as used.
        added = [name for name in offered if is_package or name.bound in used or name.module == "__future__"]
        # `import a.b` and `import *` add to what other imports bind. Any other import takes its name over.
        dropped = {name.bound for name in added if name.item != "*" and (name.alias or "." not in name.item)}
        dropped |= set() if is_package else used_before - used
        with self._editing_imports(is_own) as (edits, source, module):
            for node in (node for node in module.body if isinstance(node, IMPORTS)):
                # A comment there says that the import has a purpose.
                is_kept = re.search("[#;]", "".join(self._lines[slice(*line_range(node))]))
                for alias in (alias for alias in node.names if bound_by(alias)[0] in dropped and not is_kept):
                    edits.replace(ImportStatement(node, source.span_of(node), module), alias)
        with self._editing_imports(is_own) as (edits, _, _):
            for name in added:
                edits.add(name)

    @contextmanager
    def _editing_imports(self, is_own: Callable[[str], bool]) -> Iterator[tuple[ImportEdits, Lines, ast.Module]]:
        source, module = Lines("".join(f"{line}\n" for line in self._lines)), self._module()
        edits = ImportEdits(splices := Splices(source, self._path), module, is_own)
        yield edits, source, module
        edits.write()
        self._lines = Lines(splices.result()).split()

    def _module(self) -> ast.Module:
        if module := parse_lines(self._lines, self._python):
            return module
        raise EditError(f"Your code does not fit into {self._path}. Use a SEARCH block.")

    def _scope(self, names: _ClassPath) -> _Body:
        scope = self._module()
        for name in names:
            scope = next(node for node in statements_of(scope) if isinstance(node, ast.ClassDef) and node.name == name)
        return scope

    def _merge(self, nodes: list[ast.stmt], names: _ClassPath) -> None:
        for at, node in enumerate(nodes):
            if not name_of(node):
                self._merge_unnamed(node, names, is_first=not at)
                continue
            home = self._home(node, names, nodes)
            old = self._counterpart(node, self._scope(home))
            if old is None:
                self._add(node, home, nodes[:at], nodes[at + 1 :])
            elif isinstance(old, ast.ClassDef) and isinstance(node, ast.ClassDef):
                self._merge(node.body, (*home, node.name))
                self._replace_header(node, home)
            elif syntax_of(old) != syntax_of(node) or self._edits_only_comments(old, node):
                self._replace(old, node, self._scope(home))

    def _edits_only_comments(self, old: ast.stmt, node: ast.stmt) -> bool:
        """Whether an equal function is sent for its comments. Among several, it is an echo that may have lost them."""
        texts = (self._lines[slice(*line_range(old))], self._block.lines[slice(*line_range(node))])
        before, after = (re.findall(r"#.*", "\n".join(lines)) for lines in texts)
        functions = sum(isinstance(part, FUNCTIONS) for part in ast.walk(ast.Module(self._block.body, [])))
        return before != after and functions == 1

    def _replace(self, old: ast.stmt, node: ast.stmt, scope: _Body) -> None:
        first, last = line_range(old)
        others = (other for other in (scope, *scope.body) if isinstance(other, ast.stmt) and other is not old)
        if any(first < other.lineno <= last for other in others):
            raise EditError(f"{name_of(node)} shares its line in {self._path} with other code. Use a SEARCH block.")
        # A model that leaves the decorators out seldom means to remove them.
        is_rebound = _first_parameter(node) == "self" and _first_parameter(old) != "self"
        first = first if getattr(node, "decorator_list", None) or is_rebound else old.lineno - 1
        self._lines[first:last] = self._block.text_of(node, width_of(self._lines[first]), self._tabs)

    def _merge_unnamed(self, node: ast.stmt, names: _ClassPath, is_first: bool) -> None:
        """Merge a docstring or a guarded import. Any other statement that defines nothing has no known place."""
        scope = self._scope(names)
        is_filler = (
            isinstance(node, ast.Pass) or syntax_of(node) == ("<Expr", "=Ellipsis") or "__name__" in names_in(node)
        )
        if is_filler or isinstance(node, IMPORTS) or any(syntax_of(old) == syntax_of(node) for old in scope.body):
            return
        if is_docstring(node):
            if is_first and scope.body and is_docstring(scope.body[0]):
                self._replace(scope.body[0], node, scope)
            elif is_first and scope.body:
                at = _header_end(scope) if isinstance(scope, ast.ClassDef) else line_range(scope.body[0])[0]
                self._lines[at:at] = [*self._block.text_of(node, width_of(self._lines[at]), self._tabs), ""]
        elif not names and (taken := _imported_by(node)) and not any(taken & _imported_by(old) for old in scope.body):
            opening = opening_of(scope)
            at = line_range(opening[-1])[1] if opening else 0
            self._lines[at:at] = [*[""] * bool(at), *self._block.text_of(node, 0, self._tabs), *[""] * (not at)]
        else:
            line = self._block.lines[node.lineno - 1].strip()
            raise EditError(f"It is not clear where `{line}` goes in {self._path}. Use a SEARCH block for it.")

    def _home(self, node: ast.stmt, names: _ClassPath, beside: list[ast.stmt]) -> _ClassPath:
        """The class or module that a definition belongs to, since a method is often sent without its class."""
        module = self._module()
        if names or not isinstance(node, FUNCTIONS):
            return names
        is_method = _first_parameter(node) in ("self", "cls")
        if not is_method and any(name_of(old) == node.name for old in statements_of(module)):
            return ()
        classes = dict(_classes(module, ()))
        wanted = [{node.name}, {name_of(other) for other in beside}] if is_method else [{node.name}]
        for members in wanted:
            homes = [path for path, scope in classes.items() if _has_member(scope, members, is_static=not is_method)]
            if len(homes) > 1:
                listed = " and ".join(".".join(home) for home in homes[:3])
                raise EditError(f"{node.name} is ambiguous: {listed} have one. Send it inside its `class` line.")
            if homes:
                return homes[0]
        if is_method and len(classes) > 1:
            raise EditError(f"It is not clear which class {node.name} belongs to. Send it inside its `class` line.")
        return next(iter(classes), ()) if is_method else ()

    def _counterpart(self, node: ast.stmt, scope: _Body) -> ast.stmt | None:
        """The statement that this one replaces, or None if it is new."""
        namesakes = [old for old in statements_of(scope) if name_of(old) == name_of(node)]
        if same := [old for old in namesakes if syntax_of(old) == syntax_of(node)]:
            return same[0]
        alike = [old for old in namesakes if _decorators(old) == _decorators(node)]
        if any(word in ("setter", "deleter", "register") for word in _decorators(node)) and not alike:
            return None  # Such functions share a name on purpose.
        if len(namesakes) > 1 and len(alike) != 1:
            raise EditError(
                f"{name_of(node)} is ambiguous: {self._path} defines it more than once. Use a SEARCH block."
            )
        return next(iter(alike or namesakes), None)

    def _replace_header(self, node: ast.ClassDef, home: _ClassPath) -> None:
        old = self._scope((*home, node.name))
        assert isinstance(old, ast.ClassDef)
        parts = [[owner.bases, owner.keywords, owner.decorator_list] for owner in (old, node)]
        if any(parts[1]) and syntax_of(parts[0]) != syntax_of(parts[1]):
            first = line_range(old)[0] if node.decorator_list else old.lineno - 1
            header = self._block.text_of(node, width_of(self._lines[first]), self._tabs, _header_end(node))
            self._lines[first : _header_end(old)] = header

    def _add(self, node: ast.stmt, home: _ClassPath, before: list[ast.stmt], after: list[ast.stmt]) -> None:
        """Insert a new definition or variable. `before` and `after` are its neighbours in the block."""
        scope, name = self._scope(home), name_of(node) or ""
        is_definition = isinstance(node, DEFINITIONS)
        used = _used_names(self._module()).union(
            *(names_in(other) for other in (*before, *after) if isinstance(other, DEFINITIONS))
        )
        if not (home or is_definition or name.isupper() or name.startswith("_") or name in used):
            return  # Part of an example of use.
        own = {name_of(old): old for old in scope.body if name_of(old)}
        following = next((own[key] for other in after if (key := name_of(other)) in own), None)
        preceding = next((own[key] for other in reversed(before) if (key := name_of(other)) in own), None)
        gap = [""] * ((1 if home else 2) if is_definition else 0)
        text = self._block.text_of(node, width_of(self._lines[line_range(scope.body[0])[0]]) if home else 0, self._tabs)
        is_among_variables = any(old and not isinstance(old, DEFINITIONS) for old in (preceding, following))
        if not is_definition and not is_among_variables and not names_in(node) & own.keys():
            opening = opening_of(scope, (*IMPORTS, ast.Assign, ast.AnnAssign))
            at = line_range(opening[-1])[1] if opening else line_range(scope.body[0])[0] if scope.body else 0
            is_apart = not opening or not name_of(opening[-1])
            self._lines[at:at] = [*[""] * is_apart, *text] if opening else [*text, *[""] * (1 if home else 2)]
        elif following and not preceding:
            at = line_range(following)[0]
            while at and self._lines[at - 1].lstrip().startswith("#"):
                at -= 1
            self._lines[at:at] = [*text, *(gap or [""] * (not is_among_variables))]
        else:
            last = preceding or next((old for old in reversed(scope.body) if "__name__" not in names_in(old)), None)
            at = line_range(last)[1] if last else 0
            self._lines[at:at] = [*gap, *text] if last else text

    def _merge_into_broken_file(self) -> None:
        """Replace definitions in a file that does not parse, taking each to end where its indentation does."""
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
            self._lines[first:last] = text[node.lineno - 1 - line_range(node)[0] :]


def _used_names(module: ast.Module) -> set[str]:
    """The names that a module may use. Words in strings count, for `__all__`, annotations and doctests."""
    parts = list(ast.walk(module))
    texts = " ".join(part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str))
    return {part.id for part in parts if isinstance(part, ast.Name)} | set(re.findall(r"\w+", texts))


def _classes(scope: _Body, path: _ClassPath) -> Iterator[tuple[_ClassPath, ast.ClassDef]]:
    for node in (node for node in statements_of(scope) if isinstance(node, ast.ClassDef)):
        yield (*path, node.name), node
        yield from _classes(node, (*path, node.name))


def _has_member(owner: ast.ClassDef, names: Container[str | None], is_static: bool) -> bool:
    members = (node for node in statements_of(owner) if name_of(node) in names)
    return any(not is_static or "staticmethod" in _decorators(node) for node in members)


def _header_end(node: ast.ClassDef) -> int:
    return max(node.lineno, line_range(node.body[0])[0])


def _decorators(node: ast.stmt) -> tuple[str, ...]:
    return syntax_of(getattr(node, "decorator_list", []))


def _first_parameter(node: ast.stmt) -> str | None:
    return next((parameter.arg for parameter in node.args.args), None) if isinstance(node, FUNCTIONS) else None


def _imported_by(node: ast.stmt) -> set[str]:
    """The names that an `if` or a `try` imports."""
    parts = ast.walk(node) if isinstance(node, ast.If | ast.Try) else ()
    return {name for part in parts if isinstance(part, ast.alias) for name in bound_by(part)}
