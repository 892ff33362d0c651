import os
from contextlib import closing

import pytest

from rlm_cli.errors import CannotCheckError
from rlm_cli.process.children import Children


@pytest.fixture
def children(tmp_path):
    with closing(Children(tmp_path, None, os.environ)) as children:
        yield children


@pytest.mark.parametrize(
    ("script", "limit", "exit_code", "last_words"),
    [
        ("cat; exit 3", 60, 3, "last"),
        ("exit 3", 60, 3, "exit code 3"),
        ("kill -9 $$", 60, -9, "signal 9"),
        ("sleep 60", 0.05, None, "it ran out of time"),
    ],
)
def test_how_a_child_ended(children, tmp_path, script, limit, exit_code, last_words):
    done = children.run(["sh", "-c", script], cwd=tmp_path, env=os.environ, limit=limit, stdin=b"first\nlast\n")
    assert done.exit_code == exit_code and done.last_words.startswith(last_words)


def test_a_missing_program_makes_a_check_unknown(children, tmp_path):
    with pytest.raises(CannotCheckError, match="cannot be started"):
        children.run([tmp_path / "missing"], cwd=tmp_path, env={}, limit=60)


def test_no_child_is_left_running_after_closing(children, tmp_path):
    children.close()
    started = children.started(["sleep", "60"], cwd=tmp_path, env=os.environ, streams=[None] * 3)
    with pytest.raises(CannotCheckError, match="interrupted"), started:
        pass
