"""A file's bytes come back as they were, but for the edit."""

import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlm_cli.editing.source import Lines, SourceText

FILES = {
    "CRLF": b"a = 1\r\nold = 2\r\n",
    "mixed endings": b"a = 1\r\nold = 2\rb = 3\nc = 4\r\n",
    "no final newline": b"a = 1\nold = 2",
    "a byte order mark": b"\xef\xbb\xbfold = 2\n",
    "a form feed": b"a = 1\n\x0c\nb = '\x0c\xc2\x85'\nold = 2\n",
    "Latin-1": b"# coding: latin-1\na = '\xe9'\nold = 2\n",
    "bytes that are not UTF-8": b"# \xe9\nold = 2\n",
    "an unknown encoding": b"# coding: nothing\nold = 2\n",
    "a codec that is not for text": b"# coding: hex\nold = 2\n",
    "two spellings of one character": b"# coding: cp932\na = '\x87\x90\x81\xe0'\nold = 2\n",
}


@pytest.mark.parametrize("is_python", [True, False])
@pytest.mark.parametrize("kind", FILES)
def test_only_the_edit_changes(kind, is_python):
    source, expected = SourceText(FILES[kind], is_python), FILES[kind].replace(b"old", b"new")
    assert source.encoded(source.text.replace("old", "new")) == expected
    assert source.encoded(source.joined(source.split())) == FILES[kind]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([b"\r", b"\n", b"\x0c", b"a", b"\xc3\xa9", b"\xe9", b"\xef\xbb\xbf"])), st.booleans())
def test_any_bytes_come_back(parts, is_python):
    source = SourceText(b"".join(parts), is_python)
    assert source.encoded(source.joined(source.split())) == b"".join(parts)


def test_a_new_line_takes_the_usual_ending_and_the_others_keep_theirs():
    assert Lines("a\nb\r\nc\r\nd").joined(["a", "x", "b", "c", "d", "y"]) == "a\nx\r\nb\r\nc\r\nd\r\ny"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
def test_a_node_is_found_after_letters_of_several_bytes(encoding):
    content = ("# coding: latin-1\n" * (encoding == "latin-1") + "f('é', here)\n").encode(encoding)
    source = SourceText(content, is_python=True)
    assert source[source.span_of(ast.parse(content).body[0].value.args[1])] == "here"
