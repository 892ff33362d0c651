"""Whether two observations of one input differ."""

from __future__ import annotations

from typing import Any, NamedTuple

from .differences import ShapeComparer
from .rendering import render, render_apart, short_name, texts_apart
from .shapes import Shape, is_whole

Observation = dict[str, Any]
Step = dict[str, Any]
_WRONG_TYPE = ("builtins:TypeError", "builtins:AttributeError")
_STREAMS = ("prints", "writes to stderr", "warns")


class Difference(NamedTuple):
    step: int
    # outcome, value, exception, arguments, shares, output, state, files or promise.
    facet: str
    before: str
    after: str
    path: str = ""
    # How each side's call ended.
    hows: tuple[str, ...] = ()


class Judgement(NamedTuple):
    # agreed, differs, or why the input says nothing: unfit, blocked, slow, or too large.
    status: str
    difference: Difference | None = None


def is_wrong_type(step: Step) -> bool:
    return step["how"] == "raises" and step["error"] in _WRONG_TYPE and step["blame"] != "choice"


def outcome_of(step: Step) -> str:
    how = step["how"]
    if how == "returns":
        return render(step["value"])
    if how == "blocked":
        return f"tries to {' '.join(step['attempt'])}".rstrip()
    if how in ("raises", "exhausts"):
        return f"raises {short_name(step['error'])}{step.get('code', '')}"
    return "does not finish" if how == "hangs" else "kills its process"


class Judge:
    def __init__(self, comparer: ShapeComparer, job: dict[str, Any]) -> None:
        self._comparer = comparer
        self._job = job

    def judge(self, old: Observation, new: Observation, is_declared: bool = True) -> Judgement:
        """Without declared types, an input on which the base trips over a type is taken to be of the wrong one."""
        first, last = old["steps"][-1], new["steps"][-1]
        if "unfit" in (first["how"], last["how"]):
            return Judgement("unfit")
        if first["how"] in ("hangs", "exhausts", "dies"):
            return Judgement("slow")
        if last["how"] in ("hangs", "dies"):
            index = len(old["steps"]) - 1
            return Judgement(
                "differs",
                Difference(index, "outcome", outcome_of(first), outcome_of(last), "", (first["how"], last["how"])),
            )
        has_entry = any(step.get("is_entry") for step in old["steps"])
        is_preparing = has_entry
        for index, (a, b) in enumerate(zip(old["steps"], new["steps"])):
            if a.get("blame") == "signature" or (is_wrong_type(a) and not is_declared and has_entry):
                return Judgement("unfit")
            # What differs before the function is called is another function's doing.
            if a["is_entry"] and is_preparing and a["before"] and self._arguments(a, b, "before"):
                return Judgement("unfit")
            is_preparing &= not a["is_entry"]
            if a["how"] == "blocked" == b["how"] and (is_preparing or not self._attempts_differ(a, b)):
                return Judgement("blocked")
            if found := self._step(a, b):
                difference = Difference(index, *found, (a["how"], b["how"]))
                return Judgement("unfit") if is_preparing else Judgement("differs", difference)
        for facet in ("state", "files"):
            if found := self._shapes(facet, old[facet], new[facet]):
                return Judgement("differs", Difference(len(old["steps"]) - 1, *found))
        results = (step["value"] for seen in (old, new) for step in seen["steps"] if step["how"] == "returns")
        return Judgement("agreed" if all(map(is_whole, results)) else "too large")

    def _step(self, old: Step, new: Step) -> tuple[str, str, str, str] | None:
        is_same_ending = old["how"] == new["how"] != "blocked" and old.get("code") == new.get("code")
        if not is_same_ending or (old["how"] == "raises" and self._comparer.new_name(old["error"]) != new["error"]):
            return "outcome", outcome_of(old), outcome_of(new), ""
        if old["how"] == "raises" and (found := self._shapes("exception", old["carries"], new["carries"])):
            return found
        if old["how"] == "returns":
            if old["use"] != new["use"]:
                before, after = (f"{outcome_of(step)} when {step['use'] or 'called'}" for step in (old, new))
                return "outcome", before, after, ""
            # A hash may be any number, as long as equal things share it.
            is_hash = self._job["head"]["qualname"].endswith(".__hash__") and old["is_entry"]
            is_private = self._job["is_private"] or old.get("is_private", False)
            if not is_hash and (found := self._shapes("value", old["value"], new["value"], is_private)):
                return found
            if new["shares"] and not old["shares"]:
                return "shares", "False", "True", new["shares"]
        if found := self._arguments(old, new, "after"):
            return found
        for verb, before, after in zip(_STREAMS, old["output"], new["output"]):
            if not self._comparer.same_text(before, after):
                shown = texts_apart(before, after) if max(len(before), len(after)) > 60 else (repr(before), repr(after))
                said = [f"{verb} {text if printed else 'nothing'}" for text, printed in zip(shown, (before, after))]
                return "output", said[0], said[1], ""
        return None

    def _arguments(self, old: Step, new: Step, when: str) -> tuple[str, str, str, str] | None:
        # The head may take fewer.
        is_alike = len(old[when][0][3]) == len(new[when][0][3])
        return self._shapes("arguments", old[when], new[when]) if is_alike else None

    def _shapes(self, facet: str, old: Shape, new: Shape, is_private: bool = False) -> tuple[str, str, str, str] | None:
        mismatch = self._comparer.mismatch(old, new, is_private) if old != new else None
        return mismatch and (facet, *render_apart(old, mismatch.old_row, new, mismatch.new_row), mismatch.path)

    def _attempts_differ(self, old: Step, new: Step) -> bool:
        """Two ways of doing one thing may look different here, so only the same action on another target counts."""
        (action, target), (new_action, new_target) = old["attempt"], new["attempt"]
        return action == new_action and not self._comparer.same_text(target, new_target)
