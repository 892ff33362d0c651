"""What a failure is put down to, given how the test comes out in further runs."""

import itertools
from types import SimpleNamespace

import pytest

from rlm_cli.checks.tests.reruns import Cause, Reruns, Suspect
from rlm_cli.testrun.suite_run import Case, CaseOutcome, Result

OUTCOMES = {".": Result(CaseOutcome.PASSED), "F": Result(CaseOutcome.FAILED), "?": None}


@pytest.mark.parametrize(
    ("alone", "in_the_suite", "cause"),
    [
        # The outcomes of the new version and of the base, each repeated for as long as needed.
        (("F", "."), None, Cause.CHANGE),
        (("F", "?"), None, Cause.CHANGE),
        ((".", "."), (".", "."), Cause.CHANCE),
        ((".", "."), ("F", "."), Cause.CHANGE_IN_ORDER),
        (("?", "."), ("?", "."), Cause.CHANGE_IN_ORDER),
        (("F", "F"), ("F", "."), Cause.CHANGE_IN_ORDER),
        (("F", "F"), ("F", "F"), Cause.BASE),
        (("F.", "."), None, Cause.CHANGE),
        (("F.......", "."), None, Cause.CHANCE),
        (("F.", ".....F"), None, Cause.CHANCE),
    ],
)
def test_the_cause_of_one_failure(alone, in_the_suite, cause):
    plans = {True: alone, False: in_the_suite or ()}
    script = {(side, how): itertools.cycle(text) for how in plans for side, text in zip("hb", plans[how], strict=False)}

    def rerun(side, cases, alone):
        return [OUTCOMES[next(script[side, alone])] for _ in cases]

    case = Case("t.py::a", "t.py::a", 0, 1)
    suspect = Suspect(case, case, failure=None)
    Reruns(SimpleNamespace(head="h", base="b"), SimpleNamespace(rerun=rerun)).judge_failures([suspect])
    assert suspect.cause is cause
