"""Finds the imports that a file did not have, other than those that moving or renaming code calls for."""

from functools import partial

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.imports import Import
from rlm_cli.checks.protocol import Context
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.results import Finding, Severity


def new_imports(context: Context) -> tuple[Finding, ...]:
    change, findings = context.change, []
    new_names = {old.name: new.name for old, new in change.pairs.forward.items() if old.name != new.name}
    finding = partial(Finding, check="imports", code="new-import", severity=Severity.ERROR)
    reproduce = context.verify_command("imports") + " --no-new-imports"
    for path in (file.path for file in change.python_files if file.new_path):
        for item in _new_in(change, path, new_names):
            message, place = f"{item.target} is a new import in this file", change.place(path, item.line)
            findings.append(finding(message=message, place=place, symbol=item.target, reproduce=reproduce))
    return tuple(findings)


def _new_in(change: CodeChange, path: str, new_names: dict[str, str]) -> list[Import]:
    had = _had_under_any_name(change, path, new_names)
    imports = [item for item in change.imports(change.head, path) if item.target not in had]
    unexplained = {item.target: item for item in reversed(imports)}.values()  # The first import of each.
    for old, new in change.pairs.forward.items():
        if new.path == path and change.new_path(old.path) != path:
            # Moved code may bring the imports that it uses, and import what it left behind.
            neighbours = filter(None, map(change.new_self, change.outline(change.base, old.path).symbols.values()))
            offered = _targets(change, old.path, new_names) | {symbol.name for symbol in neighbours}
            used = (item for item in unexplained if item.bound_as in (*new.content, "*") or item.module == "__future__")
            explained = offered & {item.target for item in used}
            unexplained = [item for item in unexplained if item.target not in explained]
    return sorted(unexplained, key=lambda item: item.line)


def _had_under_any_name(change: CodeChange, path: str, new_names: dict[str, str]) -> set[str]:
    """Collect what a file imported before the change, and the new names and homes of what it used."""
    old_path = change.old_path(path)
    if old_path is None:
        return set()
    had = _targets(change, old_path, new_names)
    old_words, words = _words(change, change.base, old_path), _words(change, change.head, path)
    for old, new in change.pairs.forward.items():
        # A name that the file used, perhaps through a re-export, may now be taken from where it lives.
        was_used = old.path == old_path or old.short_name in old_words
        if old.name != new.name and old.qualname and was_used and new.short_name in words:
            had |= {new.name, new.module}
        if old.short_name != new.short_name and not old.owner:
            modules = [target.rpartition(".")[0] for target in had if target.endswith(f".{old.short_name}")]
            had |= {f"{module}.{new.short_name}" for module in modules}
    return had


def _words(change: CodeChange, side: Snapshot, path: str) -> set[str]:
    return {word for symbol in change.outline(side, path).symbols.values() for word in symbol.content}


def _targets(change: CodeChange, old_path: str, new_names: dict[str, str]) -> set[str]:
    """Collect what a file imported before the change, under both the old and the new names."""
    targets = {item.target for item in change.imports(change.base, old_path)}
    for target in list(targets):
        module, _, name = target.rpartition(".")
        targets |= {new_names.get(target, target), f"{new_names.get(module, module)}.{name}".lstrip(".")}
    return targets
