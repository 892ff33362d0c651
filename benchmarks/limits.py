"""Whether time and memory grow with the job: each shape of input at a usual size, and at ten times that."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from projects import commit_files, write_files
from timing import timed

VERIFY = [Path(sys.executable).with_name("rlm"), "verify", "--no-cache", "--format=json", "--python", sys.executable]
TEST = {"test_it.py": "import m0\n\n\ndef test():\n    assert m0.f0(1) is not None\n"}
# Given the size and whether it is the head, the files.
Shape = Callable[[int, bool], dict[str, str]]


def function(number: int, is_edited: bool) -> str:
    body = f"    total = x + {number}\n    return total\n" if is_edited else f"    return x + {number}\n"
    return f"def f{number}(x):\n{body}\n\n"


def long_file(lines: int, is_head: bool) -> dict[str, str]:
    return {"m0.py": "".join(function(number, is_head and not number) for number in range(lines // 4))}


def many_files(files: int, is_head: bool) -> dict[str, str]:
    return {f"m{number}.py": function(number, is_head) for number in range(files)}


def many_functions(functions: int, is_head: bool) -> dict[str, str]:
    return {"m0.py": "".join(function(number, is_head) for number in range(functions))}


def long_chain(branches: int, is_head: bool) -> dict[str, str]:
    chain = "".join(f"    elif x == {number}:\n        return {number}\n" for number in range(1, branches))
    return {"m0.py": f"def f0(x):\n    if x == 0:\n        return 0\n{chain}    return {int(is_head)}\n"}


def loud_failure(megabytes: int, is_head: bool) -> dict[str, str]:
    noise = f"    print(('x' * 1023 + '\\n') * {megabytes * 1024})\n    return None\n"
    return {"m0.py": "def f0(x):\n" + (noise if is_head else "    return x\n")}


SHAPES: dict[str, tuple[Shape, int]] = {
    "Lines in the changed file": (long_file, 3_000),
    "Changed files": (many_files, 30),
    "Changed functions in one file": (many_functions, 50),
    "Branches of one `elif` chain": (long_chain, 20),
    "Megabytes that a failing test prints": (loud_failure, 5),
}


def measure(shape: Shape, size: int) -> tuple[float, int, str]:
    with tempfile.TemporaryDirectory() as scratch:
        repo = Path(scratch, "project")
        commit_files(repo, TEST | shape(size, False))
        write_files(repo, shape(size, True))
        done = timed([VERIFY], repo, RLM_CACHE_DIR=Path(scratch, "cache"))
    return done.seconds, done.megabytes, json.loads(done.output)["verdict"]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| Shape | Usual | Time at ten times that | Memory | Verdicts |\n|---|---|---|---|---|")
    for name, (shape, size) in SHAPES.items():
        usual, large = measure(shape, size), measure(shape, 10 * size)
        ratios = (f"{large[part] / usual[part]:.1f} times" for part in (0, 1))
        print(f"| {name} | {size:,} | {' | '.join(ratios)} | {usual[2]}, {large[2]} |", flush=True)


if __name__ == "__main__":
    main()
