import pytest
from support.rewriting import assert_becomes, contents, project, rewritten

from rlm_cli.codemods import overrides
from rlm_cli.errors import RlmError

RENAMES = {}
RENAMES["rename shop.cart.total to amount"] = '''
    == shop/__init__.py
    -from .cart import total
    -from .cart import total as total
    -__all__ = ["total"]
    +from .cart import amount
    +from .cart import amount as amount
    +__all__ = ["amount"]
    == shop/cart.py
    -def total(prices):
    -    """Unlike the total, :func:`total` is code.
    +def amount(prices):
    +    """Unlike the total, :func:`amount` is code.

    -    >>> total(
    -    ...     [total([])])
    +    >>> amount(
    +    ...     [amount([])])
         0
         """
    -    return prices[0] + total(prices[1:]) if prices else 0  # See shop.cart.total.
    +    return prices[0] + amount(prices[1:]) if prices else 0  # See shop.cart.amount.
     def shadowing(total):
         return dict(total=total), [total for total in total]
     class Order:
    -    total = total
    +    total = amount
         twice = total
    -    def show(self, é="é", first=total, last=lambda: total):
    +    def show(self, é="é", first=total, last=lambda: amount):
             return self.total, f"""sum
    -          {total([1])!r:>{total([2])}} {total([1]) = } {total=:s}"""
    +          {amount([1])!r:>{amount([2])}} total([1]) = {amount([1]) !r} total={amount:s}"""
    == shop/cart.pyi
    -def total(prices: list[int]) -> int: ...
    +def amount(prices: list[int]) -> int: ...
    == shop/users.py
     import shop.cart
    -from . import cart as c, total as t
    +from . import cart as c, amount as t
     from shop.cart import *
    -print(shop.cart.total, shop.total, c.total, t, total, getattr(c, "total"))
    +print(shop.cart.amount, shop.amount, c.amount, t, amount, getattr(c, "amount"))
     KEY = "total"  # ?
     def late():
    -    from shop import total
    -    return total
    +    from shop import amount
    +    return amount
    == shop/fallback.py
     try:
    -    from shop.cart import total
    +    from shop.cart import amount as total
     except ImportError:
         total = None
    == shop/other.py
     def total(): ...
    == tests/test_cart.py
     from unittest import mock
     from shop import cart, other
    -@mock.patch("shop.users.total")
    -@mock.patch.object(cart, "total")
    +@mock.patch("shop.users.amount")
    +@mock.patch.object(cart, "amount")
     @mock.patch.object(other, "total")
     @mock.patch("shop.other.total")
     def test(monkeypatch):
    -    monkeypatch.setattr("shop.cart.total", None)
    +    monkeypatch.setattr("shop.cart.amount", None)
    == pyproject.toml
     [project.scripts]
    -total = "shop.cart:total"
    +total = "shop.cart:amount"
    == docs/cart.rst
     .. currentmodule:: shop.cart
    -.. autofunction:: total
    -The total is :func:`~shop.total`, not :func:`shop.other.total`.
    +.. autofunction:: amount
    +The total is :func:`~shop.amount`, not :func:`shop.other.total`.

    ->>> from shop.cart import total
    ->>> total([])
    +>>> from shop.cart import amount
    +>>> amount([])
     0
    == README.md
     ```python
    -from shop import total
    -print(total([]))
    +from shop import amount
    +print(amount([]))
     ```
    == docs/usage.rst
     Like this::

         import importlib

    -    importlib.import_module("shop.cart").total([])
    +    importlib.import_module("shop.cart").amount([])
    == CHANGES.rst
     Added shop.cart.total.
'''
RENAMES["rename Item to Article"] = '''
    == shop/items.py
    -class Item:
    +class Article:
         """
    -    >>> Item()
    -    Item()
    +    >>> Article()
    +    Article()
         """
         def __repr__(self): return f"{type(self).__name__}()"
    -    def copy(self) -> "Item": ...
    +    def copy(self) -> "Article": ...
    == shop/printer.py
     class Printer:
         def visit(self, node): return getattr(self, "visit_" + type(node).__name__)()
    -    def visit_Item(self): ...
    +    def visit_Article(self): ...
         def make_Item(self): ...
    == shop/cart.py
     import typing as t
     if t.TYPE_CHECKING:
    -    from .items import Item
    -T = t.TypeVar("T", bound="Item")
    -Items = t.List["Item"]
    -LAST = None  # type: Item
    -def first(items: "dict[str, list[Item]]"):
    -    return t.cast("Item", items)
    +    from .items import Article
    +T = t.TypeVar("T", bound="Article")
    +Items = t.List["Article"]
    +LAST = None  # type: Article
    +def first(items: "dict[str, list[Article]]"):
    +    return t.cast("Article", items)
     def kind(a: t.Literal["Item"], b: t.Annotated[int, "Item"]): ...  # ?
'''
RENAMES["rename LIMIT to MOST"] = """
    == shop/cart.py
    -LIMIT: int = 3
    +MOST: int = 3
     def grow():
    -    global LIMIT
    -    LIMIT += 1
    +    global MOST
    +    MOST += 1
     def local():
         LIMIT = 1
         return lambda: LIMIT
"""
RENAMES["rename start to begin"] = """
    == a/setup.py
    == a/tool.py
    -def start(): ...  # ?
    +def begin(): ...  # ?
    == b/setup.py
    == b/tool.py
     def stop(): ...
"""
RENAMES["rename Card.charge to bill"] = '''
    == shop/pay.py
     class Method:
    -    def charge(self): ...
    +    def bill(self): ...
     class Card(Method):
         """
         >>> card = Card()
    -    >>> card.charge()
    +    >>> card.bill()
         """
    -    def charge(self):
    -        return super().charge()
    -    again = charge
    +    def bill(self):
    +        return super().bill()
    +    again = bill
     class Battery:
         volts = 5
         def charge(self):
             return self.charge
     def wallet() -> list[Card]: ...
    == shop/till.py
     from unittest import mock
     from shop.pay import Battery, Card, Method, wallet
     def run(method: Method, battery: Battery, either: Card | Battery, anything):
    -    print("🛒", method.charge(), battery.charge(), f"{wallet()[0].charge()}")
    +    print("🛒", method.bill(), battery.charge(), f"{wallet()[0].bill()}")
         either.charge()  # ?
         anything.charge()  # ?
         getattr(anything, "charge")  # ?
    -    mock.patch.object(Card, "charge"), mock.patch("shop.pay.Card.charge"), mock.patch.object(Battery, "charge")
    +    mock.patch.object(Card, "bill"), mock.patch("shop.pay.Card.bill"), mock.patch.object(Battery, "charge")
         class Fake(Method):
    -        def charge(self): ...
    +        def bill(self): ...
     def untyped(one, other):
    -    return one.again, one.charge(), other.volts, other.charge()
    +    return one.again, one.bill(), other.volts, other.charge()
'''
RENAMES["rename Cart.describe to summary"] = """
    == shop/cart.py
     class Cart:
    -    def describe(self, width, *, short=False): ...
    +    def summary(self, width, *, short=False): ...
     class Item:
         def describe(self, width=80): ...
     def show(a, b, c):
    -    a.describe(40, short=True), b.describe()
    +    a.summary(40, short=True), b.describe()
         c.describe(40)  # ?
"""
RENAMES["rename Cart.recount to refresh"] = """
    == shop/cart.py
     class Cart:
    -    def recount(self): ...  # ?
    +    def refresh(self): ...  # ?
     def logging(base=Cart):
         class Logging(base):
    -        def recount(self):
    -            super().recount()
    +        def refresh(self):
    +            super().refresh()
"""
RENAMES["rename Cart.items to lines"] = """
    == shop/cart.py
     class Cart:
         @property
    -    def items(self): ...  # ?
    -    @items.setter
    -    def items(self, value): ...
    +    def lines(self): ...  # ?
    +    @lines.setter
    +    def lines(self, value): ...
     def show(cart: Cart, prices: dict, unknown):
    -    cart.items = prices.items()
    +    cart.lines = prices.items()
         return unknown.items  # ?
"""
RENAMES["rename Line.qty to quantity"] = """
    == shop/cart.py
     from dataclasses import dataclass
     @dataclass
     class Line:
    -    qty: int
    -print(Line(qty=1).qty, dict(qty=1))
    +    quantity: int
    +print(Line(quantity=1).quantity, dict(qty=1))
"""
RENAMES["rename parameter tax of shop.cart.total to rate"] = '''
    == shop/cart.py
     import functools
    -def total(prices, tax=0):
    +def total(prices, rate=0):
         """The tax is added.

    -    :param tax: a fraction
    +    :param rate: a fraction
         """
    -    return other(tax=tax), lambda tax: tax, f"{tax=}"
    +    return other(tax=rate), lambda tax: tax, f"tax={rate!r}"
     def other(tax): ...
     def wrapper(**options):
         return total([], **options)
     def use(tax, options):
    -    total([], tax=tax), wrapper(tax=1), functools.partial(total, tax=1), total([], **{"tax": 1})
    +    total([], rate=tax), wrapper(rate=1), functools.partial(total, rate=1), total([], **{"rate": 1})
         total([], **options)  # ?
'''
RENAMES["rename parameter size of Box to volume"] = """
    == shop/boxes.py
     class Box:
    -    def __init__(self, size):
    -        self.size = size
    +    def __init__(self, volume):
    +        self.size = volume
         @classmethod
         def small(cls):
    -        return cls(size=1)
    +        return cls(volume=1)
     class Plain(Box): ...
     class Crate(Box):
         def __init__(self, size):
    -        super().__init__(size=size)
    -print(Box(size=1), Plain(size=1), Crate(size=1))
    +        super().__init__(volume=size)
    +print(Box(volume=1), Plain(volume=1), Crate(size=1))
"""
RENAMES["rename parameter sum of Method.charge to cents"] = """
    == shop/pay.py
     class Method:
    -    def charge(self, sum): ...
    +    def charge(self, cents): ...
     class Card(Method):
    -    def charge(self, sum):
    -        return super().charge(sum=sum)
    +    def charge(self, cents):
    +        return super().charge(cents=cents)
     class Battery:
         def charge(self, sum): ...
     def run(card: Card, battery: Battery):
         held = card.charge
    -    return card.charge(sum=1), held(sum=1), battery.charge(sum=1)
    +    return card.charge(cents=1), held(cents=1), battery.charge(sum=1)
"""
RENAMES["rename Point.x to left"] = """
    == shop/points.py
     class Point:
    -    __match_args__ = ("x",)
    -    x: int
    +    __match_args__ = ("left",)
    +    left: int
     class Size:
         x = 1
    == tests/conftest.py
     from shop.points import Point
     @fixture
     def point():
         yield Point()
    == tests/test_points.py
     from shop.points import Point
     def test(point):
    -    assert point.x == type(point).x == point.__class__.x
    +    assert point.left == type(point).left == point.__class__.left
         replace(point, x=1)  # ?
         match point:
    -        case Point(x=1): ...
    +        case Point(left=1): ...
"""
RENAMES["rename shop.T to Item"] = """
    == shop/__init__.py
    -from .kinds import T
    +from .kinds import Item
    == shop/kinds.py
    -T = TypeVar("T")
    +Item = TypeVar("Item")
"""
RENAMES["rename shop.cart to basket"] = """
    == shop/__init__.py
    -from .cart import total
    -__all__ = ["cart", "total"]
    +from .basket import total
    +__all__ = ["basket", "total"]
    == shop/cart.py -> shop/basket.py
     def total(): ...
    == shop/users.py
    -import shop.cart, shop.cart as c
    -from . import cart
    -from shop.cart import total
    -print(shop.cart.total, cart.total, c.total, "shop.cart.total", importlib.import_module("shop.cart"))
    +import shop.basket, shop.basket as c
    +from . import basket
    +from shop.basket import total
    +print(shop.basket.total, basket.total, c.total, "shop.basket.total", importlib.import_module("shop.basket"))
     def local(cart):
         return cart.total, "shop.cart.json"  # ?
"""
RENAMES["rename the package shop to store"] = """
    == shop/__init__.py -> store/__init__.py
    == shop/data.json -> store/data.json
     {}
    == shop/cart.py -> store/cart.py
     from . import tax
    -from shop.tax import RATE
    +from store.tax import RATE
    == shop/tax.py -> store/tax.py
     RATE = 1
    == run.py
    -import shop.tax
    -print(shop.tax.RATE)
    +import store.tax
    +print(store.tax.RATE)
    == setup.cfg
     [options.entry_points]
    -console_scripts = shop = shop.tax:RATE
    +console_scripts = shop = store.tax:RATE
"""
RENAMES["rename module shop.parse to parsing"] = """
    == shop/__init__.py
    -from .parse import parse
    +from .parsing import parse
    == shop/parse.py -> shop/parsing.py
     def parse(): ...
    == run.py
     from shop import parse
     parse()
"""
RENAMES["rename tests/helpers.py to support"] = """
    == tests/helpers.py -> tests/support.py
     def make(): ...
    == tests/test_cart.py
    -import helpers
    -from helpers import make
    -helpers.make()
    +import support
    +from support import make
    +support.make()
"""

