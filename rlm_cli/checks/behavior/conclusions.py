"""From the evidence on each entry to proved, agreed, differs or unchecked."""

from dataclasses import dataclass, replace

from rlm_cli.checks.behavior.entries import Entry, Role
from rlm_cli.checks.behavior.ladder import Ladder
from rlm_cli.checks.behavior.statements import Marks, lines_of
from rlm_cli.results import Behavior, Witness, count, some_of

_FEW_INPUTS = 20


@dataclass(frozen=True)
class Conclusion:
    result: Behavior
    detail: str
    witness: Witness | None = None
    assumptions: tuple[str, ...] = ()
    # The witness is a reader's, and is reported there.
    is_borrowed: bool = False


class Conclusions:
    def __init__(self, ladder: Ladder) -> None:
        self._ladder, self._evidence = ladder, ladder.evidence
        self._standing = ladder.proofs.standing(ladder.refuted)
        self._done: dict[Entry, Conclusion] = {}

    def of(self, entry: Entry) -> Conclusion:
        if entry not in self._done:
            self._done[entry] = Conclusion(Behavior.UNCHECKED, "its readers read each other")
            by_readers = entry not in self._standing and self._ladder.is_judged_by_readers(entry)
            self._done[entry] = self._through_readers(entry) if by_readers else self._alone(entry)
        return self._done[entry]

    def _alone(self, entry: Entry) -> Conclusion:
        evidence = self._evidence[entry]
        if evidence.witness:
            how = "its value differs" if entry.role is Role.VALUE else "replayed twice on both sides"
            return Conclusion(Behavior.DIFFERS, how, evidence.witness)
        if proof := self._standing.get(entry):
            return Conclusion(Behavior.PROVED, proof.detail, assumptions=proof.assumptions)
        if entry.role is Role.MODULE:
            return self._module(entry)
        agreed = evidence.explored.tally.get("agreed", 0) + evidence.seen.agreed
        # A new helper may have lines that only its other callers reach.
        missed = evidence.goals - self._reached(entry) - Marks(head=self._reached_in_helpers(entry))
        reason = self._doubt(entry) or self._why_none(entry, agreed)
        if not reason and (missed.base or missed.head):
            reason = f"{count(agreed, 'input')} agreed, but {_never_reached(missed)}"
        if reason:
            no_proof = self._ladder.proofs.why_not(entry, self._standing)
            return Conclusion(
                Behavior.UNCHECKED, reason + (f"; no proof, since {no_proof}" if no_proof not in reason else "")
            )
        if entry.role is Role.VALUE:
            return self._equal_value(entry)
        reach = ", which reached every changed line" if entry.role is Role.FUNCTION else ""
        return Conclusion(Behavior.AGREED, f"the same on {count(agreed, 'input')}{reach}")

    def _module(self, entry: Entry) -> Conclusion:
        entries, explored = self._ladder.entries, self._evidence[entry].explored
        edit = entries.imported.get(entry)
        if (
            edit
            and not explored.obstacle
            and not explored.tally.get("cut off")
            and (edit.is_inert or entry not in entries.doubts)
        ):
            return Conclusion(Behavior.AGREED, "it imports on both sides, and its other variables have the same values")
        return Conclusion(Behavior.UNCHECKED, entries.doubts.get(entry, explored.obstacle))

    def _equal_value(self, entry: Entry) -> Conclusion:
        """A value may hold functions, which only its readers put to use."""
        readers = self._evidence[entry].readers
        differing = (self.of(reader) for reader in readers if reader not in self._ladder.entries.edited)
        if found := next((conclusion for conclusion in differing if conclusion.witness), None):
            return replace(found, detail="a function that reads it differs", is_borrowed=True)
        symbols = entry.pair or ()
        if any("<Lambda" in symbol.content for symbol in symbols) and not (readers and self._all_hold(readers)):
            return Conclusion(Behavior.UNCHECKED, "it holds functions, which cannot be compared by value")
        return Conclusion(Behavior.AGREED, "it has the same value")

    def _through_readers(self, entry: Entry) -> Conclusion:
        evidence = self._evidence[entry]
        noun = "reader" if entry.role is Role.VALUE else "caller"
        found = {reader: self.of(reader) for reader in evidence.readers}
        names = some_of([reader.symbol.qualname for reader in found])
        if differing := next((reader for reader in found if found[reader].witness), None):
            return Conclusion(
                Behavior.DIFFERS,
                f"its {noun} {differing.symbol.name} differs",
                found[differing].witness,
                is_borrowed=True,
            )
        if not evidence.readers_left_out and all(one.result is Behavior.PROVED for one in found.values()):
            assumptions = {
                "only the repository's code uses it, and by name",
                *(a for one in found.values() for a in one.assumptions),
            }
            return Conclusion(
                Behavior.PROVED, f"every {noun} is proved: {names}", assumptions=tuple(sorted(assumptions))
            )
        reached = self._reached_by_readers(entry)
        if evidence.witness and (entry.role is Role.VALUE or not reached.meets(evidence.goals)):
            return self._alone(entry)
        if witness := evidence.witness:
            alone = f"{witness.call} went from {witness.before} to {witness.after}"
            return Conclusion(Behavior.UNCHECKED, f"on its own {alone}, but no {noun} was seen to differ")
        if (own := self._alone(entry)).result is Behavior.AGREED:
            return own
        missed = evidence.goals - reached
        is_covered = not (missed.base or missed.head) and (entry.role is Role.FUNCTION or self._all_hold(list(found)))
        if is_covered and any(one.result is not Behavior.UNCHECKED for one in found.values()):
            more = f", with {evidence.readers_left_out:,} more not run" if evidence.readers_left_out else ""
            return Conclusion(Behavior.AGREED, f"the same through its {noun}s {names}{more}")
        why = (
            _never_reached(missed)
            if missed.base or missed.head
            else next(one.detail for one in found.values() if one.result is Behavior.UNCHECKED)
        )
        return Conclusion(Behavior.UNCHECKED, f"through its {noun}s {names}: {why}")

    def _all_hold(self, entries: list[Entry]) -> bool:
        return all(self.of(entry).result in (Behavior.PROVED, Behavior.AGREED) for entry in entries)

    def _reached(self, entry: Entry) -> Marks:
        return self._evidence[entry].explored.reached | self._evidence[entry].seen.reached

    def _reached_in_helpers(self, entry: Entry) -> frozenset[str]:
        own = self._ladder.own_statements(entry)
        others = (self._reached(other).head for other, found in self._evidence.items() if not found.witness)
        return frozenset().union(*others) - own

    def _reached_by_readers(self, entry: Entry) -> Marks:
        reached, readers = Marks(), list(self._evidence[entry].readers)
        for reader in readers:
            if self._ladder.is_judged_by_readers(reader):
                readers += [other for other in self._evidence[reader].readers if other not in readers]
            else:
                reached |= self._reached(reader)
        return reached

    def _doubt(self, entry: Entry) -> str:
        """What keeps inputs that agreed from speaking for the rest."""
        evidence = self._evidence[entry]
        tally = evidence.explored.tally
        if entry in self._ladder.refuted:
            return "its module no longer imports"
        if blind_spot := self._ladder.entries.blind_spot(entry):
            return blind_spot
        if tally.get("slower"):
            return "on some inputs only the head runs out of time or memory"
        if tally.get("unsteady", 0) > 1:
            return "its outcome varies between runs, or with the order of a set"
        if tally.get("cut off") and 0 < tally.get("agreed", 0) < _FEW_INPUTS and not evidence.seen.agreed:
            return f"time ran out after {count(tally['agreed'], 'input')}; --behavior-seconds gives it more"
        is_explained = any(found.witness for found in self._evidence.values())
        if evidence.seen.failing and not is_explained:
            return f"{evidence.seen.failing[0]} runs it and fails only at the head"
        return ""

    def _why_none(self, entry: Entry, agreed: int) -> str:
        explored = self._evidence[entry].explored
        if agreed:
            return ""
        if explored.obstacle:
            return explored.obstacle
        if explored.attempt:
            return f"it tries to {explored.attempt}, which the sandbox stops"
        if explored.tally.get("slow"):
            return "at the base it runs out of time or memory, or kills its process"
        return "it could not be read" if entry.role is Role.VALUE else "no input that it accepts could be made in time"


def _never_reached(missed: Marks) -> str:
    marks = missed.head or missed.base
    lines = [str(line) for line in lines_of(marks)]
    return f"none reached line{'s' * (len(lines) > 1)} {some_of(lines, 4)}{'' if missed.head else ' of the base'}"
