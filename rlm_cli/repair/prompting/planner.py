"""Asking a model for approaches that really differ. Current models take no temperature, so it must be asked."""

from rlm_cli.repair.attempt import Attempt
from rlm_cli.repair.budget.metered import CostTally, MeteredModel
from rlm_cli.repair.llm.protocol import Message, Prompt
from rlm_cli.repair.prompting import prompts
from rlm_cli.repair.prompting.asking import (
    STRINGS,
    input_room,
    object_schema,
    objects_in,
    output_room,
    refitting,
    strings_in,
)
from rlm_cli.repair.prompting.author import Author
from rlm_cli.repair.prompting.briefing import Briefing

_SCHEMA = object_schema(plans=STRINGS)
# For a model that gives no plans.
_STOCK = (
    "Make the smallest edit that does it.",
    "Write the functions concerned anew, from what they are meant to do.",
    "Check each caller against what it calls, and edit both sides.",
)


def plans(briefing: Briefing, model: MeteredModel, attempt: Attempt, number: int, tab: CostTally) -> tuple[str, ...]:
    order = f"Write no code yet. Give {number} different plans, as JSON."

    def ask() -> str:
        situation = Author(briefing, model, (), tab).situation(attempt, input_room(model, prompts.PLANNER, order))
        messages = (Message("user", prompts.paragraphs(situation, order)),)
        return model.ask(Prompt(prompts.PLANNER, messages, output_room(model) // 2, _SCHEMA), tab).text

    found = (strings_in(reply.get("plans")) for reply in objects_in(refitting(model, ask)))
    return next(filter(None, found), _STOCK)[:number]
