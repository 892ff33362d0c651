"""This module renders which examples `rlm optimize` chose, and how they did."""

from rich.text import Text

from rlm_cli.repair.budget.ledger import in_dollars
from rlm_cli.repair.optimizer.bootstrap import Optimization
from rlm_cli.report.json import SCHEMA
from rlm_cli.report.page import Page
from rlm_cli.results import count


def optimization_as_json(result: Optimization) -> dict[str, object]:
    plain = ("learned_from", "held_out", "before", "after", "spent_usd", "stored", "stopped_by", "notices")
    examples = [{"name": entry.name, "score": entry.score} for entry in result.examples]
    return {"schema": SCHEMA, "examples": examples, **{key: getattr(result, key) for key in plain}}


def render_optimization(result: Optimization, width: int) -> Text:
    page = Page(width)
    examples, tasks = count(len(result.examples), "example"), count(len(result.learned_from), "task")
    page.paragraph(f"Chose {examples} from {tasks}.", 0, "bold")
    for entry in result.examples:
        page.line((f"  {entry.score:.2f}  {entry.name}", ""))
    if result.before is not None and result.after is not None:
        total = len(result.held_out)
        solved = f"{result.before * total:.0f} solved before, {result.after * total:.0f} after"
        page.paragraph(f"On {count(total, 'task')} held out: {solved}.", 0)
    why_not = "they did worse" if (result.after or 0) < (result.before or 0) else "none was shown to be of use"
    fate = "They are stored for this repository's prompts" if result.stored else f"Nothing is stored: {why_not}"
    page.paragraph(f"{fate}. Spent {in_dollars(result.spent_usd)}.", 0)
    for notice in result.notices:
        page.note(notice)
    return page.text
