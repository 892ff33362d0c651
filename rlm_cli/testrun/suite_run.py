"""Holds the outcome of one run of a test suite, whichever runner made it."""

from dataclasses import dataclass, field
from enum import StrEnum

from rlm_cli.git.paths import is_within
from rlm_cli.probes.recording.trace import Trace
from rlm_cli.probes.suite_messages import Case, Configured, file_of
from rlm_cli.testrun.failures import Failure

__all__ = ["NOT_COLLECTED", "Case", "CaseOutcome", "Result", "SuiteRun", "file_of", "holds"]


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


@dataclass(frozen=True)
class Result:
    """How a test or a collector came out."""

    outcome: CaseOutcome
    failures: tuple[Failure, ...] = ()
    reason: str = ""
    seconds: float = 0.0

    def then(self, later: "Result") -> "Result":
        """Join the results of two phases or subtests of one test. Any failure wins."""
        outcome = max(self.outcome, later.outcome, key=_RANK.index)
        failures, seconds = self.failures + later.failures, self.seconds + later.seconds
        return Result(outcome, failures, self.reason or later.reason, seconds)


NOT_COLLECTED = Result(CaseOutcome.SKIPPED, reason="it is not collected")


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
    # The part of that which each file took to collect.
    collecting: dict[str, float] = field(default_factory=dict)
    trace: Trace | None = None
    config: Configured | None = None
    # The tests whose results are those of an earlier run.
    recalled: frozenset[str] = frozenset()
    # By the key of each watched statement, the tests during which it ran, and the keys that may have run unseen.
    lines: dict[str, set[str]] = field(default_factory=dict)
    unwatched: set[str] = field(default_factory=set)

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
