"""Finds the imports that a model left out of a code block, which would otherwise cost it a round."""

import ast
import builtins
import sys
from collections.abc import Iterable

from rlm_cli.analysis.scopes import assigned_in, free_names
from rlm_cli.editing.imports import ImportedName


def forgotten_imports(module: ast.Module, block: list[ast.stmt], nearby: Iterable[ImportedName]) -> list[ImportedName]:
    """Give an import for each name of the block that the merged module lacks, if only one is likely.

    The likely ones are the imports that are `nearby`, and else a module of the standard library.
    """
    if any(name.item == "*" for name in ImportedName.all_in(module.body)):
        return []
    parts = [part for node in block for part in ast.walk(node)]
    written = {part.id for part in parts if isinstance(part, ast.Name)}
    free = {name for node in module.body for name in free_names(node)}
    unbound = written & free - {*assigned_in(module.body), *dir(builtins)}
    if not unbound:  # Going through `nearby` parses other files.
        return []
    holders = {part.value.id for part in parts if isinstance(part, ast.Attribute) and isinstance(part.value, ast.Name)}
    known, found = {name for name in nearby if name.bound in unbound}, []
    for word in sorted(unbound):
        standard = [ImportedName(word)] if word in holders and word in sys.stdlib_module_names else []
        choices = [name for name in known if name.bound == word] or standard
        found += choices if len(choices) == 1 else []
    return found
