"""Enough of GitHub's runner to carry out the action's steps on this machine."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import yaml

from support import ROOT
from support.sample import Repo

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step.get("id", "save"): step for step in ACTION["runs"]["steps"]}


def check_out(origin, path, ref, depth=1):
    """As actions/checkout does: one commit, detached, and no other branch."""
    clone = Repo(path)
    clone.git("remote", "add", "origin", f"file://{origin.path}")
    clone.git("fetch", "--no-tags", *([f"--depth={depth}"] if depth else []), "origin", ref)
    clone.git("checkout", "--detach", "FETCH_HEAD")
    return clone


class Job:
    def __init__(self, workspace, temp, name="push", event=None, inputs=None, **env):
        self._workspace, self._files = workspace, Path(tempfile.mkdtemp(dir=temp))
        (self._files / "event").write_text(json.dumps(event or {}))
        given = {key: entry["default"] for key, entry in ACTION["inputs"].items()} | (inputs or {})
        self.context = {f"inputs.{key}": value for key, value in given.items()}
        self.context |= {"runner.temp": str(temp), "github.job": "verify", "toJSON(matrix)": "null"}
        self._env = {
            **{"CI": "true", "RUNNER_TEMP": str(temp), "RUNNER_OS": "Linux", "RUNNER_ARCH": "X64"},
            **{"GITHUB_ACTION_PATH": str(ROOT), "GITHUB_EVENT_NAME": name, "GITHUB_REF_PROTECTED": "false"},
            **{"GITHUB_EVENT_PATH": str(self._files / "event"), **env},
        }
        self.log = self.summary = ""

    def expand(self, text):
        return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: self.context[found[1]], text)

    def run(self, *ids):
        """The exit code of the first step that fails."""
        for id in ids:
            step, output, summary = STEPS[id], self._files / f"{id}.output", self._files / f"{id}.summary"
            output.touch()
            summary.touch()
            env = {name: self.expand(value) for name, value in step["env"].items()}
            done = subprocess.run(
                ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", self.expand(step["run"])],
                cwd=self._workspace / self.expand(step.get("working-directory", ".")),
                env=os.environ | self._env | env | {"GITHUB_OUTPUT": str(output), "GITHUB_STEP_SUMMARY": str(summary)},
                capture_output=True,
                text=True,
            )
            self.log += done.stdout + done.stderr
            self.summary += summary.read_text()
            for name, _, value in (line.partition("=") for line in output.read_text().splitlines()):
                self.context[f"steps.{id}.outputs.{name}"] = value
            if done.returncode:
                return done.returncode
        return 0
