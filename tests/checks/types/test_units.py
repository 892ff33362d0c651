import ast

import pytest

from rlm_cli.checks.types.units import Export, UnitKind, lines_of, units_of


def units(source):
    return units_of(ast.parse(source))


def test_a_function_has_the_names_of_its_header_apart_from_those_of_its_body():
    (unit,) = units("def total(cart: Cart): return tax(cart.sum)")
    assert (unit.header_uses, unit.body_uses) == ({"Cart"}, {"tax", "cart", ".sum", "total"})
    assert list(unit.exports) == [Export("total", is_member=False, is_function=True)]


@pytest.mark.parametrize(
    ("source", "kind", "defines"),
    [
        ("a = b = f()", UnitKind.ASSIGNMENT, {"a", "b"}),
        ("a: int = field()", UnitKind.ALIAS, {"a"}),
        ("a = (b := 1)", UnitKind.ALIAS, {"a", "b"}),
        ("import a.b", UnitKind.ALIAS, {"a"}),
        ("from a import b as c", UnitKind.ALIAS, {"c"}),
        ("from a import *", UnitKind.CONTROL, {"*"}),
        ("__all__ = []", UnitKind.CONTROL, {"__all__"}),
        ("del a", UnitKind.CONTROL, {"a"}),
        ("for a in b: pass", UnitKind.CONTROL, {"a"}),
        ("class A(B): pass", UnitKind.CLASS, {"A"}),
        ("'Text'", UnitKind.TEXT, set()),
    ],
)
def test_each_statement_has_a_kind_and_defines_names(source, kind, defines):
    assert (units(source)[0].kind, units(source)[0].defines) == (kind, defines)


def test_a_pattern_defines_all_that_it_captures():
    assert units("match a:\n    case {'k': b, **rest}: pass")[1].defines == {"b", "rest"}


@pytest.mark.parametrize(
    ("edited", "is_same"),
    [
        ("def f(a: int = 2, b=1): return 2", True),
        ("def f(a: int = 1, b=2): return 1", False),
        ("def f(a: int, b=1): return 1", False),
        ("def f(a: int = 1, b=1): raise E", False),
    ],
)
def test_a_signature_holds_what_callers_are_checked_against(edited, is_same):
    assert (units("def f(a: int = 1, b=1): return 1")[0].signature == units(edited)[0].signature) is is_same


def test_a_member_is_checked_with_the_header_of_its_class():
    assert lines_of(units("class A:\n    n = 1\n    def f(self):\n        pass")[2:]) == [(1, 1), (3, 4)]
