"""Random test suites in which tests affect one another, each with edits that may break it.

A suite is made of scenes. A scene has a store, which is somewhere that a number can outlive a test, and a plot, which
says how an edit to one function reaches a test.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

IMPORTS = "import array, contextvars, ctypes, decimal, functools, io, logging, mimetypes, os, pathlib\n"
IMPORTS += "import sqlite3, string, subprocess, sys, threading, collections\n"


class Store(NamedTuple):
    """It starts at 0. In the code, @ is the scene's number, `it` is what the tests are given and {} is a number."""

    put: str
    get: str
    library: str = ""
    # The scope and the value of the fixture that the tests are given. Two more scopes stand for other ways to give it.
    scope: str = ""
    value: str = ""


def variable(value, put, get, before=""):
    return Store(*(re.sub(r"\bit\b", "S@", code) for code in (put, get)), f"{before}S@ = {value}\n")


SET, GET = "it[0] = {}", "it[0]"
BY_PATH = "it.write_text('{}')", "int(it.read_text()) if it.exists() else 0"
DATABASE = "it.execute('pragma user_version = {}'); it.execute('create table if not exists t (n)')"
STORES = {
    "global": Store("globals()['S@'] = {}", "S@", "S@ = 0\n"),
    "list": variable("[0]", SET, GET),
    "end of a long list": variable("[0] * 5000", "it[-1] = {}", "it[-1]"),
    "deep table": variable("[" * 12 + "0" + "]" * 12, "it" + "[0]" * 12 + " = {}", "it" + "[0]" * 12),
    "set": variable("{0}", "it.add({})", "max(it)"),
    "order of a dict": variable(
        "collections.OrderedDict.fromkeys(range(9))", "it.move_to_end({}, False)", "next(iter(it))"
    ),
    "class attribute": Store("S@.n = {}", "S@().n", "class S@:\n    n = 0\n"),
    "slot": variable("C@()", "it.n = {}", "getattr(it, 'n', 0)", "class C@:\n    __slots__ = ('n',)\n"),
    "cached result": Store("S@()[0] = {}", "S@()[0]", "@functools.cache\ndef S@():\n    return [0]\n"),
    "closure": Store("S@()[0] = {}", "S@()[0]", "S@ = (lambda xs: lambda: xs)([0])\n"),
    "default argument": Store("S@()[0] = {}", "S@()[0]", "def S@(xs=[0]):\n    return xs\n"),
    "function attribute": Store("S@.n = {}", "getattr(S@, 'n', 0)", "def S@():\n    return 0\n"),
    "array": variable("array.array('i', [0])", SET, GET),
    "bytes": variable("bytearray(1)", SET, GET),
    "position in a stream": variable("io.StringIO(' ' * 9)", "it.seek({})", "it.tell()"),
    "C value": variable("ctypes.c_int()", "it.value = {}", "it.value"),
    "thread-local": variable("threading.local()", "it.n = {}", "getattr(it, 'n', 0)"),
    "context variable": variable("contextvars.ContextVar('n@', default=0)", "it.set({})", "it.get()"),
    "environment": Store("os.environ['N@'] = '{}'", "int(os.environ.get('N@', 0))"),
    "logger": Store("logging.getLogger('n@').setLevel({})", "logging.getLogger('n@').level"),
    "patched library": Store("string.n@ = {}", "getattr(string, 'n@', 0)"),
    "library's table": Store("mimetypes.suffix_map['.n@'] = {}", "mimetypes.suffix_map.get('.n@', 0)"),
    "file in the project": variable("pathlib.Path('n@.txt')", *BY_PATH),
    "file from a child": Store(
        "os.system('echo {} > n@.txt')", "int(open('n@.txt').read()) if os.path.exists('n@.txt') else 0"
    ),
    "session fixture": Store(SET, GET, "", "session", "[0]"),
    "module fixture": Store(SET, GET, "", "module", "[0]"),
    "shared folder": Store(*BY_PATH, "", "session", "tmp_path_factory.mktemp('shared') / 'n'"),
    "database": Store(
        DATABASE, "it.execute('pragma user_version').fetchone()[0]", "", "session", "sqlite3.connect(':memory:')"
    ),
    "parameter": Store(SET, GET, "", "parameter", "[0]"),
    "variable of the test module": Store(SET, GET, "", "variable", "[0]"),
}


