"""Having the worker load and evaluate what the user wrote."""

import json
import pickle
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.errors import RlmError
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.process.children import own_module_environment
from rlm_cli.rule_model import Judgement, Violation
from rlm_cli.rules.specs import RuleSpec
from rlm_cli.session.run import Run

RULE_SECONDS = 10.0
_LOAD_SECONDS = 30.0


class NoAnswerError(RlmError):
    """Loading a rule file ran out of time or ended its process, which need not be the file's fault."""


@dataclass(frozen=True)
class Evaluated:
    spec: RuleSpec
    judgement: Judgement
    # Why it could not be evaluated.
    fault: str = ""

    @property
    def is_met(self) -> bool:
        return bool(self.judgement) and not self.fault


def rules_in(workspace: Run, side: Snapshot, files: Sequence[str]) -> list[RuleSpec]:
    """Raises RlmError for a file that does not import."""
    answers, last_words = _ask(workspace, side, side, files, (), None) if files else ([], "")
    specs = []
    for path in files:
        found = next((answer for answer in answers if answer["file"] == path), {"fault": last_words, "line": 1})
        if "fault" in found:
            cure = "Correct it. Rule files run in rlm's own environment, not the project's."
            kind = RlmError if "file" in found else NoAnswerError
            raise kind(f"The rule file does not import, at {path}:{found['line']}: {found['fault']}", cure)
        if not found["rules"]:
            raise RlmError(
                f"The rule file {path} defines no rule", "Decorate a function in it with @suggest or @require."
            )
        specs += [
            RuleSpec(
                id=id,
                description=text,
                origin=f"{path}:{line}",
                required=weight is None,
                weight=1.0 if weight is None else weight,
                file=path,
            )
            for id, text, weight, line in found["rules"]
        ]
    return specs


def evaluate_apart(workspace: Run, side: Snapshot, specs: Sequence[RuleSpec], change: CodeChange) -> list[Evaluated]:
    """`side` is where the rule files come from."""
    if not specs:
        return []
    files = list(dict.fromkeys(spec.file for spec in specs if spec.file))
    answers, last_words = _ask(workspace, side, change.head, files, specs, change)
    results = []
    for number, spec in enumerate(specs):
        found: dict[str, Any] = next(
            (answer for answer in answers if answer.get("number") == number), {"fault": last_words}
        )
        violations = tuple(Violation(**violation) for violation in found.get("violations", ()))
        results.append(Evaluated(spec, Judgement(violations, found.get("applies", True)), found.get("fault", "")))
    return results


def _ask(
    workspace: Run,
    source: Snapshot,
    judged: Snapshot,
    files: Sequence[str],
    specs: Sequence[RuleSpec],
    change: CodeChange | None,
) -> tuple[list[dict[str, Any]], str]:
    folder = workspace.new_folder()
    root, cwd = (workspace.files(side) if files else folder for side in (source, judged))
    request = {
        "answers": str(folder / "answers"),
        "root": str(root),
        "files": list(files),
        "specs": list(specs),
        "change": change and change.portable(),
        "seconds": RULE_SECONDS,
    }
    # -P: a module of the project must not stand in for one of rlm's.
    command = [sys.executable, "-B", "-P", "-m", "rlm_cli.rules.worker"]
    limit = _LOAD_SECONDS + (RULE_SECONDS + 1) * len(specs)
    env = own_module_environment() | {"RLM_CACHE_DIR": str(folder)}
    done = workspace.children.run(command, cwd=cwd, env=env, limit=limit, stdin=pickle.dumps(request))
    lines = (folder / "answers").read_text().splitlines() if (folder / "answers").exists() else []
    return [json.loads(line) for line in lines], done.last_words
