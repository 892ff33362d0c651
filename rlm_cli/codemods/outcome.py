"""Holds what a codemod hands back."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rlm_cli.results import ConditionResult, Place

if TYPE_CHECKING:
    from rlm_cli.git.snapshot import Snapshot


@dataclass(frozen=True)
class Undecided:
    """A mention that was left alone, though it may mean the target. The place is in the result."""

    place: Place
    reason: str


@dataclass(frozen=True)
class Rewrite:
    """The edited snapshot, with what was done, what was checked first, and what is left for the user."""

    description: str
    result: "Snapshot"
    preconditions: tuple[ConditionResult, ...]
    undecided: tuple[Undecided, ...]
