"""This module lists the models that a run may use, by tier, each with its price and context window."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from rlm_cli.config.repair import RepairSettings
from rlm_cli.errors import RlmError
from rlm_cli.repair.budget.allocation import DEFAULT_MODELS, Experience, ModelTier
from rlm_cli.repair.budget.metered import MeteredModel, RunLimits
from rlm_cli.repair.budget.prices import Price, flat_price, look_up
from rlm_cli.repair.llm.endpoint import Endpoint
from rlm_cli.repair.llm.protocol import Model

# More context than this costs more than it helps, whatever the window.
_MOST_TOKENS = 64_000
# This is a guess, which the first overflow corrects.
_UNKNOWN_WINDOW = 16_384


@dataclass(frozen=True)
class ModelOffer:
    """A model that the run may use, with its price and the tokens that it may be given."""

    endpoint: Endpoint
    price: Price
    window: int

    def metered(self, limits: RunLimits) -> MeteredModel:
        self.endpoint.check()
        connect = partial(client_for, self.endpoint)
        return MeteredModel(str(self.endpoint), connect, self.price, self.window, limits, self.endpoint.environment)


class ModelTiers:
    """The model of each tier. Only `connect` needs a key, so a dry run can plan without one."""

    def __init__(self, settings: RepairSettings, environment: Mapping[str, str]) -> None:
        names = {ModelTier(tier): name for tier, name in settings.models.items()} or DEFAULT_MODELS
        if settings.model:
            tier = next((tier for tier, name in names.items() if name == settings.model), ModelTier.BALANCED)
            names = {tier: settings.model}
        endpoints = {tier: Endpoint.of(name, settings.base_url, environment) for tier, name in names.items()}
        self.offers = {tier: _offer(endpoint, settings) for tier, endpoint in endpoints.items()}
        self.prices = {tier: offer.price for tier, offer in self.offers.items()}
        self.largest_window = max(offer.window for offer in self.offers.values())

    def relevant(self, experiences: Iterable[Experience]) -> list[Experience]:
        """Keep the experiences of these very models, each under the tier that its model has now."""
        tiers = {str(offer.endpoint): tier for tier, offer in self.offers.items()}
        return [replace(past, tier=tiers[past.model]) for past in experiences if past.model in tiers]

    def connect(self, limits: RunLimits) -> dict[ModelTier, MeteredModel]:
        return {tier: offer.metered(limits) for tier, offer in self.offers.items()}


def _offer(endpoint: Endpoint, settings: RepairSettings) -> ModelOffer:
    listing = look_up(endpoint)
    if given := settings.price or settings.prices.get(str(endpoint)):
        price = flat_price(*given, endpoint.provider)
    elif endpoint.is_loopback:
        price = flat_price(0, 0)
    elif listing:
        price = listing.price
    else:
        endpoint.check()
        cause = f"The price of {endpoint} at {endpoint.host} is not known, so the budget could not be kept"
        cure = "Give it with --price IN,OUT in dollars for a million tokens, or --price 0,0 if it is free."
        raise RlmError(cause, cure)
    window = listing and listing.window
    wanted = settings.max_tokens or (_MOST_TOKENS if window else _UNKNOWN_WINDOW)
    return ModelOffer(endpoint, price, min(wanted, window or wanted))


def client_for(endpoint: Endpoint) -> Model:
    """Make an endpoint's client. Each SDK is slow to import, so it is loaded on first use."""
    if endpoint.provider == "anthropic":
        from rlm_cli.repair.llm.anthropic import AnthropicModel

        return AnthropicModel(endpoint)
    from rlm_cli.repair.llm.openai import OpenAIModel

    return OpenAIModel(endpoint)
