"""Decides whether two observations of one input differ, and whether one observation breaks a contract."""

from __future__ import annotations

import functools
from typing import Literal, NamedTuple, Union

from .differences import ShapeComparer
from .messages import Facet, Job
from .rendering import SHORT, render, render_apart, short_name, texts_apart
from .shapes import Shape, is_whole, row_of
from .side_messages import Observation, StepOutcome


class Difference(NamedTuple):
    facet: Facet
    before: str
    after: str
    # Where in the facet's value it is, such as `.lines[0]`.
    path: str = ""
    # The index of the step that shows it. The endings are empty unless it is that step's own doing.
    step: int = 0
    old_ending: str = ""
    new_ending: str = ""

    @property
    def kind(self) -> tuple[str, str, str]:
        """What two inputs have in common if they show the same difference."""
        return self.facet, self.old_ending, self.new_ending

    def located(self, where: str) -> tuple[str, str]:
        return f"{where} is {self.before}", f"{where} is {self.after}"


# The strings other than "agreed" say why an input shows nothing.
InputVerdict = Union[Difference, Literal["agreed", "unfit", "blocked", "slow", "too large"]]


def outcome_of(step: StepOutcome) -> str:
    if step.ending == "returns":
        return render(step.value)
    if step.ending == "blocked":
        return f"tries to {step.attempt}"
    if step.ending in ("raises", "exhausts"):
        return f"raises {short_name(step.error)}{step.exit_status}"
    return "does not finish" if step.ending == "hangs" else "kills its process"


def shape_difference(
    comparer: ShapeComparer, facet: Facet, old: Shape, new: Shape, is_private: bool = False
) -> Difference | None:
    found = comparer.mismatch(old, new, is_private)
    return found and Difference(facet, *render_apart(old, found.old_row, new, found.new_row), found.path)


def judge_contract(seen: Observation, is_declared: bool) -> InputVerdict:
    for index, step in enumerate(seen.steps):
        if step.is_wrong_type:
            break
        if step.breach and (is_declared or step.breach not in ("raises TypeError", "raises AttributeError")):
            return Difference("contract", step.breach, outcome_of(step), step=index)
    ending = seen.last.ending
    if ending in ("raises", "unfit"):  # A contract is only about calls that return.
        return "unfit"
    return "agreed" if ending == "returns" else "blocked" if ending == "blocked" else "slow"


class ObservationComparer:
    def __init__(self, shapes: ShapeComparer, job: Job) -> None:
        self._shapes, self._job = shapes, job
        self._in_shapes = functools.partial(shape_difference, shapes)

    def judge(self, old: Observation, new: Observation, is_declared: bool = True) -> InputVerdict:
        """Unless the types are declared, an input is unfit if the old version fails as if its type were wrong."""
        if "unfit" in (old.last.ending, new.last.ending):
            return "unfit"
        if old.last.ending in ("hangs", "exhausts", "dies"):
            return "slow"
        last = len(old.steps) - 1
        if new.last.ending in ("hangs", "dies"):
            before, after = outcome_of(old.last), outcome_of(new.last)
            return Difference("outcome", before, after, "", last, old.last.ending, new.last.ending)
        # What differs before the function under test is called is another function's doing.
        is_preparing = has_entry = any(step.is_entry for step in old.steps)
        for index, (a, b) in enumerate(zip(old.steps, new.steps)):
            if a.blame == "signature" or (a.is_wrong_type and not is_declared and has_entry):
                return "unfit"
            if a.is_entry and is_preparing and a.before and self._in_arguments(a.before, b.before):
                return "unfit"
            is_preparing &= not a.is_entry
            if a.ending == "blocked" == b.ending and (is_preparing or not self._attempts_differ(a, b)):
                return "blocked"
            if found := self._in_result(a, b) or self._in_arguments(a.after, b.after) or self._in_output(a, b):
                return "unfit" if is_preparing else found._replace(step=index, old_ending=a.ending, new_ending=b.ending)
        if found := self._in_shapes("state", old.state, new.state) or self._in_shapes("files", old.files, new.files):
            return found._replace(step=last)
        results = (step.value for step in (*old.steps, *new.steps) if step.ending == "returns")
        return "agreed" if all(map(is_whole, results)) else "too large"

    def _in_result(self, old: StepOutcome, new: StepOutcome) -> Difference | None:
        is_same_ending = old.ending == new.ending != "blocked" and old.exit_status == new.exit_status
        if not is_same_ending or (old.ending == "raises" and self._shapes.new_name(old.error) != new.error):
            return Difference("outcome", outcome_of(old), outcome_of(new))
        if old.ending != "returns":
            return self._in_shapes("exception", old.carries, new.carries)
        if old.use != new.use:
            before, after = (f"{outcome_of(step)} when {step.use or 'called'}" for step in (old, new))
            return Difference("outcome", before, after)
        # A hash may be any number, as long as equal things share it.
        is_hash = old.is_entry and self._job.new.qualname.endswith(".__hash__")
        is_private = self._job.is_private or old.is_private
        if not is_hash and (found := self._in_shapes("value", old.value, new.value, is_private)):
            return found
        is_newly_shared = new.shared_with and not old.shared_with
        return Difference("shares", "False", "True", new.shared_with) if is_newly_shared else None

    def _in_arguments(self, old: Shape, new: Shape) -> Difference | None:
        # The new version may take fewer.
        is_comparable = old != new and len(row_of(old).children) == len(row_of(new).children)
        return self._in_shapes("arguments", old, new) if is_comparable else None

    def _in_output(self, old: StepOutcome, new: StepOutcome) -> Difference | None:
        for verb, before, after in (
            ("prints", old.stdout, new.stdout),
            ("writes to stderr", old.stderr, new.stderr),
            ("warns", old.warnings, new.warnings),
        ):
            if not self._shapes.same_text(before, after):
                is_long = max(len(before), len(after)) > SHORT
                shown = texts_apart(before, after) if is_long else (repr(before), repr(after))
                said = [f"{verb} {text if printed else 'nothing'}" for text, printed in zip(shown, (before, after))]
                return Difference("output", said[0], said[1])
        return None

    def _attempts_differ(self, old: StepOutcome, new: StepOutcome) -> bool:
        """Two ways of doing one thing may look different here, so only the same action on another target counts."""
        a, b = old.attempt, new.attempt
        return bool(a and b and a.action == b.action and not self._shapes.same_text(a.target, b.target))
