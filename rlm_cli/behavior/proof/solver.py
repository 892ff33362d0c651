"""Asking CPMpy, in a child process that is bounded in time and memory. Run as a module, this is that child."""

import contextlib
import os
import pickle
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from rlm_cli.behavior.proof.queries import Query, Reply, Solution
from rlm_cli.errors import CannotCheckError
from rlm_cli.probes.behavior.limits import limit_memory
from rlm_cli.process.children import own_module_environment
from rlm_cli.session.run import Run

_START_SECONDS = 60


def solve_all(workspace: Run, batches: Sequence[Sequence[Query]], seconds: float) -> list[list[Solution]]:
    """Each batch gets `seconds`, and stops at its first impossible query: the others are other ways to ask it."""
    if not any(batches):
        return [[] for _ in batches]
    folder = workspace.new_folder()
    env = own_module_environment() | {"OPENBLAS_NUM_THREADS": "1"}
    done = workspace.children.run(
        [sys.executable, "-m", __name__],
        cwd=folder,
        env=env,
        limit=_START_SECONDS + 2 * seconds * len(batches),
        stdin=pickle.dumps((batches, seconds)),
    )
    if done.exit_code:
        raise CannotCheckError(f"the solver failed: {done.last_words}")

    def read(name: str) -> Solution:
        with contextlib.suppress(OSError, EOFError):
            return pickle.loads((folder / name).read_bytes())
        return Solution(Reply.UNKNOWN)

    return [[read(f"{number}-{index}") for index in range(len(batch))] for number, batch in enumerate(batches)]


def _serve() -> None:
    # CPMpy takes None to mean that a solver is not installed. Loading this one would double the start-up.
    sys.modules["ortools"] = None  # pyright: ignore[reportArgumentType]
    import z3  # noqa: F401  # Once, instead of in every fork.

    from rlm_cli.behavior.proof.encoding import solve

    batches, seconds = pickle.load(sys.stdin.buffer)
    for number, batch in enumerate(batches):
        deadline = time.monotonic() + seconds
        for index, query in enumerate(batch):
            share = max(deadline - time.monotonic(), seconds / 4) / (1.5 if index + 1 < len(batch) else 1)
            if (pid := os.fork()) == 0:
                try:
                    limit_memory()
                    signal.setitimer(signal.ITIMER_REAL, share * 1.25)  # A solver may overrun its own limit.
                    solution = solve(query, share)
                    Path(f"{number}-{index}").write_bytes(pickle.dumps(solution))
                    os._exit(0 if solution.reply is Reply.IMPOSSIBLE else 1)
                finally:
                    os._exit(1)
            if os.waitpid(pid, 0)[1] == 0:
                break


if __name__ == "__main__":
    _serve()
