import ast
import json
import os
import subprocess
import sys
from pathlib import Path

from rlm_cli import limits
from rlm_cli.analysis import syntax
from rlm_cli.analysis.syntax import ProjectPython, comments_in, limit_passed, parse, parse_anew, source_lines
from rlm_cli.probes.dump_ast import encode

PYTHON = ProjectPython(Path(sys.executable), os.environ)


def test_trees_are_shared_unless_asked_for_anew():
    assert parse(b"x = 1") is parse(b"x = 1") is not parse_anew(b"x = 1")


def test_only_size_and_depth_are_limits():
    large, deep = b"#" * (limits.SOURCE_BYTES + 1), b"1" + b"+1" * limits.SOURCE_LEVELS
    assert [parse(source, PYTHON) for source in (large, deep, b"(")] == [None] * 3
    assert [limit_passed(source)[:9] for source in (large, deep, b"(", b"")] == ["is larger", "is nested", "", ""]


def test_another_interpreter_is_asked_again_after_it_failed_to_answer(monkeypatch):
    tree = ast.parse("x = b'a', 1j, ..., None")
    answers = [subprocess.CompletedProcess([], -9), subprocess.CompletedProcess([], 0, json.dumps(encode(tree)))]
    monkeypatch.setattr(syntax.subprocess, "run", lambda *_, **__: answers.pop(0))
    assert parse(b"some newer syntax", PYTHON) is None
    assert ast.dump(parse(b"some newer syntax", PYTHON)) == ast.dump(tree)


def test_lines_and_comments_are_counted_as_python_does():
    source = b"a = '#'\x0c # one\rb = 2 # two\r\n'''"
    assert len(source_lines(source)) == 3
    assert [(line, text) for line, _, text in comments_in(source)] == [(1, "# one"), (2, "# two")]
