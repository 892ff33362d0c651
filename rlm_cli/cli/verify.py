"""`rlm verify`: its options. The work is in `run`, which loads only when the command is called."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

Directory = Annotated[Path, Option("-C", metavar="DIR", help="Run as if started in DIR.", show_default=False)]
Names = list[str] | None


def verify(
    context: typer.Context,
    pytest_args: Annotated[Names, Argument(metavar="[-- PYTEST_ARGS]", help="Passed on to pytest.")] = None,
    base: Annotated[str | None, Option(metavar="REF", help="Start from the merge base of REF and the head.")] = None,
    head: Annotated[str | None, Option(metavar="REF", help="End at this commit, not the working tree.")] = None,
    staged: Annotated[bool, Option("--staged", help="From HEAD to the index: what would be committed.")] = False,
    diff: Annotated[str | None, Option(metavar="FILE", help="A patch (- is stdin) to --base, default HEAD.")] = None,
    refactor: Annotated[
        bool, Option("--refactor", help="The change claims to keep behavior: hold it to that.")
    ] = False,
    ensure: Annotated[Names, Option(metavar="'F: EXPR'", help="A contract over F's parameters and result.")] = None,
    assume: Annotated[Names, Option(metavar="'F: EXPR'", help="The precondition of F's contracts.")] = None,
    behavior_seconds: Annotated[str | None, Option(metavar="SECONDS", help="Time for each changed function.")] = None,
    emit_tests: Annotated[str | None, Option(metavar="PATH", help="Write the witnesses as a pytest file.")] = None,
    no_new_imports: Annotated[bool, Option("--no-new-imports", help="Fail if a file gains an import.")] = False,
    only: Annotated[
        Names, Option(metavar="A,B", help="Of types, tests, imports, behavior, integrity, api, rules.")
    ] = None,
    skip: Annotated[Names, Option(metavar="A,B", help="Leave these checks out.")] = None,
    strict: Annotated[bool, Option("--strict", help="Count warnings as errors.")] = False,
    accept: Annotated[Names, Option(metavar="CODE[:SUBJECT]", help="List a finding as a note. Repeatable.")] = None,
    config_from: Annotated[str | None, Option(metavar="head", help="Let the change loosen its own gate.")] = None,
    format: Annotated[str | None, Option(metavar="F", help="text (the default) or json.")] = None,
    report: Annotated[Names, Option(metavar="F=PATH", help="Also write that format to a file. Repeatable.")] = None,
    python: Annotated[str | None, Option(metavar="PATH", help="The project's interpreter.")] = None,
    all_tests: Annotated[bool, Option("--all-tests", help="Run every test, as is the default.")] = False,
    no_cache: Annotated[bool, Option("--no-cache", help="Reuse nothing from earlier runs, as is the default.")] = False,
    jobs: Annotated[str | None, Option(metavar="N", help="Decide at most N conditions at once.")] = None,
    timeout: Annotated[str | None, Option(metavar="SECONDS", help="Bound the whole run.")] = None,
    directory: Directory = Path(),
) -> None:
    """Report what a change broke, and only that.

    With no options, the change runs from the merge base with the default branch to the working tree.

    Exit codes: 0 passed, 1 failed, 2 could not start, 3 inconclusive.

    Example: rlm verify --base origin/main -- tests/unit
    """
    from rlm_cli.cli.run import Selection, run_verify

    flags = {
        "base": base,
        "only": only,
        "skip": skip,
        "strict": strict or None,
        "accept": accept,
        "no-new-imports": no_new_imports or None,
        "refactor": refactor or None,
        "ensure": ensure,
        "assume": assume,
        "behavior-seconds": behavior_seconds,
        "emit-tests": emit_tests,
        "config-from": config_from,
        "python": python,
        "pytest-args": pytest_args or None,
        "jobs": jobs,
        "timeout": timeout,
        "format": format,
        "report": report,
    }
    raise typer.Exit(run_verify(context.obj / directory, Selection(base, head, staged, diff), flags))
