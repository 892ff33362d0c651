"""Follows a value, such as a module, through the variables, containers, arguments and results that may carry it."""

import ast
from collections.abc import Iterable, Iterator

from rlm_cli.analysis.mentions import Mention, mentions_of, spelling
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.receivers import classes_of
from rlm_cli.analysis.scopes import parameters_of
from rlm_cli.analysis.symbols import Symbol

_TAKES_OUT = ("get", "values", "items", "pop", "popleft", "setdefault", "copy")
_PUTS_IN = ("append", "appendleft", "add", "insert", "extend", "update", "setdefault")
# These give what the value holds, or a fact about it.
_ONLY_LOOKS = ("getattr", "hasattr", "setattr", "isinstance", "len", "dir", "vars")


def holders_of(start: Mention) -> list[Symbol]:
    """The definitions that may get hold of the value which is named at a place, or of a container that holds it."""
    seen, pending = {start.node: start}, [start]
    while pending:
        for place in _next_places(pending.pop()):
            if place.node not in seen:
                seen[place.node] = place
                pending.append(place)
    return list(dict.fromkeys(place.holder for place in seen.values()))


def _next_places(place: Mention) -> Iterator[Mention]:
    """The places that the value reaches in one step. Most expressions hand on what is inside them."""
    around, is_handed_on = place.around, True
    match around:
        case ast.Attribute(attr=word):
            is_handed_on = word in _TAKES_OUT
        case ast.Compare() | ast.FormattedValue():
            is_handed_on = False
        case ast.Call(func=called) if place.node is not called:
            callees = _callees(place, around)
            yield from (use for callee in callees for use in _uses_of_parameter(place, around, callee))
            if isinstance(called, ast.Attribute) and called.attr in _PUTS_IN:
                yield from _uses_of([called.value], place)
            is_handed_on = not callees and getattr(called, "id", "") not in _ONLY_LOOKS
        case ast.Assign(targets=targets):
            yield from _uses_of(targets, place)
        case ast.AnnAssign() | ast.AugAssign() | ast.NamedExpr() | ast.For() | ast.AsyncFor() | ast.comprehension():
            yield from _uses_of([around.target], place)
            is_handed_on = isinstance(around, ast.NamedExpr)
        case ast.arguments():  # It is a default.
            yield from _uses_of([ast.Name(each.arg) for each in parameters_of(around)], place)
        case ast.Return() | ast.Yield() | ast.YieldFrom():
            yield from _reads_of(place.holder, place.program) if place.holder.is_function else ()
    if is_handed_on and place.parent and isinstance(around, ast.expr | ast.keyword):
        yield place.parent


def _callees(place: Mention, call: ast.Call) -> list[Symbol]:
    """The project's function that a call runs. A method is known by its object's class, or by a name that is unique."""
    program, meaning, called = place.program, place.meaning_of(call.func), call.func
    if symbol := meaning and meaning.symbol:
        return [(symbol.is_class and program.inherited_member(symbol, "__init__")) or symbol]
    if meaning or not isinstance(called, ast.Attribute):
        return []
    if classes := classes_of(called.value, place):
        members = (program.inherited_member(each, called.attr) for each in classes if isinstance(each, Symbol))
        return [member for member in members if member]
    if called.attr in (*_PUTS_IN, *_TAKES_OUT):  # On an unknown object, these are most likely a container's.
        return []
    paths = (path for path in program.mentioning(called.attr) if path in program.product)
    defining = [path for path in paths if f"def {called.attr}(".encode() in program.texts[path]]
    found = [each for path in defining[:2] for each in program.symbols(path).values() if each.short_name == called.attr]
    return [] if found[1:] else found


def _reads_of(symbol: Symbol, program: Program) -> list[Mention]:
    """Names of members are shared too widely to go by, so those are followed only in their own file."""
    return spelling(program, symbol.path, symbol.short_name) if symbol.owner else mentions_of(program, symbol)


def _uses_of_parameter(argument: Mention, call: ast.Call, callee: Symbol) -> Iterator[Mention]:
    """Where the callee reads an argument. If its parameter cannot be told, all of them count."""
    program = argument.program
    if callee.is_class:  # As in a dataclass, its fields are its parameters.
        fields = (member for member in program.members(callee) if member.is_variable)
        yield from (use for field in fields for use in _reads_of(field, program))
    for function in (node for node in program.headers(callee) if not isinstance(node, ast.ClassDef)):
        names = [each.arg for each in parameters_of(function.args)]
        positional = [each.arg for each in (*function.args.posonlyargs, *function.args.args)]
        if (keyword := getattr(argument.node, "arg", None)) in names:
            names = [str(keyword)]
        elif (
            isinstance(argument.node, ast.expr)
            and argument.node in call.args
            and not any(isinstance(each, ast.Starred) for each in call.args)
        ):
            position = call.args.index(argument.node)
            # A method may or may not be given `self` by the call.
            last = position + bool(callee.owner)
            names = positional[position : last + 1] if last < len(positional) else names
        uses = (use for name in names if name not in ("self", "cls") for use in spelling(program, callee.path, name))
        yield from (use for use in uses if use.holder == callee and isinstance(use.node, ast.Name))


def _uses_of(targets: Iterable[ast.expr], place: Mention) -> Iterator[Mention]:
    """Where the variables, attributes or containers that are given the value are read."""
    program = place.program
    for target in targets:
        match target:
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                yield from _uses_of(parts, place)
            case ast.Subscript(value=whole) | ast.Starred(value=whole):
                yield from _uses_of([whole], place)
            case ast.Attribute(attr=word):
                yield from (use for use in spelling(program, place.path, word) if _is_read(use, ast.Attribute))
            case ast.Name(id=word):
                nearby = (use for use in spelling(program, place.path, word) if use.holder == place.holder)
                meaning = place.meaning_of(target)
                shared = place.holder if place.holder.is_variable else meaning and meaning.symbol
                uses = (*nearby, *(_reads_of(shared, program) if shared and shared.is_variable else ()))
                yield from (use for use in uses if _is_read(use, ast.Name) or _is_read(use, ast.Attribute))


def _is_read(place: Mention, kind: type[ast.Name | ast.Attribute]) -> bool:
    return isinstance(place.node, kind) and isinstance(place.node.ctx, ast.Load)
