"""`rlm doctor`: what was detected, and what is missing."""

from pathlib import Path
from typing import Any

import typer

from rlm_cli.cli.options import PYTHON, Directory, as_flags, taking, value


@taking(value("base", "REF", "The branch to compare with."), PYTHON)
def doctor(context: typer.Context, directory: Directory = Path(), **options: Any) -> None:
    """Show the base, interpreter, pytest, pyright, sandbox and model that rlm finds, and how to get what is missing.

    It calls no model and uses no network.

    Exit codes: 0 verify has what it needs, 1 it does not, 2 could not start.

    Example: rlm doctor --python .venv
    """
    from rlm_cli.cli.output import show
    from rlm_cli.config.loading import from_caller
    from rlm_cli.report.doctor import render_doctor
    from rlm_cli.results import Status
    from rlm_cli.service.onboarding.diagnosis import diagnose

    items = list(diagnose(context.obj / directory, from_caller(as_flags(options))))
    show(lambda width: render_doctor(items, width))
    raise typer.Exit(int(any(item.status is Status.FAILED for item in items)))
