"""The part of the base that can excuse the head's errors. The rest need not be checked a second time."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator

from rlm_cli.change.code_change import CodeChange
from rlm_cli.change.paths import is_test_module
from rlm_cli.change.syntax import FUNCTIONS, source_lines
from rlm_cli.runners.pyright import Diagnostic

# A call may begin a few lines above its faulty argument.
_CONTEXT_LINES = 3
# These in a body tell pyright something about code outside it.
_SEEN_FROM_OUTSIDE = (ast.Global, ast.Yield, ast.YieldFrom)


def base_sources(change: CodeChange, at_head: list[Diagnostic]) -> dict[str, bytes]:
    """The base's files to check, with the bodies blanked that neither hold such an error nor affect one."""
    errors: dict[str | None, list[Diagnostic]] = defaultdict(list)
    for error in at_head:
        errors[change.old_path(error.path)].append(error)
    has_moved_code = any(error.path in change.by_new_path for error in at_head)
    paths = [p for p in change.base.python_files if p in errors or (has_moved_code and p in change.by_old_path)]
    return {path: _blanked(change, path, source, errors[path]) for path, source in change.base.scan(paths)}


def is_explained(change: CodeChange, error: Diagnostic) -> bool:
    """Whether an error is in code that the change touched, or on a line or in a message that names such code."""
    scope = change.outline(change.head, error.path).at(error.line)
    spans = scope.spans if scope.qualname else ((error.line, error.end_line),)
    if any(change.lines(error.path).touches(first, last) for first, last in spans):
        return True
    names = {name.rpartition(".")[2] for symbol in change.symbols for name in (symbol.name, symbol.old_name or "")}
    lines = source_lines(change.head.read(error.path) or b"")[max(0, error.line - _CONTEXT_LINES) : error.end_line]
    return not names.isdisjoint(re.findall(r"\w+", " ".join([error.message, *lines])))


def _blanked(change: CodeChange, path: str, source: bytes, errors: list[Diagnostic]) -> bytes:
    tree = change.tree(change.base, path)
    # Blanking a body makes what only it used look unused.
    if tree is None or any(error.rule.startswith("reportUnused") for error in errors):
        return source
    needed = {line for error in errors if (line := change.lines(error.path).old_line(error.line))}
    if path in change.by_old_path:
        if (new_path := change.new_path(path)) is None:
            return source
        for old, _ in change.lines(new_path).hunks:
            needed.update(range(old.start - 1, old.stop + 1))
    lines = source.splitlines(keepends=True)
    for function in _functions(tree):
        body, last = function.body[0], function.end_lineno or function.lineno
        first = min(node.lineno for node in [body, *getattr(body, "decorator_list", [])])
        start = min(node.lineno for node in [function, *function.decorator_list])
        indent = lines[first - 1][: body.col_offset]
        if not indent.strip() and needed.isdisjoint(range(start, last + 1)) and _is_opaque(function, path):
            lines[first - 1 : last] = [indent + b"assert False\n", *[b"\n"] * (last - first)]
    return b"".join(lines)


def _functions(node: ast.AST) -> Iterator[ast.FunctionDef | ast.AsyncFunctionDef]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, FUNCTIONS):
            yield child
        elif isinstance(child, ast.ClassDef):
            yield from _functions(child)


def _is_opaque(function: ast.FunctionDef | ast.AsyncFunctionDef, path: str) -> bool:
    """Whether the rest of the program knows the function by its signature alone."""
    is_never_called = is_test_module(path) and function.name.startswith("test_")
    # Having no real body is what makes some methods abstract.
    is_stub = all(isinstance(node, ast.Expr | ast.Pass | ast.Raise) for node in function.body)
    if is_stub or not (function.returns or is_never_called):
        return False
    return not any(
        isinstance(node, _SEEN_FROM_OUTSIDE) or (isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))
        for node in ast.walk(function)
    )
