"""`try`, `with` and `raise`."""

import ast
import builtins
from collections.abc import Callable

from rlm_cli.behavior.proof.flow import Exit, Jump
from rlm_cli.behavior.proof.machine import Machine
from rlm_cli.behavior.proof.operators import truth
from rlm_cli.behavior.proof.terms import Kind, Term


def run_raise(m: Machine, node: ast.Raise) -> None:
    if node.exc is None and m.handled:
        m.leave(Jump.RAISE, m.handled)
        return
    parts = [m.evaluate(part) for part in (node.exc, node.cause) if part]
    m.leave(Jump.RAISE, m.terms.opaque("raised", m.mark(("raise", len(parts)), *parts)))


def run_try(m: Machine, node: ast.Try) -> None:
    def handled() -> None:
        with m.collecting(catching=True if node.handlers else None) as exits:
            m.execute(node.body)
        m.execute(node.orelse)
        finished = m.state
        exception = m.resume(exits, Jump.RAISE)
        m.rethrow(exits)
        if not m.is_dead:
            _handling(m, exception, lambda: _dispatch(m, node.handlers, exception))
        m.join([(finished, m.terms.none), (m.state, m.terms.none)])

    if node.finalbody:
        _protect(m, handled, lambda _: m.execute(node.finalbody))
    else:
        handled()


def run_with(m: Machine, node: ast.With | ast.AsyncWith, index: int = 0) -> None:
    item, is_async = node.items[index], isinstance(node, ast.AsyncWith)
    manager = m.evaluate(item.context_expr)
    entered = m.effect(("enter", is_async), manager)

    def body() -> None:
        if item.optional_vars:
            m.assign(item.optional_vars, entered)
        if index + 1 < len(node.items):
            run_with(m, node, index + 1)
        else:
            m.execute(node.body)

    def close(exception: Term | None) -> Term | None:
        answer = m.effect(("exit", is_async, bool(exception)), manager, *filter(None, [exception]))
        return exception and truth(m, answer)

    _protect(m, body, close)


def _protect(m: Machine, body: Callable[[], None], clean_up: Callable[[Term | None], Term | None]) -> None:
    """Run `clean_up` on each way out of `body`. Given an exception, it may answer when to swallow it."""
    terms = m.terms
    with m.collecting(catching=True) as exits:
        body()
    ends = []
    if not m.is_dead:
        clean_up(None)
        ends.append(m.state)
    for jump in sorted({exit.jump for exit in exits}):
        value = m.resume(exits, jump)
        if jump is Jump.RAISE:
            swallowed = _handling(m, value, lambda value=value: clean_up(value)) or terms.false
        else:
            swallowed = clean_up(None) or terms.false
        m.leave(jump, value, when=terms.negation(swallowed))
        ends.append(m.state)
    m.resume([], also=ends)


def _handling(m: Machine, exception: Term, run: Callable[[], Term | None]) -> Term | None:
    """Code that runs meanwhile can see the exception, through sys.exc_info() or as another's context."""
    outer, m.handled = m.handled, exception
    m.mark("begin-handling", exception)
    with m.collecting() as exits:
        answer = run()
    m.handled = outer
    finished = m.state
    for jump in sorted({exit.jump for exit in exits}):
        value = m.resume(exits, jump)
        m.mark("end-handling")
        m.rethrow([Exit(jump, m.state, value)])
    m.state = finished
    m.mark("end-handling")
    return answer


def _dispatch(m: Machine, handlers: list[ast.ExceptHandler], exception: Term) -> None:
    if not handlers:
        m.leave(Jump.RAISE, exception)
        return
    handler = handlers[0]

    def run() -> None:
        if not handler.name:
            m.execute(handler.body)
            return
        name = handler.name
        m.store(name, exception)
        with m.collecting() as exits:
            m.execute(handler.body)
        finished = m.state
        for exit in exits:
            m.state = exit.state
            m.store(name, m.terms.unbound)
        m.rethrow(exits)
        m.state = finished
        m.store(name, m.terms.unbound)

    matches = _matches(m, exception, m.evaluate(handler.type)) if handler.type else m.terms.true
    m.branch(matches, run, lambda: _dispatch(m, handlers[1:], exception))


def _matches(m: Machine, exception: Term, wanted: Term) -> Term:
    exception = m.narrow(exception)
    names = [_builtin_name(part, "global") for part in (wanted.args if wanted.op == "tuple" else [wanted])]
    classes = [getattr(builtins, name or "", None) for name in names]
    if (raised := _builtin_name(exception, "builtin-error")) and all(map(_is_exception, classes)):
        return m.terms.condition(any(kind in getattr(builtins, raised).__mro__ for kind in classes))
    return truth(m, m.effect("matches", exception, wanted, kind=Kind.BOOL))


def _builtin_name(term: Term, tag: str) -> str | None:
    match term.detail:
        case ("global", ("builtin", name)) | ("builtin-error", name) if term.detail[0] == tag:
            return str(name)
    return None


def _is_exception(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseException)
