"""The options of `rlm refactor` and `rlm fix` choose the models, and bound the money and the search."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import urlsplit

from rlm_cli.config import read
from rlm_cli.config.option import Option, choice, number, options_of, repeatable

PROVIDERS = ("anthropic", "openai")
TIERS = ("fast", "balanced", "powerful")
STRATEGIES = ("linear", "bfs", "dfs", "best-first")
EFFORTS = ("fast", "balanced", "thorough")
# Below this there is no room for the instructions, some code and a reply.
LEAST_CALL_TOKENS = 1024


def _dollars(value: object) -> float:
    text = str(value).removeprefix("$")
    return read.number(text, lambda found: found >= 0, "Give it a number of dollars, 0 or more, such as 0.50.")


def _model(value: object) -> str:
    provider, _, name = read.text(value).partition(":")
    if provider not in PROVIDERS or not name.strip():
        raise ValueError("Write anthropic:NAME, or openai:NAME for any OpenAI-compatible server.")
    return f"{provider}:{name.strip()}"


def _table(value: object, separator: str, example: str) -> dict[str, object]:
    """Read a TOML table, or text such as `a=1,b=2`."""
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


def _criteria(value: object) -> tuple[str, ...]:
    return tuple(map(read.text, read.items(value, str.splitlines)))


def _fraction(value: object) -> float:
    return read.number(value, lambda found: 0 <= found <= 1, "Give it a number from 0 to 1.")


@dataclass(frozen=True, kw_only=True)
class RepairSettings:
    criterion: Annotated[
        tuple[str, ...], repeatable(_criteria, "TEXT", "Something that a model must judge true of the patch.")
    ] = ()
    budget: Annotated[
        float, Option(_dollars, "USD", "The most that the run may spend. Default 1.00; 0 allows only free work.")
    ] = 1.0
    model: Annotated[
        str | None, Option(_model, "PROVIDER:NAME", "anthropic:... or openai:... (any compatible server).")
    ] = None
    # A model for each tier.
    models: Annotated[Mapping[str, str], Option(_models)] = field(default_factory=dict)
    base_url: Annotated[str | None, Option(_address, "URL", "The model's server.", is_allowed_in_files=False)] = None
    price: Annotated[tuple[float, float] | None, Option(_price, "IN,OUT", "Dollars for a million tokens.")] = None
    # A price for each model.
    prices: Annotated[Mapping[str, tuple[float, float]], Option(_prices)] = field(default_factory=dict)
    strategy: Annotated[str | None, choice(STRATEGIES, "S", "linear, bfs, dfs or best-first.")] = None
    effort: Annotated[str, choice(EFFORTS, "E", "fast, balanced (the default) or thorough.")] = "balanced"
    # These three are None unless the user set them, since setting one implies a strategy.
    max_rounds: Annotated[int | None, number("Attempts in a linear search. Default 3.")] = None
    max_branches: Annotated[int | None, number("Alternatives at each node of a tree. Default 3.")] = None
    max_depth: Annotated[int | None, number("Levels of a tree. Default 4.")] = None
    pruning_threshold: Annotated[float, Option(_fraction, "X", "Drop nodes that are worth less. Default 0.3.")] = 0.3
    max_calls: Annotated[int, number("Model calls in a run. Default 40.")] = 40
    max_tokens: Annotated[int | None, Option(_call_tokens, "N", "Tokens in a call, prompt and reply together.")] = None


REPAIR_OPTIONS = options_of(RepairSettings)
