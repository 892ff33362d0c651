"""Lists the operations that need no model, each with the words that ask for it, and what they hand back.

To add one, derive from `Operation` and put the class in `OPERATIONS`. In a phrasing, a placeholder such as `{new}`
fills the field of its name; `request.py` has their patterns. `plan` imports its work late, since every request is read.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from rlm_cli.results import ConditionResult, Place

if TYPE_CHECKING:
    from rlm_cli.codemods.draft import Draft
    from rlm_cli.codemods.targets import Target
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


@dataclass(frozen=True)
class Operation(ABC):
    """One mechanical edit, with its arguments as the user gave them."""

    PHRASINGS: ClassVar[tuple[str, ...]]
    # A dotted name, or only the end of one.
    target: str
    # The name or the place that the operation introduces.
    new: str
    # What the user called the target, such as "method". It settles a tie.
    kind: str | None = field(default=None, kw_only=True)

    @abstractmethod
    def plan(self, draft: "Draft", target: "Target") -> str:
        """Put the edits in the draft, and return what was done in the words of a request, with full names."""


@dataclass(frozen=True)
class Rename(Operation):
    PHRASINGS = ("rename {target}( {of} {within})? {to} {new}", "rename {target} {to} {new} in {within}")

    def plan(self, draft: "Draft", target: "Target") -> str:
        from rlm_cli.codemods.planning import plan_rename

        return plan_rename(draft, target, self.new)


@dataclass(frozen=True)
class RenameParameter(Operation):
    PHRASINGS = (
        "rename (the )?{argument} {parameter} (of|in|on) {target}( {of} {within})? {to} {new}",
        "rename (the )?{parameter} {argument} (of|in|on) {target}( {of} {within})? {to} {new}",
        "rename (the )?{argument} {parameter} {to} {new} (of|in|on) {target}",
    )
    parameter: str

    def plan(self, draft: "Draft", target: "Target") -> str:
        from rlm_cli.codemods.planning import plan_parameter_rename

        return plan_parameter_rename(draft, target, self.parameter, self.new)


@dataclass(frozen=True)
class Move(Operation):
    PHRASINGS = ("move {target}( {of} {within})? {to} {new}",)

    def plan(self, draft: "Draft", target: "Target") -> str:
        from rlm_cli.codemods.planning import plan_move

        return plan_move(draft, target, self.new)


# The first phrasing that fits a request decides, so the more specific operations come first.
OPERATIONS: tuple[type[Operation], ...] = (RenameParameter, Rename, Move)
