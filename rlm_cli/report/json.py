"""The JSON report."""

import json

from rlm_cli.results import Finding, VerificationResult

SCHEMA = 1


def render_json(result: VerificationResult) -> str:
    change = result.change
    report = {
        "schema": SCHEMA,
        "verdict": result.verdict,
        "change": {"base": change.base_commit, "files": change.files},
        "conditions": [
            {
                "id": condition.constraint.id,
                "phase": condition.constraint.phase,
                "check": condition.constraint.check,
                "description": condition.constraint.description,
                "status": condition.status,
                "detail": condition.detail,
            }
            for condition in result.conditions
        ],
        "findings": [_finding(finding) for finding in result.findings],
        "tests": {
            "collected": result.tests.collected,
            "run": result.tests.run,
            "failing_at_base": result.tests.failing_at_base,
        },
        "notices": result.notices,
    }
    return json.dumps(report, indent=2) + "\n"


def _finding(finding: Finding) -> dict[str, object]:
    place, origin = finding.place, finding.origin
    always = {
        "check": finding.check,
        "code": finding.code,
        "severity": finding.severity,
        "path": place and place.path,
        "line": place and place.line,
        "message": finding.message,
    }
    sometimes = {
        "test": finding.test,
        "symbol": finding.symbol,
        "source": place and place.source,
        "origin": origin and {"path": origin.path, "line": origin.line},
        "reproduce": finding.reproduce,
        "accepted": finding.accepted,
    }
    return always | {key: value for key, value in sometimes.items() if value}
