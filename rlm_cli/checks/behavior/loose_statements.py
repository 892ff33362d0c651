"""Changes to the statements of a module or a class that define nothing."""

import ast
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from rlm_cli.change.imports import names_in
from rlm_cli.change.program import Program, is_for_type_checkers
from rlm_cli.change.scopes import free_names
from rlm_cli.change.symbols import Symbol, assigned_names
from rlm_cli.change.syntax import BLOCKS, FUNCTIONS, tokens

Item = tuple[str, ...]
# Statements made of these, and of methods of the module's own variables, can only build values.
_INERT_CALLS = {"range", "len", "enumerate", "zip", "sorted", "reversed", "dict", "list", "set", "tuple", "str", "int"}
_FILLERS = ("append", "extend", "add", "update", "setdefault", "items", "keys", "values")


@dataclass(frozen=True)
class ModuleEdit:
    # Whether anything changed that runs when the module is imported, which is all but the bodies of functions.
    runs_otherwise: bool
    # Set if the change is in statements that no symbol accounts for.
    reason: str = ""
    # The names in those statements, and whether they do nothing but build the module's values.
    names: frozenset[str] = frozenset()
    is_inert: bool = False


def module_edit(base: Program, old_path: str, head: Program, new_path: str) -> ModuleEdit:
    if _at_import(base.module(old_path).tree) == _at_import(head.module(new_path).tree):
        return ModuleEdit(runs_otherwise=False)
    old, new = _items(base, old_path, base.change.renamed_words), _items(head, new_path, {})
    before, after = (Counter(item for item, _ in items) for items in (old, new))
    changed = [node for item, node in (*old, *new) if before[item] != after[item] and item[0] not in ("=", "import")]
    ordered = [[(item, node) for item, node in side if before[item] == after[item]] for side in (old, new)]
    changed += _overtaken(*ordered)
    if changed:
        names = frozenset(name for node in changed for name in (*free_names(node), *assigned_names(node)))
        variables = {name for side in (old, new) for item, _ in side if item[0] == "=" for name in item[1:]}
        is_inert = all(_is_inert(node, variables) for node in changed)
        return ModuleEdit(True, "statements that run when it is imported changed", names, is_inert)
    if differing := _imported_for_effect(base, old_path) ^ _imported_for_effect(head, new_path):
        others = [_imported(program, path) for program, path in ((base, old_path), (head, new_path))]
        if one_sided := sorted(name for key, name in differing if not all(key in keys for keys in others)):
            return ModuleEdit(True, f"what importing {one_sided[0]} does now happens on one side only")
    return ModuleEdit(runs_otherwise=True)


def _overtaken(old: list[tuple[Item, ast.stmt]], new: list[tuple[Item, ast.stmt]]) -> list[ast.stmt]:
    """Loose statements that now come on the other side of an import, or of each other."""
    for kept in (lambda item: item[0] not in ("=", "import"), lambda item: item[0] != "="):
        loose = [
            [(index, item) for index, item in enumerate(i for i, _ in side if kept(i)) if item[0] != "import"]
            for side in (old, new)
        ]
        if loose[0] != loose[1]:
            return [node for item, node in new if kept(item) and item[0] != "import"]
    return []


def _at_import(node: ast.AST) -> list[str]:
    own = [value for name, value in ast.iter_fields(node) if name not in BLOCKS]
    blocks = [] if isinstance(node, FUNCTIONS) else [getattr(node, block, []) for block in BLOCKS]
    inner = (word for block in blocks for child in block if not _is_text(child) for word in _at_import(child))
    return [type(node).__name__, *tokens(own), *inner, "end"]


