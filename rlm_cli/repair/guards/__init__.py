"""This package rejects patches that would pass the checks by cheating, such as by undoing the user's change."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.renames import ChangedSymbol, SymbolStatus
from rlm_cli.analysis.symbols import SymbolKind
from rlm_cli.config.toml import read_toml_or_nothing, table
from rlm_cli.git.changed_files import ChangedFile
from rlm_cli.git.paths import is_python, is_test_code
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.repair.guards.reverts import undone_parts
from rlm_cli.repair.task import Task
from rlm_cli.results import some_of

# A request with one of these words leaves it to the model to find what should go.
_OPEN_ENDED = re.compile(r"\b(dead|unused|unreachable|duplicat\w+|dedup\w*|consolidate|merge|unify)\b", re.IGNORECASE)
_REMOVES = re.compile(r"\b(remove|delete|drop|inline|split|fold|convert|turn)\b", re.IGNORECASE)


def objections(task: Task, files: Snapshot, rule_files: set[str]) -> Iterator[str]:
    """Yield objections that need nothing run. Each is worded for the model, and no `--accept` lifts it."""
    patch = task.patch_alone(files)
    if edited := [file.path for file in patch.files if _edits_rlm_config(patch, file, rule_files)]:
        yield f"It edits rlm's own config or rules ({some_of(edited)}), which a patch may not do."
    if paths := [file.path for file in patch.python_files if _starts_to_mention_pytest(task, patch, file)]:
        yield f"It makes {some_of(paths)} depend on pytest. Code must not behave differently under test."
    if task.is_fix and (undone := undone_parts(task, files)):
        yield f"It undoes {some_of(undone)}. Keep what the change is for, and repair it."
    elif lost := _unasked_losses(task, patch):
        yield f"It removes {some_of(lost)}, which was not asked for."


def _edits_rlm_config(patch: CodeChange, file: ChangedFile, rule_files: set[str]) -> bool:
    old = file.old_path or file.path
    names = {path.rpartition("/")[2] for path in (old, file.path)}
    if "rlm.toml" in names or not {old, file.path}.isdisjoint(rule_files):
        return True
    sides = ((patch.base, old), (patch.head, file.path)) if "pyproject.toml" in names else ()
    tables = [table(read_toml_or_nothing(*side), "tool").get("rlm") for side in sides]
    return bool(tables) and tables[0] != tables[1]


def _starts_to_mention_pytest(task: Task, patch: CodeChange, file: ChangedFile) -> bool:
    before, after = (patch.base.read(file.old_path or "") or b"", patch.head.read(file.path) or b"")
    is_new = b"pytest" in after.lower() and b"pytest" not in before.lower()
    return is_new and not is_test_code(file.path) and "pytest" not in task.request.lower()


def _unasked_losses(task: Task, patch: CodeChange) -> list[str]:
    """Name the public symbols, files and user's additions that the patch removes unasked."""
    request = "" if task.is_fix else task.request
    words = set(re.findall(r"\w+", request))
    users_own = {symbol.name for symbol in task.change.symbols if symbol.status is SymbolStatus.ADDED}

    def is_lost(symbol: ChangedSymbol) -> bool:
        *holders, name = symbol.name.split(".")
        # A module is judged by its symbols, and the checks catch any remaining use of a private name.
        is_minor = symbol.kind is SymbolKind.MODULE or name.startswith("_") or is_test_code(symbol.path)
        goes_with_its_holder = _REMOVES.search(request) and words.intersection(holders[-1:])
        is_asked = name in words or _OPEN_ENDED.search(request) or goes_with_its_holder
        return not is_asked and (not is_minor or (symbol.name in users_own and not is_test_code(symbol.path)))

    symbols = [symbol.name for symbol in patch.symbols if symbol.status is SymbolStatus.REMOVED and is_lost(symbol)]
    removed = (file.path for file in patch.files if file.new_path is None and (task.is_fix or not is_python(file.path)))
    return [*symbols, *(path for path in removed if PurePosixPath(path).name not in request)]
