"""Time the commit hook, with a resident process, on a project's last commits in their order.

Each commit is staged on its parent, and the project's own checker and tests are timed just before rlm. All caches start
empty, and are warmed by the commit before the first. The checkouts are those of history.py, and are only read.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import residents
from corpus import DATA, run
from history import RLM_SECONDS, Clone, Project, locate, read_lines
from timing import timed


class Row(NamedTuple):
    ratio: float
    seconds: float
    ran_every_test: bool
    verdict: str


def last_commits(checkout: Path, number: int) -> list[str]:
    """List the latest run of that many commits, oldest first, that has none which is held out for other benchmarks."""
    held_out = tuple(commit["commit"] for commit in read_lines(DATA / "history.jsonl") if commit.get("held_out"))
    listed = subprocess.run(["git", "rev-list", "--first-parent", "HEAD"], cwd=checkout, capture_output=True, text=True)
    found: list[str] = []
    for commit in listed.stdout.split():
        found = [] if commit.startswith(held_out) else [commit, *found]
        if len(found) == number:
            return found
    sys.exit(f"{checkout} has no {number} consecutive commits to use.")


def measure(name: str, project: Project, args: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    checkout, python = locate(name, args)
    clone = Clone(project, checkout, python, repo := scratch / name)
    command = [sys.executable, "-m", "rlm_cli", "hook", "pre-commit", "--no-daemon" if args.cold else "--daemon"]
    command += [f"--python={python}", "--", *project.test_arguments]
    variables = {"PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}", "RLM_FORMAT": "json"}
    baseline = 0.0
    try:
        for number, commit in enumerate(last_commits(checkout, args.commits + 1)):
            if not number or (number - 1) % args.baseline_every == 0:
                clone.check_out({"commit": commit})
                baseline = sum(clone.baseline({}).values())
            clone.check_out({"commit": commit})
            run("git", "reset", "--soft", "HEAD^", cwd=repo)
            done = timed([command], repo / project.folder, RLM_SECONDS, RLM_CACHE_DIR=scratch / "cache", **variables)
            residents.wait_until_idle(repo)
            report = json.loads(done.output or "{}")
            tests, verdict = report.get("tests", {"run": 0, "collected": 0}), report.get("verdict", "no report")
            ran = f"{tests['run']:5} of {tests['collected']:5} tests"
            slowest = sorted(report.get("conditions", []), key=lambda condition: -condition["seconds"])[:3]
            times = ", ".join(f"{condition['id']} {condition['seconds']:.1f}" for condition in slowest)
            print(
                f"{name} {commit[:10]} {verdict:12} {ran} {done.seconds:6.1f} s of {baseline:6.1f}: {times}", flush=True
            )
            if number:
                yield Row(baseline / done.seconds, done.seconds, 0 < tests["collected"] <= tests["run"], verdict)
    finally:
        residents.stop(repo)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="+", metavar="NAME", help="projects of data/history.toml")
    add("--checkouts", type=Path, metavar="FOLDER", help="holds each checkout as NAME, its environment as envs/NAME")
    add("--checkout", nargs=3, action="append", default=[], metavar=("NAME", "FOLDER", "PYTHON"), help="or name one")
    add("--commits", type=int, default=30, metavar="N")
    add("--baseline-every", type=int, default=1, metavar="N", help="time the baseline only on every Nth commit")
    add("--cold", action="store_true", help="use no resident process")
    args, projects = parser.parse_args(), tomllib.loads((DATA / "history.toml").read_text())
    with tempfile.TemporaryDirectory() as scratch:
        rows = {
            name: list(measure(name, Project(**projects.get(name, {})), args, Path(scratch))) for name in args.names
        }
    print(f"\n| On {os.cpu_count()} cores | Ratio | Median | Slowest | Ran every test | Did not pass |\n|{'---|' * 6}")
    for name, own in (*rows.items(), ("All", [row for part in rows.values() for row in part])):
        ratio, seconds = statistics.geometric_mean(row.ratio for row in own), [row.seconds for row in own]
        whole, failed = sum(row.ran_every_test for row in own), sum(row.verdict != "passed" for row in own)
        times = f"{statistics.median(seconds):.1f} s | {max(seconds):.1f} s"
        print(f"| {name} | {ratio:.1f} | {times} | {whole} of {len(own)} | {failed} |")


if __name__ == "__main__":
    main()
