"""What the layout of a repository says about a file: its module's name, its project, and whether it is a test."""

import pytest
from support.snapshots import FakeSnapshot, change_of

from rlm_cli.analysis.module_names import module_name
from rlm_cli.analysis.product_code import is_test
from rlm_cli.analysis.project import project_folder


@pytest.mark.parametrize(
    ("path", "others", "name"),
    [
        ("src/shop/cart.py", {}, "shop.cart"),
        ("lib/shop/__init__.pyi", {"lib/shop/__init__.py": ""}, "shop"),
        ("apps/a/tools/run.py", {"apps/a/setup.py": ""}, "tools.run"),
        ("acme/shop/__init__.py", {"m.py": "from acme import shop"}, "acme.shop"),
        ("acme/shop/__init__.py", {"m.py": "import shop"}, "shop"),
    ],
)
def test_module_names(path, others, name):
    assert module_name(path, FakeSnapshot({path: "", **others})) == name


@pytest.mark.parametrize(
    ("path", "others", "expected"),
    [
        ("tests/helpers.py", {}, True),
        ("p/tests/helpers.py", {}, False),
        ("p/tests/helpers.py", {"p/tests/test_a.py": ""}, True),
        ("p/smoke_test.py", {}, False),
        ("tests/helpers.py", {"p/a.py": "import tests.helpers"}, False),
        ("tests/helpers.py", {"run.py": "import tests.helpers"}, True),
    ],
)
def test_what_counts_as_a_test(path, others, expected):
    assert is_test(change_of({"p/__init__.py": "", path: "x = 1", **others}), path) is expected


@pytest.mark.parametrize(("others", "folder"), [({}, "a"), ({"pyproject.toml": ""}, ""), ({"tests/test_a.py": ""}, "")])
def test_the_project_of_a_change(others, folder):
    assert project_folder(change_of({"a/pyproject.toml": "", **others}, {"a/m.py": ""})) == folder
