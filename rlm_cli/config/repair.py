"""The settings of `rlm refactor` and `rlm fix`: models, money and the search."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from rlm_cli.config import read

PROVIDERS = ("anthropic", "openai")
TIERS = ("fast", "balanced", "powerful")
STRATEGIES = ("linear", "bfs", "dfs", "best-first")
EFFORTS = ("fast", "balanced", "thorough")
# Below this there is no room for the instructions, some code and a reply.
LEAST_CALL_TOKENS = 1024


@dataclass(frozen=True, kw_only=True)
class RepairSettings:
    budget: float = 1.0
    model: str | None = None
    # By tier.
    models: Mapping[str, str] = field(default_factory=dict)
    base_url: str | None = None
    # Dollars for a million tokens in and out: of every model, and by model.
    price: tuple[float, float] | None = None
    prices: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    criterion: tuple[str, ...] = ()
    strategy: str | None = None
    # None where the user left it to the default, which also leaves the strategy to the allocator.
    max_rounds: int | None = None
    max_branches: int | None = None
    max_depth: int | None = None
    pruning_threshold: float = 0.3
    effort: str = "balanced"
    max_calls: int = 40
    max_tokens: int | None = None


def _dollars(value: object) -> float:
    text = str(value).removeprefix("$")
    return read.number(text, lambda found: found >= 0, "Give it a number of dollars, 0 or more, such as 0.50.")


def _model(value: object) -> str:
    provider, _, name = read.text(value).partition(":")
    if provider not in PROVIDERS or not name.strip():
        raise ValueError("Write anthropic:NAME, or openai:NAME for any OpenAI-compatible server.")
    return f"{provider}:{name.strip()}"


def _table(value: object, separator: str, example: str) -> dict[str, object]:
    if isinstance(value, str) and all("=" in entry for entry in value.split(separator)):
        return {name.strip(): rest for name, _, rest in (entry.partition("=") for entry in value.split(separator))}
    if not isinstance(value, dict):
        raise ValueError(f"Give it a table, such as {example}.")
    return value


def _models(value: object) -> dict[str, str]:
    entries = _table(value, ",", '{fast = "anthropic:NAME"}')
    return {read.one_of(TIERS, tier): _model(name) for tier, name in entries.items()}


def _price(value: object) -> tuple[float, float]:
    parts = value.split(",") if isinstance(value, str) else value
    if not isinstance(parts, list | tuple) or len(parts) != 2:
        raise ValueError("Give it IN,OUT in dollars for a million tokens, such as 2,10.")
    return _dollars(parts[0]), _dollars(parts[1])


def _prices(value: object) -> dict[str, tuple[float, float]]:
    return {_model(name): _price(price) for name, price in _table(value, ";", '{"openai:NAME" = [2, 10]}').items()}


def _address(value: object) -> str:
    try:
        parts = urlsplit(read.text(value))
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return str(value)
    except ValueError:
        pass
    raise ValueError("Give it an http or https address, such as http://127.0.0.1:11434/v1.")


def _call_tokens(value: object) -> int:
    if read.whole_number(value) < LEAST_CALL_TOKENS:
        raise ValueError(f"It holds the prompt and the reply together, so give it {LEAST_CALL_TOKENS} or more.")
    return read.whole_number(value)


REPAIR_READERS: dict[str, Callable[[object], Any]] = {
    "budget": _dollars,
    "model": _model,
    "models": _models,
    "base-url": _address,
    "price": _price,
    "prices": _prices,
    "criterion": lambda value: tuple(map(read.text, read.items(value, str.splitlines))),
    "strategy": lambda value: read.one_of(STRATEGIES, value),
    "max-rounds": read.whole_number,
    "max-branches": read.whole_number,
    "max-depth": read.whole_number,
    "pruning-threshold": lambda value: read.number(value, lambda x: 0 <= x <= 1, "Give it a number from 0 to 1."),
    "effort": lambda value: read.one_of(EFFORTS, value),
    "max-calls": read.whole_number,
    "max-tokens": _call_tokens,
}
