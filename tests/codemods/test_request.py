import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.properties import DOTTED, NAMES, jumbles, seeded

from rlm_cli.codemods.operations import Move, Rename, RenameParameter
from rlm_cli.codemods.request import parse_request


@seeded(100)
@given(
    target=DOTTED,
    new=NAMES,
    parameter=st.none() | NAMES,
    quote=st.sampled_from(["", "`", "'"]),
    verb=st.sampled_from(["rename", "Rename", "please  rename"]),
    end=st.sampled_from(["", ".", "\n"]),
)
def test_a_rename_is_understood_and_one_that_asks_for_more_is_not_mechanical(target, new, parameter, quote, verb, end):
    text = f"{verb} {f'parameter {parameter} of ' if parameter else ''}{quote}{target}{quote} to {quote}{new}{quote}"
    assert parse_request(text + end) == (RenameParameter(target, new, parameter) if parameter else Rename(target, new))
    assert parse_request(f"{text} and add a test") is None


@seeded(200)
@given(jumbles("rename ", "move ", "parameter ", "the ", "of ", " to ", "a.b", "c", "/", ".py", "::", "`"))
def test_a_request_names_only_what_its_text_holds(text):
    request = parse_request(text)
    assert request is None or set(request.target + request.new) <= {*text, "."}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Rename the function `shop.cart.total()` to 'amount'.", Rename("shop.cart.total", "amount", kind="function")),
        ("rename total in shop/cart.py to amount", Rename("shop.cart.total", "amount")),
        ("rename module to unit", Rename("module", "unit")),
        ("RENAME PARAMETER tax OF total TO Rate", RenameParameter("total", "Rate", "tax")),
        ("rename the tax argument of total to rate", RenameParameter("total", "rate", "tax")),
        ("move total from shop.cart to a new module shop.sums", Move("shop.cart.total", "shop.sums")),
        ("rename x to y and add a docstring", None),
        ("rename variables to be clearer", None),
        ("rename total to something", None),
        ("move the validation into a helper", None),
        ("", None),
    ],
)  # fmt: skip
def test_only_one_plain_rename_or_move_is_mechanical(text, expected):
    assert parse_request(text) == expected


def test_parsing_a_request_loads_nothing_heavy():
    code = "import sys, rlm_cli.codemods as c; c.parse_request('rename a to b'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"libcst", "rlm_cli.analysis.code_change"}.isdisjoint(loaded)
