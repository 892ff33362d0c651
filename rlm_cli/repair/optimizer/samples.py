"""This module reads the optimizer's tasks, from task files or from a repository's verified runs, and runs them."""

import contextlib
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.config.loading import load_settings
from rlm_cli.config.option import Values
from rlm_cli.config.read import nearest
from rlm_cli.config.toml import parse_toml
from rlm_cli.errors import RlmError
from rlm_cli.git import snapshot
from rlm_cli.git.patch import apply_patch
from rlm_cli.git.paths import ancestors, join
from rlm_cli.git.repository import Repository, commit_all
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.repair.outcome import Example, Outcome, Record
from rlm_cli.repair.run import RepairListener, RepairRun
from rlm_cli.repair.task import Task
from rlm_cli.scratch import Scratch
from rlm_cli.session.run import Run
from rlm_cli.testrun.protocol import RunPlan
from rlm_cli.testrun.runners import runner_for

Dataset = str | os.PathLike[str] | Iterable[str | os.PathLike[str] | Mapping[str, Any]]
_VERSION = 1
_FILE_TABLES = ("base", "change", "acceptance", "solution")
_KEYS = ("version", "name", "command", "request", "steps", *_FILE_TABLES)


@dataclass(frozen=True)
class WrittenSample:
    """A task from a task file. The fields are that format's keys."""

    name: str
    command: str
    request: str = ""
    steps: int = 1
    # Each maps paths to texts. `change` goes on top of `base`, and `solution` on top of that.
    base: Mapping[str, str] = field(default_factory=dict)
    change: Mapping[str, str] = field(default_factory=dict)
    acceptance: Mapping[str, str] = field(default_factory=dict)
    solution: Mapping[str, str] = field(default_factory=dict)

    def task(self, folder: Path, asked: Values, environment: Mapping[str, str]) -> Task:
        """Set the project up in an empty folder, and return the task."""
        _write(folder, self.base)
        commit_all(folder, environment)
        _write(folder, self.change)
        repository, asked = Repository.find(folder, environment), {"python": sys.executable, **asked}
        if self.command == "fix":
            return Task.fix(CodeChange.between(repository, base="HEAD"), asked)
        return Task.refactor(self.request, repository, asked)


@dataclass(frozen=True)
class PastSample:
    """A task from a verified run in the history."""

    record: Record
    repository: Repository
    acceptance: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"run {self.record.id}"

    def task(self, folder: Path, asked: Values, environment: Mapping[str, str]) -> Task:
        origin = self.record.origin
        assert origin
        commit = snapshot.of_commit(self.repository, origin.commit, origin.commit[:7])
        base = apply_patch(commit, origin.to_base.encode(), "")
        change = CodeChange(base, apply_patch(base, origin.to_start.encode(), ""), origin.folder)
        asked = {"pytest-args": origin.pytest_args, "criterion": origin.criteria, **asked}
        return Task("fix" if self.record.command == "fix" else "refactor", self.record.request, change, asked)


Sample = WrittenSample | PastSample


def read_dataset(dataset: Dataset) -> list[WrittenSample]:
    samples = []
    for number, entry in enumerate([dataset] if isinstance(dataset, str | os.PathLike) else dataset, 1):
        if isinstance(entry, Mapping):
            samples.append(_sample(entry, f"task {number}"))
            continue
        for path in sorted(Path(entry).glob("*.toml")) if Path(entry).is_dir() else [Path(entry)]:
            try:
                samples.append(_sample({"name": path.stem, **parse_toml(path.read_bytes(), str(path))}, str(path)))
            except OSError as error:
                cure = "Name task files, or a folder of them."
                raise RlmError(f"Cannot read {path}: {error.strerror}", cure) from error
    return samples


def past_samples(repository: Repository, records: Iterable[Record]) -> list[PastSample]:
    """Make tasks of verified runs. Each task counts once, so none is both learned from and measured on."""
    usable = (r for r in records if r.patch and r.example and r.origin and repository.commit(r.origin.commit))
    distinct = {record.example and record.example.task: record for record in reversed(list(usable))}
    return [PastSample(record, repository) for record in distinct.values()]


