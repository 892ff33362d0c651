import pytest
from support.rewriting import assert_becomes, project, rewritten

MOVES = {}
MOVES["move shop.cart.fee to shop.fees"] = '''
    == shop/cart.py
     """The cart."""

     from __future__ import annotations

    -import math
    -from decimal import Decimal, getcontext
    +from decimal import getcontext
     from typing import TYPE_CHECKING

    -from .tax import RATE
    -
    +from .fees import fee
    +
     if TYPE_CHECKING:
         from .users import User


    -# Rounded up.
    -def fee(amount: Decimal, user: User):
    -    return math.ceil(amount * RATE)
    -
    -
     def total(user: User):
         return fee(getcontext().prec, user)
    == -> shop/fees.py
    +from __future__ import annotations
    +
    +import math
    +from decimal import Decimal
    +from typing import TYPE_CHECKING
    +
    +from .tax import RATE
    +
    +if TYPE_CHECKING:
    +    from .users import User
    +
    +
    +# Rounded up.
    +def fee(amount: Decimal, user: User):
    +    return math.ceil(amount * RATE)
    == shop/tax.py
     RATE = 2
    == shop/users.py
     from .cart import (
         total,  # The sum.
    -    fee as charge,
     )
    +from .fees import fee as charge
     class User: ...
    == tests/test_cart.py
     import shop.cart
    -from shop import cart
    -print(cart.fee, shop.cart.fee, shop.cart.total, patch("shop.cart.math.ceil"))
    +import shop.fees
    +from shop import fees
    +print(fees.fee, shop.fees.fee, shop.cart.total, patch("shop.fees.math.ceil"))
    == README.md
    -Use `shop.cart.fee`.
    +Use `shop.fees.fee`.
'''
MOVES["move fee to tax"] = """
    == shop/__init__.py
     from .cart import *
    +from .tax import fee
    == shop/cart.py
    -import math
    -
    -
    -def fee():
    -    return math.pi
    == shop/tax.py
     import math
    -from shop.cart import fee


    +def fee():
    +    return math.pi
    +
    +
     LEAST = fee()
"""
MOVES["move shop.cart.discount to shop.offers.weekly"] = '''
    == shop/cart.py
    +from shop.offers.weekly import discount
    +
    +
     def rounded(amount):
         return round(amount)


    -def discount(amount):
    -    """A tenth."""
    -    return rounded(amount / 10)
    -
    -
     LEAST = discount(10)
    == -> shop/offers/__init__.py
    == -> shop/offers/weekly.py
    +def discount(amount):
    +    """A tenth."""
    +    from shop.cart import rounded
    +
    +    return rounded(amount / 10)
'''
MOVES["move Gift to shop.gifts"] = """
    == shop/cart.py
    -__all__ = ["Item", "Gift"]
    +__all__ = ["Item"]


     class Item:
         def wrapped(self):
    +        from shop.gifts import Gift
    +
             return Gift()
    -
    -
    -class Gift(Item): ...
    == -> shop/gifts.py
    +from shop.cart import Item
    +
    +
    +class Gift(Item): ...
"""
MOVES["move zero to shop.views"] = """
    == shop/cart.py
    -def zero(): ...
    == shop/users.py
     import os
    -from shop.cart import zero as nothing
     def balance():
    +    from shop.views import zero as nothing
    +
         return nothing()
    == shop/views.py
     import shop.users
    +
    +
    +def zero(): ...
"""
MOVES["move checkout to shop.pages"] = """
    == shop/web.py
     def route(view): ...
    == shop/cart.py
    -from shop import pages
    -from shop.web import route
    -
    -
    -@route
    -def checkout():  # ?
    -    return pages.TITLE
    +from shop.pages import checkout
    == shop/pages.py
    +from shop.web import route
    +
    +
     TITLE = "Shop"
    +
    +
    +@route
    +def checkout():  # ?
    +    return TITLE
"""
MOVES["move first to shop.firsts"] = '''
    == shop/cart.py
    -def first():
    -    """
    -    >>> second()
    -    """
    +from shop.firsts import first
    +
    +
     def second():
         return first()
    == -> shop/firsts.py
    +def first():
    +    """
    +    >>> from shop.cart import second
    +    >>> second()
    +    """
'''
MOVES["move shop.cart to sales.basket"] = """
    == -> sales/__init__.py
    == shop/cart.py -> sales/basket.py
    -from . import VERSION
    +from shop import VERSION
    == run.py
    -import shop.cart
    -print(shop.cart, shop.VERSION)
    +import shop, sales.basket
    +print(sales.basket, shop.VERSION)
"""
MOVES["move shop.cart to shop.sales"] = """
    == shop/sales/__init__.py
    == shop/tax.py
     RATE = 1
    == shop/cart.py -> shop/sales/cart.py
    -from . import tax
    -from .tax import RATE
    +from .. import tax
    +from ..tax import RATE
     def total(): ...
    == run.py
    -import shop
    -print(shop.cart.total)
    +import shop.sales.cart
    +print(shop.sales.cart.total)
    == shop/users.py
    -import shop.cart
    -from . import cart, tax
    -from .cart import total
    -print(shop.cart.total, cart.total, "shop.cart.total")
    +import shop.sales.cart
    +from . import tax
    +from .sales import cart
    +from .sales.cart import total
    +print(shop.sales.cart.total, cart.total, "shop.sales.cart.total")
"""
MOVES["move fee to shop.sales.fees.fee"] = """
    == shop/sales/__init__.py
    == shop/sales/fees.py
    +import math
    +
    +
    +def fee():
    +    from ..tax import RATE
    +    return math.ceil(RATE)
    == shop/tax.py
     RATE = 1
    == shop/cart.py
     import math
     LEAST = math.pi
    -def fee():
    -    from .tax import RATE
    -    return math.ceil(RATE)
    == starred.py
     from shop.cart import *
    +from shop.sales.fees import fee
     fee()
    == tests/test_cart.py
    -from shop import cart
    -patch.object(cart, "fee")
    +from shop.sales import fees
    +patch.object(fees, "fee")
     patch("shop.cart.math")  # ?
"""
MOVES["rename shop.cart.fee to shop.tax.fee"] = """
    == shop/cart.py
     from typing import overload
    -@overload
    -def fee(n: int): ...
    -def fee(n): ...
     overload
    == shop/tax.py
    -from shop import cart
    -def due(): return cart.fee(1)
    +from typing import overload
    +
    +@overload
    +def fee(n: int): ...
    +def fee(n): ...
    +
    +
    +def due(): return fee(1)
"""

