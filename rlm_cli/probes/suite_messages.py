"""Defines the messages between rlm and the probe inside a test runner: one request, and a log of events.

No message is peculiar to one runner. Ids and paths are relative to the repository, unless they name rlm's own files.
"""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from .failures import ExceptionReport

# Names the file that holds the `SuiteRequest`.
REQUEST_VARIABLE = "_RLM_SUITE_REQUEST"
# Stands for a test in `LinesRun`, when none is running.
START_UP = ""


def file_of(id: str) -> str:
    return id.partition("::")[0]


class Case(NamedTuple):
    """One test, with one set of parameters."""

    id: str
    # The id without parameters, and which of that function's cases this is.
    function: str
    position: int
    line: int

    @property
    def path(self) -> str:
        return file_of(self.id)

    @property
    def name(self) -> str:
        return self.function.rpartition("::")[2]

    @property
    def parameters(self) -> str:
        return self.id.removeprefix(self.function)

    @property
    def place(self) -> tuple[str, int]:
        """What identifies the test when its parameter ids vary between runs."""
        return self.function, self.position


class CaseFilter(NamedTuple):
    """Says which of the collected tests to run."""

    # None means all of them.
    only: tuple[Case, ...] | None = None
    # Tests that an earlier process of this run has finished, and ids that need not exist.
    done: tuple[Case, ...] = ()
    without: frozenset[str] = frozenset()
    # The number of this shard, from 1, and how many there are.
    shard: tuple[int, int] | None = None


class WatchedStatement(NamedTuple):
    """A statement whose running is noted. Its key stays the same while other code is edited."""

    key: str
    path: str
    line: int
    column: int


class SuiteRequest(NamedTuple):
    copy: str
    # The log of events, the file for the stacks of a hang, and the folders for traces and for the tests' own files.
    events: str
    stacks: str
    traces: str
    temporary: str
    # The files to collect, or None for all, and those not to.
    files: tuple[str, ...] | None
    without_files: list[str]
    cases: CaseFilter
    most_failures: int
    in_one_process: bool
    is_plain: bool
    is_recorded: bool
    is_compared: bool
    is_hasty: bool
    # The probe whose `RunListener` follows the run, if any.
    observer: str = ""
    # Whether the user has asked for a random order.
    keeps_shuffle: bool = False
    # How to start the runner, for a probe that does so itself.
    command: Any = None
    watched: tuple[WatchedStatement, ...] = ()
    # The tests of a compared run that the change does not reach. They run for the state that they leave.
    predecessors: frozenset[str] = frozenset()
    # The test files of each worker, if rlm is to divide them. The first worker also takes those that are in none.
    shares: tuple[tuple[str, ...], ...] = ()


class Configured(NamedTuple):
    """The runner has read its configuration."""

    test_patterns: list[str]
    config_path: str | None


class Began(NamedTuple):
    """A test, or the collection of a folder, file or class, is under way."""

    id: str
    is_collector: bool = False


class Reported(NamedTuple):
    """A collector has ended, or one phase of a test. A phase that decides nothing, like a setup, has no outcome."""

    id: str
    outcome: Literal["passed", "skipped", "xfailed", "failed"] | None
    seconds: float = 0.0
    reason: str = ""
    failure: ExceptionReport | None = None
    is_collector: bool = False


class CasesListed(NamedTuple):
    cases: list[Case]
    chosen: list[str]
    # Whether these are the tests of one more suite that the same process runs.
    is_addition: bool = False


class CaseEnded(NamedTuple):
    id: str
    # Whether it ended the session in an orderly way.
    is_interrupted: bool


class LinesRun(NamedTuple):
    """Some watched statements have run during a test."""

    id: str
    # Positions among the watched statements.
    numbers: list[int]
    # The files that may have run in a way that nothing noted.
    unwatched: list[str]


class RunnerFailed(NamedTuple):
    """An exception has escaped the runner itself, as one in a plugin or a conftest does."""

    failure: ExceptionReport


class ProbeFailed(NamedTuple):
    text: str


class SessionEnded(NamedTuple):
    # The loaded modules that came from outside the copy, and their files.
    foreign: dict[str, str]
