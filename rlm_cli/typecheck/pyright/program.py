"""Old names, kept until their users call `default_checker`."""

from rlm_cli.typecheck.protocol import Position
from rlm_cli.typecheck.pyright.installation import checker_command, typeshed

__all__ = ["Position", "checker_command", "typeshed"]
