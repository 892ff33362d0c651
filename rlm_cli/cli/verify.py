"""`rlm verify` reports what a change broke. This module declares the command, and `verifying` runs it."""

from pathlib import Path
from typing import Any

import typer

from rlm_cli.cli.options import CHANGE, CHECKS, MODELS, PATCH, VERIFY_OUTPUT, Directory, flag, taking
from rlm_cli.errors import RlmError

_FIX = flag("fix", "", "On failure, go on as `rlm fix`, with the options below.")


@taking(*CHANGE, *CHECKS, *VERIFY_OUTPUT, _FIX, *PATCH, *MODELS)
def verify(context: typer.Context, directory: Directory = Path(), **flags: Any) -> None:
    """Report what a change broke, and only that.

    With no options, the change runs from the merge base with the default branch to the working tree.

    Exit codes: 0 passed, 1 failed, 2 could not start, 3 inconclusive.

    Example: rlm verify --base origin/main -- tests/unit
    """
    from rlm_cli.cli.invocation import invoked
    from rlm_cli.cli.verifying import run_verify

    if not flags["fix"] and (stray := next((f.name for f in (*PATCH, *MODELS) if flags[f.name]), None)):
        raise RlmError(f"--{stray.replace('_', '-')} is for repairs", "Add --fix, or leave it out.")
    with invoked(context.obj / directory, flags) as call:
        code = run_verify(call, call.change())
    raise typer.Exit(code)
