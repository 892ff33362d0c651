"""Every command starts by opening the repository and choosing the change to work on."""

from collections.abc import Mapping
from pathlib import Path

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.config.loading import configured_base
from rlm_cli.config.settings import is_ci
from rlm_cli.errors import RlmError
from rlm_cli.git.repository import Repository
from rlm_cli.repair.apply import undo_unfinished_apply
from rlm_cli.service.listener import SILENT, Listener


def open_repository(folder: Path, environment: Mapping[str, str], listener: Listener = SILENT) -> Repository:
    """Find the repository, and roll back an interrupted `--apply`. All later work on it uses this environment."""
    repository = Repository.find(folder, environment)
    if notice := undo_unfinished_apply(repository):
        listener.tell(notice)
    return repository


def branch_change(repository: Repository, base: str | None, head: str | None = None) -> CodeChange:
    """Take the change from `base`, or else the configured or default branch, to `head` or else the working tree."""
    change = CodeChange.between(repository, base=base or configured_base(repository, head), head=head)
    if not change.files and not base and is_ci(repository.environment):
        raise RlmError(
            f"There is no change from {change.base.label} to {change.head.label}, and in CI that would pass unchecked",
            "Name the commit to compare with, such as --base HEAD^.",
        )
    return change
