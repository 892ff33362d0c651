"""Runs the tests against a copy of rlm that notes each statement it executes, and reports the coverage.

A tracer cannot follow rlm's children: they run in other interpreters, in a sandbox that forbids writing, and most are
killed when their work is done. So each statement of the copy sets one byte of a file that every process has mapped
into memory, and coverage.py only writes the report. The arguments are passed on to pytest.
"""

import ast
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from itertools import takewhile
from pathlib import Path

import coverage

ROOT = Path(__file__).resolve().parents[2]
MOST_STATEMENTS = 100_000
# The first of rlm's modules in a process maps the file, which is before any sandbox closes.
PREAMBLE = """
import sys as _sys
if "_rlm_coverage" not in _sys.modules:
    with open({file!r}, "r+b") as _file:
        _sys.modules["_rlm_coverage"] = type(_sys)("_rlm_coverage")
        _sys.modules["_rlm_coverage"].hits = __import__("mmap").mmap(_file.fileno(), 0)
_rlm_hits = _sys.modules["_rlm_coverage"].hits
"""


def is_preface(node):
    """Whether a statement has to stay first: a docstring, or an import from __future__."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or getattr(node, "module", None) == "__future__"


def instrumented(file, hits, statements):
    """The file's source with a mark before each statement. `statements` gains the file and lines of each mark."""

    def mark(*nodes):
        statements.append((file, [node.lineno for node in nodes]))
        return ast.parse(f"_rlm_hits[{len(statements) - 1}] = 1").body[0]

    def marked(node, block):
        preface = list(takewhile(is_preface, block))
        result = [*preface, *(ast.parse(PREAMBLE.format(file=str(hits))).body if node is tree else ())]
        heading = [node] if isinstance(node, ast.ExceptHandler) else []
        heading += [node.pattern] if isinstance(node, ast.match_case) else []
        result += [mark(*heading, *preface)] if heading or preface else []
        for statement in block[len(preface) :]:
            result += [mark(statement, *getattr(statement, "decorator_list", ())), statement]
        return result

    tree = ast.parse(file.read_bytes())
    for node in list(ast.walk(tree)):
        for field in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, field, None), list) and block:
                setattr(node, field, marked(node, block))
    return ast.unparse(tree)


def make_twin_environment(folder, source):
    """An environment with this one's packages and commands, in which rlm comes from `source`."""
    venv.create(folder, symlinks=True)
    site = next(folder.glob("lib/python*/site-packages"))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if entry.suffix == ".pth" and "rlm_cli" in entry.name:
            (site / entry.name).write_text(str(source))
        else:
            (site / entry.name).symlink_to(entry)
    for script in Path(sysconfig.get_path("scripts")).iterdir():
        if script.is_file() and not (twin := folder / "bin" / script.name).exists():
            first_line, newline, rest = script.read_bytes().partition(b"\n")
            twin.write_bytes(first_line.replace(sys.prefix.encode(), bytes(folder)) + newline + rest)
            twin.chmod(0o755)
    return folder / "bin/python"


def report(statements, hits):
    measured = coverage.Coverage(data_file=ROOT / ".coverage", source=["rlm_cli"])
    measured.erase()
    executed = {str(file): [] for file, _ in statements}
    for (file, lines), is_hit in zip(statements, hits.read_bytes(), strict=False):
        executed[str(file)] += lines if is_hit else []
    measured.get_data().add_lines(executed)
    measured.report(show_missing=True, skip_covered=True, precision=1)


def main():
    with tempfile.TemporaryDirectory() as temporary:
        copy, hits, statements = Path(temporary), Path(temporary, "hits"), []
        hits.write_bytes(bytes(MOST_STATEMENTS))
        for name in ("rlm_cli", "rules", "fixtures"):
            shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
        for file in sorted((ROOT / "rlm_cli").rglob("*.py")):
            (copy / file.relative_to(ROOT)).write_text(instrumented(file, hits, statements))
        python = make_twin_environment(copy / "environment", copy)
        # -P keeps the original out of the import path.
        exit_code = subprocess.run([python, "-P", "-m", "pytest", *sys.argv[1:]], cwd=ROOT).returncode
        report(statements, hits)
    return exit_code


if __name__ == "__main__":
    sys.exit(main())
