"""Tells whether a test stopped running because the change edited the tests, which is the author's own decision."""

import posixpath

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.symbols import SymbolKind
from rlm_cli.git.paths import is_python, is_test_code, is_test_module, is_within
from rlm_cli.testrun.suite_layout import SuiteLayout
from rlm_cli.testrun.suite_run import Case


class SuiteEdits:
    def __init__(self, change: CodeChange, layout: SuiteLayout) -> None:
        self._change = change
        paths = {*change.by_old_path, *change.by_new_path}
        self._reconfigured = {posixpath.dirname(path) for path in paths if layout.is_reconfigured(change, path)}
        self._helpers = {
            posixpath.basename(path.removesuffix("/__init__.py")).removesuffix(".py")
            for path in change.by_old_path
            if is_python(path) and is_test_code(path)
        }

    def explain(self, case: Case) -> bool:
        """Whether the change edited this test of the base, a helper that it imports, or the runner's config for it."""
        change = self._change
        if any(is_within(case.path, folder) for folder in self._reconfigured):
            return True
        if case.path in change.by_old_path and self._own_file_explains(case):
            return True
        imported = change.imports(change.base, case.path) if self._helpers and is_python(case.path) else []
        return any(not self._helpers.isdisjoint(item.target.split(".")[-2:]) for item in imported)

    def _own_file_explains(self, case: Case) -> bool:
        change = self._change
        if not is_test_module(case.path) or change.new_path(case.path) != case.path:
            return True
        # Adding or editing another test in the same file is not a change for this one.
        return any(
            symbol.kind not in (SymbolKind.FUNCTION, SymbolKind.METHOD)
            or not (short := (symbol.old_name or symbol.name).rpartition(".")[2]).startswith("test")
            or short == case.name
            for symbol in change.symbols
            if case.path in (symbol.path, symbol.old_path)
        )
