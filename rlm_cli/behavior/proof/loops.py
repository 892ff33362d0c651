"""Executes loops and comprehensions symbolically.

A loop of fixed length is unrolled. Any other is summarised by one arbitrary round, as `regions.py` explains.
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from rlm_cli.analysis.meanings import Origin
from rlm_cli.analysis.scopes import assigned_in, scope_of
from rlm_cli.behavior.proof.flow import Exit, Jump, Variable
from rlm_cli.behavior.proof.machine import Machine
from rlm_cli.behavior.proof.operators import known_int
from rlm_cli.behavior.proof.terms import SCALARS, Kind, NoProofError, Term, reachable

_MOST_UNROLLED = 64
Block = Callable[[], object]
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def run_while(machine: Machine, node: ast.While) -> None:
    def one_round() -> None:
        machine.leave(Jump.FINISH, when=machine.terms.negation(machine.test(node.test)))
        machine.execute(node.body)

    with machine.collecting() as exits:
        for _ in range(machine.mode.rounds or (_MOST_UNROLLED if machine.mode.is_deep else 0)):
            if machine.is_dead or not (machine.mode.rounds or _is_decided(machine, node.test)):
                break
            _unrolled(machine, one_round)
        _remainder(machine, node, one_round, assigned_in([node.test, *node.body]), None)
    _after(machine, exits, node.orelse)


def run_for(machine: Machine, node: ast.For | ast.AsyncFor) -> None:
    source = _source(machine, node.iter, isinstance(node, ast.AsyncFor))
    assigned = assigned_in([node.target, *node.body])
    exits = _iterate(machine, node, source, node.target, lambda: machine.execute(node.body), assigned)
    _after(machine, exits, node.orelse)


def comprehension(machine: Machine, node: Comprehension) -> Term:
    """Evaluate a comprehension as the loop that it abbreviates, so that each can be proved equal to the other."""
    source = first_source(machine, node)
    with machine.entered(scope_of(node)):
        if isinstance(node, ast.DictComp):
            result, add, parts = machine.new("dict"), partial(machine.effect, "store-item"), [node.key, node.value]
        elif isinstance(node, ast.SetComp):
            result, add, parts = machine.new("set"), partial(machine.effect, "add"), [node.elt]
        else:
            result, add, parts = machine.new("list", kind=Kind.LIST), partial(machine.mark, "append"), [node.elt]
        run_clauses(machine, node, source, lambda: add(result, *map(machine.evaluate, parts)))
    return result


@dataclass(frozen=True)
class LoopSource:
    """What a `for` runs over: known items, the bounds of a range, or an opaque iterator."""

    items: Sequence[Term] | None = None
    bounds: tuple[Term, Term, int] | None = None
    iterator: Term | None = None
    is_async: bool = False


def first_source(machine: Machine, node: Comprehension) -> LoopSource:
    return _source(machine, node.generators[0].iter, bool(node.generators[0].is_async))


def run_clauses(machine: Machine, node: Comprehension, source: LoopSource, emit: Block, index: int = 0) -> None:
    """Run the `for` and `if` clauses of a comprehension from `index` on, calling `emit` for each element."""
    clause, later = node.generators[index], node.generators[index + 1 :]

    def body() -> None:
        for test in clause.ifs:
            machine.leave(Jump.CONTINUE, when=machine.terms.negation(machine.test(test)))
        if later:
            run_clauses(machine, node, _source(machine, later[0].iter, bool(later[0].is_async)), emit, index + 1)
        else:
            emit()

    assigned = list(dict.fromkeys([*scope_of(node).locals, *assigned_in([node])]))
    _after(machine, _iterate(machine, node, source, clause.target, body, assigned), [])


def _source(machine: Machine, node: ast.expr, is_async: bool) -> LoopSource:
    is_known = machine.mode.is_deep and not is_async
    if is_known and isinstance(node, ast.List) and not any(isinstance(item, ast.Starred) for item in node.elts):
        return LoopSource(items=[machine.evaluate(item) for item in node.elts])
    if is_known and isinstance(node, ast.Call) and _is_range(machine, node):
        args = [machine.evaluate(arg) for arg in node.args]
        start, stop, step = (machine.terms.constant(0), *args, machine.terms.constant(1))[len(args) > 1 :][:3]
        first, last, stride = map(known_int, (start, stop, step))
        if stride and first is not None and last is not None and abs((last - first) // stride) <= _MOST_UNROLLED:
            return LoopSource(items=[machine.terms.constant(number) for number in range(first, last, stride)])
        if stride and start.kind is stop.kind is Kind.INT:
            return LoopSource(bounds=(start.args[0], stop.args[0], stride))
        iterable = machine.effect("range", *args)
    else:
        iterable = machine.narrow(machine.evaluate(node))
    if is_known and iterable.op == "tuple" and len(iterable.args) <= _MOST_UNROLLED:
        return LoopSource(items=iterable.args)
    return LoopSource(iterator=machine.effect(("iter", is_async), iterable), is_async=is_async)


def _is_range(machine: Machine, node: ast.Call) -> bool:
    if not isinstance(node.func, ast.Name) or node.func.id != "range" or machine.home_of("range") or node.keywords:
        return False
    is_plain = 1 <= len(node.args) <= 3 and not any(isinstance(arg, ast.Starred) for arg in node.args)
    return is_plain and machine.meaning_of("range").origin is Origin.BUILTIN


def _iterate(
    machine: Machine, node: ast.AST, source: LoopSource, target: ast.expr, body: Block, assigned: list[str]
) -> list[Exit]:
    terms = machine.terms
    # A variable that no source text can name.
    counter = f"position in {getattr(target, 'lineno', 0)}:{getattr(target, 'col_offset', 0)}"
    place = (machine.frame.number, counter)

    def one_round(item: Term | None = None) -> None:
        if source.bounds:
            _, stop, step = source.bounds
            item = machine.state.variables[place]
            position = item.args[0]
            is_past_the_end = terms.at_most(stop, position) if step > 0 else terms.at_most(position, stop)
            machine.leave(Jump.FINISH, when=is_past_the_end)
            machine.state.variables[place] = terms.int_value(terms.arithmetic("+", position, terms.number(step)))
        elif source.iterator:
            item = machine.effect(("next", source.is_async), source.iterator)
            machine.leave(Jump.FINISH, when=terms.predicate("exhausted", machine.state.world))
        machine.assign(target, item or terms.none)
        body()

    with machine.collecting() as exits:
        if source.items is not None:
            for item in source.items:
                _unrolled(machine, lambda item=item: one_round(item))
            machine.leave(Jump.FINISH)
        else:
            if source.bounds:
                machine.state.variables[place] = terms.int_value(source.bounds[0])
            for _ in range(machine.mode.rounds):
                _unrolled(machine, one_round)
            _remainder(machine, node, one_round, assigned, place if source.bounds else None)
    return exits


def _unrolled(machine: Machine, one_round: Block) -> None:
    if not machine.is_dead:
        with machine.collecting() as exits:
            one_round()
        machine.resume(exits, Jump.CONTINUE, also=[machine.state])
        machine.rethrow(exits)


def _is_decided(machine: Machine, test: ast.expr) -> bool:
    """Whether a loop's test is plainly true or plainly false now, so that one more round can be unrolled."""
    plain = (ast.Compare, ast.Name, ast.Constant, ast.BinOp, ast.cmpop, ast.operator, ast.expr_context)
    if not isinstance(test, ast.Compare) or not all(isinstance(part, plain) for part in ast.walk(test)):
        return False
    state, machine.state = machine.state, machine.state.under(machine.state.guard)
    with machine.collecting():
        holds = machine.test(test)
    machine.state = state
    return holds in (machine.terms.true, machine.terms.false)


