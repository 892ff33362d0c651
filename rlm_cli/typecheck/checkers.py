"""Chooses the type checker. No other module outside a checker's own package may import that package."""

from rlm_cli.session.run import Run
from rlm_cli.typecheck.protocol import InteractiveChecker
from rlm_cli.typecheck.pyright.driver import Pyright


def default_checker(run: Run) -> InteractiveChecker:
    """Give the checker that comes with rlm. Nothing is started until it is asked a question."""
    return Pyright(run)
