"""The head's code with the base's tests, fixtures, test data, doctests and pytest config."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.product_code import is_test
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import FUNCTIONS
from rlm_cli.checks.integrity.additions import only_adds_tests, reaches_other_tests
from rlm_cli.checks.integrity.renamed_tests import Carrier
from rlm_cli.checks.integrity.renames import Renames
from rlm_cli.git.changed_files import ChangedFile
from rlm_cli.git.paths import is_python, is_test_code, relative_to
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.testrun.suite_layout import SuiteLayout

_TEST_DATA = re.compile(
    r"(^|/)(test_?data|__snapshots__|snapshots|golden|cassettes|expected)/|\.(ambr|snap|golden)$|\.approved\."
)
_TEST_SUPPORT = re.compile(r"(testing|fixtures|specs?)/")
_PROMPT = b">>> "


@dataclass(frozen=True)
class OldSuite:
    side: Snapshot
    # The test files of the base that could come out differently. None for all.
    files: tuple[str, ...] | None


def old_suite(change: CodeChange, project: str, layout: SuiteLayout, has_other_arguments: bool) -> OldSuite | None:
    """None if no test of the base can have been weakened."""
    renames = Renames(change)
    carrier = Carrier(renames)
    edits: dict[str, bytes | None] = {}
    files: set[str] | None = None if has_other_arguments else set()
    for file in change.files:
        restored = _restored(change, file, carrier, project, layout)
        edits |= restored
        if restored and not only_adds_tests(change, file):
            has_doctests_only = not _is_of_the_suite(change, file.path, project, layout)
            is_alone = is_python(file.path) and (has_doctests_only or not reaches_other_tests(change, file))
            files = {*files, file.old_path or file.path, file.path} if files is not None and is_alone else None
    if files == set():
        return None
    side = change.head.with_files(edits)
    if side == change.base:
        return None
    aliases = {path: (side.read(path) or b"") + text for path, text in renames.aliases().items()}
    return OldSuite(side.with_files(aliases), None if files is None else tuple(sorted(files)))


def _restored(
    change: CodeChange, file: ChangedFile, carrier: Carrier, project: str, layout: SuiteLayout
) -> dict[str, bytes | None]:
    old, new = file.old_path, file.new_path
    before, after = old and change.base.read(old), new and change.head.read(new)
    is_named_config = old and old == layout.config_path
    if is_named_config or any(
        path and layout.is_reconfigured(change, path) and not is_python(path) for path in (old, new)
    ):
        return {**({new: None} if new else {}), **({old: before or b""} if old else {})}
    path = old or file.path
    is_document = not is_python(path) and path.endswith((".txt", ".rst", ".md")) and _PROMPT in (before or b"")
    if _is_of_the_suite(change, path, project, layout) or is_document:
        if old and before is None:  # A submodule, or a link to a folder.
            return {}
        text = (
            carrier.carried(before or b"", after or b"", path if is_python(path) else None)
            if is_python(path) or is_document
            else before
        )
        # A helper that became part of the product stays where the product needs it.
        gone = (
            {new: None}
            if new and (not old or _is_of_the_suite(change, new, project, layout) or not is_python(new))
            else {}
        )
        return {**gone, **({old: text or b""} if old else {})}
    if new and is_python(new) and (text := _with_old_examples(change, new, carrier)):
        return {new: text}
    return {}


def _with_old_examples(change: CodeChange, path: str, carrier: Carrier) -> bytes | None:
    if not any(_PROMPT in (change.base.read(old) or b"") for old in change.by_old_path if is_python(old)):
        return None
    base, head = Program.before(change), Program.after(change)
    lines, splices = (change.head.read(path) or b"").splitlines(keepends=True), []
    for symbol in head.symbols(path).values():
        old = change.pairs.backward.get(symbol)
        for before, after in zip(_documented(base, old), _documented(head, symbol), strict=False) if old else ():
            was, now = (ast.get_docstring(node, clean=False) or "" for node in (before, after))
            if ">>> " in was and was != now and after.body:
                carried = carrier.carried(was.encode(errors="replace"), now.encode(errors="replace"), None).decode()
                splices += [(after.body[0], bool(now), carried)] if carried != now else []
    for first, replaces, text in sorted(splices, key=lambda splice: -splice[0].lineno):
        start = min(node.lineno for node in [first, *getattr(first, "decorator_list", [])]) - 1
        lead, end = lines[start][: first.col_offset], first.end_lineno or first.lineno
        if replaces:
            lines[start:end] = [lead + ascii(text).encode() + lines[end - 1][first.end_col_offset :]]
        elif not lead.strip():
            lines.insert(start, lead + ascii(text).encode() + b"\n")
    return b"".join(lines) if splices else None


def _documented(
    program: Program, symbol: Symbol
) -> Iterator[ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef]:
    nodes = program.definitions(symbol) if symbol.qualname else [program.module(symbol.path).tree]
    return (node for node in nodes if isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.Module)))


def _is_of_the_suite(change: CodeChange, path: str, project: str, layout: SuiteLayout) -> bool:
    inside = relative_to(path, project)
    is_named = is_python(path) and layout.matches_test_pattern(path)
    if is_python(path) and is_test_code(path):
        return is_test(change, path)
    return is_test_code(path) or is_named or bool(_TEST_DATA.search(path) or _TEST_SUPPORT.match(inside))
