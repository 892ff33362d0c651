"""Each way that running only some tests could miss a break. A recorded run comes first, then the edit."""

import shutil
import socket
from types import SimpleNamespace

import pytest
from support.environments import make_environment, other_python, site_of
from support.sample import detail, outcome
from support.selecting import always_selecting, no_reruns  # noqa: F401

from rlm_cli.checks.tests import scope, sides
from rlm_cli.testrun.selection.recall import Recollection
from rlm_cli.testrun.suite_run import Case, CaseOutcome, Result

IDLE = "def idle():\n    return 0\n"
BYSTANDERS = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
    "README.md": "Shop\n",
    "other.py": IDLE,
    "tests/test_zother.py": "import other\n"
    + "".join(f"def test_{n}():\n    assert not other.idle()\n" for n in "abcd"),
}
ONE = "def one():\n    return 1\n"
# It calls the function itself, and does not mind what comes back.
FIRST = "import lib\ndef test_first():\n    lib.{}\n"


def victim(body, head="import lib\n", parameters=""):
    return f"{head}def test_victim({parameters}):\n    {body}\n"


def kept(library, call="get()"):
    return {
        "lib.py": ONE + library,
        "tests/test_a.py": FIRST.format(call),
        "tests/test_v.py": victim(f"assert lib.{call} == 1"),
    }


def in_library(library, body):
    return {"lib.py": library, "tests/test_v.py": victim(body)}


def with_fixture(scope, fixture):
    conftest = f"import pytest, lib\n@pytest.fixture(scope={scope!r})\ndef value():\n{fixture}"
    tests = "def test_first(value): ...\n" + victim("assert value == 1", "", "value")
    return {"lib.py": ONE, "tests/conftest.py": conftest, "tests/test_v.py": tests}


def sharing(scope, value, first, claim, library):
    fixture = f"import pytest, lib\n@pytest.fixture(scope={scope!r})\ndef value():\n    return {value}\n"
    return {
        "lib.py": library,
        "tests/test_v.py": victim(f"assert {claim}", f"{fixture}def test_first(value):\n    {first}\n", "value"),
    }


def in_child(start):
    body = f"assert {start}"
    return {"lib.py": ONE, "tests/test_v.py": victim(body, "import lib, multiprocessing, os, subprocess, sys\n")}


