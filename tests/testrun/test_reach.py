"""Which tests an edit outside functions' bodies selects. test_selection_soundness.py holds that to plain pytest."""

import contextlib

import pytest
from support.selecting import always_selecting  # noqa: F401

from rlm_cli.config.settings import Settings
from rlm_cli.session.run import Run
from rlm_cli.testrun.runners import runner_for
from rlm_cli.testrun.selection.archive import Archive
from rlm_cli.testrun.selection.recall import recall

CART = '''"""Carts."""
import os
from typing import TYPE_CHECKING

from shop.rates import RATE

if TYPE_CHECKING:
    from decimal import Decimal

LIMIT = 5
MOST = LIMIT * 2


def cap(n: int):
    """Cap it."""
    return min(n, MOST)


def tax(n):
    return n * RATE


def is_dumb():
    return os.environ.get("TERM") == "dumb"


class Cart:
    def size(self):
        return 0
'''
CALLS = {"cap": "cart.cap(1)", "tax": "cart.tax(1)", "size": "cart.Cart().size()", "term": "cart.is_dumb()"}
FILES = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n\n[tool.ruff]\nline-length = 80\n\n[tool.pytest.ini_options]\n',
    "tox.ini": "[testenv]\ncommands = pytest\n",
    "shop/__init__.py": '__version__ = "1"\n',
    "shop/rates.py": "RATE = 2\nOTHER = 3\n",
    "shop/cart.py": CART,
    **{f"tests/test_{name}.py": f"from shop import cart\n\ndef test():\n    {call}\n" for name, call in CALLS.items()},
}
EVERY_TEST = "every test"
EDITS = [
    ("shop/cart.py", "Carts.", "Shopping carts.", ""),
    ("shop/cart.py", "Cap it.", "Limit it.", ""),
    ("shop/cart.py", "n: int", "n: float", ""),
    ("shop/cart.py", "import Decimal", "import Context, Decimal", ""),
    ("shop/cart.py", "import os\n", "import json\nimport os\n", ""),
    ("shop/cart.py", "class Cart", "def fee(): ...\n\nclass Coupon(Exception): ...\n\nclass Cart", ""),
    ("shop/cart.py", "    def size", "    def _count(self): ...\n\n    def size", ""),
    ("shop/cart.py", "    def size", "    def count(self): ...\n\n    def size", "size"),
    ("shop/cart.py", "def tax(n)", "def tax(n, rate=0)", "tax"),
    ("shop/cart.py", "import RATE", "import OTHER, RATE", "tax"),
    ("shop/cart.py", "LIMIT = 5", "LIMIT = 6", "cap"),
    ("shop/rates.py", "RATE = 2", "RATE = 3", "tax"),
    ("shop/rates.py", "OTHER = 3", "OTHER = 4", ""),
    ("shop/__init__.py", '"1"', '"2"', ""),
    ("pyproject.toml", '"1"', '"2"', ""),
    ("pyproject.toml", "80", "100", ""),
    ("tox.ini", "pytest", "pytest -q", ""),
    ("logo.png", None, "", ""),
    ("pyproject.toml", "options]", "options]\nxfail_strict = true", EVERY_TEST),
    ("tox.ini", "[testenv]", "[pytest]", EVERY_TEST),
    ("shop/cart.py", "LIMIT = 5", "LIMIT = os.getpid()", EVERY_TEST),
    ("shop/cart.py", "import os\n", "import os\nimport unheard_of\n", EVERY_TEST),
    ("shop/cart.py", "    def size", "    def __len__(self): ...\n\n    def size", EVERY_TEST),
]


def selected(repo):
    change = repo.change()
    with contextlib.closing(Run(change, Settings())) as run:
        known = recall(Archive(change, run, runner_for(change, run)), change.head)
    paths = {case.path for case in known.needed.values()} | known.unlisted
    return EVERY_TEST if known.reason else " ".join(sorted(path[len("tests/test_") : -len(".py")] for path in paths))


@pytest.fixture
def recorded(repo, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    assert repo.commit(FILES).append("shop/rates.py", "# A note\n").verify("tests").passed
    return repo


@pytest.mark.slow
def test_only_the_tests_that_can_see_an_edit_are_selected(recorded, monkeypatch):
    found = []
    for path, old, new, _ in EDITS:
        recorded.git("reset", "--hard"), recorded.git("clean", "-fd")
        found.append((path, old, new, selected(recorded.edit(path, old, new) if old else recorded.write({path: new}))))
    assert found == EDITS
    recorded.git("reset", "--hard")
    monkeypatch.setenv("TERM", "dumb")
    assert selected(recorded) == "term"


@pytest.mark.slow
def test_an_edit_that_selects_no_test_still_has_to_import(recorded):
    result = recorded.edit("shop/cart.py", "import RATE", "import OTHER, RATE").verify("tests")
    assert (result.verdict, result.tests.run) == ("passed", 1)
    result = recorded.edit("shop/cart.py", "OTHER, ", "").edit("shop/cart.py", "Cap it.", "Limit it.").verify("tests")
    assert (result.verdict, result.tests.run) == ("passed", 0)
    assert recorded.edit("shop/cart.py", "n: int", "n: Missing").verify("tests").verdict == "failed"


SHELF = """import logging

LOG = logging.getLogger("shop")
WIDTH = 1


class Shelf:
    def act(self, verb):
        return getattr(self, verb, None)


def find(name):
    return globals().get(name)
"""


@pytest.mark.slow
def test_a_computed_name_reaches_only_what_its_holder_has(repo):
    calls = {"act": "shelf.Shelf().act('a')", "find": "shelf.find('a')"}
    tests = {f"tests/test_{name}.py": f"from shop import shelf\ndef test(): {call}\n" for name, call in calls.items()}
    repo.commit(FILES | tests | {"shop/shelf.py": SHELF})
    assert repo.append("shop/rates.py", "# A note\n").verify("tests").passed
    edits = {
        ("shop/__init__.py", '"1"', '"2"'): "",
        ("shop/shelf.py", "WIDTH = 1", "WIDTH = 2"): "find",
        ("shop/cart.py", "    def size", "    def _count(self): ...\n\n    def size"): "act",
    }
    for edit, expected in edits.items():
        repo.git("reset", "--hard")
        assert selected(repo.edit(*edit)) == expected, edit
