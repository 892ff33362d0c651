"""Applies Python's operators to terms. On known exact types they are worked out, and on others they are effects."""

import ast
import math
from collections.abc import Callable

from rlm_cli.behavior.proof.flow import Flow
from rlm_cli.behavior.proof.terms import SCALARS, Kind, Term, Terms

INTEGRAL = (Kind.INT, Kind.BOOL)
_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "//", ast.Mod: "%"}
_MOST_SPLITS = 6
_MOST_SHIFT = 512
_MOST_EXPONENT = 4


def by_kind(flow: Flow, apply: Callable[..., Term], *values: Term, splits: int = _MOST_SPLITS) -> Term:
    """Apply an operation to each arm of a choice such as "None or an int", so that it knows the type."""
    values = tuple(map(flow.narrow, values))
    if splits and all(value.kinds - {Kind.UNKNOWN, Kind.UNBOUND} for value in values):
        for index, value in enumerate(values):
            if value.op == "choice" and value.kind is Kind.UNKNOWN:

                def arm(part: Term, index: int = index) -> Callable[[], Term]:
                    return lambda: by_kind(flow, apply, *values[:index], part, *values[index + 1 :], splits=splits - 1)

                return flow.branch(value.args[0], arm(value.args[1]), arm(value.args[2]))
    return apply(*values)


def known_int(value: Term) -> int | None:
    return value.args[0].detail if value.op == "int" and value.args[0].op == "number" else None


def truth(flow: Flow, value: Term, effect: str = "truth") -> Term:
    terms = flow.terms

    def test(value: Term) -> Term:
        if value.kind is Kind.BOOL:
            return value
        if value.kind is Kind.INT:
            return terms.bool_value(terms.negation(terms.same(value.args[0], terms.number(0))))
        if value.op in ("constant", "tuple"):
            return terms.constant(bool(value.args if value.op == "tuple" else value.literal))
        if value.kind is Kind.STR:
            return terms.bool_value(terms.negation(terms.same(value, terms.constant(""))))
        return flow.effect(effect, value, kind=Kind.BOOL)

    return condition_of(terms, by_kind(flow, test, value))


def condition_of(terms: Terms, value: Term) -> Term:
    """The condition inside a bool. On a path that nothing reaches, the value may be anything."""
    return value.args[0] if value.kind is Kind.BOOL else terms.false


def unary(flow: Flow, op: ast.unaryop, operand: Term) -> Term:
    terms = flow.terms

    def apply(value: Term) -> Term:
        if value.kind in INTEGRAL:
            number = terms.number_of(value)
            start = terms.number(-1 if isinstance(op, ast.Invert) else 0)
            return terms.int_value(number if isinstance(op, ast.UAdd) else terms.arithmetic("-", start, number))
        if value.kind is Kind.FLOAT and value.op == "constant" and isinstance(op, ast.USub):
            return terms.constant(-value.literal)
        return flow.effect(type(op).__name__, value)

    return by_kind(flow, apply, operand)


def binary(flow: Flow, op: ast.operator, left: Term, right: Term, in_place: bool = False) -> Term:
    def apply(a: Term, b: Term) -> Term:
        result = None
        if a.kind in INTEGRAL and b.kind in INTEGRAL:
            result = _on_integers(flow, op, a, b)
        elif a.kind is b.kind is Kind.STR and isinstance(op, ast.Add):
            result = concatenate(flow.terms, [a, b])
        elif floats := _as_floats(flow.terms, a, b):
            result = _on_floats(flow.terms, op, *floats)
        # An immutable value has no operators in place.
        return result or flow.effect((type(op).__name__, in_place and a.kind not in SCALARS), a, b)

    return by_kind(flow, apply, left, right)


def compare(flow: Flow, op: ast.cmpop, left: Term, right: Term) -> Term:
    terms = flow.terms
    for value, other in ((left, right), (right, left)):
        for part in other.args if other.op == "tuple" else [other]:
            is_singleton = part.kind is Kind.NONE or (part.op == "bool" and not part.args[0].args)
            if is_singleton and (part.kind is Kind.NONE or isinstance(op, ast.Is | ast.IsNot)):
                flow.guard_against(value, part.kind)
    if isinstance(op, ast.Is | ast.IsNot | ast.In | ast.NotIn):
        is_identity = isinstance(op, ast.Is | ast.IsNot)
        holds = _identical(flow, left, right) if is_identity else _contains(flow, right, left)
        return terms.bool_value(holds if isinstance(op, ast.Is | ast.In) else terms.negation(holds))

    def apply(a: Term, b: Term) -> Term:
        known = _known_comparison(terms, op, a, b)
        return terms.bool_value(known) if known else flow.effect(type(op).__name__, a, b)

    return by_kind(flow, apply, left, right)


def concatenate(terms: Terms, parts: list[Term]) -> Term:
    flat: list[Term] = []
    for part in (piece for whole in parts for piece in (whole.args if whole.detail == "concatenate" else [whole])):
        if flat and all(text.op == "constant" and text.kind is Kind.STR for text in (flat[-1], part)):
            flat[-1] = terms.constant(flat[-1].literal + part.literal)
        elif part is not terms.constant(""):
            flat.append(part)
    if len(flat) < 2 and all(part.kind is Kind.STR for part in flat):
        return flat[0] if flat else terms.constant("")
    return terms.opaque("concatenate", *flat, kind=Kind.STR)


