"""Renames and moves, made without a model. What does the work is loaded on first use."""

from typing import TYPE_CHECKING

from rlm_cli.codemods.outcome import Rewrite, Undecided
from rlm_cli.codemods.request import Request, parse_request

if TYPE_CHECKING:
    from rlm_cli.analysis.code_change import CodeChange
    from rlm_cli.session.run import Run

__all__ = ["Request", "Rewrite", "Undecided", "finish_renames", "parse_request", "rewrite"]


def rewrite(request: Request, change: "CodeChange", workspace: "Run") -> Rewrite:
    """The head with the request carried out. Raises RlmError if that cannot be done safely."""
    from rlm_cli.codemods.planning import carry_out

    return carry_out(request, change, workspace)


def finish_renames(change: "CodeChange", workspace: "Run") -> Rewrite | None:
    """The head with what still uses an old name brought along. None if nothing does."""
    from rlm_cli.codemods.unfinished_renames import finish

    return finish(change, workspace)
