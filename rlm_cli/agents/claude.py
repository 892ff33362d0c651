"""Claude Code's Stop event, and what rlm remembers between the stops of one turn."""

import contextlib
import dataclasses
import hashlib
import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

from rlm_cli.errors import RlmError
from rlm_cli.results import Finding, Severity, VerificationResult
from rlm_cli.scratch import stored_in

MOST_BLOCKS = 3
# A person may mean these. For an agent that was told to make the checks pass, they are the short cut.
EVASIONS = ("test-weakened", "check-silenced")
_FORMAT = 1
_KEPT_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class StopEvent:
    session: str
    folder: Path
    # Whether the agent is at work because a hook blocked its last stop.
    is_retry: bool
    # The kinds of background work in progress, such as "shell". With any, the agent is pausing until that wakes it.
    waits_for: frozenset[str] = frozenset()

    @property
    def is_work_unfinished(self) -> bool:
        """Whether other agents may still be editing. They will end, unlike a shell that runs a server."""
        return not self.waits_for.isdisjoint(("subagent", "workflow"))

    @classmethod
    def parse(cls, text: bytes) -> "StopEvent":
        try:
            event = json.loads(text)
        except (ValueError, RecursionError):
            event = None
        if not isinstance(event, dict) or not isinstance(event.get("cwd") or "", str):
            raise RlmError(
                "stdin is not the JSON object of a Stop event, so nothing was verified",
                "Let Claude Code run this as a Stop hook. To check by hand, run `rlm verify`.",
            )
        session, folder = str(event.get("session_id")), Path(event.get("cwd") or ".")
        return cls(session, folder, bool(event.get("stop_hook_active")), _kinds_of(event.get("background_tasks")))


def _kinds_of(tasks: object) -> frozenset[str]:
    listed = [task for task in tasks if isinstance(task, dict)] if isinstance(tasks, list) else []
    return frozenset(str(task.get("type")) for task in listed if task.get("status") in (None, "running", "pending"))


@dataclass(frozen=True)
class Turn:
    """The blocks since the user last spoke."""

    blocks: int = 0
    # The tree that was last blocked, and its base, which the agent must not get rid of by committing.
    tree: str = ""
    base: str = ""

    def may_block(self, tree: str) -> bool:
        """An agent that changed nothing has given its answer, and the user must judge it."""
        return self.blocks < MOST_BLOCKS and tree != self.tree


class StopMemory:
    def __init__(self, stop: StopEvent, checkout: Path) -> None:
        name = hashlib.sha256(ascii((stop.session, str(checkout))).encode()).hexdigest()[:32]
        self._file = stored_in("state") / "claude" / f"{name}.json"
        self.is_new = not os.path.exists(self._file)
        self.turn = self._recall() if stop.is_retry else Turn()

    def remember(self, turn: Turn) -> bool:
        """False if it cannot be stored."""
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.write_text(json.dumps({"format": _FORMAT, **dataclasses.asdict(turn)}))
        except OSError:
            return False
        for file in self._file.parent.glob("*.json") if self.is_new else ():
            with contextlib.suppress(OSError):
                if time.time() - file.stat().st_mtime > _KEPT_SECONDS:
                    file.unlink()
        return True

    def _recall(self) -> Turn:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads(self._file.read_bytes())
            if stored["format"] == _FORMAT:
                return Turn(int(stored["blocks"]), str(stored["tree"]), str(stored["base"]))
        # Either another hook blocked, or the count is lost, and may be lost again each time.
        return Turn(blocks=0 if self.is_new else MOST_BLOCKS)


def failures_in(result: VerificationResult) -> list[Finding]:
    return [
        finding
        for finding in result.findings
        if finding.severity is Severity.ERROR or (finding.code in EVASIONS and not finding.accepted)
    ]