def _is_inert(node: ast.stmt, variables: set[str]) -> bool:
    if not isinstance(node, ast.For | ast.Assign | ast.AugAssign | ast.Expr | ast.Delete):
        return False
    for part in ast.walk(node):
        if isinstance(part, ast.Call) and getattr(part.func, "id", "") not in _INERT_CALLS:
            holder = part.func.value if isinstance(part.func, ast.Attribute) else None
            if (
                not isinstance(holder, ast.Name)
                or holder.id not in variables
                or vars(part.func)["attr"] not in _FILLERS
            ):
                return False
        if (
            isinstance(part, ast.Attribute | ast.Subscript)
            and not isinstance(part.ctx, ast.Load)
            and getattr(part.value, "id", "") not in variables
        ):
            return False
    return True


def class_frame(program: Program, owner: Symbol) -> list[Item]:
    """What a class's body says besides its methods. Under a decorator or a base, annotations and order may count."""
    words = program.change.renamed_words if program.is_base else {}
    items: list[Item] = []
    for node in program.definitions(owner):
        if isinstance(node, ast.ClassDef):
            is_read = bool(node.decorator_list or node.keywords or program.lineage(owner)[1])
            for statement in node.body:
                names = list(assigned_names(statement))
                if names and (is_read or names == ["__slots__"]):
                    items.append(_renamed([*names, *tokens([getattr(statement, "annotation", None)])], words))
                    items += (
                        [tuple(tokens(statement))]
                        if is_read and isinstance(statement, ast.AnnAssign) and "<Call" in tokens(statement)
                        else []
                    )
                elif not names and _does_something(statement):
                    items.append(_renamed(_outline(program, owner.path, statement), words))
    return items


def _items(program: Program, path: str, words: Mapping[str, str]) -> list[tuple[Item, ast.stmt]]:
    items = []
    for node in program.module(path).tree.body:
        if names := list(assigned_names(node)):
            items.append((_renamed(["=", *names], words), node))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            items.append((("import", *tokens(node)), node))
        elif _does_something(node) and "__all__" not in names_in(node):
            items.append((_renamed(_outline(program, path, node), words), node))
    return items


def _does_something(node: ast.stmt) -> bool:
    if is_for_type_checkers(node):
        return bool(node.orelse)
    return not _is_text(node) and not isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.Import, ast.ImportFrom, ast.Pass))


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _outline(program: Program, path: str, node: ast.AST) -> list[str]:
    """The statement, with only the names of what it defines: those are entries of their own."""
    if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
        return [node.name]
    if isinstance(node, ast.stmt) and (names := list(assigned_names(node))):
        return names
    if isinstance(node, ast.ImportFrom):  # By what it gets and from where, whatever those are called on this side.
        items = program.module(path).imports_in(node)
        sources = ([program.imported(item.module, name, path).key for name in (None, item.name)] for item in items)
        return [word for item, source in zip(items, sources, strict=True) for word in (repr(source), item.bound_as)]
    own = [value for name, value in ast.iter_fields(node) if name not in BLOCKS]
    inner = [
        word
        for block in BLOCKS
        for child in getattr(node, block, [])
        for word in (block, *_outline(program, path, child), "end")
    ]
    return [type(node).__name__, *tokens(own), *inner]


def _renamed(words: list[str], renames: Mapping[str, str]) -> Item:
    return tuple(renames.get(word, word) for word in words)


def _imported(program: Program, path: str) -> set[object]:
    items = (item for items in program.module(path).imports.values() for item in items)
    return {program.imported(item.module, item.name, path).key for item in items}


def _imported_for_effect(program: Program, path: str) -> set[tuple[object, str]]:
    """Modules that are imported and never used. One of the standard library does nothing by being imported."""
    module, found = program.module(path), set()
    used = names_in(module.tree)
    for item in (item for items in module.imports.values() for item in items if item.bound_as not in used):
        meaning = program.imported(item.module, item.name, path)
        is_module = item.name is None or (meaning.name and not meaning.symbol and program.path_of(meaning.name, path))
        if is_module and item.top not in sys.stdlib_module_names and not item.optional:
            found.add((meaning.key, item.target))
    return found
