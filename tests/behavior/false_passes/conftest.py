"""Each file here has a table, `EDITS`, which is verified in one run. `support/packages.py` explains its notation."""

import pytest
from support.packages import Packages


@pytest.fixture(scope="module")
def packages(request, tmp_path_factory):
    return Packages.of_edits(tmp_path_factory.mktemp("broken"), request.module.EDITS)


@pytest.fixture(scope="module")
def verified(packages, plain_python):
    return packages.verified(plain_python)


@pytest.fixture(scope="module")
def assert_not_passed(packages, verified):
    """Plain Python shows the difference, and `--refactor` does not pass it."""

    def check(name):
        assert packages.before[name] != packages.after[name]
        entries, findings = verified[name]
        assert [finding for finding in findings if finding.severity == "error" or finding.leaves_open], entries

    return check
