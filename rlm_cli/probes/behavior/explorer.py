"""The search for an input on which a job's two versions differ, guided by what each input reached."""

from __future__ import annotations

import random
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import Any

from .cases import Cases
from .judging import Difference, Observation, is_wrong_type
from .mutation import Comparison
from .recipes import Node, UnfitError, steps, walk
from .shapes import is_immutable
from .shrinking import shrink
from .trials import Trial, Trials
from .witnesses import Replays

_CALL_SECONDS = 0.25
_SHRINK_SECONDS = 1.0
# For each second of the box: after so many inputs that found nothing new, more are unlikely to.
_PATIENCE = 300
_PATIENCE_WITH_A_PROOF = 60
# A search that time ends before it has made so many inputs of its own was cut off.
_LEAST_TRIES = 100
# Fewer inputs that differ from each other are no search, unless the function takes no more than a few.
_LEAST_DIFFERENT = 20
_VARIABLE_SECONDS = 2.0
_SMALL = 40
_MOST_FALSE_LEADS = 6
# Beyond this, a head that does not finish may only be slower.
_MODEST = 2000


class Explorer:
    def __init__(self, trials: Trials, cases: Cases, replays: Callable[[], Replays]) -> None:
        self._trials, self._cases, self._replays = trials, cases, replays
        self._job = trials.job
        self._chance = random.Random(0)
        self._corpus: list[tuple[Node, list[Comparison], bool]] = []
        self._features: set[Any] = set()
        self._different: set[frozenset[str]] = set()
        self._history: deque[Node] = deque(maxlen=20)
        self._next: list[Node] = []
        self._doubtful: list[Node] = []
        self._has_head_coped = self._has_tried_the_seeds = False
        self._inner: dict[int, Any] = {}
        self._function: dict[str, Any] = {}
        self.tally: Counter[str] = Counter()
        self.reached: dict[str, set[str]] = {"base": set(), "head": set()}
        self.attempt = ""

    def search(self) -> dict[str, Any] | None:
        job, stale, tries = self._job, 0, 0
        deadline, is_one_read = time.monotonic() + job["seconds"], job["kind"] in ("value", "module")
        for case in self._inputs():
            is_complete = all(self.reached[side].issuperset(job["goals"][side]) for side in self.reached)
            patience = max(_LEAST_TRIES, _PATIENCE * job["seconds"] * (1 if is_complete else 4))
            is_late = time.monotonic() > deadline or self.tally["unsteady"] > _MOST_FALSE_LEADS
            if is_late or stale > (_PATIENCE_WITH_A_PROOF if job["is_proved"] else patience):
                self.tally["cut off"] = int(is_late and tries < _LEAST_TRIES)
                break
            stale, tries = stale + self._has_tried_the_seeds, tries + self._has_tried_the_seeds
            if case is None:
                continue
            if job["needs_a_first_import"]:  # Reading one variable may import a module that fills another.
                self._trials.refresh()
            seconds = _VARIABLE_SECONDS if is_one_read and not self._has_tried_the_seeds else _CALL_SECONDS
            trial = self._trials.run(case, seconds, is_quick=True, describes=len(case[2]) not in self._inner)
            if (
                trial.judgement.difference
                and (again := self._trials.run(case, _CALL_SECONDS)).judgement.status == "unfit"
            ):
                trial = again
            if self._learn(case, trial):
                stale = 0
            if trial.judgement.difference and (witness := self._follow(case, trial)):
                return witness
            self._history.append(case)
        if not is_one_read and len(self._different) < _LEAST_DIFFERENT and not self._cases.has_few_inputs:
            self.tally["too few"] = len(self._different)
        # If the head trips over every type that the base takes, the type is not to blame.
        leads = [] if self._has_head_coped else self._doubtful[:2]
        return next(filter(None, map(self._confirm, leads)), None)

    def _inputs(self) -> Iterator[Node | None]:
        yield from self._cases.seeds()
        self._has_tried_the_seeds = True
        chance = self._chance
        # A value is an input by itself, unless it is a function that can then be called.
        while self._job["kind"] in ("value", "module"):
            if not self._next or self._job["kind"] == "module":
                return
            case = self._next.pop()
            yield case
            self._call_the_result(steps(case[2][0][2][0]), self._function)
        while True:
            near = [entry for entry in self._corpus if entry[2]] if chance.random() < 0.5 else []
            try:
                if self._next:
                    case = self._next.pop()
                elif self._corpus and chance.random() < 0.6:
                    case = self._cases.varied(*chance.choice(near or self._corpus)[:2])
                else:
                    case = self._cases.new()
            except UnfitError:
                case = None
            yield case

    def _learn(self, case: Node, trial: Trial) -> bool:
        status, first, last = trial.judgement.status, trial.old["steps"][-1], trial.new["steps"][-1]
        # Both tripping over a type shows only that the input was wrong.
        is_empty = status == "agreed" and is_wrong_type(first) and self._job["kind"] in ("function", "value")
        self.tally["unfit" if is_empty else status] += 1
        if status == "slow":
            self._cases.generator.is_tame = True
        if status == "blocked":
            self.attempt = " ".join(first["attempt"]).rstrip()
        if status == "agreed" and not is_empty:
            self.reached["base"].update(trial.old["hits"])
            self.reached["head"].update(trial.new["hits"])
            self._call_the_result(case, first)
            if len(self._different) < _LEAST_DIFFERENT:
                self._different.add(frozenset(map(repr, case[2])))
            if self._job["kind"] == "value" and first.get("value") == last.get("value") and case[2][0][0] == "name":
                self.tally["immutable"] = int(first["how"] == "returns" and is_immutable(first["value"]))
            if self._job["kind"] == "value" and any(step.get("has_left_out") for step in (first, last)):
                self.tally["opaque"] = 1
        is_near = any(
            not set(seen["hits"]).isdisjoint(self._job["goals"][side])
            for side, seen in (("base", trial.old), ("head", trial.new))
        )
        self._has_head_coped |= is_near and last["how"] == "returns" and status != "unfit"
        if status in ("unfit", "slow") or is_empty:
            return False
        comparisons = [*_comparisons(trial.old), *_comparisons(trial.new)]
        features: set[Any] = {(side, mark) for side, seen in enumerate((trial.old, trial.new)) for mark in seen["hits"]}
        features |= {(site, a == b, a < b) for site, a, b in comparisons}
        features.add((first["how"], first.get("error"), min(len(case[2]), 3), first.get("value", [[0]])[0][0]))
        is_new = not features <= self._features
        self._features |= features
        has_room = len(self._corpus) < 20 or (len(self._corpus) < 200 and self._chance.random() < 0.03)
        if is_new or (has_room and sum(1 for _ in walk(case)) < _SMALL):
            pairs = list(dict.fromkeys((a, b) for _, a, b in comparisons))[-40:]
            self._corpus.append((case, pairs, is_near))
            for operand in (operand for pair in pairs for operand in pair if is_new):
                self._cases.generator.learn(operand)
        return is_new

    def _call_the_result(self, case: Node, step: dict[str, Any]) -> None:
        if "inner" in step:
            self._inner[len(case[2])] = step["inner"]
        is_function = step["how"] == "returns" and step["value"][0][0] == "function"
        self._function = step if is_function else self._function
        if is_function and case[2][-1][0] != "bind" and len(case[2]) in self._inner and len(case[2]) < 3:
            try:
                self._next.append(self._cases.calling_result(case, self._inner[len(case[2])]))
            except UnfitError:
                return

    def _follow(self, case: Node, trial: Trial) -> dict[str, Any] | None:
        difference = trial.judgement.difference
        assert difference
        if (
            is_wrong_type(trial.new["steps"][-1])
            and trial.new["steps"][-1]["blame"] != "signature"
            and not self._cases.is_trusted(case)
        ):
            self._doubtful.append(case)
            return None
        witness = self._confirm(case)
        if witness is None:
            is_slow = difference.hows[-1:] in (("hangs",), ("exhausts",))
            self.tally["slower" if is_slow else "unsteady"] += 1
            self._cases.generator.is_tame |= is_slow
            self._trials.refresh()
            self._history.clear()
        return witness

    def _confirm(self, case: Node) -> dict[str, Any] | None:
        """The difference may need what earlier inputs left behind, as with a mutable default."""
        with_history = steps(*(step for earlier in self._history for step in earlier[2]), *case[2])
        for candidate in (case, steps(*case[2], *case[2]), with_history):
            if shown := self._shown(candidate, is_fresh=True):
                break
        else:
            return None
        whole = steps(*candidate[2][: shown.step + 1]) if shown.hows[-1:] not in (("hangs",), ("dies",)) else candidate

        def still_shows(smaller: Node) -> bool:
            found = self._shown(smaller, is_fresh=candidate is not case)
            return found is not None and (found.facet, found.hows) == (shown.facet, shown.hows)

        small = shrink(whole, still_shows, self._trials.old.parameters_of, _SHRINK_SECONDS)
        if shown.hows[-1:] in (("hangs",), ("exhausts",)) and not _is_modest(small):
            return None
        replays = self._replays()
        return replays.witness(small) or (
            replays.witness(whole) if small is not whole and "hangs" not in shown.hows else None
        )

    def _shown(self, case: Node, is_fresh: bool) -> Difference | None:
        if is_fresh:
            self._trials.refresh()
        return self._trials.run(case, _CALL_SECONDS).judgement.difference


def _comparisons(seen: Observation) -> Iterator[tuple[str, Any, Any]]:
    """Pairs of plain operands that were compared."""
    latest: dict[str, Any] = {}
    for site, value in seen["operands"]:
        earlier, latest[site.rstrip("+")] = latest.get(site.rstrip("+")), value
        is_alike = type(earlier) is type(value) or {type(earlier), type(value)} == {int, float}
        if site.endswith("+") and value is not None and is_alike:
            yield site, earlier, value


def _is_modest(case: Node) -> bool:
    numbers = [node[1] for _, node in walk(case) if node[0] == "const" and type(node[1]) in (int, float)]
    return all(abs(number) <= _MODEST for number in numbers)
