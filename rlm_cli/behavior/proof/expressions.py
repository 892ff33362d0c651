"""Evaluating expressions, in Python's order."""

import ast

from rlm_cli.analysis.program import Origin
from rlm_cli.behavior.proof.builtins import text_of
from rlm_cli.behavior.proof.calls import call, read_attribute, static_meaning
from rlm_cli.behavior.proof.closures import make_function, make_generator
from rlm_cli.behavior.proof.loops import comprehension
from rlm_cli.behavior.proof.machine import Machine
from rlm_cli.behavior.proof.operators import binary, compare, concatenate, condition_of, known_int, truth, unary
from rlm_cli.behavior.proof.terms import SCALARS, Kind, NoProofError, Term


def evaluate(m: Machine, node: ast.expr) -> Term:
    terms = m.terms
    match node:
        case ast.Constant():
            return terms.constant(node.value)
        case ast.Name():
            return m.load(node.id)
        case ast.NamedExpr():
            m.store(node.target.id, value := m.evaluate(node.value))
            return value
        case ast.Attribute():
            meaning = static_meaning(m, node)
            if meaning and meaning.origin is not Origin.EXTERNAL:
                return m.load_global(meaning)
            return read_attribute(m, m.evaluate(node.value), node.attr)
        case ast.Subscript():
            return read_item(m, m.narrow(m.evaluate(node.value)), m.evaluate(node.slice))
        case ast.Slice():
            parts = [m.evaluate(part) if part else terms.none for part in (node.lower, node.upper, node.step)]
            return terms.opaque("slice", *parts)
        case ast.Call():
            return call(m, node)
        case ast.UnaryOp(op=ast.Not()):
            # In a value, unlike in an `if`, some versions of Python test the operand of `not (a or b)` twice.
            holds = m.test(node.operand) if not _branches(node.operand) else _retest(m, node.operand)
            return terms.bool_value(terms.negation(holds))
        case ast.UnaryOp():
            return unary(m, node.op, m.evaluate(node.operand))
        case ast.BinOp():
            return binary(m, node.op, m.evaluate(node.left), m.evaluate(node.right))
        case ast.BoolOp():
            return _short_circuit(m, node.op, node.values)
        case ast.Compare():
            return _chain(m, m.evaluate(node.left), list(zip(node.ops, node.comparators, strict=True)), is_test=False)
        case ast.IfExp():
            return m.branch(m.test(node.test), lambda: m.evaluate(node.body), lambda: m.evaluate(node.orelse))
        case ast.JoinedStr():
            parts = [m.evaluate(part) for part in node.values]
            return parts[0] if len(parts) == 1 else concatenate(terms, parts)
        case ast.FormattedValue():
            value = m.narrow(m.evaluate(node.value))
            plain = text_of(m, value) if node.conversion == -1 and not node.format_spec else None
            return plain or m.effect(
                ("format", node.conversion), value, *map(m.evaluate, filter(None, [node.format_spec]))
            )
        case ast.Tuple() | ast.List() | ast.Set():
            return _display(m, node)
        case ast.Dict():
            return _dictionary(m, node)
        case ast.ListComp() | ast.SetComp() | ast.DictComp():
            return comprehension(m, node)
        case ast.GeneratorExp():
            return make_generator(m, node)
        case ast.Lambda():
            return make_function(m, node)
        case ast.Yield():
            return m.effect("yield", m.evaluate(node.value) if node.value else terms.none)
        case ast.YieldFrom() | ast.Await():
            return m.effect(type(node).__name__, m.evaluate(node.value))
    raise NoProofError(f"the prover does not know {type(node).__name__}")


