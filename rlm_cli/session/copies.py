"""A scratch copy of one side, ready to run."""

import os
from dataclasses import dataclass
from pathlib import Path

from rlm_cli.process.children import child_environment
from rlm_cli.session.checkout import Checkout
from rlm_cli.session.layout import Installation, Layout
from rlm_cli.session.overlay import Overlay


@dataclass(frozen=True)
class Copy:
    checkout: Checkout
    overlay: Overlay
    layout: Layout
    installation: Installation
    # The project's folder, relative to the repository.
    project: str

    @property
    def root(self) -> Path:
        return self.checkout.path

    @property
    def cwd(self) -> Path:
        """The project's folder. At the base it may not exist yet."""
        return self.root / self.project if (self.root / self.project).is_dir() else self.root

    def environment(self) -> dict[str, str]:
        env = child_environment()
        env.setdefault("PYTHONHASHSEED", "0")
        commands = [str(self.overlay.python.parent), *env.get("PATH", os.defpath).split(os.pathsep)]
        env |= {
            "PATH": os.pathsep.join(commands),
            "VIRTUAL_ENV": str(self.overlay.folder),
            "PWD": str(self.cwd),
        }
        if search := env.get("PYTHONPATH"):
            env["PYTHONPATH"] = os.pathsep.join(map(self._search_entry, search.split(os.pathsep)))
        return env

    def translate(self, location: str | Path) -> str:
        """The copy's counterpart of a place in the checkout. Anything else stays as it is."""
        inside = self.installation.in_repository(location)
        return str(location) if inside is None else str(self.root / inside)

    def _search_entry(self, entry: str) -> str:
        absolute = os.path.abspath(self.checkout.side.repository.root / self.project / entry)
        return self.translate(absolute) if absolute in self.layout.hidden else absolute
