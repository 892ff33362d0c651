"""Finding the place that a SEARCH text means."""

import pytest

from rlm_cli.repair.edits.matching import NoMatchError, replaced
from rlm_cli.repair.edits.reply import EditError, Replacement


def after(text, old, new, path="m.py"):
    return "\n".join(replaced(path, text.split("\n"), Replacement(path, ((old.split("\n"), new.split("\n")),))))


MATCHES = {
    "the same lines": ("a\nb\nc", "b", "x\ny", "a\nx\ny\nc"),
    "trailing blanks": ("a  \nb", "a", "x", "x\nb"),
    "blank lines around": ("a\nb\nc", "\nb\n", "\nx\n", "a\nx\nc"),
    "a blank line left out": ("a\n\nb", "a\nb", "x", "x"),
    "indentation that tells two apart": ("  a\n    a", "    a", "    x", "  a\n    x"),
    "no indentation": ("if a:\n    b", "b", "if c:\n    d", "if a:\n    if c:\n        d"),
    "narrower indentation": ("if a:\n    b", "if a:\n  b", "if a:\n  if c:\n    b", "if a:\n    if c:\n        b"),
    "spaces for tabs": ("if a:\n\tb", "    b", "    if c:\n        b", "if a:\n\tif c:\n\t\tb"),
    "only the search drifted": ("if a:\n    b", "b", "    c", "if a:\n    c"),
    "a part of a line": ("x = f(a) + ff(a)", "f(a)", "g(a)", "x = g(a) + ff(a)"),
    "fences": ("a", "```\na\n```", "```\nb\n```", "b"),
    "an empty search": ("a", "", "b", "a\nb"),
}


@pytest.mark.parametrize("case", MATCHES)
def test_the_one_match_is_replaced(case):
    text, old, new, result = MATCHES[case]
    assert after(text, old, new) == result


def test_fences_are_text_outside_python():
    assert after("a", "a", "```\nb\n```", "a.md") == "```\nb\n```"


@pytest.mark.parametrize("text", ["a\na", "a\n    a", "  a\n    a", "f(a)\ng(a)"])
def test_two_matches_are_never_guessed_between(text):
    with pytest.raises(EditError, match=r"matches 2 places in m\.py \(lines 1"):
        after(text, "a", "x")


def test_a_miss_quotes_the_nearest_lines_only_if_they_are_alike():
    with pytest.raises(NoMatchError, match=r"nearest lines are:\ntotal = 10$"):
        after("import os\ntotal = 10", "total = 1", "x")
    with pytest.raises(NoMatchError, match=r"nothing was applied\.$"):
        after("import os", "total = 1", "x")
