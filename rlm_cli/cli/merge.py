"""`rlm merge`: one verdict from the reports of shards."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rlm_cli.cli.options import Directory, as_flags, taking
from rlm_cli.cli.verify import REPORTS


@taking(*REPORTS)
def merge(
    context: typer.Context,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="The JSON report of each shard.")],
    directory: Directory = Path(),
    **options: Any,
) -> None:
    """Join the JSON reports of `rlm verify --shard I/N` into one verdict.

    It cannot pass if a shard is missing or from another change. It needs no repository.

    Exit codes: 0 passed, 1 failed, 2 could not start, 3 inconclusive.

    Example: rlm merge shard-*.json --report junit=rlm.xml
    """
    from rlm_cli.cli.reports import EXIT_CODES, print_report, report_targets, write_reports
    from rlm_cli.config.loading import from_caller
    from rlm_cli.report.json_reader import read_report
    from rlm_cli.verify.merging import merge_results

    folder, asked = context.obj / directory, from_caller(as_flags(options))
    result = merge_results({name: read_report(folder / name) for name in files})
    targets = report_targets(folder, {"report": asked.get("report", ())})
    print_report(result, asked.get("format", "text"))
    write_reports(result, targets)
    raise typer.Exit(EXIT_CODES[result.verdict])
