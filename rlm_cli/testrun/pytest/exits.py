"""Reads pytest's exit code and last words, for what its events do not tell."""

from pathlib import Path

from rlm_cli.process.children import Finished, describe_exit
from rlm_cli.testrun.events import EventReader
from rlm_cli.testrun.failures import Failure, frames_in
from rlm_cli.testrun.suite_run import CaseOutcome, Result, SuiteRun

_ALL_PASSED, _SOME_FAILED, _USAGE_ERROR, _NO_TESTS = 0, 1, 4, 5


def conclude(reader: EventReader, finished: Finished) -> tuple[SuiteRun, bool]:
    """Give the run, and whether another process could take up tests that this one did not reach."""
    end, suite = reader.close(finished), reader.suite
    if reader.collecting:
        return suite, True
    if not reader.has_cases or (reader.internal_error and not suite.results):
        failure = reader.internal_error or _complaint(finished, reader.root)
        suite.cannot_start = end if finished.exit_code is None else Result(CaseOutcome.FAILED, (failure,))
        return suite, False
    if finished.exit_code == _USAGE_ERROR and not suite.results and not suite.collectors:  # An argument names no test.
        suite.cannot_start = Result(CaseOutcome.FAILED, (_complaint(finished, reader.root),))
    elif not reader.running and not suite.with_outcome(CaseOutcome.INTERRUPTED):
        suite.bad_ending = _bad_ending(reader, finished)
    return suite, bool(suite.results and suite.unfinished)


def _bad_ending(reader: EventReader, finished: Finished) -> str:
    code, has_failures = finished.exit_code, reader.suite.failing or reader.suite.broken_collectors
    if code is None:
        return "pytest does not exit after its last test"
    if reader.internal_error:
        return f"pytest ends with {reader.internal_error.summary}"
    if code in (_ALL_PASSED, _NO_TESTS) or (code == _SOME_FAILED and has_failures):
        return ""
    return f"pytest ends with {describe_exit(code)}: {finished.last_words.strip('= ')}"


def _complaint(finished: Finished, root: Path) -> Failure:
    lines = finished.output.splitlines()
    complaint = next((line for line in reversed(lines) if "error: " in line or line.startswith("ERROR: ")), None)
    said = complaint.rpartition("error: ")[2].removeprefix("ERROR: ") if complaint else finished.last_words
    return Failure("", said.replace(f"{root}/", ""), frames_in(finished.output, root))
