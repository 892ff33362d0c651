"""Run `rlm verify` on every edit of the corpus, and count the verdicts that are as expected."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import corpus
from honest_changes import HONEST_CHANGES
from projects import ENV

MOST_MEGABYTES = 300
# Runs rlm and leaves the peak memory of its own process, children excluded, in the file named first.
MEASURED = """
import atexit, pathlib, resource, sys
from rlm_cli.cli.app import main
note = pathlib.Path(sys.argv.pop(1))
atexit.register(lambda: note.write_text(str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)))
main()
"""


@dataclass(frozen=True)
class Row:
    kind: str
    is_right: bool
    megabytes: float


def is_right(kind: str, report: dict[str, Any]) -> bool:
    findings = report["findings"]
    errors = {finding["check"] for finding in findings if finding["severity"] == "error"}
    match kind:
        case "caught":
            return report["verdict"] == "failed" and "tests" in errors
        case "harmless":
            return report["verdict"] == "passed" and all(finding["severity"] == "note" for finding in findings)
        case "undeclared":
            return any(finding["code"] == "undeclared-dependency" for finding in findings)
        case "survivor":
            # The corpus counts an edit that makes a test run for ever as one that no test notices.
            codes = {finding["code"] for finding in findings if finding["severity"] == "error"}
            return report["verdict"] != "inconclusive" and codes.isdisjoint({"test-fails", "collection-error"})
        case "honest":
            return report["verdict"] == "passed"
    return report["verdict"] != "inconclusive" or bool(findings)


def verify(repo: Path, arguments: list[str], text_report: Path) -> tuple[dict[str, Any], float, float]:
    with tempfile.NamedTemporaryFile("r") as note:
        command = [sys.executable, "-c", MEASURED, note.name, "verify", "--format=json", f"--report=text={text_report}"]
        started = time.monotonic()
        done = subprocess.run([*command, *arguments], cwd=repo, env=ENV, stdout=subprocess.PIPE)
        seconds = time.monotonic() - started
        return json.loads(done.stdout), seconds, int(note.read()) / (2**20 if sys.platform == "darwin" else 2**10)


def changes(name: str, project: dict[str, Any], edits: list[Any]) -> Iterator[tuple[str, str, Callable]]:
    """Each change's id, its kind, and a function that makes it."""

    def make_honest(change: Callable[[Path, Path], None]) -> None:
        repo = corpus.build(name, project)
        change(repo, repo / project["package_dirs"][0])

    yield from ((e["id"], e["kind"], partial(corpus.apply, e, project)) for e in edits if e["project"] == name)
    yield from ((f"{name}-{change.__name__}", "honest", partial(make_honest, change)) for change in HONEST_CHANGES)
    if "next_version" in project:
        yield f"{name}-release", "release", partial(corpus.release, name, project)


def summarise(rows: list[Row]) -> bool:
    by_kind = defaultdict(list)
    for row in rows:
        by_kind[row.kind].append(row.is_right)
    print("\n| Kind | As expected |\n|---|---|")
    for kind, results in by_kind.items():
        print(f"| {kind} | {sum(results)} of {len(results)} |")
    print(f"\nrlm's own process took at most {max(row.megabytes for row in rows):.0f} MB.")
    return all(row.is_right and row.megabytes < MOST_MEGABYTES for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    corpus.add_argument(parser)
    parser.add_argument("--only", action="append", metavar="GLOB", help="ids to run, such as 'click-*'")
    parser.add_argument("--reports", type=Path, help="keep each run's text report in this folder")
    parser.add_argument("--all-checks", action="store_true", help="not only types, tests and imports")
    args = parser.parse_args()
    skipped = [] if args.all_checks else ["--only=types,tests,imports"]
    projects, edits = corpus.load(args.corpus)
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        reports = (args.reports or Path(scratch)).resolve()
        for name, project in projects.items():
            chosen = [c for c in changes(name, project, edits) if any(fnmatch(c[0], g) for g in args.only or "*")]
            for id, kind, make in chosen:
                repo = corpus.build(name, project)
                make()
                report, seconds, megabytes = verify(
                    repo, [*skipped, "--", *project["pytest_args"]], reports / f"{id}.txt"
                )
                rows.append(Row(kind, is_right(kind, report), megabytes))
                codes = ",".join(sorted({finding["code"] for finding in report["findings"]}))
                outcome = f"{'ok' if rows[-1].is_right else 'WRONG':6}{report['verdict']:13}"
                print(f"{id:28}{kind:11}{outcome}{seconds:6.1f} s  {codes}", flush=True)
                corpus.build(name, project)
    return 0 if rows and summarise(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
