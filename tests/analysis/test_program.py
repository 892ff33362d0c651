import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.snapshots import change_of

from rlm_cli.analysis.meanings import Origin
from rlm_cli.analysis.program import Program

LIBRARY = {"p/__init__.py": "", "p/lib.py": "def f(): pass\ndef _g(): pass\nN = 1"}
# The code of a module, and what `x` means in it: the origin, the name, and whether it is stable and always there.
MEANINGS = {
    "from p.lib import f as x": (Origin.SYMBOL, "p.lib.f", True, True),
    "from . import lib as x": (Origin.MODULE, "p.lib", True, True),
    "import x.y": (Origin.EXTERNAL, "x", True, True),
    "from sys import stdout as x": (Origin.UNSETTLED, "sys.stdout", False, True),
    "x = 1\nx = 2": (Origin.SYMBOL, "p.m.x", False, True),
    "x = 1\ndef f():\n    global x": (Origin.SYMBOL, "p.m.x", False, True),
    "x = 1\nglobals().update(y)": (Origin.SYMBOL, "p.m.x", False, True),
    "if y:\n    x = 1": (Origin.SYMBOL, "p.m.x", True, False),
    "if y:\n    x = 1\nelse:\n    raise y": (Origin.SYMBOL, "p.m.x", True, True),
    "try:\n    import x\nexcept ImportError:\n    pass": (Origin.EXTERNAL, "x", True, False),
    "x = 1\nfrom os import *": (Origin.UNSETTLED, "p.m.x", False, True),
    "if TYPE_CHECKING:\n    import x": (Origin.UNSETTLED, "", False, True),
}


@pytest.mark.parametrize("source", MEANINGS)
def test_what_a_name_means(source):
    meaning = Program.after(change_of(LIBRARY | {"p/m.py": source})).resolve("p/m.py", "x")
    name = meaning.symbol.name if meaning.symbol else meaning.name
    assert (meaning.origin, name, meaning.is_stable, meaning.is_certain) == MEANINGS[source]


@pytest.mark.parametrize("star", ["import *", "import*", "import \\\n *"])
def test_a_star_brings_the_public_names_through_another_star(star):
    program = Program.after(change_of(LIBRARY | {"p/a.py": f"from p.lib {star}", "p/m.py": "from p.a import *"}))
    assert program.resolve("p/m.py", "N").symbol.name == "p.lib.N"
    assert program.is_undefined("p/m.py", "_g")
    assert program.resolve("p/m.py", "len").origin is Origin.BUILTIN


def test_a_name_that_follows_a_rename_means_the_same():
    files = {"a.py": "def price(): return cost * 2", "m.py": "from a import price as x"}
    change = change_of(files, {path: text.replace("price", "quote") for path, text in files.items()})
    before, after = Program.before(change), Program.after(change)
    assert before.resolve("m.py", "x") == after.resolve("m.py", "x")
    assert before.counterpart(before.symbols("a.py")["price"]) == after.symbols("a.py")["quote"]
    assert (before.respelled(["price"]), after.respelled(["price"])) == (["quote"], ["price"])


def test_each_side_has_one_program():
    change = change_of({"a.py": "x = 1"}, {"a.py": "x = 2"})
    before, after = Program.before(change), Program.after(change)
    assert before.index is change.index(change.base) is not after.index
    assert (before.other_side, after.other_side, Program.after(change, change.head)) == (after, before, after)


def test_ancestry_and_members():
    source = "import abc\nclass A(abc.ABC):\n    def f(self): pass\nclass B(A[int]): pass\nclass C(B, dict): pass"
    program = Program.after(change_of({"m.py": source}))
    a, b, c = map(program.symbols("m.py").get, "ABC")
    assert program.ancestry(c) == ([c, b, a], ["dict", "abc.ABC"])
    assert [program.ancestry(each).has_foreign_base for each in (b, c)] == [False, True]
    assert (program.member(c, "f"), program.inherited_member(c, "f").qualname) == (None, "A.f")


def test_a_name_in_a_circle_means_the_same_whichever_end_is_asked_first():
    files = {"a.py": "from c import *\nfrom b import *", "b.py": "from a import *", "c.py": "def f(): pass"}
    for order in (["a.py", "b.py"], ["b.py", "a.py"]):
        program = Program.after(change_of(files))
        assert [program.resolve(path, "f").origin for path in order] == [Origin.SYMBOL] * 2


def test_a_thread_does_not_see_another_threads_unfinished_lookup(monkeypatch):
    program, both = Program.after(change_of({"a.py": "def f(): pass"})), threading.Barrier(2, timeout=10)
    symbols = program.symbols
    monkeypatch.setattr(program, "symbols", lambda path: (both.wait(), symbols(path))[1])
    with ThreadPoolExecutor(2) as pool:
        assert {each.origin for each in pool.map(program.resolve, ["a.py"] * 2, "ff")} == {Origin.SYMBOL}
