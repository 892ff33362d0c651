"""Merges one module into another: all of its code moves, its importers follow, and its file is removed."""

import ast
from collections.abc import Sequence

from rlm_cli.analysis.bindings import is_for_type_checkers
from rlm_cli.analysis.scopes import assigned_in
from rlm_cli.analysis.syntax import IMPORTS, is_text
from rlm_cli.codemods.definition_moves import DefinitionMove
from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.leftovers import list_leftovers
from rlm_cli.codemods.mentions import mentions
from rlm_cli.codemods.names import OwnModule
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode
from rlm_cli.codemods.redirection import enlist, imported_name
from rlm_cli.codemods.required_imports import RequiredImport, is_only_for_types
from rlm_cli.editing.imports import ImportedName
from rlm_cli.editing.source import Span
from rlm_cli.editing.statements import with_comments
from rlm_cli.errors import RlmError
from rlm_cli.git.paths import is_test_code


class ModuleMerge(DefinitionMove):
    def __init__(self, draft: Draft, source: ParsedFile, destination: str) -> None:
        (into, *_), body = draft.names.files_of(destination), source.tree.body
        if into is source:
            raise RlmError(f"{destination} cannot be merged into itself", "Name another module.")
        there = {ast.dump(node) for node in into.tree.body}
        # Both may have `logger = getLogger(__name__)`, and then one is enough.
        self._repeated = [node for node in body if _is_shareable(node) and ast.dump(node) in there]
        code = [node for node in body if not _is_heading(node, body) and node not in self._repeated]
        bound = [name for name in assigned_in(code) if name in source.top.binders]
        super().__init__(draft, source, bound, destination)
        self._statements = [source.spots[node] for node in code]
        self._word = source.module.rpartition(".")[2]

    def _check_statements(self) -> None:
        draft, source = self._draft, self._source
        if source.is_package and source.module in self._names.index.packages:
            raise RlmError(f"{source.module} is a package", "Merge its modules one by one.")
        for spot in source.spelled("__name__", ast.Name):
            if isinstance(spot.above, ast.Compare):
                draft.give_up(spot, f"{source.module} can be run as a script")
        for name in ("__getattr__", "__dir__"):
            for binder in source.top.binders.get(name, []):
                draft.give_up(binder, f"{name} would answer for all of {self._destination.module}")
        for alias in self._imports_of_the_source():
            self._order.remove(alias)
            # Such a test keeps its expectations, and must pass. Its old version can no longer import.
            draft.expected += [f"test-weakened:{alias.file.path}"] * is_test_code(alias.file.path)
        draft.removed.add(source.path)
        draft.expected += [f"api-break:{name}" for name in (source.module, *self._redirected())]

    def _redirected(self) -> Sequence[str]:
        imported = (alias.imported.bound_as for alias in self._spare_imports())
        return list(
            dict.fromkeys([*self._moved, *assigned_in(self._repeated), *self._handed_on(), *imported]).keys() - {"*"}
        )

    def _must_be_brought(self, name: str) -> bool:
        return name not in (*self._moved, *assigned_in(self._repeated), "__name__")

    def _needs_of_the_rest(self, name: str) -> list[RequiredImport]:
        return []

    def _own_imports(self) -> list[ScopedNode]:
        binders = (binder for binders in self._source.top.binders.values() for binder in binders)
        aliases = (binder for binder in binders if isinstance(binder.node, ast.alias) and not self._is_moved(binder))
        return [alias for alias in aliases if alias.imported.module != "__future__"]

    def _handed_on(self) -> list[str]:
        """The imports of the source that another file may take from it."""
        others = set(self._names.holding(self._word)) - {self._source.path}
        names = (alias.imported.bound_as for alias in self._own_imports())
        return [name for name in names if name != "*" and others.intersection(self._names.holding(name))]

    def _spare_imports(self) -> list[ScopedNode]:
        """The imports that no code of the source uses. They are there for others, or for what loading them does."""
        unused = (alias for alias in self._own_imports() if not self._source.global_uses(alias.imported.bound_as))
        return [
            alias for alias in unused if self._destination.module not in (alias.imported.module, alias.imported.target)
        ]

    def _needs_of_the_moved(self) -> tuple[list[RequiredImport], list[ScopedNode]]:
        needs = super()._needs_of_the_moved()[0]
        for alias in self._spare_imports():
            wanted, name = imported_name(alias), alias.imported.bound_as
            if name == "*" or not self._is_there(name, alias, [wanted]):
                needs.append(RequiredImport(self._destination, wanted, (), True, is_only_for_types(alias)))
        # What the source had by `import *` comes with that import.
        return [need for need in needs if need.wanted.module != self._source.module], []

    def _imports_of_the_source(self) -> list[ScopedNode]:
        """The imports of the module itself, and of `*` from it."""
        found = []
        for file in self._names.mentioning(self._word):
            for alias in (statement.at(name) for statement in file.imports for name in statement.node.names):
                meant = alias.imported.module if alias.node.name == "*" else alias.imported.target
                found += [alias] if self._names.full_name(meant, file.path) == self._source.module else []
        return found

    def _update_imports(self, at_top: list[RequiredImport], dropped: list[ScopedNode]) -> None:
        draft, destination = self._draft, self._destination
        redirector = next(iter(self._redirectors.values()), None)
        for alias in self._imports_of_the_source():
            if alias.node.name == "*":
                draft.replace_import(alias, *(redirector.beside.get(alias, []) if redirector else []))
                continue
            wanted = redirector and redirector.replaced.get(alias)
            draft.replace_import(alias, *filter(None, [wanted, self._stand_in(alias, bool(wanted))]))
        for mention in mentions(self._names, self._word):
            is_ours = self._names.member(mention.holder, self._word) == OwnModule(self._source.module)
            if is_ours and mention.start is not None and not draft.splices(mention.file).touches(mention.word):
                draft.leave_at(mention.file, mention.word.start, f"{self._word} is now part of {destination.module}")
        list_leftovers(draft, self._word, package=self._source.package)
        enlist(self._draft, self._destination, filter(self._source.export_entries, self._redirected()))

    def _stand_in(self, alias: ScopedNode, is_redirected: bool) -> ImportedName | None:
        """The import that a file needs if it holds the module itself, or loads it for its effects."""
        item, file, destination = alias.imported, alias.file, self._destination.module
        spots = file.spelled(
            self._word if not item.name and not alias.node.asname else item.bound_as, (ast.Name, ast.Attribute)
        )
        uses = [use for use in spots if self._names.referent(use) == OwnModule(self._source.module)]
        left = [use for use in uses if use.fstring or not self._draft.touches(use)]
        if left and (file is self._destination or (not item.name and not alias.node.asname and "." in item.module)):
            self._draft.give_up(left[0], f"this uses the module {self._source.module} itself")
        if file is self._destination or (uses and not left) or (is_redirected and not left):
            return None
        package, _, word = destination.rpartition(".")
        name = item.bound_as if left or (file.is_package and item.name) else None
        return (
            ImportedName(package, word, name, item.relative)
            if package and name
            else ImportedName(destination, None, name)
        )

    def _spans(self) -> list[Span]:
        """Each statement goes with all the comments since the one before it."""
        source, body = self._source.source, self._source.tree.body
        spans = []
        for statement in self._statements:
            span, index = with_comments(source, self._source.tree, statement.node), body.index(statement.node)
            start = source.start_of((body[index - 1].end_lineno or 0) + 1) if index else 0
            first = source.line_around(len(source.text) - len(source.text[start:].lstrip())).start
            spans.append(Span(first, len(source.text.rstrip()) if statement.node is body[-1] else span.end))
        return spans

    def _cut(self, spans: list[Span]) -> str:
        """The code, under the source's docstring, which becomes a comment."""
        lines = (ast.get_docstring(self._source.tree) or "").splitlines()
        return "".join(f"# {line}".rstrip() + "\n" for line in lines) + "\n\n" * bool(lines) + super()._cut(spans)


def _is_heading(node: ast.stmt, body: list[ast.stmt]) -> bool:
    """Whether a statement is the docstring, an import or part of `__all__`, which are merged rather than moved."""
    if is_for_type_checkers(node):
        return all(isinstance(inner, IMPORTS) for inner in node.body) and not node.orelse
    is_export = isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr) and ast.unparse(
        node
    ).startswith("__all__")
    return isinstance(node, IMPORTS) or is_export or (is_text(node) and node is body[0])


def _is_shareable(node: ast.stmt) -> bool:
    """Whether two modules that both make this assignment could not tell if they shared it."""
    value = getattr(node, "value", None) if isinstance(node, ast.Assign | ast.AnnAssign) else None
    made_by = ast.unparse(value.func).rpartition(".")[2] if isinstance(value, ast.Call) else ""
    is_constant = isinstance(value, ast.Constant) and ast.unparse(node).partition("=")[0].isupper()
    return is_constant or made_by in ("getLogger", "get_logger", "TypeVar", "ParamSpec")
