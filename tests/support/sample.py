"""Real git repositories for tests to change and verify."""

import contextlib
import io
import json
import os
import subprocess
import sys
from textwrap import dedent
from types import MappingProxyType
from unittest import mock

import pytest

from rlm_cli import CodeChange, VerificationChain
from rlm_cli.cli.app import main

RLM = (sys.executable, "-m", "rlm_cli")


def write_files(folder, files):
    """Write files by name, dedenting text. None deletes a file."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())


def run_in_process(*args, stdin="", **env):
    stdout, stderr = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    with (
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
        mock.patch.dict(os.environ, env),
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()))),
        mock.patch.object(sys, "argv", ["rlm", *args]),
        mock.patch("signal.signal"),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    out, err = (stream.buffer.getvalue().decode(errors="surrogateescape") for stream in (stdout, stderr))
    assert "rlm itself failed" not in out + err, out + err
    return subprocess.CompletedProcess(args, ended.value.code, out, err)


class Repo:
    SHOP = MappingProxyType(
        {
            "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\ndependencies = []\n',
            "shop/__init__.py": "",
            "shop/cart.py": "def total(prices: list[int]) -> int:\n    return sum(prices)\n",
            "tests/test_cart.py": "from shop.cart import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n",
        }
    )

    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        if not (path / ".git").exists():
            self.git("init", "--initial-branch=main")

    def git(self, *args, check=True):
        command = ["git", "-c", "protocol.file.allow=always", *args]
        done = subprocess.run(command, cwd=self.path, capture_output=True, text=True, errors="surrogateescape")
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def write(self, files):
        write_files(self.path, files)
        return self

    def edit(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        (self.path / name).write_text(text.replace(old, new))
        return self

    def append(self, name, text):
        with (self.path / name).open("a") as file:
            file.write(dedent(text))
        return self

    def break_total(self, name="shop/cart.py"):
        return self.edit(name, "sum(prices)", "sum(prices) + 1")

    def commit(self, files=None, message="A commit"):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)
        return self

    def clone(self, path, *options):
        self.git("clone", *options, f"file://{self.path}", str(path))
        return Repo(path)

    def add_remote(self):
        self.git("init", "--bare", str(self.path.parent / "remote"))
        self.git("remote", "add", "origin", str(self.path.parent / "remote"))
        return self

    def change(self, folder=".", **selection):
        return CodeChange.from_git(self.path / folder, **selection)

    def verify(self, only=None, change=None, **options):
        change, chain = change or self.change(), VerificationChain(only=only, **options)
        result = chain.verify(chain.generate_preconditions(change) + chain.generate_postconditions(change), change)
        assert not any("rlm itself failed" in part.detail for part in (*result.conditions, *result.behavior)), result
        return result

    def behavior(self, **options):
        """Run the behavior check, under --refactor by default. Return the result, and its entries by symbol."""
        result = self.verify(["behavior"], **{"refactor": True, "behavior_seconds": 1, **options})
        return result, {entry.symbol: entry for entry in result.behavior}

    def rlm(self, *args, stdin=None, **env):
        """Run a command in a process of its own. Use `run` unless the process itself matters."""
        return subprocess.run(
            [*RLM, *args], cwd=self.path, input=stdin, env=os.environ | env, capture_output=True, text=True
        )

    def report(self, *args, **env):
        return json.loads(self.run("verify", "--format", "json", *args, **env).stdout)

    def run(self, *args, stdin="", **env):
        """Run a command in this process, with -C. That spares the time that rlm and the SDKs take to load."""
        return run_in_process("-C", str(self.path), *args, stdin=stdin, **env)

    def run_inside(self, *args, stdin="", **env):
        """Run a command in this process, without -C and from the repository's top."""
        with contextlib.chdir(self.path):
            return run_in_process(*args, stdin=stdin, **env)

    def repair(self, *args):
        """Return the JSON of `refactor` or `fix`, with the exit code under `exit`."""
        done = self.run(args[0], "--format", "json", *args[1:])
        assert done.stdout, done.stderr
        return json.loads(done.stdout) | {"exit": done.returncode}

    def read(self, name):
        return (self.path / name).read_text()

    def everything(self):
        """Every file's bytes, those of .git included."""
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}


def outcome(result):
    """The verdict, then each finding as `code` and its test or place."""
    places = [f.test or (f.place and f"{f.place.path}:{f.place.line}") for f in result.findings]
    return [
        result.verdict,
        *sorted(f"{f.code} {p or ''}".strip() for f, p in zip(result.findings, places, strict=True)),
    ]


def detail(result, id):
    return next(condition.detail for condition in result.conditions if condition.constraint.id == id)


def tally(result):
    """How the tests that ran came out."""
    return detail(result, "tests-pass").partition(";")[0]