TANGLED = {
    "shop/__init__.py": "",
    "shop/cart.py": """
        import logging
        from decimal import Decimal
        class Item:
            def price(self): ...
        class Gift(Item): ...
        SAMPLE = Gift()
        def log(): return logging.getLogger(__name__)
        def count():
            global calls
            calls += 1
        def zero(): return Decimal()
        def fee(): ...
        if logging:
            def maybe(): ...
    """,
    "shop/tax.py": "class Decimal: ...\ndef fee(): ...\n",
    "shop/users.py": "from shop.cart import zero\nNONE = zero()\n",
    "shop/views.py": "import shop.users\n",
    "shop/broken.py": "def (",
    "shop/typed.py": "",
    "shop/typed.pyi": "",
    "shop/aliased.py": "from shop.cart import zero as nothing\n",
}

MOVES["move shop.cart.fee, tax to shop.rates, keeping them importable from the old module"] = """
    == shop/cart.py
    -def fee():
    -    return 1
    -
    -
    -def tax():
    -    return 2
    +from shop.rates import fee, tax
    == -> shop/rates.py
     def fee():
         return 1


     def tax():
         return 2
    == use.py
    -from shop.cart import fee, tax
    +from shop.rates import fee, tax
"""
MOVES["move shop.cart.fee to shop.rates"] = """
    == shop/cart.py
    -def fee():
    -    return 1
    +from shop.rates import fee


     def total():
         return fee()
    == shop/rates.py
    -__all__ = ["RATE"]
    +__all__ = ["RATE", "fee"]
     RATE = 1
    +
    +
    +def fee():
    +    return 1
"""
MOVES["move shop.cart to shop.sales.basket"] = """
    == shop/cart.py -> shop/sales/basket.py
     RATE = 1 # ?
    == -> shop/sales/__init__.py
    == docs/shop.cart.rst -> docs/shop.sales.basket.rst
    -shop.cart
    -=========
    +shop.sales.basket
    +=================

    -.. automodule:: shop.cart
    +.. automodule:: shop.sales.basket
    == docs/index.rst
     .. toctree::

    -    shop.cart
    +    shop.sales.basket
    == CODEOWNERS
    -shop/cart.py @sales
    +shop/sales/basket.py @sales
     old/shop/cart.py @nobody # ?
    == CHANGELOG
     Added shop/cart.py
"""


