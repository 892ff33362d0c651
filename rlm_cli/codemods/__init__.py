"""Makes renames and moves without a model. The modules that do the work are loaded on first use.

`request` reads the user's words as one of the `operations`, and `planning` finds its target and calls one of the
`*_renames` or `*_moves` modules. Those ask `names` what each identifier means, and put their edits in a `Draft`. What
they cannot decide they list there, and what is unsafe they refuse.
"""

from typing import TYPE_CHECKING

from rlm_cli.codemods.operations import Operation, Rewrite, Undecided
from rlm_cli.codemods.request import parse_request

if TYPE_CHECKING:
    from rlm_cli.analysis.code_change import CodeChange
    from rlm_cli.session.run import Run

__all__ = ["Operation", "Rewrite", "Undecided", "finish_renames", "parse_request", "rewrite"]


def rewrite(operation: Operation, change: "CodeChange", run: "Run") -> Rewrite:
    """Carry out an operation on the change's new version. Raises RlmError if that cannot be done safely."""
    from rlm_cli.codemods.planning import carry_out

    return carry_out(operation, change, run)


def finish_renames(change: "CodeChange", run: "Run") -> Rewrite | None:
    """Bring along the code that still uses a name which the change renamed or moved. None if there is none."""
    from rlm_cli.codemods.unfinished_renames import finish

    return finish(change, run)
