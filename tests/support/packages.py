"""Many small edits to packages of a few modules, laid out side by side in one repository.

An edit is a diff in which `## name` starts a module, `PKG` stands for the package, and the lines after `## probe` are a
program that sets `seen`. The first module is `m`, which the probe finds imported.
"""

import json
import subprocess
import sys
from textwrap import dedent

from support.edits import isolated_from_git_settings, versions
from support.sample import Repo

# Each probe gets a process of its own, so that it sees a first import.
_PROBER = """
import json, os, sys
for package, probe in json.load(sys.stdin):
    if not (pid := os.fork()):
        names = {}
        try:
            exec(f"import {package}.m as m\\n{probe}", names)
        except BaseException as error:
            names["seen"] = f"raises {type(error).__name__}"
        os.write(int(sys.argv[1]), (json.dumps(repr(names["seen"])) + "\\n").encode())
        os._exit(0)
    os.waitpid(pid, 0)
"""


def parts_of(package, edit):
    """The old files, the new files and the probe. A module with no lines on a side is not there."""
    sections = dict(
        part.split("\n", 1)
        for part in f"\n## m\n{dedent(edit).strip(chr(10))}\n".replace("PKG", package).split("\n## ")[1:]
    )
    probe = sections.pop("probe", "")
    texts = {
        f"{package}/{name}.py": versions("".join(f"\n{line}" for line in f"#\n{text}".splitlines()))
        for name, text in sections.items()
    }
    sides = [
        {f"{package}/__init__.py": ""} | {path: pair[side][1:] for path, pair in texts.items() if pair[side].strip()}
        for side in (0, 1)
    ]
    return *sides, probe


class Packages:
    def __init__(self, folder, parts):
        """`parts` maps each package to what `parts_of` gives."""
        self.parts = parts
        old, new = (
            {path: text.encode() for part in parts.values() for path, text in part[side].items()} for side in (0, 1)
        )
        with isolated_from_git_settings():
            self.repo = Repo(folder).commit(old)
        self.before = self._probed()
        self.repo.write(dict.fromkeys(old) | new)
        self.after = self._probed()

    @classmethod
    def of_edits(cls, folder, edits):
        return cls(folder, {name: parts_of(name, edit) for name, edit in edits.items()})

    def change(self):
        with isolated_from_git_settings():
            return self.repo.change()

    def verified(self, python):
        """For each package, the results of its entries by symbol, and its findings."""
        with isolated_from_git_settings():
            result, entries = self.repo.behavior(python=python)
        return {
            package: (
                {name.partition(".")[2]: entry for name, entry in entries.items() if name.partition(".")[0] == package},
                [finding for finding in result.findings if finding.symbol.partition(".")[0] == package],
            )
            for package in self.parts
        }

    def _probed(self):
        probes = [(package, part[2]) for package, part in self.parts.items() if part[2]]
        with (self.repo.path.parent / f"{self.repo.path.name}-probes").open("w+") as answers:
            command = [sys.executable, "-B", "-c", _PROBER, str(answers.fileno())]
            subprocess.run(
                command,
                input=json.dumps(probes),
                text=True,
                cwd=self.repo.path,
                pass_fds=[answers.fileno()],
                check=True,
                capture_output=True,
            )
            answers.seek(0)
            return {package: json.loads(line) for (package, _), line in zip(probes, answers, strict=True)}
