"""Run `rlm refactor` on renames and moves drawn by a seed, and judge each result by the project's full suite.

With --rope, rope gets the same list and the same judge.
"""

import argparse
import ast
import contextlib
import json
import random
import re
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import corpus
from projects import ENV

PROJECTS = ("click", "jinja2", "boltons", "sqlparse")
# What each project gets.
KINDS = (
    "function",
    "class",
    "constant",
    "method",
    "method",
    "parameter",
    "module",
    "move-new",
    "move-old",
    "move-module",
)
LEAST_VERIFIED = 0.95
MOST_EDIT_SECONDS = 3.0
# Times the edit alone in a fresh process, from before its imports to the finished tree.
TIMED_EDIT = """
import sys, time
started = time.monotonic()
from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.config.settings import Settings
from rlm_cli.codemods import parse_request, rewrite
from rlm_cli.session.run import Run
change = CodeChange.from_git()
workspace = Run(change, Settings())
try:
    rewrite(parse_request(sys.argv[1]), change, workspace)
finally:
    print(time.monotonic() - started)
    workspace.close()
"""


@dataclass(frozen=True)
class Task:
    kind: str
    request: str
    # The same for rope: a place in a file, and a new name or the file to move to.
    path: str
    offset: int | None
    new: str = ""
    destination: str = ""


@dataclass(frozen=True)
class Row:
    project: str
    outcome: str
    is_green: bool
    seconds: float
    rope: str


def candidates(repo: Path, package: Path, chance: random.Random) -> Iterator[Task]:
    """Every definition, dunders aside, whose name occurs again somewhere, so that there is something to follow."""
    files = sorted(package.rglob("*.py"))
    everything = "\n".join(file.read_text() for file in [*files, *sorted((repo / "tests").rglob("*.py"))])
    words, keywords = Counter(re.findall(r"\w+", everything)), set(re.findall(r"[(,]\s*(\w+)=", everything))
    modules = {file: ".".join(file.relative_to(package.parent).with_suffix("").parts) for file in files}
    modules = {file: module.removesuffix(".__init__") for file, module in modules.items()}
    plain = [file for file in files if not file.stem.startswith("__")]
    for file, module in modules.items():
        path, text = str(file.relative_to(repo)), file.read_text()
        if file in plain:
            yield Task("module", f"rename {module} to {file.stem}_next", path, None, f"{file.stem}_next")
            home = str((package / "pieces/__init__.py").relative_to(repo))
            yield Task("move-module", f"move {module} to {package.name}.pieces.{file.stem}", path, None, "", home)
        for kind, owner, name, node in definitions(ast.parse(text).body, ""):
            if words[name] < 2 or name.startswith("__"):
                continue
            full, new, offset = f"{module}.{owner}{name}", respelled(name), offset_of(text, node, name)
            yield Task(kind, f"rename {full} to {new}", path, offset, new)
            for arg in [*node.args.args, *node.args.kwonlyargs] if isinstance(node, ast.FunctionDef) else []:
                if arg.arg in keywords and arg.arg not in ("self", "cls"):
                    request = f"rename parameter {arg.arg} of {full} to {respelled(arg.arg)}"
                    yield Task("parameter", request, path, offset_of(text, arg, arg.arg), respelled(arg.arg))
            if kind in ("function", "class"):
                fresh, other = package / "extracted.py", chance.choice([each for each in plain if each != file])
                for how, to, dotted in (
                    ("move-new", fresh, f"{package.name}.extracted"),
                    ("move-old", other, modules[other]),
                ):
                    yield Task(how, f"move {full} to {dotted}", path, offset, "", str(to.relative_to(repo)))


def definitions(body: list[ast.stmt], owner: str) -> Iterator[tuple[str, str, str, ast.stmt]]:
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield "method" if owner else "function", owner, node.name, node
        elif isinstance(node, ast.ClassDef) and not owner:
            yield "class", owner, node.name, node
            yield from definitions(node.body, f"{node.name}.")
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name) and not owner:
            yield "constant", owner, node.targets[0].id, node


def respelled(name: str) -> str:
    return name + ("_NEXT" if name.isupper() else "Next" if name.lstrip("_")[:1].isupper() else "_next")


def offset_of(text: str, node: ast.stmt | ast.arg, name: str) -> int:
    start = sum(len(line) + 1 for line in text.split("\n")[: node.lineno - 1]) + node.col_offset
    return next(re.compile(rf"\b{name}\b").finditer(text, start)).start()


