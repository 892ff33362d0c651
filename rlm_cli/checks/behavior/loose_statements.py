"""Changes to the statements of a module or a class that define nothing."""

import ast
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from rlm_cli.change.imports import names_in
from rlm_cli.change.program import Program
from rlm_cli.change.scopes import free_names
from rlm_cli.change.symbols import Symbol, assigned_names
from rlm_cli.change.syntax import BLOCKS, FUNCTIONS, tokens

Item = tuple[str, ...]


@dataclass(frozen=True)
class ModuleEdit:
    # Empty if importing the module does what it did, as far as these statements go.
    reason: str = ""
    # The names in the statements that changed.
    names: frozenset[str] = frozenset()


def module_edit(base: Program, old_path: str, head: Program, new_path: str) -> ModuleEdit:
    old, new = _items(base, old_path, base.change.renamed_words), _items(head, new_path, {})
    before, after = (Counter(item for item, _ in items) for items in (old, new))
    changed = [node for item, node in (*old, *new) if before[item] != after[item] and item[0] != "="]
    # A name that is assigned once has one value wherever it stands. The order of the rest can matter.
    counted = {item for item in before if before[item] == after[item] and (item[0] != "=" or before[item] > 1)}
    read = {name for item, node in new if item[0] != "=" for name in free_names(node)}
    rebound = {name for item in counted if item[0] == "=" for name in item[1:]}
    counted |= {
        item
        for item, node in new
        if before[item] == after[item] and free_names(node) & (read | rebound) & head.symbols(new_path).keys()
    }
    if [item for item, _ in old if item in counted] != [item for item, _ in new if item in counted]:
        changed += [node for item, node in new if item in counted]
    if changed:
        names = frozenset(name for node in changed for name in (*free_names(node), *assigned_names(node)))
        return ModuleEdit("statements that run when it is imported changed", names)
    if differing := _imported_for_effect(base, old_path) ^ _imported_for_effect(head, new_path):
        others = [_imported(program, path) for program, path in ((base, old_path), (head, new_path))]
        if one_sided := sorted(name for key, name in differing if not all(key in keys for keys in others)):
            return ModuleEdit(f"what importing {one_sided[0]} does now happens on one side only")
    return ModuleEdit()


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
                    items.append(_renamed(_outline(statement), words))
    return items


def _items(program: Program, path: str, words: Mapping[str, str]) -> list[tuple[Item, ast.stmt]]:
    items = []
    for node in program.module(path).tree.body:
        if names := list(assigned_names(node)):
            items.append((_renamed(["=", *names], words), node))
        elif _does_something(node) and "__all__" not in names_in(node):
            items.append((_renamed(_outline(node), words), node))
    return items


def _does_something(node: ast.stmt) -> bool:
    if isinstance(node, ast.If) and "TYPE_CHECKING" in names_in(node.test) and not isinstance(node.test, ast.UnaryOp):
        return bool(node.orelse)
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return not is_text and not isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.Import, ast.ImportFrom, ast.Pass))


def _outline(node: ast.AST) -> list[str]:
    """The statement, with only the names of what it defines: those are entries of their own."""
    if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
        return [node.name]
    if isinstance(node, ast.stmt) and (names := list(assigned_names(node))):
        return names
    own = [value for name, value in ast.iter_fields(node) if name not in BLOCKS]
    inner = [
        word for block in BLOCKS for child in getattr(node, block, []) for word in (block, *_outline(child), "end")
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
