"""One renderer for each format. Findings never render themselves."""

from rlm_cli.keys import redacted
from rlm_cli.results import VerificationResult

FILE_WIDTH = 100


def render(result: VerificationResult, format: str) -> str:
    """The report as it goes into a file or a pipe."""
    if format == "json":
        from rlm_cli.report.json import as_text, result_as_json

        return as_text(result_as_json(result))
    if format == "tests":
        from rlm_cli.report.witness_tests import render_tests

        return render_tests(result)
    from rlm_cli.report.text import render_text

    return redacted(render_text(result, FILE_WIDTH).plain)
