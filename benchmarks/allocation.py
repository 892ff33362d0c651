"""A SIMULATION of the allocator and the search. No model is called: its successes are drawn from assumed rates.

    python benchmarks/allocation.py

The allocator, the pilot, the ledger, the price table and the search are the real ones. What is assumed:

- A tier's first attempt succeeds with chance 1 / (1 + e^(5 (difficulty - skill))).
- The allocator sees the difficulty only through wording and extent. The true one differs by noise.
- An approach has luck of its own, which a revision inherits and a new plan draws again. That is what search exploits.
- A task of several steps needs a success for each, and partial progress shows in a node's value.
- The checks never err, and no token is read from a cache.
"""

import contextlib
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rlm_cli.config.repair import RepairSettings
from rlm_cli.repair.budget.allocation import DEFAULT_MODELS, Experience, Extent, ModelTier
from rlm_cli.repair.budget.difficulty import estimate_difficulty
from rlm_cli.repair.budget.escalation import Escalation
from rlm_cli.repair.budget.ledger import Ledger, LimitReachedError
from rlm_cli.repair.budget.model_tiers import ModelTiers
from rlm_cli.repair.budget.prices import Price, flat_price
from rlm_cli.repair.llm.protocol import Usage
from rlm_cli.repair.search.strategies import Strategy, search
from rlm_cli.repair.search.tree import ThoughtNode, ThoughtTree

FAST, BALANCED, POWERFUL = ModelTier
TASKS = 600
REQUESTS = (
    "a quick tidy",
    "extract a helper",
    "extract a helper",
    "fix the bug",
    "change every caller",
    "split the class",
)
# The table's prices, taken once: its own arithmetic is slow. No prompt here is long enough for a higher rate.
PRICES = {
    tier: flat_price(1000 * price(Usage(1000)), 1000 * price(Usage(0, 1000)))
    for tier, price in ModelTiers(RepairSettings(models=dict(DEFAULT_MODELS)), {}).prices.items()
}


@dataclass(frozen=True)
class World:
    skills: tuple[float, float, float] = (0.45, 0.7, 0.85)
    # How much the approach matters, and what a revision gains from the evidence. Both in units of difficulty.
    luck: float = 0.2
    feedback: float = 0.05
    # None leaves it to each task's extent.
    steps: int | None = None
    cheap_price: float | None = None

    @property
    def prices(self) -> dict[ModelTier, Price]:
        if self.cheap_price is None:
            return PRICES
        return PRICES | {FAST: lambda usage: self.cheap_price * PRICES[POWERFUL](usage)}


@dataclass(frozen=True)
class State:
    done: int = 0
    luck: float | None = None


