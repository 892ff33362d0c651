"""Parts of a change that running its tests in this environment does not put to the test."""

import re
from collections.abc import Mapping

from rlm_cli.change.code_change import CodeChange
from rlm_cli.change.paths import is_test_code, is_within
from rlm_cli.change.snapshot import SUBMODULE
from rlm_cli.results import some_of
from rlm_cli.workspace.workspace import Workspace

_NATIVE = re.compile(
    r"\.(c|cc|cpp|cxx|h|hh|hpp|hxx|pyx|pxd|pxi|rs|f|f90|f95|cu|zig)(\.in|\.tp)?$"
    r"|(^|/)(Cargo\.(toml|lock)|CMakeLists\.txt|meson\.build)$",
    re.IGNORECASE,
)
_NOT_BUILT = re.compile(r"(^|/)(docs?|examples?|benchmarks?|fixtures|testdata)/")


def untested_parts(change: CodeChange, workspace: Workspace) -> list[str]:
    gaps = []
    paths = [file.path for file in change.files if is_within(file.path, workspace.project)]
    if native := [path for path in paths if _NATIVE.search(path) and not _is_sample(path)]:
        gaps.append(f"native code changed ({some_of(native)}), and rlm does not rebuild it: build it and run the tests")
    manifests = (workspace.manifest(change.base), workspace.manifest(change.head))
    if unmet := workspace.dependencies.unmet(*manifests):
        gaps.append(f"the change requires {some_of(unmet)}: update the environment and run again")
    changed = [path for path in paths if (entry := change.head.entries.get(path)) and entry.mode == SUBMODULE]
    if missing := [
        path for path in changed if path in workspace.copy(change.head, "tests").checkout.missing_submodules
    ]:
        gaps.append(f"the new commit of submodule {some_of(missing)} is not here: run `git submodule update --init`")
    return gaps


def stray_modules(change: CodeChange, workspace: Workspace, loaded: Mapping[str, str]) -> list[str]:
    """Of modules loaded from outside a copy, the project's own: from the checkout, or from an install of it."""
    installation = workspace.installation
    tracked = {*change.base.python_files, *change.head.python_files}
    # Files at the top of a site folder are as likely to be the hooks of an editable install.
    installed = {
        str(distribution.folder.parent / file)
        for distribution in installation.distributions
        for file in distribution.files
        if "/" in file
    }
    return sorted(
        name for name, file in loaded.items() if file in installed or installation.in_repository(file) in tracked
    )


def _is_sample(path: str) -> bool:
    return is_test_code(path) or bool(_NOT_BUILT.search(path))
