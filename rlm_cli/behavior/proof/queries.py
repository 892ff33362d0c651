"""Holds the questions for the solver and its answers, as messages that can cross to its process."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from rlm_cli.behavior.proof.terms import Kind, Term, reachable

_LEAST_RANGE_BITS = 64


class QueryNode(NamedTuple):
    op: str
    sort: str
    # A number's value, or for a constant or an unknown function a number that tells it from the others.
    detail: int
    # Indexes of earlier nodes.
    args: tuple[int, ...]
    # One bit for each version whose outcome this is part of.
    sides: int


@dataclass(frozen=True)
class Query:
    """Asks whether the goal can hold, and if so for which inputs."""

    nodes: tuple[QueryNode, ...]
    goal: int
    # The node of each parameter's value.
    inputs: dict[str, int]
    none: int
    # Unknown integers lie within ±2**bits.
    bits: int

    @property
    def has_integers(self) -> bool:
        return any(node.op == "opaque" and node.sort == "number" for node in self.nodes)


class SolverReply(Enum):
    POSSIBLE = auto()
    IMPOSSIBLE = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Solution:
    reply: SolverReply
    values: dict[str, int | bool | None] = field(default_factory=dict)


def query(goal: Term, none: Term, inputs: Mapping[str, Term], outcomes: Sequence[Sequence[Term]] = ()) -> Query:
    inputs = {name: value for name, value in inputs.items() if value.kinds <= {Kind.INT, Kind.BOOL, Kind.NONE}}
    terms = sorted(reachable([goal, none, *inputs.values()]), key=lambda term: term.id)
    index = {term: position for position, term in enumerate(terms)}
    sides = [set(reachable(outcome)) for outcome in outcomes]
    names: dict[Hashable, int] = {}
    nodes = []
    for term in terms:
        detail = term.detail if term.op == "number" else names.setdefault((term.op, term.detail), len(names))
        mask = sum(1 << number for number, side in enumerate(sides) if term in side)
        nodes.append(QueryNode(term.op, term.sort.value, detail, tuple(index[arg] for arg in term.args), mask))
    # Past the product of every use of a constant: within ±2**64, n // 2**40 // 2**40 "is" 0 or -1.
    uses = (arg for term in terms for arg in term.args if arg.op == "number")
    bits = _LEAST_RANGE_BITS + sum(abs(use.detail).bit_length() for use in uses)
    return Query(tuple(nodes), index[goal], {name: index[value] for name, value in inputs.items()}, index[none], bits)
