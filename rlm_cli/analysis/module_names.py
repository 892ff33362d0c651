"""Works out the dotted name by which a file is most likely imported, without asking an interpreter."""

import posixpath
import sys

from rlm_cli.git.paths import ancestors, is_within, join, relative_to
from rlm_cli.git.snapshot import Snapshot

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


def module_name(path: str, side: Snapshot) -> str:
    """A name starts below the project's `src` folder, or else at the outermost package in the project."""
    folders, files = ancestors(posixpath.dirname(path)), side.entries
    packages = [folder for folder in folders if folder and join(folder, "__init__.py") in files]
    plain = [folder for folder in folders if folder not in packages]
    project = owner_of_module(path, side)
    root = next(folder for folder in plain if folder == project or posixpath.basename(folder) == "src")
    packages = [folder for folder in packages if is_within(folder, root)]
    if packages and posixpath.basename(root) != "src":
        root = posixpath.dirname(packages[-1])
    top = _dotted(path, root).partition(".")[0]
    # A folder with no __init__.py holds the sources, or is a namespace package. Only the imports tell.
    above = (folder for folder in ancestors(root)[1:] if is_within(folder, project))
    return _dotted(path, next((f for f in above if _is_namespace(side, _dotted(root, f), top)), root))


def owner_of_module(path: str, side: Snapshot) -> str:
    """The nearest folder above a file that is no package and has a project's files, or else the top."""
    plain = (folder for folder in ancestors(posixpath.dirname(path)) if join(folder, "__init__.py") not in side.entries)
    return next((folder for folder in plain if any(join(folder, f) in side.entries for f in _PROJECT_FILES)), "")


def module_stem(path: str) -> str:
    """The last part of a module's dotted name: `cart` for both `shop/cart.py` and `shop/cart/__init__.py`."""
    folder, name = posixpath.split(path)
    return posixpath.basename(folder) if folder and is_package_file(path) else posixpath.splitext(name)[0]


def is_part_of(name: str, whole: str) -> bool:
    """Whether a dotted name is `whole` or lies inside it, as `shop.cart` does in `shop`."""
    return f"{name}.".startswith(f"{whole}.")


def is_package_file(path: str) -> bool:
    return posixpath.basename(path).startswith("__init__.")


def is_in_a_package(side: Snapshot, path: str) -> bool:
    return join(posixpath.dirname(path), "__init__.py") in side.entries


def _dotted(path: str, root: str) -> str:
    return relative_to(path, root).removesuffix(".py").removesuffix(".pyi").replace("/", ".").removesuffix(".__init__")


def _is_namespace(side: Snapshot, prefix: str, top: str) -> bool:
    """Whether the code imports `top` as `prefix.top` more often than on its own."""
    if not all(map(str.isidentifier, [*prefix.split("."), top])):
        return False
    lines = [line.replace(",", " ").replace("(", " ").split() for line in side.imports_from(prefix)]
    long = sum(is_part_of(words[1], f"{prefix}.{top}") or (words[1] == prefix and top in words[3:]) for words in lines)
    return bool(long) and (top in sys.stdlib_module_names or long > len(side.imports_from(top)))