def test(m: Machine, node: ast.expr) -> Term:
    terms = m.terms

    def later(part: ast.expr) -> Term:
        return terms.bool_value(m.test(part))

    match node:
        case ast.UnaryOp(op=ast.Not()):
            return terms.negation(m.test(node.operand))
        case ast.BoolOp(values=[first, *others]):
            rest = others[0] if len(others) == 1 else ast.BoolOp(node.op, others)
            is_and = isinstance(node.op, ast.And)
            goes_on = m.test(first) if is_and else terms.negation(m.test(first))
            value = m.branch(goes_on, lambda: later(rest), lambda: terms.constant(not is_and))
        case ast.IfExp():
            value = m.branch(m.test(node.test), lambda: later(node.body), lambda: later(node.orelse))
        case ast.Compare():
            value = _chain(m, m.evaluate(node.left), list(zip(node.ops, node.comparators, strict=True)), is_test=True)
        case _:
            return truth(m, m.evaluate(node))
    return condition_of(terms, value)


def read_item(m: Machine, holder: Term, key: Term) -> Term:
    index = known_int(key)
    if holder.op == "tuple" and index is not None and -len(holder.args) <= index < len(holder.args):
        return holder.args[index]
    if holder.kind is Kind.STR and key.detail == "slice" and key.args[2] is m.terms.none:
        is_plain = all(part.kind in (Kind.INT, Kind.NONE) for part in key.args)
        return m.terms.opaque("part", holder, key, kind=Kind.STR) if is_plain else m.effect("item", holder, key)
    return m.effect("item", holder, key)


def _branches(node: ast.expr) -> bool:
    return isinstance(node, ast.BoolOp | ast.IfExp) or (isinstance(node, ast.Compare) and len(node.ops) > 1)


def _retest(m: Machine, node: ast.expr, value: Term | None = None) -> Term:
    """The truth of an operand. Whether Python tests one that short-circuited a second time depends on its version."""
    return truth(m, value or m.evaluate(node), "truth-again" if _branches(node) else "truth")


def _short_circuit(m: Machine, op: ast.boolop, operands: list[ast.expr]) -> Term:
    first = m.evaluate(operands[0])
    if len(operands) == 1:
        return first
    holds = _retest(m, operands[0], first)
    goes_on = holds if isinstance(op, ast.And) else m.terms.negation(holds)
    return m.branch(goes_on, lambda: _short_circuit(m, op, operands[1:]), lambda: m.narrow(first))


def _chain(m: Machine, left: Term, links: list[tuple[ast.cmpop, ast.expr]], is_test: bool) -> Term:
    op, node = links[0]
    if isinstance(op, ast.In | ast.NotIn) and isinstance(node, ast.List) and len(links) == 1:
        node = ast.Tuple(node.elts, ast.Load())  # As Python's compiler does.
    right = m.evaluate(node)
    result = compare(m, op, left, right)
    if len(links) == 1:
        return m.terms.bool_value(truth(m, result)) if is_test else result
    stopped = m.terms.constant(False) if is_test else result
    return m.branch(truth(m, result), lambda: _chain(m, right, links[1:], is_test), lambda: stopped)


def _display(m: Machine, node: ast.Tuple | ast.List | ast.Set) -> Term:
    items = [
        m.effect("unpack", m.evaluate(item.value)) if isinstance(item, ast.Starred) else m.evaluate(item)
        for item in node.elts
    ]
    stars = tuple(isinstance(item, ast.Starred) for item in node.elts)
    if any(stars) or (isinstance(node, ast.Set) and not all(item.kind in SCALARS for item in items)):
        return m.effect(("display", type(node).__name__, stars), *items)
    if isinstance(node, ast.Tuple):
        return m.terms.tuple_value(items)
    return m.new("list", *items, kind=Kind.LIST) if isinstance(node, ast.List) else m.new("set", *items)


def _dictionary(m: Machine, node: ast.Dict) -> Term:
    parts, is_plain = [], True
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            parts += [m.terms.unbound, m.effect("unpack-mapping", m.evaluate(value))]
        else:
            parts += [m.evaluate(key), m.evaluate(value)]
        is_plain &= parts[-2].kind in SCALARS
    return m.new("dict", *parts) if is_plain else m.effect("dictionary", *parts)
