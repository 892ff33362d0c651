"""The change that each git hook chooses. `e2e/test_git_hooks.py` runs them through git and pre-commit."""

import os

import pytest

from rlm_cli import RlmError
from rlm_cli.agents.git_hooks import committed_change
from rlm_cli.agents.push import Push, pushes_in
from rlm_cli.service.changes import open_repository
from rlm_cli.service.listener import SILENT

BROKEN = {"shop/cart.py": "import missing_module\n"}
FINE = {"shop/fine.py": "x = 1\n"}


def committed(repo, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PRE_COMMIT")}
    change = committed_change(open_repository(repo.path, environment | variables), None, SILENT)
    return [file.path for file in change.files]


def test_pre_commit_by_hand_takes_the_staged_change_only_if_that_is_all(shop):
    shop.git("checkout", "-b", "feature")
    shop.commit({"committed": ""}).write({"staged": ""}).git("add", "--all")
    assert committed(shop, PRE_COMMIT="1") == ["staged"]
    shop.write({"staged": "edited"})
    assert committed(shop, PRE_COMMIT="1") == ["committed", "staged"]
    assert committed(shop, PRE_COMMIT="1", PRE_COMMIT_FROM_REF="main", PRE_COMMIT_TO_REF="HEAD") == ["committed"]
    assert (
        committed(shop) == committed(shop, PRE_COMMIT="1", GIT_INDEX_FILE=str(shop.path / ".git/index")) == ["staged"]
    )


def test_pre_commit_in_ci_with_no_change_names_its_own_cure(shop):
    with pytest.raises(RlmError, match="--from-ref"):
        committed(shop, PRE_COMMIT="1", CI="true")


def test_gits_list_of_refs_has_zeros_for_a_new_branch_and_for_a_deletion():
    one, zeros = "1" * 40, "0" * 40
    listing = f"HEAD@{{1 day ago}} {one} refs/heads/a {zeros}\n(delete) {zeros} refs/heads/b {one}\n"
    assert pushes_in(listing) == [Push(one, "refs/heads/a", None), Push(None, "refs/heads/b", one)]


def test_without_gits_list_of_refs_what_the_upstream_lacks_is_verified(shop):
    def hook():
        return shop.run("hook", "pre-push", "--only=imports")

    shop.commit({"shop/old.py": "import long_missing\n"}).add_remote().git("push", "-u", "origin", "main")
    done = hook()
    assert (done.returncode, "Nothing to verify for origin/main" in done.stderr) == (0, True)
    shop.commit(FINE).write(BROKEN)
    assert hook().returncode == 0
    shop.commit(BROKEN)
    assert hook().returncode == 1
    shop.git("checkout", "-b", "never-pushed")
    done = hook()
    assert (done.returncode, "shop/cart.py" in done.stdout, "shop/old.py" in done.stdout) == (1, True, False)
