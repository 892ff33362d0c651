"""`rlm optimize` chooses the worked examples that go into prompts."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from rlm_cli.cli.options import MODELS, Directory, TextOrJson, flags_of, taking
from rlm_cli.cli.output import ExitCode, check_format, show, write


@taking(*MODELS, *flags_of("python"))
def optimize(
    context: typer.Context,
    dataset: Annotated[
        list[str] | None, typer.Argument(metavar="[TASKS]...", help="Task files, or folders of them.")
    ] = None,
    max_examples: Annotated[int, typer.Option(metavar="N", min=1, help="How many to keep.")] = 3,
    clear: Annotated[bool, typer.Option("--clear", help="Stop using the stored examples.")] = False,
    format: TextOrJson = "text",
    directory: Directory = Path(),
    **flags: Any,
) -> None:
    """Choose the worked examples that go into this repository's prompts.

    They come from the tasks named, or else from its verified runs. A third of the tasks is held out to measure on.

    Exit codes: 0 stored, 1 nothing stored, 2 could not start, 3 the provider could not do its part.

    Example: rlm optimize --budget 2
    """
    from rlm_cli.cli.invocation import Invocation
    from rlm_cli.cli.progress import TERMINAL
    from rlm_cli.git.repository import Repository
    from rlm_cli.repair.history import History
    from rlm_cli.repair.outcome import Outcome
    from rlm_cli.report.json import as_text
    from rlm_cli.report.optimization import optimization_as_json, render_optimization
    from rlm_cli.service import optimizing

    check_format(format, ("text", "json"))
    call = Invocation(context.obj / directory, flags)
    repository = Repository.find(call.folder, os.environ)
    if clear:
        is_cleared = History(repository, TERMINAL.tell).save_examples([])
        raise typer.Exit(ExitCode.OK if is_cleared else ExitCode.INCONCLUSIVE)
    tasks = [call.folder / name for name in dataset or ()]
    result = optimizing.optimize(repository, tasks, call.asked, max_examples, TERMINAL)
    if format == "json":
        write(as_text(optimization_as_json(result)))
    else:
        show(lambda width: render_optimization(result, width))
    stops: dict[object, int] = {
        Outcome.PROVIDER_ERROR: ExitCode.INCONCLUSIVE,
        Outcome.INTERRUPTED: ExitCode.INTERRUPTED,
    }
    raise typer.Exit(stops.get(result.stopped_by, ExitCode.OK if result.stored else ExitCode.FAILED))
