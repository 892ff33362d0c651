"""Makes terms for code that runs later: inner functions, lambdas, generator expressions and classes."""

import ast
from collections.abc import Callable, Hashable
from functools import partial

from rlm_cli.analysis.references import uses_in
from rlm_cli.analysis.scopes import annotations_in, defaults_of, free_names, mangled, parameters_of, scope_of
from rlm_cli.analysis.syntax import Function, tokens
from rlm_cli.behavior.proof.flow import Jump
from rlm_cli.behavior.proof.loops import first_source, run_clauses
from rlm_cli.behavior.proof.machine import Machine
from rlm_cli.behavior.proof.terms import Term


def make_function(machine: Machine, node: Function | ast.Lambda) -> Term:
    decorators = [] if isinstance(node, ast.Lambda) else [machine.evaluate(part) for part in node.decorator_list]
    defaults = {name: machine.evaluate(part) for name, part in defaults_of(node.args).items()}
    names = [parameter.arg for parameter in parameters_of(node.args)]
    evaluated = [] if machine.program.module(machine.path).postpones_annotations else annotations_in(node)
    hints = [machine.load(name) for part in evaluated for name in sorted(free_names(part))]

    def body() -> None:
        for index, name in enumerate(names):
            machine.store(name, machine.terms.opaque(("parameter", machine.region, index)))
        if isinstance(node, ast.Lambda):
            machine.leave(Jump.RETURN, machine.evaluate(node.body))
        else:
            machine.execute(node.body)

    # Whoever is given the function can read its name and annotations, and pass arguments by keyword.
    label = (getattr(node, "name", ""), form_of(node), tuple(names), tuple(defaults), annotations_of(node))
    function = machine.new(("function", label), *defaults.values(), *hints, *_summary(machine, node, body))
    for decorator in reversed(decorators):
        function = machine.effect("decorate", decorator, function)
    return function


def make_generator(machine: Machine, node: ast.GeneratorExp) -> Term:
    source = first_source(machine, node)
    held = [*(source.items or ()), *filter(None, [source.iterator])]
    run = partial(run_clauses, machine, node, source, lambda: machine.effect("yield", machine.evaluate(node.elt)))
    summary = _summary(machine, node, run)
    is_async = any(isinstance(part, ast.Await) or getattr(part, "is_async", 0) for part in ast.walk(node))
    return machine.new(("generator", is_async), *held, *summary)


def verbatim(machine: Machine, node: ast.AST, *given: Term) -> Term:
    """A term for syntax that is not looked into. It equals only the same text over the same values."""
    values, uses = list(given), uses_in(machine.program, machine.path, [node], machine.frame.symbol.owner)
    for value in given:
        machine.guard_against(value)
    for name in sorted(free_names(node)):
        if frame := machine.home_of(name):
            variable = machine.state.variables.get((frame.number, name), machine.terms.unbound)
            values.append(frame.cells.get(name) or variable)
        else:
            values.append(machine.load_global(machine.meaning_of(name)))
    machine.reliance.attributes |= uses.attributes
    machine.reliance.symbols |= {(machine.program.is_base, symbol) for symbol in uses.symbols}
    words = tuple(mangled(word, machine.frame.symbol.owner) for word in tokens(node))
    return machine.effect(("verbatim", words), *values)


def form_of(node: Function | ast.Lambda) -> tuple[Hashable, ...]:
    """What sort of function it is, and the sorts of its parameters."""
    args = node.args
    counts = (len(args.posonlyargs), len(args.args), bool(args.vararg), len(args.kwonlyargs), bool(args.kwarg))
    return isinstance(node, ast.AsyncFunctionDef), scope_of(node).is_generator, counts


def annotations_of(node: Function | ast.Lambda) -> tuple[str, ...]:
    written = [*(parameter.annotation for parameter in parameters_of(node.args)), getattr(node, "returns", None)]
    return tuple(tokens(written))


def _summary(machine: Machine, node: ast.AST, body: Callable[[], None]) -> tuple[Term, Term, Term]:
    """Execute one arbitrary call of inner code, and return how it ends, its value and the world that it leaves."""
    region, _ = machine.regions.claim(node, machine.region, False, [], machine.program.is_base)
    outer = machine.fields, machine.handled
    machine.fields, machine.handled = {}, None
    world = machine.terms.opaque(("call", region))
    with machine.apart(world, region), machine.entered(scope_of(node)), machine.collecting(catching=False) as exits:
        body()
        machine.leave(Jump.RETURN)
        summary = machine.conclude(exits)
    machine.fields, machine.handled = outer
    return summary
