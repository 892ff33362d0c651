"""Holds the outcome of one run of a test suite, whichever runner made it."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from rlm_cli.errors import CannotCheckError
from rlm_cli.git.paths import is_within
from rlm_cli.testrun.failures import Failure
from rlm_cli.testrun.tracing import Trace


class CaseOutcome(StrEnum):
    PASSED = "passed"
    SKIPPED = "skipped"
    XFAILED = "xfailed"
    FAILED = "failed"
    CRASHED = "crashed"
    HUNG = "hung"
    # It ended the session in an orderly way, as pytest.exit() does.
    INTERRUPTED = "interrupted"

    @property
    def is_failure(self) -> bool:
        return self in (CaseOutcome.FAILED, CaseOutcome.CRASHED, CaseOutcome.HUNG)

    @property
    def is_set_aside(self) -> bool:
        """Whether the test was skipped or expected to fail, and so checked nothing."""
        return self in (CaseOutcome.SKIPPED, CaseOutcome.XFAILED)


_RANK = list(CaseOutcome)


class Case(NamedTuple):
    id: str
    # The id without parameters, and which of that function's cases this is.
    function: str
    position: int
    line: int

    @property
    def path(self) -> str:
        return file_of(self.id)

    @property
    def place(self) -> tuple[str, int]:
        """What identifies the test when its parameter ids vary between runs."""
        return self.function, self.position

    @property
    def name(self) -> str:
        return self.function.rpartition("::")[2]

    @property
    def parameters(self) -> str:
        return self.id.removeprefix(self.function)


def file_of(id: str) -> str:
    return id.partition("::")[0]


@dataclass(frozen=True)
class Result:
    outcome: CaseOutcome
    failures: tuple[Failure, ...] = ()
    reason: str = ""
    seconds: float = 0.0

    def then(self, later: "Result") -> "Result":
        """Any failure wins, in whichever phase or subtest it came."""
        outcome = max(self.outcome, later.outcome, key=_RANK.index)
        return Result(
            outcome, self.failures + later.failures, self.reason or later.reason, self.seconds + later.seconds
        )


NOT_COLLECTED = Result(CaseOutcome.SKIPPED, reason="it is not collected")


class PytestConfig(NamedTuple):
    """What pytest says of its own configuration."""

    python_files: list[str]
    # The path in the repository of the file that it was read from.
    file: str | None


@dataclass
class SuiteRun:
    # Every test that was collected and that the project's own options select.
    cases: dict[str, Case] = field(default_factory=dict)
    # Those that were to run.
    chosen: list[str] = field(default_factory=list)
    results: dict[str, Result] = field(default_factory=dict)
    # Files, classes and folders that failed or were skipped as a whole.
    collectors: dict[str, Result] = field(default_factory=dict)
    # Why the runner did not get as far as a list of tests.
    cannot_start: Result | None = None
    # How the session went wrong after its last test, if it did.
    bad_ending: str = ""
    # Loaded modules that came from outside the copy, and their files.
    foreign: dict[str, str] = field(default_factory=dict)
    seconds: float = 0.0
    trace: Trace | None = None
    config: PytestConfig | None = None
    # The tests whose results are those of an earlier run.
    recalled: frozenset[str] = frozenset()

    def with_outcome(self, *outcomes: CaseOutcome) -> list[str]:
        return [id for id, result in self.results.items() if result.outcome in outcomes]

    def result_of_absent(self, id: str) -> Result | None:
        """Say why a test is not among the cases. None if that is unknown, because collection hung."""
        of_holder = next((result for holder, result in self.collectors.items() if holds(holder, id)), None)
        return self.cannot_start or of_holder or (NOT_COLLECTED if self.cases or not self.hung else None)

    @property
    def passed(self) -> list[str]:
        return self.with_outcome(CaseOutcome.PASSED)

    @property
    def set_aside(self) -> list[str]:
        return [id for id, result in self.results.items() if result.outcome.is_set_aside]

    @property
    def undecided(self) -> list[str]:
        """The tests that were to run and neither passed, failed nor were set aside."""
        return self.unfinished + self.with_outcome(CaseOutcome.INTERRUPTED)

    @property
    def unfinished(self) -> list[str]:
        return [id for id in self.chosen if id not in self.results]

    @property
    def failing(self) -> list[str]:
        return [id for id, result in self.results.items() if result.outcome.is_failure]

    @property
    def broken_collectors(self) -> list[str]:
        return [id for id, result in self.collectors.items() if result.outcome.is_failure]

    @property
    def hung(self) -> dict[str, Result]:
        """Tests and collectors that were stopped for taking too long. The start of the runner has the empty id."""
        units = {**self.results, **self.collectors, **({"": self.cannot_start} if self.cannot_start else {})}
        return {id: result for id, result in units.items() if result.outcome is CaseOutcome.HUNG}


def holds(collector: str, id: str) -> bool:
    """Whether a test lies in a folder, file or class."""
    return collector == "." or id.startswith(f"{collector}::") or is_within(id, collector)


class EventReader:
    """Builds the run of one pytest process, event by event."""

    def __init__(self, root: Path) -> None:
        self.run = SuiteRun()
        self.has_cases = False
        self.has_finished = False
        self.internal_error: Failure | None = None
        # Tests and collectors that began and did not end.
        self.running: list[str] = []
        self.collecting: list[str] = []
        self._root = root
        self._setup_seconds: dict[str, float] = {}

    def take(self, event: dict[str, Any]) -> None:
        id = event.get("id", "")
        match event["event"]:
            case "collecting":
                self.collecting.append(id)
            case "collected":
                self.collecting.remove(id)
                if event["outcome"] != "passed":
                    self.run.collectors[id] = self._result(event)
            case "cases" if not self.has_cases:  # Each xdist worker sends the same list.
                self.has_cases = True
                self.run.cases = {case[0]: Case(*case) for case in event["cases"]}
                self.run.chosen = list(dict.fromkeys(event["chosen"]))
            case "config":
                self.run.config = PytestConfig(event["python_files"], event["file"])
            case "begin":
                self.running.append(id)
            case "end":
                self.running.remove(id)
            case "interrupted":
                self.running.remove(id)
                self.record(id, Result(CaseOutcome.INTERRUPTED))
            case "report" if event["outcome"]:
                self.record(id, self._result(event, self._setup_seconds.pop(id, 0.0)))
            case "report" if id in self.run.results:
                self.record(id, Result(CaseOutcome.PASSED, seconds=event["seconds"]))
            case "report":
                self._setup_seconds[id] = event["seconds"]
            case "cannot-start":
                self.internal_error = self.internal_error or Failure.from_probe(event["failure"], self._root)
            case "fault":
                raise CannotCheckError(f"rlm's pytest plugin failed ({event['text']}); please report this")
            case "finish":
                self.has_finished = True
                self.run.foreign |= event["foreign"]

    def record(self, id: str, result: Result) -> None:
        earlier = self.run.results.get(id)
        if earlier and earlier.outcome.is_failure and result.outcome is CaseOutcome.INTERRUPTED:
            return
        self.run.results[id] = earlier.then(result) if earlier else result

    def _result(self, event: dict[str, Any], earlier_seconds: float = 0.0) -> Result:
        failures = (Failure.from_probe(event["failure"], self._root),) if "failure" in event else ()
        seconds = earlier_seconds + event.get("seconds", 0.0)
        return Result(CaseOutcome(event["outcome"]), failures, event.get("reason", ""), seconds)
