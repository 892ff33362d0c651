"""Putting the definitions of a code block in the place of a module's own. What the block leaves out stays."""

import ast
import copy
import re
from collections.abc import Iterator
from pathlib import Path

from rlm_cli.change.imports import names_in
from rlm_cli.change.scopes import bound_by
from rlm_cli.change.symbols import assigned_names
from rlm_cli.change.syntax import FUNCTIONS, parse, tokens
from rlm_cli.refactor.edits.matching import indented, uses_tabs, width_of
from rlm_cli.refactor.edits.reply import EditError

_DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
Scope = ast.Module | ast.ClassDef


class Code:
    """Lines of Python, which may be indented as a whole."""

    def __init__(self, lines: list[str], python: Path | None) -> None:
        is_indented = bool(next((width_of(line) for line in lines if line.strip()[:1] not in ("", "#")), 0))
        self.lines = ["if 1:", *lines] if is_indented else lines
        self.tree = parse("\n".join(self.lines).encode(errors="replace"), python)
        self.body: list[ast.stmt] = []
        if self.tree:
            self.body = [*vars(self.tree.body[0])["body"], *self.tree.body[1:]] if is_indented else self.tree.body

    @property
    def names(self) -> list[str]:
        return [name for node in self.body if (name := name_of(node))]

    def text_of(self, node: ast.stmt, width: int, with_tabs: bool, end: int | None = None) -> list[str]:
        """A statement at another depth. Lines inside strings stay as they are, except in docstrings."""
        docstrings = {id(part.value) for part in ast.walk(node) if isinstance(part, ast.Expr)}
        strings = (part for part in ast.walk(node) if isinstance(part, ast.Constant | ast.JoinedStr))
        fixed = {n for part in strings if id(part) not in docstrings for n in range(part.lineno, part.end_lineno or 0)}
        first, last = span_of(node)
        shift = width - width_of(self.lines[first])
        return [
            line if number in fixed else indented(line, width_of(line) + shift, with_tabs)
            for number, line in enumerate(self.lines[first : end or last], first)
        ]


def name_of(node: ast.stmt) -> str | None:
    return node.name if isinstance(node, _DEFINITIONS) else ",".join(assigned_names(node)) or None


def span_of(node: ast.stmt) -> tuple[int, int]:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) - 1, node.end_lineno or 0


