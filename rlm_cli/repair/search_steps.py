"""This module converts the live search tree into the steps that reports show and history stores."""

from collections import Counter
from collections.abc import Mapping

from rlm_cli.repair.attempt import WASTED, Attempt, Fate
from rlm_cli.repair.budget.metered import CostTally
from rlm_cli.repair.outcome import SearchStep
from rlm_cli.repair.search.tree import ThoughtNode, ThoughtTree


def steps_of(tree: ThoughtTree, costs: Mapping[ThoughtNode, CostTally]) -> SearchStep:
    def step(node: ThoughtNode) -> SearchStep:
        attempt: Attempt = node.state
        # A node holds its parent's state until work on it begins.
        is_begun = not node.parent or attempt is not node.parent.state
        fate = attempt.fate if is_begun else Fate.UNFINISHED
        is_judged = fate not in (Fate.UNFINISHED, Fate.INCONCLUSIVE, Fate.VERIFIED)
        is_pruned = is_judged and tree.max_branches > 1 and tree.is_pruned(node) and not node.is_terminal
        return SearchStep(
            node.thought,
            "pruned" if is_pruned else str(fate),
            round(node.value_estimate, 4),
            costs[node].dollars if node in costs else 0.0,
            "" if fate is Fate.UNFINISHED else _detail(attempt),
            attempt.model if is_begun else "",
            tuple(map(step, list(node.children))),
        )

    return step(tree.root)


def _detail(attempt: Attempt) -> str:
    if attempt.fate in WASTED or attempt.complaint:
        return " ".join(attempt.complaint.replace("\n- ", " ").split())[:300]
    if attempt.critique and not attempt.critique.passed:
        return "; ".join(attempt.critique.issues)[:300]
    if not attempt.assessment:
        return ""
    codes = Counter(finding.code for finding in attempt.assessment.errors)
    return "; ".join([*attempt.assessment.reasons, *(f"{number:,} {code}" for code, number in codes.items())])[:300]
