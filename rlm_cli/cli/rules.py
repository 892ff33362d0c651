"""`rlm rules` lists the rules in force."""

import os
from pathlib import Path

import typer

from rlm_cli.cli.options import Directory, TextOrJson


def rules(context: typer.Context, format: TextOrJson = "text", directory: Directory = Path()) -> None:
    """List the rules in force, with level, weight and origin.

    Example: rlm rules --format json
    """
    from rich.console import Console

    from rlm_cli.config.loading import from_caller
    from rlm_cli.git.repository import Repository
    from rlm_cli.report.rules import render_rules
    from rlm_cli.service.verifying import rules_in_force

    repository = Repository.find(context.obj / directory, os.environ)
    book = rules_in_force(repository, from_caller({"format": format}, os.environ))
    print(render_rules(book.rules, book.inherited, format, Console().width), end="")
