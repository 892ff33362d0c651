"""The questions that `Reach` asks of one side's files, answered from the index and from each file's units."""

import re
from collections.abc import Iterable, Mapping

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.syntax import source_lines
from rlm_cli.checks.types.units import Unit, units_of
from rlm_cli.git.snapshot import Snapshot

_STANDARD_PROTOCOL_MEMBER = re.compile(
    "read|readline|readlines|readinto|write|writelines|flush|close|aclose|seek|tell|fileno"
    "|keys|items|values|get|send|throw"
)


class Sources:
    """`aliases` are the packages that are installed under another name than their folder's."""

    def __init__(self, change: CodeChange, side: Snapshot, aliases: Mapping[str, str]) -> None:
        self.index, self._side, self._aliases = change.index(side), side, aliases
        self._units: dict[str, list[Unit] | None] = {}

    def units(self, path: str) -> list[Unit] | None:
        """Split a file into units, which are the same objects each time. None if it does not parse."""
        if path not in self._units:
            tree = self.index.tree(path)
            self._units[path] = tree and units_of(tree)
        return self._units[path]

    def dependents(self, path: str) -> frozenset[str]:
        return self.index.dependents(path, self._aliases)

    def is_named_again(self, path: str, name: str) -> bool:
        """Whether a name occurs anywhere that can see it, other than where that file defines it."""
        if self.index.texts.get(path, b"").count(name.encode()) > 1:
            return True
        return any(other != path for other in self.dependents(path).intersection(self.index.holding(name)))

    def lines_naming(self, path: str, names: Iterable[str]) -> list[int]:
        words = set(names)
        lines = enumerate(source_lines(self._side.read(path) or b""), 1)
        return [number for number, line in lines if not words.isdisjoint(re.findall(r"\w+", line))]

    def is_of_a_protocol(self, member: str) -> bool:
        """Whether a protocol asks for such a member, so that code can depend on it without naming it."""
        files = set(self.index.holding("Protocol")).intersection(self.index.holding(member))
        owners = (unit.owner for path in files for unit in self.units(path) or () if member in unit.defines)
        is_standard = bool(_STANDARD_PROTOCOL_MEMBER.fullmatch(member))
        return is_standard or any(owner and {"Protocol", ".Protocol"} & owner.header_uses for owner in owners)
