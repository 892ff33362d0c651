"""This module looks up what a model's tokens cost and how many of them it holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rlm_cli.repair.llm.endpoint import Endpoint
from rlm_cli.repair.llm.protocol import Usage

Price = Callable[[Usage], float]
_CACHE_WRITE = 1.25
_CACHE_READ = 0.1
# genai-prices 0.4 lacks these, and takes over once it lists them. Each has two prices and a window.
_NOT_YET_LISTED = {"claude-opus-5-6": (4, 20, 200_000), "claude-sonnet-5-6": (2, 10, 200_000)}


@dataclass(frozen=True)
class PriceListing:
    price: Price
    window: int | None


def flat_price(input: float, output: float, provider: str = "openai") -> Price:
    """Make a price from dollars for a million tokens. Only Anthropic has one cache discount for all models."""
    read = _CACHE_READ if provider == "anthropic" else 1

    def price(usage: Usage) -> float:
        weighted_input = usage.input + read * usage.cache_read + _CACHE_WRITE * usage.cache_write
        return (input * weighted_input + output * usage.output) / 1e6

    return price


def worst_cost(price: Price, input: int, output: int) -> float:
    """Return the most that a call could cost, whether or not its input is written to the cache."""
    return max(price(Usage(input, output)), price(Usage(0, output, cache_write=input)))


def look_up(endpoint: Endpoint) -> PriceListing | None:
    """Find a model's price at this server, since another host may charge anything for the same name."""
    import genai_prices

    by_name = endpoint.is_providers_own or endpoint.is_loopback
    where: dict[str, Any] = {"provider_id": endpoint.provider} if by_name else {"provider_api_url": endpoint.url}

    def calculate(usage: Usage) -> Any:
        counts = genai_prices.Usage(
            input_tokens=usage.whole_input,
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
        )
        return genai_prices.calc_price(counts, endpoint.name, **where)

    try:
        found = calculate(Usage(1000, 1000))
    except LookupError:
        if not by_name or endpoint.provider != "anthropic" or endpoint.name not in _NOT_YET_LISTED:
            return None
        input, output, window = _NOT_YET_LISTED[endpoint.name]
        return PriceListing(flat_price(input, output, "anthropic"), window)
    if not found.total_price:  # The table also lists models whose price it does not know.
        return None
    return PriceListing(lambda usage: float(calculate(usage).total_price), found.model.context_window)
