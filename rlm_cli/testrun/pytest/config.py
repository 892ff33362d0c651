"""Finds out which files configure pytest, and which files it takes for test modules."""

import dataclasses
import posixpath
from collections.abc import Callable

from rlm_cli.errors import CannotCheckError
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.probes.suite_messages import Configured
from rlm_cli.session.cache import digest
from rlm_cli.session.run import Run
from rlm_cli.testrun.suite_layout import SuiteLayout

DEFAULT_LAYOUT = SuiteLayout(
    config_names=("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    config_sections={"pyproject.toml": ("tool", "pytest"), "tox.ini": ("pytest",), "setup.cfg": ("tool:pytest",)},
)
_MAY_CONFIGURE = (".toml", ".ini", ".cfg", "conftest.py")


def configured_layout(run: Run, side: Snapshot, options: str, ask: Callable[[], Configured | None]) -> SuiteLayout:
    """Only pytest knows which file it reads. `ask` runs it, which is spared if nothing could change the defaults."""
    paths = sorted(path for path in side.entries if path.endswith(_MAY_CONFIGURE))
    given = (options, run.project.environment.get("PYTEST_ADDOPTS", ""))
    if not any(given) and not any(b"python_files" in text for _, text in side.scan(paths)):
        return DEFAULT_LAYOUT
    if not run.interpreter.has_pytest:
        raise CannotCheckError("pytest is not installed, so it cannot say which files are tests")
    # An option may name a file of any kind, so with options the answer is kept for that tree alone.
    files = side.tree if any(given) else [(path, side.entries[path]) for path in paths]
    answer = run.cache.once(f"pytest-config/{digest(run.tools_digest, run.project.folder, given, files)}", ask)
    patterns, path = answer or ((), None)
    is_shared = posixpath.basename(path or "") in DEFAULT_LAYOUT.config_sections
    return dataclasses.replace(DEFAULT_LAYOUT, test_patterns=tuple(patterns), config_path=None if is_shared else path)
