"""Chooses which of the collected tests a run takes, and divides them among shards."""

from __future__ import annotations

from collections.abc import Sequence

from .suite_messages import Case, CaseFilter, file_of

# A shard's share is made of about this many pieces, or more. Smaller ones balance better and split more files.
_PIECES_A_SHARD = 8


def choose(cases: Sequence[Case], wanted: CaseFilter) -> list[bool]:
    """Say of each case whether it is to run."""
    ids = {case.id for case in cases}
    # An id that no longer occurs is one that varies between runs, and its place stands in for it.
    only, done = ({c.id if c.id in ids else c.place for c in named or ()} for named in (wanted.only, wanted.done))
    left_out = done | wanted.without
    chosen = [
        (wanted.only is None or not only.isdisjoint(names)) and left_out.isdisjoint(names)
        for names in ((case.id, case.place) for case in cases)
    ]
    if wanted.shard is None:
        return chosen
    number, count = wanted.shard
    return [keep and shard == number for keep, shard in zip(chosen, divide([case.place for case in cases], count))]


def divide(cases: Sequence[tuple[str, int]], count: int) -> list[int]:
    """Give the shard of each function and position, whatever order they were collected in. Neighbors stay together."""
    files: dict[str, list[int]] = {}
    for place in sorted(range(len(cases)), key=cases.__getitem__):
        files.setdefault(file_of(cases[place][0]), []).append(place)
    most = max(1, len(cases) // (count * _PIECES_A_SHARD))
    pieces = [places[start : start + most] for places in files.values() for start in range(0, len(places), most)]
    loads, shards = [0] * min(count, len(pieces)), [0] * len(cases)
    for piece in sorted(pieces, key=len, reverse=True):
        lightest = loads.index(min(loads))
        loads[lightest] += len(piece)
        for place in piece:
            shards[place] = lightest + 1
    return shards
