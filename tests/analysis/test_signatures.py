import ast

import pytest

from rlm_cli.analysis.signatures import pair_parameters


def pairing(old, new):
    return pair_parameters(*(ast.parse(f"def f({parameters}): pass").body[0].args for parameters in (old, new)))


@pytest.mark.parametrize(
    ("old", "new", "keeps_calls"),
    [
        ("a", "a, b=1", True),
        ("a, *, b", "a, b", True),
        ("a, *args, **kw", "x, *rest, **more", True),
        ("a", "a, b", False),
        ("a, b", "b, a", False),
        ("a=1", "a", False),
        ("a", "a, /", False),
        ("a, b", "a, *, b", False),
        ("a, *args", "a", False),
        ("a, **kw", "a", False),
        ("a, **kw", "a, b=1, **kw", False),
    ],
)
def test_whether_old_calls_mean_the_same(old, new, keeps_calls):
    assert pairing(old, new).keeps_calls is keeps_calls


def test_parameters_pair_by_name_and_then_by_place():
    found = pairing("a, b, c", "a, x, *, y, z=1")
    assert (found.renamed, found.dropped, found.added, found.required) == ({"b": "x"}, ("c",), ("y", "z"), ("y",))
