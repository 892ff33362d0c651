"""Options that several commands share, in groups. Each is named after its setting."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

Command = TypeVar("Command", bound=Callable[..., None])
Directory = Annotated[Path, Option("-C", metavar="DIR", help="Run as if started in DIR.", show_default=False)]


def _parameter(flag: str, kind: object, about: object, default: object = None) -> inspect.Parameter:
    annotated: Any = Annotated
    name = flag.replace("-", "_")
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotated[kind, about])


def switch(flag: str, help: str) -> inspect.Parameter:
    return _parameter(flag, bool, Option(f"--{flag}", help=help), False)


def value(flag: str, metavar: str, help: str) -> inspect.Parameter:
    """As text: `config` reads it, so that a flag, a variable and a key get the same errors."""
    return _parameter(flag, str | None, Option(f"--{flag}", metavar=metavar, help=help))


def values(flag: str, metavar: str, help: str) -> inspect.Parameter:
    return _parameter(flag, list[str] | None, Option(f"--{flag}", metavar=metavar, help=help))


def taking(*options: inspect.Parameter) -> Callable[[Command], Command]:
    """Give a command these options. They arrive in its `**options`."""

    def add(command: Command) -> Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        vars(command)["__signature__"] = inspect.Signature([*own, *options])
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *options)}
        return command

    return add


def as_flags(options: Mapping[str, Any]) -> dict[str, Any]:
    """By the names of the flags, and None for those not given."""
    return {name.replace("_", "-"): None if given in (False, []) else given for name, given in options.items()}


CHANGE = (
    value("base", "REF", "Start from the merge base of REF and the head."),
    value("head", "REF", "End at this commit, not the working tree."),
    switch("staged", "From HEAD to the index: what would be committed."),
    value("diff", "FILE", "A patch (- is stdin) to --base, default HEAD."),
)
PYTHON = value("python", "PATH", "The project's interpreter.")
CHECKS = (
    _parameter("pytest-args", list[str] | None, Argument(metavar="[-- PYTEST_ARGS]", help="Passed on to pytest.")),
    switch("refactor", "The change claims to keep behavior: hold it to that."),
    values("ensure", "'F: EXPR'", "A contract over F's parameters and result."),
    values("assume", "'F: EXPR'", "The precondition of F's contracts."),
    value("behavior-seconds", "SECONDS", "Time for each changed function."),
    switch("no-new-imports", "Fail if a file gains an import."),
    values("only", "A,B", "Of types, tests, imports, behavior, integrity, api, rules."),
    values("skip", "A,B", "Leave these checks out."),
    switch("strict", "Count warnings as errors."),
    values("accept", "CODE[:SUBJECT]", "List a finding as a note. Repeatable."),
    value("config-from", "head", "Let the change loosen its own gate."),
    PYTHON,
    switch("all-tests", "Run every test and type-check every file. The default under CI=true."),
    switch("no-cache", "Reuse nothing from earlier runs, and keep nothing."),
    switch("fail-fast", "Stop at the first error."),
    value("jobs", "N", "Decide at most N conditions at once."),
    value("timeout", "SECONDS", "Bound the whole run."),
)
MODELS = (
    value("budget", "USD", "The most that the run may spend. Default 1.00; 0 allows only free work."),
    value("model", "PROVIDER:NAME", "anthropic:... or openai:... (any compatible server)."),
    value("base-url", "URL", "The model's server."),
    value("price", "IN,OUT", "Dollars for a million tokens."),
    value("strategy", "S", "linear, bfs, dfs or best-first."),
    value("effort", "E", "fast, balanced (the default) or thorough."),
    value("max-rounds", "N", "Attempts in a linear search. Default 3."),
    value("max-branches", "N", "Alternatives at each node of a tree. Default 3."),
    value("max-depth", "N", "Levels of a tree. Default 4."),
    value("pruning-threshold", "X", "Drop nodes that are worth less. Default 0.3."),
    value("max-calls", "N", "Model calls in a run. Default 40."),
    value("max-tokens", "N", "Tokens in a call, prompt and reply together."),
)
PATCH = (
    values("criterion", "TEXT", "Something that a model must judge true of the patch. Repeatable."),
    switch("apply", "Write the verified patch to the working tree."),
    switch("dry-run", "Show the conditions and the allocation, and call no model."),
)
