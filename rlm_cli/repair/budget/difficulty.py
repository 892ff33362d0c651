"""This module estimates how hard a task is from its wording, its extent and its type."""

import math
import re
from dataclasses import dataclass

from rlm_cli.repair.budget.allocation import Extent
from rlm_cli.results import count

# The difficulty of each type of task before anything else is known.
TASK_TYPES = {"question": 0.1, "code": 0.25, "analysis": 0.3, "debug": 0.3}
_TYPE_WORDS = {
    "debug": r"fix|bugs?|debug\w*|repair|crash\w*|fail(s|ing|ure)?|traceback",
    "analysis": r"analy[sz]e|audit|review|compare|explain|summari[sz]e",
    "question": r"^(what|where|which|who|when|how|why|is|does|can)",
}
_SEVERAL_FILES = r"across|throughout|(multiple|several|many|all|both) (\w+ )?(files|modules)|codebase"
# Each row has a sign in the wording, the words that show it, and what it adds to the difficulty.
_SIGNS = (
    ("spans several files", _SEVERAL_FILES, 0.15),
    ("calls for debugging", r"debug\w*|race condition|deadlock|intermittent\w*|leak\w*|root cause|flaky", 0.15),
    ("is exhaustive", r"every\w*|all (the )?(uses|callers|call sites|occurrences|places)|exhaustive\w*", 0.1),
    ("is architectural", r"architect\w*|redesign|restructur\w*|decouple|migrate|hierarchy|split", 0.2),
    ("has several steps", r"and then|then|and also|after that|as well as", 0.1),
    ("asks for thoroughness", r"thorough\w*|careful\w*|comprehensive\w*", 0.15),
    ("asks for something quick", r"quick\w*|simple|trivial|typo|just", -0.15),
)
_MANY_PLACES = ("spans several files", "is architectural", "has several steps")


@dataclass(frozen=True)
class Difficulty:
    """How hard a task looks, on a scale from 0 to 1, and why."""

    score: float
    task_type: str
    has_several_steps: bool
    reasons: tuple[str, ...]

    @property
    def word(self) -> str:
        return "easy" if self.score < 0.4 else "moderate" if self.score < 0.65 else "hard"


def estimate_difficulty(request: str, extent: Extent, task_type: str | None) -> Difficulty:
    def says(pattern: str) -> bool:
        return bool(re.search(rf"\b({pattern})\b", request, re.IGNORECASE))

    task_type = task_type or next((name for name, words in _TYPE_WORDS.items() if says(words)), "code")
    if task_type not in TASK_TYPES:
        raise ValueError(f"task_type must be one of {', '.join(TASK_TYPES)}, not {task_type!r}")
    signs = {sign: weight for sign, pattern, weight in _SIGNS if says(pattern)}
    spread = 0.07 * math.log2(max(1, extent.files)) + 0.04 * math.log2(max(1, extent.modules))
    reach = 0.03 * math.log2(1 + extent.call_sites) + 0.01 * math.log2(1 + extent.tests)
    score = TASK_TYPES[task_type] + sum(signs.values()) + min(0.3, spread) + min(0.2, reach)
    sizes = {"file": extent.files, "module": extent.modules, "call site": extent.call_sites, "test": extent.tests}
    reasons = [f"it {sign}" for sign in signs]
    if extent.files:
        reasons.append("it concerns " + ", ".join(count(number, noun) for noun, number in sizes.items() if number))
    has_several_steps = extent.modules > 2 or any(sign in signs for sign in _MANY_PLACES)
    return Difficulty(min(1.0, max(0.0, score)), task_type, has_several_steps, tuple(reasons))
