"""Chooses the test runner for a project. No other module outside a runner's own package names one."""

from collections.abc import Sequence

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.session.run import Run
from rlm_cli.testrun.protocol import TestRunner
from rlm_cli.testrun.pytest.runner import PytestRunner


def runner_for(change: CodeChange, run: Run, arguments: Sequence[str] = ()) -> TestRunner:
    return PytestRunner(change, run, arguments)
