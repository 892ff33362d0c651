"""Which files configure pytest, and which files it takes for test modules."""

import os
import posixpath

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.config.toml import read_toml_or_nothing, table
from rlm_cli.errors import CannotCheckError
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.session.cache import digest
from rlm_cli.session.manifests import read_ini
from rlm_cli.session.run import Run
from rlm_cli.testrun.pytest.runner import PytestRunner, RunPlan
from rlm_cli.testrun.suite_run import PytestConfig

_PYTEST_FILES = ("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
# In these, only one section is pytest's.
SHARED_FILES = ("pyproject.toml", "tox.ini", "setup.cfg")
_MAY_CONFIGURE = (".toml", ".ini", ".cfg", "conftest.py")
_PATIENCE = 60.0


def configures_pytest(change: CodeChange, path: str) -> bool:
    """Whether the change to this file is one to pytest's configuration."""
    return posixpath.basename(path) in _PYTEST_FILES or _section(change.base, path) != _section(change.head, path)


def ask_for_config(runner: PytestRunner, workspace: Run, side: Snapshot) -> PytestConfig:
    """Ask pytest, which alone knows what file it reads. That takes a run, which is spared if nothing is set."""
    paths = sorted(path for path in side.entries if path.endswith(_MAY_CONFIGURE))
    options = (runner.args.options(), os.environ.get("PYTEST_ADDOPTS", ""))
    if not any(options) and not any(b"python_files" in text for _, text in side.scan(paths)):
        return PytestConfig([], None)
    if not workspace.interpreter.has_pytest:
        raise CannotCheckError("pytest is not installed, so it cannot say which files are tests")

    def ask() -> PytestConfig | None:
        return runner.run(side, RunPlan(_PATIENCE, only=(), files=())).config

    # An option may name a file of any kind, so the answer to one with options is kept for that tree alone.
    files = side.tree if any(options) else [(path, side.entries[path]) for path in paths]
    answer = workspace.cache.once(
        f"pytest-config/{digest(workspace.tools_digest, workspace.project.folder, options, files)}", ask
    )
    return PytestConfig(*answer) if answer else PytestConfig([], None)


def _section(side: Snapshot, path: str) -> object:
    match posixpath.basename(path):
        case "pyproject.toml":
            return table(read_toml_or_nothing(side, path), "tool", "pytest")
        case "tox.ini":
            return read_ini(side, path).get("pytest")
        case "setup.cfg":
            return read_ini(side, path).get("tool:pytest")
    return None
