"""A test that fails on both sides is excused only if it also fails without what rlm does to pytest."""

import pytest
from support.sample import detail, outcome
from support.selecting import no_reruns  # noqa: F401

BROKEN = ["failed", "test-fails tests/test_cart.py::test_total"]
BYSTANDER = {"tests/test_other.py": "def test(): ...\n"}


def needing(shop, condition, files=None, at_import=""):
    """The one test of the code has a condition that has nothing to do with it."""
    test = f"""
        import gc, os, sys, pytest
        from shop.cart import total
        {at_import}
        def test_total(request, tmp_path):
            assert {condition}
            assert total([1, 2]) == 3
        """
    return shop.commit({"tests/test_cart.py": test, **BYSTANDER, **(files or {})})


@pytest.mark.parametrize(
    "condition",
    [
        "'PYTHONHASHSEED' not in os.environ",
        "not any(name.startswith('_RLM') for name in os.environ)",
        "request.config.option.tbstyle == 'auto'",
        "tmp_path.parent.name.startswith('pytest-')",
        "gc.get_freeze_count() < 5000",
        "'-p' not in sys.argv",
    ],
)
@pytest.mark.long_table
@pytest.mark.usefixtures("no_reruns")
@pytest.mark.slow
def test_a_test_that_rlm_upsets_is_judged_in_plain_pytest(shop, monkeypatch, condition):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    result = needing(shop, condition).break_total().verify("tests")
    assert (outcome(result), result.tests.failing_at_base) == (BROKEN, ())


@pytest.mark.slow
def test_so_is_a_file_that_cannot_be_collected_under_rlm(shop):
    needing(shop, "True", at_import="assert not any(name.startswith('_RLM') for name in os.environ)")
    result = shop.edit("shop/cart.py", "(prices)", "(prices, 0)").verify("tests")
    assert (outcome(result), result.tests.failing_at_base) == (["passed"], ())
    assert "tests/test_cart.py passes only in plain pytest" in detail(result, "tests-pass")


@pytest.mark.slow
def test_so_is_the_old_version_of_an_edited_test(shop):
    needing(shop, "request.config.option.tbstyle == 'auto'").break_total().edit("tests/test_cart.py", "== 3", "== 4")
    assert outcome(shop.verify("integrity")) == ["passed", "test-weakened tests/test_cart.py::test_total"]


@pytest.mark.parametrize(
    ("condition", "is_plain"),
    [("not request.getfixturevalue('no_cover')", False), ("request.getfixturevalue('cov')", True)],
)
@pytest.mark.long_table
@pytest.mark.slow
def test_tests_that_work_with_coverage(shop, with_plugins, condition, is_plain):
    needing(shop, condition, {"pytest.ini": "[pytest]\naddopts = --cov=shop\n"}, "pytestmark = pytest.mark.no_cover")
    result = shop.edit("shop/cart.py", "(prices)", "(prices, 0)").verify("tests", python=with_plugins)
    assert (outcome(result), result.tests.failing_at_base) == (["passed"], ())
    assert ("plain pytest" in detail(result, "tests-pass")) == is_plain


@pytest.mark.parametrize("condition", ["os.environ['OPENAI_API_KEY']", "os.getenv('openai_api_key'.upper())"])
@pytest.mark.long_table
@pytest.mark.slow
def test_a_test_that_lacks_a_withheld_variable_leaves_the_result_open(shop, monkeypatch, condition):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    result = needing(shop, condition).break_total().verify("tests")
    assert result.verdict == "inconclusive"
    assert "rlm keeps OPENAI_API_KEY from the tests" in detail(result, "tests-pass")


@pytest.mark.slow
@pytest.mark.parametrize("path", ["build/rates", "../beside/rates", "empty"])
def test_so_does_one_that_lacks_a_file(shop, path):
    needing(shop, f"os.stat({path!r})", {".gitignore": "build/\n", "build/rates": "1", "../beside/rates": "1"})
    (shop.path / "empty").mkdir()
    result = shop.break_total().verify("tests")
    assert result.verdict == "inconclusive"
    assert f"lacks {path}" in detail(result, "tests-pass")


CHECK = "from shop.cart import total\ndef test():\n    assert total([1]) == 1\n"


@pytest.mark.parametrize(
    ("name", "text", "arguments"),
    [
        (".pytest.toml", '[pytest]\npython_files = ["verify_*.py"]\n', []),
        (".pytest.ini", "[pytest]\npython_files = qa/*.py\n", []),
        (
            "conftest.py",
            "def pytest_configure(config):\n    config.addinivalue_line('python_files', 'verify_*.py')\n",
            [],
        ),
        ("suite.cfg", "[tool:pytest]\npython_files = verify_*.py\n", ["-c", "suite.cfg"]),
        ("README", "", ["-o", "python_files=verify_*.py"]),
    ],
)
@pytest.mark.long_table
@pytest.mark.slow
def test_pytest_says_which_files_are_tests(shop, name, text, arguments):
    shop.commit({name: text, "qa/verify_cart.py": CHECK, "tests/test_cart.py": None})
    result = shop.break_total().edit("qa/verify_cart.py", "== 1", "== 2").verify("integrity", pytest_args=arguments)
    assert outcome(result) == ["passed", "test-weakened qa/verify_cart.py::test"]


@pytest.mark.parametrize(
    ("test", "lost"),
    [
        ("def test():\n    len(SIZES) == 2 or pytest.skip()\n", "test"),
        ("@pytest.mark.parametrize('n', SIZES)\ndef test(n): ...\n", "test[2]"),
    ],
)
@pytest.mark.long_table
@pytest.mark.slow
def test_an_idle_edit_to_a_conftest_does_not_hide_a_test_that_stops_running(shop, test, lost):
    files = {"shop/sizes.py": "SIZES = [1, 2]\n", "tests/conftest.py": "NOTE = 1\n"}
    shop.commit(files | {"tests/test_sizes.py": f"import pytest\nfrom shop.sizes import SIZES\n{test}"})
    result = shop.edit("shop/sizes.py", ", 2", "").edit("tests/conftest.py", "1", "2").verify(["tests", "integrity"])
    assert outcome(result) == ["passed", f"test-weakened tests/test_sizes.py::{lost}"]


@pytest.mark.slow
def test_a_file_that_the_new_code_left_in_the_temporary_folder_does_not_excuse_it(shop, monkeypatch, tmp_path):
    (tmp_path / "shared").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "shared"))
    test = """
        import pathlib, tempfile
        from shop.cart import total
        def test_total():
            kept = pathlib.Path(tempfile.gettempdir(), "total")
            if not kept.exists():
                kept.write_text(str(total([1, 2])))
            assert kept.read_text() == "3"
        """
    shop.commit({"tests/test_cart.py": test, **BYSTANDER})
    assert outcome(shop.break_total().verify("tests")) == BROKEN
