"""This module asks a model whether a patch does what was asked, since doing nothing passes the checks too."""

import re
from dataclasses import replace

from rlm_cli.repair.attempt import Assessment, Attempt, Standing
from rlm_cli.repair.budget.metered import CostTally, MeteredModel
from rlm_cli.repair.excerpts import fenced
from rlm_cli.repair.llm.protocol import Message, Prompt, Stop, estimate_tokens
from rlm_cli.repair.outcome import Critique
from rlm_cli.repair.prompting import prompts
from rlm_cli.repair.prompting.briefing import Briefing
from rlm_cli.repair.prompting.json_replies import STRINGS, object_schema, objects_in, strings_in
from rlm_cli.results import some_of

_SCHEMA = object_schema(passed={"type": "boolean"}, score={"type": "number"}, issues=STRINGS, suggestions=STRINGS)
# A pass with a lower score contradicts itself.
_LEAST_SCORE = 0.5
_TRIES = 2
_CONTEXT_LINES = 8
_MOST_NAMED = 6
_REQUEST_OF_A_FIX = "mend the code, keeping the user's change, with no special case for a test's input"
_QUESTION = "Does the code after the patch do what the request asks? Reply with the JSON."
_ON_THE_REST = "Is there nothing left in this code that the request asks to change? Reply with the JSON."


class PatchJudge:
    def __init__(self, briefing: Briefing, model: MeteredModel, tally: CostTally) -> None:
        self._briefing, self._model, self._tally = briefing, model, tally

    def critique(self, attempt: Attempt) -> Critique | None:
        """Return the model's verdict, or None if it gave no readable one. None is never approval."""
        room = self._model.input_room(prompts.JUDGE)
        lead = prompts.paragraphs(self._background(room // 4), self._differences(attempt, room // 10), self._request())
        diff = self._briefing.diff(self._briefing.task.patch_alone(attempt.files), _CONTEXT_LINES)
        parts, verdicts = _split(diff, (room - estimate_tokens(lead + _QUESTION)) // 2 - 60), []
        for number, part in enumerate(parts, 1):
            note = f"This is part {number} of {len(parts)} of the patch. Judge only this part." if parts[1:] else ""
            if not (verdict := self._ask(prompts.paragraphs(lead, note, _before_and_after(part), _QUESTION))):
                return None
            verdicts.append(verdict)
        verdict = min(verdicts, key=lambda verdict: (verdict.passed, verdict.score))
        return self._on_the_rest(attempt, verdict, room // 2) if verdict.passed else verdict

    def _on_the_rest(self, attempt: Attempt, approval: Critique, room: int) -> Critique | None:
        """Half of the work looks right by itself. A small model sees what is left only if it is asked apart."""
        rest = self._briefing.visible.fitting(attempt.files, self._briefing.left_untouched(attempt), room)
        if not rest:
            return approval
        code = f"The patch leaves this code as it is:\n\n{self._briefing.visible.render(attempt.files, rest)}"
        verdict = self._ask(prompts.paragraphs(f"The request: {self._briefing.task.request}", code, _ON_THE_REST))
        if not verdict or verdict.passed:
            return verdict and approval
        issue = f"The request is not yet done in {some_of(list(dict.fromkeys(each.path for each in rest)))}."
        return replace(verdict, issues=(issue, *verdict.issues))

    def _background(self, room: int) -> str:
        # The failures' messages are left out, because a small model reports them as if they were still there.
        baseline = self._briefing.task.baseline
        errors = Assessment.of(baseline).errors if baseline else ()
        failed = some_of(list(dict.fromkeys(error.test or error.code for error in errors)), _MOST_NAMED)
        fixed = baseline and f"It made these fail: {failed}. With the patch they pass, as do all other checks."
        return prompts.paragraphs(self._briefing.users_change(room), fixed or "")

    def _differences(self, attempt: Attempt, room: int) -> str:
        """List the patch's changes of behavior. They fail no check of a `fix`, so the judge must weigh them."""
        task, result = self._briefing.task, attempt.assessment and attempt.assessment.result
        names = {symbol.name for symbol in task.patch_alone(attempt.files).symbols}
        names -= {symbol.name for symbol in task.change.symbols}
        findings = result.findings if result else ()
        found = tuple(f for f in findings if f.witness and f.symbol in names and not f.accepted)
        listed = self._briefing.evidence(Assessment(Standing.PASSING, errors=found), room)
        return prompts.listed("Code that only the patch edits now behaves differently:", listed)

    def _request(self) -> str:
        task = self._briefing.task
        criteria = prompts.listed("Each of these criteria must hold too:", self._briefing.criteria)
        return prompts.paragraphs(f"The request: {_REQUEST_OF_A_FIX if task.is_fix else task.request}", criteria)

    def _ask(self, text: str) -> Critique | None:
        for _ in range(_TRIES):
            prompt = Prompt(prompts.JUDGE, (Message("user", text),), self._model.output_room // 2, _SCHEMA)
            reply = self._model.ask(prompt, self._tally)
            verdicts = list(filter(None, map(self._read, objects_in(reply.text)))) if reply.stop is Stop.DONE else []
            if verdicts:
                return min(verdicts, key=lambda verdict: verdict.passed)
        return None

    def _read(self, reply: dict[str, object]) -> Critique | None:
        """Read one verdict. A refusal counts even if its score is malformed, but an approval does not."""
        passed, score = reply.get("passed"), reply.get("score")
        issues, suggestions = (strings_in(reply.get(key)) for key in ("issues", "suggestions"))
        if isinstance(passed, bool) and isinstance(score, int | float) and type(score) is not bool and 0 <= score <= 1:
            return Critique(passed and score >= _LEAST_SCORE, float(score), issues, suggestions, self._model.name)
        return Critique(False, 0, issues, (), self._model.name) if passed is False else None


def _split(diff: str, room: int) -> list[list[str]]:
    """Divide a diff into parts that fit. All are judged, since any part could be the bad one."""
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
    """Show the two sides of a diff. Small models take what a diff removes for what is there."""
    before, after = ([line[1:] for line in lines if line[:1] != other] for other in "+-")
    return f"Before the patch:\n{fenced(before)}\n\nAfter the patch:\n{fenced(after)}"
