"""The outcomes that a search has to see of each comparison that a change wrote, altered or deleted."""

import ast
from collections.abc import Iterator

from rlm_cli.change.syntax import Function, tokens
from rlm_cli.probes.behavior.instrument import boundary_mark, mark_of, outcome_mark, site_of

# `a < b` and `a >= b` divide the numbers at the same place, and so do `b > a` and `b <= a`.
_IS_MIRRORED = {ast.Lt: False, ast.GtE: False, ast.Gt: True, ast.LtE: True}


def comparison_goals(path: str, own: list[Function], other: list[Function]) -> frozenset[str]:
    """For one side: each of its own comparisons must hold and fail, and a new boundary must be met exactly.

    A lambda of its own has no statement to reach, so it must be called.
    """
    shared = _words(own) & _words(other)

    def text(*nodes: ast.AST) -> tuple[str, ...]:
        """A name that only one side has may just have been renamed."""
        return tuple(word if word in shared or not word.isidentifier() else "" for word in tokens(list(nodes)))

    known = {text(node) for node in _comparisons(other)}
    known_boundaries = {text(*pair) for node in _comparisons(other) for _, pair in _boundaries(node)}
    goals = set()
    for node in (node for node in _comparisons(own) if text(node) not in known):
        site = site_of(path, node)
        goals |= {outcome_mark(site, True), outcome_mark(site, False)}
        goals |= {boundary_mark(site, link) for link, pair in _boundaries(node) if text(*pair) not in known_boundaries}
    known_lambdas = {text(node) for node in _parts(other) if isinstance(node, ast.Lambda)}
    lambdas = (node for node in _parts(own) if isinstance(node, ast.Lambda) and text(node) not in known_lambdas)
    return frozenset(goals | {mark_of(path, node.body) for node in lambdas})


def _parts(functions: list[Function]) -> Iterator[ast.AST]:
    return (part for function in functions for statement in function.body for part in ast.walk(statement))


def _comparisons(functions: list[Function]) -> Iterator[ast.Compare]:
    return (part for part in _parts(functions) if isinstance(part, ast.Compare))


def _boundaries(node: ast.Compare) -> Iterator[tuple[int, tuple[ast.expr, ast.expr]]]:
    operands = [node.left, *node.comparators]
    for link, op in enumerate(node.ops, 1):
        if type(op) in _IS_MIRRORED:
            left, right = operands[link - 1], operands[link]
            yield link, (right, left) if _IS_MIRRORED[type(op)] else (left, right)


def _words(functions: list[Function]) -> set[str]:
    return set(tokens(functions))
