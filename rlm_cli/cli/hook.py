"""`rlm hook`: `verify` for git, pre-commit and Claude Code. The work loads only when a command is called."""

import sys
from pathlib import Path
from typing import Any

import typer

from rlm_cli.cli.options import CHECKS, Directory, as_flags, taking, value

GIT_HOOKS = ("pre-commit", "pre-push")

hook = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@hook.callback()
def _hook(context: typer.Context, directory: Directory = Path()) -> None:
    """Verify as a hook of git, pre-commit or Claude Code.

    Example: rlm hook pre-commit --skip behavior
    """
    context.obj /= directory


@hook.command("pre-commit")
@taking(*CHECKS)
def pre_commit(context: typer.Context, directory: Directory = Path(), **options: Any) -> None:
    """Verify what is being committed, or what `pre-commit run` was asked about.

    Exit codes: 0 passed, 1 failed, 2 could not start, 3 inconclusive. All but 0 stop the commit.

    Example: rlm hook pre-commit -- tests/unit
    """
    from rlm_cli.cli.git_hooks import run_pre_commit

    raise typer.Exit(run_pre_commit(context.obj / directory, as_flags(options)))


@hook.command("pre-push")
@taking(*CHECKS)
def pre_push(context: typer.Context, directory: Directory = Path(), **options: Any) -> None:
    """Verify the commits that are being pushed, as git lists them on stdin or pre-commit in its variables.

    With no such list, verify the commits of the current branch that its upstream lacks.

    Exit codes: 0 passed, 1 failed, 2 could not start, 3 inconclusive. All but 0 stop the push.

    Example: rlm hook pre-push --strict
    """
    from rlm_cli.cli.git_hooks import run_pre_push

    # A script may hand on git's own arguments, the remote's name and address, which are not for pytest.
    options["pytest_args"] = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    raise typer.Exit(run_pre_push(context.obj / directory, as_flags(options)))


@hook.command()
@taking(value("base", "REF", "Start from the merge base of REF and the head."), *CHECKS)
def claude(context: typer.Context, directory: Directory = Path(), **options: Any) -> None:
    """As Claude Code's Stop hook, send the agent back to what it broke, weakened or silenced.

    It reads the event on stdin and answers on stdout. Its own errors never block: it does not exit with 2.

    Example: rlm hook claude --timeout 120
    """
    from rlm_cli.cli.stop_hook import run_stop_hook

    folder = context.obj / directory
    run_stop_hook(None if folder == Path() else folder, as_flags(options))
