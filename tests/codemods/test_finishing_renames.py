import pytest
from support.rewriting import assert_becomes, project, rewritten

# Each key has the files that the user got to. The others are left for rlm.
HALF_DONE = {}
HALF_DONE["function", "shop/cart.py shop/__init__.py"] = """
    == shop/__init__.py
    -from .cart import total
    +from .cart import amount
    == shop/cart.py
    -def total(prices):
    +def amount(prices):
         return sum(prices)
    +def unrelated(): ...
    == shop/users.py
    -from shop import total, cart
    -print(total([]), cart.total, patch("shop.cart.total"), lambda total: total)
    +from shop import amount, cart
    +print(amount([]), cart.amount, patch("shop.cart.amount"), lambda total: total)
"""
HALF_DONE["class, method and parameter", "shop/pay.py"] = """
    == shop/pay.py
    -class Card:
    +class Visa:
         fee = 3
         def number(self):
             return self.fee, "4111", len(str(self.fee)), self.fee.real
    -    def charge(self, sum):
    +    def bill(self, sum):
             return sum + self.fee
    -def refund(card, sum):
    +def refund(card, cents):
         return card.number(), card.fee
     class Battery:
         def charge(self): ...
    == shop/till.py
    -from shop.pay import Battery, Card, refund
    -class Gold(Card):
    -    def charge(self, sum): ...
    -def run(card: Card, battery: Battery, unknown):
    -    card.charge(1), battery.charge(), refund(card, sum=1)
    +from shop.pay import Battery, Visa, refund
    +class Gold(Visa):
    +    def bill(self, sum): ...
    +def run(card: Visa, battery: Battery, unknown):
    +    card.bill(1), battery.charge(), refund(card, cents=1)
         unknown.charge  # ?
"""
HALF_DONE["module", "shop/cart.py shop/basket.py"] = """
    == shop/cart.py -> shop/basket.py
     def total(prices):
         return sum(prices)
    == shop/users.py
    -from . import cart
    -from .cart import total
    -print(cart.total)
    +from . import basket
    +from .basket import total
    +print(basket.total)
"""
HALF_DONE["package", "shop/a/__init__.py shop/a/cart.py shop/b/__init__.py shop/b/cart.py"] = """
    == shop/a/__init__.py -> shop/b/__init__.py
     VERSION = 1
    == shop/a/cart.py -> shop/b/cart.py
     def total(prices):
         return sum(prices)
    == shop/users.py
    -from .a.cart import total
    +from .b.cart import total
"""
HALF_DONE["move", "shop/cart.py shop/fees.py"] = """
    == shop/cart.py
     def total(prices):
         return sum(prices)
    -def fee(amount):
    -    return amount // 10
    == -> shop/fees.py
    +def fee(amount):
    +    return amount // 10
    == shop/users.py
    -from .cart import fee, total
    +from .cart import total
    +from .fees import fee
"""


@pytest.mark.parametrize(("kind", "edited"), HALF_DONE)
def test_the_files_that_the_user_missed_are_brought_along(repo, kind, edited):
    before, after = project(HALF_DONE[kind, edited])
    repo.commit(before).write({path: after.get(path) for path in edited.split()})
    assert_becomes(rewritten(repo), after)


@pytest.mark.parametrize(
    ("before", "begun", "finished"),
    [
        ("A = 5\nprint(A)\n", "B = 5\nprint(A)\n", "B = 5\nprint(B)\n"),
        ("def f(a):\n    return a + a\nf(a=1)\n", "def f(b):\n    return b + a\nf(a=1)\n", "def f(b):\n    return b + b\nf(b=1)\n"),
        ("def f(a):\n    return a\nf(a=1)\n", "def f(b):\n    a = int(b)\n    return a\nf(a=1)\n", "def f(b):\n    a = int(b)\n    return a\nf(b=1)\n"),
        ("A = 5\ndef f(B):\n    return A + B  # ?\nprint(A)\n", "B = 5\ndef f(B):\n    return A + B  # ?\nprint(A)\n", "B = 5\ndef f(B):\n    return A + B  # ?\nprint(B)\n"),
    ],
)  # fmt: skip
def test_a_rename_is_finished_within_its_own_file(repo, before, begun, finished):
    repo.commit({"cart.py": before}).write({"cart.py": begun})
    assert_becomes(rewritten(repo), {"cart.py": finished.encode()})


def test_code_that_was_cut_and_pasted_gets_its_imports(repo):
    fee, total = "def fee(amount):\n    return math.ceil(amount)\n", "def total():\n    return fee(1)\n"
    repo.commit({"cart.py": f"import math\n{fee}{total}"}).write({"cart.py": f"import math\n{total}", "fees.py": fee})
    after = {"cart.py": f"import math\n\nfrom fees import fee\n{total}", "fees.py": f"import math\n\n\n{fee}"}
    assert_becomes(rewritten(repo), {path: text.encode() for path, text in after.items()})


@pytest.mark.parametrize(
    "edit",
    [
        {"shop/cart.py": "def total(prices: list[int]) -> int:\n    return sum(prices) + 1\n"},
        {"shop/cart.py": "def amount(prices: list[int]) -> int:\n    return sum(prices)\ntotal = amount\n"},
        {"shop/cart.py": "def amount(prices: list[int]) -> int:\n    return sum(prices)\n", "tests/test_cart.py": None},
        {"shop/cart.py": "def amount(prices:\n"},
    ],
)
def test_there_is_nothing_to_finish(shop, edit):
    assert rewritten(shop.write(edit)) is None
