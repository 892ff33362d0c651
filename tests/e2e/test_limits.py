"""Input past each limit, and a disk with no room."""

import subprocess
import sys

import pytest
from support.sample import RLM, outcome

from rlm_cli import CodeChange, RlmError, limits

DEEP = "def wide(n):\n    return " + " + ".join(["n"] * 1500) + "\n"
PADDINGS = {"nested more than 300 levels": DEEP, "larger than 4 MB": f"# {'x' * limits.SOURCE_BYTES}\n"}


@pytest.mark.parametrize("limit", PADDINGS)
@pytest.mark.slow
def test_a_file_past_a_limit_is_named_and_still_tested_and_type_checked(shop, limit):
    caller = "from shop.cart import total\ndef due():\n    return total(prices=[])\n"
    shop.append("shop/cart.py", PADDINGS[limit]).commit({"shop/user.py": caller + PADDINGS[limit]})
    result = shop.break_total().edit("shop/cart.py", "prices", "items").verify(["types", "tests", "behavior"])
    assert outcome(result) == [
        *("failed", "test-fails tests/test_cart.py::test_total"),
        *("type-error shop/user.py:3", "type-error shop/user.py:3", "unverified-function shop/cart.py:1"),
    ]
    assert limit in result.notices[0] and limit in result.behavior[0].detail


def test_what_needs_to_read_such_a_file_is_inconclusive(shop):
    shop.append("shop/cart.py", DEEP).commit().append("shop/cart.py", "import json\n")
    result = shop.verify(["imports", "behavior", "api"], refactor=True, no_new_imports=True)
    unknown = {condition.constraint.id for condition in result.conditions if condition.status == "unknown"}
    assert unknown == {"no-new-imports", "behavior-preserved", "api-kept"}


def test_such_a_script_is_not_run(shop, tmp_path):
    shop.write({"scripts/deploy.py": f"open({str(tmp_path / 'deployed')!r}, 'w')\n" + DEEP}).verify("imports")
    assert not (tmp_path / "deployed").exists()


def test_code_just_within_the_limit_is_compared(repo):
    source = "def f(n: int):\n    return abs(n)" + ".conjugate()" * (limits.SOURCE_LEVELS // 2 - 4) + " + 1\n"
    assert repo.commit({"a.py": source}).edit("a.py", "+ 1", "+ 2").behavior()[1]["a.f"].result == "differs"


def test_functions_past_the_limit_are_unchecked(repo, monkeypatch):
    monkeypatch.setattr(limits, "FUNCTIONS_RUN", 1)
    repo.commit({"a.py": "def f(n: int):\n    return n + 1\ndef g(n: int):\n    return n - 1\n"}).edit("a.py", "1", "2")
    found = repo.behavior()[1]
    assert (found["a.f"].result, found["a.g"].result) == ("differs", "unchecked")
    assert "verify it in parts" in found["a.g"].detail


def test_a_patch_past_the_limit_is_refused(shop, monkeypatch):
    monkeypatch.setattr(limits, "PATCH_BYTES", limits.MEGABYTE)
    with pytest.raises(RlmError, match="larger than 1 MB"):
        CodeChange.from_patch(b"+" * (limits.MEGABYTE + 1), shop.path)


def test_endless_output_does_not_pile_up(shop, monkeypatch):
    monkeypatch.setattr(limits, "OUTPUT_BYTES", 10_000)
    test = "import os, time\ndef test():\n    os.write(1, b'x' * 500_000)\n    while os.fstat(1).st_size > 10_000:\n        time.sleep(0.01)\n"
    assert outcome(shop.write({"tests/test_it.py": test}).verify("tests", pytest_args=["-s"], timeout=30)) == ["passed"]


def on_a_disk(repo, folder, options):
    """`rlm verify`, with its folder on a file system that nothing else sees."""
    folder.mkdir()
    script = 'mount -t tmpfs -o "$0" none "$RLM_CACHE_DIR" || exit 99; exec "$@"'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, options]
    if sys.platform != "linux" or subprocess.run([*command, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    done = subprocess.run([*command, *RLM, "verify", "--only=tests"], cwd=repo.path, capture_output=True, text=True)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize(("options", "cause"), [("size=1m", "is full"), ("ro", "Read-only file system")])
def test_a_folder_that_takes_nothing_is_refused(shop, tmp_path, options, cause):
    code, said = on_a_disk(shop.break_total(), tmp_path / "rlm", options)
    assert code == 2 and cause in said and "RLM_CACHE_DIR" in said


def test_a_disk_that_fills_up_excuses_no_failure(shop, tmp_path):
    test = "from shop.cart import total\ndef test(tmp_path):\n    (tmp_path / 'large').write_bytes(bytes(2**25))\n    assert total([]) == 0\n"
    shop.commit({"tests/test_cart.py": test + "def test_other(): ...\n"}).break_total()
    code, said = on_a_disk(shop, tmp_path / "rlm", "size=20m")
    assert code == 3 and "Free some space" in said
