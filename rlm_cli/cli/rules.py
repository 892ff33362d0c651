"""`rlm rules`: the rules in force."""

from pathlib import Path
from typing import Annotated

import typer

from rlm_cli.cli.options import Directory


def rules(
    context: typer.Context,
    format: Annotated[str, typer.Option(metavar="F", help="text or json.")] = "text",
    directory: Directory = Path(),
) -> None:
    """List the rules in force, with level, weight and origin.

    Example: rlm rules --format json
    """
    from rich.console import Console

    from rlm_cli.analysis.code_change import CodeChange
    from rlm_cli.config.loading import configured_base, from_caller, load_settings
    from rlm_cli.errors import RlmError
    from rlm_cli.git.repository import Repository
    from rlm_cli.report.rules import render_rules
    from rlm_cli.verify.chain import verification

    repository, asked = Repository.find(context.obj / directory), from_caller({"format": format})
    try:
        change = CodeChange.between(repository, base=asked.get("base") or configured_base(repository, None))
    except RlmError:  # With no branch to compare with, the last commit's gate is the one in force.
        change = CodeChange.between(repository, base="HEAD")
    with verification(change, *load_settings(change, asked)) as run:
        print(render_rules(run.rules.rules, run.rules.inherited, format, Console().width), end="")
