"""rlm reports what a Python change broke, and only that. The modules below this one are private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rlm_cli.analysis.code_change import CodeChange
    from rlm_cli.errors import RlmError
    from rlm_cli.repair.budget.allocation import ComputeAllocation, ModelTier
    from rlm_cli.repair.budget.allocator import ComputeAllocator
    from rlm_cli.repair.optimizer.bootstrap import BootstrapFewShot
    from rlm_cli.repair.search.tree import ThoughtNode, ThoughtTree
    from rlm_cli.results import Constraint, VerificationResult
    from rlm_cli.rule_model import Assertion, Suggestion, SuggestionReport, SuggestionResult, require, suggest
    from rlm_cli.service.python_api import VerificationChain

__all__ = [
    "Assertion",
    "BootstrapFewShot",
    "CodeChange",
    "ComputeAllocation",
    "ComputeAllocator",
    "Constraint",
    "ModelTier",
    "RlmError",
    "Suggestion",
    "SuggestionReport",
    "SuggestionResult",
    "ThoughtNode",
    "ThoughtTree",
    "VerificationChain",
    "VerificationResult",
    "require",
    "suggest",
]

# Each name is imported on first use, so that importing the package costs next to nothing.
_HOMES = {
    "analysis.code_change": ("CodeChange",),
    "errors": ("RlmError",),
    "repair.budget.allocation": ("ComputeAllocation", "ModelTier"),
    "repair.budget.allocator": ("ComputeAllocator",),
    "repair.optimizer.bootstrap": ("BootstrapFewShot",),
    "repair.search.tree": ("ThoughtNode", "ThoughtTree"),
    "results": ("Constraint", "VerificationResult"),
    "rule_model": ("Assertion", "Suggestion", "SuggestionReport", "SuggestionResult", "require", "suggest"),
    "service.python_api": ("VerificationChain",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
