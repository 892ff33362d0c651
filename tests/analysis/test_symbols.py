import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.snapshots import change_of

from rlm_cli import CodeChange

PRICE = "def price(item, count):\n    cost = item.cost * count\n    cost += item.tax\n    return round(cost, 2)\n"
CART = "class Cart:\n    limit = 3\n\n    def add(self, item):\n        self.items.append(item)\n"
KEPT = "def kept():\n    return 'something else entirely, to keep the file itself'\n" * 4

CASES = {
    "comments and layout": ({"a.py": PRICE}, {"a.py": "# Note\n" + PRICE.replace(", 2", ",2")}, []),
    "body": ({"a.py": PRICE}, {"a.py": PRICE.replace("2", "3")}, ["changed a.price"]),
    "method": ({"a.py": CART}, {"a.py": CART.replace("append", "add")}, ["changed a.Cart.add"]),
    "class attribute": ({"a.py": CART}, {"a.py": CART.replace("3", "4")}, ["changed a.Cart.limit"]),
    "base class": ({"a.py": CART}, {"a.py": CART.replace("Cart", "Cart(list)")}, ["changed a.Cart"]),
    "one and true": ({"a.py": "ON = 1\n"}, {"a.py": "ON = True\n"}, ["changed a.ON"]),
    "import": ({"a.py": "import os\n"}, {"a.py": "import sys\n"}, ["changed a"]),
    "replaced": ({"a.py": PRICE}, {"a.py": "def other():\n    pass\n"}, ["added a.other", "removed a.price"]),
    "renamed": ({"a.py": PRICE}, {"a.py": PRICE.replace("price", "quote")}, ["renamed a.quote from a.price"]),
    "renamed and edited": (
        {"a.py": PRICE},
        {"a.py": PRICE.replace("price", "quote").replace("2", "3")},
        ["renamed a.quote from a.price"],
    ),
    "alias renamed": (
        {"a.py": "sleep = time.sleep\n"},
        {"a.py": "wait = time.sleep\n"},
        ["renamed a.wait from a.sleep"],
    ),
    "class renamed": ({"a.py": CART}, {"a.py": CART.replace("Cart", "Bag")}, ["renamed a.Bag from a.Cart"]),
    "moved": (
        {"a.py": KEPT + PRICE, "b.py": "x = 1\n"},
        {"a.py": KEPT, "b.py": "x = 1\n" + PRICE},
        ["moved b.price from a.price"],
    ),
    "file renamed": (
        {"src/p/a.py": PRICE},
        {"src/p/a.py": None, "src/p/b.py": PRICE},
        ["moved p.b.price from p.a.price", "renamed p.b from p.a"],
    ),
    "equal constants elsewhere": (
        {"a.py": KEPT + "A = 0\n", "b.py": "x = 1\n"},
        {"a.py": KEPT, "b.py": "x = 1\nB = 0\n"},
        ["added b.B", "removed a.A"],
    ),
    "stops parsing": ({"a.py": PRICE}, {"a.py": PRICE + "def (\n"}, ["changed a"]),
    "latin-1": (
        {"a.py": b"# coding: latin-1\nNAME = '\xe9'\n"},
        {"a.py": b"# coding: latin-1\nNAME = '\xe8'\n"},
        ["changed a.NAME"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_symbols(request, case):
    before, after, expected = CASES[case]
    if None in after.values():  # Only git follows a renamed file.
        symbols = request.getfixturevalue("repo").commit(before).write(after).change().symbols
    else:
        symbols = change_of(before, after).symbols
    origins = [f" from {s.old_name}" if s.old_name not in (None, s.name) else "" for s in symbols]
    assert sorted(f"{s.status} {s.name}{origin}" for s, origin in zip(symbols, origins, strict=True)) == expected


LINES = st.lists(st.sampled_from("abcdef"), max_size=12)


@pytest.fixture
def empty(repo):
    return repo.change().head


@settings(max_examples=25, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(before=LINES, after=LINES)
def test_a_mapped_line_has_the_same_text_and_order(empty, before, after):
    old, new = (empty.with_files({"a.py": "".join(f"{line}\n" for line in text).encode()}) for text in (before, after))
    lines = CodeChange(old, new, "").lines("a.py")
    kept = {new: old for new in range(1, len(after) + 1) if (old := lines.old_line(new))}
    assert all(after[new - 1] == before[old - 1] for new, old in kept.items())
    assert list(kept.values()) == sorted(set(kept.values()))
    assert kept or not set(before) & set(after)
