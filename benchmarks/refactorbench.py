"""Run `rlm refactor` on the tasks of microsoft/RefactorBench, and judge each patch by that benchmark's own test.

Give it a clone of RefactorBench, and the projects to run. A task is solved if its judge passes on the patch. With
--dry-run that is the unverified preview, which takes seconds. Otherwise rlm must have verified it, which needs an
interpreter for each project with its test requirements. A run goes on from where the last one with these results ended.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
import time
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from projects import ENV, commit_files
from results_log import ResultsLog

LEAST_SOLVED_AND_VERIFIED = 0.6
_PAIR = re.compile(r"""['"]\.\./(tests/(\w+)_refactor/[^'"]+)['"]: *['"]\.\./(problems/[^'"]+)['"]""")


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    return subprocess.run(["git", *arguments], cwd=folder, input=stdin, capture_output=True, check=True).stdout


def tasks_of(clone: Path, wording: str, project: str) -> dict[str, tuple[str, bytes]]:
    """Each task's request and judge, by its id. Only the project's own files are read."""
    pairs = _PAIR.findall(git(clone, "show", f"HEAD:scripts/{wording}_mapping.py").decode())
    return {
        f"{project}/{Path(problem).name.removesuffix('.txt').removesuffix('-task')}": (
            git(clone, "show", f"HEAD:{problem}").decode().strip(),
            git(clone, "show", f"HEAD:{judge}"),
        )
        for judge, owner, problem in sorted(pairs)
        if owner == project
    }


def checkout(clone: Path, project: str, home: Path) -> Path:
    """The project as a repository of its own, with nothing changed."""
    repo = home / project
    if not (repo / ".git").is_dir():
        repo.mkdir(parents=True, exist_ok=True)
        archive = git(clone, "archive", f"HEAD:repositories/{project}_refactor")
        subprocess.run(["tar", "x"], cwd=repo, input=archive, check=True)
        commit_files(repo, {})
    git(repo, "reset", "--hard")
    git(repo, "clean", "--force", "-d")
    return repo


def judged(repo: Path, patch: str, judge: bytes) -> list[str]:
    """The judge's complaints about a patch. It reads the project from a folder just below its top."""
    git(repo, "apply", stdin=patch.encode())
    with tempfile.TemporaryDirectory(dir=repo) as folder:
        Path(folder, "judge.py").write_bytes(judge)
        done = subprocess.run([sys.executable, "-m", "unittest", "judge"], cwd=folder, capture_output=True, text=True)
    complaints = re.findall(r"^\w*Error: .*", done.stderr, re.MULTILINE)
    return [line[:300] for line in complaints or [done.stderr]] if done.returncode else []


def run_task(repo: Path, request: str, judge: bytes, options: list[str]) -> dict[str, Any]:
    started = time.monotonic()
    command = [sys.executable, "-m", "rlm_cli", "refactor", request, "--format=json", *options]
    with tempfile.TemporaryDirectory() as folder:  # One of requests's tests fails on what an earlier task left there.
        done = subprocess.run(command, cwd=repo, env=ENV | {"TMPDIR": folder}, capture_output=True, text=True)
    report = json.loads(done.stdout) if done.stdout.startswith("{") else {}
    patch = report.get("patch") or report.get("preview") or (report.get("closest_attempt") or {}).get("patch")
    complaints = judged(repo, patch, judge) if patch else []
    return {
        "outcome": report.get("outcome", "refused"),
        "read_as": report.get("read_as", []),
        "message": report.get("message") or done.stderr.strip()[-500:],
        "problems": (report.get("closest_attempt") or {}).get("problems", []),
        "has_patch": bool(patch),
        "is_solved": bool(patch) and not complaints,
        "complaints": complaints,
        "model_calls": report.get("model_calls", 0),
        "seconds": round(time.monotonic() - started, 1),
    }


def summarise(rows: dict[str, dict[str, Any]], is_dry: bool) -> bool:
    print("\n| Project | Tasks | With a patch | Solved | Solved and verified | Verified, but the judge fails it |")
    print("|---" * 6 + "|")
    for name in (*dict.fromkeys(id.partition("/")[0] for id in rows), "all"):
        own = [row for id, row in rows.items() if name in (id.partition("/")[0], "all")]
        verified = [row["is_solved"] for row in own if row["outcome"] == "verified"]
        cells = [len(own), sum(row["has_patch"] for row in own), sum(row["is_solved"] for row in own)]
        cells += ["not run"] * 2 if is_dry else [sum(verified), verified.count(False)]
        print(f"| {name} | {' | '.join(map(str, cells))} |")
    verified = [row["is_solved"] for row in rows.values() if row["outcome"] == "verified"]
    return is_dry or (all(verified) and len(verified) >= LEAST_SOLVED_AND_VERIFIED * len(rows))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="a clone of RefactorBench, which may be bare")
    parser.add_argument("projects", nargs="+", metavar="PROJECT", help="such as flask")
    parser.add_argument("--results", type=Path, required=True, help="a file to add each result to")
    parser.add_argument("--wording", choices=("base", "lazy", "descriptive"), default="base")
    parser.add_argument("--dry-run", action="store_true", help="judge the preview, and verify nothing")
    parser.add_argument("--only", action="append", metavar="GLOB", help="ids to run, such as 'flask/rename-*'")
    home_help = "where the checkouts go. A project's interpreter is envs/PROJECT/bin/python there, if that exists"
    parser.add_argument("--home", type=Path, default=Path.home() / ".cache/rlm-refactorbench", help=home_help)
    parser.add_argument("--options", default="--budget=0", help="further options for rlm, such as a model's")
    args = parser.parse_args()
    log, rows = ResultsLog(args.results, [args.wording, args.dry_run, args.options]), {}
    for project in args.projects:
        python = args.home / "envs" / project / "bin/python"
        options = [*["--dry-run"] * args.dry_run, *[f"--python={python}"] * python.exists(), *shlex.split(args.options)]
        for id, (request, judge) in tasks_of(args.clone, args.wording, project).items():
            if any(fnmatch(id, glob) for glob in args.only or "*"):
                if id not in log.rows:
                    log.add(id, run_task(checkout(args.clone, project, args.home), request, judge, options))
                row = rows[id] = log.rows[id]
                state = "solved" if row["is_solved"] else "unsolved" if row["has_patch"] else "no patch"
                print(f"{id:62}{state:10}{row['outcome']:14}{row['seconds']:6.1f} s", flush=True)
        checkout(args.clone, project, args.home)
    return 0 if rows and summarise(rows, args.dry_run) else 1


if __name__ == "__main__":
    sys.exit(main())
