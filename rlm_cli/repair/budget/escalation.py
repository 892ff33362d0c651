"""This module follows the allocator's plan during a run, and plans again after failures."""

import dataclasses
import threading
from collections import Counter
from collections.abc import Mapping, Sequence

from rlm_cli.config.repair import RepairSettings
from rlm_cli.repair.budget.allocation import ComputeAllocation, Experience, Extent, ModelTier
from rlm_cli.repair.budget.allocator import ComputeAllocator
from rlm_cli.repair.budget.ledger import in_dollars
from rlm_cli.repair.budget.prices import Price
from rlm_cli.results import count

_ROUNDS, _BRANCHES, _DEPTH = 3, 3, 4


class Escalation:
    """Chooses the tier for each level of a search. `escalations` has a sentence for each change of tier."""

    def __init__(
        self,
        request: str,
        task_type: str,
        extent: Extent,
        settings: RepairSettings,
        prices: Mapping[ModelTier, Price],
        history: Sequence[Experience],
    ) -> None:
        self._request, self._task_type, self._extent, self._settings = request, task_type, extent, settings
        self._prices, self._history = dict(prices), history
        self._available = dict(prices)
        self._falling_back = threading.Lock()
        self._failures: list[ModelTier] = []
        self._solver: ModelTier | None = None
        self.escalations: list[str] = []
        self._asked_strategy: str | None = settings.strategy
        # Giving the limits of only one kind of search asks for that kind.
        limits_a_line, limits_a_tree = bool(settings.max_rounds), bool(settings.max_branches or settings.max_depth)
        if not settings.strategy and limits_a_line != limits_a_tree:
            self._asked_strategy = "linear" if limits_a_line else "best-first"
        self.allocation = self._latest = self._allocate(settings.budget, 0)
        self.strategy = self.allocation.strategy
        is_linear = self.strategy == "linear"
        self.max_depth = (settings.max_rounds or _ROUNDS) if is_linear else (settings.max_depth or _DEPTH)
        self.max_branches = 1 if is_linear else settings.max_branches or _BRANCHES

    def next_level(self, depth: int, money: float) -> ComputeAllocation:
        if self._failures and not self._solver:
            before, self._latest = self._latest, self._allocate(money, depth)
            if (tier := self._latest.model_tier) is not before.model_tier:
                failed, left = count(len(self._failures), "failed attempt"), in_dollars(money)
                self.escalations.append(f"After {failed}, with {left} left, {tier} took over from {before.model_tier}.")
        return self._latest

    def note(self, tier: ModelTier, is_solved: bool) -> None:
        if is_solved:
            self._solver = tier
        elif not self._solver:
            self._failures.append(tier)

    def passes_over(self, tier: ModelTier) -> bool:
        """Stop using a tier that gave up, if a stronger one is left, and return whether one is."""
        order = list(ModelTier)
        stronger = {other: price for other, price in self._prices.items() if order.index(other) > order.index(tier)}
        self._prices = stronger or self._prices
        return bool(stronger)

    def next_stronger(self, tier: ModelTier) -> ModelTier | None:
        order = list(ModelTier)
        return next((other for other in order[order.index(tier) + 1 :] if other in self._available), None)

    def fall_back(self, tier: ModelTier, cause: str) -> ModelTier | None:
        """Replace an unavailable tier by the next weaker one, or else the next stronger, if one is left."""
        order = list(ModelTier)
        with self._falling_back:
            is_news = self._available.pop(tier, None) is not None
            nearest = [*order[: order.index(tier)][::-1], *order[order.index(tier) :]]
            if not (other := next((each for each in nearest if each in self._available), None)):
                return None
            self._prices = {t: price for t, price in self._prices.items() if t is not tier} or dict(self._available)
            self._latest = dataclasses.replace(self._latest, model_tier=other)
            if is_news:
                self.escalations.append(f"The {other} tier took over from {tier}, which is unavailable: {cause}")
            return other

    def experiences(self) -> tuple[Experience, ...]:
        attempts = Counter([*self._failures, *filter(None, [self._solver])])
        kind, difficulty = self._task_type, self.allocation.difficulty
        return tuple(Experience(kind, difficulty, tier, attempts[tier], tier is self._solver) for tier in attempts)

    def _allocate(self, money: float, depth: int) -> ComputeAllocation:
        settings = self._settings
        return ComputeAllocator(prices=self._prices, history=self._history).allocate(
            self._request,
            self._extent,
            money,
            task_type=self._task_type,
            effort=settings.effort,
            strategy=self._asked_strategy,
            max_rounds=(settings.max_rounds or _ROUNDS) - depth,
            max_branches=settings.max_branches or _BRANCHES,
            max_depth=(settings.max_depth or _DEPTH) - depth,
            failures=self._failures,
        )
