"""A run of `rlm verify`: choose the change, verify it, print the reports."""

import contextlib
import dataclasses
import os
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from rlm_cli.change.code_change import CodeChange
from rlm_cli.cli.progress import live_progress
from rlm_cli.config.loading import configured_base, from_caller, load_settings
from rlm_cli.errors import RlmError
from rlm_cli.report import render
from rlm_cli.report.text import render_text
from rlm_cli.report.witness_tests import FIRST_LINE
from rlm_cli.results import Verdict, VerificationResult
from rlm_cli.verify.chain import verification

EXIT_CODES = {Verdict.PASSED: 0, Verdict.FAILED: 1, Verdict.INCONCLUSIVE: 3}


@dataclass(frozen=True)
class Selection:
    """The flags that choose the change."""

    base: str | None = None
    head: str | None = None
    staged: bool = False
    diff: str | None = None


def run_verify(folder: Path, selection: Selection, flags: Mapping[str, object]) -> int:
    asked = from_caller(flags)
    reports = [_report_target(folder, entry) for entry in asked.get("report", ())]
    if "emit-tests" in asked:
        reports.append(("tests", _tests_target(folder, asked["emit-tests"])))
    change = _choose_change(folder, selection, asked.get("base"))
    settings, notices = load_settings(change, asked)
    with verification(change, settings, notices) as run:
        conditions = run.conditions()
        with live_progress() as observe:
            result = run.decide(conditions, observe)
    print_report(result, settings.format)
    for format, path in reports:
        try:
            path.write_text(render(result, format), encoding="utf-8")
        except OSError as error:
            raise RlmError(f"Cannot write the report {path}: {error.strerror}", "Choose another path.") from error
    return EXIT_CODES[result.verdict]


def print_report(result: VerificationResult, format: str) -> None:
    try:
        if format == "text" and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
            console = Console()
            console.print(render_text(result, console.width), soft_wrap=True, end="")
        else:
            sys.stdout.write(render_text(result, Console().width).plain if format == "text" else render(result, format))
        sys.stdout.flush()
    except BrokenPipeError:  # The reader has seen enough, and the exit code must still be the verdict's.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _choose_change(folder: Path, selection: Selection, asked_base: str | None) -> CodeChange:
    if selection.diff is not None:
        if selection.staged or selection.head:
            raise RlmError("--diff is the whole change", "Leave out --staged and --head.")
        change = CodeChange.from_patch(_read_patch(folder, selection.diff), folder, base=selection.base)
        flags = ["--diff", selection.diff, *(["--base", selection.base] if selection.base else [])]
        return dataclasses.replace(change, selection=shlex.join(flags))
    if selection.staged:
        return CodeChange.from_git(folder, base=selection.base, head=selection.head, staged=True)
    base = asked_base or configured_base(folder, selection.head)
    change = CodeChange.from_git(folder, base=base, head=selection.head)
    if not change.files and not asked_base and os.environ.get("CI", "").lower() in ("true", "1"):
        raise RlmError(
            f"There is no change from {change.base.label} to {change.head.label}, and in CI that would pass unchecked",
            "Name the commit to compare with, such as --base HEAD^.",
        )
    return change


def _read_patch(folder: Path, name: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if name == "-" else (folder / name).read_bytes()
    except OSError as error:
        raise RlmError(
            f"Cannot read the patch {name}: {error.strerror}", "Give --diff a file, or - for stdin."
        ) from error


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
