"""Where the project's interpreter finds a symbol, and which functions it is to instrument."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from rlm_cli.analysis.program import Program
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.behavior.entries import Entry
from rlm_cli.behavior.statements import functions_of
from rlm_cli.git.paths import ancestors, join, relative_to
from rlm_cli.session.copies import Copy
from rlm_cli.session.run import Run


class Places:
    def __init__(self, workspace: Run) -> None:
        self._workspace = workspace

    def of(self, program: Program, symbol: Symbol) -> dict[str, Any]:
        """`folder` goes on sys.path, for a file that no install makes importable."""
        path, folder = symbol.path, None
        module = self._workspace.layout(program.side).module_of(path)
        is_loose = join(posixpath.dirname(path), "__init__.py") not in program.side.entries
        if module is None or is_loose:
            folder = next(
                (
                    up
                    for up in ancestors(posixpath.dirname(path))
                    if join(up, "__init__.py") not in program.side.entries
                ),
                "",
            )
        if module is None:
            module = relative_to(path, folder or "").removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        return {"path": path, "module": module, "qualname": symbol.qualname, "folder": folder}

    def label(self, program: Program, symbol: Symbol) -> str:
        return f"{self.of(program, symbol)['module']}:{symbol.qualname}"


def target_of(entry: Entry) -> str:
    return f"{entry.symbol.path}:{entry.symbol.qualname}"


def targets_in(program: Program, watched: Iterable[Entry]) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for entry in watched:
        symbol = entry.old if program.is_base else entry.new
        for function in functions_of(program, symbol):
            found[symbol.path if symbol else ""][str(function.lineno)] = target_of(entry)
    return dict(found)


def masks_of(copy: Copy) -> list[list[str]]:
    return [[str(copy.root), "<checkout>"], [str(copy.overlay.folder), "<environment>"]]