def _sample(data: Mapping[str, Any], where: str) -> WrittenSample:
    if unknown := [key for key in data if key not in _KEYS]:
        raise RlmError(f"Unknown key {unknown[0]!r} in {where}", f"Did you mean {nearest(unknown[0], _KEYS)!r}?")
    if data.get("version", _VERSION) != _VERSION:
        raise RlmError(f"{where} has version {data['version']!r}", f"This rlm reads version {_VERSION}; upgrade it.")
    needed = {"fix": "change", "refactor": "request"}.get(str(data.get("command")))
    if not needed or not data.get(needed) or not data.get("base") or not isinstance(data.get("request", ""), str):
        cure = 'Give it [base], and command = "fix" with [change] or command = "refactor" with a request.'
        raise RlmError(f"{where} is not a whole task", cure)
    for name in _FILE_TABLES:
        files = data.get(name, {})
        if not isinstance(files, Mapping) or not all(isinstance(text, str) for text in files.values()):
            raise RlmError(f"[{name}] in {where} does not map paths to texts", 'Quote each path: "pkg/mod.py" = "...".')
        if bad := [path for path in files if {"", "..", ".git"} & set(join("", path).lower().split("/"))]:
            raise RlmError(f"{bad[0]!r} in {where} is outside its project", "Give paths from the project's top.")
    paths = {join("", path) for name in _FILE_TABLES for path in data.get(name, {})}
    if clashing := sorted(folder for path in paths for folder in ancestors(path)[1:] if folder in paths):
        raise RlmError(f"{clashing[0]!r} in {where} is both a file and a folder", "Rename one of them.")
    return WrittenSample(**{"name": where, **{key: value for key, value in data.items() if key != "version"}})


def _write(folder: Path, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")


@dataclass(frozen=True)
class SampleTrial:
    """The result of one task, as a metric sees it. `accepted` is None without a patch or acceptance tests."""

    outcome: Outcome
    message: str
    spent_usd: float = 0
    patch: str | None = None
    accepted: bool | None = None
    suggestion_rate: float = 0
    example: Example | None = None

    @classmethod
    def of(cls, run: Record, accepted: bool | None, spent: float) -> "SampleTrial":
        return cls(run.outcome, run.message, spent, run.patch, accepted, run.suggestion_rate, run.example)

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.VERIFIED and self.accepted is not False


def run_trial(
    sample: Sample, asked: Values, examples: Sequence[Example], environment: Mapping[str, str]
) -> SampleTrial:
    """Run one task, and hold its patch to tests that the run never saw."""
    scratch = Scratch(None, environment)
    try:
        task = sample.task(scratch.path, asked, environment)
        repair = RepairRun(task, RepairListener(), (), examples).carry_out()
        record, files, spent = repair.record, repair.files, repair.record.spending.usd
        if repair.was_interrupted:
            return SampleTrial(Outcome.INTERRUPTED, record.message, spent)
        accepted = passes_acceptance(task, files, sample.acceptance) if files and sample.acceptance else None
        return SampleTrial.of(record, accepted, spent)
    finally:
        scratch.remove()


def passes_acceptance(task: Task, files: Snapshot, tests: Mapping[str, str]) -> bool:
    """Whether the task's own tests and the hidden ones all pass."""
    change = task.with_patch(files.with_files({path: text.encode() for path, text in tests.items()}))
    with contextlib.closing(Run(change, load_settings(task.change, task.asked)[0])) as run:
        suite = runner_for(change, run).run(change.head, RunPlan())
    passed_in = {id.partition("::")[0] for id, result in suite.results.items() if result.outcome == "passed"}
    return not passed_in.isdisjoint(tests) and not (suite.failing or suite.broken_collectors or suite.unfinished)