class SimulatedRun:
    def __init__(
        self, number: int, world: World, settings: RepairSettings, tiers: Sequence[ModelTier], past: list[Experience]
    ) -> None:
        self._chance = chance = random.Random(number)
        files, request = min(12, int(chance.paretovariate(1.2))), chance.choice(REQUESTS)
        self._extent = Extent(
            files=files, modules=files, call_sites=chance.randint(0, 4 * files), tokens=3000 + 1500 * files
        )
        self._difficulty = estimate_difficulty(request, self._extent, "code").score + chance.gauss(0, 0.15)
        self._world, self._steps = world, world.steps or min(3, 1 + files // 3)
        self.ledger = Ledger(settings.budget, settings.max_calls)
        self.pilot = Escalation(
            request, "code", self._extent, settings, {tier: world.prices[tier] for tier in tiers}, past
        )
        self._tier, self._seed = self.pilot.allocation.model_tier, number

    def solve(self) -> bool:
        limits = {"max_branches": self.pilot.max_branches, "max_depth": self.pilot.max_depth}
        tree = ThoughtTree(ThoughtNode("", State()), evaluator=self._value, **limits)
        with contextlib.suppress(LimitReachedError):
            search(tree, Strategy(self.pilot.strategy), self)
        return any(map(self.is_solution, tree.root.walk()))

    def propose(self, node: ThoughtNode) -> list[str]:
        level = self.pilot.next_level(node.depth, self.ledger.left)
        self._tier = level.model_tier
        if level.parallel_calls == 1:
            return ["revise"]
        self._pay(self._extent.tokens + 1500 * node.depth, 200)
        return ["revise", *(f"plan{number}" for number in range(1, level.parallel_calls))]

    def develop(self, node: ThoughtNode) -> None:
        # By the way to the node, so that neither threads nor the strategy alter what an attempt draws.
        chance, state = random.Random(f"{self._seed} {[other.thought for other in node.lineage()]}"), node.state
        self._pay(self._extent.tokens + 1500 * (node.depth - 1), 1200)
        is_revision = node.thought == "revise" and state.luck is not None
        luck = state.luck if is_revision else chance.gauss(0, self._world.luck)
        edge = self._world.skills[list(ModelTier).index(self._tier)] + luck + self._world.feedback * is_revision
        done = state.done
        while done < self._steps and chance.random() < 1 / (1 + math.exp(5 * (self._difficulty - edge))):
            done += 1
        if done == self._steps:
            self._pay(1200, 300)
        node.state, node.is_terminal = State(done, luck), done == self._steps
        self.pilot.note(self._tier, node.is_terminal)

    def is_solution(self, node: ThoughtNode) -> bool:
        return node.state.done == self._steps

    def _value(self, node: ThoughtNode) -> float:
        return 1.0 if self.is_solution(node) else 0.4 + 0.3 * node.state.done / self._steps

    def _pay(self, input: int, output: int) -> None:
        price = self._world.prices[self._tier]
        with self.ledger.reserved(price, input, output, output) as held:
            held.cost = price(Usage(input, output))


def measure(
    world: World, settings: RepairSettings, tiers: Sequence[ModelTier] = tuple(ModelTier)
) -> tuple[float, float]:
    """The share solved, and dollars for each solved task. Each run learns from the 200 before it."""
    past: list[Experience] = []
    solved, spent = 0, 0.0
    for number in range(TASKS):
        run = SimulatedRun(number, world, settings, tiers, past[-200:] if len(tiers) > 1 else [])
        solved += run.solve()
        spent += run.ledger.spent
        past += run.pilot.experiences()
    return solved / TASKS, spent / max(1, solved)


def main() -> None:
    usual = World()
    print("SIMULATION: the allocator against the powerful tier in a linear loop\n")
    print("| Assumed | Allocator solves | Powerful solves | Cost for each solved task, as a share |\n|---|---|---|---|")
    worlds = {
        "skills 0.45, 0.7, 0.85, as the allocator expects": usual,
        "skills 0.6, 0.75, 0.85": replace(usual, skills=(0.6, 0.75, 0.85)),
        "skills 0.25, 0.6, 0.85": replace(usual, skills=(0.25, 0.6, 0.85)),
        "skills 0, 0.4, 0.85": replace(usual, skills=(0, 0.4, 0.85)),
        "skills -0.5, 0, 0.85": replace(usual, skills=(-0.5, 0, 0.85)),
        "the fast tier at a quarter of powerful's price": replace(usual, cheap_price=0.25),
    }
    for name, world in worlds.items():
        ours, theirs = measure(world, RepairSettings()), measure(world, RepairSettings(strategy="linear"), [POWERFUL])
        print(f"| {name} | {ours[0]:.0%} | {theirs[0]:.0%} | {ours[1] / theirs[1]:.2f} |", flush=True)
    print("\nSIMULATION: share solved by the fast tier alone, with one budget of 2 cents\n")
    print("| Steps | The approach matters | " + " | ".join(Strategy) + " |\n" + "|---" * 6 + "|")
    for steps in (1, 3):
        for luck in (0, 0.2, 0.5):
            settings = (RepairSettings(strategy=strategy, budget=0.02, max_rounds=40) for strategy in Strategy)
            rates = (measure(replace(usual, steps=steps, luck=luck), chosen, [FAST])[0] for chosen in settings)
            print(f"| {steps} | {luck} | " + " | ".join(f"{rate:.0%}" for rate in rates) + " |", flush=True)


if __name__ == "__main__":
    main()
