"""`rlm history`: past runs of `rlm refactor` and `rlm fix`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rlm_cli.cli.options import Directory

_LISTED = 50


def history(
    context: typer.Context,
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="A run's number, or `last`.")] = None,
    patch: Annotated[bool, typer.Option("--patch", help="Print its verified patch.")] = False,
    closest: Annotated[
        bool, typer.Option("--closest", help="Print its closest attempt, which is not verified.")
    ] = False,
    format: Annotated[str, typer.Option(metavar="F", help="text or json.")] = "text",
    directory: Directory = Path(),
) -> None:
    """List this repository's runs of refactor and fix, or show one run's tree or patch.

    Example: rlm history last --patch | git apply
    """
    from rlm_cli.cli.output import check_format, remark, show, write
    from rlm_cli.errors import RlmError
    from rlm_cli.git.repository import Repository
    from rlm_cli.repair.history import History
    from rlm_cli.report.json import SCHEMA, as_text
    from rlm_cli.report.repair_json import record_as_json
    from rlm_cli.report.repair_text import render_patch, render_record, render_runs

    check_format(format, ("text", "json"))
    past = History(Repository.find(context.obj / directory).common_dir, remark)
    if run is None and not (patch or closest):
        if format == "json":
            write(as_text({"schema": SCHEMA, "runs": [record_as_json(record) for record in past.runs()]}))
        else:
            show(lambda width: render_runs(past.runs(_LISTED), width))
        return
    is_number = bool(run and run.isascii() and run.isdecimal() and len(run) < 18)
    records = past.runs(1, int(run) if run and is_number else None) if is_number or run in (None, "last") else []
    if not records:
        raise RlmError(f"This repository has no run {run or 'yet'}", "`rlm history` lists its runs.")
    (record,) = records
    if not (patch or closest):
        write(as_text(record_as_json(record))) if format == "json" else show(lambda width: render_record(record, width))
        return
    if not (text := record.closest_patch if closest else record.patch):
        other = "--patch" if record.patch else "--closest" if record.closest_patch else ""
        cause = f"Run {record.id} has no {'closest attempt' if closest else 'verified patch'}"
        raise RlmError(cause, f"Its outcome is {record.outcome}." + f" Use {other}." * bool(other))
    text = f"NOT VERIFIED: this attempt did not pass.\n\n{text}" if closest else text
    show(lambda _: render_patch(text)) if sys.stdout.isatty() else write(text.encode())
