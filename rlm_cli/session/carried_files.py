"""Chooses the files that git does not hold but a copy needs: generated modules, built extensions, data and `.env`."""

import os
import posixpath
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from rlm_cli import debug_log
from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.git.ignore_rules import ignored
from rlm_cli.git.paths import ancestors, is_by_product, join
from rlm_cli.git.repository import split_names
from rlm_cli.git.snapshot import untracked_files
from rlm_cli.limits import MEGABYTE
from rlm_cli.session.layout import Installation, Layout

_MOST_BYTES_EACH = 20 * MEGABYTE
_MOST_BYTES = 100 * MEGABYTE
_MOST_FILES_IN_A_FOLDER = 2_000
EXTENSIONS = (".so", ".pyd", ".dylib")
_NEVER = re.compile(r"(^|/)(\.[^/]+|_?build|dist|target|htmlcov|site|wheelhouse|__pypackages__)/$")


@dataclass(frozen=True)
class Carried:
    # Each file's path in the copy, and where it is read from.
    files: dict[str, Path]
    too_large: tuple[str, ...]


def files_to_carry(change: CodeChange, globs: tuple[str, ...], project: str) -> Carried:
    """Choose the ignored files that lie beside tracked ones, up to a size, and all that the `carry` globs match."""
    root = change.repository.root
    tracked = change.base.entries.keys() | change.head.entries.keys()
    folders = {folder for path in tracked for folder in ancestors(posixpath.dirname(path))}
    files, too_large, total = {}, [], 0
    for name in sorted(_ignored(change), key=lambda name: name.endswith("/")):
        if posixpath.dirname(name.rstrip("/")) not in folders or not _is_wanted(root, name, folders):
            continue
        members = list(islice(_walk(root / name), _MOST_FILES_IN_A_FOLDER + 1))
        size = sum(path.lstat().st_size for path in members if not path.name.endswith(EXTENSIONS))
        if len(members) > _MOST_FILES_IN_A_FOLDER or size > _MOST_BYTES_EACH or total + size > _MOST_BYTES:
            too_large.append(name)
        else:
            total += size
            files |= {path.relative_to(root).as_posix(): path for path in members}
    for pattern in globs:
        for match in (root / project).glob(pattern.strip("/") or "*"):
            files |= {join("", path.relative_to(root).as_posix()): path for path in _walk(match)}
    # What one side tracks must not stand in on the other, where the change may have deleted it.
    never = tracked | debug_log.names_in(root)
    files = {path: file for path, file in files.items() if path not in never and not path.startswith(("../", ".git/"))}
    left = (name for name in too_large if not any(path.startswith(name) for path in files))
    return Carried(files, tuple(left))


def built_by_install(change: CodeChange, layout: Layout, installation: Installation) -> dict[str, Path]:
    """Find the extensions and generated modules that a regular install has and the checkout lacks."""
    found = {}
    for distribution in installation.distributions:
        for file in distribution.files:
            for name, home in layout.names.items():
                if file.startswith(prefix := name.replace(".", "/") + "/"):
                    found[join(home, file.removeprefix(prefix))] = distribution.folder.parent / file
    found = {path: source for path, source in found.items() if path not in change.base.entries and source.is_file()}
    generated = ignored(change.repository, found)
    return {
        path: source
        for path, source in found.items()
        if path in generated or path.endswith((*EXTENSIONS, "/_version.py"))
    }


def shadows_source(path: str, tracked: Container[str]) -> bool:
    """Say whether this is a compiled form of a tracked module, which Python would load in its place."""
    folder, name = posixpath.split(path)
    return name.endswith(EXTENSIONS) and join(folder, name.partition(".")[0] + ".py") in tracked


def _ignored(change: CodeChange) -> list[str]:
    repository = change.repository
    index = repository.copy_index()
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    names = split_names(repository.run(*listing, GIT_INDEX_FILE=index))
    return names + [name for name in untracked_files(repository, index).by_products if ".egg-info/" in name]


def _is_wanted(root: Path, name: str, tracked_folders: set[str]) -> bool:
    if is_by_product(name) and ".egg-info/" not in name:
        return False
    if name.rstrip("/") in tracked_folders:
        return False  # Only on another branch; what is in it here is left over.
    return not _NEVER.search(name) and not _is_foreign(root / name)


def _is_foreign(folder: Path) -> bool:
    """Say whether a folder is an environment, another repository or a cache."""
    return any(os.path.exists(folder / marker) for marker in ("pyvenv.cfg", "conda-meta", ".git", "CACHEDIR.TAG"))


def _walk(path: Path) -> Iterator[Path]:
    if path.is_symlink() or path.is_file():
        if os.access(path, os.R_OK):
            yield path
    elif path.is_dir() and path.name != "__pycache__" and not _is_foreign(path) and os.access(path, os.R_OK):
        for child in path.iterdir():
            yield from _walk(child)
