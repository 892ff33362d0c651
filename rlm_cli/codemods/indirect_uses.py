"""Lists the Python code that may reach a module's name by a route that rlm cannot follow."""

import ast
import builtins
import re
import sys
from collections.abc import Iterator
from pathlib import PurePosixPath

from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.names import Foreign, Names, OwnModule, holder_of
from rlm_cli.codemods.parsed_file import ScopedNode, last_name, whole_word

_SHOW_ALL_GLOBALS = ("globals", "vars", "locals", "dir")
_AS_A_VALUE = r"^(?![ \t]*(?:from|import|#))[^\n#]*\b{0}(?:\.__(?:dict|path)__|[ \t]*(?:[,)\]}}#]|\r?$| if | or ))"


def list_unresolved_uses(draft: Draft, home: str, word: str, is_module: bool = False) -> None:
    """List what may reach `word` in the module or package `home`. Call this once the edits are made."""
    names = draft.names
    exposures = list(_exposures(names, home))
    for spot in exposures:
        draft.leave(spot, f"this may look up {word} in {home} by a computed name")
    # These files may hold the module in a variable. `getattr(module, name)` hands on only one of its members.
    holding_it = {spot.file.path for spot in exposures if not has_computed_name(spot.above)}
    # A module can also be had from its name in a string, as in `sys.modules["shop.cart"]`.
    quoted = f"['\"]{re.escape(home)}['\"]"
    literal = re.compile((rf"[\[(]{quoted}[\])]" if is_module else quoted).encode())
    holding_it |= {path for path, text in names.index.texts.items() if literal.search(text)}
    is_member = _is_a_member_somewhere(names, word)
    is_explained = not holding_it and (is_module or is_member)
    for file in names.mentioning(word):
        for statement in file.imports:
            is_open = whole_word(word).search(file.source[statement.span]) and not draft.touches(statement)
            if is_open and any(_is_stray(names, item.module, file.path) for item in file.imports_in(statement.node)):
                draft.leave(statement, f"this may import {word} through a link or an altered sys.path")
        for spot in file.spelled(word, ast.Attribute):
            holder = holder_of(names, spot.at(spot.node.value))
            is_stray = isinstance(holder, Foreign) and _is_stray(names, holder.name, file.path)
            is_lazy = isinstance(holder, OwnModule) and _serves_lazily(names, holder.name, word)
            if is_stray or is_lazy or (holder is None and not is_explained):
                is_likely = is_stray or is_lazy or not is_member or file.path in holding_it
                reason = f"{ast.unparse(spot.node.value)} may be the module that has {word}"
                draft.leave(spot, reason, ordinary_word="" if is_likely else word)
        for spot in file.spelled(word, ast.alias):
            if spot.imported.name == word and _serves_lazily(names, spot.imported.module, word):
                draft.leave(spot, f"{spot.imported.module} may hand on {word} through its __getattr__")


def list_unbound_uses(draft: Draft, word: str) -> None:
    """List the uses that no import or definition explains, as in a document whose examples get the name elsewhere."""
    names = draft.names
    for spot in names.spelled(word, ast.Name) if not hasattr(builtins, word) else ():
        top = spot.file.top
        is_unbound = spot.owner(word) is top and word not in top.binders and not names.referent(spot)
        if is_unbound and not spot.fstring and not draft.touches(spot):
            draft.leave(spot, f"it is not known where this {word} comes from")


def has_computed_name(call: ast.AST) -> bool:
    """Whether this is a call such as `getattr(value, name)`, where the name is not written out."""
    if not (isinstance(call, ast.Call) and last_name(call.func) in ("getattr", "hasattr")):
        return False
    return any(not isinstance(name, ast.Constant) for name in call.args[1:2])


def _exposures(names: Names, module: str) -> Iterator[ScopedNode]:
    """The places where a module, or the table of its names, is handed around as a value."""
    for file in names.files_of(module):
        for spot in (spot for name in _SHOW_ALL_GLOBALS for spot in file.spelled(name, ast.Name)):
            if spot.is_called and not spot.above.args and (spot.node.id == "globals" or spot.frame is file.top):
                yield spot
        for spot in file.spelled("__name__", ast.Name):
            if isinstance(spot.above, ast.Subscript) and last_name(spot.above.value) == "modules":
                yield spot
        yield from file.spelled("__path__", ast.Name)
    word = module.rpartition(".")[2]
    for path in filter(names.is_code, names.holding(word) if word else ()):
        text = names.source(path).text
        for name in dict.fromkeys([word, *re.findall(rf"\b{re.escape(word)} as (\w+)", text)]):
            # Most files only import the module and take names from it, and are not worth parsing.
            is_suspect = re.search(_AS_A_VALUE.format(re.escape(name)), text, re.MULTILINE)
            for spot in names.file(path).spelled(name, (ast.Name, ast.Attribute)) if is_suspect else ():
                if not _is_followed(spot) and names.referent(spot) == OwnModule(module):
                    yield spot


def _is_followed(module: ScopedNode) -> bool:
    """Whether this use of a module spells out the one name that it takes from it."""
    above = module.above
    if isinstance(above, ast.Attribute):
        return above.attr not in ("__dict__", "__path__")
    if isinstance(above, ast.Call) and above.args[:1] == [module.node]:
        return any(isinstance(name, ast.Constant) for name in above.args[1:2]) or last_name(above.func) == "multiple"
    return isinstance(above, ast.Assign) and all(isinstance(target, ast.Name) for target in above.targets)


def _serves_lazily(names: Names, module: str, word: str) -> bool:
    """Whether a module lacks the name, and has a `__getattr__` that may supply it."""
    scopes = (file.top.binders for file in names.files_of(module))
    is_submodule = names.is_module(f"{module}.{word}")
    return not is_submodule and any("__getattr__" in bound and word not in bound for bound in scopes)


def _is_a_member_somewhere(names: Names, word: str) -> bool:
    """Whether a class of the repository would explain `value.word`."""
    return any(
        isinstance(spot.node.ctx, ast.Store)
        if isinstance(spot.node, ast.Attribute)
        else spot.frame.is_class and spot in spot.frame.binders.get(word, ())
        for file in names.mentioning(word)
        for spot in file.spelling.get(word, [])
    )


def _is_stray(names: Names, module: str, importer: str) -> bool:
    """Whether a dotted name leads to no known module, and yet starts like a file or folder of the repository."""
    top = module.partition(".")[0]
    if names.is_module(names.full_name(module, importer)) or top in sys.stdlib_module_names:
        return False
    paths = (PurePosixPath(path.removesuffix(".py")) for path in names.side.entries if top in path)
    return any(top in path.parts for path in paths)
