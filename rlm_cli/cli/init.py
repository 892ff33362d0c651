"""`rlm init` adds rlm's config, hook and workflow to a repository."""

import os
from pathlib import Path
from typing import Annotated

import typer

from rlm_cli.cli.options import Directory
from rlm_cli.cli.output import ExitCode, is_interactive, remark, write
from rlm_cli.errors import RlmError
from rlm_cli.report.escaping import plain


def init(
    context: typer.Context,
    config: Annotated[bool, typer.Option("--config", help="Add [tool.rlm] to pyproject.toml, or rlm.toml.")] = False,
    hook: Annotated[bool, typer.Option("--hook", help="Verify each commit, through pre-commit or git.")] = False,
    workflow: Annotated[bool, typer.Option("--workflow", help="Add a GitHub workflow.")] = False,
    directory: Directory = Path(),
) -> None:
    """Add a config, a commit hook or a GitHub workflow, and keep what is there.

    With no options it asks. With no terminal either, it adds the config and the hook.

    Exit codes: 0 added or there already, 2 something could not be added.

    Example: rlm init --hook --workflow
    """
    from rlm_cli.git.repository import Repository
    from rlm_cli.service.onboarding.config import add_config
    from rlm_cli.service.onboarding.git_hook import add_hook
    from rlm_cli.service.onboarding.workflow import add_workflow

    folder = context.obj / directory
    repository, chosen = Repository.find(folder, os.environ), (config, hook, workflow)
    is_complete = True
    for add, is_chosen in zip(
        (add_config, add_hook, add_workflow), chosen if any(chosen) else _ask_what_to_add(), strict=True
    ):
        try:
            for line in add(repository, folder.resolve()) if is_chosen else ():
                write(plain(line) + "\n")
        except RlmError as error:
            remark(str(error))
            is_complete = False
    raise typer.Exit(ExitCode.OK if is_complete else ExitCode.CANNOT_START)


def _ask_what_to_add() -> list[bool]:
    defaults = {"Add a config?": True, "Verify each commit?": True, "Add a GitHub workflow?": False}
    if not is_interactive():
        return list(defaults.values())
    return [typer.confirm(question, default) for question, default in defaults.items()]
