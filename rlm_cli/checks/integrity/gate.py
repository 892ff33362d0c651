"""Reports a change that loosens rlm's own config or rules."""

from rlm_cli.analysis.syntax import source_lines
from rlm_cli.checks.integrity.grading import severity_in
from rlm_cli.checks.protocol import Context
from rlm_cli.results import Finding, Place


def loosened_gate(context: Context) -> list[Finding]:
    settings = context.settings
    config = settings.rule_sources.config or (settings.base_rule_sources and settings.base_rule_sources.config) or ""
    found = [(config, f"The config {what}") for what in settings.loosened]
    for rule, how in context.rules.loosened():
        path = rule.file if rule.file in context.change.by_old_path else config
        found.append((path, f"The change {how} the assertion {rule.id}"))
    return [
        Finding(
            check="integrity",
            code="check-silenced",
            severity=severity_in(context),
            message=f"{what}. That counts once it is merged, or with --config-from head",
            place=_first_change(context, path),
        )
        for path, what in found
    ]


def _first_change(context: Context, path: str) -> Place:
    change = context.change
    if path not in change.by_new_path:
        return Place(path, 1)
    first = next((hunk.new.start for hunk in change.lines(path).hunks), 1)
    return change.place(path, max(1, min(first, len(source_lines(change.head.read(path) or b"")))))
