"""How far the effect of each step of an import may reach."""

import ast
from collections.abc import Iterator
from enum import IntEnum

from rlm_cli.analysis.imports import Import, names_in
from rlm_cli.analysis.mentions import Mention, everywhere
from rlm_cli.analysis.program import Meaning, Origin, Program
from rlm_cli.analysis.scopes import evaluated_outside
from rlm_cli.analysis.symbols import Symbol, SymbolKind
from rlm_cli.analysis.syntax import BLOCKS, FUNCTIONS
from rlm_cli.behavior.accounting.import_steps import DEFINITIONS, Step, StepKind, inner_statements, is_main_guard
from rlm_cli.behavior.decorators import handling_of, opaque_decorators
from rlm_cli.behavior.libraries import is_from_a_library, is_plain, is_standard, only_looks, origin_of

_FILLERS = ("append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "discard", "sort")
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


def effect_of(program: Program, step: Step) -> Effect:
    def find() -> Effect:
        if step.kind is StepKind.IMPORT:
            return _of_import(program, step.symbol.path, step.imports[0])
        scope = step.symbol if step.kind is StepKind.STATEMENT else program.symbols(step.symbol.path)[step.symbol.owner]
        return _of_statement(program, scope, step.node)

    return program.once(("effect", step), find)


def only_fills_variables(program: Program, step: Step) -> bool:
    """Whether comparing the project's variables shows all that an edit of this statement did."""
    path, parts = step.symbol.path, list(ast.walk(step.node))
    if step.symbol.qualname or any(
        isinstance(part, ast.stmt)
        and not isinstance(part, ast.For | ast.Assign | ast.AugAssign | ast.Expr | ast.Delete)
        for part in parts
    ):
        return False
    stores = (
        part for part in parts if isinstance(part, ast.Attribute | ast.Subscript) and not isinstance(part.ctx, ast.Load)
    )
    calls = (part.func for part in parts if isinstance(part, ast.Call))
    return (
        all(_is_own_variable(program, path, part.value) for part in stores)
        and all(_is_pure(program, path, callee) or _is_filler(program, path, callee) for callee in calls)
        and not any(_is_outside(origin_of(program, path, part)) for part in _outermost(step.node))
    )


def only_chooses_an_import(program: Program, step: Step) -> bool:
    """Whether it is a fallback for older Pythons, whose first choice is part of every Python that rlm supports."""
    node = step.node
    is_a_fallback = isinstance(node, ast.Try) or (isinstance(node, ast.If) and "version_info" in names_in(node.test))
    is_only_imports = all(isinstance(inner, ast.Import | ast.ImportFrom) for inner in inner_statements(node))
    return is_a_fallback and is_only_imports and bool(step.imports) and is_standard(step.imports[0].target)


def reaches_outside(program: Program, place: Mention) -> bool:
    """Whether the top-level statement around a place names a library, or a part of Python that has effects."""
    statement = [each.node for each in place.outwards()][-2]
    used = filter(None, (origin_of(program, place.path, part) for part in _outermost(statement)))
    return any(_is_outside(each) and each.name not in ("globals", "setattr", "delattr") for each in used)


def is_constant_variable(program: Program, meaning: Meaning) -> bool:
    nodes = program.definitions(meaning.symbol) if meaning.symbol and meaning.is_stable else []
    values = [getattr(node, "value", None) for node in nodes]
    return bool(values) and all(
        value and all(isinstance(part, _IMMUTABLE) for part in ast.walk(value)) for value in values
    )


def _of_import(program: Program, path: str, item: Import) -> Effect:
    """The repository's own modules have steps of their own. A library that is never used is there for its effect."""
    if is_standard(item.target) or program.imported(item.module, None, path).origin is Origin.MODULE:
        return Effect.NONE
    is_unused = (
        item.name is None
        and item.bound_as == item.top
        and item.bound_as not in program.once(("names", path), lambda: names_in(program.module(path).tree))
    )
    return Effect.ANYTHING if is_unused and not item.optional else Effect.READS


def _of_statement(program: Program, scope: Symbol, node: ast.stmt) -> Effect:
    path = scope.path
    if is_main_guard(node):
        return Effect.NONE
    if isinstance(node, ast.Import | ast.ImportFrom):
        return max(_of_import(program, path, item) for item in program.module(path).imports_in(node))
    if isinstance(node, DEFINITIONS):
        return _of_definition(program, program.symbols(path)[f"{scope.qualname}.{node.name}".lstrip(".")], node)
    own = [value for name, value in ast.iter_fields(node) if name not in (*BLOCKS, "annotation")]
    parts = [
        part for value in own for part in (value if isinstance(value, list) else [value]) if isinstance(part, ast.AST)
    ]
    found = [_of_expression(program, path, part) for part in parts]
    found += [_of_statement(program, scope, inner) for inner in inner_statements(node)]
    if isinstance(call := getattr(node, "value", None), ast.Call):
        found.append(_of_call(program, path, call, is_result_kept=not isinstance(node, ast.Expr)))
    return max(found, default=Effect.NONE)


def _of_call(program: Program, path: str, call: ast.Call, is_result_kept: bool) -> Effect:
    """For a call that is a whole statement. Keeping its result does not make it harmless."""
    if _is_filler(program, path, call.func):
        return Effect.WRITES
    meaning = origin_of(program, path, call.func)
    if not is_result_kept or not meaning:
        return Effect.NONE if is_result_kept else Effect.ANYTHING
    if meaning.symbol:  # A method of a library's object, such as `parser.add_argument`.
        is_foreign = meaning.symbol.kind is SymbolKind.VARIABLE and not _is_own_variable(program, path, call.func)
        is_a_change = isinstance(call.func, ast.Attribute) and not only_looks(call.func.attr)
        return Effect.REGISTERS if is_foreign and is_a_change else Effect.NONE
    if not _is_outside(meaning) or only_looks(meaning.name):
        return Effect.NONE
    handed = (
        origin_of(program, path, part) for argument in (*call.args, *call.keywords) for part in _outermost(argument)
    )
    is_handed_code = any(each and each.symbol and each.symbol.kind is not SymbolKind.VARIABLE for each in handed)
    if meaning.origin is Origin.BUILTIN or is_standard(meaning.name):
        return Effect.ANYTHING
    return Effect.REGISTERS if is_handed_code else Effect.NONE


def _of_definition(
    program: Program, symbol: Symbol, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
) -> Effect:
    handling = handling_of(program, symbol)
    if handling.is_unknown or (isinstance(node, ast.ClassDef) and _is_found_through_its_base(program, symbol)):
        return Effect.REGISTERS
    parts = [part for part in evaluated_outside(node) if part not in node.decorator_list]
    found = [
        _of_expression(program, symbol.path, part)
        for part in parts
        if isinstance(node, FUNCTIONS) or isinstance(part, ast.Call)
    ]
    least = (
        Effect.WRITES
        if handling.is_kept
        else Effect.READS
        if opaque_decorators(program, symbol.path, node)
        else Effect.NONE
    )
    return max([least, *found])


def _is_found_through_its_base(program: Program, symbol: Symbol) -> bool:
    bases = program.lineage(symbol)[0][1:]
    for place in program.once("__subclasses__", lambda: list(everywhere(program, "__subclasses__"))) if bases else ():
        named = (meaning := place.meaning_of(getattr(place.node, "value", None))) and meaning.symbol
        is_near = program.owner(place.holder) in bases or any(
            base.short_name.encode() in program.texts[place.path] for base in bases
        )
        if named in bases or (not named and is_near):
            return True
    return False


def _of_expression(program: Program, path: str, node: ast.AST) -> Effect:
    found = Effect.NONE
    for part in _evaluated(node):
        if isinstance(part, ast.Attribute | ast.Subscript) and not isinstance(part.ctx, ast.Load):
            found = max(found, _of_store(program, path, part.value))
        elif isinstance(part, ast.Call) and not _is_pure(program, path, part.func):
            used = (origin_of(program, path, inner) for inner in _outermost(part))
            is_own = any(meaning and meaning.symbol and not is_constant_variable(program, meaning) for meaning in used)
            found = max(found, Effect.WRITES if is_own else Effect.READS)
    for meaning in filter(None, (origin_of(program, path, part) for part in _outermost(node))):
        is_variable = meaning.symbol and meaning.symbol.kind is SymbolKind.VARIABLE
        if (is_variable and not is_constant_variable(program, meaning)) or _is_outside(meaning):
            found = max(found, Effect.READS)
    return found


def _of_store(program: Program, path: str, holder: ast.expr) -> Effect:
    if _is_own_variable(program, path, holder):
        return Effect.WRITES
    symbol = (meaning := origin_of(program, path, holder)) and meaning.symbol
    is_finishing_a_definition = symbol and symbol.path == path and symbol.kind is not SymbolKind.VARIABLE
    return Effect.READS if is_finishing_a_definition else Effect.ANYTHING


def _is_own_variable(program: Program, path: str, node: ast.expr) -> bool:
    symbol = (meaning := origin_of(program, path, node)) and meaning.symbol
    if not symbol or symbol.kind is not SymbolKind.VARIABLE or is_from_a_library(program, path, node):
        return False
    values = (getattr(definition, "value", None) for definition in program.definitions(symbol))
    return (
        not any(value and _is_outside(origin_of(program, symbol.path, value)) for value in values)
        and "getLogger" not in symbol.content
    )


def _is_filler(program: Program, path: str, callee: ast.expr) -> bool:
    return (
        isinstance(callee, ast.Attribute) and callee.attr in _FILLERS and _is_own_variable(program, path, callee.value)
    )


def _is_pure(program: Program, path: str, callee: ast.expr) -> bool:
    """A plain function of Python's, a method of a literal or of such a function's result, or a view of a dict."""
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


def _outermost(node: ast.AST) -> list[ast.expr]:
    """The names that are read, each with its attributes: `os.environ`, and not also `os`."""
    parts = [part for part in _evaluated(node) if isinstance(part, ast.Name | ast.Attribute)]
    inner = {part.value for part in parts if isinstance(part, ast.Attribute)}
    return [
        part
        for part in parts
        if part not in inner and (isinstance(part, ast.Attribute) or isinstance(part.ctx, ast.Load))
    ]
