"""Gives a module the imports of a code block, and drops those that merging the block made needless."""

import ast
import re
from collections.abc import Callable

from rlm_cli.editing.imports import ImportEdits, ImportedName, ImportStatement
from rlm_cli.editing.source import Lines
from rlm_cli.editing.splices import Splices
from rlm_cli.editing.statements import IMPORTS
from rlm_cli.repair.edits.code import ParsedBlock, line_range, name_of, statements_of


def used_names(module: ast.Module) -> set[str]:
    """The names that a module may use. Words in strings count, for `__all__`, annotations and doctests."""
    parts = list(ast.walk(module))
    texts = " ".join(part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str))
    return {part.id for part in parts if isinstance(part, ast.Name)} | set(re.findall(r"\w+", texts))


def missing_imports(module: ast.Module, block: ParsedBlock, is_package: bool) -> list[ImportedName]:
    """The block's imports that the module uses and lacks. A package takes them all, since it may hand them on."""
    have = {name for node in statements_of(module) if isinstance(node, IMPORTS) for name in ImportedName.all_of(node)}
    used, defined = used_names(module), set(map(name_of, module.body))
    offered = (name for node in block.body if isinstance(node, IMPORTS) for name in ImportedName.all_of(node))
    new = (name for name in offered if name not in have and name.bound not in defined)
    return [name for name in new if name.bound in used or is_package or name.module == "__future__"]


def without_imports(lines: list[str], module: ast.Module, names: set[str]) -> list[str]:
    """Drop the top-level imports that bind these names, unless a comment says that they have a purpose."""
    source = _as_text(lines)
    edits = ImportEdits(splices := Splices(source, ""), module, lambda top: False)
    for node in module.body:
        if isinstance(node, IMPORTS) and not re.search("[#;]", "".join(lines[slice(*line_range(node))])):
            for alias, name in zip(node.names, ImportedName.all_of(node), strict=True):
                if name.bound in names:
                    edits.replace(ImportStatement(node, source.span_of(node), module), alias)
    edits.write()
    return Lines(splices.result()).split()


def with_imports(
    lines: list[str], module: ast.Module, names: list[ImportedName], is_own: Callable[[str], bool]
) -> list[str]:
    edits = ImportEdits(splices := Splices(_as_text(lines), ""), module, is_own)
    for name in names:
        edits.add(name)
    edits.write()
    return Lines(splices.result()).split()


def _as_text(lines: list[str]) -> Lines:
    return Lines("".join(f"{line}\n" for line in lines))
