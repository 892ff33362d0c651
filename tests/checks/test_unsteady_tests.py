"""Tests that are flaky, depend on their order, or hang."""

import pytest
from support.sample import outcome, tally

IMPORT = "import pathlib, time\nfrom shop import cart\n"


def counting(tmp_path, condition):
    """A test that passes when `condition` holds of `n`, the number of its earlier runs on either side."""
    return f"""{IMPORT}
def test_it():
    log = pathlib.Path({str(tmp_path / "runs")!r})
    n = len(log.read_text()) if log.exists() else 0
    log.write_text("x" * (n + 1))
    assert {condition}
"""


@pytest.mark.parametrize("condition", ["n > 0", "n % 2", "n % 3"])
@pytest.mark.long_table
def test_a_flaky_test_is_a_warning(shop, tmp_path, condition):
    shop.commit({"tests/test_it.py": counting(tmp_path, condition)}).append("shop/cart.py", "# Note\n")
    assert outcome(shop.verify("tests")) == ["passed", "flaky-test tests/test_it.py::test_it"]


@pytest.mark.slow
def test_failing_often_at_the_head_and_never_at_the_base_is_an_error(shop, tmp_path):
    shop.commit({"tests/test_it.py": counting(tmp_path, "n % 2 or not hasattr(cart, 'RACY')")})
    assert outcome(shop.append("shop/cart.py", "RACY = 1\n").verify("tests")) == [
        "failed",
        "test-fails tests/test_it.py::test_it",
    ]


@pytest.mark.slow
def test_a_flaky_test_among_many_failures(shop, tmp_path):
    many = IMPORT + "".join(f"def test_{n}():\n    assert not cart.total([])\n" for n in range(30))
    shop.commit({"tests/test_it.py": counting(tmp_path, "n > 0"), "tests/test_many.py": many}).break_total()
    codes = [finding.code for finding in shop.verify("tests").findings]
    assert codes == ["test-fails"] * 31 + ["flaky-test"]


@pytest.mark.slow
def test_what_a_run_leaves_behind_does_not_heal_the_next(shop):
    test = f"{IMPORT}def test_it():\n    made = pathlib.Path('cache').exists()\n    pathlib.Path('cache').touch()\n    assert made or not hasattr(cart, 'COLD')\n"
    shop.commit({"tests/test_it.py": test}).append("shop/cart.py", "COLD = 1\n")
    assert outcome(shop.verify("tests")) == ["failed", "test-fails tests/test_it.py::test_it"]


@pytest.mark.parametrize(
    ("before", "after", "wanted"),
    [("pass", "SEEN.append(1)", "not cart.SEEN"), ("SEEN.append(1)", "pass", "cart.SEEN")],
)
@pytest.mark.long_table
@pytest.mark.slow
def test_an_order_dependent_failure_is_an_error(shop, before, after, wanted):
    """In the first case it passes alone at the head; in the second it fails alone at the base."""
    tests = f"{IMPORT}def test_first():\n    cart.use()\ndef test_second():\n    assert {wanted}\n"
    shop.append("shop/cart.py", f"SEEN = []\ndef use():\n    {before}\n").commit({"tests/test_it.py": tests})
    assert outcome(shop.edit("shop/cart.py", before, after).verify("tests")) == [
        "failed",
        "test-fails tests/test_it.py::test_second",
    ]


@pytest.mark.slow
def test_an_old_order_dependent_failure_is_not_blamed(shop):
    tests = "seen = []\ndef test_first():\n    seen.append(1)\ndef test_second():\n    assert not seen\n"
    result = shop.commit({"tests/test_it.py": tests}).append("shop/cart.py", "# Note\n").verify("tests")
    assert (outcome(result), result.tests.failing_at_base) == (["passed"], ("tests/test_it.py::test_second",))


@pytest.mark.slow
def test_a_hang_shows_where_it_is_stuck(shop, impatient):
    shop.commit({"tests/test_later.py": "def test(): ...\n"}).edit(
        "shop/cart.py", "return sum(prices)", "while True: pass"
    )
    result = shop.verify("tests")
    assert outcome(result) == ["failed", "test-hangs tests/test_cart.py::test_total"]
    assert (result.findings[0].origin.path, result.tests.run) == ("shop/cart.py", 2)


@pytest.mark.slow
def test_a_hang_on_import(shop, impatient):
    result = shop.append("shop/cart.py", "while True: pass\n").verify("tests")
    assert outcome(result) == ["failed", "test-hangs tests/test_cart.py"]


@pytest.mark.slow
def test_a_test_that_is_slow_on_both_sides_does_not_hang(shop, impatient):
    shop.commit({"tests/test_it.py": f"{IMPORT}def test_it():\n    time.sleep(2.5)\n"}).append(
        "shop/cart.py", "# Note\n"
    )
    result = shop.verify("tests")
    assert (outcome(result), tally(result)) == (["passed"], "2 passed")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [(2.5, 2.6, ["passed"]), (0, 999, ["failed", "test-hangs tests/test_it.py::test_waits"])],
)
def test_a_test_that_is_slow_only_after_another_is_timed_in_order(shop, impatient, before, after, expected):
    tests = "def test_first():\n    cart.BUSY = cart.DELAY\ndef test_waits():\n    time.sleep(cart.BUSY)\n"
    shop.append("shop/cart.py", f"BUSY, DELAY = 0, {before}\n")
    shop.commit({"tests/test_it.py": f"import time\nfrom shop import cart\n{tests}"})
    assert outcome(shop.edit("shop/cart.py", f"0, {before}", f"0, {after}").verify("tests")) == expected


@pytest.mark.slow
def test_a_test_that_hangs_on_both_sides_has_no_outcome(shop, impatient):
    shop.commit({"tests/test_it.py": f"{IMPORT}def test_it():\n    time.sleep(999)\n"}).append(
        "shop/cart.py", "# Note\n"
    )
    assert outcome(shop.verify("tests")) == ["inconclusive"]
