"""Imports that a file did not have, other than those that moving or renaming code calls for."""

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.imports import Import
from rlm_cli.checks.protocol import Context
from rlm_cli.results import Finding, Severity


def new_imports(context: Context) -> tuple[Finding, ...]:
    change = context.change
    new_names = {old.name: new.name for old, new in change.pairs.forward.items() if old.name != new.name}
    return tuple(
        Finding(
            check="imports",
            code="new-import",
            severity=Severity.ERROR,
            message=f"{item.target} is a new import in this file",
            place=change.place(file.path, item.line),
            symbol=item.target,
            reproduce=context.verify_command("imports") + " --no-new-imports",
        )
        for file in change.python_files
        if file.new_path
        for item in _new_in(change, file.path, new_names)
    )


def _new_in(change: CodeChange, path: str, new_names: dict[str, str]) -> list[Import]:
    old_path = change.old_path(path)
    had = _targets(change, old_path, new_names) if old_path else set()
    moves = [(old, new) for old, new in change.pairs.forward.items() if change.new_path(old.path) != new.path]
    words = {word for symbol in change.outline(change.head, path).symbols.values() for word in symbol.content}
    old_words = (
        {word for s in change.outline(change.base, old_path).symbols.values() for word in s.content}
        if old_path
        else set()
    )
    # A name that the file used, perhaps through a re-export, may now be taken from where it lives.
    for old, new in change.pairs.forward.items():
        was_used = old.path == old_path or old.short_name in old_words
        if old.name != new.name and old.qualname and was_used and new.short_name in words:
            had |= {new.name, new.module}
        if old.short_name != new.short_name and not old.owner:
            had |= {
                f"{target.rpartition('.')[0]}.{new.short_name}"
                for target in had
                if target.endswith(f".{old.short_name}")
            }
    unexplained = {item.target: item for item in reversed(change.imports(change.head, path)) if item.target not in had}
    for old, new in moves:
        if new.path == path:
            donors = _targets(change, old.path, new_names)
            neighbours = [
                twin for s in change.outline(change.base, old.path).symbols.values() if (twin := change.new_self(s))
            ]
            donors |= {symbol.name for symbol in neighbours}
            unexplained = {
                target: item
                for target, item in unexplained.items()
                if not (target in donors and (item.bound_as in (*new.content, "*") or item.module == "__future__"))
            }
    return sorted(unexplained.values(), key=lambda item: item.line)


def _targets(change: CodeChange, old_path: str, new_names: dict[str, str]) -> set[str]:
    """What a file of the base imported, under both its old and its new names."""
    targets = {item.target for item in change.imports(change.base, old_path)}
    for target in list(targets):
        module, _, name = target.rpartition(".")
        targets |= {new_names.get(target, target), f"{new_names.get(module, module)}.{name}".lstrip(".")}
    return targets
