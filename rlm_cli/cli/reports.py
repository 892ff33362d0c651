"""Handing over a verification's result: on stdout, in files and as an exit code."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlm_cli.cli.output import show, write
from rlm_cli.errors import RlmError
from rlm_cli.report import render
from rlm_cli.report.witness_tests import FIRST_LINE
from rlm_cli.results import Verdict, VerificationResult

EXIT_CODES = {Verdict.PASSED: 0, Verdict.FAILED: 1, Verdict.INCONCLUSIVE: 3}
# A format, and the file that it goes to.
Target = tuple[str, Path]


def print_report(result: VerificationResult, format: str) -> None:
    if format != "text":
        write(render(result, format))
        return
    from rlm_cli.report.text import render_text

    show(lambda width: render_text(result, width))


def report_targets(folder: Path, asked: Mapping[str, Any]) -> list[Target]:
    """Checked before the run, so that its result is not lost to a bad path."""
    entries = (entry.partition("=") for entry in asked.get("report", ()))
    targets = [(format, _writable(folder, name, "--report")) for format, _, name in entries]
    if "emit-tests" in asked:
        targets.append(("tests", _tests_target(folder, asked["emit-tests"])))
    return targets


def write_reports(result: VerificationResult, targets: list[Target]) -> None:
    for format, path in targets:
        try:
            path.write_text(render(result, format), encoding="utf-8")
        except OSError as error:
            raise RlmError(f"Cannot write the report {path}: {error.strerror}", "Choose another path.") from error


def _tests_target(folder: Path, name: str) -> Path:
    path = _writable(folder, name, "--emit-tests")
    if path.is_file() and path.read_bytes().strip() and not path.read_bytes().startswith(FIRST_LINE.encode()):
        raise RlmError(f"{path} exists, and rlm did not write it", "Give --emit-tests the name of a new file.")
    return path


def _writable(folder: Path, name: str, flag: str) -> Path:
    path = folder / Path(name).expanduser()
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise RlmError(f"Cannot write the report {path}", f"Give {flag} a file in a writable folder.")
    return path
