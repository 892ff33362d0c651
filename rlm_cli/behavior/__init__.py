"""The behavior check: for each changed function a proof, or the input that shows the difference."""

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.checks.protocol import Answer, Context, Decide
from rlm_cli.config.settings import Settings
from rlm_cli.results import Constraint, Phase

CONTRACTS = "contracts-hold"


def conditions(change: CodeChange, settings: Settings) -> list[Constraint]:
    found = [Constraint("behavior-preserved", Phase.POST, "behavior", "Behavior is preserved")]
    if settings.ensure or settings.assume:
        from rlm_cli.behavior.contracts import read_contracts

        read_contracts(change, settings)  # A contract that makes no sense should stop the run before it starts.
        found.append(Constraint(CONTRACTS, Phase.POST, "behavior", "Contracts hold"))
    return found


def _preserved(context: Context) -> Answer:
    from rlm_cli.behavior.preservation import preservation

    return preservation(context)


def _contracts(context: Context) -> Answer:
    from rlm_cli.behavior.contracts import contracts_hold

    return contracts_hold(context)


DECIDERS: dict[str, Decide] = {"behavior-preserved": _preserved, CONTRACTS: _contracts}
