import pytest
from support.snapshots import change_of

from rlm_cli.analysis.mentions import everywhere
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.receivers import receiver_of
from rlm_cli.analysis.references import readers_of

CART = """
class Cart:
    spare: "Cart"
    def __init__(self):
        self.rows = []
        self.parent: Cart | None = None
    @property
    def copy(self) -> "Cart": ...
    def emptied(self) -> "Cart": ...
    def do_pay(self): ...
def fee_card(): ...
SHARED = Cart()
"""
# A function's body, and whether it may read `fee_card` and `Cart.do_pay`.
READS = {
    "return cart.fee_card()": (True, False),
    "from cart import fee_card as fee; fee()": (True, False),
    "return x.do_pay()": (False, True),
    "return getattr(x, 'do_' + y)": (False, True),
    "return getattr (x, f'fee_{y}')": (True, False),
    "return getattr(x, 'do_%s' % y)": (False, True),
    "name = 'do_{}'.format(y); getattr(x, name)": (False, True),
    "return getattr(cart, y)": (True, False),
    "return vars(cart)[y]": (True, False),
    "return dir(cart.Cart())": (False, True),
    "return getattr(x, y)": (False, False),
    "return getattr(cart, f'{x}_{y}')": (True, False),
    "return getattr(x, f'{y}_{y}'), cart.SHARED": (False, False),
    "return getattr(x, f'{y}_{y}'), cart": (True, False),
    "return getattr(x, 'undo_' + y)": (False, False),
}
# The parameters and body of a function that reads `wanted`, and the classes that it may read it from.
RECEIVERS = {
    "(x: Cart): x.wanted": {"Cart"},
    "(x: 'Optional[Cart]'): x.wanted": {"Cart"},
    "(x: Cart | str): x.wanted": {"Cart", "str"},
    "(x: Cart): x.rows.wanted": {"list"},
    "(x: Cart): x.parent.spare.copy.wanted": {"Cart"},
    "(x: Cart): x.emptied().wanted": {"Cart"},
    "(): SHARED.wanted": {"Cart"},
    "(y): x = Cart() if y else 'a'; x.wanted": {"Cart", "str"},
    "(y):\n    with open(y) as x: x.wanted": {"open"},
    "(y):\n    with Cart() as x: x.wanted": None,
    "(y): x = Cart(); x = y; x.wanted": None,
    "(x): x.wanted": None,
    "(*x: Cart): x.wanted": None,
    "(x: Iterable): x.wanted": None,
}


@pytest.mark.parametrize("body", READS)
def test_readers(body):
    program = Program.after(change_of({"cart.py": CART, "m.py": f"import cart\ndef f(x, y): {body}"}))
    readers = (readers_of(program, program.symbols("cart.py")[name]) for name in ("fee_card", "Cart.do_pay"))
    assert tuple(map(bool, readers)) == READS[body]


FIND = "def find(home, name): return getattr(home, name)\n"
# Code in which the module `cart` travels as a value, and whether it may end up searched for any name.
JOURNEYS = {
    FIND + "def ask(name, where): return find(where, name)\ndef f(y): return ask(y, cart)": True,
    FIND + "def ask(name, **rest): return find(name=name, **rest)\ndef f(y): return ask(y, home=cart)": True,
    FIND + "def ask(name, where=cart): return find(where, name)": True,
    FIND + "def home(): return cart\ndef f(y): return find(home(), y)": True,
    FIND + "def f(y): return find(importlib.import_module('cart'), y)": True,
    "def f(y):\n    home = cart\n    return getattr(home, y)": True,
    "class M:\n def at(self, x, y): getattr(x, y)\n def f(self, y): self.at(cart, y)\nclass N:\n def at(self): ...": True,
    "class M:\n def add(self, x, y): getattr(x, y)\ndef f(x: M, y): x.add(cart, y)": True,
    "class M:\n def __init__(self, x): setattr(self, 'x', x)\n def f(self, y): getattr(self.x, y)\nM(cart)": True,
    "HOME = cart\ndef f(y): return getattr(HOME, y)": True,
    "def find(home, name): return attrgetter(name)(home)\ndef f(y): return find(cart, y)": True,
    "HOMES = {'a': cart}\ndef f(x, y): return getattr(HOMES.get(x), y)": True,
    "HOMES = []\nHOMES.append(cart)\ndef f(y): return [vars(home)[y] for home in sorted(HOMES)]": True,
    "class M:\n    def __init__(self, home): self._home = home\n    def f(self, y): getattr(self._home, y)\nM(cart)": True,
    "@dataclass\nclass M:\n    home: object\n    def f(self, y): getattr(self.home, y)\nM(cart)": True,
    "class M:\n    def find(self, home, name): getattr(home, name)\ndef f(x, y): x.find(cart, y)": True,
    FIND + "def ask(where, other, name): return where.SHARED, find(other, name)\ndef f(x, y): ask(cart, x, y)": False,
    FIND + "def name_of(where): return where.__name__\ndef f(y): return find(name_of(cart), y)": False,
    FIND + "def ask(where): return getattr(where, 'SHARED')\ndef f(y): return find(ask(cart), y)": False,
}


@pytest.mark.parametrize("code", JOURNEYS)
def test_a_module_is_followed_to_whatever_searches_it(code):
    program = Program.after(change_of({"cart.py": CART, "m.py": f"import cart, importlib\n{code}"}))
    assert bool(readers_of(program, program.symbols("cart.py")["fee_card"])) is JOURNEYS[code]


@pytest.mark.parametrize("alias", [" as ", "  as  ", " \\\n as ", " # why\n as "])
def test_a_mention_is_found_under_an_alias(alias):
    program = Program.after(change_of({"m.py": f"from cart import (fee{alias}charge)\ncharge()"}))
    assert [mention.word for mention in everywhere(program, "fee")] == ["charge"]


@pytest.mark.parametrize("function", RECEIVERS)
def test_receivers(function):
    source = f"from typing import Iterable, Optional\nfrom cart import SHARED, Cart\ndef f{function}"
    (place,) = everywhere(Program.after(change_of({"cart.py": CART, "m.py": source})), "wanted")
    classes = receiver_of(place)
    assert (classes and {getattr(each, "qualname", each) for each in classes}) == RECEIVERS[function]
