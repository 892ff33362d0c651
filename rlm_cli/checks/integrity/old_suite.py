"""The head's code with the base's tests, fixtures, test data, doctests and pytest config."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rlm_cli.change.code_change import CodeChange
from rlm_cli.change.files import ChangedFile
from rlm_cli.change.paths import is_python, is_test_code, is_test_module
from rlm_cli.change.program import Program
from rlm_cli.change.snapshot import Snapshot
from rlm_cli.change.symbols import Symbol
from rlm_cli.change.syntax import FUNCTIONS, tokens
from rlm_cli.checks.integrity.carrying import Renames
from rlm_cli.runners.pytest_config import configures_pytest

_TEST_DATA = re.compile(
    r"(^|/)(test_?data|__snapshots__|snapshots|golden|cassettes|expected)/|\.(ambr|snap|golden)$|\.approved\."
)
_PROMPT = b">>> "


@dataclass(frozen=True)
class OldSuite:
    side: Snapshot
    # The test files of the base that could come out differently. None for all.
    files: tuple[str, ...] | None


def old_suite(change: CodeChange, has_other_arguments: bool) -> OldSuite | None:
    """None if no test of the base can have been weakened."""
    renames = Renames(change)
    edits: dict[str, bytes | None] = {}
    files: set[str] | None = None if has_other_arguments else set()
    for file in change.files:
        restored = _restored(change, file, renames)
        edits |= restored
        if restored and not _only_adds_tests(change, file):
            is_alone = file.old_path and is_python(file.path) and not _reaches_other_tests(change, file)
            files = {*files, file.old_path or "", file.path} if files is not None and is_alone else None
    if files == set():
        return None
    side = change.head.with_files(edits)
    if side == change.base:
        return None
    aliases = {path: (side.read(path) or b"") + text for path, text in renames.aliases().items()}
    return OldSuite(side.with_files(aliases), None if files is None else tuple(sorted(files)))


def _restored(change: CodeChange, file: ChangedFile, renames: Renames) -> dict[str, bytes | None]:
    old, new = file.old_path, file.new_path
    before, after = old and change.base.read(old), new and change.head.read(new)
    if any(path and configures_pytest(change, path) and not is_python(path) for path in (old, new)):
        return {**({new: None} if new else {}), **({old: before or b""} if old else {})}
    path = old or file.path
    is_document = not is_python(path) and path.endswith((".txt", ".rst", ".md")) and _PROMPT in (before or b"")
    if is_test_code(path) or _TEST_DATA.search(path) or is_document:
        if old and before is None:  # A submodule, or a link to a folder.
            return {}
        text = (
            renames.carried(before or b"", after or b"", is_python(path)) if is_python(path) or is_document else before
        )
        # A helper that became part of the product stays where the product needs it.
        gone = {new: None} if new and (not old or is_test_code(new) or not is_python(new)) else {}
        return {**gone, **({old: text or b""} if old else {})}
    if new and is_python(new) and (text := _with_old_examples(change, new, renames)):
        return {new: text}
    return {}


def _with_old_examples(change: CodeChange, path: str, renames: Renames) -> bytes | None:
    if not any(_PROMPT in (change.base.read(old) or b"") for old in change.by_old_path if is_python(old)):
        return None
    base, head = Program(change, change.base, True), Program(change, change.head, False)
    lines, splices = (change.head.read(path) or b"").splitlines(keepends=True), []
    for symbol in head.symbols(path).values():
        old = change.pairs.backward.get(symbol)
        for before, after in zip(_documented(base, old), _documented(head, symbol), strict=False) if old else ():
            was, now = (ast.get_docstring(node, clean=False) or "" for node in (before, after))
            if ">>> " in was and was != now and after.body:
                carried = renames.carried(was.encode(errors="replace"), now.encode(errors="replace"), False).decode()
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


def _only_adds_tests(change: CodeChange, file: ChangedFile) -> bool:
    """Whether all that was there is as it was, and what is new is tests with names of their own, and imports."""
    if not _is_test_file(file.path) or file.new_path is None or file.old_path not in (None, file.path):
        return False
    old, new = file.old_path and change.tree(change.base, file.old_path), change.tree(change.head, file.path)
    return bool(new) and _extends(old.body if old else [], new.body)


def _extends(old: list[ast.stmt], new: list[ast.stmt]) -> bool:
    waiting = list(old)
    taken = {word for node in old for word in tokens(node)}
    for node in new:
        first = waiting[0] if waiting else None
        if first and list(tokens(first)) == list(tokens(node)):
            waiting.pop(0)
        elif isinstance(first, ast.ClassDef) and isinstance(node, ast.ClassDef) and _header(first) == _header(node):
            if not _extends(vars(waiting.pop(0))["body"], node.body):
                return False
        elif not _is_new_test(node, taken):
            return False
    return not waiting


def _is_new_test(node: ast.stmt, taken: set[str]) -> bool:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return not any(alias.name == "*" or (alias.asname or alias.name) in taken for alias in node.names) or not taken
    is_test = (
        isinstance(node, (*FUNCTIONS, ast.ClassDef)) and node.name.lower().startswith("test") and node.name not in taken
    )
    return (is_test and "fixture" not in tokens(node)) or (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    )


def _header(node: ast.ClassDef) -> list[str]:
    return list(tokens([node.name, node.bases, node.keywords, node.decorator_list]))


def _is_test_file(path: str) -> bool:
    return is_test_module(path) and not path.endswith("conftest.py")


def _reaches_other_tests(change: CodeChange, file: ChangedFile) -> bool:
    path = file.old_path or file.path
    if not _is_test_file(path):
        return is_test_code(path)
    stem = path.rpartition("/")[2].removesuffix(".py").encode()
    others = (other for other in change.base.python_files if is_test_code(other) and other != path)
    if any(re.search(rb"import.*\b%s\b|\b%s\b.*import" % (stem, stem), text) for _, text in change.base.scan(others)):
        return True
    # Code that runs when the file is collected can patch things for every test.
    trees = (
        change.tree(side, name) if name else None
        for side, name in ((change.base, file.old_path), (change.head, file.new_path))
    )
    loose = [[list(tokens(n)) for n in tree.body if _is_loose(n)] if tree else [] for tree in trees]
    return loose[0] != loose[1]


def _is_loose(node: ast.stmt) -> bool:
    is_plain_assignment = isinstance(node, ast.Assign) and all(isinstance(target, ast.Name) for target in node.targets)
    return not is_plain_assignment and not isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.Import, ast.ImportFrom))
