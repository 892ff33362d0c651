"""What a run or a server holds on this machine and must give back: folders, copies and child processes."""

import contextlib
import itertools
from pathlib import Path

from rlm_cli.process.children import Children
from rlm_cli.scratch import Scratch
from rlm_cli.session.kept_copies import Slots
from rlm_cli.session.project import Project


class Resources:
    """Each run has its own, and so has each server of a session. That is why stopping a run stops no server."""

    def __init__(self, project: Project, timeout: float | None = None) -> None:
        self._scratch = Scratch(project.repository.root, project.environment)
        self._numbers = itertools.count()
        self.scratch = self._scratch.path
        self.children = Children(self.scratch, timeout, project.environment)
        self.kept_copies = Slots(project.repository.root, project.environment)
        # Whatever is entered here is left on closing, once the children have been killed.
        self.lasting = contextlib.ExitStack()

    def new_folder(self) -> Path:
        """Make an empty folder in the scratch folder."""
        folder = self.scratch / f"{next(self._numbers):03}"
        folder.mkdir()
        return folder

    def close(self) -> None:
        self.children.close()
        try:
            self.lasting.close()
        finally:
            self.kept_copies.close()
            self._scratch.remove()