@pytest.mark.parametrize("request_text", MOVES)
def test_a_move_takes_along_what_it_needs_and_repoints_its_users(repo, request_text):
    before, after = project(MOVES[request_text])
    assert_becomes(rewritten(repo.commit(before), request_text), after)


@pytest.mark.parametrize(
    ("request_text", "message"),
    [
        ("move Gift to shop.gifts", "import cycle, shop.gifts -> shop.cart -> shop.gifts"),
        ("move zero to shop.views", "import cycle, shop.users -> shop.views -> shop.users"),
        ("move cart.fee to shop.tax", "fee is taken in shop.tax"),
        ("move zero to shop.tax", "Decimal means something else in shop.tax"),
        ("move zero to shop.cart", "is in shop.cart already"),
        ("move zero to shop.tax.rates", "shop.tax is a module"),
        ("move log to shop.logs", "uses __name__"),
        ("move count to shop.counts", "which `global` reassigns"),
        ("move maybe to shop.tax", "bound conditionally"),
        ("move Item.price to shop.tax", "member of a class"),
        ("move zero to shop.broken", "shop/broken.py does not parse"),
        ("move zero to shop.typed", "A stub file describes"),
        ("move zero to shop.aliased", "shop.aliased imports zero as nothing"),
        ("rename zero to shop.tax.nothing", "both another place and another name"),
        ("move shop to shop.inner", "into itself"),
    ],
)
def test_an_unsafe_move_is_refused_with_the_reason(refusal, request_text, message):
    assert message in refusal(TANGLED, request_text)


@pytest.mark.parametrize(
    ("destination", "message"),
    [
        ("shop.warnings", "shop.warnings is taken: shop imports something of that name (shop/__init__.py:1)"),
        ("shop.warnings.own", "shop.warnings is taken"),
    ],
)
def test_a_new_module_may_not_hide_another_name(refusal, destination, message):
    files = {"shop/__init__.py": "import warnings\n", "shop/errors.py": "class Late(Warning): ...\n"}
    assert message in refusal(files, f"move shop.errors.Late to {destination}")


def test_moved_code_takes_the_line_endings_of_its_new_file(repo):
    repo.commit({"a.py": b"import os\n\n\ndef f():\n    return os.sep\n", "b.py": b"X = 1\r\n"})
    moved = rewritten(repo, "move f to b").result
    assert moved.read("b.py") == b"import os\r\n\r\n\r\nX = 1\r\n\r\n\r\ndef f():\r\n    return os.sep\r\n"


def test_an_import_joins_one_from_the_same_module_and_stays_for_those_who_take_it_through_an_alias(repo):
    before, after = project("""
        == shop/cart.py
         from math import pi
        -def area(): return pi  # ?
        == shop/shapes.py
        -from math import e
        +from math import e, pi
        +
        +
        +def area(): return pi  # ?
        == run.py
         import shop.cart as c
         c.pi
    """)
    assert_becomes(rewritten(repo.commit(before), "move area to shop.shapes"), after)
