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
    "BootstrapFewShot": "rlm_cli.repair.optimizer.bootstrap",
    "ComputeAllocation": "rlm_cli.repair.budget.allocation",
    "ModelTier": "rlm_cli.repair.budget.allocation",
    "ComputeAllocator": "rlm_cli.repair.budget.allocator",
    "ThoughtNode": "rlm_cli.repair.search.tree",
    "ThoughtTree": "rlm_cli.repair.search.tree",
    "Assertion": "rlm_cli.rule_model",
    "Suggestion": "rlm_cli.rule_model",
    "SuggestionReport": "rlm_cli.rule_model",
    "SuggestionResult": "rlm_cli.rule_model",
    "require": "rlm_cli.rule_model",
    "suggest": "rlm_cli.rule_model",
    "CodeChange": "rlm_cli.analysis.code_change",
    "Constraint": "rlm_cli.results",
    "RlmError": "rlm_cli.errors",
    "VerificationChain": "rlm_cli.service.python_api",
    "VerificationResult": "rlm_cli.results",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
