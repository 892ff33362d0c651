"""The models that a run may use, by tier, each with its price and window."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from rlm_cli.config.repair import RepairSettings
from rlm_cli.errors import RlmError
from rlm_cli.repair.budget.allocation import DEFAULT_MODELS, Experience, ModelTier
from rlm_cli.repair.budget.metered import MeteredModel, RunLimits
from rlm_cli.repair.budget.prices import Price, flat_price, look_up
from rlm_cli.repair.llm.endpoint import Endpoint

# More context than this costs more than it helps, whatever the window.
_MOST_TOKENS = 64_000
# A guess, which the first overflow corrects.
_UNKNOWN_WINDOW = 16_384


@dataclass(frozen=True)
class Offer:
    endpoint: Endpoint
    price: Price
    window: int


class ModelTiers:
    def __init__(self, settings: RepairSettings) -> None:
        """Needs no key, so that a dry run can plan."""
        names = {ModelTier(tier): name for tier, name in settings.models.items()} or DEFAULT_MODELS
        if settings.model:
            names = {
                next((t for t, name in names.items() if name == settings.model), ModelTier.BALANCED): settings.model
            }
        self.offers = {tier: _offer(Endpoint.of(name, settings.base_url), settings) for tier, name in names.items()}

    @property
    def prices(self) -> dict[ModelTier, Price]:
        return {tier: offer.price for tier, offer in self.offers.items()}

    @property
    def window(self) -> int:
        return max(offer.window for offer in self.offers.values())

    def own(self, experiences: Iterable[Experience]) -> list[Experience]:
        """Those of these very models, under the tiers that they have now."""
        tiers = {str(offer.endpoint): tier for tier, offer in self.offers.items()}
        return [replace(past, tier=tiers[past.model]) for past in experiences if past.model in tiers]

    def connect(self, meter: RunLimits) -> dict[ModelTier, MeteredModel]:
        for offer in self.offers.values():
            offer.endpoint.check()
        return {
            tier: MeteredModel(str(offer.endpoint), offer.endpoint.connect, offer.price, offer.window, meter)
            for tier, offer in self.offers.items()
        }


def _offer(endpoint: Endpoint, settings: RepairSettings) -> Offer:
    listing = look_up(endpoint)
    if given := settings.price or settings.prices.get(str(endpoint)):
        price = flat_price(*given, endpoint.provider)
    elif endpoint.is_loopback:
        price = flat_price(0, 0)
    elif listing:
        price = listing.price
    else:
        endpoint.check()
        raise RlmError(
            f"The price of {endpoint} at {endpoint.host} is not known, so the budget could not be kept",
            "Give it with --price IN,OUT in dollars for a million tokens, or --price 0,0 if it is free.",
        )
    window = listing and listing.window
    wanted = settings.max_tokens or (_MOST_TOKENS if window else _UNKNOWN_WINDOW)
    return Offer(endpoint, price, min(wanted, window or wanted))
