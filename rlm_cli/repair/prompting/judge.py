"""A model's verdict on whether a patch that passes the checks does what was asked. Doing nothing passes them too."""

import re

from rlm_cli.repair.assessor import Assessment, Standing
from rlm_cli.repair.attempt import Attempt
from rlm_cli.repair.budget.metered import CostTally, MeteredModel
from rlm_cli.repair.excerpts import fenced
from rlm_cli.repair.llm.protocol import Message, Prompt, Stop, estimate_tokens
from rlm_cli.repair.outcome import Critique
from rlm_cli.repair.prompting import prompts
from rlm_cli.repair.prompting.asking import (
    STRINGS,
    input_room,
    object_schema,
    objects_in,
    output_room,
    refitting,
    strings_in,
)
from rlm_cli.repair.prompting.briefing import Briefing

_SCHEMA = object_schema(passed={"type": "boolean"}, score={"type": "number"}, issues=STRINGS, suggestions=STRINGS)
# A pass with a lower score contradicts itself.
_LEAST_SCORE = 0.5
_TRIES = 2
_CONTEXT_LINES = 8
_QUESTION = "Does the code after the patch do what the request asks? Reply with the JSON."


class PatchJudge:
    def __init__(self, briefing: Briefing, model: MeteredModel, tab: CostTally) -> None:
        self._briefing, self._model, self._tab = briefing, model, tab

    def critique(self, attempt: Attempt) -> Critique | None:
        """None if the model gave no verdict that can be read, which is never approval."""
        return refitting(self._model, lambda: self._critique(attempt))

    def _critique(self, attempt: Attempt) -> Critique | None:
        room = input_room(self._model, prompts.JUDGE)
        before, question = (
            prompts.paragraphs(self._background(room // 4), self._differences(attempt, room // 10), self._request()),
            _QUESTION,
        )
        diff = self._briefing.diff(self._briefing.task.patch_alone(attempt.files), _CONTEXT_LINES)
        parts, verdicts = _split(diff, (room - estimate_tokens(before + question)) // 2 - 60), []
        for number, part in enumerate(parts, 1):
            note = f"This is part {number} of {len(parts)} of the patch. Judge only this part." if parts[1:] else ""
            if not (verdict := self._ask(prompts.paragraphs(before, note, _before_and_after(part), question))):
                return None
            verdicts.append(verdict)
        return min(verdicts, key=lambda verdict: (verdict.passed, verdict.score))

    def _background(self, room: int) -> str:
        # Not the failures themselves: a small model reports them as if they were still there.
        fixed = "It broke some checks. With the patch, they all pass." if self._briefing.task.is_fix else ""
        return prompts.paragraphs(self._briefing.users_change(room), fixed)

    def _differences(self, attempt: Attempt, room: int) -> str:
        """A repair may alter behavior, so these fail no check. Only the judge can tell whether they were meant."""
        task, result = self._briefing.task, attempt.assessment and attempt.assessment.result
        names = {symbol.name for symbol in task.patch_alone(attempt.files).symbols}
        names -= {symbol.name for symbol in task.change.symbols}
        found = tuple(
            f for f in (result.findings if result else ()) if f.witness and f.symbol in names and not f.accepted
        )
        listed = self._briefing.evidence(Assessment(Standing.PASSING, errors=found), room)
        return prompts.listed("Code that only the patch edits now behaves differently:", listed)

    def _request(self) -> str:
        task = self._briefing.task
        request = (
            "mend the code, keeping the user's change, with no special case for a test's input"
            if task.is_fix
            else task.request
        )
        criteria = prompts.listed("Each of these criteria must hold too:", self._briefing.criteria)
        return prompts.paragraphs(f"The request: {request}", criteria)

    def _ask(self, text: str) -> Critique | None:
        for _ in range(_TRIES):
            prompt = Prompt(prompts.JUDGE, (Message("user", text),), output_room(self._model) // 2, _SCHEMA)
            reply = self._model.ask(prompt, self._tab)
            verdicts = list(filter(None, map(self._read, objects_in(reply.text)))) if reply.stop is Stop.DONE else []
            if verdicts:
                return min(verdicts, key=lambda verdict: verdict.passed)
        return None

    def _read(self, reply: dict[str, object]) -> Critique | None:
        passed, score = reply.get("passed"), reply.get("score")
        if (
            not isinstance(passed, bool)
            or isinstance(score, bool)
            or not isinstance(score, int | float)
            or not 0 <= score <= 1
        ):
            return (
                Critique(False, 0, strings_in(reply.get("issues")), (), self._model.name) if passed is False else None
            )
        issues, suggestions = (strings_in(reply.get(key)) for key in ("issues", "suggestions"))
        return Critique(passed and score >= _LEAST_SCORE, float(score), issues, suggestions, self._model.name)


def _split(diff: str, room: int) -> list[list[str]]:
    """All of it is judged, since the part left out could be the bad one."""
    parts: list[list[str]] = [[]]
    used, header = 0, ""
    # The files' names become lines of the two sides.
    named = re.sub(r"^--- (?:a/)?(.*)\n\+\+\+ (?:b/)?(.*)\n@@.*", r"-# File: \1\n+# File: \2", diff, flags=re.MULTILINE)
    for line in named.split("\n"):
        header = f" {line[1:]}" if line.startswith("+# File: ") else header
        if used + (size := estimate_tokens(line) + 1) > room and parts[-1]:
            parts.append([header])
            used = estimate_tokens(header)
        parts[-1].append(" ..." if line.startswith("@@") else line if line[:1] in " +-" else f" # {line}")
        used += size
    return parts


def _before_and_after(lines: list[str]) -> str:
    """Small models cannot read a diff: they take what it removes for what is there."""
    before, after = ([line[1:] for line in lines if line[:1] != other] for other in "+-")
    return f"Before the patch:\n{fenced(before)}\n\nAfter the patch:\n{fenced(after)}"
