"""Fixtures that the tests of the tests check share."""

import pytest

from rlm_cli.checks.tests import reruns, scope


@pytest.fixture(autouse=True)
def always_selecting(monkeypatch):
    """rlm would run suites as quick as these whole."""
    monkeypatch.setattr(scope, "SECONDS_TO_COMPARE", -60)
    monkeypatch.setattr(scope, "QUICK_SECONDS", 0)


@pytest.fixture
def no_reruns(monkeypatch):
    """Blame every new failure on the change at once. Ruling out chance takes five more runs."""

    def blame_the_change(self, suspects):
        for suspect in suspects:
            suspect.cause = reruns.Cause.CHANGE

    monkeypatch.setattr(reruns.Reruns, "judge_failures", blame_the_change)
