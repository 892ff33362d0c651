"""Pairs each loop and inner function of the old version with one of the new. Such a body is called a region.

A loop cannot be followed for every number of rounds, so one arbitrary round stands for all of them:

    for x in xs:             for item in xs:
        total += x               acc = acc + item

Both loops become region 1. At the start of the arbitrary round, `total` and `acc` are both the unknown "variable 0 of
region 1". If the two bodies turn the same unknowns into the same terms, they agree on every round: had they differed on
some round, the unknowns could have been that round's values. This holds only while no third body shares the unknowns,
so each old region is paired at most once.
"""

import ast
from collections import Counter
from dataclasses import dataclass

from rlm_cli.analysis.syntax import tokens


@dataclass(frozen=True)
class _Region:
    parent: int
    is_loop: bool
    words: Counter[str]
    names: tuple[str, ...]


class Regions:
    def __init__(self) -> None:
        self._regions: list[_Region | None] = [None]
        self._taken: set[int] = set()

    def claim(
        self, node: ast.AST, parent: int, is_loop: bool, names: list[str], is_old: bool
    ) -> tuple[int, dict[str, int]]:
        """Number a region and the variables that it carries from round to round.

        A new region gets the numbers of the most similar old one that is still free.
        """
        mine = _Region(parent, is_loop, Counter(tokens(node)), tuple(names))
        free = {
            number: region
            for number, region in enumerate(self._regions)
            if region and (region.parent, region.is_loop) == (parent, is_loop) and number not in self._taken
        }
        if is_old or not free:
            self._regions.append(mine if is_old else None)
            return len(self._regions) - 1, {name: index for index, name in enumerate(names)}
        number = min(free, key=lambda n: (free[n].words - mine.words).total() + (mine.words - free[n].words).total())
        self._taken.add(number)
        theirs = free[number].names
        # Any pairing is sound. Same names, then the rest in order, is the likeliest to give a proof.
        spare = [index for index, name in enumerate(theirs) if name not in names]
        spare += range(len(theirs), len(theirs) + len(names))
        return number, {name: theirs.index(name) if name in theirs else spare.pop(0) for name in names}

    def checkpoint(self) -> tuple[int, frozenset[int]]:
        return len(self._regions), frozenset(self._taken)

    def roll_back(self, checkpoint: tuple[int, frozenset[int]]) -> None:
        """Forget the regions that were claimed since the checkpoint. All terms made from them must be thrown away."""
        del self._regions[checkpoint[0] :]
        self._taken = set(checkpoint[1])
