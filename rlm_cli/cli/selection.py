"""Choosing the change that the flags ask for."""

import contextlib
import dataclasses
import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlm_cli import limits
from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.cli.output import remark
from rlm_cli.config.loading import configured_base
from rlm_cli.errors import RlmError
from rlm_cli.git.repository import Repository
from rlm_cli.repair.apply import undo_unfinished_apply


def open_repository(folder: Path) -> Repository:
    """Mended first, in case an earlier run was killed while it applied a patch."""
    repository = Repository.find(folder)
    if notice := undo_unfinished_apply(repository):
        remark(notice)
    return repository


def choose_change(repository: Repository, flags: Mapping[str, Any], asked_base: str | None) -> CodeChange:
    """`asked_base` may come from a variable, which unlike the flag does not apply to --staged or --diff."""
    base, head, staged, diff = (flags.get(name) for name in ("base", "head", "staged", "diff"))
    if diff is not None:
        if staged or head:
            raise RlmError("--diff is the whole change", "Leave out --staged and --head.")
        change = CodeChange.patched(repository, _read_patch(repository.here, diff), base)
        return dataclasses.replace(change, selection=shlex.join(["--diff", diff, *(["--base", base] if base else [])]))
    if staged:
        return CodeChange.between(repository, base=base, head=head, staged=True)
    change = CodeChange.between(repository, base=asked_base or configured_base(repository, head), head=head)
    if not change.files and not asked_base and os.environ.get("CI", "").lower() in ("true", "1"):
        raise RlmError(
            f"There is no change from {change.base.label} to {change.head.label}, and in CI that would pass unchecked",
            "Name the commit to compare with, such as --base HEAD^.",
        )
    return change


def _read_patch(folder: Path, name: str) -> bytes:
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if name == "-" else (folder / name).open("rb") as file:
            return file.read(limits.PATCH_BYTES + 1)
    except OSError as error:
        raise RlmError(
            f"Cannot read the patch {name}: {error.strerror}", "Give --diff a file, or - for stdin."
        ) from error
