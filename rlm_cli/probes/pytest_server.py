"""Imports pytest once, then forks for each request what `python -m pytest` would be. No project code runs before."""

from __future__ import annotations

import gc
import importlib
import json
import os
import runpy
import sys
from contextlib import suppress
from typing import Any

# Start-up code may print, so the lines that are meant for rlm carry this.
MARK = b"rlm-server:"


def preload(copy: str) -> bool:
    """False if that ran any of the project's code, as it does for a project that pytest itself uses."""
    try:
        importlib.import_module("pytest")
    except BaseException:
        return False
    with suppress(Exception):
        names = importlib.import_module("_pytest.config").default_plugins
        for name in ("pdb", "unittest", *(f"_pytest.{name}" for name in names)):
            importlib.import_module(name)
    files = (getattr(module, "__file__", None) for module in sys.modules.copy().values())
    return not any(file.startswith(copy + os.sep) for file in files if isinstance(file, str))


def serve() -> str | None:
    """Returns in each child, with the file that holds its request, and at last in the server."""
    sys.stdout.flush()
    gc.freeze()
    with open(0, "rb", buffering=0, closefd=False) as requests:
        while line := requests.readline():
            if not (child := os.fork()):
                os.setsid()
                os.write(1, b"\n%s%d\n" % (MARK, os.getpid()))
                # It does nothing until rlm has made sure that it dies with rlm.
                return json.loads(line) if requests.readline() else os._exit(1)
            os.write(1, b"\n%s%d\n" % (MARK, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])))
    return None


def become_pytest(file: str) -> None:
    with open(file) as source:
        request = json.load(source)
    for number, name, mode in ((0, os.devnull, os.O_RDONLY), (1, request["output"], os.O_WRONLY | os.O_APPEND)):
        os.dup2(opened := os.open(name, mode), number)
        os.close(opened)
    os.dup2(1, 2)
    os.chdir(request["cwd"])
    os.environ.update(request["env"])
    sys.argv[1:] = request["args"]
    importlib.invalidate_caches()
    runpy.run_module("pytest", run_name="__main__", alter_sys=True)


def keep_bytecode_in(copy: str) -> None:
    """Whoever turned bytecode off wants none among their files. In the copy it spares every later run."""
    from importlib.machinery import SourceFileLoader

    def only_in_copy(write: Any, position: int) -> Any:
        return lambda *args, **named: str(args[position]).startswith(copy + os.sep) and write(*args, **named)

    rewriting = sys.modules.get("_pytest.assertion.rewrite")
    if sys.dont_write_bytecode and hasattr(rewriting, "try_makedirs"):
        SourceFileLoader.set_data = only_in_copy(SourceFileLoader.set_data, 1)
        vars(rewriting)["try_makedirs"] = only_in_copy(vars(rewriting)["try_makedirs"], 0)
        sys.dont_write_bytecode = False


def main() -> None:
    if copy := "".join(sys.argv[1:]):
        if not preload(copy):
            os.execv(sys.executable, [sys.executable, "-m", os.path.basename(__file__)[: -len(".py")]])
        keep_bytecode_in(copy)
    if request := serve():
        become_pytest(request)


if __name__ == "__main__":
    main()
