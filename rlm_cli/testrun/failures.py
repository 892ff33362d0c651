"""An exception in the project's code, as the probes report it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rlm_cli.analysis.renames import respell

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
    def from_probe(cls, record: Mapping[str, Any], root: Path) -> "Failure":
        example = [[*record["at"], "<doctest>"]] if "at" in record else []
        return cls(
            record["kind"],
            record["text"].replace(f"{root}/", "").replace(str(root), "."),
            tuple(TracebackFrame(*frame) for frame in example + record["frames"]),
            record.get("library", ""),
            record.get("missing"),
            _INCIDENTAL.sub("", record.get("part", "").replace(str(root), "")),
        )

    @property
    def summary(self) -> str:
        """One line."""
        first = next(iter(self.text.strip().splitlines()), "")
        is_plain = not self.kind or self.kind == "DocTestFailure" or first.startswith("assert ")
        said = first if is_plain else f"{self.kind}: {first}".removesuffix(": ")
        return f"[{self.part}] {said}" if self.part else said

    def signature(self, renamed: Mapping[str, str]) -> str:
        """What makes two failures the same one. `renamed` brings the base's words up to date."""
        return respell(_INCIDENTAL.sub("", self.summary), renamed)


def frames_in(printed: str, root: Path) -> list[TracebackFrame]:
    """The project's frames in a printed traceback, in the order printed."""
    found = _FRAME.findall(printed)
    return [
        TracebackFrame(file[len(f"{root}/") :], int(line), name)
        for file, line, name in found
        if file.startswith(f"{root}/")
    ]
