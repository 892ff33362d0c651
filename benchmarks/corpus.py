"""Download the projects that the benchmarks run on, and make one of the listed edits in them.

Each project is a source distribution from PyPI, unpacked under ~/.cache/rlm-corpus as a git repository with a virtual
environment. The other benchmarks do this for themselves, so this command is for trying rlm on an edit by hand.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from edit_steps import apply_step
from projects import ENV, commit_files

DATA = Path(__file__).resolve().with_name("data")
CHECKOUTS = Path.home() / ".cache/rlm-corpus"
IGNORED = ("", ".venv/", "__pycache__/", ".pytest_cache/", ".hypothesis/", "*.egg-info/", "")


def add_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, nargs="?", default=DATA, help="a folder like benchmarks/data")


def load(folder: Path = DATA) -> tuple[dict[str, Any], list[Any]]:
    """The projects by name, and the edits."""
    with (folder / "edits.jsonl").open() as edits:
        return json.loads((folder / "projects.json").read_text()), list(map(json.loads, edits))


def run(*command: str | Path, cwd: Path) -> None:
    done = subprocess.run(command, cwd=cwd, env=ENV, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"`{' '.join(map(str, command))}` failed:\n{done.stdout}{done.stderr}")


def download(name: str, version: str, folder: Path) -> None:
    """Put the files of a release into the folder."""
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        options = ("--no-deps", "--ignore-requires-python", f"--no-binary={name}")
        run(sys.executable, "-m", "pip", "download", *options, f"{name}=={version}", cwd=scratch)
        with tarfile.open(next(scratch.iterdir())) as archive:
            archive.extractall(scratch / "unpacked", filter="data")
        (top,) = (scratch / "unpacked").iterdir()
        # Without their times: two releases may give a file the same one, and git would then miss the edit.
        shutil.copytree(top, folder, copy_function=shutil.copy, dirs_exist_ok=True)


def _download_with_ignore_rules(name: str, version: str, repo: Path) -> None:
    download(name, version, repo)
    with (repo / ".gitignore").open("a") as rules:
        rules.write("\n".join(IGNORED))


def build(name: str, project: dict[str, Any]) -> Path:
    """The project's repository with nothing changed. It is downloaded and installed the first time."""
    repo = CHECKOUTS / name
    if not (repo / ".git").is_dir():
        shutil.rmtree(repo, ignore_errors=True)
        _download_with_ignore_rules(name, project["version"], repo)
        run(sys.executable, "-m", "venv", ".venv", cwd=repo)
        run(repo / ".venv/bin/python", "-m", "pip", "install", "--editable=.", *project["test_deps"], cwd=repo)
        commit_files(repo, {})
    run("git", "reset", "--hard", cwd=repo)
    run("git", "clean", "--force", "-d", cwd=repo)
    return repo


def apply(edit: dict[str, Any], project: dict[str, Any]) -> Path:
    """The project's repository with only this edit in its working tree."""
    repo = build(edit["project"], project)
    for step in edit["steps"]:
        file = repo / step["path"]
        file.write_bytes(apply_step(file.read_bytes(), step))
        # Python would take an edit of the same size in the same second for the one before it.
        shutil.rmtree(file.with_name("__pycache__"), ignore_errors=True)
    return repo


def release(name: str, project: dict[str, Any]) -> Path:
    """The project's repository with its next release in the working tree."""
    repo = build(name, project)
    run("git", "rm", "-r", ".", cwd=repo)
    run("git", "reset", cwd=repo)
    _download_with_ignore_rules(name, project["next_version"], repo)
    return repo


def main() -> None:
    projects, edits = load()
    by_id = {edit["id"]: edit for edit in edits}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a project, or an id from data/edits.jsonl")
    for name in parser.parse_args().names or projects:
        if name in projects:
            print(build(name, projects[name]))
        elif name in by_id:
            print(apply(by_id[name], projects[by_id[name]["project"]]))
        else:
            parser.error(f"{name} is not an edit in {DATA / 'edits.jsonl'}, nor one of {', '.join(projects)}")


if __name__ == "__main__":
    main()
