"""Every check rests on these two preconditions: there is a change, and an interpreter to run it in."""

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.checks.protocol import Answer, Context, Decide
from rlm_cli.config.settings import Settings
from rlm_cli.results import Constraint, Phase, count


def conditions(change: CodeChange, settings: Settings) -> list[Constraint]:
    return [
        Constraint("patch-applies", Phase.PRE, "setup", "The change applies to its base"),
        Constraint("interpreter-found", Phase.PRE, "setup", "The project's interpreter is there"),
    ]


def _applies(context: Context) -> Answer:
    # A patch that git refuses never becomes a change: that is an error before any condition is asked.
    change = context.change
    return Answer(f"{count(len(change.files), 'file')} and {count(len(change.symbols), 'symbol')} changed")


def _interpreter(context: Context) -> Answer:
    interpreter = context.run.interpreter
    return Answer(f"{interpreter.name}, {context.run.shown(interpreter.executable)}")


DECIDERS: dict[str, Decide] = {"patch-applies": _applies, "interpreter-found": _interpreter}
