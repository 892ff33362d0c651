"""Projects to measure on: made from given files, or loaded from a corpus."""

import importlib.util
import os
import subprocess
from pathlib import Path
from typing import Any

ENV = {name: value for name, value in os.environ.items() if name not in ("CI", "VIRTUAL_ENV")}


def load_corpus(folder: Path) -> tuple[Any, dict[str, Any], list[Any]]:
    """Its script tools/corpus.py as a module, and the projects and edits of projects.json and edits.jsonl."""
    corpus = (folder if (folder / "edits.jsonl").exists() else folder / "corpus").resolve()
    spec = importlib.util.spec_from_file_location("corpus_tool", corpus.parent / "tools/corpus.py")
    assert spec and spec.loader
    tool = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(tool)
    return tool, *tool.load(corpus)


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
