"""Run the behavior check on pairs of old and new functions, with CrossHair's diffbehavior beside it.

Each pair is a repository of its own, with no tests, and each tool is started afresh for it.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from corpus import DATA
from projects import commit_files

LEAST_FOUND, LEAST_PROVED = 17 / 18, 8 / 18
CROSSHAIR_SECONDS = 5


@dataclass(frozen=True)
class Row:
    same: bool
    result: str
    seconds: float


def with_rlm(pair: dict[str, Any], folder: Path) -> tuple[Row, str]:
    commit_files(folder, {"subject.py": pair["old"]})
    (folder / "subject.py").write_text(pair["new"])
    command = [
        sys.executable,
        "-m",
        "rlm_cli",
        "verify",
        "--only=behavior",
        "--format=json",
        "--python",
        sys.executable,
    ]
    started = time.monotonic()
    report = json.loads(subprocess.run([*command, "--refactor"], cwd=folder, stdout=subprocess.PIPE).stdout)
    seconds = time.monotonic() - started
    fault = {"result": "fault", "detail": report["conditions"][-1]["detail"]}
    entry = next((entry for entry in report["behavior"] if entry["symbol"] == f"subject.{pair['symbol']}"), fault)
    said = "{call}: {before} -> {after}".format(**entry["witness"]) if "witness" in entry else entry["detail"]
    return Row(pair["same"], entry["result"], seconds), said


def with_crosshair(pair: dict[str, Any], folder: Path, crosshair: str) -> Row:
    for side in ("old", "new"):
        (folder / f"{side}.py").write_text(pair[side])
    functions = (f"{side}.{pair['symbol']}" for side in ("old", "new"))
    limits = (f"--per_condition_timeout={CROSSHAIR_SECONDS}", "--exception_equivalence=SAME_TYPE")
    started = time.monotonic()
    done = subprocess.run([crosshair, "diffbehavior", *limits, *functions], cwd=folder, capture_output=True, text=True)
    return Row(pair["same"], "differs" if "Given:" in done.stdout else "agreed", time.monotonic() - started)


def figures(rows: list[Row]) -> dict[str, float]:
    return {
        "Differences found": sum(not row.same and row.result == "differs" for row in rows),
        "False alarms": sum(row.same and row.result == "differs" for row in rows),
        "Proved": sum(row.same and row.result == "proved" for row in rows),
        "False proofs": sum(not row.same and row.result == "proved" for row in rows),
        "Seconds": round(sum(row.seconds for row in rows), 1),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, nargs="?", default=DATA / "pairs.toml")
    parser.add_argument("--only", default="*", metavar="GLOB", help="ids to run")
    parser.add_argument("--crosshair", default=shutil.which("crosshair"), help="its command, from crosshair-tool")
    args = parser.parse_args()
    pairs = [pair for pair in tomllib.loads(args.pairs.read_text())["pairs"] if fnmatch(pair["id"], args.only)]
    ours, theirs = [], []
    for pair in pairs:
        with tempfile.TemporaryDirectory() as scratch:
            row, said = with_rlm(pair, Path(scratch))
            ours.append(row)
            theirs += [with_crosshair(pair, Path(scratch), args.crosshair)] if args.crosshair else []
        label = "same" if pair["same"] else "differs"
        print(f"{pair['id']:32}{label:8}{row.result:10}{row.seconds:4.1f} s  {said[:150]}", flush=True)
    same = sum(pair["same"] for pair in pairs)
    mine, peer = figures(ours), figures(theirs)
    print(f"\n| {len(pairs) - same} different, {same} equivalent | rlm | CrossHair |\n|---|---|---|")
    for name, value in mine.items():
        print(f"| {name} | {value} | {peer[name] if theirs else 'not run'} |")
    is_right = not mine["False alarms"] and not mine["False proofs"] and mine["Proved"] >= LEAST_PROVED * same
    is_right &= mine["Differences found"] >= LEAST_FOUND * (len(pairs) - same)
    is_ahead = mine["Differences found"] > peer["Differences found"] and mine["Seconds"] <= peer["Seconds"] / 2
    return 0 if is_right and (is_ahead or not theirs) else 1


if __name__ == "__main__":
    sys.exit(main())
