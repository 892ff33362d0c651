"""Finds tests that passed before the change and no longer run, although nobody edited them."""

import dataclasses

from rlm_cli.checks.protocol import Context
from rlm_cli.checks.tests.findings import finding_about
from rlm_cli.results import Finding, Severity
from rlm_cli.testrun.case_identity import successor_ids
from rlm_cli.testrun.suite_edits import SuiteEdits
from rlm_cli.testrun.suite_run import NOT_COLLECTED, SuiteRun


def lost_tests(context: Context, base: SuiteRun, head: SuiteRun) -> tuple[list[Finding], int]:
    """Give the findings, and the number of other tests that stopped running because of edits to the tests."""
    edits = SuiteEdits(context.change, context.test_runner.default_layout)
    findings, dropped_on_purpose = [], 0
    for old_id, id in successor_ids(context.change, base, head).items():
        fate, old = _fate(head, id), base.cases[old_id]
        if fate and edits.explain(old):
            dropped_on_purpose += 1
        elif fate:
            case = head.cases.get(id, old._replace(id=id))
            finding = finding_about(context, "test-lost", case, f"passed before the change; now {fate}", None)
            severity = Severity.ERROR if context.settings.refactor else finding.severity
            findings.append(dataclasses.replace(finding, severity=severity))
    return findings, dropped_on_purpose


def _fate(head: SuiteRun, id: str) -> str | None:
    """Say how a test stopped running. None if it ran, or if another finding or gap accounts for it."""
    result = head.results.get(id) if id in head.cases else head.result_of_absent(id)
    if result is NOT_COLLECTED:
        return "not collected"
    return f"{result.outcome}: {result.reason}".removesuffix(": ") if result and result.outcome.is_set_aside else None