CROWDED = {
    "shop/__init__.py": "from os import getcwd\n",
    "shop/cart.py": """
        import textwrap
        def total(prices, tax):
            count = len(prices)
            return count * tax * RATE
        def fee(amount):
            return total([amount], 1)
        RATE = 2
        class Cart(dict):
            def __len__(self): ...
            def get(self): ...
            def add(self):
                self.size = 1
        class Big(Cart):
            def empty(self): ...
        class Wrapper(textwrap.TextWrapper):
            def _wrap_chunks(self, chunks): ...
    """,
    "shop/tax.py": "def fee(): ...\n",
    "shop/starred.py": "from shop.cart import *\nmine = RATE\n",
}


@pytest.mark.parametrize("request_text", RENAMES)
def test_a_rename_follows_what_means_the_target_and_nothing_else(repo, request_text):
    before, after = project(RENAMES[request_text])
    if "store/__init__.py" in after:
        del after["shop/__init__.py"]
    assert_becomes(rewritten(repo.commit(before), request_text), after)


@pytest.mark.parametrize(
    ("request_text", "message"),
    [
        ("rename totl to amount", "Did you mean shop.cart.total?"),
        ("rename fee to charge", "could be shop.cart.fee (function), shop.tax.fee (function)"),
        ("rename total to fee", "fee is taken (shop/cart.py:5)"),
        ("rename total to textwrap", "textwrap is taken"),
        ("rename total to total", "has that name already"),
        ("rename total to class", "keyword"),
        ("rename total to 2nd", "not a Python identifier"),
        ("rename total to amount", "shadowed by a local of that name where total is used (shop/cart.py:6)"),
        ("rename total to len", "would hide the builtin len"),
        ("rename total to mine", "mine is in use where `import *` brings it"),
        ("rename RATE to _RATE", "`import *` would not take _RATE"),
        ("rename add to size", "size is taken in Cart"),
        ("rename add to empty", "empty is taken in Big"),
        ("rename add to update", "update is taken in the base class dict"),
        ("rename Cart.get to fetch", "overrides a member of dict"),
        ("rename _wrap_chunks to _wrap", "overrides a member of textwrap.TextWrapper"),
        ("rename __len__ to length", "Python itself calls __len__"),
        ("rename parameter tax of total to count", "count is taken"),
        ("rename parameter tax of total to RATE", "would hide another RATE"),
        ("rename parameter vat of total to rate", "It has: prices, tax."),
        ("rename shop.cart to tax", "shop.tax is taken"),
        ("rename shop.cart to getcwd", "shop imports something of that name (shop/__init__.py:1)"),
        ("rename parameter a of RATE to b", "has no parameters of its own"),
        ("rename parameter tax of total to tax", "has that name already"),
        ("rename shop to json", "taken by the standard library"),
    ],
)
def test_an_unsafe_rename_is_refused_with_the_reason(refusal, request_text, message):
    assert message in refusal(CROWDED, request_text)


