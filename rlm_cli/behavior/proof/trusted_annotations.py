"""Decides whether the repository's own code keeps to an annotation, so that a proof may trust it.

Nothing enforces `n: int`. If a caller passes `total / 2`, or a value of no evident type, `n > 9` is not `n >= 10`.
"""

import ast
import threading
from collections.abc import Callable, Hashable, Iterator

from rlm_cli.analysis.imports import names_in
from rlm_cli.analysis.meanings import Origin
from rlm_cli.analysis.mentions import Mention, constructor_calls, everywhere, mentions_of
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.references import heirs_of
from rlm_cli.analysis.scopes import bound_by, own_nodes, parameters_of, scope_of
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import Function, dotted_name
from rlm_cli.behavior.accounting.introspection import uses_as_value
from rlm_cli.behavior.decorators import decorator_names
from rlm_cli.behavior.proof.declared_types import INTERCEPTORS, Kinds, field_kinds, parameter_kinds
from rlm_cli.behavior.proof.terms import Kind

_INT, _FLOAT, _STR, _BOOL = (frozenset([kind]) for kind in (Kind.INT, Kind.FLOAT, Kind.STR, Kind.BOOL))
_UNKNOWN = frozenset([Kind.UNKNOWN])
_OF_CONSTANTS = {int: _INT, float: _FLOAT, str: _STR, bool: _BOOL, type(None): frozenset([Kind.NONE])}
_OF_BUILTINS = {"len": _INT, "int": _INT, "ord": _INT, "float": _FLOAT, "str": _STR, "repr": _STR, "bool": _BOOL}
_MOST_DEPTH = 12
_MOST_OPEN_QUESTIONS = 4


def catches_wrong_types(function: Function) -> bool:
    handlers = (node for node in ast.walk(function) if isinstance(node, ast.ExceptHandler))
    return any(not each.type or names_in(each.type) & {"TypeError", "AttributeError", "Exception"} for each in handlers)


def is_always_passed(program: Program, symbol: Symbol, name: str, kinds: Kinds) -> bool:
    """Whether every call in the repository gives this parameter one of these types."""
    function, owner = program.function(symbol), program.owner(symbol)
    if not function:
        return False
    positions = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
    positions = positions[1:] if owner and "staticmethod" not in decorator_names(function) else positions
    if symbol.short_name.startswith("__") and symbol.short_name.endswith("__") and symbol.short_name != "__init__":
        return False  # Python calls it for an operator, with whatever stands beside that.

    def find() -> bool:
        calls = [place for place in mentions_of(program, symbol) if place.call]
        if owner and symbol.short_name == "__init__":
            calls += [place for heir in heirs_of(program, owner) for place in constructor_calls(program, heir)]
        return not uses_as_value(program, symbol) and _calls_keep_to(calls, positions, name, kinds)

    return _assumed_meanwhile(program, ("passed", symbol, name, kinds), find)


def _assumed_meanwhile(program: Program, question: Hashable, find: Callable[[], bool]) -> bool:
    """Answer a question, taking it to be true wherever it comes up again on the way.

    A function that passes its own parameter to itself keeps to its type if all its other callers do.
    """
    open_questions: set[Hashable] = program.once(("open questions", threading.get_ident()), set)
    if question in open_questions or len(open_questions) > _MOST_OPEN_QUESTIONS:
        return question in open_questions
    open_questions.add(question)
    try:
        return find()
    finally:
        open_questions.remove(question)


def is_always_stored(program: Program, owner: Symbol, name: str, kinds: Kinds) -> bool:
    """Whether a field only ever gets one of these types, and no subclass turns it into something else."""
    return _assumed_meanwhile(program, ("stored", owner, name), lambda: _is_always_stored(program, owner, name, kinds))


def _is_always_stored(program: Program, owner: Symbol, name: str, kinds: Kinds) -> bool:
    family = heirs_of(program, owner)
    members = [member for heir in family for member in program.members(heir)]
    if any(member.short_name in (name, *INTERCEPTORS) for heir in family[1:] for member in program.members(heir)):
        return False
    if any({"setattr", "__dict__", "vars"} & set(member.content) for member in members):
        return False
    for place in everywhere(program, name):
        is_on_self = isinstance(place.node, ast.Attribute) and dotted_name(place.node.value) == "self"
        if (not is_on_self or program.owner(place.holder) in family) and not _stored_kinds(place, kinds) <= kinds:
            return False
    if program.member(owner, "__init__"):
        return True
    fields = [member.short_name for member in program.members(owner) if member.is_variable]
    calls = [place for heir in family for place in constructor_calls(program, heir)]
    named = ((place, place.meaning_of(place.node)) for place in everywhere(program, "replace"))
    copies = [place for place, meaning in named if meaning and meaning.name.endswith(".replace")]
    return _calls_keep_to(calls, fields, name, kinds) and _calls_keep_to(copies, [], name, kinds)


def _calls_keep_to(calls: list[Mention], positions: list[str], name: str, kinds: Kinds) -> bool:
    for place in calls:
        if not (call := place.call):
            continue
        if any(isinstance(part, ast.Starred) for part in call.args) or any(not word.arg for word in call.keywords):
            return False
        # `Base.method(self, n)` passes the instance too.
        holder = isinstance(place.node, ast.Attribute) and place.meaning_of(place.node.value)
        is_through_class = holder and holder.own_class
        skipped = 1 if is_through_class and call.args and dotted_name(call.args[0]) == "self" else 0
        given = dict(zip(positions, call.args[skipped:], strict=False))
        given |= {keyword.arg or "": keyword.value for keyword in call.keywords}
        if name in given and not _kinds_of(given[name], place, 0) <= kinds:
            return False
    return True


