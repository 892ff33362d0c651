import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import version

import pytest
import typer

from rlm_cli.cli.app import app


def commands(command, path=()):
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, (*path, name))


COMMANDS = dict(commands(typer.main.get_group(app)))


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_every_command_has_an_example_that_parses(repo, path):
    (example,) = re.findall(r"Example: (.*?)\n\n", repo.run(*path, "--help").stdout, re.DOTALL)
    program, *words = shlex.split(example.partition(" | ")[0])
    assert (program, tuple(words[: len(path)])) == ("rlm", path)
    called = max((other for other in COMMANDS if tuple(words[: len(other)]) == other), key=len)
    COMMANDS[called].make_context("rlm", words[len(called) :])
    assert any("-C" in parameter.opts for parameter in COMMANDS[path].params)


def test_the_version(repo):
    assert repo.run("--version").stdout == f"rlm {version('rlm-cli')}\n"


def test_starting_loads_nothing_that_does_the_work():
    code = "import sys, rlm_cli.cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    heavy = {"yaml", "rich", "rlm_cli.analysis", "rlm_cli.agents", "rlm_cli.service.onboarding", "rlm_cli.verify"}
    assert heavy & set(loaded) == set()


COMPLETING = {
    "bash": 'eval "$(rlm --show-completion)"; COMP_WORDS=(rlm verify --stag); COMP_CWORD=2; _rlm_completion rlm; echo $COMPREPLY',
    # zsh's own functions work only at a prompt, so these two show what they are handed.
    "zsh": 'compdef() { :; }; _arguments() { echo $@; }; eval "$(rlm --show-completion)"; words=(rlm verify --stag); CURRENT=3; _rlm_completion',
    "fish": "rlm --show-completion | source; complete --do-complete 'rlm verify --stag'",
}


@pytest.mark.parametrize("shell", COMPLETING)
def test_completion(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    env = os.environ | {"PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    done = subprocess.run([shell, "-c", COMPLETING[shell]], env=env, capture_output=True, text=True)
    assert "--staged" in done.stdout, done.stderr
