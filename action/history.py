"""The checkout's history, fetched only as far as it is needed."""

import os
import re
import subprocess
from pathlib import Path

from rlm_cli.errors import RlmError

_DEEPENINGS = ("--deepen=1", "--deepen=50", "--deepen=1000", "--unshallow")
FETCH_ALL = "Give actions/checkout `fetch-depth: 0`"


def git(*args: str) -> str | None:
    """None if it fails."""
    done = _run(*args)
    return None if done.returncode else done.stdout.strip()


def local(ref: str) -> str | None:
    return git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


def parents(commit: str) -> list[str]:
    """From the object itself, since at the edge of a shallow clone git shows none."""
    header = (git("cat-file", "commit", commit) or "").partition("\n\n")[0]
    return re.findall(r"^parent (\w+)$", header, re.MULTILINE)


def obtain(ref: str) -> str | None:
    """The commit, from origin if it is not here. None if neither has it."""
    if relative := re.fullmatch(r"(.+?)([~^][~^\d]*)", ref):
        start = obtain(relative[1])
        return start and _ancestor(start, relative[2])
    return local(ref) or local(f"origin/{ref}") or fetch(ref.removeprefix("origin/"))


def fetch(ref: str) -> str | None:
    if git("check-ref-format", "--allow-onelevel", ref) is None:  # As a refspec, it could move a branch.
        return None
    # A depth would make a whole clone shallow.
    depth = ["--depth=1"] if _edge() else []
    return None if _fetch(depth, [ref]).returncode else local("FETCH_HEAD")


def merge_base(commit: str) -> str | None:
    """With HEAD. A common ancestor is the nearest only once no commit between the two has lost its parents."""
    for deepening in _DEEPENINGS:
        between = (git("rev-list", f"{commit}...HEAD") or "").split()
        if not (cut_off := [edge for edge in _edge().intersection(between) if parents(edge)]):
            break
        _deepen(deepening, cut_off)
    return git("merge-base", commit, "HEAD")


def fetch_contents(base: str) -> None:
    """A partial clone downloads a file's old content when git first reads it, which rlm never lets git do."""
    git("diff", "--shortstat", base, "HEAD")


def _ancestor(start: str, steps: str) -> str | None:
    for deepening in _DEEPENINGS:
        if local(start + steps) or not _edge():
            break
        _deepen(deepening, list(_edge()))
    return local(start + steps)


def _edge() -> set[str]:
    """The commits at which a shallow clone ends."""
    path = Path(git("rev-parse", "--git-path", "shallow") or "")
    return set(path.read_text().split()) if path.is_file() else set()


def _deepen(option: str, commits: list[str]) -> None:
    if (done := _fetch([option], commits)).returncode:
        said = done.stderr.strip().partition("\n")[0]
        raise RlmError(f"The checkout is shallow, and more history cannot be fetched ({said})", f"{FETCH_ALL}.")


def _fetch(options: list[str], refs: list[str]) -> subprocess.CompletedProcess[str]:
    return _run("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", *options, "--", "origin", *refs)


def _run(*args: str) -> subprocess.CompletedProcess[str]:
    env = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
    return subprocess.run(["git", *args], env=env, capture_output=True, text=True, errors="replace")
