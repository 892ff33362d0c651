"""Describes what a global name refers to, in terms that hold across renames and moves."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum, auto

from rlm_cli.analysis.symbols import Symbol


class Origin(Enum):
    SYMBOL = auto()
    MODULE = auto()
    # Imported from outside the repository.
    EXTERNAL = auto()
    BUILTIN = auto()
    # Bound in several ways, or perhaps by `import *`, or not at all.
    UNSETTLED = auto()


@dataclass(frozen=True)
class Meaning:
    """What a name refers to. Two are equal if they refer to the same thing, even on different sides of a change."""

    origin: Origin
    key: Hashable
    symbol: Symbol | None = field(default=None, compare=False)
    # The dotted name of a module, of something external, or of a builtin.
    name: str = field(default="", compare=False)
    # Bound once, and never by a function or from another module.
    is_stable: bool = field(default=True, compare=False)
    # False if it is bound only under an `if`, a `try` or a loop, so that reading it may fail.
    is_certain: bool = field(default=True, compare=False)

    @property
    def own_class(self) -> Symbol | None:
        """The repository's class that it refers to, if any."""
        return self.symbol if self.symbol and self.symbol.is_class else None

    @property
    def own_variable(self) -> Symbol | None:
        """The repository's variable that it refers to, if any."""
        return self.symbol if self.symbol and self.symbol.is_variable else None
