"""Tells the probes where the project's interpreter finds a symbol, and which functions to instrument."""

import posixpath
from collections.abc import Iterable

from rlm_cli.analysis.program import Program
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.behavior.entries import Entry
from rlm_cli.behavior.statements import functions_of, symbol_in
from rlm_cli.git.paths import ancestors, join, relative_to
from rlm_cli.probes.behavior.messages import Location, WatchedCopy
from rlm_cli.session.copies import Copy
from rlm_cli.session.run import Run


def location_of(run: Run, program: Program, symbol: Symbol) -> Location:
    path, home = symbol.path, posixpath.dirname(symbol.path)
    module = run.layout(program.side).module_of(path)
    outside_packages = [up for up in ancestors(home) if join(up, "__init__.py") not in program.side.entries]
    if module is not None and home not in outside_packages:
        return Location(path, module, symbol.qualname)
    folder = next(iter(outside_packages), "")
    if module is None:
        module = relative_to(path, folder).removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    return Location(path, module, symbol.qualname, folder)


def target_of(entry: Entry) -> str:
    """The name under which the calls of both versions are recorded."""
    return f"{entry.symbol.path}:{entry.symbol.qualname}"


def targets_in(program: Program, watched: Iterable[Entry]) -> dict[str, dict[int, str]]:
    found: dict[str, dict[int, str]] = {}
    for entry in watched:
        if symbol := symbol_in(program, entry):
            for function in functions_of(program, symbol):
                found.setdefault(symbol.path, {})[function.lineno] = target_of(entry)
    return found


def watched_copy(run: Run, copy: Copy, program: Program, watched: Iterable[Entry]) -> WatchedCopy:
    masks = {str(copy.root): "<checkout>", str(copy.overlay.folder): "<environment>"}
    return WatchedCopy(str(copy.root), str(run.scratch), masks, targets_in(program, watched))
