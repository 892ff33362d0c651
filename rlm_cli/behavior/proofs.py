"""The first rung: which entries are proved, each proof standing only while those that it relies on do."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from rlm_cli.analysis.references import uses_of
from rlm_cli.analysis.scopes import scope_of
from rlm_cli.analysis.symbols import Symbol, SymbolKind
from rlm_cli.behavior.entries import Entries, Entry
from rlm_cli.behavior.proof.machine import ProofMode, Reliance
from rlm_cli.behavior.proof.prover import DEEP, PLAIN, SEARCH, ProofAttempt, attempt
from rlm_cli.behavior.proof.queries import Query, Solution, SolverReply
from rlm_cli.behavior.proof.solver import solve_all
from rlm_cli.behavior.proof.terms import NoProofError
from rlm_cli.behavior.statements import functions_of
from rlm_cli.results import some_of
from rlm_cli.session.run import Run

_MOST_FOLLOWED = 1500


@dataclass(frozen=True)
class Proof:
    detail: str
    assumptions: tuple[str, ...]
    # The changed entries that it leaves opaque.
    needs: frozenset[Entry]
    # The helpers and constants whose definitions it looked into.
    consumed: frozenset[Symbol]
    # It takes neither types nor helpers on trust, so the run that follows it needs no inputs from the tests.
    is_plain: bool


@dataclass
class Tried:
    proofs: list[Proof] = field(default_factory=list)
    # Inputs on which the solver thinks that the versions differ.
    hints: list[dict[str, int | bool | None]] = field(default_factory=list)
    reason: str = ""


class Proofs:
    def __init__(self, entries: Entries, workspace: Run, seconds: float) -> None:
        self._entries, self._workspace, self._seconds = entries, workspace, seconds
        self.tried: dict[Entry, Tried] = {}
        self._unseen: dict[Entry, bool] = {}
        self._changed: dict[tuple[bool, Symbol], set[Entry]] = defaultdict(set)
        self._by_name: dict[str, set[Entry]] = defaultdict(set)
        for entry in entries.edited:
            for is_base, symbol in ((True, entry.old), (False, entry.new)):
                if symbol and (not entry.old or not entry.new or entries.change.new_self(entry.old) == entry.new):
                    self._changed[is_base, symbol].add(entry)
                    # A module can be handed around too. Its public names have results of their own.
                    if symbol.owner or symbol.short_name.startswith("_"):
                        self._by_name[symbol.short_name].add(entry)

    def prove(self, entries: Iterable[Entry]) -> None:
        attempts = {entry: self._attempts(entry) for entry in entries if entry not in self.tried}
        asked = {e: [a for a in found if a.question and a.is_worth_asking] for e, found in attempts.items()}
        batches = [[a.question for a in found if a.question] for found in asked.values()]
        for (entry, found), solutions in zip(
            asked.items(), solve_all(self._workspace, batches, self._seconds / 2), strict=True
        ):
            for one, solution in zip(found, solutions, strict=True):
                self._take(entry, one, solution)

    def standing(self, refuted: Collection[Entry] = ()) -> dict[Entry, Proof]:
        """Functions that call each other stand together if nothing else pulls them down."""
        alive = {entry for entry, tried in self.tried.items() if tried.proofs and entry not in refuted}
        while True:
            opaque = {entry for entry in alive if self.is_unseen_by_callers(entry)}
            found = {
                entry: proof
                for entry in alive
                for proof in reversed(self.tried[entry].proofs)
                if proof.needs <= opaque | {entry} and (entry in opaque or entry not in proof.needs)
            }
            if len(found) == len(alive):
                return found
            alive = set(found)

    def hints(self, entry: Entry) -> list[dict[str, int | bool | None]]:
        return self.tried.get(entry, Tried()).hints

    def makes_up_for(self, caller: Entry, callee: Entry) -> bool:
        """Whether a caller was edited in a way that may go with the change in its callee.

        It was not if it would be proved but for that change.
        """
        proofs = self.tried.get(caller, Tried()).proofs
        return caller in self._entries.edited and not any(callee in proof.needs for proof in proofs)

    def why_not(self, entry: Entry, standing: Collection[Entry]) -> str:
        tried = self.tried.get(entry, Tried())
        needs = sorted(need.symbol.name for proof in tried.proofs for need in proof.needs if need not in standing)
        return f"it uses {needs[0]}, which changed" if needs else tried.reason

    def is_unseen_by_callers(self, entry: Entry) -> bool:
        if entry not in self._unseen:
            pairing, is_followed = self._entries.pairing(entry), self._entries.is_followed_by_every_call
            self._unseen[entry] = pairing is None or pairing.is_unseen_by_callers or is_followed(entry)
        return self._unseen[entry]

    def _attempts(self, entry: Entry) -> list[ProofAttempt]:
        tried = self.tried[entry] = Tried(reason=self._entries.account.doubts.get(entry, ""))
        found: list[ProofAttempt] = []
        if not (pair := entry.pair) or tried.reason:
            return found
        for method in self._methods(entry):
            self._workspace.children.raise_if_stopped()
            try:
                found.append(attempt(self._entries.sides, pair, method, self._seconds / 2))
            except NoProofError as reason:
                tried.reason = tried.reason or str(reason)
                continue
            if found[-1].question is None:
                self._take(entry, found[-1], Solution(SolverReply.IMPOSSIBLE))
                if method is DEEP or (method is PLAIN and tried.proofs and not tried.proofs[-1].needs - {entry}):
                    return []
        # The deep attempt knows all that the plain one does, unless it could not be made.
        return [one for one in found if one.method is not PLAIN or not any(other.method is DEEP for other in found)]

    def _methods(self, entry: Entry) -> list[ProofMode]:
        functions = functions_of(self._entries.base, entry.old) + functions_of(self._entries.head, entry.new)
        parts = [part for function in functions for part in ast.walk(function)]
        hides_numbers = any(
            isinstance(part, ast.For | ast.While | ast.comprehension)
            or (isinstance(part, ast.arg) and not part.annotation)
            for part in parts
        )
        return [PLAIN, DEEP, SEARCH] if hides_numbers else [PLAIN, DEEP]

    def _take(self, entry: Entry, one: ProofAttempt, solution: Solution) -> None:
        tried = self.tried[entry]
        if solution.reply is SolverReply.POSSIBLE and solution.values:
            tried.hints.append(solution.values)
        if solution.reply is not SolverReply.IMPOSSIBLE or one.method.rounds:
            return
        uses = uses_of(self._entries.head, entry.symbol)
        by_text = (self._entries.unsettled_members & uses.attributes).difference(entry.symbol.content)
        if lost := sorted(one.reliance.attributes & self._entries.unsettled_members | by_text):
            tried.reason = (
                f"it uses an attribute {lost[0]}, and the change adds, removes or renames a member of that name"
            )
            return
        assumptions = sorted(one.reliance.assumptions) + integer_range(one.question)
        detail = (
            "CPMpy finds no input on which they differ" if one.question else "both versions reduce to the same steps"
        )
        words = {entry.old.short_name, *entry.old.content} if entry.old else set()
        if renamed := sorted(words & self._entries.change.renamed_words.keys()):
            assumptions.append(f"nothing uses the name {some_of(renamed)} as data")
        # Without its variable an object may die sooner, and take a file or a lock with it.
        sides = zip(self._entries.sides, (entry.old, entry.new), strict=True)
        before, after = (sum(len(scope_of(node).locals) for node in functions_of(*side)) for side in sides)
        is_plain = one.method is PLAIN and not one.question and after >= before
        needs, consumed = self._needs(entry, one.reliance), frozenset(one.reliance.consumed)
        tried.proofs.append(Proof(detail, tuple(assumptions), needs, consumed, is_plain))

    def _needs(self, entry: Entry, reliance: Reliance) -> frozenset[Entry]:
        """The changed entries that opaque code may reach, through globals and through members by name."""
        entries = self._entries
        others = entries.edited.keys() - {entry}
        needs: set[Entry] = set()
        pending, seen = list(reliance.symbols), set(reliance.symbols)
        names = set(reliance.attributes)
        near = [
            (False, symbol)
            for path in self._near(entry)
            for symbol in entries.head.symbols(path).values()
            if symbol.owner
        ]
        while pending or names:
            needs |= {need for name in names for need in self._by_name.get(name, ())}
            reached = {key for key in near if key[1].short_name in names}
            names = set()
            for key in pending:
                needs |= self._changed.get(key, set())
                if others and (key not in self._changed or key[1].kind is SymbolKind.CLASS):
                    symbols, attributes = self._used_by(*key)
                    reached |= {(key[0], symbol) for symbol in symbols}
                    names |= attributes
            pending = list(reached - seen)
            seen |= reached
            if len(seen) > _MOST_FOLLOWED:
                return frozenset(others)
        return frozenset(needs)

    def _near(self, entry: Entry) -> set[str]:
        return {entry.symbol.path, *(other.new.path for other in self._entries.edited if other.new)}

    def _used_by(self, is_base: bool, symbol: Symbol) -> tuple[set[Symbol], set[str]]:
        program = self._entries.base if is_base else self._entries.head
        uses = uses_of(program, symbol)
        # Making or using an instance runs its special methods without naming them.
        members = program.members(symbol) if symbol.kind is SymbolKind.CLASS else []
        implicit = {m for m in members if m.short_name.startswith("__") or m.kind is SymbolKind.VARIABLE}
        return uses.symbols | implicit, set(uses.attributes)


def integer_range(question: Query | None) -> list[str]:
    return [f"integers lie within ±2**{question.bits}"] if question and question.has_integers else []
