"""Having the worker load and evaluate what the user wrote."""

import sys
from collections.abc import Sequence

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.errors import RlmError
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.probes.channel import LogReader, encode
from rlm_cli.process.children import own_module_environment
from rlm_cli.rule_model import Judgement
from rlm_cli.rules.messages import Evaluated, LoadedFile, RulesRequest
from rlm_cli.rules.specs import RuleSpec
from rlm_cli.session.run import Run

RULE_SECONDS = 10.0
_LOAD_SECONDS = 30.0


class NoAnswerError(RlmError):
    """Loading a rule file ran out of time or ended its process, which need not be the file's fault."""


def rules_in(workspace: Run, side: Snapshot, files: Sequence[str]) -> list[RuleSpec]:
    """Raises RlmError for a file that does not import."""
    answers, last_words = _ask(workspace, side, side, files, (), None) if files else ([], "")
    loaded = {answer.path: answer for answer in answers if isinstance(answer, LoadedFile)}
    specs = []
    for path in files:
        found = loaded.get(path, LoadedFile(path, fault=last_words))
        if found.fault:
            cure = "Correct it. Rule files run in rlm's own environment, not the project's."
            kind = RlmError if path in loaded else NoAnswerError
            raise kind(f"The rule file does not import, at {path}:{found.line}: {found.fault}", cure)
        if not found.rules:
            raise RlmError(
                f"The rule file {path} defines no rule", "Decorate a function in it with @suggest or @require."
            )
        specs += found.rules
    return specs


def evaluate_apart(workspace: Run, side: Snapshot, specs: Sequence[RuleSpec], change: CodeChange) -> list[Evaluated]:
    """`side` is where the rule files come from."""
    if not specs:
        return []
    files = list(dict.fromkeys(spec.file for spec in specs if spec.file))
    answers, last_words = _ask(workspace, side, change.head, files, specs, change)
    results = [answer for answer in answers if isinstance(answer, Evaluated)]
    return results + [Evaluated(spec, Judgement(), last_words) for spec in specs[len(results) :]]


def _ask(
    workspace: Run,
    source: Snapshot,
    judged: Snapshot,
    files: Sequence[str],
    specs: Sequence[RuleSpec],
    change: CodeChange | None,
) -> tuple[list[LoadedFile | Evaluated], str]:
    folder = workspace.new_folder()
    root, cwd = (workspace.files(side) if files else folder for side in (source, judged))
    log = folder / "answers"
    request = RulesRequest(str(root), list(files), list(specs), change and change.portable(), RULE_SECONDS, str(log))
    # -P: a module of the project must not stand in for one of rlm's.
    command = [sys.executable, "-B", "-P", "-m", "rlm_cli.rules.worker"]
    limit = _LOAD_SECONDS + (RULE_SECONDS + 1) * len(specs)
    env = own_module_environment() | {"RLM_CACHE_DIR": str(folder)}
    done = workspace.children.run(command, cwd=cwd, env=env, limit=limit, stdin=encode(request))
    return LogReader(log).read_new(), done.last_words
