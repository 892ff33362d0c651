import dataclasses
import gc
import weakref

import pytest
from support.snapshots import FakeSnapshot, change_of

from rlm_cli.analysis import index as index_module
from rlm_cli.analysis.index import Index

IMPORTS_THE_CART = [
    "import shop.cart",
    "import os, shop.cart as c",
    "from shop import cart",
    "from shop.cart import total",
    "from . import cart",
    "from .cart import *",
    "from.cart import(total)",
    "from shop import (\n    a,  # see (b)\n    cart,\n)",
    "from shop import a, \\\n    cart",
    "from shop.cart \\\n    import total",
    "from \\\r\n  shop.cart \\\r\n  import total",
    "def f():\n\timport shop.cart",
    "if x: import shop.cart",
    "x = 1; import shop.cart",
    "import os; x = '#'; import shop.cart",
    "import os  # why\rimport shop.cart\r",
    "\ufeffimport shop.cart",
    "import shop.\uff43art",
    "import shop.cart\nthis does not parse",
]
LOADS_THE_CART = [
    "pytest_plugins = ['shop.cart']",
    "import_module('.cart', 'shop')",
    "ENTRY = 'shop.cart:main'",
    "'''\n>>> from shop import cart\n'''",
    "'''\n>>> from shop import (\n...     cart)\n'''",
    "run('python -c \"import shop.cart\"')",
]
LEAVES_THE_CART = ["import carton", "cart = 1", "import os  # not the cart", "# import cart", "reimport(cart)"]


def index_of(files):
    return Index(FakeSnapshot(files))


@pytest.mark.parametrize("source", IMPORTS_THE_CART)
def test_every_form_of_import_makes_an_importer(source):
    index = index_of({"shop/a.py": source, "shop/cart.py": ""})
    assert index.importers("shop/cart.py") == {"shop/a.py"}
    assert index.loaders("shop/cart.py") == ["shop/a.py"]


@pytest.mark.parametrize("source", LOADS_THE_CART + LEAVES_THE_CART)
def test_other_mentions_make_no_importer(source):
    assert index_of({"shop/a.py": source}).importers("shop/cart.py") == set()


@pytest.mark.parametrize("source", LOADS_THE_CART)
def test_a_module_may_be_loaded_by_name(source):
    assert index_of({"a.py": source, "b.py": "cart = 1"}).loaders("shop/cart.py") == ["a.py"]


def test_a_relative_import_loads_the_packages_above_it():
    index = index_of({"shop/pay/card.py": "from .. import x", "shop/b.py": "from \\\n . import x", "c.py": "import os"})
    assert index.importers("shop/__init__.py") == {"shop/pay/card.py", "shop/b.py"}


def test_dependents_follow_circles_stubs_and_aliases():
    files = {"lib/__init__.py": "", "a.py": "import shop, b", "b.pyi": "import a", "c.py": "import b", "d.py": ""}
    index = index_of(files)
    assert index.dependents("lib/__init__.py") == {"lib/__init__.py"}
    assert index.dependents("lib/__init__.py", {"shop": "lib"}) == files.keys() - {"d.py"}


def test_words_are_found_whole_in_any_encoding():
    latin = "# coding: latin-1\ncafé = 1".encode("latin-1")
    index = index_of({"a.py": "total = 1", "b.pyi": "subtotal totals", "c.py": latin, "d.py": "计算(to_\u00b5s)"})
    assert index.holding("total") == ["a.py"]
    assert index.holding("totals", "café") == ["b.pyi", "c.py"]
    assert index.holding("计算") == index.holding("to_\u03bcs") == ["d.py"]
    assert index.holding() == []


def test_searching_parses_nothing(monkeypatch):
    monkeypatch.setattr(index_module, "parse", None)
    index = index_of({f"m{n}.py": f"import m{n + 1}" for n in range(50)})
    assert len(index.dependents("m50.py")) == 51
    assert index.holding("m7") == index.loaders("m7.py") == ["m6.py"]


def test_a_file_that_does_not_parse_has_only_its_module():
    index = index_of({"a.py": "import os\ndef f(:", "b.py": "import os\ndef f(): pass"})
    assert [index.is_unread(path) for path in ("a.py", "b.py")] == [True, False]
    assert (index.tree("a.py"), index.imports("a.py"), list(index.outline("a.py").symbols)) == (None, [], [""])
    assert [item.target for item in index.imports("b.py")] == ["os"]


def test_an_index_is_shared_between_changes_and_released_with_its_snapshot():
    change = change_of({"a.py": "x = 1"})
    candidate = dataclasses.replace(change, head=FakeSnapshot({"a.py": "x = 2"}))
    assert candidate.index(candidate.base) is change.index(change.base)
    index = weakref.ref(change.index(candidate.head))
    assert index().outline("a.py")
    del candidate
    gc.collect()
    assert index() is None
