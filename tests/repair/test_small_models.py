"""Mistakes that a small model makes, replayed with a scripted one."""

import os

import pytest
from support.scripted import APPROVAL, block

from rlm_cli.git.repository import Repository
from rlm_cli.repair.guards.asked_names import missing_names
from rlm_cli.repair.prompting.prompts import GENERAL_APPROACHES
from rlm_cli.repair.task import Task

CART = "shop/cart.py"
TEST = "tests/test_cart.py"
QUICK = ("--only", "tests")


def total(body, before=""):
    return block(CART, f"{before}def total(prices: list[int]) -> int:\n    {body}")


@pytest.mark.parametrize(
    ("asked", "missing"),
    [
        ("Add a constant named START and a helper named add", ["add"]),
        ("Wrap it in a class called CartTotal, in a file called cart_total.py", ["CartTotal", "cart_total"]),
        ("Make one function `add_up(prices)` of them", ["add_up"]),
        ("Make a helper called 'add'", ["add"]),
        ("Remove the function named total", []),
        ("Give the function called twice a name in snake_case, as in the module other_project.sums", []),
    ],
)
def test_the_new_names_of_a_request_are_looked_for_in_the_patch(shop, asked, missing):
    task = Task.refactor(asked, Repository.find(shop.path, os.environ), {})
    assert missing_names(task, task.start.with_files({CART: b"START = 0\n"})) == missing


@pytest.mark.slow
def test_a_misspelled_name_goes_back_before_any_judge_can_approve_it(shop, server):
    server.will(*(total(f"return sum(prices, {name})", f"{name} = 0\n\n") for name in ("No_Cost", "NO_COST")))
    report = shop.repair("refactor", "start the sum from a constant named NO_COST", *server.flags(), *QUICK)
    assert [request.kind for request in server.requests] == ["edit", "edit", "verdict"]
    assert "It lacks NO_COST" in server.asked()[1].turns[-1]
    assert report["outcome"] == "verified" and "No_Cost" not in report["patch"]


@pytest.mark.slow
def test_the_caller_is_named_for_an_exception_that_the_change_means_to_raise(shop, server):
    bill = "from shop.cart import total\n\n\ndef bill():\n    return total([])\n"
    shop.commit(
        {"shop/bill.py": bill, TEST: "from shop.bill import bill\n\n\ndef test_it():\n    assert bill() == 0\n"}
    )
    shop.edit(CART, "return sum(prices)", "if not prices:\n        raise LookupError\n    return sum(prices)")
    shop.repair("fix", *server.will("GIVE UP: no idea").flags(), *QUICK)
    assert "which shows in `bill`." in server.asked()[0].turns[-1]


@pytest.mark.slow
@pytest.mark.parametrize(("asked", "has_markers"), [("use a loop in total", False), ("remove the sum of total", True)])
def test_search_blocks_are_taught_only_where_whole_functions_may_not_do(shop, server, asked, has_markers):
    shop.repair("refactor", asked, *server.will("GIVE UP: no idea").flags(), *QUICK)
    assert ("<<<<<<< SEARCH" in str(server.asked()[0].body)) is has_markers


def test_plans_that_only_copy_the_example_give_way_to_general_ones(shop, server):
    server.will("GIVE UP: no idea", plans=[{"plans": ["...", "..."]}])
    report = shop.repair("refactor", "use a loop in total", *server.flags(), *QUICK, "--max-branches=2")
    assert tuple(step["thought"] for step in report["tree"]["children"]) == GENERAL_APPROACHES[:2]


@pytest.mark.parametrize("edit", ["math.ceil(sum(prices))", "sum(prices) + TAX", "sum(prices).cents"])
@pytest.mark.long_table
@pytest.mark.slow
def test_a_short_edit_that_was_meant_is_not_taken_back_as_a_slip(shop, server, edit):
    shop.edit(CART, "return sum(prices)", f'"""In cents."""\n    return {edit}')
    server.will(total('"""In cents."""\n    return sum(prices)'))
    report = shop.repair("fix", *server.flags(), *QUICK, "--max-rounds=1")
    assert [step["fate"] for step in report["tree"]["children"]] == ["rejected"]


def test_a_model_that_is_told_to_use_a_search_block_is_shown_one(shop, server):
    server.will(block("notes.txt", "Use a loop."), "GIVE UP: no idea")
    shop.commit({"notes.txt": "Hello.\n"}).repair("refactor", "use a loop in total", *server.flags(), *QUICK)
    first, second = server.asked()
    assert "<<<<<<< SEARCH" not in str(first.body)
    assert "with a SEARCH block" in second.turns[-1] and "<<<<<<< SEARCH" in second.turns[-1]


@pytest.mark.slow
def test_files_that_came_closer_get_one_fresh_start_and_no_more(shop, server):
    tests = "".join(f"\n\ndef test_{n}():\n    assert total([{n}]) == {n}\n" for n in (1, 2))
    shop.commit({TEST: f"from shop.cart import total\n{tests}"}).edit(CART, "sum(prices)", "len(prices) - 1")
    shop.repair("fix", *server.will(total("return 1 * len(prices)")).flags(), *QUICK, "--max-rounds=4")
    shown = [request.turns[-1].partition("as it is now")[2] for request in server.asked()]
    assert ["1 * len" in code for code in shown] == [False, True, True, False]


CHECKED = "def volume(n: int):\n    if n > 9:\n        raise ValueError('volume ' + str(n) + ' is over 9')\n    return 9 // n\n"
HELPER = "def _check(name, n, most):\n    if n > most:\n        raise ValueError(f'{name} {n} is over {most}')\n\n"


@pytest.mark.parametrize(
    ("asked", "name", "outcome"),
    [("", "volume", "verified"), ("", "value", "not-found"), (", with one message", "value", "verified")],
)
@pytest.mark.long_table
@pytest.mark.slow
def test_a_models_refactor_keeps_the_messages_that_the_project_raises(shop, server, asked, name, outcome):
    code = f"{HELPER}def volume(n: int):\n    _check('{name}', n, 9)\n    return divmod(9, n)[0]"
    shop.commit({"shop/mixer.py": CHECKED})
    flags = (*server.will(block("shop/mixer.py", code)).flags(), "--only", "behavior", "--max-rounds=1")
    report = shop.repair("refactor", f"give volume a helper{asked}", *flags)
    assert report["outcome"] == outcome
    assert outcome == "verified" or "now gives raises ValueError('value " in report["closest_attempt"]["problems"][0]


@pytest.mark.parametrize("where", ["in both price_tag and price_row", "throughout"])
@pytest.mark.slow
def test_the_judge_is_asked_about_the_files_that_a_patch_for_everywhere_leaves_alone(shop, server, where):
    shop.commit({f"shop/{name}.py": f"def {name}(n):\n    return '%d' % n\n" for name in ("price_tag", "price_row")})
    edits = (block(f"shop/{name}.py", f"def {name}(n):\n    return f'{{n:d}}'") for name in ("price_tag", "price_row"))

    def verdict(request):
        is_left = "leaves this code" in request.text and "'%d' % n" in request.text
        return APPROVAL | {"passed": not is_left}

    server.will(*edits, verdict=[verdict])
    asked = f"use f-strings {where}"
    report = shop.repair("refactor", asked, *server.flags(), *QUICK, "--strategy=linear")
    assert "shop/price_row.py" in server.asked()[1].turns[-1].partition("not yet done in")[2]
    assert (report["outcome"], report["patch"].count("+    return f'")) == ("verified", 2)
