"""Searches for an input on which a job's two versions differ.

After the seeds, each input is either new or a variation on one in the corpus, which keeps the inputs that reached
something new. A difference is confirmed in fresh processes, shrunk, and then replayed on the plain code.
"""

from __future__ import annotations

import contextlib
import random
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .cases import Cases
from .judging import Difference
from .marks import Marks
from .messages import ReplayedWitness, SearchResult
from .mutation import Operands
from .recipes import Recipe, UnfitError, steps, walk
from .shapes import is_immutable, row_of
from .shrinking import shrink
from .side_messages import ObserveCase, StepOutcome
from .specs import Parameter
from .trials import Trials, TriedInput
from .witnesses import Replays

_CALL_SECONDS = 0.25
_VARIABLE_SECONDS = 2.0
_SHRINK_SECONDS = 1.0
# For each second allowed: after so many inputs that found nothing new, more are unlikely to.
_PATIENCE = 300
_PATIENCE_WITH_A_PROOF = 60
# A search that runs out of time before it has made so many inputs of its own was cut off.
_LEAST_TRIES = 100
# Fewer inputs that differ from each other are no search, unless the function takes no more than a few.
_LEAST_DIFFERENT = 20
_MOST_PARTS_OF_A_SMALL_INPUT = 40
_MOST_FALSE_LEADS = 6
# With larger numbers than this, a new version that does not finish may only be slower.
_MODEST = 2000
# For a class, by contrast, an operation that fails on both sides is an outcome like any other.
_CALLED = ("function", "value")


class _CorpusEntry(NamedTuple):
    case: Recipe
    compared: list[Operands]
    reaches_a_goal: bool


