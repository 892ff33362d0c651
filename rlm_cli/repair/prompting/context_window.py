"""This module fits prompts to a model's context window, which may be smaller than was thought."""

from collections.abc import Callable
from typing import TypeVar

from rlm_cli.config.repair import LEAST_CALL_TOKENS
from rlm_cli.repair.budget.metered import MeteredModel
from rlm_cli.repair.llm.protocol import PromptTooLongError, ProviderError, estimate_tokens

T = TypeVar("T")
_MOST_FITTINGS = 4


def output_room(model: MeteredModel) -> int:
    """Return the tokens that are set aside for a reply. A model's thinking counts towards them."""
    return model.window // 4


def input_room(model: MeteredModel, *fixed: str) -> int:
    """Return the tokens that are left for a prompt, besides the reply and the `fixed` texts."""
    return int(0.92 * (model.window - output_room(model))) - sum(map(estimate_tokens, fixed))


def refitting(model: MeteredModel, ask: Callable[[], T]) -> T:
    """Call `ask`, and again whenever the model's window turns out to be smaller than it assumed."""
    for tries in range(1, _MOST_FITTINGS + 1):
        try:
            return ask()
        except PromptTooLongError as error:
            if tries == _MOST_FITTINGS or model.window < LEAST_CALL_TOKENS:
                raise ProviderError(
                    f"The prompt does not fit the model's context: {error}. Give the server a larger one (for "
                    "Ollama, OLLAMA_CONTEXT_LENGTH), or give --max-tokens the size that it has."
                ) from None
    raise AssertionError
