"""This module runs one of the optimizer's tasks, and holds its patch to tests that the run never saw."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rlm_cli.config.loading import load_settings
from rlm_cli.config.option import Values
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.repair.optimizer.samples import Sample
from rlm_cli.repair.outcome import Example, Outcome, Record
from rlm_cli.repair.run import RepairListener, RepairRun
from rlm_cli.repair.task import Task
from rlm_cli.scratch import Scratch
from rlm_cli.session.run import Run
from rlm_cli.testrun.protocol import RunPlan
from rlm_cli.testrun.runners import runner_for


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