def _on_integers(flow: Flow, op: ast.operator, a: Term, b: Term) -> Term | None:
    terms = flow.terms
    x, y, literal = terms.number_of(a), terms.number_of(b), known_int(b)
    if symbol := _ARITHMETIC.get(type(op)):
        if symbol in ("//", "%"):
            flow.fail("ZeroDivisionError", terms.same(y, terms.number(0)))
        return terms.int_value(terms.arithmetic(symbol, x, y))
    if isinstance(op, ast.BitAnd | ast.BitOr | ast.BitXor):
        return _bitwise(terms, op, a, b)
    if literal is None or literal < 0:
        return None
    if isinstance(op, ast.LShift | ast.RShift) and literal <= _MOST_SHIFT:
        symbol = "*" if isinstance(op, ast.LShift) else "//"
        return terms.int_value(terms.arithmetic(symbol, x, terms.number(2**literal)))
    if isinstance(op, ast.Pow) and literal <= (_MOST_SHIFT if x.op == "number" else _MOST_EXPONENT):
        power = x if literal else terms.number(1)
        for _ in range(literal - 1):
            power = terms.arithmetic("*", power, x)
        return terms.int_value(power)
    return None


def _bitwise(terms: Terms, op: ast.operator, a: Term, b: Term) -> Term:
    if a.kind is b.kind is Kind.BOOL:
        p, q = a.args[0], b.args[0]
        results = {ast.BitAnd: terms.both(p, q), ast.BitOr: terms.either(p, q)}
        return terms.bool_value(results.get(type(op)) or terms.negation(terms.same(p, q)))
    x, y = sorted(map(terms.number_of, (a, b)), key=lambda number: (number.op == "number", number.id))
    if x.op == "number":
        folded = {ast.BitAnd: x.detail & y.detail, ast.BitOr: x.detail | y.detail}
        return terms.constant(folded.get(type(op), x.detail ^ y.detail))
    if isinstance(op, ast.BitAnd) and y.op == "number" and y.detail >= 0 and not y.detail & (y.detail + 1):
        return terms.int_value(terms.arithmetic("%", x, terms.number(y.detail + 1)))
    return terms.opaque(type(op).__name__, x, y, kind=Kind.INT)


def _as_floats(terms: Terms, a: Term, b: Term) -> list[Term] | None:
    """Both as floats, if one is a float and the other is too or is an int constant that converts exactly."""
    pair = [terms.constant(float(n)) if (n := known_int(v)) is not None and abs(n) < 2**53 else v for v in (a, b)]
    return pair if Kind.FLOAT in (a.kind, b.kind) and all(value.kind is Kind.FLOAT for value in pair) else None


def _on_floats(terms: Terms, op: ast.operator, a: Term, b: Term) -> Term | None:
    """Apply an operator to floats. With rounding, only two laws hold: + and * commute, and x / 2 is x * 0.5."""
    if isinstance(op, ast.Div):
        if b.op != "constant" or not b.literal:
            return None
        mantissa, exponent = math.frexp(b.literal)
        if mantissa == 0.5 and abs(exponent) < 1000:
            op, b = ast.Mult(), terms.constant(1 / b.literal)
    elif not isinstance(op, ast.Add | ast.Sub | ast.Mult):
        return None
    operands = sorted((a, b), key=lambda term: term.id) if isinstance(op, ast.Add | ast.Mult) else (a, b)
    return terms.opaque(("float", type(op).__name__), *operands, kind=Kind.FLOAT)


def _known_comparison(terms: Terms, op: ast.cmpop, a: Term, b: Term) -> Term | None:
    if isinstance(op, ast.NotEq):
        equal = _known_comparison(terms, ast.Eq(), a, b)
        return equal and terms.negation(equal)
    if isinstance(op, ast.Gt | ast.GtE):
        return _known_comparison(terms, ast.Lt() if isinstance(op, ast.Gt) else ast.LtE(), b, a)
    if a.kind in INTEGRAL and b.kind in INTEGRAL:
        x, y = terms.number_of(a), terms.number_of(b)
        if isinstance(op, ast.Eq):
            return terms.same(x, y)
        return terms.at_most(x, y) if isinstance(op, ast.LtE) else terms.negation(terms.at_most(y, x))
    if floats := _as_floats(terms, a, b):  # With nan about, no comparison is the negation of another.
        operands = sorted(floats, key=lambda term: term.id) if isinstance(op, ast.Eq) else floats
        return terms.predicate(("float", type(op).__name__), *operands)
    kinds = {a.kind, b.kind}
    if isinstance(op, ast.Eq) and kinds <= set(SCALARS) and kinds & {Kind.STR, Kind.NONE}:
        return terms.same(a, b)
    return None


def _identical(flow: Flow, left: Term, right: Term) -> Term:
    terms = flow.terms

    def apply(a: Term, b: Term) -> Term:
        if Kind.NONE in (a.kind, b.kind) or Kind.BOOL in (a.kind, b.kind):
            return terms.bool_value(terms.same(a, b))
        # Whether equal numbers or strings are one object is up to the interpreter.
        if a.kind is not Kind.UNKNOWN and b.kind is not Kind.UNKNOWN:
            return flow.effect("is", a, b, kind=Kind.BOOL)
        return terms.bool_value(terms.either(terms.predicate("is", a, b), terms.predicate("is", b, a)))

    return condition_of(terms, by_kind(flow, apply, left, right))


def _contains(flow: Flow, container: Term, member: Term) -> Term:
    terms = flow.terms

    def apply(holder: Term, item: Term) -> Term:
        if holder.kind is item.kind is Kind.STR:
            return terms.opaque("substring", holder, item, kind=Kind.BOOL)
        if holder.op == "tuple" and item.kind is not Kind.FLOAT:  # nan is found by identity.
            tests = [_known_comparison(terms, ast.Eq(), item, part) for part in holder.args]
            if all(tests):
                return terms.bool_value(terms.either(*filter(None, tests)))
        return flow.effect("contains", holder, item, kind=Kind.BOOL)

    return condition_of(terms, by_kind(flow, apply, container, member))
