"""The dotted name by which a file is most likely imported, judged without an interpreter."""

import posixpath
import sys

from rlm_cli.git.paths import ancestors, is_within, join, relative_to
from rlm_cli.git.snapshot import Snapshot

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


def module_name(path: str, side: Snapshot) -> str:
    folders, files = ancestors(posixpath.dirname(path)), side.entries
    packages = [folder for folder in folders if folder and join(folder, "__init__.py") in files]
    plain = [folder for folder in folders if folder not in packages]
    project = next(folder for folder in plain if not folder or any(join(folder, f) in files for f in _PROJECT_FILES))
    root = next(folder for folder in plain if folder == project or posixpath.basename(folder) == "src")
    packages = [folder for folder in packages if is_within(folder, root)]
    if packages and posixpath.basename(root) != "src":
        root = posixpath.dirname(packages[-1])
    top = _dotted(path, root).partition(".")[0]
    # A folder with no __init__.py holds the sources, or is a namespace package. Only the imports tell.
    above = (folder for folder in ancestors(root)[1:] if is_within(folder, project))
    return _dotted(path, next((f for f in above if _is_namespace(side, _dotted(root, f), top)), root))


def _dotted(path: str, root: str) -> str:
    return relative_to(path, root).removesuffix(".py").removesuffix(".pyi").replace("/", ".").removesuffix(".__init__")


def _is_namespace(side: Snapshot, prefix: str, top: str) -> bool:
    if not all(map(str.isidentifier, [*prefix.split("."), top])):
        return False
    lines = [line.replace(",", " ").replace("(", " ").split() for line in side.imports_from(prefix)]
    long = sum(
        f"{words[1]}.".startswith(f"{prefix}.{top}.") or (words[1] == prefix and top in words[3:]) for words in lines
    )
    return bool(long) and (top in sys.stdlib_module_names or long > len(side.imports_from(top)))
