"""What a run is asked to do, and to which tree."""

import dataclasses
from dataclasses import dataclass
from typing import Literal

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.config.settings import Values
from rlm_cli.errors import RlmError
from rlm_cli.git import snapshot
from rlm_cli.git.repository import Repository
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.results import VerificationResult

Command = Literal["refactor", "fix"]


@dataclass(frozen=True)
class Task:
    command: Command
    request: str
    # The user's own. For a refactor it is empty: both sides are the working tree.
    change: CodeChange
    # The caller's flags and variables.
    asked: Values
    # What `verify` says of the change, once that is known.
    baseline: VerificationResult | None = None

    @classmethod
    def refactor(cls, request: str, repository: Repository, asked: Values) -> "Task":
        if not request.strip():
            raise RlmError("The request is empty", 'Say what to do, such as "rename pkg.mod.old to new".')
        change = CodeChange.empty(snapshot.of_working_tree(repository), is_working_tree=True)
        return cls("refactor", request.strip(), change, asked)

    @classmethod
    def fix(cls, change: CodeChange, asked: Values, baseline: VerificationResult | None = None) -> "Task":
        return cls("fix", f"repair the change from {change.base.label} to {change.head.label}", change, asked, baseline)

    @property
    def is_fix(self) -> bool:
        return self.command == "fix"

    @property
    def start(self) -> Snapshot:
        return self.change.head

    def with_patch(self, files: Snapshot) -> CodeChange:
        """The user's change and a patch together: what `verify` would be given after it was applied."""
        head = dataclasses.replace(files, label="the patched tree")
        return dataclasses.replace(self.change, head=head, is_working_tree=False)

    def patch_alone(self, files: Snapshot) -> CodeChange:
        return self.change.once(("patch", files.tree), lambda: self.with_patch(files).against(self.start))
