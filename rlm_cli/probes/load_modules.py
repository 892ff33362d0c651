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
    if job["django"]:
        os.environ["DJANGO_SETTINGS_MODULE"] = job["django"]
        importlib.import_module("django").setup()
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

    def attempt(job: dict[str, Any], is_final: bool) -> None:
        signal.alarm(request["seconds"])
        try:
            load(job, request["copy"])
        except BaseException as error:
            if is_final:
                answer(job, failure=failures.describe(error, request["copy"]))
        else:
            answer(job, failure=None)

    def attempt_together(package: str, jobs: list[dict[str, Any]]) -> None:
        """Importing any of these imports their package first, so that is done once. Only successes count here."""
        signal.alarm(request["seconds"])
        importlib.import_module(package)
        signal.alarm(0)
        for job in jobs:
            in_child(lambda job=job: attempt(job, is_final=False))

    packages: dict[str, list[dict[str, Any]]] = {}
    for job in request["jobs"]:
        if job["folder"] is None and not job["script"]:
            packages.setdefault(job["module"].partition(".")[0], []).append(job)
    for package, jobs in packages.items():
        if len(jobs) > 1:
            in_child(lambda package=package, jobs=jobs: attempt_together(package, jobs))
    with open(request["answers"]) as file:
        imported = {json.loads(line)["path"] for line in file}
    for job in request["jobs"]:
        if job["path"] not in imported:
            answer(job, exit=in_child(lambda job=job: attempt(job, is_final=True)))


if __name__ == "__main__":
    main()
