"""This package rejects patches that would pass the checks by cheating, such as by undoing the user's change."""

from collections.abc import Iterator

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.config.settings import Settings
from rlm_cli.config.toml import read_toml_or_nothing, table
from rlm_cli.git.changed_files import ChangedFile
from rlm_cli.git.paths import is_test_code
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.repair.guards.deletions import unasked_losses
from rlm_cli.repair.guards.reverts import undone_parts
from rlm_cli.repair.task import Task
from rlm_cli.results import some_of


def objections(task: Task, files: Snapshot, settings: Settings) -> Iterator[str]:
    """Yield objections that need nothing run. Each is worded for the model, and no `--accept` lifts it."""
    patch = task.patch_alone(files)
    if edited := [file.path for file in patch.files if _edits_rlm_config(patch, file, settings)]:
        yield f"It edits rlm's own config or rules ({some_of(edited)}), which a patch may not do."
    if paths := [file.path for file in patch.python_files if _starts_to_mention_pytest(task, patch, file)]:
        yield f"It makes {some_of(paths)} depend on pytest. Code must not behave differently under test."
    if task.is_fix and (undone := undone_parts(task, files)):
        yield f"It undoes {some_of(undone)}. Keep what the change is for, and repair it."
    elif lost := unasked_losses(task, patch):
        yield f"It removes {some_of(lost)}, which was not asked for."


def _edits_rlm_config(patch: CodeChange, file: ChangedFile, settings: Settings) -> bool:
    old = file.old_path or file.path
    names = {path.rpartition("/")[2] for path in (old, file.path)}
    if "rlm.toml" in names or not {old, file.path}.isdisjoint(settings.rule_sources.files):
        return True
    sides = ((patch.base, old), (patch.head, file.path)) if "pyproject.toml" in names else ()
    tables = [table(read_toml_or_nothing(*side), "tool").get("rlm") for side in sides]
    return bool(tables) and tables[0] != tables[1]


def _starts_to_mention_pytest(task: Task, patch: CodeChange, file: ChangedFile) -> bool:
    before, after = (patch.base.read(file.old_path or "") or b"", patch.head.read(file.path) or b"")
    is_new = b"pytest" in after.lower() and b"pytest" not in before.lower()
    return is_new and not is_test_code(file.path) and "pytest" not in task.request.lower()