class Merger:
    def __init__(self, path: str, lines: list[str], block: Code, python: Path | None) -> None:
        self._path, self._lines, self._block, self._python = path, list(lines), block, python
        self._tabs = uses_tabs(lines)

    def merged(self) -> list[str]:
        if not Code(self._lines, self._python).tree:
            return self._into_broken_file()
        used_before = self._used()
        self._merge(self._block.body, ())
        self._merge_imports(used_before)
        return self._lines

    def _scope(self, names: tuple[str, ...]) -> Scope:
        scope = parse("\n".join(self._lines).encode(errors="replace"), self._python)
        if scope is None:
            raise EditError(f"Your code does not fit into {self._path}. Use a SEARCH block.")
        for name in names:
            scope = next(node for node in _statements(scope) if isinstance(node, ast.ClassDef) and node.name == name)
        return scope

    def _merge(self, nodes: list[ast.stmt], names: tuple[str, ...]) -> None:
        for at, node in enumerate(nodes):
            if not name_of(node):
                continue
            home = self._home(node, names, nodes)
            old = self._twin(node, self._scope(home))
            if old is None:
                self._add(node, home, nodes[:at], nodes[at + 1 :])
            elif isinstance(old, ast.ClassDef) and isinstance(node, ast.ClassDef):
                self._merge(node.body, (*home, node.name))
                self._replace_header(node, home)
            elif _words(old) != _words(node):
                first, last = span_of(old)
                # A model that leaves the decorators out seldom means to remove them.
                first = first if getattr(node, "decorator_list", None) else old.lineno - 1
                self._lines[first:last] = self._block.text_of(node, width_of(self._lines[first]), self._tabs)

    def _home(self, node: ast.stmt, names: tuple[str, ...], beside: list[ast.stmt]) -> tuple[str, ...]:
        """A method is often sent without its class."""
        module = self._scope(())
        if names or not isinstance(node, FUNCTIONS):
            return names
        is_method = [parameter.arg for parameter in node.args.args[:1]] in (["self"], ["cls"])
        if not is_method and any(name_of(old) == node.name for old in _statements(module)):
            return ()
        classes = dict(_classes(module, ()))
        wanted = [{node.name}, {name_of(other) for other in beside}] if is_method else [{node.name}]
        for members in wanted:
            homes = [path for path, scope in classes.items() if members & set(map(name_of, _statements(scope)))]
            if len(homes) > 1:
                listed = " and ".join(".".join(home) for home in homes[:3])
                raise EditError(f"{node.name} is ambiguous: {listed} have one. Send it inside its `class` line.")
            if homes:
                return homes[0]
        if is_method and len(classes) > 1:
            raise EditError(f"It is not clear which class {node.name} belongs to. Send it inside its `class` line.")
        return next(iter(classes), ()) if is_method else ()

    def _twin(self, node: ast.stmt, scope: Scope) -> ast.stmt | None:
        twins = [old for old in _statements(scope) if name_of(old) == name_of(node)]
        if same := [old for old in twins if _words(old) == _words(node)]:
            return same[0]
        alike = [old for old in twins if _decorators(old) == _decorators(node)]
        if len(twins) > 1 and len(alike) != 1:
            raise EditError(
                f"{name_of(node)} is ambiguous: {self._path} defines it more than once. Use a SEARCH block."
            )
        is_accessor = any(word in ("setter", "deleter") for word in _decorators(node))
        return next(iter(alike or ([] if is_accessor else twins)), None)

    def _replace_header(self, node: ast.ClassDef, home: tuple[str, ...]) -> None:
        old = self._scope((*home, node.name))
        assert isinstance(old, ast.ClassDef)
        parts = [[owner.bases, owner.keywords, owner.decorator_list] for owner in (old, node)]
        if any(parts[1]) and _words(parts[0]) != _words(parts[1]):
            first = span_of(old)[0] if node.decorator_list else old.lineno - 1
            header = self._block.text_of(node, width_of(self._lines[first]), self._tabs, _header_end(node))
            self._lines[first : _header_end(old)] = header

    def _add(self, node: ast.stmt, home: tuple[str, ...], before: list[ast.stmt], after: list[ast.stmt]) -> None:
        scope, name = self._scope(home), name_of(node) or ""
        is_definition = isinstance(node, _DEFINITIONS)
        used = self._used().union(*(names_in(other) for other in (*before, *after) if isinstance(other, _DEFINITIONS)))
        if not (home or is_definition or name.isupper() or name.startswith("_") or name in used):
            return  # Part of an example of use.
        own = {name_of(old): old for old in scope.body if name_of(old)}
        following = next((own[key] for other in after if (key := name_of(other)) in own), None)
        preceding = next((own[key] for other in reversed(before) if (key := name_of(other)) in own), None)
        gap = [""] * ((1 if home else 2) if is_definition else 0)
        text = self._block.text_of(node, width_of(self._lines[span_of(scope.body[0])[0]]) if home else 0, self._tabs)
        if not is_definition and not names_in(node) & own.keys():
            opening = _opening(scope, with_variables=True)
            at = span_of(opening[-1])[1] if opening else span_of(scope.body[0])[0] if scope.body else 0
            is_apart = not opening or not name_of(opening[-1])
            self._lines[at:at] = [*[""] * is_apart, *text] if opening else [*text, *[""] * (1 if home else 2)]
        elif following and not preceding:
            at = span_of(following)[0]
            while at and self._lines[at - 1].lstrip().startswith("#"):
                at -= 1
            self._lines[at:at] = [*text, *(gap or [""])]
        else:
            last = preceding or next((old for old in reversed(scope.body) if "__name__" not in names_in(old)), None)
            at = span_of(last)[1] if last else 0
            self._lines[at:at] = [*gap, *text] if last else text

    def _merge_imports(self, used_before: set[str]) -> None:
        used = self._used()
        for node in (node for node in self._block.body if isinstance(node, _IMPORTS)):
            module = self._scope(())
            have = {_words(_with(old, [alias])) for old in _imports(module) for alias in old.names}
            defined = set(map(name_of, module.body))
            wanted = [
                alias
                for alias in node.names
                if _words(_with(node, [alias])) not in have and bound_by(alias)[0] not in defined
                if bound_by(alias)[0] in used
                or self._path.endswith("__init__.py")
                or _source(node) == (0, "__future__")
            ]
            if wanted:
                self._drop_imports({bound_by(alias)[0] for alias in wanted if alias.asname or "." not in alias.name})
                self._add_import(_with(node, wanted))
        self._drop_imports(set() if self._path.endswith("__init__.py") else used_before - used)

    def _add_import(self, node: ast.Import | ast.ImportFrom) -> None:
        module = self._scope(())
        opening = _opening(module, with_variables=False)
        same = next((old for old in opening if isinstance(old, ast.ImportFrom) and _source(old) == _source(node)), None)
        if same and same.lineno == same.end_lineno and "#" not in self._lines[same.lineno - 1]:
            self._lines[same.lineno - 1] = ast.unparse(_with(same, [*same.names, *node.names]))
            return
        if _source(node) == (0, "__future__"):
            opening = [old for old in opening[:1] if isinstance(old, ast.Expr)]
        at = span_of(opening[-1])[1] if opening else span_of(module.body[0])[0] if module.body else 0
        gap = [""] * (2 if module.body and isinstance(module.body[0], _DEFINITIONS) else 1)
        line = ast.unparse(node)
        self._lines[at:at] = [*[""] * isinstance(opening[-1], ast.Expr), line] if opening else [line, *gap]

    def _drop_imports(self, names: set[str]) -> None:
        for old in reversed([node for node in self._scope(()).body if isinstance(node, _IMPORTS)]):
            kept = [alias for alias in old.names if bound_by(alias)[0] not in names]
            if len(kept) < len(old.names):
                first, last = span_of(old)
                self._lines[first:last] = [ast.unparse(_with(old, kept))] if kept else []
                while not first and self._lines and not self._lines[0].strip():
                    self._lines.pop(0)

    def _used(self) -> set[str]:
        """Words in strings count, for `__all__`, annotations and doctests."""
        parts = list(ast.walk(self._scope(())))
        texts = " ".join(part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str))
        return {part.id for part in parts if isinstance(part, ast.Name)} | set(re.findall(r"\w+", texts))

    def _into_broken_file(self) -> list[str]:
        """With no tree to go by, a definition ends where its indentation does."""
        for node in (node for node in self._block.body if isinstance(node, _DEFINITIONS)):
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
        return self._lines


