"""Which of the collected tests a run takes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

# A shard's share is made of about this many pieces, or more. Smaller ones balance better and split more files.
_PIECES_A_SHARD = 8


def choose(cases: Sequence[Sequence[Any]], plan: dict[str, Any]) -> list[bool]:
    """Each case is an id, a function and a position."""
    ids = {case[0] for case in cases}
    only, without = (_selector(plan[key], ids) for key in ("only", "without"))
    chosen = [
        (plan["only"] is None or not only.isdisjoint(names)) and without.isdisjoint(names)
        for names in ({case[0], tuple(case[1:3])} for case in cases)
    ]
    if plan["shard"] is None:
        return chosen
    index, count = plan["shard"]
    shards = divide([(case[1], case[2]) for case in cases], count)
    return [keep and shards[place] == index for place, keep in enumerate(chosen)]


def divide(cases: Sequence[tuple[str, int]], count: int) -> list[int]:
    """The shard of each function and position, whatever order they were collected in. Neighbors stay together."""
    files: dict[str, list[int]] = {}
    for place in sorted(range(len(cases)), key=cases.__getitem__):
        files.setdefault(cases[place][0].partition("::")[0], []).append(place)
    most = max(1, len(cases) // (count * _PIECES_A_SHARD))
    pieces = [places[start : start + most] for places in files.values() for start in range(0, len(places), most)]
    loads, shards = [0] * min(count, len(pieces)), [0] * len(cases)
    for piece in sorted(pieces, key=len, reverse=True):
        lightest = loads.index(min(loads))
        loads[lightest] += len(piece)
        for place in piece:
            shards[place] = lightest + 1
    return shards


def _selector(cases: list[list[Any]] | None, ids: set[str]) -> set[object]:
    """An id that no longer occurs is one that varies between runs; its position stands in for it."""
    return {id if id in ids or position is None else (function, position) for id, function, position in cases or []}
