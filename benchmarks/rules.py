"""Time the default rule pack on a diff of 1,000 lines, beside Python's compiling of the same files."""

import argparse
import ast
import statistics
import subprocess
import sys
import time
from pathlib import Path

import corpus

from rlm_cli import CodeChange
from rlm_cli.config.loading import load_settings
from rlm_cli.verify.chain import verification

MOST_SECONDS = 0.2
LINES = 1000
FILES = 5
ROUNDS = 7


def add_code(package: Path) -> list[Path]:
    """Give each of a few modules renamed copies of its own functions, until the diff is long enough."""
    files = sorted(package.rglob("*.py"), key=lambda file: abs(file.read_text().count("\n") - 600))[:FILES]
    for file in files:
        nodes = ast.walk(ast.parse(file.read_text()))
        functions = [n for n in nodes if isinstance(n, ast.FunctionDef) and "nonlocal" not in ast.unparse(n)]
        lines: list[str] = []
        while len(lines) < LINES // FILES:
            function = functions[len(lines) % len(functions)]
            function.name = f"added_{len(lines)}"
            lines += ast.unparse(function).splitlines()
        file.write_text("\n".join([file.read_text(), *lines, ""]))
    return files


def measure(repo: Path, files: list[Path]) -> tuple[float, float]:
    """The change's symbols are found first, since every check shares them."""
    change = CodeChange.from_git(repo)
    with verification(change, *load_settings(change, {"only": ("rules",)})) as run:
        run.conditions()
        started = time.perf_counter()
        report = run.context.rules.report()
        seconds = time.perf_counter() - started
    assert "could not be evaluated" not in str(report.feedback_messages)
    started = time.perf_counter()
    for file in files:
        compile(file.read_bytes(), file, "exec")
    return seconds, time.perf_counter() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    corpus.add_argument(parser)
    projects, _ = corpus.load(parser.parse_args().corpus)
    print("| Project | Lines added | Seconds | Times compiling |\n|---|---|---|---|")
    slowest = 0.0
    for name, project in projects.items():
        repo = corpus.build(name, project)
        files = add_code(repo / project["package_dirs"][0])
        counts = subprocess.run(["git", "diff", "--numstat"], cwd=repo, capture_output=True, text=True).stdout
        pack, compiling = map(statistics.median, zip(*(measure(repo, files) for _ in range(ROUNDS)), strict=True))
        added = sum(int(line.split()[0]) for line in counts.splitlines())
        print(f"| {name} | {added:,} | {pack:.2f} | {pack / compiling:.1f} |")
        slowest = max(slowest, pack)
        corpus.build(name, project)
    return 0 if slowest < MOST_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
