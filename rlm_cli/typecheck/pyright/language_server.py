"""An old name, kept until the tests use `ServerConnection`."""

from rlm_cli.typecheck.pyright.connection import ServerConnection as Connection

__all__ = ["Connection"]
