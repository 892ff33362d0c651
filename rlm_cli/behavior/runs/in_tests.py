"""Comparing the calls that one test makes on the two sides. This needs no argument to be rebuilt."""

import pickle
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from rlm_cli.behavior.entries import Entries, Entry
from rlm_cli.behavior.runs.import_targets import target_of
from rlm_cli.behavior.runs.recording import RecordedCall, Recorder, Recording
from rlm_cli.behavior.statements import Marks
from rlm_cli.git.paths import is_python, is_test_code, is_test_module
from rlm_cli.probes.behavior.differences import ShapeComparer
from rlm_cli.probes.behavior.rendering import render, render_apart, short_name
from rlm_cli.results import Witness

_TESTS_PER_ENTRY = 3
_MOST_TESTS = 20
_OVERRUN = "Overrun"
# A call that ran out of steps at the head counts only if it took no more than these at the base.
_FEW_STEPS = 10_000
_NONE = [("repr", "None", None, ())]


@dataclass
class Seen:
    """What the tests showed of one function."""

    # Tests in which a call seemed to differ, then tests that ran it and fail only at the head.
    suspects: list[str] = field(default_factory=list)
    failing: list[str] = field(default_factory=list)


class InTests:
    def __init__(self, entries: Entries, comparer: ShapeComparer, base: Recording, head: Recording) -> None:
        self._entries, self._comparer, self._base, self._head = entries, comparer, base, head
        change = entries.change
        # An edited test, fixture or data file may feed the function something that its arguments do not show.
        edited = [file for file in change.files if file.old_path and is_test_code(file.path)]
        self._is_all_edited = any(
            not is_python(file.path) or posixpath.basename(file.path) == "conftest.py" for file in edited
        )
        self._edited = {file.path for file in edited if is_test_module(file.path)}

    def survey(self, entry: Entry, goals: Marks) -> Seen:
        seen = Seen()
        for test in self._base.calls.keys() & self._head.calls.keys() - {""}:
            is_usable = not self._is_all_edited and test.partition("::")[0] not in self._edited
            pairs = self._pairs(entry, self._base, self._head, test) if is_usable else ()
            seen.suspects += [test for old, new in pairs if self._difference(entry, old, new)]
        for test, marks in self._head.marks.items():
            reaches = goals.head & marks or goals.base & self._base.marks.get(test, set())
            if (
                reaches
                and self._base.passed.get(test)
                and not self._head.passed[test]
                and test.partition("::")[0] not in self._edited
            ):
                seen.failing.append(test)
        seen.suspects = sorted(set(seen.suspects), key=lambda test: (test not in seen.failing, test))
        return seen

    def witnesses(self, recorder: Recorder, seen: Mapping[Entry, Seen]) -> dict[Entry, Witness]:
        """Replayed twice: the base must do the same both times, and the head something else."""
        chosen = (list(dict.fromkeys(s.suspects[:2] + s.failing))[:_TESTS_PER_ENTRY] for s in seen.values())
        tests = (
            [] if self._is_all_edited else list(dict.fromkeys(test for some in chosen for test in some))[:_MOST_TESTS]
        )
        cases = [self._base.cases[test] for test in tests if test in self._base.cases]
        rounds: list[tuple[Recording, Recording]] = []
        found: dict[Entry, list[tuple[str, RecordedCall, tuple[str, str]]]] = defaultdict(list)
        for hash_seed in (0, 1) if cases else ():
            base, head = (recorder.replay(program, cases, hash_seed) for program in self._entries.sides)
            rounds.append((base, head))
            for entry, test in ((entry, case.id) for entry in seen for case in cases if not hash_seed):
                pairs = self._pairs(entry, base, head, test)
                found[entry] += [
                    (test, old, shown) for old, new in pairs if (shown := self._difference(entry, old, new))
                ][:3]
            if not any(found.values()):
                return {}
        witnesses = {}
        for entry, candidates in found.items():
            for test, call, shown in sorted(candidates, key=lambda candidate: len(candidate[1].before), reverse=True):
                if self._repeats(entry, test, call, *rounds[1]):
                    witnesses[entry] = Witness(
                        call=f"{_written(entry, call)} in {test}", before=shown[0], after=shown[1], test=test
                    )
        return witnesses

    def _repeats(self, entry: Entry, test: str, first: RecordedCall, base: Recording, head: Recording) -> bool:
        again = ((old, new) for old, new in self._pairs(entry, base, head, test) if old.number == first.number)
        return any(_outcome(old) == _outcome(first) and self._difference(entry, old, new) for old, new in again)

    def _pairs(
        self, entry: Entry, base: Recording, head: Recording, test: str
    ) -> Iterator[tuple[RecordedCall, RecordedCall]]:
        """The calls that began alike on both sides."""
        target = target_of(entry)
        counts = Counter(call.number for call in head.calls.get(test, ()) if call.target == target)
        later = {call.number: call for call in head.calls.get(test, ()) if call.target == target}
        renamed = pairing.renamed if (pairing := self._entries.pairing(entry)) else {}
        for old in base.calls.get(test, ()):
            new = later.get(old.number) if old.target == target and counts[old.number] == 1 else None
            if (
                new
                and [renamed.get(name, name) for name in old.parameters] == new.parameters
                and not self._mismatch(old.before, new.before)
            ):
                yield old, new

    def _difference(self, entry: Entry, old: RecordedCall, new: RecordedCall) -> tuple[str, str] | None:
        if _OVERRUN in (old.raised or "") or (_OVERRUN in (new.raised or "") and old.steps > _FEW_STEPS):
            return None
        if (old.raised and self._comparer.new_name(old.raised)) != new.raised:
            return _ending(old), _ending(new)
        before, after = (_given(call) for call in (old, new))
        if len(before) != len(after):
            return _ending(old), _ending(new)
        is_hash = entry.symbol.short_name == "__hash__"
        for index, (a, b) in enumerate(zip(before, after, strict=True)):
            if not is_hash and (found := self._mismatch(a, b, self._entries.is_private(entry))):
                where = ("result" if len(before) == 1 else f"item {index}") + found[0]
                return found[1:] if where == "result" else (f"{where} is {found[1]}", f"{where} is {found[2]}")
        if found := self._mismatch(old.after, new.after):
            index, _, rest = found[0][1:].partition("]")
            where = old.parameters[int(index)] + rest if index else "its arguments"
            return f"{where} is {found[1]}", f"{where} is {found[2]}"
        return None

    def _mismatch(self, old: bytes, new: bytes, is_private: bool = False) -> tuple[str, str, str] | None:
        if old == new:
            return None
        a, b = pickle.loads(old), pickle.loads(new)
        found = self._comparer.mismatch(a, b, is_private)
        return found and (found.path, *render_apart(a, found.old_row, b, found.new_row))


def _outcome(call: RecordedCall) -> object:
    return call.raised, [pickle.loads(shape) for shape in (*call.given, call.after)]


def _given(call: RecordedCall) -> list[bytes]:
    """`return None` and falling off the end are one thing."""
    return call.given[:-1] if call.given and pickle.loads(call.given[-1]) == _NONE else call.given


def _ending(call: RecordedCall) -> str:
    if call.raised:
        return "does not finish" if _OVERRUN in call.raised else f"raises {short_name(call.raised)}"
    return ", ".join(render(pickle.loads(shape), width=80) for shape in call.given[:5]) or "None"


def _written(entry: Entry, call: RecordedCall) -> str:
    shape = pickle.loads(call.before)
    pairs = zip(call.parameters, shape[0][3], strict=False)
    arguments = [f"{name}={render(shape, row, 40)}" for name, row in pairs if name not in ("self", "cls")]
    return f"{entry.symbol.qualname}({', '.join(arguments)})"
