"""What a repository-relative path says about its file."""

import posixpath
import re

_TEST_FOLDERS = {"test", "tests", "unittests", "unit_tests", "integration_tests"}
_TEST_FILE = re.compile(r"(test_.*|.*_tests?|tests?|conftest)\.pyi?")
_BY_PRODUCT = re.compile(
    r"(^|/)(__pycache__|node_modules|\.(pytest|mypy|ruff)_cache|\.hypothesis|\.tox|\.nox|\.eggs"
    r"|[^/]+\.egg-info|build/(lib|temp|bdist|__editable__)(\.[^/]+)?)/"
    r"|\.py[co]$|(^|/)(\.DS_Store|\.coverage)$"
)


def is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi"))


def is_test_module(path: str) -> bool:
    return bool(_TEST_FILE.fullmatch(posixpath.basename(path)))


def is_test_code(path: str) -> bool:
    return is_test_module(path) or not _TEST_FOLDERS.isdisjoint(path.split("/")[:-1])


def is_by_product(path: str) -> bool:
    """Whether a tool made this file. Nobody means to commit it, even where it is not ignored."""
    return bool(_BY_PRODUCT.search(path))


def is_within(path: str, folder: str) -> bool:
    """The repository's top folder is the empty string."""
    return not folder or path == folder or path.startswith(f"{folder}/")


def relative_to(path: str, folder: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{folder}")


def join(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


def ancestors(folder: str) -> list[str]:
    """The folder and those above it, nearest first."""
    parts = folder.split("/") if folder else []
    return ["/".join(parts[:end]) for end in range(len(parts), -1, -1)]
