"""An exception as plain data: what it said, and the project's frames that it passed through."""

from __future__ import annotations

import os
import traceback
from typing import Any

_MOST_CHARACTERS = 2000
_MOST_FRAMES = 100


def describe(error: BaseException, copy: str) -> dict[str, Any]:
    try:
        text = str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        text = "(its message cannot be printed)"
    places = [
        (frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno or 1, "<module>"))
    if len(places) > _MOST_FRAMES * 2:
        places = places[:_MOST_FRAMES] + places[-_MOST_FRAMES:]
    frames = [[path, line or 1, name] for file, line, name in places if (path := inside(file, copy))]
    return {
        "kind": type(error).__name__,
        "library": str(type(error).__module__).partition(".")[0],
        "text": text[:_MOST_CHARACTERS],
        "frames": frames,
        "missing": error.name if isinstance(error, ModuleNotFoundError) else None,
    }


def inside(file: str, copy: str) -> str | None:
    """The file's path relative to the copy, if it is in the copy."""
    for candidate in (file, os.path.realpath(file)) if os.path.isabs(file) else ():
        if candidate.startswith(copy + os.sep):
            return candidate[len(copy) + 1 :]
    return None
