"""This module renders the report for GitHub Actions: text for the log, then commands that annotate the code."""

from collections import Counter

from rlm_cli.report import wording
from rlm_cli.report.escaping import plain_lines, shortened, without_commands
from rlm_cli.report.text import render_plain_text
from rlm_cli.report.truncation import by_importance, left_out
from rlm_cli.results import Finding, Severity, Verdict, VerificationResult

_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.NOTE: "notice"}
# GitHub drops a step's further annotations without a word.
_MOST_OF_A_LEVEL = 10
_LONGEST_MESSAGE = 4000
_IN_MESSAGES = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTIES = _IN_MESSAGES | str.maketrans({":": "%3A", ",": "%2C"})


def render_github(result: VerificationResult) -> str:
    findings, commands = result.findings, []
    used: Counter[str] = Counter()
    reasons = [wording.why_undecided(condition) for condition in wording.undecided(result)]
    if result.verdict is Verdict.INCONCLUSIVE:
        commands.append(annotation("error", "\n".join([wording.headline(result), *reasons]), title="rlm inconclusive"))
        used["error"] += 1
    elif reasons:
        commands.append(annotation("warning", "\n".join(reasons), title="rlm could not check everything"))
        used["warning"] += 1
    used["notice"] += 1  # One is kept for the remarks below.
    kept = []
    for position in by_importance(findings):
        level = _LEVELS[findings[position].severity]
        used[level] += 1
        if used[level] <= _MOST_OF_A_LEVEL:
            kept.append(position)
    commands += [_finding(findings[position]) for position in sorted(kept)]
    if remarks := "\n".join(filter(None, [left_out(findings, kept, "Not annotated"), *wording.notices(result)])):
        commands.append(annotation("notice", remarks, title="rlm"))
    return render_plain_text(result) + "".join(commands)


def annotation(level: str, message: str, **properties: str) -> str:
    listed = ",".join(f"{name}={_safe(value).translate(_IN_PROPERTIES)}" for name, value in properties.items())
    return f"::{level} {listed}::{shortened(_safe(message), _LONGEST_MESSAGE).translate(_IN_MESSAGES)}\n"


def _safe(text: str) -> str:
    return without_commands(plain_lines(text))


def _finding(finding: Finding) -> str:
    place = {"file": finding.place.path, "line": str(finding.place.line)} if finding.place else {}
    title = f"rlm {wording.label(finding)}"
    return annotation(_LEVELS[finding.severity], wording.evidence(finding), **place, title=title)
