"""The state of a node of the search, and what it is worth."""

from dataclasses import dataclass
from enum import StrEnum

from rlm_cli.git.snapshot import Snapshot
from rlm_cli.repair.assessor import Assessment, Standing
from rlm_cli.repair.llm.protocol import Message
from rlm_cli.repair.outcome import Critique
from rlm_cli.repair.search.tree import ThoughtNode

# Each band lies above the last, so that no suggestion outranks a check and no check outranks the request.
_FAILING, _UNDECIDED, _NOT_AS_ASKED, _VERIFIED = 0.3, 0.7, 0.75, 0.9
_UNTRIED = 0.45
# With the default threshold, one wasted reply can be corrected and a second in a row is pruned.
_AFTER_A_WASTED_REPLY = 0.75
_TIE_BREAK = 1e-6


class Fate(StrEnum):
    START = "start"
    # Its reply or its checks are awaited, or the run ended first.
    UNFINISHED = "unfinished"
    VERIFIED = "verified"
    FAILED = "failed"
    NOT_AS_ASKED = "not-as-asked"
    INCONCLUSIVE = "inconclusive"
    REJECTED = "rejected"
    UNUSABLE = "unusable"
    DUPLICATE = "duplicate"
    GAVE_UP = "gave-up"


# These leave the files as their parent had them.
WASTED = (Fate.REJECTED, Fate.UNUSABLE, Fate.DUPLICATE, Fate.GAVE_UP)
FATES = {
    Standing.REJECTED: Fate.REJECTED,
    Standing.FAILING: Fate.FAILED,
    Standing.UNDECIDED: Fate.INCONCLUSIVE,
    Standing.PASSING: Fate.VERIFIED,
}


@dataclass(frozen=True)
class Attempt:
    fate: Fate
    # What a revision builds on, and what the checks and the judge made of that.
    files: Snapshot
    assessment: Assessment | None = None
    critique: Critique | None = None
    conversation: tuple[Message, ...] = ()
    # Why its reply came to nothing, and the tree that was thrown away, if there was one.
    complaint: str = ""
    discarded: Snapshot | None = None
    model: str = ""

    @property
    def errors(self) -> int:
        return len(self.assessment.errors) if self.assessment else 0


def value_of(node: ThoughtNode) -> float:
    attempt: Attempt = node.state
    if attempt.fate in WASTED and node.parent:
        return _AFTER_A_WASTED_REPLY * min(
            max(node.parent.value_estimate, _UNTRIED * (node.parent.state.fate not in WASTED)), 0.5
        )
    result = attempt.assessment and attempt.assessment.result
    if not result:
        return _UNTRIED
    suggestions = result.suggestions
    weights = sum(entry.suggestion.weight for entry in suggestions.results)
    liked = suggestions.total_score / weights if weights else 1.0
    if attempt.fate is Fate.VERIFIED:
        return _VERIFIED + (1 - _VERIFIED) * liked
    if attempt.fate is Fate.NOT_AS_ASKED and attempt.critique:
        return _NOT_AS_ASKED + 0.1 * attempt.critique.score + _TIE_BREAK * liked
    if not attempt.errors:
        return _UNDECIDED + _TIE_BREAK * liked
    # One step may break more than it mends on the way to a solution. Two in a row are a way downhill.
    counts = [other.state.errors for other in node.lineage() if other.state.fate not in WASTED]
    is_downhill = len(counts) > 2 and counts[0] > counts[1] > counts[2]
    is_whole = not any(finding.code == "collection-error" for finding in result.findings)
    passing = len(result.tests.passed) / max(1, result.tests.collected) * is_whole
    progress = 0.25 / (1 + attempt.errors / 4) + 0.14 * passing
    return (0 if is_downhill else _FAILING) + progress * (0.5 if is_downhill else 1) + _TIE_BREAK * liked
