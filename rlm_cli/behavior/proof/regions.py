"""Pairing each loop and inner function of the old version with one of the new.

A pair shares the symbols that stand for an arbitrary iteration or call. If the two bodies differ anywhere, those
symbols can be that place; so bodies that are equal on them are equal everywhere. This holds only while no third
body shares the symbols.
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
        """The region's number, and a distinct number for each of the variables that it carries."""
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
        """For an execution whose terms are all thrown away."""
        del self._regions[checkpoint[0] :]
        self._taken = set(checkpoint[1])