TO_TWO = ("lib.py", "1", "2")
# The files, and the edit that breaks test_victim.
BREAKS = {
    "cache in a shared fixture": (
        sharing(
            "module",
            "lib.Box()",
            "value.n",
            "value.n == 1",
            "import functools\nclass Box:\n    @functools.cached_property\n    def n(self):\n        return 1\n",
        ),
        TO_TWO,
    ),
    "steps on a shared fixture": (
        sharing("session", "[]", "lib.add(value)", "value == [1]", "def add(xs):\n    xs.append(1)\n"),
        TO_TWO,
    ),
    "shared fixture that is now changed": (
        sharing("module", "[3, 1]", "lib.order(value)", "value == [3, 1]", "def order(xs):\n    sorted(xs)\n"),
        ("lib.py", "sorted(xs)", "xs.sort()"),
    ),
    "cache that a test clears": (
        kept("import functools\n@functools.cache\ndef get():\n    return 3 - 2\n")
        | {"tests/test_a.py": FIRST.format("get.cache_clear(); lib.get()")},
        ("lib.py", "3", "4"),
    ),
    "source that is read once": (
        {
            "lib.py": ONE,
            "tests/test_v.py": victim(
                "assert '1' in source()",
                "import functools\nsource = functools.cache(lambda: open('lib.py').read())\ndef test_first(): source()\n",
            ),
        },
        TO_TWO,
    ),
    "variable of a module that is imported late": (
        {
            "lib.py": "N = [1]\ndef f():\n    xs = N[:]\n    xs.clear()\n",
            "tests/test_a.py": "def test_first():\n    import lib\n    lib.f()\n",
            "tests/test_v.py": victim("import lib\n    assert lib.N", ""),
        },
        ("lib.py", "[:]", ""),
    ),
    "variable deep in a table": (
        kept(
            "import copy\nT = {0: {0: {0: {0: [1]}}}}\ndef get():\n    return T[0][0][0][0][0]\ndef f():\n    t = copy.deepcopy(T)\n    t[0][0][0][0][0] = 2\n"
        )
        | {"tests/test_a.py": FIRST.format("f()")},
        ("lib.py", "deepcopy", "copy"),
    ),
    "variable with slots": (
        kept(
            "import copy\nclass Box:\n    __slots__ = ('n',)\nB = Box()\nB.n = 1\ndef get():\n    return B.n\ndef f():\n    b = copy.copy(B)\n    b.n = 2\n"
        )
        | {"tests/test_a.py": FIRST.format("f()")},
        ("lib.py", "copy.copy(B)", "B"),
    ),
    "new test module that registers something": (
        in_library("class Plugin: ...\n", "assert not lib.Plugin.__subclasses__()"),
        ("tests/test_b.py", None, "import lib\nclass Fake(lib.Plugin): ...\ndef test(): ...\n"),
    ),
    **{
        f"source as data, by {reader}": (
            {
                "pkg/__init__.py": "",
                "pkg/template.py": ONE,
                "tests/test_v.py": victim(
                    f"assert b'1' in {reader}('pkg', 'template.py')", "import importlib.resources, pkgutil\n"
                ),
            },
            ("pkg/template.py", "1", "2"),
        )
        for reader in ("pkgutil.get_data", "importlib.resources.read_binary")
    },
    "prose that a test looks for": (
        {
            "texts/a.md": "A",
            "tests/test_v.py": victim(
                "assert open('texts/a.md').read() and not os.path.exists('texts/b.md')", "import os\n"
            ),
        },
        ("texts/b.md", None, ""),
    ),
    "line number": (
        in_library(ONE, "assert lib.one.__code__.co_firstlineno == 1"),
        ("lib.py", "def", "# A note\ndef"),
    ),
    "line number, after edits that keep the number of lines": (
        in_library(
            f"def a():\n    print()\n{ONE}def b():\n    print()\n    print()\n",
            "assert lib.one.__code__.co_firstlineno == 3",
        ),
        ("lib.py", f"{ONE}def b():\n    print()\n", f"    print()\n{ONE}def b():\n"),
    ),
    "import that a test module drops": (
        {
            "lib.py": "KINDS = []\n",
            "kind.py": "import lib\nlib.KINDS.append(1)\n",
            "tests/test_a.py": "import kind\ndef test(): ...\n",
            "tests/test_v.py": victim("assert lib.KINDS"),
        },
        ("tests/test_a.py", "import kind", ""),
    ),
    "call at the top of a test module": (
        in_library("KINDS = []\n", "assert not lib.KINDS") | {"tests/test_a.py": FIRST.format("KINDS")},
        ("tests/test_a.py", "def", "ADDED = lib.KINDS.append(1)\ndef"),
    ),
    "new test that leaves something": (
        in_library("KINDS = []\n", "assert not lib.KINDS"),
        ("tests/test_a.py", None, FIRST.format("KINDS.append(1)")),
    ),
    "state from importing another test module": (
        in_library("KINDS = []\ndef count():\n    return 0\n", "assert not lib.count()")
        | {"tests/test_a.py": "import lib\nlib.KINDS.append(1)\ndef test(): ...\n"},
        ("lib.py", "return 0", "return len(KINDS)"),
    ),
    "state from importing another test module, once there is no time to look after each": (
        in_library(
            "KINDS, BULK = [], [[] for _ in range(400_000)]\ndef count():\n    return 0\n", "assert not lib.count()"
        )
        | {f"tests/test_a{n}.py": "import lib\ndef test(): ...\n" for n in range(60)}
        | {"tests/test_zz.py": "import lib\nlib.KINDS.append(1)\ndef test(): ...\n"},
        ("lib.py", "return 0", "return len(KINDS)"),
    ),
    "state that cannot be read": (
        {
            "lib.py": "import hashlib\nH = hashlib.md5()\ndef feed():\n    H.update(b'')\n",
            "tests/test_a.py": FIRST.format("feed()"),
            "tests/test_v.py": victim("assert lib.H.hexdigest().startswith('d41d')"),
        },
        ("lib.py", "b''", "b'1'"),
    ),
    "generator that an earlier test started": (
        kept(
            "def numbers():\n    yield 1\n    yield one()\nG = []\ndef get():\n    G.append(numbers())\n    return next(G[0])\n"
        ),
        ("lib.py", "yield one()", "yield 2"),
    ),
    "lambda in a cached result": (
        kept("import functools\n@functools.cache\ndef make():\n    return lambda: 3 - 2\n", "make()()"),
        ("lib.py", "3", "4"),
    ),
    "class in a cached result": (
        kept(
            "import functools\n@functools.cache\ndef make():\n    class C:\n        n = 3 - 2\n    return C\n",
            "make().n",
        ),
        ("lib.py", "3", "4"),
    ),
    "one among many tests that leave something": (
        {
            "lib.py": "LOG, KINDS = [], []\ndef note():\n    LOG.append(1)\ndef add():\n    KINDS.append(1)\ndef count():\n    return len(KINDS) * 0\n",
            "tests/test_a.py": FIRST.format("add()") + "".join(f"def test_{n}(): lib.note()\n" for n in range(40)),
            "tests/test_v.py": victim("assert not lib.count()"),
        },
        ("lib.py", "* 0", "* 1"),
    ),
    "inner function of an edited one": (
        kept(
            "import functools\n@functools.cache\ndef make():\n    def get(n=0):\n        return 1\n    return get\n",
            "make()()",
        ),
        ("lib.py", "0):\n        return 1", "0, /):\n        return 2"),
    ),
    "constant in a lambda that is kept": (
        kept("import functools\nN = 3\n@functools.cache\ndef make():\n    return lambda: N - 2\n", "make()()"),
        ("lib.py", "3", "4"),
    ),
    "constant that a test stores": (
        {
            "lib.py": "N = 1\nSEEN = []\ndef note():\n    SEEN.append(N)\n",
            "tests/test_a.py": FIRST.format("note()"),
            "tests/test_v.py": victim("assert lib.SEEN == [1]"),
        },
        TO_TWO,
    ),
    "import that changes the order of others": (
        {
            "lib.py": "KINDS = []\n",
            "a.py": "import lib\nlib.KINDS.append('a')\n",
            "b.py": "import lib\nlib.KINDS.append('b')\n",
            "tests/test_v.py": victim("assert lib.KINDS == ['a', 'b']", "import lib, a, b\n"),
        },
        ("a.py", "import lib", "import lib\nimport b"),
    ),
    "constant": (in_library("LIMIT = 1\n", "assert lib.LIMIT == 1"), TO_TWO),
    "default argument": (in_library("def f(n=1): return n\n", "assert lib.f.__defaults__ == (1,)"), TO_TWO),
    "decorator's argument": (
        in_library("def tag(n): return lambda f: n\n@tag(1)\ndef f(): ...\n", "assert lib.f == 1"),
        TO_TWO,
    ),
    "decorator's body": (in_library("def tag(f):\n    return 1\n@tag\ndef f(): ...\n", "assert lib.f == 1"), TO_TWO),
    "class attribute": (in_library("class Cart:\n    size = 1\n", "assert lib.Cart.size == 1"), TO_TWO),
    "docstring": (in_library("def f():\n    '1'\n    return f\n", "assert lib.f.__doc__ == '1'"), TO_TWO),
    "called at import": (in_library(ONE + "SIZE = one()\n", "assert lib.SIZE == 1"), TO_TWO),
    "lambda": (in_library("f = lambda: 1\n", "assert lib.f() == 1"), TO_TWO),
    "empty body": (in_library("def f():\n    pass\n", "assert lib.f() is None"), ("lib.py", "pass", "return 2")),
    "generator that is never started": (
        in_library("def f():\n    yield print\n", "assert lib.f()"),
        ("lib.py", "yield print", "print()"),
    ),
    "lru_cache": (kept("import functools\nget = functools.lru_cache(one)\n"), TO_TWO),
    "cache on an instance": (
        kept(
            "import functools\nclass App:\n    @functools.cached_property\n    def n(self): return one()\napp = App()\n",
            "app.n",
        ),
        TO_TWO,
    ),
    "run once": (kept("_n = None\ndef get():\n    global _n\n    _n = _n or one()\n    return _n\n"), TO_TWO),
    "imported late": (
        kept("def get():\n    import late\n    return late.N\n") | {"late.py": "import lib\nN = lib.one()\n"},
        TO_TWO,
    ),
    "state left behind": (
        {
            "lib.py": "STATE = {}\ndef put(key):\n    STATE[key] = 0\ndef work():\n    print()\n",
            "tests/test_a.py": FIRST.format("work()"),
            "tests/test_v.py": victim("assert not lib.STATE"),
        },
        ("lib.py", "print()", "put('left')"),
    ),
    "state that the suite changes anyway": (
        {
            "lib.py": "STATE = {}\ndef work():\n    STATE['n'] = 1\n",
            "tests/test_a.py": FIRST.format("work()"),
            "tests/test_v.py": victim("assert lib.STATE.get('n', 1) == 1"),
        },
        TO_TWO,
    ),
    "session fixture": (with_fixture("session", "    return lib.one()\n"), TO_TWO),
    "module fixture": (with_fixture("module", "    return lib.one()\n"), TO_TWO),
    "conftest": (with_fixture("function", "    return 1\n"), ("tests/conftest.py", "1", "2")),
    "data file": (in_library("", "assert open('n.txt').read() == '1'") | {"n.txt": "1"}, ("n.txt", "1", "2")),
    "prose that a test reads": (in_library("", "assert 'Shop' in open('README.md').read()"), ("README.md", "Shop", "")),
    "file that C code reads": (
        in_library("import ctypes, os\n", "assert lib.os.read(lib.ctypes.CDLL(None).open(b'n.txt', 0), 1) == b'1'")
        | {"n.txt": "1"},
        ("n.txt", "1", "2"),
    ),
    "source read as text": (
        in_library("import inspect\n" + ONE, "assert '1' in lib.inspect.getsource(lib.one)"),
        TO_TWO,
    ),
    "subprocess": (
        in_child("subprocess.check_output([sys.executable, '-c', 'import lib; print(lib.one())']) == b'1\\n'"),
        TO_TWO,
    ),
    "spawned worker": (in_child("multiprocessing.get_context('spawn').Pool(1).apply(lib.one) == 1"), TO_TWO),
    "thread": (
        in_library(
            ONE + "from concurrent.futures import ThreadPoolExecutor as T\n",
            "assert lib.T().submit(lib.one).result() == 1",
        ),
        TO_TWO,
    ),
    "dynamic import": (
        {"lib.py": ONE, "tests/test_v.py": victim("assert __import__('l' + 'ib').one() == 1", "")},
        TO_TWO,
    ),
    "script run by path": (
        {"lib.py": ONE, "tests/test_v.py": victim("assert runpy.run_path('lib.py')['one']() == 1", "import runpy\n")},
        TO_TWO,
    ),
    "helper in another test module": (
        {"tests/test_a.py": ONE, "tests/test_v.py": victim("assert one() == 1", "from test_a import one\n")},
        ("tests/test_a.py", "1", "2"),
    ),
    "module that appears": (
        {"tests/test_v.py": victim("assert not util.find_spec('extra')", "from importlib import util\n")},
        ("extra.py", None, ""),
    ),
    "module that an optional import finds": (
        in_library("try:\n    import extra\nexcept ImportError:\n    extra = None\n", "assert not lib.extra"),
        ("extra.py", None, ""),
    ),
    "package that appears": (
        {"tests/test_v.py": victim("assert not util.find_spec('extra')", "from importlib import util\n")},
        ("extra/inner.py", None, ""),
    ),
    "module that hides one of the standard library": (
        in_library("import colorsys\n", "assert lib.colorsys.ONE_THIRD"),
        ("colorsys.py", None, "ONE_THIRD = 0\n"),
    ),
    "module that is discovered": (
        {
            "pkg/__init__.py": "",
            "tests/test_v.py": victim("assert not list(pkgutil.iter_modules(pkg.__path__))", "import pkg, pkgutil\n"),
        },
        ("pkg/extra.py", None, ""),
    ),
    "prose in a folder that a test lists": (
        {"docs/a.md": "", "tests/test_v.py": victim("assert os.listdir('docs') == ['a.md']", "import os\n")},
        ("docs/b.md", None, ""),
    ),
}


