"""Sums a run up in one line: how the tests came out, how many of them ran, and why."""

from collections.abc import Sequence

from rlm_cli.checks.tests.scope import SuiteScope
from rlm_cli.results import Finding, Severity
from rlm_cli.testrun.suite_run import SuiteRun


def describe_run(
    head: SuiteRun, scope: SuiteScope, findings: Sequence[Finding], old_failures: int, dropped: int, is_shard: bool
) -> str:
    tallies = {
        "broken by the change": sum(finding.severity is Severity.ERROR for finding in findings),
        "passed": len(set(head.passed) - head.recalled),
        "skipped or xfailed": len(set(head.set_aside) - head.recalled),
        "failing at the base too": old_failures,
        "removed or skipped by edits to the tests": dropped,
    }
    said = ", ".join(f"{number:,} {what}" for what, number in tallies.items() if number) or "no tests ran"
    ran = len(head.results) - len(head.recalled)
    if scope.only is not None or (scope.most_failures and head.unfinished):
        return f"{said}; stopped after {ran:,} of {len(head.cases):,} (--fail-fast)"
    if is_shard or not head.cases:
        return said
    if head.recalled and not ran:
        return "none ran: nothing that they run or read differs from a recorded run"
    if head.recalled:
        return f"{said}; ran {ran:,} of {len(head.cases):,}: the others are as in a recorded run"
    return f"{said}; ran all: {scope.known.reason or 'the change reaches them'}"
