"""How a run moves between tiers, and what its attempts are worth."""

import pytest
from support.reports import finding, result

from rlm_cli import ModelTier, ThoughtNode
from rlm_cli.config.repair import RepairSettings
from rlm_cli.repair.attempt import Assessment, Attempt, Fate, value_of
from rlm_cli.repair.budget.allocation import Extent
from rlm_cli.repair.budget.escalation import Escalation
from rlm_cli.repair.budget.prices import flat_price

FAST, BALANCED, POWERFUL = ModelTier


def escalation(**settings):
    prices = {tier: flat_price(cost, 5 * cost) for tier, cost in zip(ModelTier, (1, 2, 4), strict=True)}
    return Escalation("tidy it", "code", Extent(), RepairSettings(**settings), prices, ())


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"max_rounds": 2, "effort": "thorough"}, ("linear", 2, 1)),
        ({"max_branches": 2}, ("best-first", 4, 2)),
        ({"max_depth": 2, "strategy": "dfs"}, ("dfs", 2, 3)),
        ({"max_rounds": 5, "max_depth": 2}, ("linear", 5, 1)),
    ],
)
def test_the_limits_of_one_kind_of_search_choose_that_kind(settings, expected):
    plan = escalation(**settings)
    assert (plan.strategy, plan.max_depth, plan.max_branches) == expected


def test_a_tier_that_gives_up_is_passed_over_while_a_stronger_one_is_left():
    plan = escalation()
    plan.note(FAST, is_solved=False)
    assert plan.passes_over(FAST) and plan.next_level(1, 1.0).model_tier is not FAST
    assert not plan.passes_over(POWERFUL)


def test_an_unavailable_tier_gives_way_to_a_weaker_one_first():
    plan = escalation()
    assert [plan.fall_back(tier, "gone") for tier in (BALANCED, FAST, POWERFUL)] == [FAST, POWERFUL, None]


def values_along(*steps):
    """The value of each node on one path. A number is a failed attempt with that many errors."""
    node, values = ThoughtNode("", Attempt(Fate.START, None)), []
    for step in steps:
        failed = Assessment.of(result("failed", *[finding()] * step)) if isinstance(step, int) else None
        node = ThoughtNode("", Attempt(Fate.FAILED if failed else step, None, failed), parent=node)
        node.value_estimate = value_of(node)
        values.append(node.value_estimate)
    return values


def test_the_default_threshold_forgives_one_bad_step_but_not_two_in_a_row():
    assert [value >= 0.3 for value in values_along(1, 2)] == [True, False]
    assert [value >= 0.3 for value in values_along(2, 1, 3)] == [True, True, True]
    assert [value >= 0.3 for value in values_along(Fate.UNUSABLE, Fate.REJECTED)] == [True, False]
