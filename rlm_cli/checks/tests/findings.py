"""Findings about tests: where to look, and how to see it again."""

import re
import shlex

from rlm_cli.checks.protocol import Context
from rlm_cli.git.paths import is_test_code, relative_to
from rlm_cli.results import Finding, Place, Severity
from rlm_cli.testrun.failures import Failure
from rlm_cli.testrun.suite_run import Case

_ERRORS = ("test-fails", "test-hangs", "collection-error")


def about(context: Context, code: str, unit: Case | str, message: str, failure: Failure | None = None) -> Finding:
    """A finding about a test of the head, or about a collector by its id. The empty id is the whole suite."""
    change = context.change
    id = unit.id if isinstance(unit, Case) else unit
    path = id.partition("::")[0]
    frames = [frame for frame in (failure.frames if failure else ()) if frame.path in change.head.entries]
    own = [frame for frame in frames if frame.path == path]
    place = None
    if own:
        # Not a helper's line or, for a doctest, a line of the code that it calls.
        name = unit.function.rpartition("::")[2] if isinstance(unit, Case) else ""
        place = change.place(path, next((frame for frame in own if frame.function == name), own[0]).line)
    elif path in change.head.entries:
        place = _definition(context, path, unit.line if isinstance(unit, Case) else 1)
    elif frames:
        place = change.place(*frames[0][:2])
    origin = change.place(*frames[-1][:2]) if frames else None
    if origin == place:
        origin = None
    return Finding(
        check="tests",
        code=code,
        severity=Severity.ERROR if code in _ERRORS else Severity.WARNING,
        message=message,
        place=place,
        test=id if id not in ("", ".") else None,
        origin=origin,
        reproduce=_command(context, id),
        cause=_cause(failure, origin) if failure and code in _ERRORS else "",
    )


def _definition(context: Context, path: str, line: int) -> Place:
    """pytest places a decorated test at its first decorator, which says little."""
    if context.change.place(path, line).source.startswith("@"):
        below = (context.change.place(path, number) for number in range(line, line + 200))
        return next(
            (place for place in below if place.source.startswith(("def ", "async def "))),
            context.change.place(path, line),
        )
    return context.change.place(path, line)


def _cause(failure: Failure, origin: Place | None) -> str:
    if origin and not is_test_code(origin.path):
        return f"{failure.kind} at {origin.path}:{origin.line}"
    if failure.kind in ("AssertionError", "DocTestFailure", "Failed"):
        return "wrong results"
    return re.sub(r"\d+", "", failure.summary)


def _command(context: Context, id: str) -> str:
    workspace = context.run
    path, separator, names = id.partition("::")
    target = shlex.quote(relative_to(path, workspace.project.folder) + separator + names) if id else ""
    args = f"{context.test_runner.args.options()} {target}".strip()
    if workspace.runs_the_head:
        return workspace.python_command(f"-m pytest {args}".strip())
    return f"{context.verify_command('tests')} -- {args}".removesuffix(" -- ")
