"""A run of `rlm verify`: choose the change, verify it, print the reports."""

import contextlib
import sys
from collections.abc import Mapping
from typing import Any

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.cli.progress import live_progress
from rlm_cli.cli.reports import EXIT_CODES, print_report, report_targets, write_reports
from rlm_cli.cli.selection import choose_change
from rlm_cli.config.loading import from_caller, load_settings
from rlm_cli.config.settings import Values
from rlm_cli.errors import RlmError
from rlm_cli.git.repository import Repository
from rlm_cli.results import Verdict, VerificationResult
from rlm_cli.verify.chain import verification

_FORMATS_OF_A_REPAIR = ("text", "json")


def run_verify(repository: Repository, flags: Mapping[str, Any], change: CodeChange | None = None) -> int:
    """A hook may hand over a `change` that no flag can describe."""
    asked = from_caller(flags)
    targets = report_targets(repository.here, asked)
    change = change or choose_change(repository, flags, asked.get("base"))
    settings, notices = load_settings(change, asked)
    with verification(change, settings, notices) as run:
        conditions = run.conditions()
        with live_progress() as observe:
            result = run.decide(conditions, observe)
    goes_on = flags.get("fix") and result.verdict is Verdict.FAILED
    if not goes_on:
        print_report(result, settings.format)
    write_reports(result, targets)
    return _fix(change, asked, flags, result, settings.format) if goes_on else EXIT_CODES[result.verdict]


def _fix(change: CodeChange, asked: Values, flags: Mapping[str, Any], result: VerificationResult, format: str) -> int:
    """It still fails until the patch is part of the change, or a hook would let the broken commit through."""
    from rlm_cli.cli.repairing import repair
    from rlm_cli.repair.task import Task

    if format in _FORMATS_OF_A_REPAIR:
        try:
            code, is_applied = repair(Task.fix(change, asked, result), flags)
        except RlmError:
            print_report(result, format)
            raise
    else:  # The format has no place for a patch, and its reader must find nothing else on stdout.
        print_report(result, format)
        with contextlib.redirect_stdout(sys.stderr):
            code, is_applied = repair(Task.fix(change, asked, result), {**flags, "format": "text"})
    return code or (0 if is_applied and change.is_working_tree else EXIT_CODES[Verdict.FAILED])
