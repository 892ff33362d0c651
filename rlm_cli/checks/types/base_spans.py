"""Picks the parts of the old version that can excuse the new version's errors, so that only those are checked."""

import ast
from collections import defaultdict

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.checks.types.sources import Sources
from rlm_cli.checks.types.units import lines_of
from rlm_cli.typecheck.protocol import Diagnostic, ErrorKind, Spans


def base_spans(change: CodeChange, base: Sources, at_head: list[Diagnostic]) -> Spans:
    """Take the old places of those errors, and all that the change edited if any of them is in an edited file."""
    lines: dict[str | None, set[int]] = defaultdict(set)
    for error in at_head:
        lines[change.old_path(error.path)].add(change.lines(error.path).old_line(error.line) or 0)
    whole = {change.old_path(error.path) for error in at_head if error.kind is ErrorKind.UNUSED}
    in_edited_files = [error for error in at_head if error.path in change.by_new_path]
    # Moved code takes a copy of its imports along, unresolved ones too.
    has_imports = any(error.kind is ErrorKind.UNRESOLVED_IMPORT for error in in_edited_files)
    for file in change.python_files if in_edited_files else ():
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
