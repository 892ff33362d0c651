"""What is proved, and what must not be. Each edit changes `f`, or something that `f` uses."""

import pytest
from support.edits import verify_together

PROVED = {
    "sees_frames_and_follows_a_rename": """
         import sys
        -def describe(frame):
        +def located(frame):
             return frame.f_code.co_name
         def f():
        -    return describe(sys._getframe())
        +    return located(sys._getframe())
    """,
    "overridden_method_renamed": """
         class Method:
        -    def charge(self, till):
        +    def bill(self, till):
                 return till.send()
         class Card(Method):
        -    def charge(self, till):
        -        return super().charge(till), till.beep(), till.receipt(), till.close()
        +    def bill(self, till):
        +        return super().bill(till), till.beep(), till.receipt(), till.close()
         def f(method: Method, till):
        -    return method.charge(till)
        +    return method.bill(till)
    """,
    "floor_division": """
         def f(n: int, d: int) -> int:
        -    return n % d
        +    return n - n // d * d
    """,
    "bools_as_ints": """
         def f(n: int, flag: bool) -> int:
        -    return n + 1 if flag else n
        +    return n + flag
    """,
    "chained_comparison": """
         def f(a: int, b: int | None):
        -    if b is None:
        -        return False
        -    return 0 < a and a <= b
        +    return b is not None and 1 <= a < b + 1
    """,
    "builtins": """
         def f(a: int, b: int):
        -    return max(a, b) - min(a, b), (a // 7, a % 7)
        +    return abs(a - b), divmod(a, 7)
    """,
    "huge_constants": """
         def f(n: int):
        -    return n * 2**70 >= 2**140
        +    return n > 2**70 - 1
    """,
    "named_constant": """
        +LIMIT = 50 * 100
         def f(total):
        -    return total >= 5000
        +    return total >= LIMIT
    """,
    "fixed_loop": """
         def f(n: int):
        -    total = 0
        -    for step in range(1, 5):
        -        total += n * step
        -    return total
        +    return 10 * n
    """,
    "guard_clause_in_a_loop": """
         def f(rows, out):
        -    for row in rows:
        -        if row.ok and not row.late:
        -            out.write(row.text)
        +    for entry in rows:
        +        if not entry.ok or entry.late:
        +            continue
        +        out.write(entry.text)
    """,
    "comprehension": """
         def f(rows):
        -    names = []
        -    for row in rows:
        -        if row:
        -            names.append(row.name)
        -    return names
        +    return [row.name for row in rows if row]
    """,
    "extracted_helper": """
        +def _label(item):
        +    if item.title:
        +        return item.title.strip()
        +    return "untitled"
         def f(item, log):
        -    if item.title:
        -        label = item.title.strip()
        -    else:
        -        label = "untitled"
        +    label = _label(item)
             log(label)
    """,
    "temporary_under_try_and_with": """
         async def f(lock, source):
             try:
                 async with lock:
        -            yield parse(await source.read())
        +            text = await source.read()
        +            yield parse(text)
             except OSError as error:
        -        raise RuntimeError(str(error)) from error
        +        failure = RuntimeError(str(error))
        +        raise failure from error
         def parse(text): ...
    """,
    "renamed_inside_a_closure": """
         def f(items):
        -    count = 0
        +    seen = 0
             def bump():
        -        nonlocal count
        -        count += 1
        +        nonlocal seen
        +        seen += 1
             return bump, sorted(item.key for item in items)
    """,
    "renamed_parameter": """
        -def f(text, width=3):
        -    return text[:width]
        +def f(text, most=3):
        +    return text[:most]
    """,
    "match_statement": """
         def f(code):
        -    if code == 1:
        -        return "one"
        -    return "other"
        +    match code:
        +        case 1:
        +            return "one"
        +        case _:
        +            return "other"
    """,
    "proved_callee": """
         def g(rows):
        -    for row in rows:
        -        yield row
        +    for each in rows:
        +        yield each
         def f(rows):
        -    return list(g(rows))
        +    found = list(g(rows))
        +    return found
    """,
}
NOT_PROVED = {
    "truncation": """
         def f(n: int):
        -    return -n // 2
        +    return -(n // 2)
    """,
    "zero_divisor": """
         def f(n: int):
        -    return 0 // n
        +    return 0
    """,
    "beyond_every_constant": """
         def f(n: int):
        -    return n // 2**40 // 2**40 // 2**40 > 0
        +    return False
    """,
    "order_of_unknown_types": """
         def f(a, b):
        -    return a < b
        +    return not a >= b
    """,
    "read_after_effect": """
         def f(box, poke):
        -    poke()
        -    return box.size
        +    size = box.size
        +    poke()
        +    return size
    """,
    "difference_in_a_late_round": """
         def f(n: int):
             total = 0
             for i in range(n):
        -        total += 1
        +        total += 1 if i < 100 else 2
             return total
    """,
    "hoisted_list": """
         def f(rows, keep):
        +    found = []
             for row in rows:
        -        found = []
                 keep(found)
    """,
    "swallowed_exception": """
         def f(act):
        -    act()
        +    try:
        +        act()
        +    except:
        +        pass
    """,
    "late_binding": """
         def f(a, b):
        -    x = a
        +    x = y = a
        -    get = lambda: x
        +    get = lambda: y
             x = b
             return get
    """,
    "sees_its_locals": """
         def f(a):
        -    x = a
        +    y = a
             return locals()
    """,
    "default_outside_its_annotation": """
         def f(n: int = None):
        -    return n + 0
        +    return n
    """,
    "changed_default": """
        -def f(text, width=3):
        +def f(text, width=4):
             return text[:width]
    """,
    "swapped_parameters": """
        -def f(a: int, b: int):
        +def f(b: int, a: int):
             return a - b
    """,
    "changed_constant": """
        -RATE = 3
        +RATE = 4
         def f(n: int):
             return n * RATE
    """,
    "switch_set_from_outside": """
         VERBOSE = False
         def f(n: int):
        -    return n + 1 if VERBOSE else n
        +    return n
    """,
    "repointed_import": """
        -from math import floor as fit
        +from math import ceil as fit
         def f(x):
             return fit(x)
    """,
    "shadowed_builtin": """
        +def abs(n):
        +    return n
         def f(n: int):
             return abs(n)
    """,
    "sees_frames_and_calls_another": """
         import sys
         def one(frame): return 1
         def two(frame): return 2
         def f():
        -    return one(sys._getframe())
        +    return two(sys._getframe())
    """,
    "renamed_and_also_evaluated": """
        -def seven(): return 7
        +def sept(): return 7
         def f(name):
        -    return seven() + eval(name)()
        +    return sept() + eval(name)()
    """,
    "override_left_behind": """
         class Method:
        -    def debit(self, till):
        +    def draw(self, till):
                 return till.send()
         class Card(Method):
             def debit(self, till):
                 return till.beep()
         def f(method: Method, till):
        -    return method.debit(till)
        +    return method.draw(till)
    """,
    "renamed_on_an_untyped_value": """
         class Cart:
        -    def items(self):
        +    def lines(self):
                 return self.rows
         def f(prices):
        -    return prices.items()
        +    return prices.lines()
    """,
    "callee_changed_two_calls_down": """
         def h(rows):
        -    yield from rows
        +    yield from reversed(rows)
         def g(rows):
             yield from h(rows)
         def f(rows):
        -    return list(g(rows))
        +    found = list(g(rows))
        +    return found
    """,
    "dropped_decorator": """
         import functools
        -@functools.cache
         def f(n):
             return [n]
    """,
}


@pytest.fixture(scope="module")
def results(tmp_path_factory, plain_python):
    folder = tmp_path_factory.mktemp("proofs")
    return verify_together(folder, plain_python, PROVED | NOT_PROVED, behavior_seconds=2)


@pytest.mark.parametrize("name", PROVED)
def test_it_is_proved(results, name):
    assert results[f"{name}.f"].result == "proved", results[f"{name}.f"].detail


@pytest.mark.parametrize("name", NOT_PROVED)
def test_it_is_not_proved(results, name):
    assert results[f"{name}.f"].result != "proved"


def test_a_proof_states_its_types_and_a_range_beyond_every_constant(results):
    typed, bounded = results["huge_constants.f"].assumptions
    assert typed == "n is exactly of type int"
    assert int(bounded.removeprefix("integers lie within ±2**")) > 140


def test_the_solver_finds_a_needle(results):
    assert results["beyond_every_constant.f"].witness.call == f"f({2**120})"
