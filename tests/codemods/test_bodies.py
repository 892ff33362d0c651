import pytest
from support.rewriting import assert_becomes, project, rewritten

CASES = {
    "extract shop/a.py:3-8 as subtotal": '''
        == shop/a.py
        +def subtotal(prices, count):
        +    # Add up.
        +    goods = 0
        +    for price in prices:
        +        goods, count = goods + price, count + len("""
        +  """)
        +    return goods, count
        +
        +
         def total(prices, tax):
             count = 0
        -    # Add up.
        -    goods = 0
        -    for price in prices:
        -        goods, count = goods + price, count + len("""
        -  """)
        +    goods, count = subtotal(prices, count)

             return goods * tax / count
    ''',
    "extract lines 4 to 6 of shop/a.py into a method called _skips": """
        == shop/a.py
         class Cart:
             async def load(self, rows):
                 for row in rows:
        -            if await self.__has(row):
        -                print(row)
        -                continue
        +            if await self._skips(row):
        +                continue
                     self.add(row)
        +
        +    async def _skips(self, row):
        +        if await self.__has(row):
        +            print(row)
        +            return True
        +        return False
    """,
    "extract shop/a.py:5-6 as step and extract shop/a.py:7-9 as finish": """
        == shop/a.py
        +def step(n, last):
        +    global seen
        +    yield last
        +    last = seen = n
        +    return last
        +
        +
        +def finish(last):
        +    if last:
        +        return 1
        +    raise ValueError
        +
        +
         def walk(n):
             global seen
             last = None
             while n := n - 1:
        -        yield last
        -        last = seen = n
        -    if last:
        -        return 1
        -    raise ValueError
        +        last = yield from step(n, last)
        +    return finish(last)
    """,
    "inline shop.a._round_up": '''
        == shop/a.py
        -import math
        -
         STEP = 5
        -
        -
        -def _round_up(cents, step=STEP):
        -    """Round."""
        -    # Never down.
        -    return math.ceil(cents / step) * step
        == shop/b.py
        -from shop.a import _round_up
        +import math
        +
        +from shop.a import STEP
         def fee(a, b):
        -    return 100 // _round_up(a + b), _round_up(step=2, cents=b.x)
        +    # Never down.
        +    return 100 // (math.ceil((a + b) / STEP) * STEP), math.ceil(b.x / 2) * 2
    ''',
    "inline the method Cart._price": """
        == shop/a.py
         class Cart:
        -    def _price(self, item):
        -        if item is None:
        -            return 0
        -        price = self.prices[item]  # cents
        -        return price * price
        -
             def one(self, price):
        -        return self._price(price)
        +        if price is None:
        +            return 0
        +        price_2 = self.prices[price]  # cents
        +        return price_2 * price_2

             def two(self, items):
        -        print(self._price(items.pop()))
        +        item = items.pop()
        +        if item is None:
        +            price_result = 0
        +        else:
        +            price = self.prices[item]  # cents
        +            price_result = price * price
        +        print(price_result)
    """,
    "inline sign": """
        == shop/a.py
        -__all__ = ["sign", "signs"]
        -
        -
        -def sign(n):
        -    if n < 0:
        -        return -1
        -    return 1
        +__all__ = ["signs"]


         def signs(ns):
        -    return [sign(n) * 2 for n in ns]
        +    return [(-1 if n < 0 else 1) * 2 for n in ns]
    """,
    "inline the constant HOUR": """
        == shop/a.py
        -HOUR = 60 * 60
        -DAY = 86400 // HOUR
        +DAY = 86400 // (60 * 60)
        == shop/b.py
        -from shop import a
        -print(a.HOUR)
        +print(60 * 60)
    """,
    "inline goods in total, then rename local net of total to due": """
        == shop/a.py
         def total(prices, tax):
        -    goods = sum(prices) + 1  # with the bag
        -    net = goods * tax
        -    return lambda: f"{net=}"
        +    # with the bag
        +    due = (sum(prices) + 1) * tax
        +    return lambda: f"net={due!r}"
         net = 1
    """,
}


@pytest.mark.parametrize("asked", CASES)
def test_code_moves_into_and_out_of_functions(repo, asked):
    before, after = project(CASES[asked])
    assert_becomes(rewritten(repo.write(before).commit(), asked), after)


@pytest.mark.slow
def test_an_extracted_function_is_annotated_if_its_origin_is(repo):
    before, after = project("""
        == shop/a.py
        +def _scaled(sizes: list[int], name: str, unit: int) -> str:
        +    label = name * len(sizes) * unit
        +    return label
        +
        +
         def label(sizes: list[int], name: str | None) -> str:
             unit = 2
             if name is None:
                 return ""
        -    label = name * len(sizes) * unit
        +    label = _scaled(sizes, name, unit)
             return label
    """)
    assert_becomes(rewritten(repo.write(before).commit(), "extract shop/a.py:5 as _scaled"), after)
    assert_becomes(rewritten(repo, "extract shop/a.py:5 as shop.a._scaled"), after)


REFUSING = {
    "shop/__init__.py": "",
    "shop/a.py": """def flow(a, items):
    if a:
        b = 1
    print(b)
    try:
        c = 1
        c = int(a)
    except ValueError:
        print(c)
    show = lambda: a
    a = 2
    if items:
        return a
    return show()
def again(n): return again(n - 1)
def shared(seen=[]):
    return seen
def twice(n):
    return n + n
def order(box):
    first = box.pop()
    size = box.size
    box.clear()
    return size, first
def swap(a, b):
    old = a
    a = b
    return old
TABLE = {}
def uses(box):
    return shared(), box and twice(box.pop()), TABLE, map(swap, [])
""",
}


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ("extract shop/a.py:1-4 as part", "not inside one function"),
        ("extract shop/a.py:3-4 as part", "nearest whole statements are on 2-4"),
        ("extract shop/a.py:400-401 as part", "The file has 31 lines"),
        ("extract shop/a.py:4 as part", "b may have no value yet"),
        ("extract shop/a.py:6-7 as part", "read if they raise an exception"),
        ("extract shop/a.py:11 as part", "an inner function reads a"),
        ("extract shop/a.py:12-13 as part", "only some paths"),
        ("extract shop/a.py:14 as twice", "twice is taken"),
        ("extract shop/a.py:14 as print", "would hide the builtin"),
        ("inline again", "calls itself"),
        ("inline shared", "default of seen is made once"),
        ("inline twice", "does not run exactly once"),
        ("inline swap", "used as a value"),
        ("inline TABLE", "share that object"),
        ("inline local first of order", "the order may matter"),
        ("inline local size of order", "the order may matter"),
        ("inline local old of swap", "a is set here"),
        ("inline local c of flow", "assigned more than once"),
        ("rename local old of swap to b", "b is taken"),
        ("rename local gone of swap to b", "It has: a, b, old"),
    ],
)
def test_an_edit_that_could_change_behavior_is_refused(refusal, asked, cause):
    assert cause in refusal(REFUSING, asked)


@pytest.mark.slow
def test_an_extracted_function_keeps_a_narrowed_type_and_suits_an_old_python(repo):
    repo.commit(
        {
            "nodes.py": "class Node: ...\nclass Call(Node): ...\n",
            "a.py": """
                import nodes
                def build(text: str) -> nodes.Node:
                    node: nodes.Node
                    words = set(text.split())
                    print(words)
                    node = nodes.Call()
                    return node
                """,
        }
    )
    text = rewritten(repo, "extract a.py:5-6 as _made").result.read("a.py").decode()
    assert 'def _made(words: "set[str]"):\n' in text
