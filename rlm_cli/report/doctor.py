"""This module renders what `rlm doctor` found, with a row for each thing that it looked at."""

from collections.abc import Sequence

from rich.text import Text

from rlm_cli.report.page import Page
from rlm_cli.report.text import MARKS
from rlm_cli.results import Status
from rlm_cli.service.onboarding.diagnosis import DiagnosisRow

_INDENT = 19


def render_doctor(items: Sequence[DiagnosisRow], width: int) -> Text:
    page = Page(width)
    for item in items:
        mark, style = MARKS[item.status]
        page.paragraph(item.found, _INDENT, lead=(f"{mark:6}{item.name}", style))
        page.paragraph(item.cure, _INDENT, "cyan")
    page.line()
    missing = [item.name for item in items if item.status is Status.FAILED]
    summary = f"Mend this before `rlm verify`: {', '.join(missing)}." if missing else "`rlm verify` has what it needs."
    page.paragraph(summary, 0, "bold")
    return page.text
