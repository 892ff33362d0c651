"""Judges how far the effect of each step of an import may reach."""

import ast
from collections.abc import Iterator
from enum import IntEnum
from typing import TypeGuard

from rlm_cli.analysis.imports import Import, names_in
from rlm_cli.analysis.meanings import Meaning, Origin
from rlm_cli.analysis.mentions import Mention, everywhere
from rlm_cli.analysis.program import Program, computed_once
from rlm_cli.analysis.scopes import evaluated_outside
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import BLOCKS, DEFINITIONS, FUNCTIONS, IMPORTS, Definition
from rlm_cli.behavior.accounting.import_steps import Step, StepKind, inner_statements, is_main_guard
from rlm_cli.behavior.decorators import handling_of, opaque_decorators
from rlm_cli.behavior.libraries import is_from_a_library, is_plain, is_standard, only_looks, origin_of

_FILLERS = ("append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "discard", "sort")
_FILLING_STATEMENTS = (ast.For, ast.Assign, ast.AugAssign, ast.Expr, ast.Delete)
_BINDING = (ast.Global, ast.Assign, ast.Expr, ast.Name, ast.Constant, ast.expr_context)
_IMMUTABLE = (ast.Constant, ast.Tuple, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop, ast.expr_context)


class Effect(IntEnum):
    # It only binds a name.
    NONE = 0
    # It changes nothing outside its module, but what it makes may depend on what ran before.
    READS = 1
    # It may change the project's variables. Importing both versions and comparing those shows how.
    WRITES = 2
    # A decorator that cannot be read may put it in a registry that cannot be compared.
    REGISTERS = 3
    ANYTHING = 4


@computed_once
def effect_of(program: Program, step: Step) -> Effect:
    if step.kind is StepKind.IMPORT:
        return _of_import(program, step.symbol.path, step.imports[0])
    scope = step.symbol if step.kind is StepKind.STATEMENT else program.symbols(step.symbol.path)[step.symbol.owner]
    return _of_statement(program, scope, step.node)


def only_fills_variables(program: Program, step: Step) -> bool:
    """Whether comparing the project's variables shows all that an edit of this statement did."""
    path, parts = step.symbol.path, list(ast.walk(step.node))
    statements = (part for part in parts if isinstance(part, ast.stmt))
    if step.symbol.qualname or not all(isinstance(part, _FILLING_STATEMENTS) for part in statements):
        return False
    calls = (part.func for part in parts if isinstance(part, ast.Call))
    return (
        all(_is_own_variable(program, path, part.value) for part in parts if _is_a_store(part))
        and all(_is_pure(program, path, callee) or _is_filler(program, path, callee) for callee in calls)
        and not any(map(_is_outside, _meanings_read(program, path, step.node)))
    )


def only_chooses_an_import(program: Program, step: Step) -> bool:
    """Whether it is a fallback for older Pythons, whose first choice is part of every Python that rlm supports."""
    node = step.node
    is_a_fallback = isinstance(node, ast.Try) or (isinstance(node, ast.If) and "version_info" in names_in(node.test))
    is_only_imports = all(isinstance(inner, IMPORTS) for inner in inner_statements(node))
    return is_a_fallback and is_only_imports and bool(step.imports) and is_standard(step.imports[0].target)


def reaches_outside(program: Program, place: Mention) -> bool:
    """Whether the top-level statement around a place names a library, or a part of Python that has effects."""
    statement = [each.node for each in place.outwards()][-2]
    used = _meanings_read(program, place.path, statement)
    return any(_is_outside(each) and each.name not in ("globals", "setattr", "delattr") for each in used)


def is_constant_variable(program: Program, meaning: Meaning) -> bool:
    """Whether a name is bound once, to a value that is written out and cannot change."""
    values = program.values(meaning.symbol) if meaning.symbol and meaning.is_stable else []
    return bool(values) and all(each and all(isinstance(n, _IMMUTABLE) for n in ast.walk(each)) for each in values)


def _of_import(program: Program, path: str, item: Import) -> Effect:
    """The repository's own modules have steps of their own. A library that is never used is there for its effect."""
    if is_standard(item.target) or program.imported(item.module, None, path).origin is Origin.MODULE:
        return Effect.NONE
    if item.name is not None or item.bound_as != item.top or item.optional:
        return Effect.READS
    used = program.once(("names", path), lambda: names_in(program.module(path).tree))
    return Effect.READS if item.top in used else Effect.ANYTHING


def _of_statement(program: Program, scope: Symbol, node: ast.stmt) -> Effect:
    path = scope.path
    if is_main_guard(node):
        return Effect.NONE
    if isinstance(node, IMPORTS):
        return max(_of_import(program, path, item) for item in program.module(path).imports_in(node))
    if isinstance(node, DEFINITIONS):
        return _of_definition(program, program.symbols(path)[f"{scope.qualname}.{node.name}".lstrip(".")], node)
    own = [value for name, value in ast.iter_fields(node) if name not in (*BLOCKS, "annotation")]
    parts = (part for value in own for part in (value if isinstance(value, list) else [value]))
    found = [_of_expression(program, path, part) for part in parts if isinstance(part, ast.AST)]
    found += [_of_statement(program, scope, inner) for inner in inner_statements(node)]
    if isinstance(call := getattr(node, "value", None), ast.Call):
        found.append(_of_call(program, path, call, is_result_kept=not isinstance(node, ast.Expr)))
    return max(found, default=Effect.NONE)


def _of_call(program: Program, path: str, call: ast.Call, is_result_kept: bool) -> Effect:
    """The effect of a call that is a statement or an assigned value. Keeping its result does not excuse it."""
    if _is_filler(program, path, call.func):
        return Effect.WRITES
    has_inner_call = any(isinstance(part, ast.Call) and part is not call for part in ast.walk(call))
    if not has_inner_call and _only_sets_variables(program, program.resolve_expression(path, call.func)):
        return Effect.WRITES
    meaning = origin_of(program, path, call.func)
    if not is_result_kept or not meaning:
        return Effect.NONE if is_result_kept else Effect.ANYTHING
    if meaning.symbol:  # A method of a library's object, such as `parser.add_argument`.
        is_foreign = meaning.symbol.is_variable and not _is_own_variable(program, path, call.func)
        is_a_change = isinstance(call.func, ast.Attribute) and not only_looks(call.func.attr)
        return Effect.REGISTERS if is_foreign and is_a_change else Effect.NONE
    if not _is_outside(meaning) or only_looks(meaning.name):
        return Effect.NONE
    handed = (each for part in (*call.args, *call.keywords) for each in _meanings_read(program, path, part))
    is_handed_code = any(each.symbol and not each.own_variable for each in handed)
    if meaning.origin is Origin.BUILTIN or is_standard(meaning.name):
        return Effect.ANYTHING
    return Effect.REGISTERS if is_handed_code else Effect.NONE


def _only_sets_variables(program: Program, callee: Meaning | None) -> bool:
    """Whether it is a plain function that does no more than bind variables to constants, or to what names hold."""
    function = program.function(callee.symbol) if callee and callee.symbol and callee.is_stable else None
    if not function or function.decorator_list:
        return False
    return all(isinstance(part, _BINDING) for statement in function.body for part in ast.walk(statement))


def _of_definition(program: Program, symbol: Symbol, node: Definition) -> Effect:
    handling = handling_of(program, symbol)
    if handling.is_unknown or (isinstance(node, ast.ClassDef) and _is_found_through_its_base(program, symbol)):
        return Effect.REGISTERS
    parts = [part for part in evaluated_outside(node) if part not in node.decorator_list]
    evaluated = (part for part in parts if isinstance(node, FUNCTIONS) or isinstance(part, ast.Call))
    found = [_of_expression(program, symbol.path, part) for part in evaluated]
    if handling.is_kept:
        found.append(Effect.WRITES)
    elif opaque_decorators(program, symbol.path, node):
        found.append(Effect.READS)
    return max(found, default=Effect.NONE)


def _is_found_through_its_base(program: Program, symbol: Symbol) -> bool:
    """Whether some call of `__subclasses__` may list the class."""
    bases = program.ancestry(symbol).classes[1:]
    for place in program.once("__subclasses__", lambda: list(everywhere(program, "__subclasses__"))) if bases else ():
        named = (meaning := place.meaning_of(getattr(place.node, "value", None))) and meaning.symbol
        is_spelled_nearby = any(base.short_name.encode() in program.texts[place.path] for base in bases)
        if named in bases or (not named and (program.owner(place.holder) in bases or is_spelled_nearby)):
            return True
    return False


def _of_expression(program: Program, path: str, node: ast.AST) -> Effect:
    found = Effect.NONE
    for part in _evaluated(node):
        if _is_a_store(part):
            found = max(found, _of_store(program, path, part.value))
        elif isinstance(part, ast.Call) and not _is_pure(program, path, part.func):
            used = _meanings_read(program, path, part)
            is_own = any(meaning.symbol and not is_constant_variable(program, meaning) for meaning in used)
            found = max(found, Effect.WRITES if is_own else Effect.READS)
    for meaning in _meanings_read(program, path, node):
        if (meaning.own_variable and not is_constant_variable(program, meaning)) or _is_outside(meaning):
            found = max(found, Effect.READS)
    return found


def _of_store(program: Program, path: str, holder: ast.expr) -> Effect:
    if _is_own_variable(program, path, holder):
        return Effect.WRITES
    symbol = (meaning := origin_of(program, path, holder)) and meaning.symbol
    is_finishing_a_definition = symbol and symbol.path == path and not symbol.is_variable
    return Effect.READS if is_finishing_a_definition else Effect.ANYTHING


def _is_own_variable(program: Program, path: str, node: ast.expr) -> bool:
    """Whether an expression starts from a variable of the project that holds no library's object and no logger."""
    symbol = (meaning := origin_of(program, path, node)) and meaning.own_variable
    if not symbol or is_from_a_library(program, path, node) or "getLogger" in symbol.content:
        return False
    return not any(value and _is_outside(origin_of(program, symbol.path, value)) for value in program.values(symbol))


def _is_filler(program: Program, path: str, callee: ast.expr) -> bool:
    if not isinstance(callee, ast.Attribute) or callee.attr not in _FILLERS:
        return False
    return _is_own_variable(program, path, callee.value)


def _is_a_store(node: ast.AST) -> TypeGuard[ast.Attribute | ast.Subscript]:
    return isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)


