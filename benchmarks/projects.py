"""Makes small projects to measure on."""

import os
import subprocess
from pathlib import Path

ENV = {name: value for name, value in os.environ.items() if name not in ("CI", "VIRTUAL_ENV")}


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def commit_files(repo: Path, files: dict[str, str]) -> None:
    """Make a repository of those, and of what else the folder holds."""
    write_files(repo, files)
    git = ["git", "-c", "user.name=rlm", "-c", "user.email=rlm@example.invalid"]
    for command in (["init", "--initial-branch=main"], ["add", "--all"], ["commit", "--message=The base"]):
        subprocess.run([*git, *command], cwd=repo, check=True, capture_output=True)
