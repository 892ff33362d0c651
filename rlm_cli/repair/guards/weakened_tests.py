"""This module finds tests that a patch weakens. The integrity check sees that only if they would now fail."""

import ast
from collections import Counter
from collections.abc import Iterator

from rlm_cli.analysis.program import Program
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import dotted_name, tokens
from rlm_cli.git.paths import is_test_code
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.repair.task import Task
from rlm_cli.results import Finding, Place, Severity

_SKIPS = {"skip", "skipif", "skipIf", "skipUnless", "skipTest", "xfail", "importorskip", "expectedFailure"}
_CHECKING_CALLS = ("assert", "raises", "warns", "parametrize")


def weakened_tests_in(task: Task, files: Snapshot) -> Iterator[Finding]:
    patch = task.patch_alone(files)
    before, after = Program.before(patch), Program.after(patch)

    def how_weakened(old: Symbol, new: Symbol | None) -> str:
        is_test = old.is_function and old.short_name.startswith("test")
        if new is None or (is_test and not new.short_name.startswith("test")):
            return "removes this test" if is_test else ""
        if _SKIPS.intersection(new.content) - set(old.content):
            return "skips it"
        has_lost_one = old.is_function and _assertions(before, old) - _assertions(after, new)
        return "removes or alters one of its assertions" if has_lost_one else ""

    for path in (file.old_path for file in patch.python_files if file.old_path and is_test_code(file.old_path)):
        for old in before.symbols(path).values():
            if how := how_weakened(old, patch.new_self(old)):
                yield Finding(
                    check="integrity",
                    code="test-weakened",
                    severity=Severity.ERROR,
                    message=f"The patch {how}",
                    place=Place(old.path, old.line),
                    test="::".join([old.path, *filter(None, old.qualname.split("."))]),
                )


def _assertions(program: Program, symbol: Symbol) -> Counter[tuple[str, ...]]:
    """Count a test's assertions by their constants and operators. Names are left out, to allow renames."""
    found = Counter[tuple[str, ...]]()
    for node in (node for definition in program.definitions(symbol) for node in ast.walk(definition)):
        callee = (dotted_name(node.func) or "").rpartition(".")[2] if isinstance(node, ast.Call) else ""
        if isinstance(node, ast.Assert) or callee.startswith(_CHECKING_CALLS):
            words = tokens(node.test if isinstance(node, ast.Assert) else node)
            shape = (word for word in words if word[0] in "<=" and word not in ("<Name", "<Attribute", "<keyword"))
            found[callee, *shape] += 1
    return found