def _after(machine: Machine, exits: list[Exit], otherwise: list[ast.stmt]) -> None:
    if otherwise:
        machine.resume(exits, Jump.FINISH)
        machine.execute(otherwise)
    machine.resume(exits, Jump.FINISH, Jump.BREAK, also=[machine.state] if otherwise else [])
    machine.rethrow(exits)


def _remainder(machine: Machine, node: ast.AST, one_round: Block, assigned: list[str], place: Variable | None) -> None:
    """Deal with the rounds that were not unrolled: a proof summarises them, and a search drops them.

    `one_round` leaves by FINISH if there is no further round. `place` holds the position in a range.
    """
    if machine.is_dead:
        return
    if machine.mode.rounds:
        machine.leave(Jump.CUT)
        return
    variables = {name: variable for name in assigned if (variable := machine.variable(name))}
    variables |= {"(position)": place} if place else {}
    _Summary(machine, node, one_round, variables).apply()


class _Summary:
    """The loop as an unknown function of how it starts and of what one round does."""

    def __init__(self, machine: Machine, node: ast.AST, one_round: Block, variables: dict[str, Variable]) -> None:
        self._machine, self._node, self._one_round = machine, node, one_round
        machine.settle()
        is_old = machine.program.is_base
        self._region, numbers = machine.regions.claim(node, machine.region, True, list(variables), is_old)
        self._variables = {numbers[name]: variable for name, variable in variables.items()}
        self._starts = {n: machine.state.variables.get(v, machine.terms.unbound) for n, v in self._variables.items()}
        self._kinds = {number: _carried_kinds(start.kinds) for number, start in self._starts.items()}
        self._world = machine.terms.opaque(("round", self._region))
        checkpoint = machine.regions.checkpoint()
        while not self._run_round():
            machine.regions.roll_back(checkpoint)

    def _run_round(self) -> bool:
        """Execute the arbitrary round. Returns False if it must be redone with more types for a variable."""
        machine, terms = self._machine, self._machine.terms
        # As functions of the round's world, these symbols are younger than it, which keeps searches for them short.
        world, region = self._world, self._region
        self._symbols = {n: terms.one_of(kinds, ("carried", region, n), world) for n, kinds in self._kinds.items()}
        with machine.apart(world, region), machine.collecting() as exits:
            machine.state.variables.update({self._variables[n]: symbol for n, symbol in self._symbols.items()})
            self._one_round()
            machine.leave(Jump.CONTINUE)
            if not getattr(self._node, "orelse", None):
                exits[:] = [Exit(Jump.FINISH, e.state, e.value) if e.jump is Jump.BREAK else e for e in exits]
            self._jumps = sorted({exit.jump for exit in exits} - {Jump.CONTINUE})
            self._ending = machine.conclude(exits)
            self._steps = {n: machine.state.variables.get(v, terms.unbound) for n, v in self._variables.items()}
        wider = {n: _carried_kinds(self._kinds[n] | step.kinds) for n, step in self._steps.items()}
        is_stable, self._kinds = wider == self._kinds, wider
        return is_stable

    def apply(self) -> None:
        machine, terms = self._machine, self._machine.terms
        if Jump.CUT in self._jumps:
            raise NoProofError("a loop was cut short")
        carried = self._depended_on(list(self._ending))
        name = ("loop", self._region, *self._describe(carried))
        done = machine.state.world = terms.opaque(name, machine.state.world, *self._ending, *self._arguments(carried))
        for number, variable in self._variables.items():
            carried = self._depended_on([self._symbols[number]]) | {number}
            name = ("after", self._region, number, *self._describe(carried))
            machine.state.variables[variable] = terms.one_of(self._kinds[number], name, done, *self._arguments(carried))
        value = terms.opaque(("loop-value", self._region), done)
        for jump in self._jumps[:-1]:
            leaves = terms.predicate(("left", self._region, jump), done)
            machine.leave(jump, value if jump <= Jump.RAISE else None, when=leaves)
        last = self._jumps[-1] if self._jumps else Jump.FINISH
        machine.leave(last, value if last <= Jump.RAISE else None)

    def _depended_on(self, roots: list[Term]) -> set[int]:
        """The carried variables that the roots depend on over any number of rounds. That leaves out temporaries."""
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
