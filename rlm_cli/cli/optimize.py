"""`rlm optimize`: choose the worked examples that go into prompts."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rlm_cli.cli.options import MODELS, PYTHON, Directory, as_flags, taking


@taking(*MODELS, PYTHON)
def optimize(
    context: typer.Context,
    dataset: Annotated[
        list[str] | None, typer.Argument(metavar="[TASKS]...", help="Task files, or folders of them.")
    ] = None,
    max_examples: Annotated[int, typer.Option(metavar="N", min=1, help="How many to keep.")] = 3,
    clear: Annotated[bool, typer.Option("--clear", help="Stop using the stored examples.")] = False,
    format: Annotated[str, typer.Option(metavar="F", help="text or json.")] = "text",
    directory: Directory = Path(),
    **options: Any,
) -> None:
    """Choose the worked examples that go into this repository's prompts.

    They come from the tasks named, or else from its verified runs. A third of the tasks is held out to measure on.

    Exit codes: 0 stored, 1 nothing stored, 2 could not start, 3 the provider could not do its part.

    Example: rlm optimize --budget 2
    """
    from rlm_cli.analysis.code_change import CodeChange
    from rlm_cli.cli.output import check_format, remark, show, write
    from rlm_cli.config.loading import from_caller, repair_values
    from rlm_cli.git import snapshot
    from rlm_cli.git.repository import Repository
    from rlm_cli.repair.history import History
    from rlm_cli.repair.optimizer.bootstrap import Optimizer
    from rlm_cli.repair.optimizer.samples import past_samples, read_dataset
    from rlm_cli.repair.outcome import Outcome
    from rlm_cli.report.json import as_text
    from rlm_cli.report.optimization import optimization_as_json, render_optimization

    check_format(format, ("text", "json"))
    folder, asked = context.obj / directory, from_caller(as_flags(options))
    repository = Repository.find(folder)
    history = History(repository.common_dir, remark)
    if clear:
        raise typer.Exit(0 if history.save_examples([]) else 3)
    # Tasks from files are projects of their own, but are run with this repository's models.
    here = snapshot.of_working_tree(repository)
    asked |= repair_values(CodeChange.empty(here), asked)[0]
    samples = read_dataset([folder / name for name in dataset]) if dataset else past_samples(repository, history.runs())
    result = Optimizer(asked, None, True, max_examples, remark).optimize(samples, repository.common_dir)
    if format == "json":
        write(as_text(optimization_as_json(result)))
    else:
        show(lambda width: render_optimization(result, width))
    codes: dict[object, int] = {Outcome.PROVIDER_ERROR: 3, Outcome.INTERRUPTED: 130}
    raise typer.Exit(codes.get(result.stopped_by, 0 if result.stored else 1))
