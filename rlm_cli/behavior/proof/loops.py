"""Loops and comprehensions: unrolled where their length is fixed, and otherwise summarised by one arbitrary round."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rlm_cli.analysis.program import Origin
from rlm_cli.analysis.scopes import assigned_in, scope_of
from rlm_cli.behavior.proof.flow import Exit, Jump, Variable
from rlm_cli.behavior.proof.machine import Machine
from rlm_cli.behavior.proof.operators import known_int
from rlm_cli.behavior.proof.terms import SCALARS, Kind, NoProofError, Term, reachable

_MOST_UNROLLED = 64
Block = Callable[[], object]
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


@dataclass(frozen=True)
class _Loop:
    node: ast.AST
    # One round, which leaves by FINISH if there is none.
    round: Block
    assigned: list[str]


def run_while(m: Machine, node: ast.While) -> None:
    def one_round() -> None:
        m.leave(Jump.FINISH, when=m.terms.negation(m.test(node.test)))
        m.execute(node.body)

    with m.collecting() as exits:
        for _ in range(m.method.rounds or (_MOST_UNROLLED if m.method.is_deep else 0)):
            if m.is_dead or not (m.method.rounds or _is_decided(m, node.test)):
                break
            _unrolled(m, one_round)
        _remainder(m, _Loop(node, one_round, assigned_in([node.test, *node.body])))
    _after(m, exits, node.orelse)


def run_for(m: Machine, node: ast.For | ast.AsyncFor) -> None:
    source = _source(m, node.iter, isinstance(node, ast.AsyncFor))
    exits = _iterate(m, node, source, node.target, lambda: m.execute(node.body), assigned_in([node.target, *node.body]))
    _after(m, exits, node.orelse)


def comprehension(m: Machine, node: Comprehension) -> Term:
    """As the loop that it abbreviates, so that each can be proved equal to the other."""
    source = first_source(m, node)
    with m.entered(scope_of(node)):
        if isinstance(node, ast.DictComp):
            result = m.new("dict")
            run_clauses(
                m, node, source, lambda: m.effect("store-item", result, m.evaluate(node.key), m.evaluate(node.value))
            )
        elif isinstance(node, ast.SetComp):
            result = m.new("set")
            run_clauses(m, node, source, lambda: m.effect("add", result, m.evaluate(node.elt)))
        else:
            result = m.new("list", kind=Kind.LIST)
            run_clauses(m, node, source, lambda: m.mark("append", result, m.evaluate(node.elt)))
    return result


@dataclass(frozen=True)
class LoopSource:
    """What a `for` runs over: known items, the bounds of a range, or an opaque iterator."""

    items: Sequence[Term] | None = None
    bounds: tuple[Term, Term, int] | None = None
    iterator: Term | None = None
    is_async: bool = False


def first_source(m: Machine, node: Comprehension) -> LoopSource:
    return _source(m, node.generators[0].iter, bool(node.generators[0].is_async))


def run_clauses(m: Machine, node: Comprehension, source: LoopSource, emit: Block, index: int = 0) -> None:
    clause, later = node.generators[index], node.generators[index + 1 :]

    def body() -> None:
        for test in clause.ifs:
            m.leave(Jump.CONTINUE, when=m.terms.negation(m.test(test)))
        if later:
            run_clauses(m, node, _source(m, later[0].iter, bool(later[0].is_async)), emit, index + 1)
        else:
            emit()

    assigned = list(dict.fromkeys([*scope_of(node).locals, *assigned_in([node])]))
    _after(m, _iterate(m, node, source, clause.target, body, assigned), [])


def _source(m: Machine, node: ast.expr, is_async: bool) -> LoopSource:
    is_known = m.method.is_deep and not is_async
    if is_known and isinstance(node, ast.List) and not any(isinstance(item, ast.Starred) for item in node.elts):
        return LoopSource(items=[m.evaluate(item) for item in node.elts])
    if is_known and isinstance(node, ast.Call) and _is_range(m, node):
        args = [m.evaluate(arg) for arg in node.args]
        start, stop, step = (m.terms.constant(0), *args, m.terms.constant(1))[len(args) > 1 :][:3]
        first, last, stride = map(known_int, (start, stop, step))
        if stride and first is not None and last is not None and abs((last - first) // stride) <= _MOST_UNROLLED:
            return LoopSource(items=[m.terms.constant(number) for number in range(first, last, stride)])
        if stride and start.kind is stop.kind is Kind.INT:
            return LoopSource(bounds=(start.args[0], stop.args[0], stride))
        iterable = m.effect("range", *args)
    else:
        iterable = m.narrow(m.evaluate(node))
    if is_known and iterable.op == "tuple" and len(iterable.args) <= _MOST_UNROLLED:
        return LoopSource(items=iterable.args)
    return LoopSource(iterator=m.effect(("iter", is_async), iterable), is_async=is_async)


def _is_range(m: Machine, node: ast.Call) -> bool:
    if not isinstance(node.func, ast.Name) or node.func.id != "range" or m.home_of("range") or node.keywords:
        return False
    is_plain = 1 <= len(node.args) <= 3 and not any(isinstance(arg, ast.Starred) for arg in node.args)
    return is_plain and m.meaning_of("range").origin is Origin.BUILTIN


def _iterate(
    m: Machine, node: ast.AST, source: LoopSource, target: ast.expr, body: Block, assigned: list[str]
) -> list[Exit]:
    terms = m.terms
    # A variable that no source text can name.
    counter = f"position in {getattr(target, 'lineno', 0)}:{getattr(target, 'col_offset', 0)}"
    place = (m.frame.number, counter)

    def one_round(item: Term | None = None) -> None:
        if source.bounds:
            _, stop, step = source.bounds
            item = m.state.variables[place]
            position = item.args[0]
            m.leave(Jump.FINISH, when=terms.at_most(stop, position) if step > 0 else terms.at_most(position, stop))
            m.state.variables[place] = terms.int_value(terms.arithmetic("+", position, terms.number(step)))
        elif source.iterator:
            item = m.effect(("next", source.is_async), source.iterator)
            m.leave(Jump.FINISH, when=terms.predicate("exhausted", m.state.world))
        m.assign(target, item or terms.none)
        body()

    with m.collecting() as exits:
        if source.items is not None:
            for item in source.items:
                _unrolled(m, lambda item=item: one_round(item))
            m.leave(Jump.FINISH)
        else:
            if source.bounds:
                m.state.variables[place] = terms.int_value(source.bounds[0])
            for _ in range(m.method.rounds):
                _unrolled(m, one_round)
            _remainder(m, _Loop(node, one_round, assigned), place if source.bounds else None)
    return exits


def _unrolled(m: Machine, one_round: Block) -> None:
    if not m.is_dead:
        with m.collecting() as exits:
            one_round()
        m.resume(exits, Jump.CONTINUE, also=[m.state])
        m.rethrow(exits)


def _is_decided(m: Machine, test: ast.expr) -> bool:
    plain = (ast.Compare, ast.Name, ast.Constant, ast.BinOp, ast.cmpop, ast.operator, ast.expr_context)
    if not isinstance(test, ast.Compare) or not all(isinstance(part, plain) for part in ast.walk(test)):
        return False
    state, m.state = m.state, m.state.under(m.state.guard)
    with m.collecting():
        holds = m.test(test)
    m.state = state
    return holds in (m.terms.true, m.terms.false)


def _after(m: Machine, exits: list[Exit], otherwise: list[ast.stmt]) -> None:
    if otherwise:
        m.resume(exits, Jump.FINISH)
        m.execute(otherwise)
    m.resume(exits, Jump.FINISH, Jump.BREAK, also=[m.state] if otherwise else [])
    m.rethrow(exits)


def _remainder(m: Machine, loop: _Loop, position: Variable | None = None) -> None:
    if m.is_dead:
        return
    if m.method.rounds:
        m.leave(Jump.CUT)
        return
    variables = {name: variable for name in loop.assigned if (variable := m.variable(name))}
    variables |= {"(position)": position} if position else {}
    _Summary(m, loop, variables).apply()


class _Summary:
    """The loop as an unknown function of how it starts and of what one round does."""

    def __init__(self, m: Machine, loop: _Loop, variables: dict[str, Variable]) -> None:
        self._m, self._loop = m, loop
        m.settle()
        self._region, numbers = m.regions.claim(loop.node, m.region, True, list(variables), m.program.is_base)
        self._variables = {numbers[name]: variable for name, variable in variables.items()}
        self._starts = {n: m.state.variables.get(v, m.terms.unbound) for n, v in self._variables.items()}
        self._kinds = {number: _carried_kinds(start.kinds) for number, start in self._starts.items()}
        self._world = m.terms.opaque(("round", self._region))
        checkpoint = m.regions.checkpoint()
        while not self._run_round():
            m.regions.roll_back(checkpoint)

    def _run_round(self) -> bool:
        """False if a variable turns out to hold more kinds of value than this round allowed for."""
        m, terms = self._m, self._m.terms
        # As functions of the round's world, these symbols are younger than it, which keeps searches for them short.
        self._symbols = {
            n: terms.one_of(kinds, ("carried", self._region, n), self._world) for n, kinds in self._kinds.items()
        }
        with m.apart(self._world, self._region), m.collecting() as exits:
            m.state.variables.update({self._variables[n]: symbol for n, symbol in self._symbols.items()})
            self._loop.round()
            m.leave(Jump.CONTINUE)
            if not getattr(self._loop.node, "orelse", None):
                exits[:] = [Exit(Jump.FINISH, e.state, e.value) if e.jump is Jump.BREAK else e for e in exits]
            self._jumps = sorted({exit.jump for exit in exits} - {Jump.CONTINUE})
            self._ending = m.conclude(exits)
            self._steps = {n: m.state.variables.get(v, terms.unbound) for n, v in self._variables.items()}
        wider = {n: _carried_kinds(self._kinds[n] | step.kinds) for n, step in self._steps.items()}
        is_stable, self._kinds = wider == self._kinds, wider
        return is_stable

    def apply(self) -> None:
        m, terms = self._m, self._m.terms
        if Jump.CUT in self._jumps:
            raise NoProofError("a loop was cut short")
        carried = self._depended_on(list(self._ending))
        name = ("loop", self._region, *self._describe(carried))
        done = m.state.world = terms.opaque(name, m.state.world, *self._ending, *self._arguments(carried))
        for number, variable in self._variables.items():
            carried = self._depended_on([self._symbols[number]]) | {number}
            name = ("after", self._region, number, *self._describe(carried))
            m.state.variables[variable] = terms.one_of(self._kinds[number], name, done, *self._arguments(carried))
        value = terms.opaque(("loop-value", self._region), done)
        for jump in self._jumps[:-1]:
            m.leave(jump, value if jump <= Jump.RAISE else None, terms.predicate(("left", self._region, jump), done))
        last = self._jumps[-1] if self._jumps else Jump.FINISH
        m.leave(last, value if last <= Jump.RAISE else None)

    def _depended_on(self, roots: list[Term]) -> set[int]:
        """The carried variables that these depend on, over any number of rounds. A temporary is not among them."""
        owners = {
            part: number
            for number, symbol in self._symbols.items()
            for part in reachable([symbol], self._world.id + 1)
            if part.op == "opaque"
        }
        found: set[int] = set()
        while roots:
            fresh = {owners[part] for part in reachable(roots, self._world.id) if part in owners} - found
            found |= fresh
            roots = [self._steps[number] for number in fresh]
        return found

    def _describe(self, numbers: set[int]) -> list[tuple[int, frozenset[Kind]]]:
        return [(number, self._kinds[number]) for number in sorted(numbers)]

    def _arguments(self, numbers: set[int]) -> list[Term]:
        return [term for number in sorted(numbers) for term in (self._starts[number], self._steps[number])]


def _carried_kinds(kinds: frozenset[Kind]) -> frozenset[Kind]:
    unbound = kinds & {Kind.UNBOUND}
    return kinds if kinds - unbound <= set(SCALARS) else unbound | {Kind.UNKNOWN}
