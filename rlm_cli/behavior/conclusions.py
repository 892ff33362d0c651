"""From the evidence on each entry to proved, agreed, differs or unchecked."""

from dataclasses import dataclass, replace

from rlm_cli.behavior.blind_spots import blind_spot
from rlm_cli.behavior.entries import Entry, Role
from rlm_cli.behavior.evidence import Investigation
from rlm_cli.behavior.runs.exploring import Explored
from rlm_cli.behavior.statements import Marks, lines_of
from rlm_cli.probes.behavior.instrument import is_of_a_statement
from rlm_cli.results import Behavior, Witness, count, some_of


@dataclass(frozen=True)
class Conclusion:
    result: Behavior
    detail: str
    witness: Witness | None = None
    assumptions: tuple[str, ...] = ()
    # The witness is a reader's, and is reported there.
    is_borrowed: bool = False
    # It is private and differs, but every use of it is proved to do the same as before.
    is_contained: bool = False

    @property
    def holds(self) -> bool:
        return self.result in (Behavior.PROVED, Behavior.AGREED) or self.is_contained


def _unchecked(detail: str) -> Conclusion:
    return Conclusion(Behavior.UNCHECKED, detail)


class Conclusions:
    def __init__(self, investigation: Investigation) -> None:
        self._investigation, self._evidence, self._entries = (
            investigation,
            investigation.evidence,
            investigation.entries,
        )
        self._standing = investigation.proofs.standing(investigation.refuted)
        self._done: dict[Entry, Conclusion] = {}

    def of(self, entry: Entry) -> Conclusion:
        if entry not in self._done:
            self._done[entry] = _unchecked("its readers read each other")
            by_readers = entry not in self._standing and self._investigation.is_judged_by_readers(entry)
            self._done[entry] = self._through_readers(entry) if by_readers else self._with_readers(entry)
        return self._done[entry]

    def _alone(self, entry: Entry) -> Conclusion:
        evidence = self._evidence[entry]
        if evidence.witness:
            how = "its value differs" if entry.role is Role.VALUE else "replayed twice on both sides"
            return Conclusion(Behavior.DIFFERS, how, evidence.witness)
        if proof := self._standing.get(entry):
            return Conclusion(Behavior.PROVED, proof.detail, assumptions=proof.assumptions)
        if reason := self._entries.account.unanswerable.get(entry):
            return _unchecked(reason)
        if reason := self._doubt(entry) or self._shortfall(entry):
            no_proof = self._investigation.proofs.why_not(entry, self._standing)
            if entry.role is Role.MODULE:
                return _unchecked("; ".join(filter(None, [no_proof, reason])))
            return _unchecked(reason + (f"; no proof, since {no_proof}" if no_proof not in reason else ""))
        inputs = count(evidence.explored.tally.get("agreed", 0), "input")
        details = {
            Role.FUNCTION: f"the same on {inputs}, which reached every changed line",
            Role.CLASS: f"the same on {inputs}",
            Role.VALUE: "it has the same value",
            Role.MODULE: "it imports on both sides, and the variables that it may touch have the same values",
        }
        return Conclusion(Behavior.AGREED, details[entry.role])

    def _with_readers(self, entry: Entry) -> Conclusion:
        """Only readers show what an equal value holds or shares, and whether a new signature is followed."""
        own, evidence = self._alone(entry), self._evidence[entry]
        if not own.holds or evidence.explored.tally.get("immutable"):
            return own
        untouched = [reader for reader in evidence.readers if reader not in self._entries.edited]
        differing = next((found for found in map(self.of, untouched) if found.witness), None)
        if differing and entry.role is Role.VALUE:
            return replace(differing, detail="a function that reads it differs", is_borrowed=True)
        if gap := self._gap_in_readers(entry, untouched):
            return _unchecked(gap)
        if evidence.explored.tally.get("opaque") and own.result is Behavior.AGREED and not evidence.readers:
            return _unchecked("it holds functions or a library's objects, which cannot be compared by value")
        return own

    def _through_readers(self, entry: Entry) -> Conclusion:
        """A private function or value may change, if all its uses are known and none of them does."""
        evidence, noun = self._evidence[entry], _noun(entry)
        names = some_of([reader.symbol.qualname for reader in evidence.readers])
        for reader in evidence.readers:
            if (found := self.of(reader)).witness and not found.is_contained:
                detail = f"its {noun} {reader.symbol.name} differs"
                return Conclusion(Behavior.DIFFERS, detail, found.witness, is_borrowed=True)
        gap = self._gap_in_readers(entry, evidence.readers) or self._entries.use_beyond_readers(entry, evidence.readers)
        is_proved = not gap and all(self._is_consumed(entry, reader) for reader in evidence.readers)
        own = (
            self._with_readers(entry)
            if entry.role is Role.VALUE or not self._investigation.proofs.is_unseen_by_callers(entry)
            else self._alone(entry)
        )
        if own.witness and not self._has_changed_with_readers(entry):
            detail = f"{own.detail}; every {noun} is proved all the same: {names}" if is_proved else own.detail
            return replace(own, detail=detail, is_contained=is_proved)
        alone = f"; on its own {w.call} went from {w.before} to {w.after}" if (w := own.witness) else ""
        if is_proved:
            assumptions = {a for reader in evidence.readers for a in self.of(reader).assumptions}
            assumptions.add("only the repository's code uses it, and by name")
            return Conclusion(
                Behavior.PROVED, f"every {noun} is proved: {names}{alone}", None, tuple(sorted(assumptions))
            )
        if own.holds:
            return own
        missed = (evidence.goals | evidence.comparisons) - self._reached_by_readers(entry)
        if why := gap or blind_spot(self._entries, entry) or (_never_reached(missed) if missed else ""):
            return _unchecked(f"through its {noun}s {names}: {why}{alone}")
        return Conclusion(Behavior.AGREED, f"the same through its {noun}s {names}{alone}")

    def _gap_in_readers(self, entry: Entry, readers: list[Entry]) -> str:
        if left_out := self._evidence[entry].readers_left_out:
            return f"{count(left_out, f'more {_noun(entry)}')} went past the limit on how many are run"
        unchecked = (reader for reader in readers if self.of(reader).result is Behavior.UNCHECKED)
        return next(
            (f"its {_noun(entry)} {each.symbol.qualname} is unchecked: {self.of(each).detail}" for each in unchecked),
            "",
        )

    def _is_consumed(self, entry: Entry, reader: Entry) -> bool:
        """Whether the reader is proved by looking into the entry, or is private and all its own readers are."""
        if proof := self._standing.get(reader):
            return not proof.consumed.isdisjoint(entry.pair or ())
        found, further = self.of(reader), self._evidence[reader].readers
        is_proved = found.result is Behavior.PROVED or found.is_contained
        return is_proved and all(self._is_consumed(entry, each) for each in further)

    def _has_changed_with_readers(self, entry: Entry) -> bool:
        return any(
            self._investigation.proofs.makes_up_for(reader, entry)
            or (self._investigation.is_judged_by_readers(reader) and self._has_changed_with_readers(reader))
            for reader in self._evidence[entry].readers
        )

    def _reached_in_helpers(self, entry: Entry) -> frozenset[str]:
        """A new helper may have lines that only its other callers reach."""
        symbol = entry.symbol
        own = tuple(f"{symbol.path}:{line}:" for first, last in symbol.spans for line in range(first, last + 1))
        others = (found.explored.reached.head for found in self._evidence.values() if not found.witness)
        return frozenset(mark for marks in others for mark in marks if not mark.startswith(own))

    def _reached_by_readers(self, entry: Entry) -> Marks:
        reached, readers = Marks(), list(self._evidence[entry].readers)
        for reader in readers:
            if self._investigation.is_judged_by_readers(reader):
                readers += [other for other in self._evidence[reader].readers if other not in readers]
            else:
                reached |= self._evidence[reader].explored.reached
        return reached

    def _doubt(self, entry: Entry) -> str:
        """What keeps inputs that agreed from speaking for the rest."""
        evidence = self._evidence[entry]
        tally = evidence.explored.tally
        if entry in self._investigation.refuted:
            return "its module no longer imports"
        if reason := blind_spot(self._entries, entry):
            return reason
        if tally.get("slower"):
            return "on some inputs only the new version runs out of time or memory"
        if tally.get("unsteady", 0) > 1:
            return "its outcome varies between runs, or with the order of a set"
        is_explained = any(found.witness for found in self._evidence.values())
        if evidence.seen.failing and not is_explained:
            return f"{evidence.seen.failing[0]} runs it and fails only after the change"
        return ""

    def _shortfall(self, entry: Entry) -> str:
        """Why the run was no real search. Calls that agree inside the tests are not one: nothing varied them."""
        evidence = self._evidence[entry]
        explored, agreed = evidence.explored, evidence.explored.tally.get("agreed", 0)
        if explored.obstacle:
            return explored.obstacle
        if explored.tally.get("too large") and (not agreed or entry.role in (Role.VALUE, Role.MODULE)):
            return "what it gives is too large to compare whole"
        if not agreed and (explored.attempt or explored.tally.get("slow")):
            return _why_none(entry, explored)
        if explored.tally.get("cut off"):
            return f"time ran out after {count(agreed, 'input')}; --behavior-seconds gives it more"
        if entry.role is Role.MODULE:
            return "reading its variables takes too long" if explored.tally.get("slow") else ""
        if not agreed:
            return _why_none(entry, explored)
        if few := explored.tally.get("too few"):
            return f"it agreed on the only {count(few, 'different input')} that could be made, which is no search"
        missed = (
            (evidence.goals | evidence.comparisons) - explored.reached - Marks(head=self._reached_in_helpers(entry))
        )
        return f"{count(agreed, 'input')} agreed, but {_never_reached(missed)}" if missed else ""


def _noun(entry: Entry) -> str:
    return "caller" if entry.role is Role.FUNCTION else "reader"


def _why_none(entry: Entry, explored: Explored) -> str:
    if explored.attempt:
        return f"it tries to {explored.attempt}, which the sandbox stops"
    if explored.tally.get("slow"):
        return "at the base it runs out of time or memory, or kills its process"
    return "it could not be read" if entry.role is Role.VALUE else "no input that it accepts could be made in time"


def _never_reached(missed: Marks) -> str:
    statements = Marks(*(frozenset(filter(is_of_a_statement, marks)) for marks in missed))
    shown = statements or missed
    lines = [str(line) for line in lines_of(shown.head or shown.base)]
    where = f"line{'s' * (len(lines) > 1)} {some_of(lines, 4)}{'' if shown.head else ' of the base'}"
    return f"none reached {where}" if statements else f"none took a comparison on {where} both ways and to its boundary"
