"""`rlm init --workflow` adds a GitHub workflow that uses rlm's action."""

import json
import re
from pathlib import Path

from rlm_cli.config.toml import parse_toml, table
from rlm_cli.git.repository import Repository
from rlm_cli.service.onboarding import files
from rlm_cli.service.onboarding.installation import RUNS_RLM, own_action

_UNKNOWN_ACTION = "OWNER/rlm@main"
_USES_RLM = re.compile(r"^[^#\n]*uses: *\S+/rlm(-cli)?@", re.MULTILINE)
_WORKFLOW = """\
name: rlm

on:
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          {python}
      - name: Install what the project's tests need
{folder}        run: |
{install}
      - uses: {action}
{inputs}"""


def add_workflow(repository: Repository, here: Path) -> list[str]:
    folder = repository.root / ".github/workflows"
    path = folder / "rlm.yml"
    for other in sorted(folder.glob("*.y*ml")):
        text = files.read(other) or ""
        if other == path or _USES_RLM.search(text) or RUNS_RLM.search(text):
            return [f"The workflow is there already, in {files.shown(other, here)}.", *_to_fill_in(text)]
    project = files.project_around(here, repository.root)
    # pyenv also takes the name of an environment there.
    is_pinned = re.fullmatch(r"[0-9.]+\s*", files.read(repository.root / ".python-version") or "")
    inside = f"working-directory: {json.dumps(files.shown(project, repository.root), ensure_ascii=False)}"
    text = _WORKFLOW.format(
        python="python-version-file: .python-version" if is_pinned else 'python-version: "3.x"',
        folder=f"        {inside}\n" if project != repository.root else "",
        inputs=f"        with:\n          {inside}\n" if project != repository.root else "",
        install="\n".join(f"          {command}" for command in _install_commands(project)),
        action=own_action(repository.environment)
        or f"{_UNKNOWN_ACTION}  # Fill in the GitHub repository that you have rlm from.",
    )
    files.save(path, text)
    return [
        f"Wrote {files.shown(path, here)}. Check that its install step gives your tests all they need.",
        *_to_fill_in(text),
    ]


def _to_fill_in(workflow: str) -> list[str]:
    said = f"It cannot run yet: replace {_UNKNOWN_ACTION} with a GitHub repository that holds rlm, and a commit of it."
    return [said] * (_UNKNOWN_ACTION in workflow)


def _install_commands(project: Path) -> list[str]:
    """Guess how to install the project. Each way leaves its environment where rlm looks for it."""
    for lock, tool, command in (
        ("uv.lock", "uv", "sync --all-extras"),
        ("poetry.lock", "poetry", "install --all-extras"),
        ("pdm.lock", "pdm", "install"),
        ("Pipfile", "pipenv", "install --dev"),
    ):
        if (project / lock).exists():
            return [f"python -m pip install {tool}", f"{tool} {command}"]
    source = (files.read(project / "pyproject.toml") or "").encode(errors="surrogateescape")
    settings, for_tests = parse_toml(source, "pyproject.toml"), ("test", "tests", "testing", "dev")
    wanted = ["pytest"]
    if "project" in settings or (project / "setup.py").exists():
        extras = ",".join(name for name in for_tests if name in table(settings, "project", "optional-dependencies"))
        wanted.append(f"--editable '.[{extras}]'" if extras else "--editable .")
    groups = [f"--group {name}" for name in for_tests if name in table(settings, "dependency-groups")]
    lists = ("requirements.txt", *(f"requirements-{name}.txt" for name in for_tests))
    wanted += [*groups, *(f"-r {name}" for name in lists if (project / name).exists())]
    return [f"python -m venv {'--upgrade-deps ' * bool(groups)}.venv", f".venv/bin/pip install {' '.join(wanted)}"]
