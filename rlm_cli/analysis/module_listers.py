"""Finds the code that may list the modules of a package, and so notices one that is added or removed."""

import ast
import re
from collections.abc import Iterator

from rlm_cli.analysis.computed_names import OWN_CLASS_OR_INSTANCE, imports_by_name
from rlm_cli.analysis.mentions import Mention, aliases_of, everywhere, mentions_of, spelling
from rlm_cli.analysis.module_names import is_part_of
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.symbols import Symbol

_LISTS_MODULES = ("iter_modules", "walk_packages")
_OWN_PLACE = ("__path__", "__file__", "__package__", "__name__", "__spec__")
# These tell where a function, a class or the running code is from.
_FINDS_A_PLACE = ("getfile", "getsourcefile", "getabsfile", "getmodule", "__module__", "__globals__", "co_filename")
_FINDS_A_PLACE += ("stack", "extract_stack", "f_globals", "globals")


def listings_of(program: Program, package: str) -> Iterator[Mention]:
    """The calls such as `pkgutil.iter_modules(plugins.__path__)` that may list a package's modules."""
    top, word = package.partition(".")[0], package.rpartition(".")[2]
    for place in (place for lister in _LISTS_MODULES for place in everywhere(program, lister)):
        if program.module(place.path).name.partition(".")[0] != top:
            continue
        sites = [place, *(mentions_of(program, place.holder) if place.holder.is_function else ())]
        # One that is not told where to look finds the folder by itself.
        parameters = place.function and {arg.arg for arg in ast.walk(place.function.args) if isinstance(arg, ast.arg)}
        if (
            (f"{word}/" in place.path and not set(parameters or ()).difference(OWN_CLASS_OR_INSTANCE))
            or imports_by_name(program, package)
            or any(_points_to_folder(program, path, word) for path in {site.path for site in sites})
            or any(_learns_folder(program, package, site.holder, {place.holder}) for site in sites)
        ):
            yield place


def _learns_folder(program: Program, package: str, symbol: Symbol, seen: set[Symbol]) -> bool:
    """Whether a definition may learn the package's folder, itself or from what it imports, however indirectly."""
    path, feeding = symbol.path, _feeding(program, symbol)
    seen.update(feeding)
    words = {word for each in feeding for word in _words_of(each)}
    items = [item for item in program.index.imports(path) if item.name and item.bound_as in words]
    is_inside = is_part_of(program.module(path).name, package)
    sources = [program.imported(item.module, item.name, path).symbol for item in items]
    is_near = is_inside or any(source and is_part_of(source.module, package) for source in sources)
    asking = [*_asking_own_place(program, path)] if is_inside else []
    asking += [place for word in _FINDS_A_PLACE for place in spelling(program, path, word)] if is_near else []
    if any(place.holder in feeding and not isinstance(place.around, ast.Compare) for place in asking):
        return True
    for item, source in zip(items, sources, strict=True):
        if source in seen or not any(is_part_of(each.module, package) for each in (item, source or item)):
            continue
        # A whole module, or a name that cannot be traced, may hold anything.
        if not source or not source.qualname or _points_to_folder(program, source.path, package.rpartition(".")[2]):
            return True
        if _learns_folder(program, package, source, seen):
            return True
    return False


def _feeding(program: Program, start: Symbol) -> set[Symbol]:
    """The definitions in a symbol's file that it may take a value from: those it names, and who may fill those."""
    found, waiting, new = set[Symbol](), set(program.symbols(start.path).values()), {start}
    while new:
        found, waiting = found | new, waiting - new
        words = {word for each in new for word in _words_of(each)}
        classes = {each.owner or each.qualname for each in new if each.owner or each.is_class}
        variables = {each.short_name for each in new if each.is_variable and "getLogger" not in each.content}
        new = {
            each
            for each in waiting
            if (each.qualname and each.short_name in words) or each.owner in classes or variables & _words_of(each)
        }
    return found


def _words_of(symbol: Symbol) -> set[str]:
    return set(re.findall(r"\w+", " ".join(symbol.content)))


def _points_to_folder(program: Program, path: str, word: str) -> bool:
    """Whether a file's code names the package, or lies in it and asks where it is."""
    if any(spelling(program, path, alias) for alias in aliases_of(program, path, word)):
        return True
    texts = (str(node.value) for node in ast.walk(program.module(path).tree) if isinstance(node, ast.Constant))
    if any(word in text and " " not in text.strip() for text in texts):  # A path or a name, and no sentence.
        return True
    return f"{word}/" in path and any(_asking_own_place(program, path))


def _asking_own_place(program: Program, path: str) -> Iterator[Mention]:
    """The places where a module reads its own name or path. A logger's name does not count."""
    own = (each for name in _OWN_PLACE for each in spelling(program, path, name) if isinstance(each.node, ast.Name))
    return (each for each in own if "logger" not in ast.unparse(each.around or each.node).lower())
