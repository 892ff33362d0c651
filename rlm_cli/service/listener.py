"""A front end passes a listener to a service call, to hear how the work is going."""

import contextlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rlm_cli.repair.outcome import SearchStep
    from rlm_cli.verify.chain import Observer


@dataclass(frozen=True, kw_only=True)
class Listener:
    """Each callback does nothing by default, and may be called from any thread."""

    # Gets a sentence for the user.
    tell: Callable[[str], None] = lambda _: None
    # Is entered while the user's change is verified. The observer that it gives hears of each condition.
    verifying: Callable[[], AbstractContextManager["Observer"]] = lambda: contextlib.nullcontext(lambda *_: None)
    # Gets the root of a repair's search tree each time that the tree grows.
    searching: Callable[["SearchStep"], None] = lambda _: None


SILENT = Listener()
