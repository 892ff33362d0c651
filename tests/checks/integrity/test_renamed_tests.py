"""The base's tests under the names that a change gave the code."""

import pytest
from support.snapshots import change_of

from rlm_cli.checks.integrity.renamed_tests import Carrier
from rlm_cli.checks.integrity.renames import Renames

CART = "def total(prices):\n    return sum(prices) + 1\n"


def carried(old, new=b""):
    change = change_of({"cart.py": CART}, {"cart.py": CART.replace("total", "due")})
    return Carrier(Renames(change)).carried(old, new, "test_cart.py")


OLD = 'from cart import (\n    total,\n)\n\x0c\nassert "é total" and total([]) == 1\n'
CARRIED = 'from cart import due as total; from cart import due\n\n\n\x0c\nassert "é total" and due([]) == 1\n'


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    ],
)
def test_names_follow_while_text_line_numbers_and_bytes_stay(saved):
    assert carried(saved(OLD)) == saved(CARRIED)


def test_a_name_that_only_the_author_imports_is_imported_too():
    assert (
        carried(b"import os\ntotal([])\n", b"from cart import due\ndue([])\n")
        == b"import os; from cart import due\ndue([])\n"
    )


def test_fields_of_f_strings_and_names_to_patch_follow():
    old = b'patch("cart.total"), f"total {total([])}"\n'
    assert carried(old) == b'patch("cart.due"), f"total {due([])}"\n'