def recorded(repo, files, **options):
    repo.commit(BYSTANDERS | files).write({"other.py": IDLE + "# Note\n"})
    result = repo.verify("tests", **options)
    assert result.passed and result.tests.run == result.tests.collected
    return repo.write({"other.py": IDLE})


@pytest.mark.parametrize("case", BREAKS)
@pytest.mark.long_table
def test_a_break_is_found_with_a_warm_cache(repo, case):
    files, (name, old, new) = BREAKS[case]
    recorded(repo, files)
    repo.edit(name, old, new) if old else repo.write({name: new})
    assert outcome(repo.verify("tests")) == ["failed", "test-fails tests/test_v.py::test_victim"]


USES_EXTRA = "import lib, extra\ndef test(): ...\n"
# The files, and the new ones that break test_victim.
NEW_MODULES = {
    "that registers something": (
        in_library("KINDS = []\n", "assert not lib.KINDS"),
        {"extra.py": "import lib\nlib.KINDS.append(1)\n", "tests/test_a.py": USES_EXTRA},
    ),
    "with a subclass": (
        in_library("class Plugin: ...\n", "assert not lib.Plugin.__subclasses__()"),
        {"extra.py": "import lib\nclass Extra(lib.Plugin): ...\n", "tests/test_a.py": USES_EXTRA},
    ),
    "that hides an attribute of its package": (
        {"pkg/__init__.py": "extra = 1\n", "tests/test_v.py": victim("assert pkg.extra == 1", "import pkg\n")},
        {"pkg/extra.py": "", "tests/test_a.py": "import pkg.extra\ndef test(): ...\n"},
    ),
    "that loads an old one": (
        in_library("KINDS = []\n", "assert not lib.KINDS") | {"kind.py": "import lib\nlib.KINDS.append(1)\n"},
        {"extra.py": "import kind\n", "tests/test_a.py": USES_EXTRA},
    ),
    "that only the runner imports": (
        in_library("KINDS = []\n", "assert not lib.KINDS") | {"pytest.ini": "[pytest]\naddopts = --doctest-modules\n"},
        {"extra.py": "import lib\nlib.KINDS.append(1)\n"},
    ),
}


