from rlm_cli.git.changed_files import Hunk, LineMap

# Old line 2 became new lines 2 and 3, and old lines 5 and 6 were removed after new line 5.
LINES = LineMap((Hunk(range(2, 3), range(2, 4)), Hunk(range(5, 7), range(6, 6))))


def test_lines_are_followed_back_past_insertions_and_removals():
    assert [LINES.old_line(line) for line in range(1, 7)] == [1, None, None, 3, 4, 7]


def test_a_removal_touches_only_a_span_that_has_lines_on_both_sides_of_it():
    spans = [(1, 1), (1, 2), (3, 4), (4, 5), (5, 6), (6, 9)]
    assert [span for span in spans if LINES.touches(*span)] == [(1, 2), (3, 4), (5, 6)]
