"""`rlm cache` shows or clears what rlm keeps in order to be quick."""

import os
from pathlib import Path
from typing import Annotated

import typer

from rlm_cli.cli.options import Directory
from rlm_cli.cli.output import write
from rlm_cli.errors import RlmError
from rlm_cli.report.escaping import plain


def cache(
    context: typer.Context,
    action: Annotated[str, typer.Argument(metavar="[show|clear]", show_default=False)] = "show",
    clear: Annotated[bool, typer.Option("--clear", help="The same as `rlm cache clear`.")] = False,
    directory: Directory = Path(),
) -> None:
    """Show or clear the cache. History, saved patches and examples are not part of it.

    Example: rlm cache clear
    """
    from rlm_cli.git.repository import Repository
    from rlm_cli.session import cache, kept_copies

    if action not in ("show", "clear"):
        raise RlmError(f"rlm cache cannot {action!r}", "Run `rlm cache` to show it, or `rlm cache clear`.")
    try:
        checkout = Repository.find(context.obj / directory, os.environ).root
    except RlmError:
        checkout = None
    results, copies = cache.Cache(True, os.environ), kept_copies.Slots(checkout, os.environ)
    is_clearing = clear or action == "clear"
    for name, part, most in (("Results", results, cache.MOST_BYTES), ("Copies", copies, kept_copies.MOST_BYTES)):
        if is_clearing:
            part.clear()
        sizes = part.sizes()
        size = f"{len(sizes):,} kept, {sum(sizes) / 2**20:,.1f} of at most {most // 2**20:,} MB"
        write(f"{name + ':':9}{size}, in {plain(str(part.folder))}\n")
    if is_clearing and results.sizes():
        raise RlmError(f"Not all of {results.folder} could be removed", "Make it writable, or remove it yourself.")