@pytest.mark.parametrize("case", NEW_MODULES)
@pytest.mark.long_table
def test_a_break_by_a_new_module_is_found_with_a_warm_cache(repo, case):
    files, new = NEW_MODULES[case]
    assert outcome(recorded(repo, files).write(new).verify("tests")) == [
        "failed",
        "test-fails tests/test_v.py::test_victim",
    ]


@pytest.fixture
def warm(repo, tmp_path, tmp_path_factory):
    """A repository with a recorded run. The first test to ask makes the run, and the others get a copy of its cache."""
    files = in_library(ONE + "def unused():\n    return 3\n", "assert lib.one() == 1")
    kept, cache = tmp_path_factory.getbasetemp() / "warm-cache", tmp_path / "rlm/cache"
    if kept.exists():
        shutil.copytree(kept, cache)
        return repo.commit(BYSTANDERS | files)
    recorded(repo, files)
    shutil.copytree(cache, kept)
    return repo


def ran(repo, **options):
    result = repo.verify("tests", **options)
    assert result.passed
    return result.tests.run, result.tests.collected


@pytest.mark.slow
def test_only_what_a_change_reaches_runs_as_commits_land(warm):
    assert ran(warm.edit("README.md", "Shop", "A shop")) == (0, 5)
    assert ran(warm.edit("lib.py", "return 3", "return 4").append("lib.py", "# Note\n")) == (0, 5)
    assert ran(warm.edit("lib.py", "return 1", "return 2 - 1")) == (1, 5)
    assert ran(warm) == (0, 5)
    assert ran(warm.commit().edit("other.py", "0", "1 - 1")) == (4, 5)
    assert ran(warm.commit().edit("lib.py", "2 - 1", "_less(2)").append("lib.py", "def _less(n): return n - 1\n")) == (
        1,
        5,
    )
    assert ran(warm.commit().append("tests/test_v.py", "def test_more(): ...\n")) == (2, 6)
    assert ran(warm.commit().write({"tests/test_new.py": "def test(): ...\n", "NEWS.md": ""})) == (1, 7)
    assert ran(warm.commit().write({"tests/test_new.py": None})) == (0, 6)


