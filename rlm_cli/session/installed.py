"""Reads the distributions that are installed in the project's environment."""

import csv
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlparse

from packaging.utils import canonicalize_name

if TYPE_CHECKING:
    from importlib.metadata import PathDistribution

IMPORTABLE_SUFFIXES = (".py", ".so", ".pyd")


@dataclass(frozen=True)
class Distribution:
    """An installed distribution, read lazily from its .dist-info or .egg-info folder."""

    folder: Path

    @cached_property
    def name(self) -> str:
        return canonicalize_name(self.folder.stem.partition("-")[0])

    @cached_property
    def version(self) -> str:
        found = re.search(r"^Version: *(\S+)", self._read("METADATA") or self._read("PKG-INFO"), re.MULTILINE)
        return found[1] if found else self._metadata.version or ""

    @cached_property
    def requires(self) -> list[str]:
        return self._metadata.requires or []

    @cached_property
    def entry_points(self) -> set[tuple[str, str, str]]:
        if not self._read("entry_points.txt"):
            return set()
        return {(point.group, point.name, point.value.replace(" ", "")) for point in self._metadata.entry_points}

    @cached_property
    def source(self) -> Path | None:
        """The local folder that it was installed from, editable or not."""
        try:
            url = urlparse(json.loads(self._read("direct_url.json"))["url"])
        except (ValueError, KeyError, TypeError):
            return None
        return Path(unquote(url.path)).resolve() if url.scheme == "file" else None

    @cached_property
    def files(self) -> list[str]:
        """The files that it put in the site folder, relative to that folder."""
        names = (row[0] for row in csv.reader(self._read("RECORD").splitlines()) if row)
        return [name for name in names if not name.startswith(("..", "/")) and "__pycache__" not in name]

    @cached_property
    def modules(self) -> frozenset[str]:
        """The dotted names of its modules and of every package above them."""
        names: set[str] = set()
        for file in self.files:
            if file.endswith(IMPORTABLE_SUFFIXES):
                parts = file.partition(".")[0].split("/")
                names.update(".".join(parts[: end + 1]) for end in range(len(parts)))
        return frozenset(names.union(self._read("top_level.txt").split()))

    @property
    def _metadata(self) -> "PathDistribution":
        from importlib.metadata import PathDistribution

        return PathDistribution(self.folder)

    def _read(self, name: str) -> str:
        try:
            return (self.folder / name).read_text(encoding="utf-8", errors="replace")
        except OSError:
            return ""


def installed_distributions(search_path: Iterable[Path]) -> dict[str, Distribution]:
    found: dict[str, Distribution] = {}
    for entry in search_path:
        for folder in (*entry.glob("*.dist-info"), *entry.glob("*.egg-info")):
            distribution = Distribution(folder)
            found.setdefault(distribution.name, distribution)
    return found
