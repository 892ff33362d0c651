"""However a fork ends, its parent learns how."""

import os
import signal
import time

import pytest

from rlm_cli.probes.forking import Fork


def hang_without_the_pipe():
    os.closerange(3, 1024)
    time.sleep(60)


def die_and_leave_a_child():
    if os.fork() == 0:
        time.sleep(5)
    os._exit(4)


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
@pytest.mark.parametrize(
    ("work", "seconds", "expected"),
    [
        (lambda: "x" * 200_000, 30, ("x" * 200_000, 0)),
        (lambda: 1 / 0, None, (None, 1)),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), None, (None, -signal.SIGKILL)),
        (lambda: time.sleep(60), 0.1, (None, None)),
        (hang_without_the_pipe, 0.1, (None, None)),
        (die_and_leave_a_child, 3, (None, 4)),
        (lambda: os.fork() > 0, 30, (True, 0)),
    ],
    ids=["answers", "raises", "crashes", "hangs", "closes the pipe", "leaves a child", "forks"],
)
def test_the_answer_and_the_exit_code(work, seconds, expected):
    assert Fork(work).wait(seconds) == expected