def draw(repo: Path, project: dict[str, Any], seed: str) -> list[Task]:
    chance = random.Random(seed)
    pool = list(candidates(repo, repo / project["package_dirs"][0], chance))
    chance.shuffle(pool)
    return [pool.pop(next(n for n, task in enumerate(pool) if task.kind == kind)) for kind in KINDS]


def suite(repo: Path, project: dict[str, Any]) -> tuple[int, str | None]:
    """pytest's exit code, and how many tests passed."""
    command = [repo / ".venv/bin/python", "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", *project["pytest_args"]]
    done = subprocess.run(command, cwd=repo, env=ENV, capture_output=True, text=True)
    return done.returncode, next(iter(re.findall(r"(\d+) passed", done.stdout)[-1:]), None)


def with_rlm(repo: Path, project: dict[str, Any], task: Task, report: Path | None) -> str:
    command = [sys.executable, "-m", "rlm_cli", "refactor", task.request, "--budget=0", "--format=json", "--apply"]
    done = subprocess.run([*command, "--", *project["pytest_args"]], cwd=repo, env=ENV, capture_output=True, text=True)
    if report:
        report.write_text(done.stdout + done.stderr)
    return "refused" if done.returncode == 2 else json.loads(done.stdout)["outcome"]


def with_rope(repo: Path, python: Path, task: Task) -> bool:
    command = [python, Path(__file__).resolve().with_name("renames_with_rope.py"), json.dumps(asdict(task))]
    with contextlib.suppress(subprocess.TimeoutExpired):
        return not subprocess.run(command, cwd=repo, env=ENV, capture_output=True, timeout=300).returncode
    return False


def edit_seconds(repo: Path, task: Task) -> float:
    """The better of two runs."""
    command = [sys.executable, "-c", TIMED_EDIT, task.request]
    return min(float(subprocess.run(command, cwd=repo, env=ENV, capture_output=True).stdout) for _ in range(2))


def summarise(rows: list[Row]) -> bool:
    print("\n| Project | Green | Wrong | Refused | No patch | Median edit | Slowest | rope: green | broken | refused |")
    print("|---" * 10 + "|")
    for name in (*dict.fromkeys(row.project for row in rows), "all"):
        own = [row for row in rows if name in (row.project, "all")]
        verified = [row.is_green for row in own if row.outcome == "verified"]
        refused, seconds = sum(row.outcome == "refused" for row in own), [row.seconds for row in own]
        cells = [f"{sum(verified)} of {len(own)}", verified.count(False), refused, len(own) - len(verified) - refused]
        cells += [f"{statistics.median(seconds):.1f} s", f"{max(seconds):.1f} s"]
        cells += [sum(row.rope == outcome for row in own) for outcome in ("green", "broken", "refused")]
        print(f"| {name} | {' | '.join(map(str, cells))} |")
    verified = [row.is_green for row in rows if row.outcome == "verified"]
    is_quick = all(row.seconds < MOST_EDIT_SECONDS for row in rows if row.project == "jinja2")
    return all(verified) and len(verified) >= LEAST_VERIFIED * len(rows) and is_quick


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    corpus.add_argument(parser)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rope", type=Path, metavar="PYTHON", help="an interpreter that has rope")
    parser.add_argument("--only", action="append", metavar="GLOB", help="ids to run, such as 'click-*'")
    parser.add_argument("--reports", type=Path, help="keep each run's report in this folder")
    args = parser.parse_args()
    projects, _ = corpus.load(args.corpus)
    rows = []
    for name in PROJECTS:
        project = projects[name]
        repo = corpus.build(name, project)
        tasks = {f"{name}-{n}": task for n, task in enumerate(draw(repo, project, f"{args.seed} {name}"))}
        tasks = {id: task for id, task in tasks.items() if any(fnmatch(id, glob) for glob in args.only or "*")}
        green = suite(repo, project) if tasks else None
        for id, task in tasks.items():
            seconds = edit_seconds(repo, task)
            outcome = with_rlm(repo, project, task, args.reports and args.reports / f"{id}.json")
            is_green = outcome == "verified" and suite(repo, project) == green
            corpus.build(name, project)
            rope = ""
            if args.rope:
                is_made = with_rope(repo, args.rope, task)
                rope = "refused" if not is_made else "green" if suite(repo, project) == green else "broken"
                corpus.build(name, project)
            rows.append(Row(name, outcome, is_green, seconds, rope))
            shown = "WRONG" if outcome == "verified" and not is_green else outcome
            print(f"{id:12}{shown:14}{seconds:4.1f} s  {rope:9}{task.request}", flush=True)
    return 0 if rows and summarise(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
