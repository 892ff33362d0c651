"""A run of `rlm hook pre-commit` or `rlm hook pre-push`: choose the change, then go on as `rlm verify`."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlm_cli.agents import pre_commit
from rlm_cli.agents.push import Push, push_of_current_branch, pushes_in
from rlm_cli.cli.output import remark
from rlm_cli.cli.run import run_verify
from rlm_cli.cli.selection import choose_change, open_repository
from rlm_cli.config.loading import from_caller
from rlm_cli.errors import RlmError
from rlm_cli.git.repository import Repository


def run_pre_commit(folder: Path, flags: Mapping[str, Any]) -> int:
    repository = open_repository(folder)
    if refs := pre_commit.named_range():
        return run_verify(repository, {**flags, "base": refs[0], "head": refs[1]})
    if not pre_commit.is_run_by_hand():
        return run_verify(repository, {**flags, "staged": True})
    # pre-commit does not tell a hook about --all-files. Without that flag it sets the unstaged edits aside.
    if pre_commit.has_only_staged_edits(repository):
        remark("Verifying the staged change. `rlm verify` takes the whole branch.")
        return run_verify(repository, {**flags, "staged": True})
    remark("Verifying the whole branch, up to the working tree.")
    base = from_caller(flags).get("base")
    try:
        change = choose_change(repository, flags, base)
    except RlmError as error:
        if base or "--base" not in error.cure:
            raise
        cure = "Give pre-commit --from-ref and --to-ref, both fetched, or leave this hook out with SKIP=rlm-verify."
        raise RlmError(error.cause, cure) from error
    return run_verify(repository, flags, change)


def run_pre_push(folder: Path, flags: Mapping[str, Any]) -> int:
    repository, codes, seen = open_repository(folder), set(), set()
    for push in _pushes(repository):
        if (change := push.change(repository)) is None:
            remark(f"Nothing to verify for {push.name}: it gets no commit that is not published already.")
        elif (sides := (change.base, change.head, change.incoming)) not in seen:
            seen.add(sides)
            remark(f"Verifying the push to {push.name}.")
            codes.add(run_verify(repository, flags, change))
    return 1 if 1 in codes else max(codes, default=0)


def _pushes(repository: Repository) -> list[Push]:
    if pre_commit.is_running():
        return [pre_commit.push()]
    listing = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read()
    if pushes := pushes_in(os.fsdecode(listing)):
        return pushes
    # git lists none if all is up to date, but a hook runner may also keep the list to itself.
    remark(
        "No refs came on stdin, so the current branch is taken to be what is pushed. If a hook runner started rlm, "
        "have it pass stdin on (in lefthook, with `use_stdin: true`)."
    )
    return [push_of_current_branch(repository)]
