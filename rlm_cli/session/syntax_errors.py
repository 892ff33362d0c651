"""Has the project's own interpreter compile files, since only it can say which syntax is valid."""

import json
import tempfile
from collections.abc import Iterable
from typing import NamedTuple

from rlm_cli import probes
from rlm_cli.errors import CannotCheckError
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.session.cache import digest
from rlm_cli.session.run import Run

_MOST_SECONDS = 300


class CompilerComplaint(NamedTuple):
    line: int
    message: str
    # Otherwise it is a warning.
    is_error: bool


def complaints(run: Run, side: Snapshot, paths: Iterable[str]) -> dict[str, CompilerComplaint]:
    """Give the first error or warning for each of those files that does not compile cleanly."""
    entries = {path: side.entries[path] for path in paths}
    if not entries:
        return {}
    name = f"syntax/{digest(run.tools_digest, entries)}"
    found = run.cache.once(name, lambda: _compile(run, side, list(entries)))
    return {path: CompilerComplaint(*complaint) for path, complaint in found.items()}


def _compile(run: Run, side: Snapshot, paths: list[str]) -> dict[str, list[object]]:
    side.preload(paths)
    request = json.dumps({path: (side.read(path) or b"").decode("latin-1") for path in paths}).encode()
    command = [run.interpreter.executable, "-I", "-S", "-B", probes.path("compile_files")]
    with tempfile.TemporaryFile(dir=run.scratch) as answer:
        done = run.children.run(
            command, cwd=run.scratch, env=run.children.environment, limit=_MOST_SECONDS, stdin=request, stdout=answer
        )
        if done.exit_code != 0:
            raise CannotCheckError(f"the changed files could not be compiled: {done.last_words}")
        answer.seek(0)
        return json.load(answer)