def _is_pure(program: Program, path: str, callee: ast.expr) -> bool:
    """Whether it is a plain function of Python's, a method of a constant value, or a view of a dict."""
    meaning = origin_of(program, path, callee)
    is_a_view = isinstance(callee, ast.Attribute) and callee.attr in ("items", "keys", "values", "get", "copy")
    if meaning is None or (is_a_view and not _is_outside(meaning)):
        return isinstance(callee, ast.Attribute)
    is_of_a_constant = isinstance(callee, ast.Attribute) and is_constant_variable(program, meaning)
    return is_plain(meaning) or is_of_a_constant


def _is_outside(meaning: Meaning | None) -> bool:
    return bool(meaning and meaning.name and meaning.origin is not Origin.MODULE and not is_plain(meaning))


def _evaluated(node: ast.AST) -> Iterator[ast.AST]:
    """Every node but the bodies of lambdas."""
    yield node
    children = evaluated_outside(node) if isinstance(node, ast.Lambda) else ast.iter_child_nodes(node)
    yield from (part for child in children for part in _evaluated(child))


def _meanings_read(program: Program, path: str, node: ast.AST) -> Iterator[Meaning]:
    """What the names that a node reads mean, each with its attributes: `os.environ`, and not also `os`."""
    parts = [part for part in _evaluated(node) if isinstance(part, ast.Name | ast.Attribute)]
    inner = {part.value for part in parts if isinstance(part, ast.Attribute)}
    read = (part for part in parts if isinstance(part, ast.Attribute) or isinstance(part.ctx, ast.Load))
    return filter(None, (origin_of(program, path, part) for part in read if part not in inner))
