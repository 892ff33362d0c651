"""This module plans which model tiers to try, in which order and how widely, to get the most from a budget.

A plan is a sequence of tiers that never gets weaker, such as (fast, fast, powerful), with a number of attempts at each
level. Every plan that the budget covers is scored, and the best one is taken:

    utility = worth of a solution * (chance of one - wait cost * expected levels) - expected cost

For example, if fast costs $0.01 and succeeds 70% of the time, and powerful costs $0.10, then (fast, powerful) is
expected to cost 0.01 + 0.3 * 0.10 = $0.04, and is more likely to succeed than powerful alone.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement, groupby

from rlm_cli.repair.budget.allocation import DEFAULT_MODELS, ComputeAllocation, Experience, Extent, ModelTier
from rlm_cli.repair.budget.difficulty import Difficulty, estimate_difficulty
from rlm_cli.repair.budget.ledger import in_dollars
from rlm_cli.repair.budget.prices import Price, flat_price, look_up
from rlm_cli.repair.llm.endpoint import Endpoint
from rlm_cli.repair.llm.protocol import Usage
from rlm_cli.results import count

# The difficulty at which a tier solves half of its first attempts. These are assumptions, which history corrects.
_SKILL = {ModelTier.FAST: 0.45, ModelTier.BALANCED: 0.7, ModelTier.POWERFUL: 0.85}
_STEEPNESS = 5.0
# The assumptions weigh as much as this many attempts in history.
_PRIOR_ATTEMPTS = 4.0
_SIMILAR_WITHIN, _SIMILAR = 0.15, 0.5
# After a failure, a tier keeps the first share of its chance, and stronger tiers keep the second.
_AFTER_OWN_FAILURE = 0.6
_AFTER_WEAKER_FAILURE = 0.9
# A tier that costs less than this share of the most expensive one can afford a wide search.
_BARGAIN = 0.1
_REPLY_TOKENS = 1200
_CRITIQUE_TOKENS = 300
# Levels further off than this do not alter the next step, and planning them takes time.
_HORIZON = 8


@dataclass(frozen=True)
class _Effort:
    # What a solution is worth, counted in attempts by the most expensive tier.
    worth: float
    # What waiting for one level costs, as a share of that worth.
    wait: float
    seconds_a_call: int
    # The difficulty from which alternatives are tried side by side.
    branches_from: float


_EFFORTS = {
    "fast": _Effort(4, 0.08, 300, math.inf),
    "balanced": _Effort(8, 0.01, 600, 0.65),
    "thorough": _Effort(40, 0.0005, 1800, 0.4),
}


@dataclass(frozen=True)
class _Plan:
    # The tier of each level, and its number of attempts.
    tiers: tuple[ModelTier, ...]
    widths: tuple[int, ...]
    chance: float
    expected_cost: float
    whole_cost: float
    utility: float


@dataclass(frozen=True)
class _Odds:
    """What is known of each tier: the cost of an attempt, the chance of a first one, and its failures so far."""

    costs: Mapping[ModelTier, float]
    chances: Mapping[ModelTier, float]
    failed: Counter[ModelTier]
    style: _Effort

    def plan(self, tiers: tuple[ModelTier, ...], widths: tuple[int, ...]) -> _Plan:
        # With free models there is still the wait.
        worth = self.style.worth * max(self.costs.values()) or 1.0
        unsolved, expected, whole, waited, failed = 1.0, 0.0, 0.0, 0.0, self.failed.copy()
        for tier, width in zip(tiers, widths, strict=True):
            cost = width * self.costs[tier]
            expected, whole, waited = expected + unsolved * cost, whole + cost, waited + unsolved
            weaker = sum(number for other, number in failed.items() if _SKILL[other] < _SKILL[tier])
            for own in range(failed.total() - weaker, failed.total() - weaker + width):
                unsolved *= 1 - self.chances[tier] * _AFTER_OWN_FAILURE**own * _AFTER_WEAKER_FAILURE ** min(weaker, 3)
            failed[tier] += width
        utility = worth * (1 - unsolved - self.style.wait * waited) - expected
        return _Plan(tiers, widths, 1 - unsolved, expected, whole, utility)


class ComputeAllocator:
    """Plans how to spend a budget on a task.

    `prices` gives each tier's dollars for a million tokens in and out, and defaults to those of the default models.
    """

    def __init__(
        self,
        *,
        prices: Mapping[ModelTier, tuple[float, float] | Price] | None = None,
        history: Iterable[Experience] = (),
    ) -> None:
        given = {ModelTier(tier): price for tier, price in (prices or _default_prices()).items()}
        ordered = ((tier, given[tier]) for tier in ModelTier if tier in given)
        self._prices = {tier: price if callable(price) else flat_price(*price) for tier, price in ordered}
        self._history = tuple(history)

    def allocate(
        self,
        request: str,
        context: Extent | Mapping[str, int] | None = None,
        total_budget: float = 1.0,
        *,
        task_type: str | None = None,
        effort: str = "balanced",
        strategy: str | None = None,
        max_rounds: int = 3,
        max_branches: int = 3,
        max_depth: int = 4,
        failures: Iterable[ModelTier] = (),
    ) -> ComputeAllocation:
        """Return the best plan. `failures` lists the tier of each attempt that has failed so far."""
        if effort not in _EFFORTS:
            raise ValueError(f"effort must be one of {', '.join(_EFFORTS)}, not {effort!r}")
        if not total_budget >= 0:
            raise ValueError(f"total_budget must be 0 or more, not {total_budget!r}")
        extent = context if isinstance(context, Extent) else Extent(**context or {})
        difficulty, style = estimate_difficulty(request, extent, task_type), _EFFORTS[effort]
        failed = Counter(map(ModelTier, failures))
        costs = {tier: self._attempt_cost(tier, extent) for tier in self._prices}
        has_a_bargain = min(costs.values()) < _BARGAIN * max(costs.values())
        chances = {tier: self._chance(tier, difficulty) for tier in costs}
        # One tier that does as well as assumed is enough, since a run can move on to it.
        experienced = min(_difficulty_for(tier, chance) for tier, chance in chances.items())
        leaning = experienced + 0.15 * difficulty.has_several_steps + 0.3 * has_a_bargain
        is_wide = round(leaning, 6) >= style.branches_from and max_branches > 1
        chosen = strategy or ("best-first" if is_wide else "linear")
        most, levels = (1, max_rounds) if chosen == "linear" else (max_branches, max_depth)
        odds = _Odds(costs, chances, failed, style)
        # All siblings are paid for even if one succeeds, so only the first level is wide unless a tree was asked for.
        plans = [
            odds.plan(tiers, (width, *[width if strategy else 1] * (length - 1)))
            for width in range(most, 0, -1)
            for length in range(1, min(levels, _HORIZON) + 1)
            for tiers in combinations_with_replacement(costs, length)
        ]
        affordable = [plan for plan in plans if plan.whole_cost <= total_budget]
        opening = f"This looks {difficulty.word} ({difficulty.score:.2f}), as a {difficulty.task_type} task"
        opening += f": {'; '.join(difficulty.reasons)}." if difficulty.reasons else "."
        timeout = style.seconds_a_call * 1000
        if not affordable:
            cheapest = min(plans, key=lambda plan: plan.whole_cost)
            cost, left = in_dollars(cheapest.whole_cost), in_dollars(total_budget)
            reasoning = f"{opening} One attempt costs about {cost}, and only {left} is available."
            return ComputeAllocation(0, cheapest.tiers[0], 1, timeout, 0.0, reasoning, chosen, difficulty.score)

        def merit(plan: _Plan) -> tuple[float, ...]:
            """Rank plans. Only a lack of money leads back to a weaker tier, or narrows a new or requested tree."""
            is_onward = all(_SKILL[plan.tiers[0]] >= _SKILL[tier] for tier in failed)
            return is_onward, min(len(plan.tiers), 2), plan.widths[0] if strategy or not failed else 0, plan.utility

        best = max(affordable, key=merit)
        while len(best.tiers) < levels:  # The depth is the user's to limit, so it too gives way only to money.
            longer = odds.plan((*best.tiers, best.tiers[-1]), (*best.widths, best.widths[-1]))
            if longer.whole_cost > total_budget:
                break
            best = longer
        rival = odds.plan((list(costs)[-1],), (1,))
        tried = {run.tier for run in self._history if _likeness(run, difficulty) >= _SIMILAR}
        plan = _describe(best, rival, chosen, len(costs) > 1, is_assumed=not tried >= {*best.tiers, *rival.tiers})
        sentences = [opening, self._learned(difficulty), plan]
        reasoning = " ".join(filter(None, sentences))
        depth, tier, width = len(best.tiers), best.tiers[0], best.widths[0]
        return ComputeAllocation(depth, tier, width, timeout, best.whole_cost, reasoning, chosen, difficulty.score)

    def _attempt_cost(self, tier: ModelTier, extent: Extent) -> float:
        """Estimate the cost of one edit and its critique."""
        return self._prices[tier](Usage(extent.tokens + _REPLY_TOKENS, _REPLY_TOKENS + _CRITIQUE_TOKENS))

    def _chance(self, tier: ModelTier, difficulty: Difficulty) -> float:
        """Estimate the chance that a first attempt succeeds, from the assumed skill and similar past runs."""
        assumed = 1 / (1 + math.exp(_STEEPNESS * (difficulty.score - _SKILL[tier])))
        past = [(run, _likeness(run, difficulty)) for run in self._history if run.tier == tier]
        # A later attempt in a run had less of a chance, so its failure says less.
        tries = sum(weight * (1 - _AFTER_OWN_FAILURE**run.attempts) / (1 - _AFTER_OWN_FAILURE) for run, weight in past)
        successes = sum(weight for run, weight in past if run.solved)
        return (_PRIOR_ATTEMPTS * assumed + successes) / (_PRIOR_ATTEMPTS + tries)

    def _learned(self, difficulty: Difficulty) -> str:
        similar = [run for run in self._history if _likeness(run, difficulty) >= _SIMILAR]
        tallies = [
            f"{tier if len(self._prices) > 1 else 'this model'} solved {sum(run.solved for run in runs)} of {len(runs)}"
            for tier in self._prices
            if (runs := [run for run in similar if run.tier == tier])
        ]
        return f"In similar past runs {', '.join(tallies)}." if tallies else ""


def _difficulty_for(tier: ModelTier, chance: float) -> float:
    """Return the difficulty at which a tier is assumed to have this chance. With no history, it is the task's own."""
    return _SKILL[tier] + math.log(1 / chance - 1) / _STEEPNESS


