"""This module finds the code and files that a patch removes though nobody asked for that."""

import re
from pathlib import PurePosixPath

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.renames import ChangedSymbol, SymbolStatus
from rlm_cli.analysis.symbols import SymbolKind
from rlm_cli.git.paths import is_python, is_test_code
from rlm_cli.repair.task import Task

# A request with one of these words leaves it to the model to find what should go.
_OPEN_ENDED = re.compile(r"\b(dead|unused|unreachable|duplicat\w+|dedup\w*|consolidate|merge|unify)\b", re.IGNORECASE)
_REMOVES = re.compile(r"\b(remove|delete|drop|inline|split|fold|convert|turn)\b", re.IGNORECASE)


def unasked_losses(task: Task, patch: CodeChange) -> list[str]:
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
