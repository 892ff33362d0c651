import ast
import symtable

import pytest

from rlm_cli.analysis.scopes import mangled, scope_of

BODIES = [
    "import a.b, c as d",
    "global g; g = h = 1",
    "del x",
    "x: int",
    "with a as (x, *y): pass",
    "try: pass\n    except E as error: pass",
    "match a:\n        case {1: [x, *y], **z} | {2: [x, *y], **z} as w: pass",
    "class C(Base): inner = 1",
    "def g(q=(r := 1)): s = 1",
    "g = lambda q: (r := q)",
]
# A body, and the locals that an inner function can see change.
CELLS = {
    "x = 1; g = lambda: x": set(),
    "g = lambda: x; x = 1": {"x"},
    "for x in p: g = lambda: x": {"x"},
    "y = [x for _ in p]; x = 1": set(),
    "y = (x for _ in p); x = 1": {"x"},
    "x = 1\n    def g():\n        nonlocal x": {"x"},
}


def scope(body):
    return scope_of(ast.parse(f"def f(p):\n    {body}").body[0])


@pytest.mark.parametrize("body", BODIES)
def test_the_locals_are_those_that_python_finds(body):
    table = symtable.symtable(f"def f(p):\n    {body}", "m", "exec").lookup("f").get_namespace()
    assert set(scope(body).locals) == set(table.get_locals())


@pytest.mark.parametrize("body", CELLS)
def test_cells(body):
    assert scope(body).cells == CELLS[body]


def test_a_comprehension_keeps_its_targets_and_gives_up_its_walruses():
    found = scope("return [[(last := x + y) for x in row] for row in p]")
    assert (found.locals, found.free) == (["p", "last"], {"y"})


def test_mangling():
    assert [mangled(name, "A._B") for name in ("__x", "__x__", "_x")] == ["_B__x", "__x__", "_x"]
