"""Tells test code from product code that is only named like a test."""

import posixpath
import re

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.module_names import is_in_a_package, module_name
from rlm_cli.git.paths import ancestors, is_test_code, is_test_module, join
from rlm_cli.git.snapshot import Snapshot

_HOLDS_TESTS = re.compile(
    rb"\bdef\s+test|\bclass\s+\w*Test|\b(import|from)\s+(pytest|unittest|doctest|hypothesis|django\.test)\b"
)
# An import statement, or a line of a long one, with `test` in a name. Only files that have one are parsed.
_IMPORTS_A_TEST_NAME = re.compile(
    rb"\b(from|import)\b[^\n]*(\b|_)(unit|conf)?tests?(\b|_)|^[ \t]+(\w+_)?tests?(_\w+)?,?\r?$", re.M
)


def is_test(change: CodeChange, path: str) -> bool:
    """Whether a file belongs to the tests on every side that has it.

    Its path must say so, it must hold tests or lie in a folder of them, and product code must not import it.
    """
    if not is_test_code(path):
        return False
    sides = [side for side in (change.base, change.head) if path in side.entries]
    is_imported = any(path in _imported_by_the_product(change, side) for side in sides)
    return not is_imported and any(_has_tests(change, side, path) for side in sides)


def _has_tests(change: CodeChange, side: Snapshot, path: str) -> bool:
    """A test folder at the top of a project counts even before it has a test. One inside a package needs a test."""
    for folder in ancestors(posixpath.dirname(path)):
        is_named_so = is_test_code(join(folder, "_")) and not is_test_code(folder)
        if is_named_so and (not is_in_a_package(side, folder) or folder in _folders_with_test_modules(change, side)):
            return True
    is_conventional = posixpath.basename(path) == "conftest.py" or not (side.read(path) or b"").strip()
    return is_test_module(path) and (is_conventional or bool(_HOLDS_TESTS.search(side.read(path) or b"")))


def _folders_with_test_modules(change: CodeChange, side: Snapshot) -> set[str]:
    def find() -> set[str]:
        return {up for path in side.python_files if is_test_module(path) for up in ancestors(posixpath.dirname(path))}

    return change.once(("folders with test modules", side.tree), find)


def _imported_by_the_product(change: CodeChange, side: Snapshot) -> set[str]:
    """The files named like tests that the product imports, directly or through each other."""

    def find() -> set[str]:
        texts = ((path, text) for path, text in change.index(side).texts.items() if b"test" in text)
        importers = [path for path, text in texts if not is_test_code(path) and _IMPORTS_A_TEST_NAME.search(text)]
        named_like_tests = [path for path in side.python_files if is_test_code(path)] if importers else []
        by_module = {module_name(path, side): path for path in named_like_tests}
        found: set[str] = set()
        for importer in importers:
            names = (name for item in change.imports(side, importer) for name in (item.module, item.target))
            for path in filter(None, map(by_module.get, names)):
                # A script that runs the suite imports real tests, and does not make them part of the product.
                if path not in found and (is_in_a_package(side, importer) or not _has_tests(change, side, path)):
                    found.add(path)
                    importers.append(path)
        return found

    return change.once(("tests that the product imports", side.tree), find)
