"""What the tests of test selection share."""

import pytest

from rlm_cli.checks.tests import scope


@pytest.fixture(autouse=True)
def always_selecting(monkeypatch):
    """rlm would run suites as quick as these whole."""
    monkeypatch.setattr(scope, "SECONDS_TO_COMPARE", -60)
