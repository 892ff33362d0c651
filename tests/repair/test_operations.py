"""Requests that need no model, and models' plans of operations, from the command to the verdict."""

import json
import os
import sys
from pathlib import Path

import pytest
from support.scripted import APPROVAL, block

from rlm_cli.codemods.signatures.changing import SignatureChange

CART = """\
def _round_up(cents):
    return -(-cents // 5) * 5


def total(prices, unused=None, discount=0):
    goods = 0
    for price in prices:
        goods += price
    return _round_up(goods - discount)


def fee(cents, rate):
    return cents // 10 + rate
"""
TESTS = """\
from shop.cart import _round_up, fee, total


def test_total():
    assert total([10, 21], "x", 1) == 30
    assert _round_up(1) == 5


def test_fee():
    assert fee(
        100,
        3,
    ) == 13
"""
FILES = {
    "shop/__init__.py": "",
    "shop/cart.py": CART,
    "tests/test_cart.py": TESTS,
    "pyproject.toml": "[project]\nname = 'shop'\n",
}


@pytest.fixture
def cart(repo):
    return repo.write(FILES).commit()


def plan(*operations, still_to_do=""):
    return {"operations": list(operations), "still_to_do": still_to_do}


RENAME = {"operation": "rename", "target": "shop/cart.py::fee", "new": "shipping"}
VAGUE = "give fee a name that says what it is for"


@pytest.mark.slow
@pytest.mark.parametrize(
    "asked",
    [
        "remove parameter unused of total, make discount of total keyword-only, and swap the parameters cents and rate of fee",
        "extract shop/cart.py:6-8 as subtotal, rename local goods of total to net, then inline _round_up",
        "add parameter express to fee passing True, and move fee and total to a new file called sums.py",
        "merge shop/cart.py into shop/__init__.py",
    ],
)
def test_the_asked_for_api_change_is_expected_and_the_tests_are_carried_through(cart, asked):
    report = cart.repair("refactor", asked, "--strict")
    assert (report["outcome"], report["model_calls"]) == ("verified", 0), json.dumps(
        report["closest_attempt"] or report
    )
    assert ", then ".join(report["read_as"]) == report["tree"]["thought"]


@pytest.mark.slow
def test_a_method_is_reordered_though_tests_hold_its_calls_and_a_caller_takes_any_object(repo):
    rows = """
        import sqlite3
        class Rows:
            def __init__(self, connection: sqlite3.Connection):
                self.connection, self.cells = connection, []
            def put(self, where, cell):
                self.connection.execute("select 1")
                self.cells.insert(where, cell)
        def pad(rows):
            print("padding")
            rows.put(0, " ")
        """
    test = """
        import sqlite3
        from rows import Rows, pad
        def test_pad():
            rows = Rows(sqlite3.connect(":memory:"))
            pad(rows)
            assert rows.cells == [" "]
        """
    repo.commit({"rows.py": rows, "test_rows.py": test})
    report = repo.repair("refactor", "reorder parameters of rows.Rows.put as cell, where")
    assert report["outcome"] == "verified", json.dumps(report["closest_attempt"] or report)


@pytest.mark.slow
def test_reordered_arguments_are_not_mistaken_for_changed_ones(repo):
    source = "class Pages:\n    def code(self, source: str, name: str):\n        return compile(source, name, 'exec')\n"
    report = repo.commit({"pages.py": source}).repair("refactor", "reorder parameters of Pages.code as name, source")
    assert report["outcome"] == "verified", json.dumps(report["closest_attempt"] or report)


@pytest.mark.slow
def test_a_test_that_imports_a_merged_module_by_name_is_carried_through(cart):
    tests = "from shop import cart\ndef test_fee():\n    assert cart.fee(100, 3) == 13\n"
    cart.commit({"shop/sums.py": "def double(n):\n    return 2 * n\n", "tests/test_cart.py": tests})
    report = cart.repair("refactor", "merge shop/cart.py into shop/sums.py")
    assert report["outcome"] == "verified", report["closest_attempt"]


@pytest.mark.slow
@pytest.mark.parametrize(("call", "codes"), [("total([10, 21], 1)", []), ("total([10, 21], 2)", ["test-weakened"])])
def test_a_test_follows_a_signature_only_with_the_arguments_that_it_had(cart, call, codes):
    cart.edit("shop/cart.py", "unused=None, ", "").edit("tests/test_cart.py", 'total([10, 21], "x", 1)', call)
    assert [finding.code for finding in cart.verify("integrity").findings] == codes


