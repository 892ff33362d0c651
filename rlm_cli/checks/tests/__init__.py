"""The tests check finds tests that the change made fail, hang or stop running.

`attempts.py` decides how many tests to run, `sides.py` runs them, and `comparison.py` judges the outcomes.
"""

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.checks.protocol import Answer, Context, Decide
from rlm_cli.checks.stale_builds import excusing_stale_builds
from rlm_cli.checks.tests.attempts import compare_sides
from rlm_cli.config.settings import Settings
from rlm_cli.results import Constraint, Phase


def conditions(change: CodeChange, settings: Settings) -> list[Constraint]:
    return [
        Constraint("pytest-available", Phase.PRE, "tests", "The test runner is installed"),
        Constraint("base-tests-known", Phase.PRE, "tests", "Test results before the change", blocking=False),
        Constraint("tests-pass", Phase.POST, "tests", "All tests still pass"),
    ]


def _runner_is_installed(context: Context) -> Answer:
    runner = context.test_runner
    runner.require_installed()
    return Answer(f"{runner.name} {runner.version}" if runner.version else "")


def _answers(context: Context) -> tuple[Answer, Answer]:
    context.test_runner.require_installed()
    return context.memo.once(__name__, lambda: compare_sides(context))


DECIDERS: dict[str, Decide] = {
    "pytest-available": _runner_is_installed,
    "base-tests-known": lambda context: _answers(context)[0],
    "tests-pass": lambda context: excusing_stale_builds(context, _answers(context)[1]),
}
