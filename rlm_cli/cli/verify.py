"""`rlm verify`: its options. The work is in `run`, which loads only when the command is called."""

from pathlib import Path
from typing import Any

import typer

from rlm_cli.cli.options import CHANGE, CHECKS, MODELS, PATCH, Directory, as_flags, switch, taking, value, values

REPORTS = (
    value("format", "F", "text (the default), json, markdown, sarif, junit or github."),
    values("report", "F=PATH", "Also write that format to a file. Repeatable."),
)


@taking(
    *CHANGE,
    *CHECKS,
    value("shard", "I/N", "Run the Ith of N shares of the tests. `rlm merge` joins the reports."),
    *REPORTS,
    value("emit-tests", "PATH", "Write the witnesses as a pytest file."),
    switch("fix", "On failure, go on as `rlm fix`, with the options below."),
    *PATCH,
    *MODELS,
)
def verify(context: typer.Context, directory: Directory = Path(), **options: Any) -> None:
    """Report what a change broke, and only that.

    With no options, the change runs from the merge base with the default branch to the working tree.

    Exit codes: 0 passed, 1 failed, 2 could not start, 3 inconclusive.

    Example: rlm verify --base origin/main -- tests/unit
    """
    from rlm_cli.cli.run import run_verify
    from rlm_cli.cli.selection import open_repository
    from rlm_cli.errors import RlmError

    if not options["fix"] and (stray := next((o.name for o in (*PATCH, *MODELS) if options[o.name]), None)):
        raise RlmError(f"--{stray.replace('_', '-')} is for repairs", "Add --fix, or leave it out.")
    raise typer.Exit(run_verify(open_repository(context.obj / directory), as_flags(options)))
