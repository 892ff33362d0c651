"""The part of the base that can excuse the head's errors. The rest need not be checked a second time."""

import ast
from collections import defaultdict

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.checks.types.reach import lines_of
from rlm_cli.checks.types.sources import Sources
from rlm_cli.typecheck.pyright.program import Diagnostic
from rlm_cli.typecheck.pyright.server import Spans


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
