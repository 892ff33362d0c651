"""Finds the names whose meaning an edit outside functions' bodies changes, as with a constant or a signature."""

import ast
import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from rlm_cli.analysis.imports import Import
from rlm_cli.analysis.syntax import FUNCTIONS, IMPORTS, Function, is_text, tokens
from rlm_cli.testrun.selection.declarations import Declarations, bound_by, is_used_unnamed, running
from rlm_cli.testrun.selection.source_edit import EditedFunction, SourceEdit


class UnboundedEditError(Exception):
    """The edit may do more than change what some names mean. The argument is the line."""


@dataclass
class DeclarationEdit:
    # Names that mean something else, or that only one version has.
    names: set[str] = field(default_factory=set)
    # Names whose docstring or annotations differ, and nothing else. Calling them shows no difference.
    described: set[str] = field(default_factory=set)
    # The classes that hold any of these.
    classes: set[str] = field(default_factory=set)
    functions: list[EditedFunction] = field(default_factory=list)
    # The imports of each version that the other lacks in that place.
    imports: tuple[list[Import], list[Import]] = field(default_factory=lambda: ([], []))


class DeclarationComparer:
    """`compare_bodies` is given two statements that are alike outside the bodies of their functions."""

    def __init__(
        self,
        sides: tuple[Declarations, Declarations],
        is_plain_class: Callable[[str], bool],
        compare_bodies: Callable[[ast.stmt, ast.stmt], SourceEdit],
    ) -> None:
        self._sides, self._is_plain_class, self._compare_bodies = sides, is_plain_class, compare_bodies
        self._found = DeclarationEdit()

    def compare(self, old: ast.Module, new: ast.Module) -> DeclarationEdit:
        """Raises UnboundedEditError."""
        self._compare_blocks(old.body, new.body, ())
        return self._found

    def _compare_blocks(self, before: list[ast.stmt], after: list[ast.stmt], owners: tuple[ast.ClassDef, ...]) -> None:
        blocks = [[node for node in running(block) if not is_text(node)] for block in (before, after)]
        if _docstring(before) != _docstring(after):
            self._enter(owners, (after or before or [ast.Pass(lineno=1)])[0])
            self._found.described.add(owners[-1].name if owners else "")
        matcher = SequenceMatcher(None, *([_outline(node) for node in block] for block in blocks), autojunk=False)
        for tag, start, end, new_start, new_end in matcher.get_opcodes():
            olds, news = blocks[0][start:end], blocks[1][new_start:new_end]
            if tag == "equal":
                for old, new in zip(olds, news, strict=True):
                    self._compare_pair(old, new, owners)
            else:
                for side, node in (*((0, node) for node in olds), *((1, node) for node in news)):
                    self._take_one_sided(side, node, owners)

    def _compare_pair(self, old: ast.stmt, new: ast.stmt, owners: tuple[ast.ClassDef, ...]) -> None:
        if list(tokens(old)) == list(tokens(new)):
            return
        if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
            self._compare_blocks(old.body, new.body, (*owners, new))
        elif isinstance(old, FUNCTIONS) and isinstance(new, FUNCTIONS):
            self._compare_functions(old, new, owners)
        elif (edit := self._compare_bodies(old, new)).is_outside_functions:
            raise UnboundedEditError(new.lineno)
        else:
            self._found.functions += edit.functions

    def _compare_functions(self, old: Function, new: Function, owners: tuple[ast.ClassDef, ...]) -> None:
        found, edit = self._found, self._compare_bodies(_with_header_of(new, old), new)
        found.functions += edit.functions
        is_called_otherwise = _parameters(old) != _parameters(new)
        if not (edit.is_outside_functions or is_called_otherwise or _description(old) != _description(new)):
            return
        self._enter(owners, new)
        if not all(side.is_passive(node) for side, node in zip(self._sides, (old, new), strict=True)):
            raise UnboundedEditError(new.lineno)
        if edit.is_outside_functions:  # Its calls are not all counted.
            self._take_one_sided(0, old, owners)
        elif is_called_otherwise:
            # A call that the old version refused was never counted, and goes by this name or by its class's.
            found.names |= {each.name for each in owners} if is_used_unnamed(new.name) else {new.name}
            found.functions.append(EditedFunction(new.name, old.lineno, new.lineno))
        else:
            # The annotations of a constructor are read through its class.
            found.described |= {each.name for each in owners} if is_used_unnamed(new.name) else {new.name}

    def _take_one_sided(self, side: int, node: ast.stmt, owners: tuple[ast.ClassDef, ...]) -> None:
        found, declarations, names = self._found, self._sides[side], bound_by(node)
        self._enter(owners, node)
        if not declarations.is_passive(node) or any(map(is_used_unnamed, names)):
            raise UnboundedEditError(node.lineno)
        found.names |= names
        found.classes |= names if isinstance(node, ast.ClassDef) else set()
        # A field or a public method changes every instance, also for code that never names the member.
        if not (isinstance(node, FUNCTIONS) and node.name.startswith("_") and not node.decorator_list):
            found.names |= {owner.name for owner in owners}
        if "__all__" in names:
            found.names |= {str(part.value) for part in ast.walk(node) if isinstance(part, ast.Constant)}
        if isinstance(node, IMPORTS):
            found.imports[side].extend(declarations.imports_in(node))
        functions = (part for part in ast.walk(node) if isinstance(part, FUNCTIONS))
        found.functions += [EditedFunction(each.name, each.lineno, 0) for each in functions if side == 0]

    def _enter(self, owners: tuple[ast.ClassDef, ...], node: ast.stmt) -> None:
        """Note the classes around an edit. Whatever is handed a class may do anything with its members."""
        if not all(self._is_plain_class(each.name) and self._sides[1].has_a_plain_header(each) for each in owners):
            raise UnboundedEditError(node.lineno)
        self._found.classes |= {owner.name for owner in owners}


def _outline(node: ast.stmt) -> tuple[str, ...]:
    """What two statements must share to be taken for versions of one."""
    if isinstance(node, FUNCTIONS):
        return (type(node).__name__, node.name, *tokens(node.decorator_list))
    if isinstance(node, ast.ClassDef):
        return tuple(tokens([value for name, value in ast.iter_fields(node) if name != "body"]))
    if any(isinstance(part, FUNCTIONS) for part in ast.walk(node)):
        return type(node).__name__, *tokens(getattr(node, "test", None))
    return tuple(tokens(node))


def _docstring(block: list[ast.stmt]) -> list[str]:
    return list(tokens([node for node in block[:1] if is_text(node)]))


def _parameters(function: Function) -> list[str]:
    args = function.args
    kinds = (args.posonlyargs, args.args, args.kwonlyargs, filter(None, [args.vararg]), filter(None, [args.kwarg]))
    return list(tokens([[[each.arg for each in kind] for kind in kinds], args.defaults, args.kw_defaults]))


def _description(function: Function) -> list[str]:
    return [
        *_docstring(function.body),
        *tokens([function.args, function.returns, getattr(function, "type_params", [])]),
    ]


def _with_header_of(new: Function, old: Function) -> Function:
    """The old function's body and place, under the new one's header and docstring."""
    mixed = copy.copy(new)
    mixed.body = [*filter(is_text, new.body[:1]), *old.body[is_text(old.body[0]) :]]
    mixed.lineno, mixed.end_lineno = old.lineno, old.end_lineno
    return mixed
