"""Reads the types that annotations declare for parameters, and for the plain fields of a class."""

import ast

from rlm_cli.analysis.meanings import Origin
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.scopes import assigned_in, defaults_of, parameters_of
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import FUNCTIONS, Function, dotted_name, parse_annotation
from rlm_cli.behavior.proof.calls import is_constant
from rlm_cli.behavior.proof.terms import SCALARS, Kind

Kinds = frozenset[Kind]
_BY_NAME = {kind.value: kind for kind in SCALARS} | {"NoneType": Kind.NONE}
INTERCEPTORS = ("__setattr__", "__getattribute__", "__getattr__", "__delattr__")


def parameter_kinds(program: Program, path: str, function: Function) -> dict[str, Kinds]:
    """The declared types of each parameter. Its default counts too, since `limit: int = None` may well be None."""
    defaults, found = defaults_of(function.args), {}
    for parameter in (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs):
        kinds = annotated_kinds(program, path, parameter.annotation)
        if kinds and (default := defaults.get(parameter.arg)):
            kind = constant_kind(_followed(program, path, default))
            kinds = kinds | {kind} if kind else None
        if kinds:
            found[parameter.arg] = kinds
    return found


def field_kinds(program: Program, owner: Symbol) -> dict[str, Kinds]:
    """The declared types of the fields of a class, if nothing in it or its bases can intercept their use."""
    nodes = program.definitions(owner)
    ancestry = program.ancestry(owner)
    has_bases = ancestry.has_foreign_base or len(ancestry.classes) > 1
    if len(nodes) != 1 or not isinstance(node := nodes[0], ast.ClassDef) or has_bases:
        return {}
    members = {member.short_name: member for member in program.members(owner)}
    if node.keywords or any(name in members for name in INTERCEPTORS):
        return {}
    for decorator in node.decorator_list:
        meaning = program.resolve_expression(owner.path, getattr(decorator, "func", decorator))
        if not meaning or meaning.name != "dataclasses.dataclass":
            return {}
    found = _assigned_by_constructor(program, members["__init__"]) if "__init__" in members else {}
    found = {name: kinds for name, kinds in found.items() if name not in members}
    for statement in node.body if node.decorator_list else []:
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
            kinds, value = annotated_kinds(program, owner.path, statement.annotation), statement.value
            if kinds and (value is None or constant_kind(value) in kinds):
                found[statement.target.id] = kinds
    if "frozen" in owner.content and any(_assigns_attributes(program, member) for member in members.values()):
        return {}
    return {name: kinds for name, kinds in found.items() if not name.startswith("__")}


def described(kinds: Kinds) -> str:
    return " or ".join(kind.value for kind in reversed(SCALARS) if kind in kinds)


def _assigned_by_constructor(program: Program, constructor: Symbol) -> dict[str, Kinds]:
    function = program.function(constructor)
    if not function or not (parameters := parameters_of(function.args)):
        return {}
    rebound = assigned_in(function.body)
    given = parameter_kinds(program, constructor.path, function)
    found: dict[str, Kinds] = {}
    for statement in function.body:
        match statement:
            case ast.Assign(targets=[ast.Attribute() as target], value=ast.Name(id=name)):
                kinds = None if name in rebound else given.get(name)
            case ast.AnnAssign(target=ast.Attribute() as target, value=ast.expr()):
                kinds = annotated_kinds(program, constructor.path, statement.annotation)
            case _:
                continue
        if kinds and dotted_name(target.value) == parameters[0].arg:
            found[target.attr] = kinds | found.get(target.attr, kinds)
    return found


def _assigns_attributes(program: Program, member: Symbol) -> bool:
    parts = (part for node in program.definitions(member) if isinstance(node, FUNCTIONS) for part in ast.walk(node))
    return any(isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store) for part in parts)


def constant_kind(node: ast.expr) -> Kind | None:
    """The type of a scalar that is written out. None for any other expression."""
    return _BY_NAME.get(type(ast.literal_eval(node)).__name__) if is_constant(node) else None


def _followed(program: Program, path: str, node: ast.expr) -> ast.expr:
    """The value of a module constant, in place of its name."""
    meaning = program.resolve_expression(path, node)
    if meaning and meaning.is_stable and meaning.symbol and meaning.symbol.is_variable:
        return program.values(meaning.symbol)[0] or node
    return node


def annotated_kinds(program: Program, path: str, node: ast.expr | None) -> Kinds | None:
    parts: list[ast.expr] = []
    match node:
        case ast.Constant(value=None):
            return frozenset([Kind.NONE])
        case ast.Constant(value=str(text)):
            parts = [inner] if (inner := parse_annotation(text)) else []
        case ast.Name() if node.id in _BY_NAME and program.resolve(path, node.id).origin is Origin.BUILTIN:
            return frozenset([_BY_NAME[node.id], *[Kind.INT] * (node.id == "float")])  # As type checkers read it.
        case ast.BinOp(op=ast.BitOr()):
            parts = [node.left, node.right]
        case ast.Subscript() if meaning := program.resolve_expression(path, node.value):
            if meaning.name == "typing.Optional":
                parts = [node.slice, ast.Constant(None)]
            elif meaning.name == "typing.Union" and isinstance(node.slice, ast.Tuple):
                parts = node.slice.elts
    found = [annotated_kinds(program, path, part) for part in parts]
    return frozenset(kind for kinds in found for kind in kinds or ()) if found and all(found) else None
