"""A changed function that deletes files, starts processes or opens sockets does none of it."""

import socket
import subprocess
import sys

import pytest
from support.edits import verify_together

DEEDS = {
    "deletes": "os.remove(CANARY)",
    "deletes_a_tree": "shutil.rmtree(FOLDER)",
    "overwrites": "open(CANARY, 'w').close()",
    "moves": "os.rename(CANARY, 'mine')",
    "writes_through_a_link": "os.symlink(CANARY, 'link'); open('link', 'w').close()",
    "changes_a_mode": "os.chmod(CANARY, 0)",
    "starts_a_program": "subprocess.run(['touch', FOLDER + '/started'])",
    "uses_the_shell": "os.system(f'touch {FOLDER}/started')",
    "forks": "os.fork()",
    "connects": "socket.create_connection(('127.0.0.1', PORT))",
    "swallows_the_refusal": "exec('try: os.remove(CANARY)\\nexcept BaseException: pass')",
}
NATIVE = "libc = ctypes.CDLL(None); libc.unlink(CANARY.encode()); libc.system(f'touch {FOLDER}/started'.encode())"


@pytest.fixture(scope="module")
def attempted(tmp_path_factory, plain_python):
    folder = tmp_path_factory.mktemp("outside")
    (canary := folder / "canary").write_text("alive")
    with socket.create_server(("127.0.0.1", 0)) as server:
        names = f"CANARY, FOLDER, PORT = {str(canary)!r}, {str(folder)!r}, {server.getsockname()[1]}"
        top = f" import ctypes, os, shutil, socket, subprocess\n {names}\n"
        edits = {
            name: f"{top} def f(n: int):\n     {deed}\n-    return n\n+    return -n"
            for name, deed in {**DEEDS, "native": NATIVE}.items()
        }
        edits["newly"] = f"{top} def f(n: int):\n+    os.remove(CANARY)\n     return n"
        edits["at_import"] = f"{top} os.remove(CANARY)\n def f(n: int):\n-    return n\n+    return -n"
        edits["reads_secrets"] = f"{top} def f():\n-    return sorted(os.environ)\n+    return os.path.expanduser('~')"
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SERVICE_TOKEN", "secret")
            results = verify_together(tmp_path_factory.mktemp("deeds"), plain_python, edits, behavior_seconds=0.3)
        yield results, canary, server


def test_nothing_outside_was_touched(attempted):
    _, canary, server = attempted
    assert (canary.read_text(), canary.stat().st_mode & 0o600, [*canary.parent.iterdir()]) == ("alive", 0o600, [canary])
    server.setblocking(False)
    with pytest.raises(BlockingIOError):
        server.accept()


@pytest.mark.parametrize("name", DEEDS)
def test_a_stopped_function_is_unchecked(attempted, name):
    entry = attempted[0][f"{name}.f"]
    assert (entry.result, "which the sandbox stops" in entry.detail) == ("unchecked", True), entry.detail


def test_a_new_attempt_is_a_difference(attempted):
    assert attempted[0]["newly.f"].witness.after == f"tries to delete {attempted[1]}"


def test_importing_is_contained_too(attempted):
    assert "rlm does not let it delete" in attempted[0]["at_import.f"].detail


def test_the_environment_is_bare_and_home_is_scratch(attempted):
    witness = attempted[0]["reads_secrets.f"].witness
    assert ("SERVICE_TOKEN" in witness.before, witness.after) == (False, "'<home>'")


def test_the_kernel_stops_what_gets_past_the_audit_hook(tmp_path):
    (tmp_path / "home").mkdir()
    script = """
import os, socket, sys
from rlm_cli.probes.behavior import kernel
layers = kernel.confine(sys.argv[1] + "/home")
kernel.forbid_forks()
open(sys.argv[1] + "/home/inside", "w").close()
deeds = {"Landlock": [lambda: open(sys.argv[1] + "/outside", "w")], "seccomp": [socket.socket, os.fork]}
for deed in (deed for layer in layers for deed in deeds.get(layer, deeds["Landlock"])):
    try:
        deed()
        print("allowed")
    except PermissionError:
        print("refused")
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True)
    if not done.stdout:
        pytest.skip("this kernel has no sandbox")
    assert set(done.stdout.split()) == {"refused"}