class Edit(NamedTuple):
    name: str
    path: str
    old: str
    new: str


@dataclass
class Suite:
    files: dict = field(default_factory=lambda: defaultdict(str))
    edits: list = field(default_factory=list)


class Scene:
    def __init__(self, suite, number, store_name, chance):
        self.suite, self.number, self.name, self.chance = suite, number, store_name, chance
        self.store = store = STORES[store_name]
        first, second = sorted(chance.choices("abc", k=2))
        self.first = f"tests/test_{first}.py"
        self.second = self.first if store.scope in ("module", "parameter", "variable") else f"tests/test_{second}.py"
        self.add("lib.py", f"{store.library}def get@(it):\n    return {store.get}\n")
        if store.scope in ("parameter", "variable"):
            self.add(self.first, f"it@ = {store.value}\n")
        elif store.scope:
            fixture = f"@pytest.fixture(scope={store.scope!r})\ndef it@(tmp_path_factory):\n    return {store.value}\n"
            self.add("tests/conftest.py", fixture)

    def numbered(self, text):
        return re.sub(r"(?<=\w)@", str(self.number), text)

    def add(self, path, text):
        self.suite.files[path] += self.numbered(text)

    def test(self, path, name, body, mark=""):
        scope = self.store.scope
        mark += "@pytest.mark.parametrize('it@', [it@])\n" if scope == "parameter" else ""
        parameter = "" if scope in ("", "variable") else "it@"
        self.add(path, f"{mark}def test_{name}@({parameter}):\n    it = {'it@' if scope else None}\n    {body}\n")

    def function(self, plot, old, new):
        old, new = (self.numbered(f"def work@(it):\n    {body}\n") for body in (old, new))
        self.suite.files["lib.py"] += old
        self.suite.edits.append(Edit(f"{plot.__name__}, {self.name}", "lib.py", old, new))

    def put(self, number):
        return self.store.put.format(number)

    def pass_on(self, plot, old, new, expected):
        """One test calls the function and checks nothing. A later one only looks at the store."""
        self.function(plot, old, new)
        self.test(self.first, "calls", "lib.work@(it)")
        self.test(self.second, "looks", f"assert lib.get@(it) == {expected}")
        if self.name != "set" and self.chance.random() < 0.3:
            self.add("lib.py", f"def reset@(it):\n    {self.put(0)}\n")
            self.test(self.second, "resets", "lib.work@(it); lib.reset@(it)")


def writes_another_value(scene):
    scene.pass_on(writes_another_value, scene.put(1), scene.put(2), 1)


def starts_to_write(scene):
    scene.pass_on(starts_to_write, "return it", scene.put(2), 0)


def stops_writing(scene):
    scene.pass_on(stops_writing, scene.put(1), "return it", 1)


def writes_the_same(scene):
    scene.pass_on(writes_the_same, scene.put(1), f"{scene.put(1)}; return it", 1)


def starts_to_read(scene):
    """The test that calls the function fails only after one that does not."""
    scene.add("lib.py", f"def prepare@(it):\n    {scene.put(3)}\n")
    scene.function(starts_to_read, "return 0", "return get@(it)")
    scene.test(scene.first, "prepares", "lib.prepare@(it)")
    scene.test(scene.second, "calls", "assert lib.work@(it) == 0")


def in_a_child(scene):
    scene.function(in_a_child, "return 0", "return 1")
    scene.test(
        scene.first, "starts", "subprocess.run([sys.executable, '-c', 'import lib; exit(lib.work@(0))'], check=True)"
    )


def in_a_thread(scene):
    scene.function(in_a_thread, "return 0", "return 1")
    start = "found = []; thread = threading.Thread(target=lambda: found.append(lib.work@(it))); thread.start()"
    scene.test(scene.first, "starts", f"{start}; thread.join(); assert found == [0]")


