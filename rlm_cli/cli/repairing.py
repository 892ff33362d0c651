"""A run of `rlm refactor` or `rlm fix`: find a patch, keep the record, perhaps apply it, and report."""

import dataclasses
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlm_cli.cli.output import check_format, remark, show, write
from rlm_cli.cli.progress import live_progress, live_tree
from rlm_cli.cli.selection import choose_change, open_repository
from rlm_cli.config.loading import from_caller, load_settings
from rlm_cli.config.settings import Values
from rlm_cli.errors import RlmError
from rlm_cli.repair.apply import apply_patch
from rlm_cli.repair.history import History
from rlm_cli.repair.outcome import Outcome, Record, Repair
from rlm_cli.repair.run import RepairListener, RepairRun
from rlm_cli.repair.task import Task
from rlm_cli.report.json import as_text
from rlm_cli.report.repair_json import repair_as_json
from rlm_cli.report.repair_text import render_patch, render_repair

_FORMATS = ("text", "json", "diff")
_COULD_NOT = 3
_INTERRUPTED = 130
_EXIT_CODES = {
    **dict.fromkeys((Outcome.VERIFIED, Outcome.NOTHING_TO_DO, Outcome.PLANNED), 0),
    **dict.fromkeys((Outcome.NOT_FOUND, Outcome.GAVE_UP, Outcome.BUDGET_EXHAUSTED), 1),
    **dict.fromkeys((Outcome.INCONCLUSIVE, Outcome.PROVIDER_ERROR), _COULD_NOT),
    Outcome.INTERRUPTED: _INTERRUPTED,
}


def run_refactor(request: str, folder: Path, flags: Mapping[str, Any]) -> int:
    asked = _asked(flags)
    if stray := "--" not in sys.argv and flags.get("pytest-args"):
        raise RlmError(
            f"The request ends at {request!r}, before {stray[0]!r}",
            "Put it in quotes, and pytest's arguments after --.",
        )
    return repair(Task.refactor(request, open_repository(folder), asked), flags)[0]


def run_fix(folder: Path, flags: Mapping[str, Any]) -> int:
    asked = _asked(flags)
    return repair(Task.fix(choose_change(open_repository(folder), flags, asked.get("base")), asked), flags)[0]


def repair(task: Task, flags: Mapping[str, Any]) -> tuple[int, bool]:
    """The exit code, and whether the patch was applied."""
    format = flags.get("format") or load_settings(task.change, task.asked)[0].format
    format = format if format in _FORMATS else "text"  # The setting may name a format that only verify has.
    history, is_dry = History(task.change.repository.common_dir, remark), bool(flags.get("dry-run"))
    id = None

    def keep(record: Record) -> None:
        nonlocal id
        id = history.save(dataclasses.replace(record, id=id))

    with live_tree() as draw:

        def update(record: Record) -> None:
            keep(record)
            draw(record.tree)

        run = RepairRun(task, RepairListener(remark, update, live_progress), history.experiences(), history.examples())
        found = run.carry_out(is_dry)
    if found.record.outcome not in (Outcome.PLANNED, Outcome.NOTHING_TO_DO):
        keep(found.record)
    found = dataclasses.replace(found, record=dataclasses.replace(found.record, id=id))
    code = _EXIT_CODES[found.record.outcome]
    if format == "text":
        show(lambda width: render_repair(found, width))
    if found.files and found.was_interrupted:
        code = _INTERRUPTED if flags.get("apply") else code
    elif found.files and (flags.get("apply") or (format == "text" and _is_wanted())):
        try:
            notices = apply_patch(task, found.files)
            record = dataclasses.replace(found.record, applied=True)
            found = dataclasses.replace(found, record=record, notices=(*found.notices, *notices))
            keep(record)
            for notice in notices:
                remark(notice)
        except RlmError as error:
            remark(str(error))
            found, code = dataclasses.replace(found, notices=(*found.notices, str(error))), _COULD_NOT
    _finish_report(found, format, task, is_refused=code == _COULD_NOT)
    return code, found.record.applied


def _asked(flags: Mapping[str, Any]) -> Values:
    check_format(flags.get("format") or "text", _FORMATS)
    return from_caller({**flags, "format": None})


def _is_wanted() -> bool:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return False
    try:
        return input("\nApply it? [y/N] ").strip().lower() in ("y", "yes")
    except (EOFError, KeyboardInterrupt):
        write("\n")
        return False


def _finish_report(found: Repair, format: str, task: Task, is_refused: bool) -> None:
    record, patch = found.record, found.patch
    if format == "json":
        write(as_text(repair_as_json(found)))
    elif format == "diff":
        show(lambda width: render_repair(found, width, with_patch=False), sys.stderr)
        if patch:
            show(lambda _: render_patch(patch.decode(errors="replace"))) if sys.stdout.isatty() else write(patch)
    elif record.applied:
        write("Applied to the working tree" + (", and not staged.\n" if task.change.selection == "--staged" else ".\n"))
    elif patch and not is_refused:
        later = (
            f", or now run `rlm history {record.id} --patch | git apply` at the repository's top" if record.id else ""
        )
        write(f"Not applied. Use --apply{later}.\n")
