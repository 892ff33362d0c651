"""Whether the time of a warm run follows the change or the repository: one edit, among ten times the files."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from projects import commit_files
from timing import timed

FUNCTIONS = 10
ROUNDS = 5
VERIFY = [Path(sys.executable).with_name("rlm"), "verify", "--only=types,tests", "--python", sys.executable]


def make_project(repo: Path, modules: int) -> None:
    files = {"app/__init__.py": ""}
    for number in range(modules):
        package, name = f"part{number // 50}", f"module{number}"
        functions = (f"def f{number}_{n}(x):\n    return x + {n}\n" for n in range(FUNCTIONS))
        test = f"from app.{package} import {name}\n\ndef test():\n    assert {name}.f{number}_0(1) == 1\n"
        files |= {f"app/{package}/{name}.py": "\n".join(functions), f"tests/{package}/test_{name}.py": test}
        files[f"app/{package}/__init__.py"] = ""
    commit_files(repo, files)


def warm_seconds(scratch: Path, modules: int) -> float:
    repo, times = scratch / str(modules), []
    make_project(repo, modules)
    file = repo / "app/part0/module0.py"
    original = file.read_text()
    for number in range(ROUNDS + 1):
        file.write_text(original.replace("x + 0", f"x + {number} - {number}"))
        done = timed([VERIFY], repo, RLM_CACHE_DIR=scratch / "cache")
        assert done.exit_code == 0, done.output
        times.append(done.seconds)
    return statistics.median(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modules", type=int, default=200, help="of the smaller project; each has a test file")
    modules = parser.parse_args().modules
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (warm_seconds(Path(scratch), count) for count in (modules, 10 * modules))
    print(
        f"{2 * modules:,} files: {small:.2f} s. Ten times as many: {large:.2f} s, or {large / small:.1f} times as long."
    )


if __name__ == "__main__":
    main()