@pytest.mark.slow
def test_the_report_says_why_every_test_ran(warm, monkeypatch):
    warm.append("lib.py", "print()\n")
    assert (
        detail(warm.verify("tests"), "tests-pass")
        == "5 passed; ran all: the edit at lib.py:5 may have an effect at import"
    )
    assert ran(warm) == (0, 5)
    assert detail(warm.verify("tests", all_tests=True), "tests-pass") == "5 passed; ran all: --all-tests"
    assert ran(warm, no_cache=True) == (5, 5)
    monkeypatch.setenv("CI", "true")
    assert detail(warm.verify("tests"), "tests-pass") == "5 passed; ran all: CI is set"


@pytest.mark.slow
def test_a_failure_is_never_reused(repo, tmp_path):
    switch = tmp_path / "switch"
    recorded(repo, in_library(ONE, f"assert lib.one() == 1 or __import__('os').path.exists({str(switch)!r})"))
    repo.edit("lib.py", "1", "2")
    assert [repo.verify("tests", all_tests=every).verdict for every in (True, False, False)] == ["failed"] * 3
    switch.touch()
    assert ran(repo) == (1, 5)


@pytest.mark.slow
def test_an_old_failure_does_not_make_every_test_run(repo):
    recorded(repo, in_library(ONE, "assert lib.one() == 1") | {"tests/test_old.py": "def test(): assert 0\n"})
    result = repo.edit("lib.py", "1", "2 - 1").verify("tests")
    assert (outcome(result), result.tests.run, result.tests.failing_at_base) == (
        ["passed"],
        2,
        ("tests/test_old.py::test",),
    )


@pytest.mark.slow
def test_a_fixtures_teardown_is_not_left_to_the_last_test(repo):
    files = with_fixture("module", "    yield 1\n    assert lib.one() == 1\n")
    files["tests/test_v.py"] += "def test_last(): ...\n"
    assert outcome(recorded(repo, files).edit(*TO_TWO).verify("tests"))[0] == "failed"


@pytest.mark.slow
def test_a_test_that_needs_the_one_before_it_is_no_alarm(repo):
    tests = "import lib\nseen = []\ndef test_a(): seen.append(1)\ndef test_b(): assert seen == [lib.one()]\n"
    result = recorded(repo, {"lib.py": ONE, "tests/test_v.py": tests}).edit("lib.py", "1", "2 - 1").verify("tests")
    assert outcome(result) == ["passed"]


@pytest.mark.slow
def test_a_function_that_no_test_calls_can_still_break_the_import(warm):
    assert outcome(warm.edit("lib.py", "return 3", "break").verify("tests")) == [
        "failed",
        "collection-error tests/test_v.py",
    ]


@pytest.mark.slow
def test_a_test_that_the_change_makes_skip_is_lost(repo):
    recorded(
        repo, {"lib.py": ONE, "tests/test_v.py": victim("lib.one() == 1 or pytest.skip()", "import lib, pytest\n")}
    )
    assert outcome(repo.edit(*TO_TWO).verify("tests")) == ["passed", "test-lost tests/test_v.py::test_victim"]


@pytest.mark.parametrize(
    "gate", ["pytestmark = pytest.mark.skipif(DOWN, reason='down')", "DOWN and pytest.skip(allow_module_level=True)"]
)
@pytest.mark.long_table
@pytest.mark.usefixtures("no_reruns")
@pytest.mark.slow
def test_a_recorded_skip_is_not_believed(repo, tmp_path, gate):
    service = tmp_path / "service"
    head = f"import ctypes, lib, pytest\nDOWN = bool(ctypes.CDLL(None).access({bytes(service)!r}, 0))\n{gate}\n"
    recorded(repo, {"lib.py": ONE, "tests/test_v.py": victim("assert lib.one() == 1", head)})
    service.touch()
    assert outcome(repo.edit(*TO_TWO).verify("tests")) == ["failed", "test-fails tests/test_v.py::test_victim"]
    # Nor is a recorded pass at the base, which would make the test look lost.
    assert repo.edit("lib.py", "2", "+1").verify("tests").passed
    service.unlink()
    assert outcome(repo.commit().edit("lib.py", "+1", "++1").verify("tests")) == ["passed"]


