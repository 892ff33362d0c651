"""Decides whether two observations of one input differ, and whether one observation breaks a contract."""

from __future__ import annotations

import functools
from typing import Literal, NamedTuple, Union

from .differences import ShapeComparer
from .effects.comparing import effects_apart
from .messages import Facet, Job
from .rendering import SHORT, render, render_apart, short_name, texts_apart
from .shapes import Shape, is_whole, row_of
from .side_messages import ASKS_A_DATABASE, SENDS, Observation, StepOutcome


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
    # If the difference is that two parts are now one object, the path of the other.
    twin: str | None = None

    def located(self, where: str) -> tuple[str, str]:
        return f"{where} is {self.before}", f"{where} is {self.after}"


# The strings other than "agreed" say why an input shows nothing.
InputVerdict = Union[Difference, Literal["agreed", "unfit", "blocked", "slow", "too large", "started apart"]]


def outcome_of(step: StepOutcome) -> str:
    if step.ending == "returns":
        return render(step.value)
    if step.ending == "blocked":
        last = step.effects[-1] if step.effects else None
        return f"requests {last.text[:200]}" if last and last.verb == "requests" else f"tries to {step.attempt}"
    if step.ending in ("raises", "exhausts"):
        return f"raises {short_name(step.error)}{step.exit_status}"
    return "does not finish" if step.ending == "hangs" else "kills its process"


def shape_difference(
    comparer: ShapeComparer, facet: Facet, old: Shape, new: Shape, is_private: bool = False
) -> Difference | None:
    found = comparer.mismatch(old, new, is_private)
    if found and found.twin is not None:
        return Difference(facet, "an object of its own", "the same object as another part", found.path, twin=found.twin)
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
    def __init__(self, shapes: ShapeComparer, job: Job, is_live: bool = False) -> None:
        self._shapes, self._job, self._is_live = shapes, job, is_live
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
        is_apart = False
        for index, (a, b) in enumerate(zip(old.steps, new.steps)):
            if a.blame == "signature" or (a.is_wrong_type and not is_declared and has_entry):
                return "unfit"
            # Even an annotation such as `Any` admits values that neither version was written for.
            if a.is_wrong_type and a.is_entry and b.blame == "accident" and a.error != b.error:
                return "unfit"
            # No caller gives a private function the state that an edit has made it choke on.
            if self._is_live and self._job.is_private and a.is_entry and a.blame == "accident" and a.error != b.error:
                return "unfit"
            if a.is_entry and is_preparing and a.before and self._in_arguments(a.before, b.before):
                if not self._is_live:
                    return "unfit"
                # Two runs of a test may differ in things that do not matter, so agreeing all the same still counts.
                is_apart = True
            is_preparing &= not a.is_entry
            is_stopped = a.ending == "blocked" == b.ending or ASKS_A_DATABASE in (_action(a), _action(b))
            found = self._where_stopped(a, b) if is_stopped else self._in_step(a, b)
            if is_stopped and (is_preparing or not found):
                return "blocked"
            # With other rows anything may differ, so only the queries themselves are evidence.
            if found and (is_apart or (a.answers != b.answers and not (found := self._in_effects(a, b, is_stopped)))):
                return "started apart"
            if found:
                return "unfit" if is_preparing else found._replace(step=index, old_ending=a.ending, new_ending=b.ending)
        if found := self._in_shapes("state", old.state, new.state) or self._in_shapes("files", old.files, new.files):
            return "started apart" if is_apart else found._replace(step=last)
        results = (step.value for step in (*old.steps, *new.steps) if step.ending == "returns")
        return "agreed" if all(map(is_whole, results)) else "too large"

    def _in_step(self, old: StepOutcome, new: StepOutcome) -> Difference | None:
        is_untouched = self._is_live and old.before == old.after and new.before == new.after
        return (
            self._in_result(old, new)
            or (None if is_untouched else self._in_arguments(old.after, new.after))
            or self._in_output(old, new)
            or self._in_effects(old, new)
        )

    def _where_stopped(self, old: StepOutcome, new: StepOutcome) -> Difference | None:
        """Two ways of doing one thing may look different here, so only the same action on another target counts."""
        a, b = old.attempt, new.attempt
        if found := self._in_effects(old, new, is_cut_short=True):
            return found
        # Once a query is known by its meaning, the bytes of it say nothing more.
        is_raw = _action(old) == SENDS and bool(old.effects)
        if a and b and a.action == b.action and not is_raw and not self._shapes.same_text(a.target, b.target):
            return Difference("outcome", outcome_of(old), outcome_of(new))
        return None

    def _in_effects(self, old: StepOutcome, new: StepOutcome, is_cut_short: bool = False) -> Difference | None:
        found = old.effects != new.effects and effects_apart(self._shapes, old.effects, new.effects, is_cut_short)
        return Difference("effects", *found) if found else None

    def _in_result(self, old: StepOutcome, new: StepOutcome) -> Difference | None:
        is_same_ending = old.ending == new.ending != "blocked" and old.exit_status == new.exit_status
        if not is_same_ending or (old.ending == "raises" and self._shapes.new_name(old.error) != new.error):
            return Difference("outcome", outcome_of(old), outcome_of(new))
        if old.ending != "returns":
            return self._in_shapes("exception", old.carries, new.carries) or self._in_message(old, new)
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

    def _in_message(self, old: StepOutcome, new: StepOutcome) -> Difference | None:
        """Only a message that the project wrote counts. Python's own change with how the code is spelled."""
        is_written = self._job.compares_messages and old.origin and old.origin.is_raised_here
        if not is_written or self._shapes.same_text(old.message, new.message):
            return None
        before, after = (f"{outcome_of(step)}({step.message!r})" for step in (old, new))
        return Difference("outcome", before, after)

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


def _action(step: StepOutcome) -> str:
    return step.attempt.action if step.attempt else ""
