import os
import signal
import subprocess
import time

import pytest
from support.sample import RLM, detail, outcome


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.long_table
def test_being_killed_leaves_the_checkout_whole_and_no_child_alive(shop, tmp_path, ending):
    note = tmp_path / "pid"
    shop.write(
        {
            "tests/test_it.py": f"import os, time\ndef test():\n    os.symlink(str(os.getpid()), {str(note)!r})\n    time.sleep(999)\n"
        }
    )
    shop.break_total().git("add", "shop")
    before = shop.append("shop/cart.py", "# Unstaged\n").everything()
    command, restore = [*RLM, "verify", "--only", "tests"], lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=shop.path, stderr=subprocess.PIPE, preexec_fn=restore) as rlm:
        wait_for(note.is_symlink)
        rlm.send_signal(ending)
        assert b"Traceback" not in rlm.stderr.read()
    assert rlm.returncode in (-ending, 128 + ending)
    wait_for(lambda: not is_running(os.readlink(note)))
    assert shop.everything() == before
    for folder in (tmp_path / "rlm").glob("rlm-scratch-*"):
        assert ending == signal.SIGKILL
        os.utime(folder, (0, 0))
    shop.rlm("verify", "--only", "imports")
    assert not list((tmp_path / "rlm").glob("rlm-scratch-*"))


def test_timeout_bounds_the_run_and_is_inconclusive(shop):
    result = shop.write({"tests/test_it.py": "import time\ndef test():\n    time.sleep(999)\n"}).verify(
        "tests", timeout=1
    )
    assert outcome(result) == ["inconclusive"]
    assert "--timeout" in detail(result, "tests-pass")
