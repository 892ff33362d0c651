"""The tests check: tests that the change made fail, hang or stop running."""

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.checks.protocol import Answer, Context, Decide
from rlm_cli.checks.stale_builds import excusing_stale_builds
from rlm_cli.checks.tests.attempts import compare_sides
from rlm_cli.config.settings import Settings
from rlm_cli.errors import CannotCheckError
from rlm_cli.results import Constraint, Phase


def conditions(change: CodeChange, settings: Settings) -> list[Constraint]:
    return [
        Constraint("pytest-available", Phase.PRE, "tests", "pytest is there"),
        Constraint("base-tests-known", Phase.PRE, "tests", "How tests stood at the base", blocking=False),
        Constraint("tests-pass", Phase.POST, "tests", "All tests still pass"),
    ]


def _pytest(context: Context) -> Answer:
    workspace = context.run
    if not workspace.interpreter.has_pytest:
        raise CannotCheckError(
            f"pytest is not installed for {workspace.shown(workspace.interpreter.executable)} "
            f"({workspace.interpreter.found_by}). Install it there, or name the project's interpreter with --python"
        )
    version = workspace.dependencies.version_of("pytest")
    return Answer(f"pytest {version}" if version else "")


def _answers(context: Context) -> tuple[Answer, Answer]:
    _pytest(context)
    return context.memo.once(__name__, lambda: compare_sides(context))


DECIDERS: dict[str, Decide] = {
    "pytest-available": _pytest,
    "base-tests-known": lambda context: _answers(context)[0],
    "tests-pass": lambda context: excusing_stale_builds(context, _answers(context)[1]),
}
