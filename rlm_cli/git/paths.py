"""Answers questions about paths in a repository, which are relative to its top. The top itself is the empty string."""

import posixpath
import re

_TEST_FOLDERS = {"test", "tests", "unittests", "unit_tests", "integration_tests"}
_TEST_FILE = re.compile(r"(test_.*|.*_tests?|tests?|conftest)\.pyi?")
_BY_PRODUCT = re.compile(
    r"(^|/)(__pycache__|node_modules|\.(pytest|mypy|ruff)_cache|\.hypothesis|\.tox|\.nox|\.eggs"
    r"|[^/]+\.egg-info|build/(lib|temp|bdist|__editable__)(\.[^/]+)?)/"
    r"|\.py[co]$|(^|/)(\.DS_Store|\.coverage)$"
)
_FOR_DEVELOPERS = re.compile(
    r"docs?|examples?|samples?|demos?|bench(marks?)?|scripts?|bin|tools|misc|ci|testing|fixtures|notebooks?"
    r"|setup|noxfile|fabfile|tasks|hatch_build|pdm_build"
)


def is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi"))


def is_test_module(path: str) -> bool:
    return bool(_TEST_FILE.fullmatch(posixpath.basename(path)))


def is_test_code(path: str) -> bool:
    return is_test_module(path) or not _TEST_FOLDERS.isdisjoint(path.split("/")[:-1])


def is_for_developers(name: str) -> bool:
    """Say whether a module, or a path in a project, belongs to its docs, examples or tools, going by its first part."""
    return bool(_FOR_DEVELOPERS.fullmatch(re.split(r"[./]", name)[0]))


def is_by_product(path: str) -> bool:
    """Say whether a tool made this file. Nobody means to commit it, even where it is not ignored."""
    return bool(_BY_PRODUCT.search(path))


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


def relative_to(path: str, folder: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{folder}")


def join(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


def ancestors(folder: str) -> list[str]:
    """List the folder and those above it, nearest first."""
    parts = folder.split("/") if folder else []
    return ["/".join(parts[:end]) for end in range(len(parts), -1, -1)]