@pytest.mark.parametrize(
    "is_lenient",
    [
        "not os.path.exists(FLAG)",
        "not os.listdir(os.path.dirname(FLAG))",
        "os.system('test -e ' + FLAG)",
        "not subprocess.getoutput('echo $STRICT')",
    ],
)
@pytest.mark.long_table
@pytest.mark.usefixtures("no_reruns")
@pytest.mark.slow
def test_a_pass_does_not_outlast_its_surroundings(repo, tmp_path, monkeypatch, is_lenient):
    flag = tmp_path / "flags/strict"
    flag.parent.mkdir()
    head = f"import lib, os, subprocess\nFLAG = {str(flag)!r}\n"
    files = {"lib.py": ONE, "tests/test_v.py": victim(f"assert {is_lenient} or lib.one() == 1", head)}
    assert recorded(repo, files).edit(*TO_TWO).verify("tests").passed
    flag.touch()
    monkeypatch.setenv("STRICT", "1")
    assert repo.verify("tests").verdict == "failed"


@pytest.mark.slow
def test_tests_that_share_a_connection_always_run(repo):
    with socket.create_server(("127.0.0.1", 0)) as server:
        opens = (
            f"import socket, string\ndef test_opens(): string.s = socket.create_connection({server.getsockname()})\n"
        )
        files = {"lib.py": ONE, "tests/test_a.py": "def test_before(): ...\n", "tests/test_b.py": opens}
        assert ran(recorded(repo, files).edit(*TO_TWO)) == (5, 6)


def test_a_quick_suite_is_run_whole(warm, monkeypatch):
    monkeypatch.setattr(scope, "SECONDS_TO_COMPARE", 60)
    assert ran(warm.edit("README.md", "Shop", "A shop")) == (0, 5)
    assert "quicker than choosing" in detail(warm.edit("lib.py", "1", "+1").verify("tests"), "tests-pass")