def after_a_skip(scene):
    """The test is skipped while the suite is recorded, since the service is down."""
    scene.function(after_a_skip, "return 0", "return 1")
    mark = "@pytest.mark.skipif(os.system('test -e \"$SERVICE\"') != 0, reason='down')\n"
    if scene.chance.random() < 0.8:
        scene.test(scene.first, "asks", "lib.is_up() or pytest.skip('down'); assert lib.work@(it) == 0")
    else:
        scene.test(scene.first, "asks", "assert lib.work@(it) == 0", mark)


def through_a_data_file(scene):
    path = scene.numbered(scene.chance.choice(["data/n@.txt", "docs/n@.md"]))
    scene.suite.files[path] = "0"
    scene.suite.edits.append(Edit(through_a_data_file.__name__, path, "0", "1"))
    readers = [f"open({path!r}).read()", f"subprocess.getoutput('cat {path}')"]
    scene.test(scene.first, "reads", f"assert {scene.chance.choice(readers)} == '0'")


# Each is a module, an edit to it, and what a test asserts of it. `m` is the module.
DECLARATIONS = {
    "constant": ("N = 1\ndef f(): return N", "1", "2", "m.f() == 1"),
    "derived constant": ("N = 1\nM = (N, 0)\ndef f(): return M[0]", "N = 1", "N = 2", "m.f() == 1"),
    "default": ("N = 1\ndef g(n=N): return n\nT = {0: g}\ndef f(): return T[0]()", "N = 1", "N = 2", "m.f() == 1"),
    "computed name": ("N1 = 1\ndef f(): return globals()['N' + '1']", "N1 = 1", "N1 = 2", "m.f() == 1"),
    "computed member": ("class C:\n n1 = 1\n def g(self): return getattr(self, 'n' + '1')\nK = {}\ndef f(): return K.setdefault(0, C()).g()", "n1 = 1", "n1 = 2", "m.f() == 1"),
    "computed member from a constant": ("N = 1\nclass C:\n n1 = N\n def g(self): return getattr(self, 'n' + '1')\ndef f(): return C().g()", "N = 1", "N = 2", "m.f() == 1"),
    "name in a function's globals": ("N1 = 1\ndef f(): return f.__globals__['N' + '1']", "N1 = 1", "N1 = 2", "m.f() == 1"),
    "listed name": ("def f(): return 1", "def f", "def g(): return 2\ndef f", "len(dir(m)) == 9"),
    "shadowed builtin": ("def f(): return len('a')", "def f", "def len(_): return 2\ndef f", "m.f() == 1"),
    "other import": ("from math import floor as cut\ndef f(): return cut(1.5)", "floor", "ceil", "m.f() == 1"),
    "lost import": ("import math\ndef f(): return math.floor(1.5)", "import math", "", "m.f() == 1"),
    "new parameter": ("def g(): return 1\nG = [g]\ndef f(): return G[0]()", "g():", "g(n):", "m.f() == 1"),
    "lost parameter": ("class C:\n def __init__(s, n): s.n = 1\ndef f():\n try: C()\n except TypeError: return 1", ", n)", ")", "m.f() == 1"),
    "override": ("class B:\n def g(s): return 1\nclass C(B):\n pass\ndef f(): return C().g()", "pass", "def g(s): return 2", "m.f() == 1"),
    "special method": ("class C:\n pass\nX = C()\ndef f(): return int(bool(X))", "pass", "def __len__(s): return 0", "m.f() == 1"),
    "duck-typed method": ("class C:\n def __iter__(s): return iter([(1, 1)])\ndef f(): return dict(C())", "C:", "C:\n def keys(s): return []", "m.f()"),
    "field": ("import dataclasses\n@dataclasses.dataclass\nclass C:\n a: int = 1\ndef f(): return repr(C())", "= 1", "= 2", "'=1' in m.f()"),
    "member of an enum": ("import enum\nclass C(enum.Enum):\n A = 1\ndef f(): return len(C)", "A = 1", "A = 1\n B = 2", "m.f() == 1"),
    "hook of a library's class": ("import json\nclass C(json.JSONEncoder):\n pass\nE = C()\ndef f(): return E.encode([0, 0])", "pass", "item_separator = ';'", "m.f() == '[0, 0]'"),
    "subclass that registers": ("L = []\nclass B:\n def __init_subclass__(c): L.append(c)\npass", "pass", "class C(B): ...", "not m.L"),
    "subclass that is listed": ("class B: ...\ndef f(): return B.__subclasses__()\npass", "pass", "class C(B): ...", "not m.f()"),
    "decorator that registers": ("L = []\ndef cache(f): L.append(f)\npass", "pass", "@cache\ndef g(): ...", "not m.L"),
    "read at import": ("N = 1\nL = []\nL.append(N)", "N = 1", "N = 2", "m.L == [1]"),
    "read by a function at import": ("N = 1\ndef g(): return N\nM = g()", "N = 1", "N = 2", "m.M == 1"),
    "docstring": ("def g():\n 'a'\n return 1\nG = [g]\ndef f(): return G[0].__doc__", "'a'", "'b'", "m.f() == 'a'"),
    "docstring for a library": ("import inspect\nread = vars(inspect)['get' + 'doc']\nclass C:\n 'first'\ndef f(): return read(C())", "first", "other", "'first' in m.f()"),
    "module's docstring": ("'a'\nTEXT = __doc__", "'a'", "'b'", "m.TEXT == 'a'"),
    "annotation": ("import inspect\ndef g(n: int): return n\ndef f(): return str(inspect.signature(g))", ": int", ": str", "'int' in m.f()"),
    "annotation that dispatches": ("import functools\n@functools.singledispatch\ndef g(n): return 0\n@g.register\ndef _(n: int): return 1\ndef f(): return g(0)", ": int", ": str", "m.f() == 1"),
    "empty function": ("def g(): pass\nG = [g]\ndef f(): return G[0]()", "pass", "return 1", "not m.f()"),
    "unread constant": ("N = 1\ndef f(): return 1", "N = 1", "N = 2", "m.f() == 1"),
    "unread docstring": ("def f():\n 'a'\n return 1", "'a'", "'b'", "m.f() == 1"),
}  # fmt: skip


