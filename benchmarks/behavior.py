"""Run `rlm verify --refactor --only behavior` on every edit of a corpus, and set what it finds against the goals."""

import argparse
import ast
import json
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import corpus
from projects import ENV

# Kind of edit, the result that is counted, and the least share of the edits inside functions that should have it.
GOALS = (("harmless", "proved", 0.8), ("caught", "differs", 0.7), ("survivor", "differs", 0.35))
RESULTS = ("differs", "unchecked", "agreed", "proved")


@dataclass(frozen=True)
class Row:
    kind: str
    is_inside_a_function: bool
    # The worst among the change's entries.
    result: str
    seconds: float


def is_inside_a_function(repo: Path, step: dict[str, Any]) -> bool:
    nodes = ast.walk(ast.parse((repo / step["path"]).read_bytes()))
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    return any(node.lineno <= step["line"] <= (node.end_lineno or 0) for node in functions)


def verify(repo: Path, pytest_args: list[str]) -> tuple[str, str, float]:
    command = [sys.executable, "-m", "rlm_cli", "verify", "--refactor", "--only=behavior", "--format=json"]
    started = time.monotonic()
    done = subprocess.run([*command, "--", *pytest_args], cwd=repo, env=ENV, stdout=subprocess.PIPE)
    seconds, report = time.monotonic() - started, json.loads(done.stdout)
    if not report["behavior"]:
        return "unchecked", report["conditions"][-1]["detail"], seconds
    worst = min(report["behavior"], key=lambda entry: RESULTS.index(entry["result"]))
    said = (
        "{call:.90}: {before:.50} -> {after:.50}".format(**worst["witness"]) if "witness" in worst else worst["detail"]
    )
    return worst["result"], said, seconds


def summarise(rows: list[Row]) -> bool:
    print(f"\n| Edits | Count | {' | '.join(RESULTS)} | Goal |\n|{'---|' * 7}")
    is_met = not any(row.kind == "harmless" and row.result == "differs" for row in rows)
    for kind, wanted, least in GOALS:
        for is_inside in (True, False):
            results = [row.result for row in rows if (row.kind, row.is_inside_a_function) == (kind, is_inside)]
            if results:
                share = results.count(wanted) / len(results)
                goal = f"{share:.0%} {wanted}, of at least {least:.0%}" if is_inside else ""
                counts = " | ".join(str(results.count(result)) for result in RESULTS)
                print(f"| {kind}, {'in' if is_inside else 'outside'} functions | {len(results)} | {counts} | {goal} |")
                is_met &= share >= least or not is_inside
    print(f"\nMedian {statistics.median(row.seconds for row in rows):.1f} s a run")
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    corpus.add_argument(parser)
    parser.add_argument("--only", action="append", metavar="GLOB", help="ids or kinds to run, such as 'click-*'")
    args = parser.parse_args()
    projects, edits = corpus.load(args.corpus)
    rows = []
    for edit in edits:
        project, kind = projects[edit["project"]], edit["kind"]
        if kind != "undeclared" and any(fnmatch(edit["id"], glob) or glob == kind for glob in args.only or "*"):
            is_inside = is_inside_a_function(corpus.build(edit["project"], project), edit["steps"][0])
            result, said, seconds = verify(corpus.apply(edit, project), project["pytest_args"])
            rows.append(Row(kind, is_inside, result, seconds))
            print(f"{edit['id']:27}{kind:9}{result:10}{seconds:5.1f} s  {said[:220]}", flush=True)
            corpus.build(edit["project"], project)
    return 0 if rows and summarise(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
