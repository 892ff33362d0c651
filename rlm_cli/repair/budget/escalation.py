"""Putting the allocator's plan into effect, and asking it again after each failure."""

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
        # Naming a limit of one kind of search asks for that kind.
        is_tree = settings.max_branches or settings.max_depth
        implied = (
            "linear"
            if settings.max_rounds and not is_tree
            else "best-first"
            if is_tree and not settings.max_rounds
            else None
        )
        self._asked_strategy = settings.strategy or implied
        self.allocation = self._latest = self._allocate(settings.budget, 0)
        self.strategy = self.allocation.strategy
        is_linear = self.strategy == "linear"
        self.max_depth = (settings.max_rounds or _ROUNDS) if is_linear else (settings.max_depth or _DEPTH)
        self.max_branches = 1 if is_linear else settings.max_branches or _BRANCHES

    def next_level(self, depth: int, money: float) -> ComputeAllocation:
        if self._failures and not self._solver:
            before, self._latest = self._latest, self._allocate(money, depth)
            if (tier := self._latest.model_tier) is not before.model_tier:
                failed = count(len(self._failures), "failed attempt")
                self.escalations.append(
                    f"After {failed}, with {in_dollars(money)} left, {tier} took over from {before.model_tier}."
                )
        return self._latest

    def note(self, tier: ModelTier, is_solved: bool) -> None:
        if is_solved:
            self._solver = tier
        elif not self._solver:
            self._failures.append(tier)

    def passes_over(self, tier: ModelTier) -> bool:
        """For a tier that gave up. Whether a stronger one is left."""
        order = list(ModelTier)
        stronger = {other: price for other, price in self._prices.items() if order.index(other) > order.index(tier)}
        self._prices = stronger or self._prices
        return bool(stronger)

    def fall_back(self, tier: ModelTier, cause: str) -> ModelTier | None:
        """For a tier whose model is unavailable. Gives the next weaker tier, else the next stronger, if one is left."""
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
        difficulty = self.allocation.difficulty
        return tuple(
            Experience(self._task_type, difficulty, tier, attempts[tier], tier is self._solver) for tier in attempts
        )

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
