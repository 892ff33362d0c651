"""Running the project's pytest on a side, through crashes and hangs."""

import contextlib
import dataclasses
import json
import os
import shlex
import signal
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.errors import CannotCheckError
from rlm_cli.git.paths import relative_to
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.memo import Memo
from rlm_cli.process.children import Finished, describe_exit
from rlm_cli.session.overlay import PYTEST_PLUGIN, RECORDING_PLUGIN
from rlm_cli.session.run import Run
from rlm_cli.testrun.failures import Failure, frames_in
from rlm_cli.testrun.protocol import RunPlan
from rlm_cli.testrun.pytest.arguments import PytestArgs
from rlm_cli.testrun.pytest.config import DEFAULT_LAYOUT, configured_layout
from rlm_cli.testrun.pytest.servers import HASH_SEED, PytestServers
from rlm_cli.testrun.suite_layout import SuiteLayout
from rlm_cli.testrun.suite_run import CaseOutcome, EventReader, Result, SuiteRun
from rlm_cli.testrun.tracing import Tracing

_MOST_RESTARTS = 10
# Importing a large project is slow, so start-up and collection may stay silent this many times longer.
_START_ALLOWANCE = 2
_EXIT_CODES_OF_A_WHOLE_RUN = (0, 1, 5)
# The tests of all sides and candidates share ports and databases.
_TURN = threading.Lock()


