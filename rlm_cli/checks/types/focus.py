"""The part of the base that can excuse the head's errors. The rest need not be checked a second time."""

import ast
import re
from collections import defaultdict

from rlm_cli.change.code_change import CodeChange
from rlm_cli.change.syntax import source_lines
from rlm_cli.checks.types.reach import lines_of
from rlm_cli.checks.types.sources import Sources
from rlm_cli.runners.pyright_program import Diagnostic
from rlm_cli.runners.pyright_session import Spans

# A call may begin a few lines above its faulty argument.
_CONTEXT_LINES = 3


def base_spans(change: CodeChange, base: Sources, at_head: list[Diagnostic]) -> Spans:
    """Where those errors were, and all that the change edited if any of them is in an edited file."""
    lines: dict[str | None, set[int]] = defaultdict(set)
    for error in at_head:
        lines[change.old_path(error.path)].add(change.lines(error.path).old_line(error.line) or 0)
    whole = {change.old_path(error.path) for error in at_head if error.rule.startswith("reportUnused")}
    # Moved code takes a copy of its imports along, unresolved ones too.
    has_imports = any(error.rule == "reportMissingImports" and error.path in change.by_new_path for error in at_head)
    for file in change.python_files if any(error.path in change.by_new_path for error in at_head) else ():
        if file.new_path is None:
            whole.add(file.old_path)
        for old, _ in change.lines(file.path).hunks if file.new_path and file.old_path else ():
            lines[file.old_path].update(range(old.start - 1, old.stop + 1))
    spans = {}
    for path in (path for path in change.base.python_files if path in lines or path in whole):
        units = None if path in whole else base.units(path)
        wanted = {unit for unit in units or () if not lines[path].isdisjoint(range(unit.first, unit.last + 1))}
        if has_imports and path in change.by_old_path:
            wanted.update(unit for unit in units or () if isinstance(unit.node, ast.Import | ast.ImportFrom))
        spans[path] = None if units is None else lines_of(wanted)
    return spans


def is_explained(change: CodeChange, error: Diagnostic) -> bool:
    """Whether an error is in code that the change touched, or on a line or in a message that names such code."""
    scope = change.outline(change.head, error.path).at(error.line)
    spans = scope.spans if scope.qualname else ((error.line, error.end_line),)
    if any(change.lines(error.path).touches(first, last) for first, last in spans):
        return True
    names = {name.rpartition(".")[2] for symbol in change.symbols for name in (symbol.name, symbol.old_name or "")}
    lines = source_lines(change.head.read(error.path) or b"")[max(0, error.line - _CONTEXT_LINES) : error.end_line]
    return not names.isdisjoint(re.findall(r"\w+", " ".join([error.message, *lines])))
