"""Finding the project's interpreter the way people set it up, and asking it about itself."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rlm_cli import probes
from rlm_cli.errors import CannotCheckError, RlmError
from rlm_cli.process.children import Children, child_environment

OLDEST_PYTHON = (3, 9)
_ASK_SECONDS = 60
_VENV_NAMES = (".venv", "venv", "env", ".env", ".pixi/envs/default")
# Python 3.9 has no list that covers these.
_OF_OTHER_PLATFORMS = {"msvcrt", "winreg", "winsound", "nt", "_winapi", "_overlapped", "_msi", "msilib", "_scproxy"}
# What leads to an interpreter that nobody chose for this project.
FALLBACKS = ("PATH", "rlm's own")
# Where pre-commit and prek install a hook.
_HOOK_ENVIRONMENTS = ("py_env*", "hooks/python-*")
# Tools that keep the environment outside the project: the file that gives each away, and how to ask it.
# PDM is not among them, because asking it creates an environment in the checkout if it finds none.
_MANAGERS = (
    ("poetry.lock", ("poetry", "env", "info", "--executable")),
    ("Pipfile", ("pipenv", "--py")),
)


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    found_by: str
    version: tuple[int, ...]
    prefix: Path
    scripts: Path
    # Where a virtual environment of this interpreter keeps its packages, relative to its top.
    site_layout: str
    site_folders: tuple[Path, ...]
    search_path: tuple[str, ...]
    hooked_packages: dict[str, str]
    standard_library: frozenset[str]
    # Of those, the ones that this version has on no platform.
    of_other_versions: frozenset[str]
    has_pytest: bool
    markers: dict[str, str]

    @property
    def name(self) -> str:
        return "Python " + ".".join(map(str, self.version))


def named_interpreter(named: str, folders: list[Path]) -> Path:
    """The interpreter that the user gave as a path, an environment's folder or a command."""
    for path in (folder / Path(named).expanduser() for folder in folders):
        for executable in (path, path / "bin/python"):
            if executable.is_file() and os.access(executable, os.X_OK):
                return Path(os.path.normpath(executable))
    if os.sep not in named and (found := shutil.which(named)):
        return Path(found)
    raise RlmError(
        f"There is no Python interpreter at {named}",
        "Give --python the project's interpreter, such as .venv/bin/python.",
    )


def detect_interpreter(folders: list[Path], children: Children) -> tuple[Path, str]:
    """The interpreter, and what led to it. `folders` run from the project up to the checkout's top."""
    for prefix, found_by in _environments(folders):
        if os.path.lexists(prefix / "bin/python"):
            return prefix / "bin/python", found_by
    if chosen := _chosen_by_pdm(folders[0]):
        return chosen, "pdm"
    # Poetry imports plugins that are kept in the checkout, which must not leave bytecode there.
    env = _outside_environment() | {"PYTHONDONTWRITEBYTECODE": "1"}
    for command in _manager_commands(folders[0]):
        with tempfile.TemporaryFile() as answer:
            children.run(command, cwd=folders[0], env=env, limit=_ASK_SECONDS, stdout=answer)
            answer.seek(0)
            path = Path(os.fsdecode(answer.read()).strip())
        if path.is_absolute() and path.is_file():
            return path, command[0]
    search = _outside_environment().get("PATH")
    for name in ("python", "python3"):
        if found := shutil.which(name, path=search):
            return Path(found), "PATH"
    return Path(sys.executable), "rlm's own"


def describe(executable: Path, found_by: str, cwd: Path, scratch: Path, children: Children) -> Interpreter:
    answer = scratch / "interpreter.json"
    env = {**child_environment(), "PYTHONDONTWRITEBYTECODE": "1"}
    env.pop("PYTHONSAFEPATH", None)
    done = children.run([executable, probes.path("describe"), answer], cwd=cwd, env=env, limit=_ASK_SECONDS)
    if done.exit_code != 0 or not answer.exists():
        raise CannotCheckError(
            f"{executable} ({found_by}) does not run as Python 3.9 or newer: {done.last_words}. "
            "Rebuild that environment, or name another with --python"
        )
    facts = json.loads(answer.read_text())
    if tuple(facts["version"]) < OLDEST_PYTHON:
        raise CannotCheckError(f"{executable} ({found_by}) is older than Python 3.9. Name a newer one with --python")
    return Interpreter(
        executable=Path(facts["executable"]),
        found_by=found_by,
        version=tuple(facts["version"]),
        prefix=Path(facts["prefix"]),
        scripts=Path(facts["scripts"]),
        site_layout=facts["site_layout"],
        site_folders=tuple(map(Path, facts["site_folders"])),
        search_path=tuple(facts["search_path"]),
        hooked_packages=facts["hooked_packages"],
        standard_library=frozenset(facts["standard_library"]) | sys.stdlib_module_names,
        of_other_versions=sys.stdlib_module_names - set(facts["standard_library"]) - _OF_OTHER_PLATFORMS,
        has_pytest=facts["has_pytest"],
        markers=facts["markers"],
    )


def _environments(folders: list[Path]) -> Iterator[tuple[Path, str]]:
    env = _outside_environment()
    active = [(Path(env[name]), "the active environment") for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if env.get(name)]
    # An environment may be active only to put rlm on PATH, and conda's base is active in every shell.
    incidental = [Path(sys.prefix).resolve()]
    if env.get("CONDA_DEFAULT_ENV") == "base" and env.get("CONDA_PREFIX"):
        incidental.append(Path(env["CONDA_PREFIX"]).resolve())
    yield from (entry for entry in active if entry[0].resolve() not in incidental)
    if named := env.get("UV_PROJECT_ENVIRONMENT"):
        yield from ((folder / named, "UV_PROJECT_ENVIRONMENT") for folder in folders)
    yield from ((folder / name, name) for folder in folders for name in _VENV_NAMES)
    if not (_chosen_by_pdm(folders[0]) or any(_manager_commands(folders[0]))):
        yield from active


def _chosen_by_pdm(project: Path) -> Path | None:
    """The interpreter that PDM has noted down for a project, if it is still there."""
    note = project / ".pdm-python"
    python = project / os.fsdecode(note.read_bytes()).strip() if note.is_file() else None
    return python if python and os.path.isfile(python) else None


def _manager_commands(project: Path) -> Iterator[tuple[str, ...]]:
    pyproject = project / "pyproject.toml"
    uses_poetry = pyproject.is_file() and b"poetry" in pyproject.read_bytes()
    for marker, command in _MANAGERS:
        if ((project / marker).exists() or (command[0] == "poetry" and uses_poetry)) and shutil.which(command[0]):
            yield command


def _outside_environment() -> dict[str, str]:
    """The environment without the private one that pre-commit or prek activates for a hook."""
    env = child_environment()
    prefix = Path(sys.prefix)
    if env.get("PRE_COMMIT") and any(map(prefix.match, _HOOK_ENVIRONMENTS)):
        env.pop("VIRTUAL_ENV", None)
        env["PATH"] = os.pathsep.join(p for p in env.get("PATH", "").split(os.pathsep) if Path(p).parent != prefix)
        # It overwrote VIRTUAL_ENV. An environment that the user had activated has left its prompt, and is on PATH.
        python = shutil.which("python", path=env["PATH"])
        if python and "VIRTUAL_ENV_PROMPT" in env and (Path(python).parent.parent / "pyvenv.cfg").is_file():
            env["VIRTUAL_ENV"] = str(Path(python).parent.parent)
    return env
