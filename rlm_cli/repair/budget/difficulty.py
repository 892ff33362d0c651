"""How hard a task looks, from its wording, its extent and its type."""

import math
import re
from dataclasses import dataclass

from rlm_cli.repair.budget.allocation import Extent
from rlm_cli.results import count

# Where each type of task starts from.
TASK_TYPES = {"question": 0.1, "code": 0.25, "analysis": 0.3, "debug": 0.3}
_TYPE_WORDS = {
    "debug": r"fix|bugs?|debug\w*|repair|crash\w*|fail(s|ing|ure)?|traceback",
    "analysis": r"analy[sz]e|audit|review|compare|explain|summari[sz]e",
    "question": r"^(what|where|which|who|when|how|why|is|does|can)",
}
# What the wording says, the words that say it, and what that adds.
_SIGNS = (
    (
        "spans several files",
        r"across|throughout|(multiple|several|many|all|both) (\w+ )?(files|modules)|codebase",
        0.15,
    ),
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
    # From 0 to 1.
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
    sizes = (
        (extent.files, "file"),
        (extent.modules, "module"),
        (extent.call_sites, "call site"),
        (extent.tests, "test"),
    )
    reasons = (*(f"it {sign}" for sign in signs), "it concerns " + ", ".join(count(*size) for size in sizes if size[0]))
    has_several_steps = extent.modules > 2 or any(sign in signs for sign in _MANY_PLACES)
    return Difficulty(min(1.0, max(0.0, score)), task_type, has_several_steps, reasons[: None if extent.files else -1])
