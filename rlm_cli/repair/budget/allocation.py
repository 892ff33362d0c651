"""This module defines the values that the allocator takes and returns."""

from dataclasses import dataclass
from enum import StrEnum


class ModelTier(StrEnum):
    """A class of model, from the cheapest to the strongest."""

    FAST = "fast"
    BALANCED = "balanced"
    POWERFUL = "powerful"


DEFAULT_MODELS = {
    ModelTier.FAST: "anthropic:claude-haiku-5-5",
    ModelTier.BALANCED: "anthropic:claude-sonnet-5-6",
    ModelTier.POWERFUL: "anthropic:claude-opus-5-6",
}


@dataclass(frozen=True)
class ComputeAllocation:
    """The allocator's plan for a task: which tier to ask first, and how deep and wide to search."""

    # How many levels of revision are planned. It is 0 if no model is to be called.
    depth_budget: int
    model_tier: ModelTier
    # How many alternatives are tried side by side at each level.
    parallel_calls: int
    # The time limit of each call.
    timeout_ms: int
    # The cost in dollars if every level is needed.
    estimated_cost: float
    reasoning: str
    strategy: str = "linear"
    difficulty: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Extent:
    """How much code a task concerns."""

    files: int = 1
    modules: int = 1
    call_sites: int = 0
    tests: int = 0
    # The size of a prompt that shows that code.
    tokens: int = 2000


@dataclass(frozen=True)
class Experience:
    """How one tier did in one past run."""

    task_type: str
    difficulty: float
    tier: ModelTier
    attempts: int
    solved: bool
    # The model that stood for the tier then.
    model: str = ""
