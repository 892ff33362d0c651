"""Import modules, each in a process of its own so that none prepares the ground for another.

Reads its request from stdin and appends one JSON line a module to the file that the request names.
"""

from __future__ import annotations

import ast
import importlib
import json
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

failures = importlib.import_module("_rlm_failures")


def in_child(work: Callable[[], object]) -> int:
    pid = os.fork()
    if pid == 0:
        try:
            work()
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def load(job: dict[str, Any], copy: str) -> None:
    path = os.path.join(copy, job["path"])
    if job["folder"] is not None:
        sys.path.insert(0, os.path.join(copy, job["folder"]))
    if not job["script"]:
        importlib.import_module(job["module"])
        return
    # Importing a script would run it, so only its imports are tried.
    with open(path, "rb") as file:
        tree = ast.parse(file.read(), path)
    imports: list[ast.stmt] = []
    for node in tree.body:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            imports.append(node)
        elif "sys.path" in ast.unparse(node):
            break
    namespace = {"__name__": job["module"], "__package__": job["module"].rpartition(".")[0]}
    exec(compile(ast.Module(imports, []), path, "exec"), namespace)


def main() -> None:
    request = json.load(sys.stdin)
    answers = os.open(request["answers"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    del sys.path[0]

    def answer(job: dict[str, Any], **facts: object) -> None:
        os.write(answers, json.dumps({"path": job["path"], **facts}).encode() + b"\n")

    def attempt(job: dict[str, Any]) -> None:
        signal.alarm(request["seconds"])
        try:
            load(job, request["copy"])
        except BaseException as error:
            answer(job, failure=failures.describe(error, request["copy"]))
        else:
            answer(job, failure=None)

    for job in request["jobs"]:
        answer(job, exit=in_child(lambda job=job: attempt(job)))


if __name__ == "__main__":
    main()
