"""Holds what all runners share: a probe inside the runner is told what to run, and its log becomes a `SuiteRun`."""

import contextlib
import functools
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

from rlm_cli import debug_log
from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.errors import CannotCheckError
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.memo import Memo
from rlm_cli.probes.channel import encode
from rlm_cli.probes.suite_messages import REQUEST_VARIABLE, CaseFilter, SuiteRequest
from rlm_cli.process.children import Finished, describe_exit
from rlm_cli.scratch import temporary_folder
from rlm_cli.session.copies import Copy
from rlm_cli.session.run import Run
from rlm_cli.testrun.arguments import RunnerArguments
from rlm_cli.testrun.events import EventReader
from rlm_cli.testrun.failures import Failure, frames_in
from rlm_cli.testrun.protocol import RunPlan
from rlm_cli.testrun.restarts import TURN, run_through_crashes
from rlm_cli.testrun.suite_run import CaseOutcome, Result, SuiteRun
from rlm_cli.testrun.tracing import Tracing

HASH_SEED = "PYTHONHASHSEED"
_ALL_PASSED, _SOME_FAILED, _USAGE_ERROR, _NO_TESTS = 0, 1, 4, 5
GiveUp = Callable[[int], bool]


class ProbedRunner(ABC):
    """Implements most of `TestRunner`, whose docstrings say what each method is for."""

    name: str
    _args: RunnerArguments

    def __init__(self, change: CodeChange, run: Run, arguments: Sequence[str] = (), is_plain: bool = False) -> None:
        self.arguments, self.is_plain = tuple(arguments), is_plain
        self._change, self._run, self._memo = change, run, Memo()
        self._whole_runs: dict[str, SuiteRun] = {}

    @property
    def is_installed(self) -> bool:
        return self._run.dependencies.has_package(self.name)

    @property
    def version(self) -> str:
        return self._run.dependencies.version_of(self.name) or ""

    def require_installed(self) -> None:
        if not self.is_installed:
            interpreter = self._run.interpreter
            raise CannotCheckError(
                f"{self.name} is not installed for {self._run.shown(interpreter.executable)} ({interpreter.found_by}). "
                f"Run `{self._run.installer.add(self.name)}`, or name the project's interpreter with --python"
            )

    def run(self, side: Snapshot, plan: RunPlan, after: SuiteRun | None = None) -> SuiteRun:
        done = None if after is None else (frozenset(after.results), frozenset(after.collectors))
        run_once = functools.partial(self._run_once, side, plan, observer="", environment={})
        return self._memo.once((side.tree, plan, done), lambda: run_through_crashes(run_once, plan, after))

    def run_observed(self, side: Snapshot, plan: RunPlan, observer: str, environment: Mapping[str, str]) -> SuiteRun:
        with TURN:
            return self._run_once(side, plan, None, observer, environment)[0]

    def whole_run(self, side: Snapshot) -> SuiteRun | None:
        with TURN:
            return self._whole_runs.get(side.tree)

    def plain(self) -> Self:
        return self._memo.once("plain", lambda: self._variant(self.arguments, is_plain=True))

    def with_arguments(self, arguments: Sequence[str]) -> Self:
        return self._variant(arguments, self.is_plain)

    def _variant(self, arguments: Sequence[str], is_plain: bool) -> Self:
        return type(self)(self._change, self._run, arguments, is_plain)

    def _folder_in(self, copy: Copy) -> str:
        """The folder of the repository in which the runner starts."""
        return copy.folder

    @property
    def _nested_projects(self) -> tuple[str, ...]:
        """The projects inside this one, whose tests are not its own."""
        return tuple(self._change.scope.nested) if self._change.scope else ()

    @abstractmethod
    def _start(
        self, copy: Copy, args: list[str], request: SuiteRequest, env: Mapping[str, str], give_up: GiveUp
    ) -> Finished:
        """Start the runner with its probe, and wait for it. `env` has only what differs from the copy's."""

    def _variables_for(self, request: SuiteRequest) -> dict[str, str]:
        """Write the request where the probe will find it."""
        file = Path(request.events).with_name("request")
        file.write_bytes(encode(request))
        return {REQUEST_VARIABLE: str(file)}

    def _whole_environment(self, copy: Copy, env: Mapping[str, str]) -> dict[str, str]:
        whole = copy.environment()
        if self.is_plain and HASH_SEED not in self._run.project.environment:
            del whole[HASH_SEED]
        return {**whole, **env}

    @contextlib.contextmanager
    def _own_temporary_folder(self) -> Iterator[dict[str, str]]:
        """A plain run starts with an empty one, so that a file which the new code left cannot fail the old code too."""
        if not self.is_plain:
            yield {}
            return
        # The scratch folder's path may be too long for a socket.
        parent = temporary_folder(self._run.project.environment)
        with tempfile.TemporaryDirectory(prefix="rlm", dir=parent, ignore_cleanup_errors=True) as folder:
            yield {"TMPDIR": folder}

    def _run_once(
        self, side: Snapshot, plan: RunPlan, earlier: SuiteRun | None, observer: str, environment: Mapping[str, str]
    ) -> tuple[SuiteRun, bool]:
        copy, folder = self._run.copy(side, "tests"), self._run.new_folder()
        if (args := self._args.for_copy(copy, self._folder_in(copy))) is None:
            return SuiteRun(), False
        copy.checkout.restore()
        earlier_run = earlier or SuiteRun()
        done = tuple(case for id, case in earlier_run.cases.items() if id in earlier_run.results)
        request = SuiteRequest(
            copy=str(copy.root),
            events=str(folder / "events"),
            stacks=str(folder / "stacks"),
            traces=str(folder / "traces"),
            temporary=str(self._run.scratch / "tmp"),
            files=plan.files,
            without_files=[id for id in earlier_run.broken_collectors if "::" not in id],
            cases=CaseFilter(plan.only, done, plan.without, plan.shard),
            most_failures=plan.most_failures,
            in_one_process=bool(observer) or plan.only is not None or plan.in_one_process,
            is_plain=self.is_plain,
            is_recorded=plan.is_recorded and not earlier,
            is_compared=plan.is_compared,
            is_hasty=plan.is_hasty,
            observer=observer,
            watched=plan.watched,
            predecessors=plan.predecessors,
            shares=plan.shares,
        )
        tracing = Tracing(copy.checkout, folder / "traces") if request.is_recorded else None
        reader = EventReader(request, plan.patience)
        with self._own_temporary_folder() as variables:
            finished = self._start(copy, args, request, {**environment, **variables}, reader.is_stuck)
        suite, is_cut_short = conclude(reader, finished, self.name)
        suite.trace = tracing.result(suite.passed) if tracing else None
        purpose = observer or ("recorded" if request.is_recorded else "plain" if self.is_plain else "unrecorded")
        came = suite.cannot_start or f"ran {len(suite.results)} of {len(suite.cases)}"
        debug_log.note("tests seconds=%.3f tree=%.8s %s: %s", suite.seconds, side.tree, purpose, came)
        is_whole = not (earlier or observer or plan.without or plan.shard) and plan.files is None and plan.only is None
        if is_whole and not (is_cut_short or suite.cannot_start or suite.bad_ending or suite.undecided):
            self._whole_runs.setdefault(side.tree, suite)
        return suite, is_cut_short


def conclude(reader: EventReader, finished: Finished, name: str) -> tuple[SuiteRun, bool]:
    """Finish the run from the runner's exit code and last words. Say too whether another process could take it up."""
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
        suite.bad_ending = _bad_ending(reader, finished, name)
    return suite, bool(suite.results and suite.unfinished)


def _bad_ending(reader: EventReader, finished: Finished, name: str) -> str:
    code, has_failures = finished.exit_code, reader.suite.failing or reader.suite.broken_collectors
    if code is None:
        return f"{name} does not exit after its last test"
    if reader.internal_error:
        return f"{name} ends with {reader.internal_error.summary}"
    if code in (_ALL_PASSED, _NO_TESTS) or (code == _SOME_FAILED and has_failures):
        return ""
    return f"{name} ends with {describe_exit(code)}: {finished.last_words.strip('= ')}"


def _complaint(finished: Finished, root: Path) -> Failure:
    lines = finished.output.splitlines()
    complaint = next((line for line in reversed(lines) if "error: " in line or line.startswith("ERROR: ")), None)
    said = complaint.rpartition("error: ")[2].removeprefix("ERROR: ") if complaint else finished.last_words
    return Failure("", said.replace(f"{root}/", ""), frames_in(finished.output, root))
