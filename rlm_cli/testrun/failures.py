"""Describes a failure in the project's code, and tells whether two failures are the same one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rlm_cli.analysis.renames import respell
from rlm_cli.probes.failures import ExceptionReport

_FRAME = re.compile(r'File "([^"\n]+)", line (\d+),? in (\S+)')
# What differs between two runs of one failure: addresses, temporary names, ids, times and line numbers.
_INCIDENTAL = re.compile(
    r"0x[0-9a-fA-F]+|\b[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b|\btmp\w{6,}|\bid='?\d+|\d+:\d\d:\d\d[.\d]*"
    r"|\bline \d+|(?<=\.py):\d+|\d{9,}[.\d]*|(?<=\.\.\.)[0-9a-f]{2,}(?=>)"
)


class TracebackFrame(NamedTuple):
    path: str
    line: int
    function: str


@dataclass(frozen=True)
class Failure:
    kind: str
    text: str
    # The project's frames, outermost first.
    frames: tuple[TracebackFrame, ...] = ()
    # The top-level package that defines the exception's class.
    library: str = ""
    # The module that a ModuleNotFoundError did not find.
    missing: str | None = None
    # The subtest that failed.
    part: str = ""

    @classmethod
    def from_probe(cls, report: ExceptionReport, root: Path) -> "Failure":
        text = report.text.replace(f"{root}/", "").replace(str(root), ".")
        frames = tuple(TracebackFrame(*frame) for frame in report.frames)
        part = _INCIDENTAL.sub("", report.part.replace(str(root), ""))
        return cls(report.kind, text, frames, report.library, report.missing, part)

    @property
    def summary(self) -> str:
        """The failure in one line."""
        first = next(iter(self.text.strip().splitlines()), "")
        is_plain = not self.kind or self.kind == "DocTestFailure" or first.startswith("assert ")
        said = first if is_plain else f"{self.kind}: {first}".removesuffix(": ")
        return f"[{self.part}] {said}" if self.part else said

    def signature(self, renamed: Mapping[str, str]) -> str:
        """The summary without what varies by chance. `renamed` brings the base's words up to date."""
        return respell(_INCIDENTAL.sub("", self.summary), renamed)


def frames_in(printed: str, root: Path) -> tuple[TracebackFrame, ...]:
    """Find the project's frames in a printed traceback, in the order printed."""
    own = (found for found in _FRAME.findall(printed) if found[0].startswith(f"{root}/"))
    return tuple(TracebackFrame(file.removeprefix(f"{root}/"), int(line), name) for file, line, name in own)
