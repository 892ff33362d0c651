"""Syntax, judged by the only authority on it: the project's own interpreter."""

import json
import tempfile
from collections.abc import Iterable
from typing import NamedTuple

from rlm_cli import probes
from rlm_cli.errors import CannotCheckError
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.process.children import child_environment
from rlm_cli.session.cache import digest
from rlm_cli.session.run import Run

_MOST_SECONDS = 300


class Complaint(NamedTuple):
    line: int
    message: str
    # Otherwise it is a warning.
    is_error: bool


def complaints(workspace: Run, side: Snapshot, paths: Iterable[str]) -> dict[str, Complaint]:
    """Of those files, the ones that do not compile cleanly."""
    entries = {path: side.entries[path] for path in paths}
    if not entries:
        return {}
    name = f"syntax/{digest(workspace.tools_digest, entries)}"
    found = workspace.cache.once(name, lambda: _compile(workspace, side, list(entries)))
    return {path: Complaint(*complaint) for path, complaint in found.items()}


def _compile(workspace: Run, side: Snapshot, paths: list[str]) -> dict[str, list[object]]:
    side.preload(paths)
    request = json.dumps({path: (side.read(path) or b"").decode("latin-1") for path in paths}).encode()
    command = [workspace.interpreter.executable, "-I", "-S", "-B", probes.path("compile_files")]
    with tempfile.TemporaryFile(dir=workspace.scratch) as answer:
        done = workspace.children.run(
            command, cwd=workspace.scratch, env=child_environment(), limit=_MOST_SECONDS, stdin=request, stdout=answer
        )
        if done.exit_code != 0:
            raise CannotCheckError(f"the changed files could not be compiled: {done.last_words}")
        answer.seek(0)
        return json.load(answer)
