"""Report what a Python change broke, and only that. Modules below this one are private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rlm_cli.change.code_change import CodeChange
    from rlm_cli.errors import RlmError
    from rlm_cli.results import Constraint, VerificationResult
    from rlm_cli.rule_model import Assertion, Suggestion, SuggestionReport, SuggestionResult, require, suggest
    from rlm_cli.verify.chain import VerificationChain

__all__ = [
    "Assertion",
    "CodeChange",
    "Constraint",
    "RlmError",
    "Suggestion",
    "SuggestionReport",
    "SuggestionResult",
    "VerificationChain",
    "VerificationResult",
    "require",
    "suggest",
]

_HOMES = {
    "Assertion": "rlm_cli.rule_model",
    "Suggestion": "rlm_cli.rule_model",
    "SuggestionReport": "rlm_cli.rule_model",
    "SuggestionResult": "rlm_cli.rule_model",
    "require": "rlm_cli.rule_model",
    "suggest": "rlm_cli.rule_model",
    "CodeChange": "rlm_cli.change.code_change",
    "Constraint": "rlm_cli.results",
    "RlmError": "rlm_cli.errors",
    "VerificationChain": "rlm_cli.verify.chain",
    "VerificationResult": "rlm_cli.results",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
