"""This module has another process load and evaluate the user's rules, since nothing else bounds a hang."""

import sys
from collections.abc import Sequence
from dataclasses import replace

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.errors import RlmError
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.probes.channel import LogReader, encode
from rlm_cli.rule_model import Judgement
from rlm_cli.rules.messages import EvaluatedRule, LoadedFile, RulesRequest
from rlm_cli.rules.specs import RuleSpec
from rlm_cli.session.run import Run

RULE_SECONDS = 10.0
_LOAD_SECONDS = 30.0


def rules_in(run: Run, side: Snapshot, files: Sequence[str]) -> list[RuleSpec]:
    """List the rules that Python files define. Raise RlmError for a file that does not import or has none."""
    answers, last_words = _ask_worker(run, side, files) if files else ([], "")
    loaded = {answer.path: answer for answer in answers if isinstance(answer, LoadedFile)}
    specs = []
    for path in files:
        found = loaded.get(path, LoadedFile(path, fault=last_words))
        if found.fault:
            cure = "Correct it. Rule files run in rlm's own environment, not the project's."
            raise RlmError(f"The rule file does not import, at {path}:{found.line}: {found.fault}", cure)
        if not found.rules:
            cure = "Decorate a function in it with @suggest or @require."
            raise RlmError(f"The rule file {path} defines no rule", cure)
        specs += found.rules
    return specs


def evaluate_apart(run: Run, side: Snapshot, specs: Sequence[RuleSpec], change: CodeChange) -> list[EvaluatedRule]:
    """Judge a change by these rules, with their files taken from `side`."""
    files = list(dict.fromkeys(spec.file for spec in specs if spec.file))
    answers, last_words = _ask_worker(run, side, files, specs, change) if specs else ([], "")
    evaluated = (answer for answer in answers if isinstance(answer, EvaluatedRule))
    # The worker sends copies, and callers tell the base's version of a rule from an equal one by identity.
    results = [replace(answer, spec=spec) for answer, spec in zip(evaluated, specs, strict=False)]
    return results + [EvaluatedRule(spec, Judgement(), last_words) for spec in specs[len(results) :]]


def _ask_worker(
    run: Run, side: Snapshot, files: Sequence[str], specs: Sequence[RuleSpec] = (), change: CodeChange | None = None
) -> tuple[list[LoadedFile | EvaluatedRule], str]:
    """Return the worker's answers, and its last words, which explain any answer that is missing."""
    folder = run.new_folder()
    root, cwd = (run.files(side), run.files(change.head if change else side)) if files else (folder, folder)
    log = folder / "answers"
    request = RulesRequest(str(root), list(files), list(specs), change and change.portable(), RULE_SECONDS, str(log))
    # With -P, a module of the project cannot stand in for one of rlm's.
    command = [sys.executable, "-B", "-P", "-m", "rlm_cli.rules.worker"]
    limit = _LOAD_SECONDS + (RULE_SECONDS + 1) * len(specs)
    env = run.children.own_module_environment | {"RLM_CACHE_DIR": str(folder)}
    done = run.children.run(command, cwd=cwd, env=env, limit=limit, stdin=encode(request))
    return LogReader(log).read_new(), done.last_words
