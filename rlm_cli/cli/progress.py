"""What is being checked right now, on stderr, when that is a terminal."""

import contextlib
import os
import sys
from collections.abc import Iterator

from rlm_cli.report.plain import plain
from rlm_cli.report.text import MARKS
from rlm_cli.results import ConditionResult, Constraint, Phase
from rlm_cli.verify.chain import Observer


@contextlib.contextmanager
def live_progress() -> Iterator[Observer]:
    if not sys.stderr.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

    tasks: dict[Constraint, TaskID] = {}
    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    with Progress(
        *columns, TextColumn("{task.fields[mark]}"), console=Console(stderr=True), transient=True
    ) as progress:

        def observe(constraint: Constraint, result: ConditionResult | None) -> None:
            if constraint.phase is not Phase.POST:
                return
            if result is None:
                tasks[constraint] = progress.add_task(plain(constraint.description.partition(":")[0]), total=1, mark="")
            else:
                progress.update(tasks[constraint], completed=1, mark="[{1}]{0}".format(*MARKS[result.status]))

        yield observe