def test_a_member_that_nothing_else_has_is_followed_without_the_type_checker(repo, monkeypatch):
    monkeypatch.setattr(overrides, "default_checker", lambda run: pytest.fail("the type checker was asked"))
    repo.commit({"cart.py": "class Cart:\n    def grand_total(self): ...\ndef show(cart):\n    cart.grand_total()\n"})
    done = rewritten(repo, "rename grand_total to due")
    assert contents(done.result) == {
        "cart.py": b"class Cart:\n    def due(self): ...\ndef show(cart):\n    cart.due()\n"
    }
    assert [condition.constraint.id for condition in done.preconditions] == ["target-is-unique", "new-name-is-free"]


def test_encodings_line_endings_and_modes_survive(repo):
    files = {
        "cart.py": b"# coding: latin-1\r\nA = '\xe9'; total = 1\r\nimport cart\r\n",
        "marked.py": b"\xef\xbb\xbffrom cart import total\rx = f'{total}'\r\n\x0cy = total",
    }
    repo.write(files)
    (repo.path / "cart.py").chmod(0o755)
    renamed = rewritten(repo.commit(), "rename total to due").result
    assert contents(renamed) == {path: text.replace(b"total", b"due") for path, text in files.items()}
    moved = rewritten(repo, "rename cart to basket").result
    assert moved.read("basket.py") == files["cart.py"].replace(b"cart", b"basket")
    assert renamed.entries["cart.py"].mode == moved.entries["basket.py"].mode == "100755"


def test_a_file_that_does_not_parse_is_listed_and_the_rest_is_renamed(repo):
    repo.commit({"cart.py": "def total(): ...\ntotal()\n", "old.py": "import cart\nprint cart.total(\n"})
    done = rewritten(repo, "rename total to due")
    assert done.result.read("cart.py") == b"def due(): ...\ndue()\n"
    assert [(item.place.path, item.place.line, item.reason) for item in done.undecided] == [
        ("old.py", 2, "this file does not parse")
    ]


def test_a_name_that_a_files_encoding_cannot_spell_is_refused(repo):
    repo.commit({"cart.py": b"# coding: latin-1\ntotal = 1\n"})
    with pytest.raises(RlmError, match="iso-8859-1, which cannot spell 'Σ'"):
        rewritten(repo, "rename total to Σ")