class DifferenceSearch:
    def __init__(self, trials: Trials, cases: Cases, replays: Callable[[], Replays]) -> None:
        self._trials, self._cases, self._replays, self._job = trials, cases, replays, trials.job
        self._result = SearchResult()
        self._chance = random.Random(0)
        self._corpus: list[_CorpusEntry] = []
        self._features: set[Any] = set()
        self._different_inputs: set[frozenset[str]] = set()
        self._history: deque[Recipe] = deque(maxlen=20)
        self._queued: list[Recipe] = []
        # Inputs of guessed types, on which the new version failed as if the type were wrong.
        self._doubtful: list[Recipe] = []
        self._has_new_version_coped = self._has_tried_the_seeds = False
        # The parameters of the function that is returned by an input with so many steps.
        self._result_parameters: dict[int, tuple[Parameter, ...]] = {}

    def run(self) -> SearchResult:
        if witness := self._first_witness():
            self._result.witnesses.append(witness)
        return self._result

    def _first_witness(self) -> ReplayedWitness | None:
        job, result, stale, tries = self._job, self._result, 0, 0
        deadline = time.monotonic() + job.seconds
        for case in self._inputs():
            patience = max(_LEAST_TRIES, _PATIENCE * job.seconds * (4 if job.goals - result.reached else 1))
            is_late = time.monotonic() > deadline or result.unsteady > _MOST_FALSE_LEADS
            if is_late or stale > (_PATIENCE_WITH_A_PROOF if job.is_proved else patience):
                result.is_cut_off = is_late and tries < _LEAST_TRIES
                break
            stale, tries = stale + self._has_tried_the_seeds, tries + self._has_tried_the_seeds
            if case is None:
                continue
            tried = self._try(case)
            if self._learn(case, tried):
                stale = 0
            if tried.difference and (witness := self._follow(case, tried.difference, tried.new.last)):
                return witness
            self._history.append(case)
        if not job.is_read and len(self._different_inputs) < _LEAST_DIFFERENT and not self._cases.has_few_inputs:
            result.too_few = len(self._different_inputs)
        # If the new version fails on every type that the old one takes, the type is not to blame.
        leads = [] if self._has_new_version_coped else self._doubtful[:2]
        return next(filter(None, map(self._confirm, leads)), None)

    def _inputs(self) -> Iterator[Recipe | None]:
        """The inputs to try, with None for each that could not be made."""
        yield from self._cases.seeds()
        self._has_tried_the_seeds = True
        chance = self._chance
        # A value is an input by itself, unless it is a function that can then be called.
        while self._job.role == "value" and self._queued:
            yield (case := self._queued.pop())
            self._queue_a_call_of_the_result(steps(case.children[0].unbound))
        while not self._job.is_read:
            near = [entry for entry in self._corpus if entry.reaches_a_goal] if chance.random() < 0.5 else []
            try:
                if self._queued:
                    case = self._queued.pop()
                elif self._corpus and chance.random() < 0.6:
                    parent = chance.choice(near or self._corpus)
                    case = self._cases.varied(parent.case, parent.compared)
                else:
                    case = self._cases.new()
            except UnfitError:
                case = None
            yield case

    def _try(self, case: Recipe) -> TriedInput:
        if self._job.needs_a_first_import:  # Reading one variable may import a module that fills another.
            self._trials.refresh()
        seconds = _VARIABLE_SECONDS if self._job.is_read and not self._has_tried_the_seeds else _CALL_SECONDS
        describes = len(case.children) not in self._result_parameters
        tried = self._trials.run(ObserveCase(case, seconds, is_quick=True, describes_result=describes))
        # A quick run cannot tell whether the arguments already differed before the call.
        if tried.difference and (again := self._trials.run(ObserveCase(case, _CALL_SECONDS))).verdict == "unfit":
            return again
        return tried

    def _learn(self, case: Recipe, tried: TriedInput) -> bool:
        """Count the input, keep it if it is useful, and say whether it showed anything new."""
        result, verdict, goals, (old, new) = self._result, tried.verdict, self._job.goals, (tried.old, tried.new)
        is_near = not (old.marks.isdisjoint(goals.base) and new.marks.isdisjoint(goals.head))
        self._has_new_version_coped |= is_near and new.last.ending == "returns" and verdict != "unfit"
        # That both versions fail on a type shows only that the input was wrong.
        if verdict == "unfit" or (verdict == "agreed" and old.last.is_wrong_type and self._job.role in _CALLED):
            return False
        if verdict == "slow":
            result.slow += 1
            self._cases.generator.is_tame = True
            return False
        if verdict == "agreed":
            self._count_agreement(case, tried)
        elif verdict == "blocked":
            result.stopped_attempt = str(old.last.attempt or "")
        elif verdict == "too large":
            result.too_large += 1
        comparisons = old.comparisons + new.comparisons
        features: set[Any] = {(side, mark) for side, seen in enumerate((old, new)) for mark in seen.marks}
        features |= {(site, left == right, left < right) for site, left, right in comparisons}
        features.add((old.last.ending, old.last.error, min(len(case.children), 3), row_of(old.last.value).tag))
        is_new = not features <= self._features
        self._features |= features
        has_room = len(self._corpus) < 20 or (len(self._corpus) < 200 and self._chance.random() < 0.03)
        if is_new or (has_room and len(walk(case)) < _MOST_PARTS_OF_A_SMALL_INPUT):
            pairs = list(dict.fromkeys((left, right) for _, left, right in comparisons))[-40:]
            self._corpus.append(_CorpusEntry(case, pairs, is_near))
            for operand in (operand for pair in pairs for operand in pair if is_new):
                self._cases.generator.learn(operand)
        return is_new

    def _count_agreement(self, case: Recipe, tried: TriedInput) -> None:
        result, old, new = self._result, tried.old.last, tried.new.last
        result.agreed += 1
        result.reached |= Marks(tried.old.marks, tried.new.marks)
        if old.result_parameters is not None:
            self._result_parameters[len(case.children)] = old.result_parameters
        if old.ending == "returns" and row_of(old.value).tag == "function":
            self._queue_a_call_of_the_result(case)
        if len(self._different_inputs) < _LEAST_DIFFERENT:
            self._different_inputs.add(frozenset(map(repr, case.children)))
        if self._job.role == "value":
            result.is_opaque |= old.is_value_partial or new.is_value_partial
            if old.value == new.value and case.children[0].tag == "name":
                result.is_immutable = old.ending == "returns" and is_immutable(old.value)

    def _queue_a_call_of_the_result(self, case: Recipe) -> None:
        length = len(case.children)
        if case.children[-1].tag != "bind" and length in self._result_parameters and length < 3:
            with contextlib.suppress(UnfitError):
                self._queued.append(self._cases.calling_result(case, self._result_parameters[length]))

    def _follow(self, case: Recipe, difference: Difference, new: StepOutcome) -> ReplayedWitness | None:
        if new.is_wrong_type and new.blame != "signature" and not self._cases.is_trusted(case):
            self._doubtful.append(case)
            return None
        if witness := self._confirm(case):
            return witness
        if difference.new_ending in ("hangs", "exhausts"):
            self._result.slower += 1
            self._cases.generator.is_tame = True
        else:
            self._result.unsteady += 1
        self._trials.refresh()
        self._history.clear()
        return None

    def _confirm(self, case: Recipe) -> ReplayedWitness | None:
        # The difference may need what earlier inputs left behind, as with a mutable default.
        with_history = steps(*(step for earlier in (*self._history, case) for step in earlier.children))
        for candidate in (case, steps(*case.children, *case.children), with_history):
            if shown := self._shown(candidate, is_fresh=True):
                break
        else:
            return None
        # An observation does not say in which step the process hung or died.
        whole = candidate if shown.new_ending in ("hangs", "dies") else steps(*candidate.children[: shown.step + 1])

        def still_shows(smaller: Recipe) -> bool:
            found = self._shown(smaller, is_fresh=candidate is not case)
            return found is not None and found.kind == shown.kind

        small = shrink(whole, still_shows, self._trials.old.parameters_of, _SHRINK_SECONDS)
        if shown.new_ending in ("hangs", "exhausts") and not _is_modest(small):
            return None
        witness = self._replays().witness(small)
        if witness or small is whole or shown.new_ending == "hangs":
            return witness
        return self._replays().witness(whole)

    def _shown(self, case: Recipe, is_fresh: bool) -> Difference | None:
        if is_fresh:
            self._trials.refresh()
        return self._trials.run(ObserveCase(case, _CALL_SECONDS)).difference


def _is_modest(case: Recipe) -> bool:
    numbers = (part.detail for part in walk(case) if part.tag == "const" and type(part.detail) in (int, float))
    return all(abs(number) <= _MODEST for number in numbers)