def _statements(scope: ast.AST) -> Iterator[ast.stmt]:
    """Those under `if` and `try` too."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.stmt):
            yield node
        if isinstance(node, ast.If | ast.Try | ast.ExceptHandler) and "__main__" not in ast.dump(
            getattr(node, "test", ast.Pass())
        ):
            yield from _statements(node)


def _classes(scope: Scope, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], ast.ClassDef]]:
    for node in (node for node in _statements(scope) if isinstance(node, ast.ClassDef)):
        yield (*path, node.name), node
        yield from _classes(node, (*path, node.name))


def _imports(module: Scope) -> list[ast.Import | ast.ImportFrom]:
    return [node for node in _statements(module) if isinstance(node, _IMPORTS)]


def _opening(scope: Scope, with_variables: bool) -> list[ast.stmt]:
    """The docstring and the imports, and perhaps the variables after them."""
    kinds = (*_IMPORTS, *((ast.Assign, ast.AnnAssign) if with_variables else ()))
    found = scope.body[:1] if ast.get_docstring(scope) is not None else []
    for node in scope.body[len(found) :]:
        if not isinstance(node, kinds):
            break
        found.append(node)
    return found


def _header_end(node: ast.ClassDef) -> int:
    return max(node.lineno, span_of(node.body[0])[0])


def _with(node: ast.Import | ast.ImportFrom, names: list[ast.alias]) -> ast.Import | ast.ImportFrom:
    other = copy.copy(node)
    other.names = names
    return other


def _source(node: ast.stmt) -> tuple[int, str | None] | None:
    return (node.level, node.module) if isinstance(node, ast.ImportFrom) else None


def _decorators(node: ast.stmt) -> tuple[str, ...]:
    return _words(getattr(node, "decorator_list", []))


def _words(node: object) -> tuple[str, ...]:
    return tuple(tokens(node))
