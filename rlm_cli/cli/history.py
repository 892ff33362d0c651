"""`rlm history` shows past runs of `rlm refactor` and `rlm fix`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rlm_cli.cli.options import Directory, TextOrJson
from rlm_cli.cli.output import check_format, remark, show, write
from rlm_cli.errors import RlmError

if TYPE_CHECKING:
    from rlm_cli.repair.history import History
    from rlm_cli.repair.outcome import Record

_LISTED = 50


def history(
    context: typer.Context,
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="A run's number, or `last`.")] = None,
    patch: Annotated[bool, typer.Option("--patch", help="Print its verified patch.")] = False,
    closest: Annotated[
        bool, typer.Option("--closest", help="Print its closest attempt, which is not verified.")
    ] = False,
    format: TextOrJson = "text",
    directory: Directory = Path(),
) -> None:
    """List this repository's runs of refactor and fix, or show one run's tree or patch.

    Example: rlm history last --patch | git apply
    """
    from rlm_cli.cli.repairing import print_patch
    from rlm_cli.git.repository import Repository
    from rlm_cli.repair.history import History
    from rlm_cli.report.json import SCHEMA, as_text
    from rlm_cli.report.repair import record_as_json, render_record, render_runs

    check_format(format, ("text", "json"))
    past = History(Repository.find(context.obj / directory, os.environ), remark)
    if patch or closest:
        print_patch(_patch_of(_find(past, run), closest).encode())
    elif run is not None and format == "json":
        write(as_text(record_as_json(_find(past, run))))
    elif run is not None:
        show(lambda width: render_record(_find(past, run), width))
    elif format == "json":
        write(as_text({"schema": SCHEMA, "runs": [record_as_json(record) for record in past.runs()]}))
    else:
        show(lambda width: render_runs(past.runs(_LISTED), width))


def _find(past: "History", run: str | None) -> "Record":
    if run is None or run == "last":
        records = past.runs(1)
    else:  # SQLite takes no number of more than 18 digits.
        records = past.runs(1, int(run)) if run.isascii() and run.isdecimal() and len(run) < 18 else []
    if not records:
        raise RlmError(f"This repository has no run {run or 'yet'}", "`rlm history` lists its runs.")
    return records[0]


def _patch_of(record: "Record", closest: bool) -> str:
    if text := record.closest_patch if closest else record.patch:
        return f"NOT VERIFIED: this attempt did not pass.\n\n{text}" if closest else text
    hint = " Use --patch." if record.patch else " Use --closest." if record.closest_patch else ""
    cause = f"Run {record.id} has no {'closest attempt' if closest else 'verified patch'}"
    raise RlmError(cause, f"Its outcome is {record.outcome}.{hint}")
