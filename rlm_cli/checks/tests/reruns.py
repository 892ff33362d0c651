"""Runs failing tests again, to tell the failures that the change causes from those that chance does.

A test runs alone a few times on each side. If it always fails on the new version and never on the base, the change
broke it. If both sides do the same, it may need the tests before it, so the whole suite runs on both. If it fails only
sometimes, and not on the base, a larger sample decides.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.checks.tests.sides import Sides
from rlm_cli.testrun.suite_run import Case

# With more test functions than this failing twice, chance is no explanation, and only a sample runs further.
_FEW = 3
# Of tests that fail in one place with one message, this many speak for the rest.
_MOST_ALIKE = 20
# A test that fails only sometimes is the change's fault if, in this many more runs of each side,
# it fails at least that often on the new version and never on the base.
_SAMPLES = 10
_OFTEN = 4


class Cause(Enum):
    CHANGE = auto()
    # The change, but it shows only when other tests run first.
    CHANGE_IN_ORDER = auto()
    CHANCE = auto()
    # It fails at the base too.
    BASE = auto()


@dataclass(eq=False)
class Suspect:
    """A test that failed on the new version and was not seen to fail on the base, with a tally of its runs."""

    head: Case
    base: Case | None
    # Equal for tests that fail alike.
    failure: Hashable
    passed_at_base: bool = False
    cause: Cause = Cause.CHANCE
    head_runs: int = 1
    head_failures: int = 1
    # Alone, it fails on both sides.
    needs_other_tests: bool = False


class Reruns:
    def __init__(self, change: CodeChange, sides: Sides) -> None:
        self._change, self._sides = change, sides

    def judge_failures(self, suspects: list[Suspect]) -> None:
        """Set the cause of each suspect. Of many, only a sample gets the full number of runs."""
        if len({suspect.head.function for suspect in suspects}) <= _FEW:
            # A recorded pass on the base counts as one of its two rounds. The other shows how it stands today.
            base_rounds = 1 if all(suspect.passed_at_base for suspect in suspects) else 2
            self._judge(suspects, head_rounds=3, base_rounds=base_rounds)
            return
        groups: dict[object, list[Suspect]] = defaultdict(list)
        for suspect in suspects:
            groups[suspect.failure].append(suspect)
        asked = [suspect for group in groups.values() for suspect in group[:_MOST_ALIKE]]
        again = dict(zip(asked, self._failures(asked, at_head=True, alone=True), strict=True))
        steady = [
            suspect
            for group in groups.values()
            for suspect in group
            if again.get(suspect, all(again[other] for other in group[:_MOST_ALIKE]))
        ]
        sample = list({suspect.head.function: suspect for suspect in steady}.values())[:_FEW]
        self._judge(sample, head_rounds=1, base_rounds=1)
        if all(suspect.cause is Cause.CHANGE for suspect in sample):
            for suspect in steady:
                suspect.cause = Cause.CHANGE
        self._judge([suspect for suspect in suspects if suspect.cause is Cause.CHANCE], head_rounds=3, base_rounds=2)

    def judge_hangs(self, suspects: list[Suspect]) -> None:
        """Judge tests that hung. Each further run costs the whole wait, so there are few."""
        if len(suspects) > 1 or self._sides.hangs.hung_alone.intersection(suspect.head.id for suspect in suspects):
            for suspect in suspects:
                suspect.cause = Cause.CHANGE
        elif left := self._judge_in(suspects, head_rounds=1, base_rounds=0, alone=True):
            self._judge_in(left, head_rounds=1, base_rounds=1, alone=False)

    def _judge(self, suspects: list[Suspect], head_rounds: int, base_rounds: int) -> None:
        # Alone, a test may pass on the new version or fail on the base only for want of the tests before it.
        alike = self._judge_in(suspects, head_rounds, base_rounds, alone=True)
        self._judge_in(alike, head_rounds=2, base_rounds=2, alone=False)

    def _judge_in(self, suspects: list[Suspect], head_rounds: int, base_rounds: int, alone: bool) -> list[Suspect]:
        """Set each one's cause. Returns those for which the two sides did steadily the same."""
        # One side after the other: in turns, a test that alternates would always fail on the same side.
        head = self._count(suspects, head_rounds, at_head=True, alone=alone)
        failing = [suspect for index, suspect in enumerate(suspects) if head[index]]
        base = dict(zip(failing, self._count(failing, base_rounds, at_head=False, alone=alone), strict=True))
        alike, unsteady = [], []
        for suspect, failures in zip(suspects, head, strict=True):
            at_base = base.get(suspect, 0)
            suspect.cause = Cause.CHANCE
            if failures == head_rounds and not at_base:
                suspect.cause = Cause.CHANGE if alone else Cause.CHANGE_IN_ORDER
            elif failures == head_rounds and at_base == base_rounds:
                suspect.cause = Cause.BASE
                suspect.needs_other_tests |= alone
                alike.append(suspect)
            elif not failures:
                alike.append(suspect)
            elif not at_base and suspect.base and alone:
                unsteady.append(suspect)
        self._sample(unsteady)
        return alike

    def _sample(self, suspects: list[Suspect]) -> None:
        for _ in range(_SAMPLES):
            failed = self._failures(suspects, at_head=False, alone=True)
            suspects = [suspect for index, suspect in enumerate(suspects) if not failed[index]]
        for suspect, failures in zip(suspects, self._count(suspects, _SAMPLES, at_head=True, alone=True), strict=True):
            if failures >= _OFTEN:
                suspect.cause = Cause.CHANGE

    def _count(self, suspects: list[Suspect], rounds: int, at_head: bool, alone: bool) -> list[int]:
        counts = [0] * len(suspects)
        for done in range(rounds):
            # A whole suite is slow, and once each has passed on the new version, more runs change nothing.
            if not alone and done and at_head and all(count < done for count in counts):
                break
            counts = [sum(pair) for pair in zip(counts, self._failures(suspects, at_head, alone), strict=True)]
        return counts

    def _failures(self, suspects: list[Suspect], at_head: bool, alone: bool) -> list[bool]:
        cases = [case for suspect in suspects if (case := suspect.head if at_head else suspect.base)]
        side = self._change.head if at_head else self._change.base
        results = dict(zip(cases, self._sides.rerun(side, cases, alone), strict=True)) if cases else {}
        failed = []
        for suspect in suspects:
            case = suspect.head if at_head else suspect.base
            result = results.get(case) if case else None
            # A test without an outcome counts as failing only in a whole run of the new version.
            failed.append(result.outcome.is_failure if result else at_head and not alone)
            suspect.head_runs += at_head
            suspect.head_failures += at_head and failed[-1]
        return failed
