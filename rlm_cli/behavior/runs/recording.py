"""Running the project's tests with the recorder, to see how they call the functions."""

import ast
import contextlib
import json
import pickle
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from rlm_cli.analysis.program import Program
from rlm_cli.analysis.scopes import defaults_of
from rlm_cli.behavior.context import EngineContext
from rlm_cli.behavior.entries import Entry
from rlm_cli.behavior.proof.calls import is_constant
from rlm_cli.behavior.runs.import_targets import masks_of, target_of, targets_in
from rlm_cli.behavior.statements import functions_of
from rlm_cli.git.paths import is_test_module, is_within
from rlm_cli.session.overlay import BEHAVIOR_PACKAGE
from rlm_cli.testrun.pytest.runner import RunPlan
from rlm_cli.testrun.selection.archive import Archive
from rlm_cli.testrun.selection.callers import Callers, callers_of
from rlm_cli.testrun.suite_run import Case

_PATIENCE = 10.0
# With more test files than this, only those that name the changed code are collected.
_FEW_FILES = 60
_MOST_FILES = 20
_ENOUGH_TESTS = 40


class RecordedCall(NamedTuple):
    """One call that a test made. Its shapes stay pickled until they are needed."""

    target: str
    number: int
    parameters: list[str]
    before: bytes
    raised: str | None
    given: list[bytes]
    after: bytes
    steps: int


@dataclass
class Recording:
    cases: dict[str, Case] = field(default_factory=dict)
    # The rest is only of tests that reached a watched function.
    passed: dict[str, bool] = field(default_factory=dict)
    marks: dict[str, set[str]] = field(default_factory=dict)
    calls: dict[str, list[RecordedCall]] = field(default_factory=dict)
    inputs: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))

    @property
    def tested(self) -> set[str]:
        """The statements that a passing test ran."""
        return {mark for test, marks in self.marks.items() if test and self.passed[test] for mark in marks}


class Recorder:
    def __init__(self, context: EngineContext, watched: Collection[Entry], observed: Collection[Entry]) -> None:
        self._context, self._watched = context, watched
        self._observed = [target_of(entry) for entry in observed]
        self._callers: Callers | None = None

    def has_tests(self, program: Program) -> bool:
        workspace = self._context.run
        return workspace.interpreter.has_pytest and bool(self._test_files(program) or self._context.options.pytest_args)

    def survey(
        self,
        program: Program,
        seconds: float,
        wanted: Sequence[Collection[str]] = (),
        also: Collection[str] | None = None,
    ) -> Recording:
        """The likeliest tests first, until time is up or enough have run one of each set of statements.

        With `also`, only those files and changed ones.
        """
        first = self._by_relevance(program)
        files = None if len(self._test_files(program)) <= _FEW_FILES else first[:_MOST_FILES]
        callers = self._callers = self._callers if also is not None else self._find_callers(program)
        if callers:
            files = sorted(callers.files, key=lambda path: (first.index(path) if path in first else len(first), path))
            files = files[:_MOST_FILES]
        if also is not None:
            files = [*also, *(path for path in self._test_files(program) if path in self._context.change.by_new_path)]
        if files is not None and not files:
            return Recording()
        edited = self._context.change.by_new_path
        without = frozenset(id for id in (callers.others if callers else ()) if id.partition("::")[0] not in edited)
        plan = RunPlan(_PATIENCE, files=None if files is None else tuple(sorted(set(files))), without=without)
        goals = {"wanted": [sorted(marks) for marks in wanted], "enough": _ENOUGH_TESTS, "seconds": seconds}
        return self._run(program, plan, first=first, spare=seconds / 8, captures=True, calls=3, **goals)

    def replay(self, program: Program, cases: Sequence[Case], hash_seed: int) -> Recording:
        """A close look at a few tests, with the clock and chance fixed."""
        plan = RunPlan.of_cases(cases, _PATIENCE, 0)
        return self._run(program, plan, hash_seed=hash_seed, is_replay=True, spare=2.0, calls=400, most_rows=800)

    def _run(self, program: Program, plan: RunPlan, hash_seed: int = 0, **options: Any) -> Recording:
        workspace = self._context.run
        copy, folder = workspace.copy(program.side, "tests"), workspace.new_folder()
        request = {
            **{"first": [], "wanted": [], "enough": 1, "seconds": None, "spare": 0, "calls": 0, "most_rows": 300},
            **{"captures": False, "is_replay": False, **options},
            "root": str(copy.root),
            "scratch": str(workspace.scratch),
            "masks": masks_of(copy),
            "log": str(folder / "log"),
            "targets": targets_in(program, self._watched),
            "observed": self._observed,
            "defaults": self._defaults(program),
        }
        (folder / "plan").write_text(json.dumps(request))
        env = {"_RLM_RECORDER_PLAN": str(folder / "plan"), **({"PYTHONHASHSEED": str(hash_seed)} if hash_seed else {})}
        recording = Recording(
            self._context.test_runner.run_with(f"{BEHAVIOR_PACKAGE}.recorder", env, program.side, plan).cases
        )
        for test, passed, marks, inputs, calls in _records(folder / "log"):
            recording.passed[test], recording.marks[test] = passed, set(marks)
            recording.calls[test] = [RecordedCall(*call) for call in calls]
            for target, arguments in inputs:
                recording.inputs[target].append(arguments)
        return recording

    def _find_callers(self, program: Program) -> Callers | None:
        context = self._context
        if not context.options.uses_test_records or not program.is_base:
            return None
        lines = {path: set(map(int, found)) for path, found in targets_in(program, self._watched).items()}
        return callers_of(Archive(context.change, context.run, context.options.pytest_args), program.side, lines)

    def _defaults(self, program: Program) -> dict[str, dict[str, str]]:
        return {
            target_of(entry): {
                name: ast.unparse(node) for name, node in defaults_of(function.args).items() if is_constant(node)
            }
            for entry in self._watched
            for function in functions_of(program, entry.old if program.is_base else entry.new)
        }

    def _test_files(self, program: Program) -> list[str]:
        files = (path for path in program.texts if is_within(path, self._context.run.project.folder))
        return [path for path in files if is_test_module(path) and not path.endswith("conftest.py")]

    def _by_relevance(self, program: Program) -> list[str]:
        symbols = list(filter(None, (entry.old if program.is_base else entry.new for entry in self._watched)))
        words = {word for symbol in symbols for word in symbol.qualname.split(".") if not word.startswith("__")}
        stems = {
            posixpath.basename(s.path.removesuffix("/__init__.py")).removesuffix(".py").strip("_") for s in symbols
        }
        folders = {posixpath.dirname(symbol.path) for symbol in symbols}
        naming = re.compile(rb"\b(%s)\b" % b"|".join(re.escape(word.encode()) for word in words or {"$^"}))

        def score(path: str) -> int:
            is_namesake = any(stem in posixpath.basename(path) for stem in stems)
            is_beside = posixpath.dirname(posixpath.dirname(path)) in folders - {""}
            return 3 * is_namesake + 2 * len(set(naming.findall(program.texts[path]))) + is_beside

        scores = {path: score(path) for path in self._test_files(program)}
        with_doctests = sorted({symbol.path for symbol in symbols if b">>>" in program.texts.get(symbol.path, b"")})
        return [*with_doctests, *sorted(filter(scores.__getitem__, scores), key=lambda path: -scores[path])]


def _records(log: Path) -> Iterator[Any]:
    """A crash may have cut the last one short."""
    with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError), log.open("rb") as file:
        while True:
            yield pickle.load(file)
