"""Decides whether a faulty expression in the new version is an edited form of one in the old.

`rows[n > 0].tidy` and `rows[n >= 0].tidy` are one place in the code, before and after an edit. `a.upper` and `b.upper`
are two. Neither the text nor the message can tell those cases apart, so rlm asks where the value comes from, and
whether some other expression could just as well be the edited one.
"""

import ast
import builtins
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from rlm_cli.analysis.syntax import BLOCKS
from rlm_cli.typecheck.error_sites import ErrorSite, Spelling

_MOST_TEMPORARIES = 4


class _ValueSource(NamedTuple):
    """Where a value comes from. `self.rows[0].get(key)` has the name self, and the steps `.rows`, `[]` and `.get()`."""

    name: Spelling
    steps: tuple[str, ...]


def is_edited_form(old: ErrorSite, new: ErrorSite, renamed: Mapping[str, str]) -> bool:
    """Compare the subjects of two errors. `renamed` has the new spelling of each name that the change renamed."""
    if old.subject is None or new.subject is None:
        return False
    before, after = _Expression(old, new, renamed), _Expression(new, old, {})
    variables = _variables(old.subject) & _variables(new.subject)
    return _have_the_same_sources(before, after) and before.rank(after, variables) == after.rank(before, variables)


class _Expression:
    """The subject of an error, spelled so that it compares with the subject of another on the other side."""

    def __init__(self, site: ErrorSite, other: ErrorSite, renamed: Mapping[str, str]) -> None:
        self._site, self._renamed = site, renamed
        self._shared_locals = site.bindings.keys() & other.bindings.keys()

    def sources(self, inline: bool) -> list[_ValueSource]:
        """List the value's sources. Arguments, indexes, operators and constants only adjust it, and do not count.

        With `inline`, a variable that only this side has stands for the value that it is given.
        """
        return list(self._sources(self._site.subject, (), _MOST_TEMPORARIES if inline else 0))

    def rank(self, other: "_Expression", variables: set[str]) -> tuple[int, int]:
        """Give the subject's position among the edited expressions that look like it, and how many of those there are.

        If either number differs between the sides, the old error may have been mended and a new one made beside it.
        """
        subject, kept = self._site.subject, set(other._statements().values())
        edited = [node for node, text in self._statements().items() if text not in kept or node is self._site.statement]
        roles = {node: role for statement in edited for node, role in _roles(statement)}
        if not isinstance(subject, ast.expr) or subject not in roles:
            return 0, 0
        alike = [node for node in roles if roles[node] == roles[subject]]
        alike = [node for node in alike if not variables or variables & _variables(node)]
        alike.sort(key=lambda node: (node.end_lineno, node.end_col_offset))
        return alike.index(subject), len(alike)

    def _statements(self) -> dict[ast.stmt, Spelling]:
        return {node: self._spelled(node) for node in self._site.statements()}

    def _spelled(self, node: ast.AST) -> Spelling:
        return self._site.spelling_of(node, self._shared_locals, self._renamed, inline=False)

    def _sources(self, node: ast.AST | None, steps: tuple[str, ...], temporaries: int) -> Iterator[_ValueSource]:
        def through(inner: ast.AST, *step: str) -> Iterator[_ValueSource]:
            return self._sources(inner, (*step, *steps), temporaries)

        is_about_a_call = self._site.error.is_about_a_call
        match node:
            case ast.Name(name) if temporaries and name in self._site.temporaries.keys() - self._shared_locals:
                yield from self._sources(self._site.temporaries[name], steps, temporaries - 1)
            case ast.Name():
                yield _ValueSource(self._spelled(node), steps)
            case ast.Attribute(value, name):
                yield from through(value, f".{self._renamed.get(name, name)}")
            case ast.Call(ast.Attribute(value, name)):
                yield from through(value, f".{self._renamed.get(name, name)}()")
            case ast.Call(ast.Name(name), [first, *_]) if hasattr(builtins, name) and not is_about_a_call:
                yield from through(first)
            case ast.Call(value):
                yield from through(value, "()")
            case ast.Subscript(value):
                yield from through(value, "[]")
            case ast.IfExp(_, chosen, otherwise):
                yield from (*through(chosen), *through(otherwise))
            case ast.BinOp() | ast.BoolOp() | ast.UnaryOp() | ast.Compare() | ast.Await() | ast.Starred():
                yield from (source for operand in ast.iter_child_nodes(node) for source in through(operand))
            case ast.NamedExpr(_, value):
                yield from through(value)
            case ast.AugAssign(target, _, value):
                yield from (*through(target), *through(value))


def _have_the_same_sources(old: _Expression, new: _Expression) -> bool:
    """An edit may add an operand or take one away. One that swaps a source for another makes a new expression."""

    def are_among(some: list[_ValueSource], others: list[_ValueSource]) -> bool:
        return all(any(_is_same_source(source, other) for other in others) for source in some)

    pairs = ((old.sources(inline), new.sources(inline)) for inline in (False, True))
    return any(are_among(before, after) or are_among(after, before) for before, after in pairs)


def _is_same_source(one: _ValueSource, other: _ValueSource) -> bool:
    """A chain may gain or lose calls and subscripts, as `rows[0]` does in becoming `rows.copy()[0]`."""
    shorter, longer = sorted((one.steps, other.steps), key=len)
    wanted = list(shorter)
    for step in longer:
        if wanted[:1] == [step]:
            wanted.pop(0)
        elif not step.endswith(("()", "[]")):
            return False
    return one.name == other.name and not wanted


def _variables(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _roles(statement: ast.stmt) -> Iterator[tuple[ast.expr, str]]:
    """Yield each expression of a statement, outside its blocks, with what it is used as."""
    fields = (value for name, value in ast.iter_fields(statement) if name not in BLOCKS)
    parts = (part for value in fields for part in (value if isinstance(value, list) else [value]))
    pending = [(part, type(statement).__name__) for part in parts if isinstance(part, ast.AST)]
    while pending:
        node, role = pending.pop()
        if isinstance(node, ast.expr):
            yield node, f".{node.attr}" if isinstance(node, ast.Attribute) else role
        if isinstance(node, ast.Call):
            pending.append((node.func, "callee"))
            pending += [(argument, f"{callee_name(node)}()") for argument in node.args]
            pending += [(keyword.value, f"{callee_name(node)}({keyword.arg}=)") for keyword in node.keywords]
        else:
            pending += [(child, type(node).__name__) for child in ast.iter_child_nodes(node)]


def callee_name(call: ast.AST | None) -> str:
    """Give the last name of what is called, which stays the same when the function moves to another module."""
    function = getattr(call, "func", None)
    return getattr(function, "attr", None) or getattr(function, "id", "")