def _likeness(run: Experience, difficulty: Difficulty) -> float:
    closeness = math.exp(-(((run.difficulty - difficulty.score) / _SIMILAR_WITHIN) ** 2) / 2)
    return closeness * (1 if run.task_type == difficulty.task_type else 0.3)


def _describe(plan: _Plan, rival: _Plan, strategy: str, has_tiers: bool, is_assumed: bool) -> str:
    steps = [f"{tier} for {count(len(list(group)), 'level')}" for tier, group in groupby(plan.tiers)]
    steps = steps if has_tiers else [f"up to {count(len(plan.tiers), 'level')}"]
    width = plan.widths[0]
    shape = "one attempt at a time" if width == 1 else f"{strategy}, starting with {width} alternatives at a time"
    cost = f"about {in_dollars(plan.expected_cost)} expected and {in_dollars(plan.whole_cost)} if all are needed"
    said = f"Plan: {', then '.join(steps)}, {shape}; {cost if plan.whole_cost else 'it is free'}."
    if plan.tiers[0] is not rival.tiers[0]:
        once = f"{rival.chance:.0%} for {in_dollars(rival.whole_cost)} from {rival.tiers[0]} answering once"
        said += f" That has an {'assumed' if is_assumed else 'estimated'} {plan.chance:.0%} chance, against {once}."
    if is_assumed:
        said += " The chances are assumptions, until history has similar runs with each of these models."
    return said


def _default_prices() -> dict[ModelTier, Price]:
    listings = {tier: look_up(Endpoint.of(name, None, {})) for tier, name in DEFAULT_MODELS.items()}
    return {tier: listing.price for tier, listing in listings.items() if listing}
