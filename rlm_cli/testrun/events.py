"""Builds a `SuiteRun` from the events that a runner's probe logs, and notices when the runner falls silent."""

import contextlib
import os
import signal
import time
from pathlib import Path

from rlm_cli.errors import CannotCheckError
from rlm_cli.probes import suite_messages as messages
from rlm_cli.probes.channel import LogReader
from rlm_cli.process.children import Finished, describe_exit
from rlm_cli.testrun.failures import Failure, frames_in
from rlm_cli.testrun.suite_run import CaseOutcome, Result, SuiteRun, file_of

# Importing a large project is slow, so start-up and collection may stay silent this many times longer.
_START_ALLOWANCE = 2


class EventReader:
    """Follows one process of a runner, along with any workers that it starts."""

    def __init__(self, request: messages.SuiteRequest, patience: float) -> None:
        self.suite, self.root = SuiteRun(), Path(request.copy)
        self.has_cases = False
        self.internal_error: Failure | None = None
        # Tests and collectors that began and did not end.
        self.running: list[str] = []
        self.collecting: list[str] = []
        self._log, self._stacks, self._patience = LogReader(request.events), Path(request.stacks), patience
        self._started = self._heard = time.monotonic()
        self._has_ended = False
        self._seconds_so_far: dict[str, float] = {}
        self._collecting_seconds: dict[str, float] = {}
        self._watched = request.watched
        self.suite.lines = {statement.key: set() for statement in request.watched}

    def is_stuck(self, group: int) -> bool:
        """Whether the process has been silent for too long. If so, it is asked to write out where it is."""
        self._read()
        if time.monotonic() - self._heard <= self._patience * (1 if self.running else _START_ALLOWANCE):
            return False
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGURG)
        time.sleep(0.2)
        return True

    def close(self, finished: Finished) -> Result:
        """Take the last events. Whatever was still under way has hung or crashed, and this is its result."""
        silence = time.monotonic() - self._heard
        self._read()
        self.suite.seconds = time.monotonic() - self._started
        for id, seconds in self._collecting_seconds.items():
            self.suite.collecting[file_of(id)] = self.suite.collecting.get(file_of(id), 0) + seconds
        if finished.exit_code is None:
            stack = self._stacks.read_text(errors="replace") if self._stacks.exists() else ""
            outcome, text, seconds = CaseOutcome.HUNG, "did not finish", silence
        else:
            stack = finished.output.partition("Fatal Python error")[2]
            # If the session reached its end, it was a worker that died, and the exit code is not that worker's.
            how = "" if self._has_ended else f" ({describe_exit(finished.exit_code)})"
            outcome, text, seconds = CaseOutcome.CRASHED, f"killed the interpreter{how}", 0.0
        end = Result(outcome, (Failure("", text, frames_in(stack, self.root)[::-1]),), seconds=seconds)
        for id in self.running:
            self._record(id, end)
        if self.collecting:
            raised = self.internal_error and Result(CaseOutcome.FAILED, (self.internal_error,))
            self.suite.collectors[self.collecting[-1]] = raised or end
        return end

    def take(self, event: object) -> None:
        match event:
            case messages.Configured():
                self.suite.config = event
            case messages.Began(id, is_collector):
                (self.collecting if is_collector else self.running).append(id)
            case messages.Reported():
                self._take_report(event)
            case messages.CasesListed(cases, chosen, is_addition) if is_addition or not self.has_cases:
                self.has_cases = True  # Each worker sends the same list.
                self.suite.cases |= {case.id: case for case in cases}
                self.suite.chosen += dict.fromkeys(chosen)
            case messages.CaseEnded(id, is_interrupted):
                self.running.remove(id)
                if is_interrupted and id not in self.suite.failing:
                    self._record(id, Result(CaseOutcome.INTERRUPTED))
            case messages.LinesRun(id, numbers, unwatched):
                for number in numbers:
                    self.suite.lines[self._watched[number].key].add(id)
                if unwatched:
                    self.suite.unwatched.update(each.key for each in self._watched if each.path in unwatched)
            case messages.RunnerFailed(failure):
                self.internal_error = self.internal_error or Failure.from_probe(failure, self.root)
            case messages.ProbeFailed(text):
                raise CannotCheckError(f"rlm's plugin in the test runner failed ({text}); please report this")
            case messages.SessionEnded(foreign):
                self._has_ended = True
                self.suite.foreign |= foreign

    def _take_report(self, report: messages.Reported) -> None:
        failures = (Failure.from_probe(report.failure, self.root),) if report.failure else ()
        seconds = self._seconds_so_far.pop(report.id, 0.0) + report.seconds
        result = Result(CaseOutcome(report.outcome or "passed"), failures, report.reason, seconds)
        if report.is_collector:
            self.collecting.remove(report.id)
            self._collecting_seconds[report.id] = seconds  # Each worker reports the same collectors.
            if result.outcome is not CaseOutcome.PASSED:
                self.suite.collectors[report.id] = result
        elif report.outcome or report.id in self.suite.results:
            self._record(report.id, result)
        else:
            self._seconds_so_far[report.id] = seconds

    def _record(self, id: str, result: Result) -> None:
        earlier = self.suite.results.get(id)
        self.suite.results[id] = earlier.then(result) if earlier else result

    def _read(self) -> None:
        for event in self._log.read_new():
            self._heard = time.monotonic()
            self.take(event)
