"""Verifies many small edits in one run, each in a module of its own."""

import os
from textwrap import dedent
from unittest import mock

from support.sample import Repo


def versions(text):
    """Lines that start with `-` are only in the old version, and those with `+` only in the new."""
    lines = dedent(text).strip("\n").splitlines()
    return ["".join(line[1:] + "\n" for line in lines if not line.startswith(other)) for other in "+-"]


def isolated_from_git_settings():
    """For a module-wide fixture, which runs before the one that cleans each test's surroundings."""
    identity = {f"GIT_{role}_{part}": "test" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    env = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "RLM_"))}
    return mock.patch.dict(os.environ, {**env, **identity, "GIT_CONFIG_GLOBAL": os.devnull}, clear=True)


def verify_together(folder, python, edits, files=None, **options):
    with isolated_from_git_settings():
        repo = Repo(folder)
        repo.commit({**{f"{name}.py": versions(text)[0] for name, text in edits.items()}, **(files or {})})
        repo.write({f"{name}.py": versions(text)[1] for name, text in edits.items()})
        return repo.behavior(python=python, **options)[1]


def evaluated(source, call):
    namespace = {"__name__": __name__}
    exec(source, namespace)
    try:
        return repr(eval(call, namespace))
    except Exception as error:
        return f"raises {type(error).__name__}"
