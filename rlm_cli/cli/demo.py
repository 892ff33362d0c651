"""`rlm demo`: a real verification of a sample repository."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import typer

from rlm_cli.cli.options import Directory

# Each patch, what it is about, and the exit code that it must give.
_STEPS = (
    ("hurried.patch", "A hurried change renames a parameter, misses a caller and moves a boundary.", 1),
    ("careful.patch", "The same rename, done with care.", 0),
)


def demo(directory: Directory = Path()) -> None:
    """Build a sample repository in a temporary folder and verify two changes to it.

    Example: rlm demo
    """
    from rlm_cli.change.git import run_git
    from rlm_cli.scratch import Scratch
    from rlm_cli.workspace.children import child_environment

    scratch = Scratch()
    repository, fixture = scratch.path / "shop", _fixture()
    shutil.copytree(fixture / "project", repository, ignore=shutil.ignore_patterns("__pycache__"))
    # The user's own settings, for git or for pytest, must not change how the sample turns out.
    env = {name: value for name, value in child_environment().items() if name != "PYTEST_ADDOPTS"}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    identity = {f"GIT_{role}_{part}": "rlm" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    for command in (("init",), ("add", "--all"), ("commit", "--message", "A small shop")):
        run_git(repository, *command, env=env | identity)
    for patch, story, expected in _STEPS:
        print(f"{story}\n\n$ rlm verify", flush=True)
        run_git(repository, "reset", "--hard", env=env)
        run_git(repository, "apply", str(fixture / patch), env=env)
        command = [sys.executable, "-m", "rlm_cli", "verify"]
        code = subprocess.run(command, cwd=repository, env=env | {"RLM_PYTHON": sys.executable}).returncode
        print(f"\n(exit code {code})\n", flush=True)
        if code != expected:
            raise typer.Exit(3)


def _fixture() -> Path:
    """In a wheel the fixture is inside the package; in a checkout it is beside it."""
    package = Path(__file__).parent.parent
    return next(path for path in (package / "_fixtures/demo", package.parent / "fixtures/demo") if path.is_dir())
