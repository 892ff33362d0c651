"""Runs the project's tests with the recorder plugin, to see how they call the watched functions."""

import ast
import math
import posixpath
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from rlm_cli.analysis.module_names import module_stem
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.scopes import defaults_of
from rlm_cli.behavior.context import EngineContext
from rlm_cli.behavior.entries import Entry
from rlm_cli.behavior.proof.calls import is_constant
from rlm_cli.behavior.runs.locations import target_of, targets_in, watched_copy
from rlm_cli.behavior.statements import functions_of, symbol_in
from rlm_cli.git.paths import is_test_module, is_within
from rlm_cli.probes.behavior.messages import RECORDER_PLAN_VARIABLE, Inputs, RecordedCall, RecordedTest, RecorderPlan
from rlm_cli.probes.channel import LogReader, encode
from rlm_cli.session.overlay import BEHAVIOR_PACKAGE
from rlm_cli.testrun.protocol import RunPlan
from rlm_cli.testrun.selection.archive import Archive
from rlm_cli.testrun.selection.callers import Callers, callers_of
from rlm_cli.testrun.suite_run import Case

_PATIENCE = 10.0
# With more test files than this, only those that name the changed code are collected.
_FEW_FILES = 60
_MOST_FILES = 20


@dataclass
class Recording:
    """What one run of the tests showed of one version."""

    cases: dict[str, Case] = field(default_factory=dict)
    # By id, the tests that reached a watched function. What ran during collection has the empty id.
    tests: dict[str, RecordedTest] = field(default_factory=dict)
    inputs: dict[str, list[Inputs]] = field(default_factory=dict)

    @property
    def tested(self) -> set[str]:
        """The marks that a passing test reached."""
        return {mark for test in self.tests.values() if test.id and test.passed for mark in test.marks}

    def calls(self, test: str, entry: Entry) -> list[RecordedCall]:
        target = target_of(entry)
        return [call for call in self.tests[test].calls if call.target == target] if test in self.tests else []


def file_of(test: str) -> str:
    return test.partition("::")[0]


class SuiteRecorder:
    """Notes the inputs of the `watched` functions, and also the outcomes of those that are `observed`."""

    def __init__(self, context: EngineContext, watched: Collection[Entry], observed: Collection[Entry]) -> None:
        self._context, self._watched = context, watched
        self._observed = [target_of(entry) for entry in observed]
        # What an earlier run of the whole suite says about the old version's callers. It serves for the new one too.
        self._callers: Callers | None = None

    def survey(
        self, program: Program, seconds: float, wanted: Sequence[frozenset[str]] = (), base: Recording | None = None
    ) -> Recording:
        """Run the likeliest tests first, until time is up or enough have reached a mark of each `wanted` set.

        Given the recording of the `base`, it runs only the files that mattered there, and the changed ones.
        """
        runner, edited = self._context.test_runner, self._context.change.by_new_path
        project = self._context.run.project.folder
        files = [path for path in program.texts if is_within(path, project) and is_test_module(path)]
        files = [path for path in files if not path.endswith("conftest.py")]
        if not runner.is_installed or not (files or runner.arguments):
            return Recording()
        first = self._by_relevance(program, files)
        if base is not None:
            chosen = [*(file_of(test) for test in base.tests if test), *(path for path in files if path in edited)]
        elif callers := self._find_callers(program):
            self._callers, ranks = callers, {path: first.index(path) for path in first}
            chosen = sorted(callers.files, key=lambda path: (ranks.get(path, len(first)), path))[:_MOST_FILES]
        else:
            chosen = None if len(files) <= _FEW_FILES else first[:_MOST_FILES]
        if chosen == []:
            return Recording()
        without = frozenset(id for id in (self._callers.others if self._callers else ()) if file_of(id) not in edited)
        plan = RunPlan(_PATIENCE, files=None if chosen is None else tuple(sorted(set(chosen))), without=without)
        return self._run(program, plan, seconds=seconds, spare_seconds=seconds / 8, first_files=first, wanted=wanted)

    def replay(self, program: Program, cases: Sequence[Case], hash_seed: int) -> Recording:
        """Take a close look at a few tests, with the clock and randomness fixed."""
        plan = RunPlan.of_cases(cases, _PATIENCE)
        return self._run(program, plan, hash_seed, is_replay=True, seconds=math.inf, spare_seconds=2.0)

    def _run(self, program: Program, plan: RunPlan, hash_seed: int = 0, **options: Any) -> Recording:
        """`options` are fields of the `RecorderPlan`."""
        run = self._context.run
        copy, folder = watched_copy(run, run.copy(program.side, "tests"), program, self._watched), run.new_folder()
        request = RecorderPlan(copy, str(folder / "log"), self._observed, self._defaults(program), **options)
        (folder / "plan").write_bytes(encode(request))
        env = {RECORDER_PLAN_VARIABLE: str(folder / "plan")} | ({"PYTHONHASHSEED": str(hash_seed)} if hash_seed else {})
        suite = self._context.test_runner.run_observed(program.side, plan, f"{BEHAVIOR_PACKAGE}.recorder", env)
        recording = Recording(suite.cases)
        for test in LogReader(request.log).read_new():
            recording.tests[test.id] = test
            for target, inputs in test.inputs.items():
                recording.inputs.setdefault(target, []).extend(inputs)
        return recording

    def _find_callers(self, program: Program) -> Callers | None:
        context = self._context
        if not context.options.uses_test_records or not program.is_base:
            return None
        archive = Archive(context.change, context.run, context.test_runner)
        return callers_of(archive, program.side, targets_in(program, self._watched))

    def _defaults(self, program: Program) -> dict[str, dict[str, str]]:
        return {
            target_of(entry): {
                name: ast.unparse(node) for name, node in defaults_of(function.args).items() if is_constant(node)
            }
            for entry in self._watched
            for function in functions_of(program, symbol_in(program, entry))
        }

    def _by_relevance(self, program: Program, test_files: list[str]) -> list[str]:
        """The watched files with doctests, then the test files whose names, words or places make them likely."""
        symbols = list(filter(None, (symbol_in(program, entry) for entry in self._watched)))
        words = {word for symbol in symbols for word in symbol.qualname.split(".") if not word.startswith("__")}
        mentions = Counter(path for word in words for path in program.change.index(program.side).holding(word))
        paths = {symbol.path for symbol in symbols}
        stems = {module_stem(path).strip("_") for path in paths}
        folders = set(map(posixpath.dirname, paths)) - {""}

        def score(path: str) -> int:
            is_namesake = any(stem in posixpath.basename(path) for stem in stems)
            return 3 * is_namesake + 2 * mentions[path] + (posixpath.dirname(posixpath.dirname(path)) in folders)

        with_doctests = sorted(path for path in paths if b">>>" in program.texts.get(path, b""))
        return [*with_doctests, *sorted(filter(score, test_files), key=score, reverse=True)]
