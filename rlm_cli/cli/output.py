"""Results go to stdout, remarks go to stderr, and the outcome is the exit code."""

import os
import sys
from collections.abc import Callable
from enum import IntEnum
from typing import TYPE_CHECKING, Any, TextIO

from rlm_cli.config import read
from rlm_cli.errors import RlmError
from rlm_cli.report.escaping import for_log, plain

if TYPE_CHECKING:
    from rich.text import Text


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    CANNOT_START = 2
    INCONCLUSIVE = 3
    INTERRUPTED = 130


def check_format(format: str, choices: tuple[str, ...]) -> None:
    try:
        read.one_of(choices, format)
    except ValueError as error:
        raise RlmError(f"--format cannot be {format!r}", str(error)) from None


def is_styled(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def is_interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())


def show(render: Callable[[int], "Text"], to: TextIO | None = None) -> None:
    """Print what `render` makes for the stream's width, with styles only if the stream is a terminal."""
    from rich.console import Console

    stream: Any = to or sys.stdout
    console = Console(file=stream)
    text = render(console.width)
    safe = for_log(text.plain)
    if not is_styled(stream) or safe != text.plain:
        write(safe, stream)
        return
    with console.capture() as captured:
        console.print(text, soft_wrap=True, end="")
    write(captured.get(), stream)


def write(result: str | bytes, to: TextIO | None = None) -> None:
    stream: Any = to or sys.stdout
    try:
        stream.buffer.write(result) if isinstance(result, bytes) else stream.write(result)
        stream.flush()
    except BrokenPipeError:  # The reader has seen enough, and the exit code must still be the verdict's.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def remark(message: str) -> None:
    write(for_log(f"rlm: {plain(message)}\n"), sys.stderr)
