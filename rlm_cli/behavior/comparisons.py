"""Finds the outcomes that a search has to see of each comparison that a change wrote, altered or deleted.

If `n > 10` became `n >= 10`, it has to hold, fail, and be run with `n` at exactly 10. If it became `not n <= 10`, the
boundary is the old one, so it only has to hold and fail.
"""

import ast
from collections import Counter
from collections.abc import Iterator

from rlm_cli.analysis.syntax import Function, tokens
from rlm_cli.probes.behavior.marks import boundary_mark, mark_of, outcome_mark, site_of

# `a < b` and `a >= b` divide the numbers at the same place, and so do `b > a` and `b <= a`.
_IS_MIRRORED = {ast.Lt: False, ast.GtE: False, ast.Gt: True, ast.LtE: True}
Spellings = set[tuple[str, ...]]


def comparison_goals(path: str, own: list[Function], other: list[Function]) -> frozenset[str]:
    """The marks for the comparisons that are in `own` and not in `other`. Each such lambda must be called too."""
    shared = set(tokens(own)) & set(tokens(other))
    mine, theirs = _Comparisons(own, shared), _Comparisons(other, shared)
    known: Spellings = {text for node in (*theirs.comparisons, *theirs.lambdas) for text in theirs.spellings(node)}
    known |= {text for node in theirs.comparisons for _, pair in _boundaries(node) for text in theirs.spellings(*pair)}
    goals = {mark_of(path, node.body) for node in mine.lambdas if known.isdisjoint(mine.spellings(node))}
    for node in (node for node in mine.comparisons if known.isdisjoint(mine.spellings(node))):
        site = site_of(path, node)
        goals |= {outcome_mark(site, True), outcome_mark(site, False)}
        links = (link for link, pair in _boundaries(node) if known.isdisjoint(mine.spellings(*pair)))
        goals |= {boundary_mark(site, link) for link in links}
    return frozenset(goals)


class _Comparisons:
    def __init__(self, functions: list[Function], shared_words: set[str]) -> None:
        parts = [part for function in functions for statement in function.body for part in ast.walk(statement)]
        self.comparisons = [part for part in parts if isinstance(part, ast.Compare)]
        self.lambdas = [part for part in parts if isinstance(part, ast.Lambda)]
        self._shared_words = shared_words
        stores = Counter(part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store))
        self._temporaries = {
            target.id: part.value
            for part in parts
            if isinstance(part, ast.Assign)
            for target in part.targets
            if isinstance(target, ast.Name) and stores[target.id] == 1
        }

    def spellings(self, *nodes: ast.AST) -> Spellings:
        """The nodes' tokens with and without temporaries inlined. A name that only one version has is left blank."""
        written = list(tokens(list(nodes)))
        inlined: list[str] = []
        for word in written:
            if word in self._temporaries and inlined[-1] == "<Name":
                inlined[-1:] = tokens(self._temporaries[word])
            else:
                inlined.append(word)
        return {tuple(map(self._nameless, words)) for words in (written, inlined)}

    def _nameless(self, word: str) -> str:
        return word if word in self._shared_words or not word.isidentifier() else ""


def _boundaries(node: ast.Compare) -> Iterator[tuple[int, tuple[ast.expr, ast.expr]]]:
    operands = [node.left, *node.comparators]
    for link, op in enumerate(node.ops, 1):
        if type(op) in _IS_MIRRORED:
            left, right = operands[link - 1], operands[link]
            yield link, (right, left) if _IS_MIRRORED[type(op)] else (left, right)
