"""This call chooses the worked examples that go into a repository's prompts."""

from collections.abc import Sequence
from pathlib import Path

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.config.loading import repair_values
from rlm_cli.config.option import Values
from rlm_cli.git import snapshot
from rlm_cli.git.repository import Repository
from rlm_cli.repair.history import History
from rlm_cli.repair.optimizer.bootstrap import Optimization, Optimizer
from rlm_cli.repair.optimizer.samples import past_samples, read_dataset
from rlm_cli.service.listener import SILENT, Listener


def optimize(
    repository: Repository, tasks: Sequence[Path], asked: Values, max_examples: int, listener: Listener = SILENT
) -> Optimization:
    """Choose from the task files, or with none from the repository's verified runs, and store what helps."""
    # Tasks from files are projects of their own, but are run with this repository's models.
    here = CodeChange.empty(snapshot.of_working_tree(repository))
    asked = asked | repair_values(here, asked, repository.environment)[0]
    samples = (
        read_dataset(list(tasks)) if tasks else past_samples(repository, History(repository, listener.tell).runs())
    )
    optimizer = Optimizer(asked, None, True, max_examples, listener.tell, repository.environment)
    return optimizer.optimize(samples, repository)
