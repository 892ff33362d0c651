"""`rlm refactor` and `rlm fix` produce patches. This module declares the commands, and `repairing` runs them."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from rlm_cli.cli.options import CHANGE, CHECKS, MODELS, PATCH, Directory, flag, taking
from rlm_cli.cli.output import check_format
from rlm_cli.errors import RlmError

# This is not the `format` setting, whose choices are those of `verify`.
_FORMAT = flag("format", "F", "text (the default), json or diff.")
_FORMATS = ("text", "json", "diff")


@taking(*PATCH, _FORMAT, *MODELS, *CHECKS)
def refactor(
    context: typer.Context,
    request: Annotated[str, typer.Argument(metavar="REQUEST", help="What to do, in quotes.")],
    directory: Directory = Path(),
    **flags: Any,
) -> None:
    """Produce a verified patch that does what was asked and keeps behavior.

    These need no model: "rename pkg.mod.old to new", "rename parameter old of pkg.mod.f to new" and
    "move pkg.mod.f to pkg.other".

    Exit codes: 0 verified, 1 none found, 2 could not start, 3 the checks or the provider could not do their part.

    Example: rlm refactor "use guard clauses in shop.cart.fee" --budget 0.25
    """
    from rlm_cli.cli.invocation import invoked
    from rlm_cli.cli.repairing import run_refactor

    check_format((format := flags.pop("format")) or "text", _FORMATS)
    if stray := "--" not in sys.argv and flags["pytest_args"]:
        cause = f"The request ends at {request!r}, before {stray[0]!r}"
        raise RlmError(cause, "Put it in quotes, and pytest's arguments after --.")
    with invoked(context.obj / directory, flags) as call:
        ending = run_refactor(call, request, format)
    raise typer.Exit(ending.code)


@taking(*CHANGE, *PATCH, _FORMAT, *MODELS, *CHECKS)
def fix(context: typer.Context, directory: Directory = Path(), **flags: Any) -> None:
    """Produce a verified patch that repairs the current change without undoing it.

    Exit codes: 0 verified or nothing to repair, 1 none found, 2 could not start, 3 the checks or the provider could
    not do their part.

    Example: rlm fix --staged --apply
    """
    from rlm_cli.cli.invocation import invoked
    from rlm_cli.cli.repairing import run_fix

    check_format((format := flags.pop("format")) or "text", _FORMATS)
    with invoked(context.obj / directory, flags) as call:
        ending = run_fix(call, call.change(), format)
    raise typer.Exit(ending.code)