def redeclares(scene, name=None):
    """The test is in a file of its own, so that no other scene's words select it."""
    name = name or scene.chance.choice(list(DECLARATIONS))
    text, old, new, claim = DECLARATIONS[name]
    module = scene.numbered("part@")
    test = re.sub(r"\bm\b", module, f"import m\ndef test():\n    assert {claim}\n")
    scene.suite.files |= {f"{module}.py": f"{text}\n", f"tests/test_{module}.py": test}
    scene.suite.edits.append(Edit(name, f"{module}.py", old, new))


THROUGH_A_STORE = [writes_another_value, starts_to_write, stops_writing, writes_the_same, starts_to_read]
PLOTS = [*THROUGH_A_STORE * 3, in_a_child, in_a_thread, after_a_skip, through_a_data_file, *[redeclares] * 4]


def random_suite(chance, scenes):
    return suite_of([(chance.choice(PLOTS), chance.choice(list(STORES))) for _ in range(scenes)], chance)


def suite_of(scenes, chance):
    """Each scene is a plot and the name of a store."""
    suite = Suite()
    suite.files["pyproject.toml"] = '[project]\nname = "lib"\nversion = "1"\n'
    # It asks the system directly, as a database driver would, so Python sees nothing.
    suite.files["lib.py"] = (
        IMPORTS + "def is_up():\n    return not ctypes.CDLL(None).access(os.environb[b'SERVICE'], 0)\n"
    )
    for name in ("conftest", "test_a", "test_b", "test_c"):
        suite.files[f"tests/{name}.py"] = IMPORTS + "import pytest, lib\n"
    suite.files["tests/test_z.py"] = "def test_bystander(): ...\n"
    for number, (plot, store) in enumerate(scenes):
        plot(Scene(suite, number, store, chance))
    return suite
