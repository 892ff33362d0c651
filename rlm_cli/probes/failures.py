"""Turns an exception into a message: what it said, and the project's frames that it passed through."""

from __future__ import annotations

import os
import traceback
from typing import NamedTuple

MOST_CHARACTERS = 2000
_MOST_FRAMES = 100


class ExceptionReport(NamedTuple):
    """Becomes rlm's `Failure`, which explains the fields. A frame is a path, a line and a function."""

    kind: str
    text: str
    frames: tuple[tuple[str, int, str], ...] = ()
    library: str = ""
    missing: str | None = None
    part: str = ""


def describe(error: BaseException, copy: str) -> ExceptionReport:
    try:
        text = str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        text = "(its message cannot be printed)"
    frames = traceback.walk_tb(error.__traceback__)
    places = [(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in frames]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno or 1, "<module>"))
    if len(places) > _MOST_FRAMES * 2:
        places = places[:_MOST_FRAMES] + places[-_MOST_FRAMES:]
    return ExceptionReport(
        kind=type(error).__name__,
        text=str.__str__(text)[:MOST_CHARACTERS],  # No message can hold a subclass of str.
        frames=tuple((path, line or 1, name) for file, line, name in places if (path := inside(file, copy))),
        library=str(type(error).__module__).partition(".")[0],
        missing=str(error.name) if isinstance(error, ModuleNotFoundError) and error.name else None,
    )


def describe_ending(error: BaseException, copy: str) -> ExceptionReport | None:
    """Describe what ended a program, in one line. None if it only exited, and not because it had caught something."""
    if isinstance(error, SystemExit):
        if isinstance(error.code, str):
            return ExceptionReport("", error.code)
        if not error.code or not error.__context__:
            return None
        error = error.__context__
    report = describe(error, copy)
    return report._replace(text=" ".join(report.text.split()).removeprefix(f"{report.kind}: "))


def inside(file: str, copy: str) -> str | None:
    """The file's path relative to the copy, if it is in the copy."""
    if os.path.isabs(file) and not file.startswith(copy + os.sep):
        file = os.path.realpath(file)
    return file[len(copy) + 1 :] if file.startswith(copy + os.sep) else None
