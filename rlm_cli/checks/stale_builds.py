"""For checks that run the head: new Python code may fail only for want of its new native code."""

from dataclasses import replace

from rlm_cli.checks.protocol import Answer, Context
from rlm_cli.results import Severity, some_of
from rlm_cli.session.untested_changes import stale_extensions


def excusing_stale_builds(context: Context, answer: Answer) -> Answer:
    is_failing = any(finding.severity is Severity.ERROR for finding in answer.findings)
    if not (stale := is_failing and stale_extensions(context.change, context.run)):
        return answer
    findings = tuple(
        replace(f, severity=Severity.WARNING) if f.severity is Severity.ERROR else f for f in answer.findings
    )
    gap = f"{some_of(stale)} is older than its sources, which may cause these failures: rebuild it and run again"
    return Answer("", findings, (gap,), answer.status, answer.tests)