def test_a_dry_run_shows_the_diff_after_the_projects_formatter(cart, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    cart.commit({"ruff.toml": "line-length = 50\n", "shop/untidy.py": "from shop.cart import fee\nfee( 1,2 )\n"})
    before = cart.everything()
    report = cart.repair("refactor", "add parameter is_express_delivery=False to fee passing True", "--dry-run")
    assert (report["outcome"], report["patch"]) == ("planned", None)
    assert "+def fee(cents, rate, is_express_delivery=False):" in report["preview"]
    assert "+fee( 1,2, is_express_delivery=True )" in report["preview"]
    text = cart.run_inside(
        "refactor", "rename parameter rate of fee to percentage_added_to_each_of_the_orders", "--dry-run"
    )
    assert "NOT verified" in text.stdout and "+def fee(\n" in text.stdout
    assert cart.everything() == before


def test_without_a_model_the_cause_and_the_nearest_form_are_given(cart):
    unread = cart.run_inside("refactor", "rename fee to shipping and document it")
    assert unread.returncode == 2 and 'it needs none: "rename fee to shipping"' in " ".join(unread.stderr.split())
    refused = cart.run_inside("refactor", "inline local goods of total")
    assert refused.returncode == 2 and "goods is assigned more than once" in refused.stderr


@pytest.mark.slow
def test_a_models_plan_is_corrected_once_and_carried_out_with_no_code_written(cart, server):
    server.will(operations=[plan(RENAME | {"new": "total"}), plan(RENAME)])
    report = cart.repair("refactor", VAGUE, *server.flags(), "--only", "tests")
    assert (report["outcome"], report["read_as"]) == ("verified", ["rename shop.cart.fee to shipping"])
    assert [request.kind for request in server.requests] == ["operations", "operations", "verdict"]
    first, second = server.asked("operations")
    assert first.has_schema and "12 def fee(cents, rate):" in first.text and "total is taken" in second.text
    assert [(step["thought"], step["fate"]) for step in report["tree"]["children"]] == [
        (*report["read_as"], "verified")
    ]


@pytest.mark.slow
def test_a_models_plan_may_not_extract_a_whole_body(cart, server):
    adding = {"operation": "extract", "target": "shop.cart.total", "new": "add_up", "first_line": 6}
    server.will(operations=[plan(adding | {"last_line": 9}), plan(adding | {"last_line": 8})])
    report = cart.repair("refactor", "split the adding out of total", *server.flags(), "--only", "tests")
    assert (report["outcome"], report["read_as"]) == ("verified", ["extract shop/cart.py:6-8 as add_up"])
    assert "Lines 6-9 are all of the function" in server.asked("operations")[1].text


@pytest.mark.slow
def test_code_is_written_only_for_what_the_plan_leaves_to_do(cart, server):
    code = block("shop/cart.py", 'def shipping(cents, rate):\n    """The cost."""\n    return cents // 10 + rate')
    server.will(code, operations=[plan(RENAME, still_to_do="Add a docstring.")], verdict=[APPROVAL])
    report = cart.repair("refactor", f"{VAGUE}, and a docstring", *server.flags(), "--only", "tests")
    (planned,) = report["tree"]["children"]
    assert (planned["fate"], planned["children"][0]["fate"]) == ("not-as-asked", "verified")
    assert "Still to do: Add a docstring." in server.asked()[0].text
    assert "+from shop.cart import _round_up, shipping, total" in report["patch"] and "The cost." in report["patch"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "reply",
    [
        "no JSON at all",
        plan({"operation": "delete", "target": "fee"}),
        plan({"operation": "extract", "target": "shop.cart", "new": "x", "first_line": "6", "last_line": 8}),
        plan({"operation": "add_parameter", "target": "fee", "parameter": "x", "default": "__import__('os')"}),
    ],
)
def test_a_malformed_plan_leaves_the_work_to_code(cart, server, reply):
    server.will("GIVE UP: no idea", operations=[reply])
    report = cart.repair("refactor", VAGUE, *server.flags(), "--only", "tests")
    assert (report["outcome"], report["read_as"]) == ("gave-up", [])


@pytest.mark.slow
def test_an_asked_for_signature_excuses_no_call_that_was_left_behind(cart, monkeypatch):
    cart.commit(
        {"shop/orders.py": "from shop.cart import fee\n\n\ndef due(cents: int) -> int:\n    return fee(cents, 3)\n"}
    )
    follow = SignatureChange._follow
    monkeypatch.setattr(
        SignatureChange, "_follow", lambda self, site: "orders" in site.call.where or follow(self, site)
    )
    report = cart.repair("refactor", "swap the parameters cents and rate of fee")
    assert report["outcome"] == "not-found"
    assert "behavior-differs shop/orders.py" in report["closest_attempt"]["problems"][0]
