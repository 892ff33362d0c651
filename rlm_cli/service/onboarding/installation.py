"""Where this rlm is, where it came from, and how to tell a script that runs it."""

import contextlib
import json
import os
import re
import shutil
import sysconfig
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

from rlm_cli.errors import RlmError
from rlm_cli.git.repository import Repository

RUNS_RLM = re.compile(r"""^[^#\n]*\brlm(_cli)?["']?( -C \S+)? (hook pre-commit|verify)\b""", re.MULTILINE)
_ON_GITHUB = re.compile(r"(?:^|[/@])github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$")


def own_command() -> Path | None:
    found = shutil.which("rlm", path=sysconfig.get_path("scripts")) or shutil.which("rlm")
    return Path(os.path.abspath(found)) if found else None


def own_action() -> str | None:
    """`OWNER/NAME@COMMIT`, if rlm was installed from GitHub or from a clone of it."""
    with contextlib.suppress(metadata.PackageNotFoundError, ValueError, KeyError, RlmError):
        record = json.loads(metadata.distribution("rlm-cli").read_text("direct_url.json") or "")
        url, commit = record["url"], record.get("vcs_info", {}).get("commit_id")
        if "dir_info" in record:
            url, commit = _origin_of(Path(unquote(urlsplit(url).path)))
        if commit and (found := _ON_GITHUB.search(url)):
            return f"{found[1]}@{commit}"
    return None


def _origin_of(folder: Path) -> tuple[str, str | None]:
    """The address, and the last commit of this clone that is there too."""
    clone = Repository.find(folder)
    if clone.root != folder.resolve():
        return "", None
    return clone.text("config", "remote.origin.url"), clone.attempt("merge-base", "HEAD", "refs/remotes/origin/HEAD")
