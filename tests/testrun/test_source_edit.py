"""How two versions of a module differ when they run."""

import ast

import pytest

from rlm_cli.testrun.selection.source_edit import compare


def edit_of(old, new):
    return compare(old.encode(), ast.parse(old), new.encode(), ast.parse(new))


@pytest.mark.parametrize(
    ("old", "new", "functions"),
    [
        ("def f(): return 1", "# A note\ndef f():\n    return (1)", []),
        ("def f(): return 1", "\ndef f(): return 2", [("f", 1, 2)]),
        ("class C:\n def f(self): return 1", "class C:\n def f(self): return 2", [("f", 2, 2)]),
        ("def f():\n def g(): return 1\n return g", "def f():\n def g(): return 2\n return g", [("g", 2, 2)]),
        ("def f(): return 1", "def f(): return _g()\ndef _g(): return 1", [("f", 1, 1)]),
    ],
)
def test_an_edit_inside_functions(old, new, functions):
    edit = edit_of(old, new)
    assert (edit.functions, edit.is_outside_functions) == (functions, False)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("N = 1", "N = 2"),
        ("def f(n=1): return n", "def f(n=2): return n"),
        ("def f():\n 'a'\n return 1", "def f():\n 'b'\n return 1"),
        ("def f(): pass", "def f(): return 1"),
        ("def f(): yield 1", "def f(): return [1]"),
        ("", "def public(): ..."),
        ("", "def _helper(n=print()): ..."),
        ("", "def _helper():\n '>>> 1'"),
        ("N = '_helper'", "N = '_helper'\ndef _helper(): ..."),
        ("N = globals()", "N = globals()\ndef _helper(): ..."),
    ],
)
def test_an_edit_that_shows_without_a_call(old, new):
    assert edit_of(old, new).is_outside_functions


@pytest.mark.parametrize(
    ("added", "has_effects"),
    [
        ("import os\nSIZES = list(range(3))", False),
        ("@pytest.fixture\ndef prices(): ...", False),
        ("class TestCart(Base): ...", False),
        ("register(1)", True),
        ("N = register(1)", True),
        ("lib.N = 1", True),
        ("class Fake(Plugin): ...", True),
        ("@app.route('/')\ndef home(): ...", True),
        ("pytest_plugins = ['more']", True),
    ],
)
def test_what_a_test_module_may_do_to_others_at_import(added, has_effects):
    assert edit_of("", added).has_effects == has_effects
