"""Finds how far an edit to a test file can reach: to none of the old tests, to its own file, or to every test."""

import ast

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.scopes import assigned_in, bound_by, parameters_of
from rlm_cli.analysis.syntax import DEFINITIONS, FUNCTIONS, IMPORTS, dotted_name, is_text, tokens
from rlm_cli.git.changed_files import ChangedFile
from rlm_cli.git.paths import is_test_code
from rlm_cli.testrun.suite_layout import SuiteLayout


def only_adds_tests(change: CodeChange, file: ChangedFile, layout: SuiteLayout) -> bool:
    """Whether the edit only adds tests with new names, and their imports."""
    if not layout.is_test_module(file.path) or file.new_path is None or file.old_path not in (None, file.path):
        return False
    old, new = _bodies(change, file)
    used = {node.id for statement in new for node in ast.walk(statement) if isinstance(node, ast.Name)}
    return bool(new) and _extends(old, new, used) and _far_reaching(old) == _far_reaching(new)


def reaches_other_tests(change: CodeChange, file: ChangedFile, layout: SuiteLayout) -> bool:
    """Whether the edit may change how the tests of other files come out."""
    path = file.old_path or file.path
    if not layout.is_test_module(path):
        return True
    if any(is_test_code(other) and other != path for other in change.index(change.base).loaders(path)):
        return True
    old, new = _bodies(change, file)
    return _far_reaching(old) != _far_reaching(new)


def _bodies(change: CodeChange, file: ChangedFile) -> list[list[ast.stmt]]:
    sides = ((change.base, file.old_path), (change.head, file.new_path))
    return [tree.body if path and (tree := change.tree(side, path)) else [] for side, path in sides]


def _extends(old: list[ast.stmt], new: list[ast.stmt], used: set[str]) -> bool:
    waiting, taken = list(old), set(assigned_in(old))
    for node in new:
        first = waiting[0] if waiting else None
        if first and list(tokens(first)) == list(tokens(node)):
            waiting.pop(0)
        elif isinstance(first, ast.ClassDef) and isinstance(node, ast.ClassDef) and _header(first) == _header(node):
            if not _extends(vars(waiting.pop(0))["body"], node.body, used):
                return False
        elif not _is_new_test(node, taken, used):
            return False
    return not waiting


def _is_new_test(node: ast.stmt, taken: set[str], used: set[str]) -> bool:
    if isinstance(node, ast.Import | ast.ImportFrom):  # One that nothing uses may be a fixture or a hook.
        return all(name in used - taken for alias in node.names for name in bound_by(alias))
    if isinstance(node, DEFINITIONS):
        return node.name.lower().startswith("test") and node.name not in taken and "fixture" not in tokens(node)
    return is_text(node)


def _far_reaching(body: list[ast.stmt]) -> list[list[str]]:
    """Find what may patch things for good: code that runs at collection, session fixtures, and stores into globals."""
    found: list[ast.AST] = []
    for statement in body:
        is_plain = isinstance(statement, ast.Assign) and all(isinstance(t, ast.Name) for t in statement.targets)
        if not (is_plain or is_text(statement) or isinstance(statement, (*DEFINITIONS, *IMPORTS))):
            found.append(statement)
        for function in (node for node in ast.walk(statement) if isinstance(node, FUNCTIONS)):
            imported = assigned_in([node for node in ast.walk(function) if isinstance(node, ast.alias)])
            own = {*assigned_in(function.body), *(p.arg for p in parameters_of(function.args))} - set(imported)
            found += [function] if "='session'" in tokens(function.decorator_list) else []
            found += [node for node in ast.walk(function) if _patches(node, own)]
    return sorted(list(tokens(node)) for node in found)


def _patches(node: ast.AST, own: set[str]) -> bool:
    if isinstance(node, ast.Call):
        return dotted_name(node.func) in ("setattr", "exec") or getattr(node.func, "attr", "") == "start"
    holder = node
    while isinstance(holder, ast.Attribute | ast.Subscript):
        holder = holder.value
    is_store = holder is not node and isinstance(getattr(node, "ctx", None), ast.Store)
    return is_store and getattr(holder, "id", "") not in own


def _header(node: ast.ClassDef) -> list[str]:
    return list(tokens([node.name, node.bases, node.keywords, node.decorator_list]))
