"""This module runs one of the optimizer's tasks, and holds its patch to tests that the run never saw."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rlm_cli.config.loading import load_settings
from rlm_cli.config.settings import Values
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.repair.optimizer.samples import Sample
from rlm_cli.repair.outcome import Example, Outcome, Record
from rlm_cli.repair.run import RepairListener, RepairRun
from rlm_cli.repair.task import Task
from rlm_cli.scratch import Scratch
from rlm_cli.session.run import Run
from rlm_cli.testrun.pytest.arguments import PytestArgs
from rlm_cli.testrun.pytest.runner import PytestRunner, RunPlan

_SECONDS_A_TEST = 60.0


@dataclass(frozen=True)
class SampleTrial:
    """The result of one task, as a metric sees it. `accepted` is None without a patch or acceptance tests."""

    outcome: Outcome
    patch: str | None
    accepted: bool | None
    suggestion_rate: float
    spent_usd: float
    message: str
    example: Example | None

    @classmethod
    def of(cls, record: Record, accepted: bool | None, spent: float) -> "SampleTrial":
        return cls(
            record.outcome, record.patch, accepted, record.suggestion_rate, spent, record.message, record.example
        )

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.VERIFIED and self.accepted is not False


def run_trial(sample: Sample, asked: Values, examples: Sequence[Example]) -> SampleTrial:
    scratch = Scratch()
    try:
        task = sample.task(scratch.path, asked)
        repair = RepairRun(task, RepairListener(), (), examples).carry_out()
        accepted = (
            passes_acceptance(task, repair.files, sample.acceptance) if repair.files and sample.acceptance else None
        )
        record = repair.record
        if repair.was_interrupted:
            return SampleTrial(Outcome.INTERRUPTED, None, None, 0, record.spending.usd, record.message, None)
        return SampleTrial.of(record, accepted, record.spending.usd)
    finally:
        scratch.remove()


def passes_acceptance(task: Task, files: Snapshot, tests: Mapping[str, str]) -> bool:
    """Whether the task's own tests and the hidden ones all pass."""
    change = task.with_patch(files.with_files({path: text.encode() for path, text in tests.items()}))
    with contextlib.closing(Run(change, load_settings(task.change, task.asked)[0])) as workspace:
        run = PytestRunner(workspace, PytestArgs((), change, workspace.project.folder)).run(
            change.head, RunPlan(_SECONDS_A_TEST)
        )
    has_hidden = any(
        id.partition("::")[0] in tests and result.outcome == "passed" for id, result in run.results.items()
    )
    return has_hidden and not (run.failing or run.broken_collectors or run.unfinished)
