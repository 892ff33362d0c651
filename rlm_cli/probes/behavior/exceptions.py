"""Says why a call raised an exception, where, and what a handler could learn from it."""

from __future__ import annotations

import dis
import types
from collections.abc import Callable

from .messages import Origin
from .recipes import apply
from .reflection import attributes_of
from .side_messages import Blame

_RAISE = dis.opmap["RAISE_VARARGS"]
_MOST_MESSAGE = 160


def blame_for(error: BaseException) -> Blame:
    last = _trail(error)[-1]
    if last.tb_frame.f_code is apply.__code__:
        return "signature" if isinstance(error, TypeError) and "argument" in str(error) else "accident"
    return "choice" if _is_a_raise(last) else "accident"


def origin_of(error: BaseException, root: str) -> Origin | None:
    """None if it did not pass through the project."""
    own = [entry for entry in _trail(error) if entry.tb_frame.f_code.co_filename.startswith(f"{root}/")]
    if not own:
        return None
    path = own[-1].tb_frame.f_code.co_filename[len(root) + 1 :]
    return Origin(path, own[-1].tb_lineno or 0, _is_a_raise(own[-1]), message_of(error))


def message_of(error: BaseException, masked: Callable[[str], str] = str) -> str:
    """Its first argument, since its own __str__ would run the project's code."""
    return masked(next((part for part in error.args[:1] if type(part) is str), ""))[:_MOST_MESSAGE]


def carried_by(error: BaseException) -> types.SimpleNamespace:
    """The attributes that a handler can act on, such as a status. Text is left out, because it is only wording."""
    public = ((name, value) for name, value in attributes_of(error).items() if not name.startswith("_"))
    return types.SimpleNamespace(**{name: value for name, value in public if type(value) in (int, bool, float)})


def _trail(error: BaseException) -> list[types.TracebackType]:
    entries = [error.__traceback__] if error.__traceback__ else []
    while entries[-1].tb_next:
        entries.append(entries[-1].tb_next)
    return entries


def _is_a_raise(entry: types.TracebackType) -> bool:
    return entry.tb_frame.f_code.co_code[entry.tb_lasti] == _RAISE
