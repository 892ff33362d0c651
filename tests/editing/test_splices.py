"""Replacing parts of a text, and cutting and pasting whole statements."""

import ast

import pytest

from rlm_cli.editing.source import Lines, Span
from rlm_cli.editing.splices import Splices
from rlm_cli.editing.statements import cut, paste, with_comments
from rlm_cli.errors import RlmError


def splices_of(text, *edits):
    splices = Splices(Lines(text), "a.py")
    for start, end, new in edits:
        splices.replace(Span(start, end), new)
    return splices


def test_edits_are_made_by_the_old_offsets_and_each_only_once():
    splices = splices_of("abcdef", (4, 5, "EE"), (0, 1, "AAA"), (4, 5, "EE"), (4, 4, "2"), (4, 4, "1"))
    assert splices.result() == "AAAbcd21EEf"
    assert splices.new_offset(5) == 10


def test_deletions_may_overlap_but_replacements_may_not():
    splices = splices_of("abcdef", (1, 4, ""), (2, 5, ""))
    assert (splices.result(), splices.new_offset(3)) == ("af", None)
    with pytest.raises(RlmError, match=r"collide at a\.py:2"):
        splices_of("a\nbcdef", (2, 5, "x"), (3, 6, "y")).result()


def test_an_edit_that_changes_nothing_is_none():
    assert splices_of("abc", (0, 2, "ab")).is_empty


def test_taken_text_has_its_own_edits_and_leaves_the_others():
    splices = splices_of("abcdef", (2, 3, "C"), (5, 6, "F"))
    assert splices.take(Span(1, 4)) == "bCd"
    assert splices.result() == "abcdeF"


@pytest.mark.parametrize(
    ("text", "index", "taken", "rest"),
    [
        ("a\n\n# Why.\n@d\ndef f(): ...\n\n\nb\n", 1, "# Why.\n@d\ndef f(): ...\n", "a\n\n\nb\n"),
        ("a\n\n\nx\n\nb\n", 1, "x\n", "a\n\n\nb\n"),
        ("# Licence.\nx\n\nb\n", 0, "x\n", "# Licence.\n\nb\n"),
        ("x\n\n\nb\n", 0, "x\n", "b\n"),
        ("a\r\n\r\nx", 1, "x\n", "a\r\n"),
    ],
)
def test_cutting_takes_the_comments_along_and_leaves_the_wider_gap(text, index, taken, rest):
    splices, tree = splices_of(text), ast.parse(text)
    assert cut(splices, [with_comments(splices.source, tree, tree.body[index])]) == taken
    assert splices.result() == rest


@pytest.mark.parametrize(
    ("text", "offset", "result"),
    [("", 0, "x\n"), ("a", 1, "a\n\n\nx\n"), ("a\r", 2, "a\r\r\rx\r"), ("a\r\n", 0, "x\r\n\r\n\r\na\r\n")],
)
def test_pasting_leaves_two_blank_lines_with_the_files_own_endings(text, offset, result):
    paste(splices := splices_of(text), offset, "x\n")
    assert splices.result() == result
