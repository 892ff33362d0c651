"""What the pre-commit framework was asked to do, as far as a hook can tell."""

import os

from rlm_cli.agents.push import Push
from rlm_cli.git import snapshot
from rlm_cli.git.repository import Repository


def is_running() -> bool:
    return bool(os.environ.get("PRE_COMMIT"))


def is_run_by_hand() -> bool:
    """git names the index to every hook of a commit."""
    return is_running() and "GIT_INDEX_FILE" not in os.environ


def named_range() -> tuple[str, str] | None:
    start, end = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF")
    return (start, end) if start and end and is_run_by_hand() else None


def has_only_staged_edits(repository: Repository) -> bool:
    is_staged = snapshot.of_index(repository) != snapshot.of_commit(repository, repository.commit("HEAD"), "HEAD")
    unstaged = ("diff", "--name-only", "--no-ext-diff", "--ignore-submodules", "--diff-filter=a")
    return is_staged and not repository.run(*unstaged, GIT_INDEX_FILE=repository.copy_index())


def push() -> Push:
    """There is no range when the push holds a root commit, and no branch either when this is run by hand."""
    source = os.environ.get("PRE_COMMIT_TO_REF") or os.environ.get("PRE_COMMIT_LOCAL_BRANCH") or "HEAD"
    return Push(source, os.environ.get("PRE_COMMIT_REMOTE_BRANCH", ""), os.environ.get("PRE_COMMIT_FROM_REF"))
