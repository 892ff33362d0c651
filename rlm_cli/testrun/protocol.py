"""Defines what rlm asks of a test runner, in terms that hold for any of them.

A test's id is its file's path in the repository, then its names, as in `tests/test_cart.py::Cart::test_total[2]`.
A runner that spells ids in another way translates them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from rlm_cli.git.snapshot import Snapshot
from rlm_cli.probes.suite_messages import WatchedStatement
from rlm_cli.testrun.suite_layout import SuiteLayout
from rlm_cli.testrun.suite_run import Case, SuiteRun


@dataclass(frozen=True)
class RunPlan:
    """Says which tests to run, and how."""

    # The seconds that the runner may stay silent before what it is doing counts as hung.
    patience: float = 60.0
    # The tests to run and the files to collect. None means all of them.
    only: tuple[Case, ...] | None = None
    files: tuple[str, ...] | None = None
    # Ids to leave out. Unlike `only`, these need not exist on this side.
    without: frozenset[str] = frozenset()
    # Equal plans share one run, so a run that is meant as a second opinion takes another number.
    attempt: int = 0
    shard: tuple[int, int] | None = None
    # Stop after this many failures. 0 means never.
    most_failures: int = 0
    in_one_process: bool = False
    # The test files of each of the runner's workers. A fixed division lets two runs be compared.
    shares: tuple[tuple[str, ...], ...] = ()
    # Note what each test depends on and, for a comparison with another run, the values that it leaves behind.
    is_recorded: bool = False
    is_compared: bool = False
    # Look for what the tests leave behind only once, at the end. Such a record serves only the same code.
    is_hasty: bool = False
    # Those of its tests that the change does not reach, whose values need no comparing.
    predecessors: frozenset[str] = frozenset()
    # Note during which tests these statements run.
    watched: tuple[WatchedStatement, ...] = ()

    @classmethod
    def of_cases(cls, cases: Sequence[Case], patience: float = 60.0, attempt: int = 0) -> "RunPlan":
        return cls(patience, tuple(cases), tuple(sorted({case.path for case in cases})), attempt=attempt)


class TestRunner(Protocol):
    """The project's way of running its tests, with the user's arguments, for the sides of one change."""

    name: str
    arguments: tuple[str, ...]
    # Whether it starts the tests exactly as the user would. See `plain`.
    is_plain: bool
    # What holds for the runner in any project. Unlike `layout`, it takes no run.
    default_layout: SuiteLayout

    @property
    def is_installed(self) -> bool: ...

    @property
    def version(self) -> str:
        """The installed version, or the empty string if it is not known."""
        ...

    def require_installed(self) -> None:
        """Raise CannotCheckError, with the cure, unless the project's interpreter has the runner."""

    def layout(self, side: Snapshot) -> SuiteLayout:
        """Which files are tests and config, as that side configures the runner."""
        ...

    def overlooked_files(self, side: Snapshot) -> list[str]:
        """The modules whose tests are written for another runner, and so do not run."""
        ...

    def prepare(self, side: Snapshot) -> None:
        """Start loading for a run that is likely to follow, without waiting."""

    def run(self, side: Snapshot, plan: RunPlan, after: SuiteRun | None = None) -> SuiteRun:
        """Run the plan, going on after crashes. It stops at a hang, and `after` takes such a run up again."""
        ...

    def run_observed(self, side: Snapshot, plan: RunPlan, observer: str, environment: Mapping[str, str]) -> SuiteRun:
        """Run in one process, followed by the probe `observer`'s `RunListener`. It is not shared; a crash ends it."""
        ...

    def whole_run(self, side: Snapshot) -> SuiteRun | None:
        """The first run of every test that any check has made on that side. It waits for one that is under way."""
        ...

    def plain(self) -> "TestRunner":
        """The same runner without rlm's shortcuts: a new process, with the project's own options and seeds."""
        ...

    def with_arguments(self, arguments: Sequence[str]) -> "TestRunner": ...

    def arguments_for(self, id: str) -> str:
        """The arguments, quoted for a shell, that run one test or file. The empty id stands for the whole suite."""
        ...

    def command(self, arguments: str) -> str:
        """The shell command by which the user starts the runner with those arguments."""
        ...
