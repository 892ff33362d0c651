"""This module asks a model for approaches that differ. Current models take no temperature to vary them by."""

from rlm_cli.repair.attempt import Attempt
from rlm_cli.repair.budget.metered import CostTally, MeteredModel
from rlm_cli.repair.llm.protocol import Message, Prompt
from rlm_cli.repair.prompting import prompts
from rlm_cli.repair.prompting.author import Author
from rlm_cli.repair.prompting.briefing import Briefing
from rlm_cli.repair.prompting.context_window import input_room, output_room, refitting
from rlm_cli.repair.prompting.json_replies import STRINGS, object_schema, objects_in, strings_in

_SCHEMA = object_schema(plans=STRINGS)
_FALLBACK_PLANS = (
    "Make the smallest edit that does it.",
    "Write the functions concerned anew, from what they are meant to do.",
    "Check each caller against what it calls, and edit both sides.",
)


def plans(briefing: Briefing, model: MeteredModel, attempt: Attempt, number: int, tally: CostTally) -> tuple[str, ...]:
    """Return up to `number` approaches. A model that gives none gets general ones."""
    order = f"Write no code yet. Give {number} different plans, as JSON."

    def ask() -> str:
        situation = Author(briefing, model, (), tally).situation(attempt, input_room(model, prompts.PLANNER, order))
        messages = (Message("user", prompts.paragraphs(situation, order)),)
        return model.ask(Prompt(prompts.PLANNER, messages, output_room(model) // 2, _SCHEMA), tally).text

    found = (strings_in(reply.get("plans")) for reply in objects_in(refitting(model, ask)))
    return next(filter(None, found), _FALLBACK_PLANS)[:number]
