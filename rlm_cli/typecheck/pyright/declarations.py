"""An old name, kept until its user calls `default_checker`."""

from collections.abc import Sequence

from rlm_cli.git.snapshot import Snapshot
from rlm_cli.session.run import Run
from rlm_cli.typecheck.protocol import Position
from rlm_cli.typecheck.pyright.driver import Pyright


def declarations(run: Run, side: Snapshot, names: Sequence[Position]) -> list[list[Position]]:
    return Pyright(run).declarations(side, names)
