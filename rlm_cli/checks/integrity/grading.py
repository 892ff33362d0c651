"""Decides how much it counts that a test or a check was weakened."""

from collections.abc import Sequence

from rlm_cli.checks.protocol import Context
from rlm_cli.results import Finding, Severity, Status


def severity_in(context: Context) -> Severity:
    """An ordinary change may mean to alter what its tests expect. A refactor may not."""
    return Severity.ERROR if context.settings.refactor else Severity.WARNING


def status_with(findings: Sequence[Finding]) -> Status:
    """A warning does not fail the condition, but the condition has not held either."""
    return Status.SKIPPED if findings else Status.PASSED
