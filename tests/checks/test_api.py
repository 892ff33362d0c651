from support.sample import outcome

CART = """\
class Base: ...


class Basket(Base):
    def add(self, price): ...


def total(prices, discount=0, *extra):
    return sum(prices) - discount


def _helper(n): ...
"""
TOTAL = CART[CART.index("def total") : CART.index("def _helper")]
PACKAGE = {
    "shop/__init__.py": "from shop.cart import Basket\n",
    "shop/cart.py": CART,
    "tests/test_a.py": "def test(): ...\n",
}


# An edit to cart.py, other files to write, and the breaks that are reported.
BREAKS = [
    (TOTAL, "", {}, ["shop.cart.total is gone"]),
    ("def add", "def put", {}, ["shop.cart.Basket.add is gone"]),
    ("discount", "rebate", {}, ["shop.cart.total no longer takes discount"]),
    ("discount=0", "discount", {}, ["shop.cart.total now requires discount"]),
    ("discount=0", "discount=5", {}, ["shop.cart.total has discount=5 for discount=0"]),
    ("self, price", "self, price, tax", {}, ["shop.cart.Basket.add now requires tax"]),
    ("self, price", "self, *, price", {}, ["shop.cart.Basket.add takes price as keyword-only now"]),
    ("def total", "async def total", {}, ["shop.cart.total was a plain function and is now a coroutine function"]),
    ("Basket(Base)", "Basket", {}, ["shop.cart.Basket no longer derives from Base"]),
    ("", "", {"shop/__init__.py": ""}, ["shop.Basket is gone"]),
    ("", "", {"shop/__init__.py": "", "shop/cart.py": None}, ["shop.Basket is gone", "shop.cart is gone"]),
    (
        TOTAL,
        "def due(prices): ...\ntotal = due\n",
        {},
        ["shop.cart.due no longer takes discount", "shop.cart.due no longer takes extra"],
    ),
]
# Re-exports, aliases and private things.
NO_BREAKS = [
    (TOTAL, "from shop.sums import total\n", {"shop/sums.py": TOTAL}),
    (TOTAL, TOTAL.replace("total", "due") + "total = due\n", {}),
    (TOTAL, "def __getattr__(name):\n    if name == 'total':\n        return sum\n", {}),
    ("*extra", "*more, tax=0", {}),
    ("def total(prices, discount=0", "NONE = 0\ndef total(prices: list, discount=NONE", {}),
    ("def _helper(n): ...", "", {}),
    ("class Base: ...\n\n\nclass Basket(Base)", "class Root: ...\nBase = Root\nclass Basket(Root)", {}),
    ("class Basket(Base)", "class Middle(Base): ...\nclass Basket(Middle)", {}),
    ("    def add(self, price): ...", "    def put(self, price): ...\n    add = put", {}),
    ("", "", {"tests/test_a.py": ""}),
]


def test_each_break_is_named_and_nothing_else_is(repo):
    """Each case has a package of its own, so that one run serves them all."""
    cases = {f"shop{n}": case for n, case in enumerate([*BREAKS, *((*case, []) for case in NO_BREAKS)])}
    before, after = {}, {}
    for package, (old, new, files, _) in cases.items():
        assert old in CART
        for side, texts in ((before, PACKAGE), (after, {"shop/cart.py": CART.replace(old, new)} | files)):
            for path, text in texts.items():
                side[path.replace("shop", package)] = text and text.replace("shop", package)
    said = [finding.message for finding in repo.commit(before).write(after).verify(["api"]).findings]
    assert sorted(said) == sorted(line.replace("shop", package) for package, case in cases.items() for line in case[-1])


def test_a_break_is_a_note_or_in_a_refactor_a_warning(repo):
    repo.commit(PACKAGE).edit("shop/cart.py", "discount", "rebate")
    assert [repo.verify(["api"], refactor=flag).findings[0].severity for flag in (False, True)] == ["note", "warning"]
    assert outcome(repo.verify(["api"], refactor=True, strict=True)) == ["failed", "api-break shop/cart.py:8"]


def test_the_project_is_never_imported(repo, tmp_path):
    repo.commit({**PACKAGE, "shop/__init__.py": f"open({str(tmp_path / 'ran')!r}, 'w')\n"}).edit(
        "shop/cart.py", TOTAL, ""
    )
    assert (len(repo.verify(["api"]).findings), (tmp_path / "ran").exists()) == (1, False)
