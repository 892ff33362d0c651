"""rlm with its defaults on projects unlike the corpus: a comment, a seeded bug, the next release and a rename.

Plain pytest, run apart from rlm, says what is true of each.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

from corpus import DATA, download, run
from generated_edits import generated_edits
from projects import ENV, commit_files

RLM = Path(sys.executable).with_name("rlm")
IGNORED = "\n.venv/\n__pycache__/\n*.egg-info/\n*.so\n/build/\n.coverage\ncoverage.xml\n"
PYTEST_SECONDS = 120


def interpreter(version: str) -> Path:
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = next(pyenv.glob(f"versions/{version}.*/bin/python"), None) or shutil.which(f"python{version}")
    return Path(found or sys.exit(f"Python {version} is neither in pyenv nor on PATH."))


class Stranger:
    def __init__(self, name: str, facts: dict[str, Any], home: Path) -> None:
        self.name, self.facts, self.repo, self._home = name, facts, home / name, home
        self._python, self._args = self.repo / ".venv/bin/python", facts.get("pytest_args", [])
        if not (self.repo / ".git/refs/tags" / facts["releases"][0]).exists():
            self._build()

    def _build(self) -> None:
        shutil.rmtree(self.repo, ignore_errors=True)
        self._unpack(self.facts["releases"][0])
        run(interpreter(self.facts["python"]), "-m", "venv", "--without-pip", ".venv", cwd=self.repo)
        pip = (sys.executable, "-m", "pip", "--python", self._python)
        run(*pip, "install", "--editable", ".", *self.facts["needs"], cwd=self.repo)
        commit_files(self.repo, {})
        run("git", "tag", self.facts["releases"][0], cwd=self.repo)

    def _unpack(self, version: str) -> None:
        download(self.name, version, self.repo)
        with (self.repo / ".gitignore").open("a") as file:
            file.write(IGNORED)

    def reset(self) -> None:
        run("git", "reset", "--hard", cwd=self.repo)
        run("git", "clean", "-fd", cwd=self.repo)

    def failing(self) -> set[str]:
        command = [self._python, "-B", "-m", "pytest", "-q", "-rfE", *self._args]
        try:
            done = subprocess.run(command, cwd=self.repo, capture_output=True, text=True, timeout=PYTEST_SECONDS)
        except subprocess.TimeoutExpired:
            return {"(a hang)"}
        ids = set(re.findall(r"^(?:FAILED|ERROR|SUBFAILED\S*) (\S+)", done.stdout, re.MULTILINE))
        return ids or ({"(the whole run)"} if done.returncode else set())

    def rlm(self, step: str, *arguments: str) -> dict[str, Any]:
        command = [RLM, *arguments, "--format=json", "--", *self._args]
        started = time.monotonic()
        done = subprocess.run(command, cwd=self.repo, env=ENV, stdout=subprocess.PIPE, text=True)
        (self._home / f"{self.name}-{step}.json").write_text(done.stdout)
        print(f"{self.name} {step}: exit {done.returncode} in {time.monotonic() - started:.0f} s", file=sys.stderr)
        return json.loads(done.stdout or '{"verdict": "refused", "outcome": "refused", "findings": []}')

    def comment(self, _: set[str]) -> str:
        sources = (self.repo / self.facts["package"]).rglob("*.py")
        file = max((path for path in sources if "test" not in path.name), key=lambda path: path.stat().st_size)
        file.write_text("# A comment.\n" + file.read_text())
        return summary(self.rlm("comment", "verify"))

    def bug(self, old: set[str]) -> str:
        """The first of the seeded edits that plain pytest notices."""
        for edit in generated_edits(self.name, self.repo, self.facts["package"], 20):
            self.reset()
            (step,) = edit["steps"]
            lines = (self.repo / step["path"]).read_bytes().splitlines(keepends=True)
            line, column = lines[step["line"] - 1], step["col"]
            lines[step["line"] - 1] = line[:column] + step["new"].encode() + line[column + len(step["old"]) :]
            (self.repo / step["path"]).write_bytes(b"".join(lines))
            if broken := self.failing() - old:
                return f"{summary(self.rlm('bug', 'verify'))}; pytest: {len(broken)}"
        return "no seeded edit breaks a test"

    def release(self, old: set[str]) -> str:
        run("git", "rm", "-rq", ".", cwd=self.repo)
        run("git", "reset", "-q", cwd=self.repo)
        self._unpack(self.facts["releases"][1])
        return f"{summary(self.rlm('release', 'verify'))}; pytest: {len(self.failing() - old)}"

    def rename(self, old: set[str]) -> str:
        outcome = self.rlm("rename", "refactor", self.facts["request"], "--apply")["outcome"]
        return outcome + (", but a test fails" if outcome == "verified" and self.failing() - old else "")


def summary(report: dict[str, Any]) -> str:
    codes = Counter(finding["code"] for finding in report["findings"] if finding["severity"] != "note")
    return ", ".join([report["verdict"], *(f"{number} `{code}`" for code, number in codes.items())])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the projects are built and the reports are kept")
    parser.add_argument("names", nargs="*", help="default: all")
    parser.add_argument("--steps", default="comment,bug,release,rename")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    projects = tomllib.loads((DATA / "strangers.toml").read_text())
    for name in args.names or projects:
        project = Stranger(name, projects[name], args.folder.resolve())
        project.reset()
        old, cells = project.failing(), []
        print(f"{name}: {len(old)} failing at the base", file=sys.stderr)
        for step in args.steps.split(","):
            cells.append(getattr(project, step)(old))
            project.reset()
        facts = project.facts
        print(f"| {name} {facts['releases'][0]} | {facts['kind']} | {facts['python']} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
