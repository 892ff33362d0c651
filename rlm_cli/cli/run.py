"""A run of `rlm verify`: choose the change, verify it, print the reports."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlm_cli.change.code_change import CodeChange
from rlm_cli.cli.output import show, write
from rlm_cli.cli.progress import live_progress
from rlm_cli.cli.selection import choose_change, mend_checkout
from rlm_cli.config.loading import Values, from_caller, load_settings
from rlm_cli.errors import RlmError
from rlm_cli.report import render
from rlm_cli.report.text import render_text
from rlm_cli.report.witness_tests import FIRST_LINE
from rlm_cli.results import Verdict, VerificationResult
from rlm_cli.verify.chain import verification

EXIT_CODES = {Verdict.PASSED: 0, Verdict.FAILED: 1, Verdict.INCONCLUSIVE: 3}


def run_verify(folder: Path, flags: Mapping[str, Any]) -> int:
    asked = from_caller(flags)
    reports = [_report_target(folder, entry) for entry in asked.get("report", ())]
    if "emit-tests" in asked:
        reports.append(("tests", _tests_target(folder, asked["emit-tests"])))
    mend_checkout(folder)
    change = choose_change(folder, flags, asked.get("base"))
    settings, notices = load_settings(change, asked)
    with verification(change, settings, notices) as run:
        conditions = run.conditions()
        with live_progress() as observe:
            result = run.decide(conditions, observe)
    goes_on = flags.get("fix") and result.verdict is Verdict.FAILED
    if not goes_on:
        print_report(result, settings.format)
    for format, path in reports:
        try:
            path.write_text(render(result, format), encoding="utf-8")
        except OSError as error:
            raise RlmError(f"Cannot write the report {path}: {error.strerror}", "Choose another path.") from error
    return _fix(change, asked, flags, result, settings.format) if goes_on else EXIT_CODES[result.verdict]


def print_report(result: VerificationResult, format: str) -> None:
    show(lambda width: render_text(result, width)) if format == "text" else write(render(result, format))


def _fix(change: CodeChange, asked: Values, flags: Mapping[str, Any], result: VerificationResult, format: str) -> int:
    """It still fails until the patch is part of the change, or a hook would let the broken commit through."""
    from rlm_cli.cli.repairing import repair
    from rlm_cli.refactor.task import Task

    try:
        code, is_applied = repair(Task.fix(change, asked, result), flags)
    except RlmError:
        print_report(result, format)
        raise
    return code or (0 if is_applied and change.is_working_tree else EXIT_CODES[Verdict.FAILED])


def _report_target(folder: Path, entry: str) -> tuple[str, Path]:
    """Checked before the run, so that its result is not lost to a bad path."""
    format, _, name = entry.partition("=")
    return format, _writable(folder, name, "--report")


def _tests_target(folder: Path, name: str) -> Path:
    path = _writable(folder, name, "--emit-tests")
    if path.is_file() and path.read_bytes().strip() and not path.read_bytes().startswith(FIRST_LINE.encode()):
        raise RlmError(f"{path} exists, and rlm did not write it", "Give --emit-tests the name of a new file.")
    return path


def _writable(folder: Path, name: str, flag: str) -> Path:
    path = folder / Path(name).expanduser()
    with contextlib.suppress(OSError):
        if folder.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise RlmError(f"Cannot write the report {path}", f"Give {flag} a file in a writable folder.")
    return path