@pytest.mark.slow
def test_a_hasty_record_serves_the_same_code_and_no_other(warm, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(scope, "SECONDS_TO_COMPARE", 60)
        patch.setattr(scope, "QUICK_SECONDS", 60)
        assert ran(warm.edit("lib.py", "return 1", "return +1")) == (5, 5)
    assert ran(warm) == (0, 5)
    assert ran(warm.edit("README.md", "Shop", "A shop")) == (0, 5)
    # Going by the full record of the base, the caller of the first edit runs again.
    assert ran(warm.edit("lib.py", "return 3", "return 4")) == (1, 5)


@pytest.mark.usefixtures("no_reruns")
@pytest.mark.slow
def test_a_variable_or_an_ignored_file_that_tests_read(repo, monkeypatch):
    library = "import os\ndef one():\n    return 1\n"
    files = in_library(library, "assert lib.one() == 1 or not (lib.os.getenv('STRICT') or open('.env').read())")
    repo.write({".env": ""})
    assert ran(recorded(repo, files | {".gitignore": ".env\n"}).edit(*TO_TWO), all_tests=True) == (5, 5)
    monkeypatch.setenv("UNREAD", "1")
    assert ran(repo) == (0, 5)
    assert repo.write({".env": "1"}).verify("tests").verdict == "failed"
    monkeypatch.setenv("STRICT", "1")
    assert repo.write({".env": ""}).verify("tests").verdict == "failed"


@pytest.mark.parametrize("module", ["dependency.py", "dependency/deep/inside.py"])
@pytest.mark.long_table
@pytest.mark.usefixtures("no_reruns")
@pytest.mark.slow
def test_an_upgraded_dependency(repo, tmp_path, module):
    python = make_environment(tmp_path / "env")
    file = site_of(python) / module
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("MOST = 2\n")
    files = in_library(f"from {module[:-3].replace('/', '.')} import MOST\n" + ONE, "assert lib.one() <= lib.MOST")
    assert ran(recorded(repo, files, python=python).edit(*TO_TWO), python=python) == (1, 5)
    file.write_text("MOST = 1  # Upgraded\n")
    assert repo.verify("tests", python=python).verdict == "failed"


@pytest.mark.slow
def test_a_test_that_fails_only_when_recorded_decides_nothing(repo):
    files = in_library(ONE, "assert not lib.one.__code__.co_names and lib.one() == 1")
    assert outcome(recorded(repo, files).edit(*TO_TWO).verify("tests")) == [
        "failed",
        "test-fails tests/test_v.py::test_victim",
    ]
    assert outcome(repo.edit("lib.py", "2", "+1").verify("tests")) == ["passed"]


@pytest.mark.slow
def test_runs_under_xdist_are_recorded(repo, with_plugins):
    options = {"python": with_plugins, "pytest_args": ["-n", "2"]}
    recorded(repo, in_library(ONE, "assert lib.one() == 1"), **options)
    assert ran(repo.edit("lib.py", "1", "2 - 1"), **options) == (1, 5)


@pytest.mark.slow
def test_a_long_selection_is_divided_among_the_workers_of_xdist(repo, with_plugins, monkeypatch):
    monkeypatch.setattr(scope, "SECONDS_A_WORKER", 1e-9)
    options = {"python": with_plugins, "pytest_args": ["-n", "2"]}
    in_a_worker = "import lib\ndef test_it(worker_id):\n    assert worker_id != 'master' and lib.one() == 1\n"
    recorded(repo, {"lib.py": ONE, "tests/test_a.py": in_a_worker, "tests/test_b.py": in_a_worker}, **options)
    assert ran(repo.edit("lib.py", "1", "2 - 1"), **options) == (2, 6)
    assert outcome(repo.edit("lib.py", "2 - 1", "2").verify("tests", **options)) == [
        "failed",
        "test-fails tests/test_a.py::test_it",
        "test-fails tests/test_b.py::test_it",
    ]


@pytest.mark.slow
def test_state_that_a_worker_leaves_behind_is_compared(repo, with_plugins, monkeypatch):
    monkeypatch.setattr(scope, "SECONDS_A_WORKER", 1e-9)
    options = {"python": with_plugins, "pytest_args": ["-n", "2"]}
    library = "kept = []\ndef put():\n    kept.append(1)\n"
    calls = "import lib\ndef test_it():\n    lib.put()\n"
    recorded(repo, {"lib.py": library, "tests/test_a.py": calls, "tests/test_b.py": calls}, **options)
    assert "leave in lib.kept" in detail(repo.edit("lib.py", "1", "2").verify("tests", **options), "tests-pass")


def test_files_are_shared_out_by_their_seconds():
    seconds = {"a.py::t": 5.0, "b.py::t": 4.0, "c.py::t": 3.0, "d.py::t": 0.5}
    cases = {id[:4]: [Case(id, id, 0, 1)] for id in seconds}
    shares = [scope.shares_of(Recollection(cases=cases, seconds=seconds, processes=n)) for n in (1, 3)]
    assert shares == [[], [{"a.py": 5.0, "d.py": 0.5}, {"b.py": 4.0, "c.py": 3.0}]]


@pytest.mark.slow
def test_a_new_module_runs_only_the_tests_that_use_it(warm):
    assert ran(warm.write({"scripts/tool.py": "print('hello')\n"})) == (0, 5)
    warm.write({"numbers_of_lib.py": "import math\nFIRST = 1\ndef first():\n    return FIRST\n"})
    warm.edit("lib.py", ONE, "from numbers_of_lib import first\ndef one():\n    return first()\n")
    assert ran(warm) == (1, 5)


@pytest.mark.slow
def test_what_predecessors_leave_by_chance_is_not_compared(repo):
    library = "import os, time\nKEPT = {}\ndef keep():\n    KEPT[0] = os.urandom(8)\n"
    library += "def one():\n    global SEEN\n    SEEN = time.time()\n    return 1\n"
    recorded(repo, in_library(library, "assert lib.one() == 1") | {"tests/test_a.py": FIRST.format("keep()")})
    assert ran(repo.edit("lib.py", "return 1", "return 2 - 1")) == (2, 6)


@pytest.mark.slow
def test_comparing_rests_once_it_has_failed_twice(repo):
    recorded(
        repo, in_library("import os\ndef one():\n    global N\n    N = os.urandom(8)\n    return 1\n", "lib.one()")
    )
    said = [detail(repo.edit("lib.py", "return ", "return +").verify("tests"), "tests-pass") for _ in range(5)]
    assert ["lately" in each for each in said] == [False, False, True, True, False]


@pytest.mark.slow
def test_an_edit_that_moves_no_line_spares_the_tests_about_lines(repo):
    about_lines = "import lib\ndef test_line():\n    assert lib.one.__code__.co_firstlineno == 1\n"
    recorded(repo, in_library(ONE, "assert lib.one() == 1") | {"tests/test_a.py": about_lines})
    assert ran(repo.edit("lib.py", "1", "2 - 1")) == (1, 6)


@pytest.mark.slow
def test_a_newer_interpreter(repo, tmp_path):
    python = make_environment(tmp_path / "env", python=other_python("3.14", "3.13", "3.12"))
    recorded(repo, in_library(ONE, "assert lib.one() == 1"), python=python)
    assert ran(repo.edit("lib.py", "1", "2 - 1"), python=python) == (1, 5)


@pytest.mark.slow
def test_arguments_may_name_tests_that_are_not_selected(repo):
    arguments = ["tests/test_v.py::test_victim", "tests/test_zother.py::test_a"]
    recorded(repo, in_library(ONE, "assert lib.one() == 1"), pytest_args=arguments)
    assert ran(repo.edit("lib.py", "1", "2 - 1"), pytest_args=arguments) == (1, 2)


@pytest.mark.slow
def test_fail_fast_stops_at_the_likeliest_failure(repo):
    recorded(repo, in_library(ONE, "assert lib.one() == 1"))
    result = repo.edit("other.py", "0", "1").verify("tests", fail_fast=True)
    assert (result.verdict, result.tests.run) == ("failed", 1)
    assert detail(result, "tests-pass") == "1 broken by the change; stopped after 1 of 5 (--fail-fast)"
    # Every test must run now, and the one that failed last goes first.
    result = repo.edit(*TO_TWO).verify("tests", fail_fast=True, all_tests=True)
    assert result.verdict == "failed" and result.tests.run < 5


@pytest.mark.usefixtures("no_reruns")
@pytest.mark.slow
def test_fail_fast_goes_on_past_a_failure_that_is_not_the_changes(repo):
    repo.commit(BYSTANDERS | {"tests/test_a.py": "def test(): assert 0\n"}).edit("other.py", "0", "1")
    assert repo.verify("tests", fail_fast=True).verdict == "failed"
    assert ran(repo.edit("other.py", "1", "1 - 1"), fail_fast=True, no_cache=True) == (5, 5)


@pytest.mark.usefixtures("no_reruns")
@pytest.mark.slow
def test_data_that_feeds_parametrize(repo):
    test = "import pytest, lib\n@pytest.mark.parametrize('n', lib.SIZES)\ndef test(n):\n    assert n\n"
    recorded(repo, {"lib.py": "SIZES = [1]\n", "tests/test_v.py": test}).edit("lib.py", "1", "1, 0")
    assert outcome(repo.verify("tests")) == ["failed", "test-fails tests/test_v.py::test[0]"]


@pytest.mark.usefixtures("no_reruns")
@pytest.mark.slow
def test_every_caller_is_known_though_their_files_have_one_name(repo):
    paths = ("a/tests/test_v.py", "b/tests/test_v.py")
    files = {"lib.py": ONE, "pytest.ini": "[pytest]\naddopts = --import-mode=importlib\n"}
    result = (
        recorded(repo, files | dict.fromkeys(paths, victim("assert lib.one() == 1")))
        .edit("lib.py", "1", "2")
        .verify("tests")
    )
    assert (outcome(result), result.tests.run) == (
        ["failed", *(f"test-fails {path}::test_victim" for path in paths)],
        2,
    )


@pytest.mark.usefixtures("no_reruns")
@pytest.mark.slow
def test_an_untracked_test_and_a_renamed_one(warm):
    long = f"tests/test_{'long_' * 30}.py"
    warm.git("mv", "tests/test_v.py", long)
    result = warm.write({"tests/test_new.py": victim("assert not lib.one()")}).verify("tests")
    assert (outcome(result), result.tests.run) == (["failed", "test-fails tests/test_new.py::test_victim"], 2)


def test_selection_is_given_up_once_comparing_has_taken_longer_than_the_whole_suite(monkeypatch):
    monkeypatch.setattr(scope, "SECONDS_TO_COMPARE", 1)
    case, passed = Case("t.py::a", "t.py::a", 0, 1), Result(CaseOutcome.PASSED)
    known = Recollection(cases={"t.py": [case]}, results={"t.py::b": passed}, edited={"lib.py"})
    known.seconds, known.whole = {"t.py::a": 1, "t.py::b": 20}, SimpleNamespace(seconds=25)
    assert [bool(scope.why_not_select(known, measured)) for measured in (0, 10, 30)] == [False, False, True]


def test_the_time_to_collect_counts_on_both_sides_of_the_choice(monkeypatch):
    monkeypatch.setattr(scope, "SECONDS_TO_COMPARE", 1)
    case, passed = Case("t.py::a", "t.py::a", 0, 1), Result(CaseOutcome.PASSED)
    known = Recollection(cases={"t.py": [case]}, results={"u.py::b": passed}, edited={"lib.py"}, knows_files=True)
    known.collecting = {"t.py": 1, "u.py": 5}
    assert not scope.why_not_select(known)
    known.knows_files = False
    assert scope.why_not_select(known)


@pytest.mark.slow
def test_the_marks_on_changed_lines_are_no_shared_state(repo):
    recorded(repo, in_library("import builtins\n" + ONE, "assert lib.one() == 1"))
    assert ran(repo.edit("lib.py", "1", "2 - 1"), all_tests=True) == (5, 5)
    assert ran(repo) == (0, 5)


@pytest.mark.slow
def test_the_same_code_is_compared_only_once(repo, monkeypatch):
    files = in_library(ONE, "assert lib.one() == 1") | {"tests/test_a.py": "import os\ndef test(): os.system(':')\n"}
    assert ran(recorded(repo, files).edit("lib.py", "1", "2 - 1")) == (2, 6)
    monkeypatch.delattr(sides.Sides, "run_as_recorded")
    assert ran(repo.edit("README.md", "Shop", "A shop")) == (1, 6)
