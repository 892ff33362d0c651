"""`rlm refactor` and `rlm fix`: their options. The work is in `repairing`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rlm_cli.cli.options import CHANGE, CHECKS, MODELS, PATCH, Directory, as_flags, taking, value

_FORMAT = value("format", "F", "text (the default), json or diff.")


@taking(*PATCH, _FORMAT, *MODELS, *CHECKS)
def refactor(
    context: typer.Context,
    request: Annotated[str, typer.Argument(metavar="REQUEST", help="What to do, in quotes.")],
    directory: Directory = Path(),
    **options: Any,
) -> None:
    """Produce a verified patch that does what was asked and keeps behavior.

    These need no model: "rename pkg.mod.old to new", "rename parameter old of pkg.mod.f to new" and
    "move pkg.mod.f to pkg.other".

    Exit codes: 0 verified, 1 none found, 2 could not start, 3 the checks or the provider could not do their part.

    Example: rlm refactor "use guard clauses in shop.cart.fee" --budget 0.25
    """
    from rlm_cli.cli.repairing import run_refactor

    raise typer.Exit(run_refactor(request, context.obj / directory, as_flags(options)))


@taking(*CHANGE, *PATCH, _FORMAT, *MODELS, *CHECKS)
def fix(context: typer.Context, directory: Directory = Path(), **options: Any) -> None:
    """Produce a verified patch that repairs the current change without undoing it.

    Exit codes: 0 verified or nothing to repair, 1 none found, 2 could not start, 3 the checks or the provider could
    not do their part.

    Example: rlm fix --staged --apply
    """
    from rlm_cli.cli.repairing import run_fix

    raise typer.Exit(run_fix(context.obj / directory, as_flags(options)))
