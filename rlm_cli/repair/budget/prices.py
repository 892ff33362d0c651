"""What a model's tokens cost, and how many of them it holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rlm_cli.repair.llm.endpoint import Endpoint
from rlm_cli.repair.llm.protocol import Usage

Price = Callable[[Usage], float]
_CACHE_WRITE = 1.25
_CACHE_READ = 0.1
# Newer than the table of genai-prices 0.4, which takes over once it lists them. Input, output and window.
_NOT_YET_LISTED = {"claude-opus-5-6": (4, 20, 200_000), "claude-sonnet-5-6": (2, 10, 200_000)}


@dataclass(frozen=True)
class Listing:
    price: Price
    window: int | None


def flat_price(input: float, output: float, provider: str = "openai") -> Price:
    """From dollars for a million tokens. Only Anthropic's discount for reading the cache is the same for all models."""
    read = _CACHE_READ if provider == "anthropic" else 1

    def price(usage: Usage) -> float:
        return (
            input * (usage.input + read * usage.cache_read + _CACHE_WRITE * usage.cache_write) + output * usage.output
        ) / 1e6

    return price


def worst_cost(price: Price, input: int, output: int) -> float:
    return max(price(Usage(input, output)), price(Usage(0, output, cache_write=input)))


def look_up(endpoint: Endpoint) -> Listing | None:
    """By the server's address. Another host may charge anything for a model of the same name."""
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
        return Listing(flat_price(input, output, "anthropic"), window)
    # The table also lists models whose price it does not know.
    return (
        Listing(lambda usage: float(calculate(usage).total_price), found.model.context_window)
        if found.total_price
        else None
    )
