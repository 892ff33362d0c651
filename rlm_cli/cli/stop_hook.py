"""A run of `rlm hook claude`: verify the agent's work, then block its stop, tell the user, or say nothing."""

import dataclasses
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlm_cli.agents.claude import StopEvent, StopMemory, Turn, failures_in
from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.cli.output import write
from rlm_cli.cli.selection import choose_change, open_repository
from rlm_cli.config.loading import from_caller, load_settings
from rlm_cli.config.settings import Values
from rlm_cli.git.revisions import is_ancestor
from rlm_cli.report import agent
from rlm_cli.results import Verdict, VerificationResult
from rlm_cli.verify.chain import verification

# Claude Code ends a hook after ten minutes, and what it had found by then would be lost.
_SECONDS = 540


def run_stop_hook(folder: Path | None, flags: Mapping[str, Any]) -> None:
    stop = StopEvent.parse(b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read())
    if stop.is_work_unfinished:
        return  # The agent stops again once they are done.
    folder, asked = folder or stop.folder, from_caller(flags)
    repository = open_repository(folder)
    session = StopMemory(stop, repository.root)
    earlier = session.turn.base
    base = earlier if earlier and is_ancestor(repository, earlier, "HEAD") else asked.get("base")
    change = choose_change(repository, flags, base)
    if answer := _answer(_verified(change, asked), change, stop, session):
        write(json.dumps(answer) + "\n")


def _verified(change: CodeChange, asked: Values) -> VerificationResult:
    settings, notices = load_settings(change, asked)
    with verification(change, dataclasses.replace(settings, timeout=settings.timeout or _SECONDS), notices) as run:
        return run.decide(run.conditions())


def _answer(result: VerificationResult, change: CodeChange, stop: StopEvent, session: StopMemory) -> dict[str, str]:
    failures, turn = failures_in(result), session.turn
    if failures and not stop.waits_for and turn.may_block(change.head.tree):
        is_counted = session.remember(Turn(turn.blocks + 1, change.head.tree, change.base.commit or ""))
        # With no count, only the first stop of a turn can be blocked without the risk of a loop.
        if is_counted or not stop.is_retry:
            return {"decision": "block", "reason": agent.reason(failures, result)}
    session.remember(turn)
    if failures:
        return {"systemMessage": agent.still_failing(failures)}
    if result.verdict is not Verdict.PASSED:
        return {"systemMessage": agent.not_checked(result)}
    if session.is_new and not change.files and change.base.label in ("HEAD", change.repository.branch):
        return {"systemMessage": agent.COMMITS_UNSEEN}
    return {}
