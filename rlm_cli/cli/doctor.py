"""`rlm doctor` shows what rlm finds here, and what is missing."""

import os
from pathlib import Path
from typing import Any

import typer

from rlm_cli.cli.options import Directory, flags_of, taking
from rlm_cli.cli.output import ExitCode, show


@taking(*flags_of("base", "python"))
def doctor(context: typer.Context, directory: Directory = Path(), **flags: Any) -> None:
    """Show the base, interpreter, pytest, pyright, sandbox and model that rlm finds, and how to get what is missing.

    It calls no model and uses no network.

    Exit codes: 0 verify has what it needs, 1 it does not, 2 could not start.

    Example: rlm doctor --python .venv
    """
    from rlm_cli.config.loading import from_caller
    from rlm_cli.git.repository import Repository
    from rlm_cli.report.doctor import render_doctor
    from rlm_cli.results import Status
    from rlm_cli.service.onboarding.diagnosis import diagnose

    asked = from_caller(flags, os.environ)
    rows = list(diagnose(Repository.find(context.obj / directory, os.environ), asked))
    show(lambda width: render_doctor(rows, width))
    raise typer.Exit(ExitCode.FAILED if any(row.status is Status.FAILED for row in rows) else ExitCode.OK)
