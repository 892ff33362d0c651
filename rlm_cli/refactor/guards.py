"""Ways in which a patch could pass the checks and still be no answer. These need nothing to be run."""

import re
from collections import Counter
from collections.abc import Iterator

from rlm_cli.change.code_change import CodeChange
from rlm_cli.change.files import ChangedFile
from rlm_cli.change.paths import is_python, is_test_code
from rlm_cli.change.renames import SymbolStatus
from rlm_cli.change.snapshot import Snapshot
from rlm_cli.change.symbols import Symbol, SymbolKind
from rlm_cli.change.syntax import tokens
from rlm_cli.config.settings import Settings
from rlm_cli.config.toml import read_toml_or_nothing, table
from rlm_cli.refactor.task import Task
from rlm_cli.results import Finding, Place, Severity, some_of

_ASKS_FOR_REMOVAL = re.compile(
    r"\b(remov|delet|drop|inlin|merg|dead|unused|duplicat|dedup|replac|consolidat|unif|combin|renam|mov|split|fold)",
    re.IGNORECASE,
)
_SKIPS = {"skip", "skipif", "skipIf", "skipUnless", "skipTest", "xfail", "importorskip", "expectedFailure"}


def objections(task: Task, files: Snapshot, settings: Settings) -> Iterator[str]:
    """Each tells the model what it may not do. Nothing that the user accepts lifts these."""
    patch = task.patch_alone(files)
    if edited := [file.path for file in patch.files if _is_gate(patch, file, settings)]:
        yield f"It edits rlm's own config or rules ({some_of(edited)}), which a patch may not do."
    if task.is_fix and _undoes(task, files):
        yield "It only undoes the user's change and restores the base. Keep what the change is for, and repair it."
    elif lost := _lost_definitions(task, patch):
        yield f"It removes {some_of(lost)}, which was not asked for."


def thinned_tests(task: Task, files: Snapshot) -> Iterator[Finding]:
    """Tests that check less than they did. The integrity check sees this only when they would now fail."""
    patch = task.patch_alone(files)
    for file in patch.python_files:
        if not file.old_path or not is_test_code(file.old_path):
            continue
        for old in patch.outline(patch.base, file.old_path).symbols.values():
            if how := _thinning(old, patch.new_self(old)):
                yield Finding(
                    check="integrity",
                    code="test-weakened",
                    severity=Severity.ERROR,
                    message=f"The patch {how}",
                    place=Place(old.path, old.line),
                    test="::".join([old.path, *filter(None, old.qualname.split("."))]),
                )


def _thinning(old: Symbol, new: Symbol | None) -> str:
    def assertions(symbol: Symbol) -> int:
        return sum(word in ("<Assert", "raises", "warns") or word.startswith("assert") for word in symbol.content)

    is_test = old.is_function and old.short_name.startswith("test")
    if new is None or (is_test and not new.short_name.startswith("test")):
        return "removes this test" if is_test else ""
    if _SKIPS.intersection(new.content) - set(old.content):
        return "skips it"
    return "removes an assertion from it" if is_test and assertions(new) < assertions(old) else ""


def _is_gate(patch: CodeChange, file: ChangedFile, settings: Settings) -> bool:
    paths = {file.path, file.old_path or file.path}
    names = {path.rpartition("/")[2] for path in paths}
    if "rlm.toml" in names or not paths.isdisjoint(settings.rule_sources.files):
        return True
    sides = ((patch.base, file.old_path or file.path), (patch.head, file.path))
    before, after = (
        table(read_toml_or_nothing(*side), "tool").get("rlm") if "pyproject.toml" in names else None for side in sides
    )
    return before != after


def _undoes(task: Task, files: Snapshot) -> bool:
    """Whether nothing that the user did to the code is left. If they did nothing to it, to the other files."""
    change = task.change
    paths = {path for file in change.files for path in (file.path, file.old_path) if path}

    def words(side: Snapshot, path: str) -> list[str]:
        tree = change.tree(side, path) if is_python(path) else None
        if path not in side.entries:
            return []
        return ["(file)", *(tokens(tree) if tree else (side.read(path) or b"").decode(errors="replace").split())]

    edited = [path for path in paths if words(change.base, path) != words(change.head, path)]
    code = [path for path in edited if is_python(path) and not is_test_code(path)]
    return bool(edited) and not any(
        _survives(words(change.base, path), words(change.head, path), words(files, path)) for path in code or edited
    )


def _survives(base: list[str], head: list[str], patched: list[str]) -> bool:
    if patched == base:
        return False
    before, after, now = Counter(base), Counter(head), Counter(patched)
    # Bare structure comes with any statement, so a patch could keep some of it by adding a no-op.
    added, removed = (
        [word for word in difference if word not in ("[", "]", "None", "<Expr", "<Name")]
        for difference in (after - before, before - after)
    )
    return not (added or removed) or any(now[w] > before[w] for w in added) or any(now[w] < before[w] for w in removed)


def _lost_definitions(task: Task, patch: CodeChange) -> list[str]:
    if not task.is_fix and _ASKS_FOR_REMOVAL.search(task.request):
        return []
    own = {symbol.name for symbol in task.change.symbols if symbol.status is SymbolStatus.ADDED}
    return [
        symbol.name
        for symbol in patch.symbols
        if symbol.status is SymbolStatus.REMOVED and symbol.kind is not SymbolKind.VARIABLE
        if not is_test_code(symbol.path) and symbol.name.rpartition(".")[2] not in task.request.split()
        if symbol.name in own or not symbol.name.rpartition(".")[2].startswith("_")
    ]