class PytestRunner:
    """Implements `TestRunner`, whose docstrings say what each method is for."""

    name = "pytest"
    default_layout = DEFAULT_LAYOUT

    def __init__(
        self,
        change: CodeChange,
        run: Run,
        arguments: Sequence[str] = (),
        servers: PytestServers | None = None,
        is_plain: bool = False,
    ) -> None:
        if isinstance(run, PytestArgs):  # The old signature, until its last caller has gone.
            change, run = run._change, change  # pyright: ignore
        self.arguments, self.is_plain = tuple(arguments), is_plain
        self._change, self._run = change, run
        self._args = PytestArgs(arguments, change, run.project.folder)
        self._servers = servers or PytestServers(run)
        self._memo = Memo()

    @property
    def is_installed(self) -> bool:
        return self._run.interpreter.has_pytest

    @property
    def version(self) -> str:
        return self._run.dependencies.version_of("pytest") or ""

    def require_installed(self) -> None:
        if not self.is_installed:
            interpreter = self._run.interpreter
            raise CannotCheckError(
                f"pytest is not installed for {self._run.shown(interpreter.executable)} ({interpreter.found_by}). "
                "Install it there, or name the project's interpreter with --python"
            )

    def layout(self, side: Snapshot) -> SuiteLayout:
        nothing = RunPlan(only=(), files=())
        return configured_layout(self._run, side, self._args.options(), lambda: self.run(side, nothing).config)

    def prepare(self, side: Snapshot) -> None:
        if not self.is_plain:
            self._servers.start(self._run.copy(side, "tests"))

    def run(self, side: Snapshot, plan: RunPlan, after: SuiteRun | None = None) -> SuiteRun:
        done = None if after is None else (frozenset(after.results), frozenset(after.collectors))
        return self._memo.once((side.tree, plan, done), lambda: self._run_through_crashes(side, plan, after))

    def run_observed(self, side: Snapshot, plan: RunPlan, observer: str, environment: Mapping[str, str]) -> SuiteRun:
        with _TURN:
            return self._run_once(side, plan, None, observer, environment)[0]

    def run_with(self, plugin: str, env: Mapping[str, str], side: Snapshot, plan: RunPlan) -> SuiteRun:
        return self.run_observed(side, plan, plugin, env)

    def plain(self) -> "PytestRunner":
        return self._memo.once(
            "plain", lambda: PytestRunner(self._change, self._run, self.arguments, self._servers, is_plain=True)
        )

    def with_arguments(self, arguments: Sequence[str]) -> "PytestRunner":
        return PytestRunner(self._change, self._run, arguments, self._servers, self.is_plain)

    def arguments_for(self, id: str) -> str:
        path, separator, names = id.partition("::")
        target = shlex.quote(relative_to(path, self._run.project.folder) + separator + names) if id else ""
        return f"{self._args.options()} {target}".strip()

    def command(self, arguments: str) -> str:
        return self._run.python_command(f"-m pytest {arguments}".strip())

    def _run_through_crashes(self, side: Snapshot, plan: RunPlan, run: SuiteRun | None) -> SuiteRun:
        with _TURN:
            for _ in range(_MOST_RESTARTS):
                latest, is_cut_short = self._run_once(side, plan, run)
                run = _joined(run, latest) if run else latest
                if latest.hung or not is_cut_short or 0 < plan.most_failures <= len(run.failing):
                    break
        assert run
        return run

    def _run_once(
        self,
        side: Snapshot,
        plan: RunPlan,
        earlier: SuiteRun | None,
        plugin: str = "",
        extra: Mapping[str, str] | None = None,
    ) -> tuple[SuiteRun, bool]:
        copy, folder = self._run.copy(side, "tests"), self._run.new_folder()
        args = self._args.for_copy(copy)
        if args is None:
            return SuiteRun(), False
        copy.checkout.restore()
        done = [case[:3] for id, case in earlier.cases.items() if id in earlier.results] if earlier else []
        dead = [id for id in earlier.broken_collectors if "::" not in id] if earlier else []
        request = {
            "copy": str(copy.root),
            "events": str(folder / "events"),
            "stacks": str(folder / "stacks"),
            "basetemp": str(self._run.scratch / "tmp"),
            "only": plan.only and [case[:3] for case in plan.only],
            "files": plan.files,
            "without": [*done, *([id, None, None] for id in plan.without)],
            "without_files": dead,
            "keep_shuffle": self._args.asks_for_shuffle,
            "in_one_process": bool(plugin) or plan.only is not None or plan.in_one_process,
            "shard": plan.shard,
            "most_failures": plan.most_failures,
            "traces": str(folder / "traces"),
            "is_plain": self.is_plain,
            "is_compared": plan.is_compared,
        }
        (folder / "plan").write_text(json.dumps(request))
        env = {"_RLM_PYTEST_PLAN": str(folder / "plan"), **(extra or {})}
        tracing = Tracing(copy.checkout, folder / "traces") if plan.is_recorded and not earlier else None
        plugins = [
            part for name in (PYTEST_PLUGIN, plugin, tracing and RECORDING_PLUGIN) if name for part in ("-p", name)
        ]
        watch = _Watch(folder, EventReader(copy.root), plan.patience)
        if self.is_plain:
            env = copy.environment() | env
            if HASH_SEED not in os.environ:
                del env[HASH_SEED]
            command = [copy.overlay.python, "-m", "pytest", *plugins, *args]
            finished = self._run.children.run(command, cwd=copy.cwd, env=env, limit=watch.is_stuck)
        else:
            finished = self._servers.run(copy, [*plugins, *args], env, folder, watch.is_stuck)
        run, is_cut_short = watch.conclude(finished, copy.root)
        run.trace = tracing.result() if tracing else None
        return run, is_cut_short


