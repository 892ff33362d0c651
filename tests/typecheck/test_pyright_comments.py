import pytest

from rlm_cli.typecheck.pyright import comments


def test_only_real_comments_that_can_hide_an_error_count():
    source = b"# pyright: strict\na = '# type: ignore'\nb  # type: ignore[x]\nc  # pyright: ignore\n# pyright: basic\n"
    assert comments.silencing_lines(source) == [3, 4, 5]


@pytest.mark.parametrize(
    ("source", "other_version", "expected"),
    [
        (b"a  # type: ignore\n", b"a  # type: ignore\n", b"a  # - ignore\n"),
        (b"# type: ignore\na\n", b"# type: ignore\nb\n", b"# type: ignore\na\n"),
        (b"# type: ignore\na\n", b"a\n# type: ignore\n", b"# - ignore\na\n"),
        (b"a\n# pyright: basic\n", b"b\n# pyright: basic\n", b"a\n# pyright: basic\n"),
        (b"# pyright: strict, reportX=false\n", b"", b"# pyright: strict # strict, reportX=false\n"),
    ],
)
def test_comments_are_disarmed_unless_both_versions_have_them_for_the_whole_file(source, other_version, expected):
    assert comments.unsilenced(source, other_version) == expected


def test_strictness_is_put_back_only_if_it_was_lost():
    strict = b"# pyright: strict\n"
    assert comments.lost_strictness(strict, b"") == b"\n" + strict
    assert comments.lost_strictness(strict, strict) == comments.lost_strictness(b"", b"") == b""
