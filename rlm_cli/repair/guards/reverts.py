"""This module finds where a patch undoes the user's change. Only a slip of a few tokens may be taken back."""

import re
from collections import Counter
from collections.abc import Sequence

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.scopes import parameters_of
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import Function, tokens
from rlm_cli.git.paths import is_python, is_test_code
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.repair.task import Task

# An edit of up to this many names, constants and operators may be a slip, such as `>` for `>=` or a stray `+ 1`.
_SLIP = 6
# Nobody adds a call or a further name by accident, as in `math.ceil(a / b)` for `a // b`.
_WRITTEN_ON_PURPOSE = ("<Call", "<Name", "<Attribute")
# Bare structure comes with any statement, so a patch could keep some of it by adding a no-op.
_STRUCTURE = ("[", "]", "None", "<Expr", "<Name")


def undone_parts(task: Task, files: Snapshot) -> list[str]:
    """Describe each part of the user's change that the patch takes back."""
    if _is_all_undone(task.change, files):
        return ["the user's change, and only restores the base"]
    change, patch = task.change, task.patch_alone(files)
    programs = [Program.before(change), Program.after(change), Program.after(change, files)]
    found = []
    for old, new in change.pairs.forward.items():
        if old.content != new.content and not is_test_code(new.path) and (now := patch.new_self(new)):
            versions = [program.function(symbol) for program, symbol in zip(programs, (old, new, now), strict=True)]
            found += _undone_in(new, *versions)
    return found


def _undone_in(symbol: Symbol, old: Function | None, new: Function | None, now: Function | None) -> list[str]:
    if not (old and new and now):
        return []
    before, after, patched = ({parameter.arg for parameter in parameters_of(f.args)} for f in (old, new, now))
    if lost := sorted(after - before - patched):
        return [f"the user's parameter {name} of {symbol.name}" for name in lost]
    is_undone = _code(now) == _code(old) and not _is_slip(_code(old), _code(new))
    return [f"the user's edit to {symbol.name}"] if is_undone else []


def _is_slip(old: list[str], new: list[str]) -> bool:
    is_meant = any(new.count(kind) > old.count(kind) for kind in _WRITTEN_ON_PURPOSE)
    return not is_meant and sum(map(len, _difference(old, new))) <= _SLIP


def _code(function: Function) -> list[str]:
    """Return a function's tokens, without its docstring and other statements that do nothing."""
    statements = (list(tokens(statement)) for statement in function.body)
    acting = (words for words in statements if words != ["<Pass"] and not (words[0] == "<Expr" and len(words) == 2))
    header = tokens([function.args, function.returns, function.decorator_list])
    return [*header, *(word for words in acting for word in words)]


def _is_all_undone(change: CodeChange, files: Snapshot) -> bool:
    """Whether none of the user's edits is left. Tests and other files count only if no code was edited."""
    paths = {path for file in change.files for path in (file.path, file.old_path) if path}
    versions = {path: _words(change, (change.base, change.head, files), path) for path in paths}
    edited = [path for path, (base, head, _) in versions.items() if base != head]
    code = [path for path in edited if is_python(path) and not is_test_code(path)]
    return bool(edited) and not any(_survives(*versions[path]) for path in code or edited)


def _words(change: CodeChange, sides: Sequence[Snapshot], path: str) -> list[list[str]]:
    """Return the file's tokens on each side: those of its syntax if all sides parse, or else of its text."""
    trees = {side: change.tree(side, path) if is_python(path) else None for side in sides if path in side.entries}

    def words(side: Snapshot) -> list[str]:
        text = (side.read(path) or b"").decode(errors="replace")
        return ["(file)", *(tokens(trees[side]) if all(trees.values()) else re.findall(r"\w+|\S", text))]

    return [words(side) if side in trees else [] for side in sides]


def _difference(base: list[str], head: list[str]) -> tuple[list[str], list[str]]:
    """Return the tokens that were added, and those that were removed."""
    before, after = (Counter(word for word in side if word not in _STRUCTURE) for side in (base, head))
    return list((after - before).elements()), list((before - after).elements())


def _survives(base: list[str], head: list[str], patched: list[str]) -> bool:
    """Whether some of the edit from `base` to `head` is still there in `patched`."""
    (added, removed), (still_added, still_removed) = _difference(base, head), _difference(base, patched)
    is_kept = bool({*added} & {*still_added} or {*removed} & {*still_removed})
    return patched != base and (is_kept or not (added or removed))