class _Watch:
    """Follows a pytest process through its event log."""

    def __init__(self, folder: Path, reader: EventReader, patience: float) -> None:
        self._folder = folder
        self._reader = reader
        self._patience = patience
        self._started = self._heard = time.monotonic()
        self._offset = 0

    def is_stuck(self, group: int) -> bool:
        self._read()
        allowed = self._patience * (1 if self._reader.running else _START_ALLOWANCE)
        if time.monotonic() - self._heard <= allowed:
            return False
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGURG)
        time.sleep(0.2)
        return True

    def conclude(self, finished: Finished, root: Path) -> tuple[SuiteRun, bool]:
        """The run, and whether another process could take up tests that this one did not reach."""
        silence = time.monotonic() - self._heard
        self._read()
        reader, run = self._reader, self._reader.run
        run.seconds = time.monotonic() - self._started
        end = self._abrupt_end(finished, silence, root)
        for id in reader.running:
            reader.record(id, end)
        if reader.collecting:
            raised = reader.internal_error and Result(CaseOutcome.FAILED, (reader.internal_error,))
            run.collectors[reader.collecting[-1]] = raised or end
            return run, True
        if not reader.has_cases or (reader.internal_error and not run.results):
            failure = reader.internal_error or _failure_in(finished, root)
            run.cannot_start = end if finished.exit_code is None else Result(CaseOutcome.FAILED, (failure,))
            return run, False
        was_stopped = bool(reader.running or run.with_outcome(CaseOutcome.INTERRUPTED))
        if finished.exit_code == 4 and not run.results and not run.collectors:  # An argument names no test.
            run.cannot_start = Result(CaseOutcome.FAILED, (_failure_in(finished, root),))
        elif not was_stopped:
            run.bad_ending = self._bad_ending(finished)
        return run, bool(run.results and run.unfinished)

    def _bad_ending(self, finished: Finished) -> str:
        reader = self._reader
        if finished.exit_code is None:
            return "pytest does not exit after its last test"
        if reader.internal_error:
            return f"pytest ends with {reader.internal_error.summary}"
        has_failures = bool(reader.run.failing or reader.run.broken_collectors)
        if finished.exit_code not in _EXIT_CODES_OF_A_WHOLE_RUN or (finished.exit_code == 1 and not has_failures):
            return f"pytest ends with {describe_exit(finished.exit_code)}: {finished.last_words.strip('= ')}"
        return ""

    def _abrupt_end(self, finished: Finished, silence: float, root: Path) -> Result:
        """The result of whatever was running when the process, or an xdist worker, ended."""
        if finished.exit_code is None:
            stacks = self._folder / "stacks"
            frames = frames_in(stacks.read_text(errors="replace") if stacks.exists() else "", root)
            return Result(CaseOutcome.HUNG, (Failure("", "did not finish", tuple(reversed(frames))),), seconds=silence)
        how = "" if self._reader.has_finished else f" ({describe_exit(finished.exit_code)})"
        frames = frames_in(finished.output.partition("Fatal Python error")[2], root)
        return Result(CaseOutcome.CRASHED, (Failure("", f"killed the interpreter{how}", tuple(reversed(frames))),))

    def _read(self) -> None:
        with contextlib.suppress(FileNotFoundError), (self._folder / "events").open("rb") as log:
            log.seek(self._offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                self._heard = time.monotonic()
                self._reader.take(json.loads(line))


def _failure_in(finished: Finished, root: Path) -> Failure:
    lines = finished.output.replace(f"{root}/", "").splitlines()
    complaint = next((line for line in reversed(lines) if "error: " in line or line.startswith("ERROR: ")), None)
    said = complaint.rpartition("error: ")[2].removeprefix("ERROR: ") if complaint else finished.last_words
    return Failure("", said.replace(f"{root}/", ""), tuple(frames_in(finished.output, root)))


def _joined(earlier: SuiteRun, later: SuiteRun) -> SuiteRun:
    if later.cannot_start and earlier.cases:
        return earlier
    # An id that varies between processes goes by the name that it had in the first.
    first_names = {case[1:3]: id for id, case in earlier.cases.items() if id not in later.cases}
    names = {id: first_names.get(case[1:3], id) for id, case in later.cases.items() if id not in earlier.cases}
    listing = earlier if earlier.cases else later
    return dataclasses.replace(
        later,
        cases=listing.cases,
        chosen=listing.chosen,
        results=earlier.results | {names.get(id, id): result for id, result in later.results.items()},
        collectors=later.collectors | earlier.collectors,
        foreign=earlier.foreign | later.foreign,
        seconds=earlier.seconds + later.seconds,
        trace=None,
    )
