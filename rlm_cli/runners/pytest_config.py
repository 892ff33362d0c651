"""Which files configure pytest."""

import posixpath

from rlm_cli.change.code_change import CodeChange
from rlm_cli.change.paths import join
from rlm_cli.change.snapshot import Snapshot
from rlm_cli.config.toml import read_toml_or_nothing, strings, table
from rlm_cli.workspace.manifests import read_ini

_PYTEST_FILES = ("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")


def configures_pytest(change: CodeChange, path: str) -> bool:
    """Whether the change to this file is one to pytest's configuration."""
    return posixpath.basename(path) in _PYTEST_FILES or _section(change.base, path) != _section(change.head, path)


def test_file_patterns(side: Snapshot, project: str) -> list[str]:
    """The project's own `python_files`."""
    sections = [table(_section(side, join(project, name))) for name in ("pyproject.toml", "tox.ini", "setup.cfg")]
    sections += [table(sections[0], "ini_options"), read_ini(side, join(project, "pytest.ini")).get("pytest", {})]
    values = (section.get("python_files", "") for section in sections)
    return [glob for value in values for glob in (value.split() if isinstance(value, str) else strings(value))]


def _section(side: Snapshot, path: str) -> object:
    match posixpath.basename(path):
        case "pyproject.toml":
            return table(read_toml_or_nothing(side, path), "tool", "pytest")
        case "tox.ini":
            return read_ini(side, path).get("pytest")
        case "setup.cfg":
            return read_ini(side, path).get("tool:pytest")
    return None
