"""Which of the collected tests a run takes."""

import pytest

from rlm_cli.probes.choosing import choose
from rlm_cli.probes.suite_messages import Case, CaseFilter

CASES = [Case(f"t.py::a[{name}]", "t.py::a", place, 1) for place, name in enumerate("xyz")]
# The second case, as another process named it.
RENAMED = CASES[1]._replace(id="t.py::a[0x7f]")


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [
        (CaseFilter(), [True, True, True]),
        (CaseFilter(only=()), [False, False, False]),
        (CaseFilter(only=(CASES[0]._replace(position=2),)), [True, False, False]),
        (CaseFilter(only=(RENAMED,)), [False, True, False]),
        (CaseFilter(done=(RENAMED,)), [True, False, True]),
        (CaseFilter(without=frozenset([CASES[0].id, RENAMED.id])), [False, True, True]),
        (CaseFilter(done=(CASES[0],), shard=(1, 2)), [False, False, True]),
    ],
)
def test_a_test_goes_by_its_id_or_else_by_its_place(wanted, chosen):
    assert choose(CASES, wanted) == chosen