def _stored_kinds(place: Mention, declared: Kinds) -> Kinds:
    """The types that an assignment at this place gives the field. The set is empty if the place only reads it."""
    if isinstance(place.node, ast.Constant):
        return _UNKNOWN if place.given_to and "setattr" in ast.unparse(place.given_to.func) else frozenset()
    if not isinstance(place.node, ast.Attribute) or isinstance(place.node.ctx, ast.Load):
        return frozenset()
    match place.around:
        case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            return _kinds_of(value, place, 0)
        case ast.AugAssign(op=op, value=value):
            return _of_operation(op, declared, _kinds_of(value, place, 0))
    return _UNKNOWN


def _kinds_of(node: ast.expr, place: Mention, depth: int) -> Kinds:
    """The types that an expression evidently has. The set holds UNKNOWN if it may have others."""

    def inner(*parts: ast.expr) -> Kinds:
        return frozenset(kind for part in parts for kind in _kinds_of(part, place, depth + 1))

    program = place.program
    match node:
        case _ if depth > _MOST_DEPTH:
            return _UNKNOWN
        case ast.Constant():
            return _OF_CONSTANTS.get(type(node.value), _UNKNOWN)
        case ast.JoinedStr():
            return _STR
        case ast.UnaryOp(op=ast.Not()):
            return _BOOL
        case ast.UnaryOp():
            return _of_operation(ast.Sub(), _INT, inner(node.operand))
        case ast.BinOp():
            return _of_operation(node.op, inner(node.left), inner(node.right))
        case ast.Compare() if Kind.UNKNOWN not in inner(node.left, *node.comparators):
            return _BOOL
        case ast.IfExp():
            return inner(node.body, node.orelse)
        case ast.BoolOp():
            return inner(*node.values)
        case ast.Name() if place.function and node.id in scope_of(place.function).locals:
            return _of_local(node.id, place.function, place, depth)
        case ast.Attribute(value=ast.Name(id="self")) if owner := program.owner(place.holder):
            declared = field_kinds(program, owner).get(node.attr)
            return declared if declared and is_always_stored(program, owner, node.attr, declared) else _UNKNOWN
        case ast.Call() if callee := place.meaning_of(node.func):
            if callee.origin is Origin.BUILTIN:
                is_a_choice = callee.name in ("abs", "min", "max") and not node.keywords
                is_a_choice = is_a_choice and inner(*node.args) <= _INT | _FLOAT
                return inner(*node.args) if is_a_choice else _OF_BUILTINS.get(callee.name, _UNKNOWN)
            return _of_result(program, callee.symbol, depth) if callee.symbol and callee.is_stable else _UNKNOWN
    meaning = place.meaning_of(node)
    values = program.values(meaning.symbol) if meaning and meaning.symbol and meaning.is_stable else []
    return inner(values[0]) if values and values[0] and not names_in(values[0]) else _UNKNOWN


def _of_result(program: Program, symbol: Symbol, depth: int) -> Kinds:
    """The types of what a function returns, judged by its code and not by its annotation."""
    function = program.function(symbol)
    if not isinstance(function, ast.FunctionDef) or function.decorator_list or scope_of(function).is_generator:
        return _UNKNOWN
    inside = Mention(program, symbol.path, function, None)
    results = (node.value or ast.Constant(None) for node in own_nodes(function.body) if isinstance(node, ast.Return))
    found = frozenset(kind for result in results for kind in _kinds_of(result, inside, depth + 4))
    return found if isinstance(function.body[-1], ast.Return) else _UNKNOWN


def _of_local(name: str, function: Function, place: Mention, depth: int) -> Kinds:
    is_parameter = any(parameter.arg == name for parameter in parameters_of(function.args))
    found = parameter_kinds(place.program, place.path, function).get(name, _UNKNOWN) if is_parameter else frozenset()
    is_own = place.program.function(place.holder) is function
    if is_parameter and not (is_own and is_always_passed(place.program, place.holder, name, found)):
        return _UNKNOWN
    nodes = list(own_nodes(function.body))
    bindings = sum(isinstance(node, ast.Name) and name in bound_by(node) for node in nodes)
    for kinds in _assigned_kinds(name, nodes, found, place, depth):
        found, bindings = found | kinds, bindings - 1
    return found if found and not bindings and name not in scope_of(function).cells else _UNKNOWN


def _assigned_kinds(name: str, nodes: list[ast.AST], start: Kinds, place: Mention, depth: int) -> Iterator[Kinds]:
    for node in nodes:
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=target)], value=value)
                | ast.AnnAssign(target=ast.Name(id=target), value=ast.expr() as value)
            ) if target == name:
                yield (start := start | (_UNKNOWN if name in names_in(value) else _kinds_of(value, place, depth + 1)))
            case ast.AugAssign(target=ast.Name(id=target)) if target == name:
                operand = _UNKNOWN if name in names_in(node.value) else _kinds_of(node.value, place, depth + 1)
                yield _of_operation(node.op, start, operand)
            case ast.For(target=ast.Name(id=target), iter=ast.Call(func=ast.Name(id="range"))) if target == name:
                yield _INT


def _of_operation(op: ast.operator, left: Kinds, right: Kinds) -> Kinds:
    both = left | right
    if both == _STR and isinstance(op, ast.Add):
        return _STR
    if not both <= _INT | _FLOAT or isinstance(op, ast.Pow | ast.MatMult):
        return _UNKNOWN
    return _FLOAT if isinstance(op, ast.Div) else both
