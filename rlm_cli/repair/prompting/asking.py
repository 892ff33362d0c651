"""Fitting a prompt to a model whose window may be smaller than was thought, and reading JSON replies."""

import json
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from rlm_cli.config.repair import LEAST_CALL_TOKENS
from rlm_cli.repair.budget.metered import MeteredModel
from rlm_cli.repair.llm.protocol import PromptTooLongError, ProviderError, estimate_tokens

T = TypeVar("T")
_MOST_FITTINGS = 4


def output_room(model: MeteredModel) -> int:
    """The tokens set aside for a reply. A model's thinking counts towards them."""
    return model.window // 4


def input_room(model: MeteredModel, *fixed: str) -> int:
    return int(0.92 * (model.window - output_room(model))) - sum(map(estimate_tokens, fixed))


def refitting(model: MeteredModel, ask: Callable[[], T]) -> T:
    """`ask` fits its prompt to the model's window, which shrinks each time that proves too large."""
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


def object_schema(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


STRINGS = {"type": "array", "items": {"type": "string"}}


def objects_in(text: str) -> Iterator[dict[str, Any]]:
    """Some servers ignore the schema, and their models put prose or fences around the JSON."""
    decoder, text = json.JSONDecoder(strict=False), text.rpartition("</think>")[2]
    at = text.find("{")
    while at >= 0:
        try:
            found, end = decoder.raw_decode(text, at)
            yield found
        except (ValueError, RecursionError):
            end = at + 1
        at = text.find("{", end)


def strings_in(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list) else [value]
    texts = (" ".join(map(str, item.values())) if isinstance(item, dict) else str(item or "") for item in items)
    return tuple(" ".join(text.split())[:500] for text in texts if text.strip())
