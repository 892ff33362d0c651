"""`rlm merge` joins the reports of shards into one verdict."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rlm_cli.cli.options import Directory, flags_of, taking


@taking(*flags_of("format", "report"))
def merge(
    context: typer.Context,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="The JSON report of each shard.")],
    directory: Directory = Path(),
    **flags: Any,
) -> None:
    """Join the JSON reports of `rlm verify --shard I/N` into one verdict.

    It cannot pass if a shard is missing or from another change. It needs no repository.

    Exit codes: 0 passed, 1 failed, 2 could not start, 3 inconclusive.

    Example: rlm merge shard-*.json --report junit=rlm.xml
    """
    from rlm_cli.cli.invocation import Invocation
    from rlm_cli.cli.reports import EXIT_CODES, print_report, report_files, write_reports
    from rlm_cli.report.json_reader import read_report
    from rlm_cli.verify.shard_merging import merge_results

    call = Invocation(context.obj / directory, flags)
    result = merge_results({name: read_report(call.folder / name) for name in files})
    outputs = report_files(call.folder, {"report": call.asked.get("report", ())})
    print_report(result, call.asked.get("format", "text"))
    write_reports(result, outputs)
    raise typer.Exit(EXIT_CODES[result.verdict])
