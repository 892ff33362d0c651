"""The explorer's end of a side's server."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from typing import Any

from ..channel import Channel
from .recipes import Node

_IMPORT_SECONDS = 20
_DESCRIBE_SECONDS = 10
# A runner stops itself when its time is up, unless it is stuck in native code.
_GRACE_SECONDS = 0.5


class CannotRunError(Exception):
    """The message says why this job gets no verdict."""


class ImportFailedError(CannotRunError):
    def __init__(self, side: str, reason: str) -> None:
        super().__init__(f"its module does not import in the sandbox at the {side}: {reason}")
        self.reason = reason


class Link:
    def __init__(self, plan: dict[str, Any], side: str, is_instrumented: bool, hash_seed: int = 0) -> None:
        own = plan["sides"][side]
        self.side = side
        # Replays take turns in one home, so that not even its name differs.
        home = own["home"] if is_instrumented else next(iter(plan["sides"].values()))["home"]
        self._command = [own["python"], "-m", f"{__package__}.side"]
        self._env = {**own["env"], "HOME": home, "TMPDIR": home, "PWD": home, "PYTHONHASHSEED": str(hash_seed)}
        self._plan = {
            **own,
            "targets": own["targets"] if is_instrumented else {},
            "home": home,
            "masks": [mask for each in plan["sides"].values() for mask in (*each["masks"], [each["home"], "<home>"])],
            "reshaped": plan["reshaped"],
        }
        self._server: tuple[subprocess.Popen[bytes], Channel] | None = None
        self._runner: int | None = None
        self._job: dict[str, Any] = {}
        self._refusals: dict[str, str] = {}

    def start(self) -> Channel:
        """Without waiting, so that the sides start at the same time."""
        if self._server is None:
            pipe = subprocess.PIPE
            process = subprocess.Popen(self._command, cwd=self._plan["home"], env=self._env, stdin=pipe, stdout=pipe)
            assert process.stdin and process.stdout
            self._server = process, Channel(process.stdout.fileno(), process.stdin.fileno())
            self._server[1].send(self._plan)
        return self._server[1]

    def begin(self, job: dict[str, Any]) -> None:
        self.refresh()
        self._job = job

    def describe(self) -> dict[str, Any]:
        kind, answer = self._ask(("describe", None, None), _DESCRIBE_SECONDS)
        if kind != "answer":
            raise CannotRunError(f"it cannot be found or inspected in its loaded module at the {self.side} ({answer})")
        return answer

    def doctest_inputs(self) -> dict[str, list[dict[str, Node]]]:
        kind, answer = self._ask(("doctests", None, None), _DESCRIBE_SECONDS)
        if kind != "answer" or answer:
            self.refresh()
        return answer if kind == "answer" else {}

    def parameters_of(self, label: str) -> list[str]:
        kind, answer = self._ask(("parameters", label, None), _DESCRIBE_SECONDS)
        return answer if kind == "answer" else []

    def spell(self, case: Node) -> str | None:
        kind, answer = self._ask(("spell", case, None), _DESCRIBE_SECONDS)
        return answer if kind == "answer" else None

    def observe(self, case: Node, **options: Any) -> dict[str, Any]:
        self.submit(case, options)
        return self.collect(options["seconds"])

    def submit(self, case: Node, options: dict[str, Any]) -> None:
        with contextlib.suppress(OSError):  # Collecting will say so.
            self._running().send(("observe", case, options))

    def collect(self, seconds: float) -> dict[str, Any]:
        kind, answer = self._ask(None, seconds + _GRACE_SECONDS)
        if kind == "answer":
            if answer["steps"][-1]["how"] in ("hangs", "exhausts"):
                self.refresh()
            return answer
        how = {"ended": "dies", "silent": "hangs"}.get(kind, "unfit")
        return {"steps": [{"how": how, "exit": answer}], "hits": [], "operands": []}

    def refresh(self) -> None:
        """The next input runs in a process that has run no other."""
        if self._runner and self._server:
            with contextlib.suppress(OSError):
                os.kill(self._runner, signal.SIGKILL)
            try:
                while self._server[1].receive(_DESCRIBE_SECONDS)[0] != "ended":
                    pass
            except (OSError, EOFError, ValueError, TypeError):
                self.close()
        self._runner = None

    def close(self) -> None:
        if self._runner:
            with contextlib.suppress(OSError):
                os.kill(self._runner, signal.SIGKILL)
        if self._server:
            self._server[0].kill()
            self._server[0].wait()
        self._server = self._runner = None

    def _ask(self, request: Any, seconds: float) -> tuple[str, Any]:
        channel = self._running()
        try:
            if request:
                channel.send(request)
            kind, answer = channel.receive(seconds)
        except TimeoutError:
            self.refresh()
            return "silent", None
        except (OSError, EOFError, ValueError, TypeError):
            self.close()
            return "failed", "its server stopped"
        if kind == "ended":
            self._runner = None
        return kind, answer

    def _running(self) -> Channel:
        place = self._job[self.side]
        if place["path"] not in self._refusals:
            try:
                return self._fork(place)
            except CannotRunError as error:
                reason = str(error)
            except (OSError, EOFError) as error:
                self.close()
                reason = (
                    f"it takes more than {_IMPORT_SECONDS} s"
                    if isinstance(error, TimeoutError)
                    else "it ends the process"
                )
            self._refusals[place["path"]] = reason
        raise ImportFailedError(self.side, self._refusals[place["path"]])

    def _fork(self, place: dict[str, Any]) -> Channel:
        channel = self.start()
        if self._runner is None:
            channel.send((self._job, place))
            kind, answer = channel.receive(_IMPORT_SECONDS)
            if kind != "running":
                raise CannotRunError(str(answer))
            self._runner = answer
        return channel
