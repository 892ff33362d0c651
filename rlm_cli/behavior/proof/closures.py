"""Code that runs later: inner functions, lambdas, generator expressions and classes."""

import ast
from collections.abc import Callable, Hashable

from rlm_cli.analysis.references import uses_in
from rlm_cli.analysis.scopes import annotations_in, defaults_of, free_names, mangled, parameters_of, scope_of
from rlm_cli.analysis.syntax import Function, tokens
from rlm_cli.behavior.proof.flow import Jump
from rlm_cli.behavior.proof.loops import first_source, run_clauses
from rlm_cli.behavior.proof.machine import Machine
from rlm_cli.behavior.proof.terms import Term


def make_function(m: Machine, node: Function | ast.Lambda) -> Term:
    decorators = [] if isinstance(node, ast.Lambda) else [m.evaluate(part) for part in node.decorator_list]
    defaults = {name: m.evaluate(part) for name, part in defaults_of(node.args).items()}
    names = [parameter.arg for parameter in parameters_of(node.args)]
    is_postponed = m.program.module(m.path).postpones_annotations
    hints = [] if is_postponed else [m.load(name) for part in annotations_in(node) for name in sorted(free_names(part))]

    def body() -> None:
        for index, name in enumerate(names):
            m.store(name, m.terms.opaque(("parameter", m.region, index)))
        if isinstance(node, ast.Lambda):
            m.leave(Jump.RETURN, m.evaluate(node.body))
        else:
            m.execute(node.body)

    # Whoever is given the function can read its name and annotations, and pass arguments by keyword.
    label = (getattr(node, "name", ""), form_of(node), tuple(names), tuple(defaults), annotations_of(node))
    function = m.new(("function", label), *defaults.values(), *hints, *_summary(m, node, body))
    for decorator in reversed(decorators):
        function = m.effect("decorate", decorator, function)
    return function


def make_generator(m: Machine, node: ast.GeneratorExp) -> Term:
    source = first_source(m, node)
    held = [*(source.items or ()), *filter(None, [source.iterator])]
    summary = _summary(m, node, lambda: run_clauses(m, node, source, lambda: m.effect("yield", m.evaluate(node.elt))))
    is_async = any(isinstance(part, ast.Await) or getattr(part, "is_async", 0) for part in ast.walk(node))
    return m.new(("generator", is_async), *held, *summary)


def verbatim(m: Machine, node: ast.AST, *given: Term) -> Term:
    """Syntax that the machine does not look into. It equals only the same text over the same values."""
    values, uses = list(given), uses_in(m.program, m.path, [node], m.frame.symbol.owner)
    for value in given:
        m.guard_against(value)
    for name in sorted(free_names(node)):
        frame = m.home_of(name)
        if frame is None:
            values.append(m.load_global(m.meaning_of(name)))
        else:
            values.append(frame.cells.get(name) or m.state.variables.get((frame.number, name), m.terms.unbound))
    m.reliance.attributes |= uses.attributes
    m.reliance.symbols |= {(m.program.is_base, symbol) for symbol in uses.symbols}
    words = tuple(mangled(word, m.frame.symbol.owner) for word in tokens(node))
    return m.effect(("verbatim", words), *values)


def form_of(node: Function | ast.Lambda) -> tuple[Hashable, ...]:
    """What sort of function it is, and the sorts of its parameters."""
    args = node.args
    counts = (len(args.posonlyargs), len(args.args), bool(args.vararg), len(args.kwonlyargs), bool(args.kwarg))
    return isinstance(node, ast.AsyncFunctionDef), scope_of(node).is_generator, counts


def annotations_of(node: Function | ast.Lambda) -> tuple[str, ...]:
    written = [*(parameter.annotation for parameter in parameters_of(node.args)), getattr(node, "returns", None)]
    return tuple(tokens(written))


def _summary(m: Machine, node: ast.AST, body: Callable[[], None]) -> tuple[Term, Term, Term]:
    region, _ = m.regions.claim(node, m.region, False, [], m.program.is_base)
    outer = m.fields, m.handled
    m.fields, m.handled = {}, None
    world = m.terms.opaque(("call", region))
    with m.apart(world, region), m.entered(scope_of(node)), m.collecting(catching=False) as exits:
        body()
        m.leave(Jump.RETURN)
        summary = m.conclude(exits)
    m.fields, m.handled = outer
    return summary
