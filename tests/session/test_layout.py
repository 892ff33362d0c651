from types import SimpleNamespace

import pytest
from support.sample import write_files
from support.snapshots import FakeSnapshot

from rlm_cli.session.layout import Installation, find_layout


@pytest.mark.parametrize(
    ("path", "config", "module"),
    [
        ("src/shop/cart.py", "", "shop.cart"),
        ("src/shop/__init__.py", "", "shop"),
        ("manage.py", "", "manage"),
        ("lib/rates.py", "", "lib.rates"),
        ("lib/rates.py", "tool.pytest.ini_options.pythonpath = ['lib']", "rates"),
        ("lib/rates.py", "tool.poetry.packages = [{from = 'lib'}]", "rates"),
        ("my-scripts/run.py", "", None),
        ("json/load.py", "", None),  # The standard library has that name.
        ("redis/seed.py", "", None),  # So has an installed package.
        ("src/redis/seed.py", "", "redis.seed"),
        ("acme/ours.py", "", "acme.ours"),  # What is installed under that name is a namespace.
    ],
)
def test_the_name_by_which_a_file_is_imported(tmp_path, path, config, module):
    write_files(tmp_path, {"redis/__init__.py": "", "acme/__init__.py": "extend_path(__path__, __name__)"})
    python = SimpleNamespace(search_path=(), hooked_packages={}, standard_library={"json"}, site_folders=(tmp_path,))
    side = FakeSnapshot({"pyproject.toml": config, "src/shop/__init__.py": "", path: ""})
    assert find_layout(side, [""], Installation(python, (), {})).module_of(path) == module
