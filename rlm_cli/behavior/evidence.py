"""Gathering the evidence on each entry: a proof, or else runs of both versions."""

from collections import defaultdict
from dataclasses import dataclass, field

from rlm_cli import limits
from rlm_cli.analysis.references import uses_of
from rlm_cli.analysis.symbols import Symbol, SymbolKind
from rlm_cli.behavior.context import EngineContext
from rlm_cli.behavior.entries import Entries, Entry, Role
from rlm_cli.behavior.proofs import Proofs
from rlm_cli.behavior.runs.allowances import comparison_rules
from rlm_cli.behavior.runs.exploring import Explored, explore
from rlm_cli.behavior.runs.import_targets import Places
from rlm_cli.behavior.runs.in_tests import InTests, Seen
from rlm_cli.behavior.runs.jobs import constructor_of, job_for, obstacle_to_running
from rlm_cli.behavior.runs.recording import Recorder, Recording
from rlm_cli.behavior.statements import (
    Marks,
    all_statements,
    changed_comparisons,
    changed_statements,
    lines_of,
    reading_statements,
)
from rlm_cli.probes.behavior.differences import ShapeComparer
from rlm_cli.results import Witness

# A class keeps its registries in these.
_COLLECTIONS = {"<List", "<Dict", "<Set"}
# Readers that the change did not touch. A refactoring needs them all, and an ordinary change needs to be quick.
_MOST_READERS = 8
_MOST_READERS_OF_A_REFACTORING = 100
_MOST_LEVELS = 4
_MOST_RECORDING_SECONDS = 60
_SECONDS_AFTER_A_PLAIN_PROOF = 0.5


@dataclass
class Evidence:
    # What has to be reached: its changed statements, or for a mere reader those that read the change.
    goals: Marks = field(default_factory=Marks)
    # The outcomes that have to be seen of its changed comparisons.
    comparisons: Marks = field(default_factory=Marks)
    # The entries that it is compared for, and those that it is compared through.
    causes: list[Entry] = field(default_factory=list)
    readers: list[Entry] = field(default_factory=list)
    readers_left_out: int = 0
    explored: Explored = field(default_factory=Explored)
    seen: Seen = field(default_factory=Seen)
    witness: Witness | None = None


class Investigation:
    def __init__(self, context: EngineContext) -> None:
        self._context = context
        self._seconds = context.options.seconds_per_function
        self.entries = Entries(context.change)
        self.proofs = Proofs(self.entries, context.run, self._seconds)
        self.evidence: dict[Entry, Evidence] = defaultdict(Evidence)
        # The statements of the head that a passing test ran.
        self.tested: set[str] = set()
        self._helpers: dict[Entry, None] = {}
        self._broken: set[str] = set()

    def gather(self) -> None:
        level = list(self.entries.edited)
        for entry in level:
            self.evidence[entry].goals = self._own_goals(entry)
            self.evidence[entry].comparisons = self._own_comparisons(entry)
        for depth in range(_MOST_LEVELS + 1):
            self.proofs.prove(level)
            standing = self.proofs.standing()
            wanting = [entry for entry in level if self._needs_readers(entry, entry in standing)]
            most = _MOST_READERS_OF_A_REFACTORING if self._context.options.is_refactor else _MOST_READERS
            level = [reader for entry in wanting for reader in self._add_readers(entry, most * (depth < _MOST_LEVELS))]
        standing = self.proofs.standing()
        for entry in (entry for entry in self.entries.edited if entry not in standing and entry.role is Role.FUNCTION):
            self.entries.add_importers_that_run(entry)
        self._run(list(dict.fromkeys([*self.evidence, *self.entries.account.imported])))

    @property
    def refuted(self) -> list[Entry]:
        """A witness beats a proof, and so does a module that no longer imports."""
        return [entry for entry, found in self.evidence.items() if found.witness or entry.symbol.path in self._broken]

    def is_judged_by_readers(self, entry: Entry) -> bool:
        return bool(self.evidence[entry].readers) and self.entries.is_private(entry)

    def is_tested(self, entry: Entry) -> bool:
        """A passing test is no comfort beside one that the change fails."""
        # Where statements were only deleted, there is nothing new to reach but the function.
        goals = self.evidence[entry].goals.head or self.own_statements(entry)
        return not self.tested.isdisjoint(goals) and not self.evidence[entry].seen.failing

    def own_statements(self, entry: Entry) -> frozenset[str]:
        return all_statements(self.entries.head, entry.new) if entry.new else frozenset()

    def first_changed_line(self, entry: Entry) -> int | None:
        return next(iter(lines_of(self.evidence[entry].goals.head & self.own_statements(entry))), None)

    def changes_behind(self, entry: Entry) -> list[Entry]:
        """For an entry that only reads what changed, the changes that it reads."""
        edited = self.entries.edited
        if entry.role is Role.MODULE and entry not in edited:
            return [other for other in edited if other.symbol.path == entry.symbol.path]
        return [] if entry in edited else [cause for cause in self._causes(entry) if cause in edited]

    def _own_goals(self, entry: Entry) -> Marks:
        goals = changed_statements(self.entries, entry)
        for helper in self._new_helpers(entry.new) if entry.new and entry.role is Role.FUNCTION else ():
            self._helpers[Entry(None, helper)] = None
            goals |= Marks(head=all_statements(self.entries.head, helper))
        return goals

    def _own_comparisons(self, entry: Entry) -> Marks:
        helpers = self._new_helpers(entry.new) if entry.new and entry.role is Role.FUNCTION else []
        return changed_comparisons(self.entries, entry, helpers)

    def _new_helpers(self, symbol: Symbol) -> list[Symbol]:
        added = [other for other in self.entries.account.added if other.is_function]
        found = [symbol]
        for current in found:
            uses = uses_of(self.entries.head, current)
            found += [
                other
                for other in added
                if other not in found
                and (other in uses.symbols or (other.owner and other.short_name in uses.attributes))
            ]
        return found[1:]

    def _needs_readers(self, entry: Entry, is_proved: bool) -> bool:
        if entry in self.entries.account.observers:
            return True
        if not entry.pair or entry.role is Role.MODULE:
            return False
        if not self.proofs.is_unseen_by_callers(entry) or (not is_proved and obstacle_to_running(self.entries, entry)):
            return True
        return not is_proved and (entry.role is Role.VALUE or self.entries.is_private(entry))

    def _add_readers(self, entry: Entry, most: int) -> list[Entry]:
        """Gives those that were not entries yet. No more than `most` of them are added."""
        own = self.evidence[entry]
        # One that it is itself compared for would make a circle.
        readers = [reader for reader in self.entries.readers(entry) if reader not in self._causes(entry)]
        left_out = [reader for reader in readers if reader not in self.evidence][most:]
        own.readers, own.readers_left_out = [reader for reader in readers if reader not in left_out], len(left_out)
        fresh = [reader for reader in own.readers if reader not in self.evidence]
        words = {symbol.short_name for symbol in entry.pair or ()}
        for reader in own.readers:
            self.evidence[reader].causes.append(entry)
            if reader not in self.entries.edited:
                self.evidence[reader].goals |= reading_statements(self.entries, reader, words)
        return fresh

    def _causes(self, entry: Entry) -> list[Entry]:
        found = [entry]
        for current in found:
            found += [cause for cause in self.evidence[current].causes if cause not in found]
        return found

    def _all_goals(self, entry: Entry) -> Marks:
        goals = Marks()
        for cause in self._causes(entry):
            goals |= self.evidence[cause].goals | self.evidence[cause].comparisons
        return goals

    def _is_run_itself(self, entry: Entry) -> bool:
        if obstacle := obstacle_to_running(self.entries, entry):
            self.evidence[entry].explored = Explored(obstacle=obstacle)
            return False
        # An untouched private function only passes a change on to its own callers.
        return entry in self.entries.edited or entry.role is Role.VALUE or not self.is_judged_by_readers(entry)

    def _run(self, known: list[Entry]) -> None:
        entries, places, standing = self.entries, Places(self._context.run), self.proofs.standing()
        chosen = [entry for entry in known if self._is_run_itself(entry)]
        for entry in [entry for entry in chosen if entry not in standing][limits.FUNCTIONS_RUN :]:
            obstacle = f"a change has at most {limits.FUNCTIONS_RUN:,} of its functions run; verify it in parts"
            self.evidence[entry].explored = Explored(obstacle=obstacle)
            chosen.remove(entry)
        # The tests are not run for the sake of a plain proof.
        searched = [entry for entry in known if not (entry in standing and standing[entry].is_plain)]
        functions = [entry for entry in searched if entry.role is Role.FUNCTION]
        constructors = filter(None, (constructor_of(entries, entry) for entry in searched if entry in chosen))
        watched = list(dict.fromkeys([*functions, *self._helpers, *constructors])) if searched else []
        rules = comparison_rules(entries, places, (entry for entry in searched if entry in entries.edited))
        observed = [entry for entry in functions if entry in chosen]
        recorder = Recorder(self._context, watched, observed)
        base, head = self._record(recorder, functions) if watched else (Recording(), Recording())
        self.tested = head.tested
        jobs = [
            job_for(entries, places, entry, self._all_goals(entry), self.proofs.hints(entry), rules, self._seconds)
            | {"is_proved": entry in standing, "variables": self._other_variables(entry, places)}
            | ({} if entry in searched else {"seconds": min(self._seconds, _SECONDS_AFTER_A_PLAIN_PROOF)})
            for entry in chosen
        ]
        # New tests show new inputs, but the head's objects and keywords may mean nothing at the base.
        recorded = {**head.inputs, **base.inputs}
        sides = {"base": entries.base, "head": entries.head}
        results = explore(self._context, sides, [*watched, *chosen], jobs, rules, recorded)
        in_tests = InTests(entries, ShapeComparer(rules), base, head)
        for entry, explored in zip(chosen, results, strict=True):
            evidence = self.evidence[entry]
            evidence.explored, evidence.witness = explored, explored.witness
            if explored.is_unimportable:
                self._broken.add(entry.symbol.path)
            if entry in observed:
                evidence.seen = in_tests.survey(entry, self._all_goals(entry))
        standing = self.proofs.standing(self.refuted)
        open_ones = {e: self.evidence[e].seen for e in observed if e not in standing and not self.evidence[e].witness}
        for entry, witness in in_tests.witnesses(recorder, open_ones).items():
            self.evidence[entry].witness = witness

    def _other_variables(self, entry: Entry, places: Places) -> list[str]:
        """For a module, the variables that are no entries of their own and should be as they were."""
        if entry.role is not Role.MODULE:
            return []
        base, head, change = self.entries.base, self.entries.head, self.entries.change
        others = [path for path in self.entries.account.imported[entry] if path in head.product]
        symbols = (
            symbol for path in dict.fromkeys([entry.symbol.path, *others]) for symbol in head.symbols(path).values()
        )
        variables = (
            symbol
            for symbol in symbols
            if symbol.kind is SymbolKind.VARIABLE and not symbol.qualname.endswith("__")
            if not symbol.owner or _COLLECTIONS & set(symbol.content)
        )
        return [
            places.label(base, old)
            for symbol in variables
            if (old := change.old_self(symbol)) and Entry(old, symbol) not in self.evidence
        ]

    def _record(self, recorder: Recorder, functions: list[Entry]) -> tuple[Recording, Recording]:
        seconds = min(self._seconds * max(2, len(functions)), _MOST_RECORDING_SECONDS)
        recordings: list[Recording] = []
        for side, program in enumerate(self.entries.sides):
            wanted = [[mark] for entry in functions for mark in self.evidence[entry].goals[side]]
            symbols = filter(None, ((entry.old, entry.new)[side] for entry in functions))
            wanted += [sorted(all_statements(program, symbol)) for symbol in symbols]
            reaching = {test.partition("::")[0] for test in recordings[0].marks if test} if recordings else None
            has_tests = recorder.has_tests(program)
            recordings.append(recorder.survey(program, seconds, wanted, reaching) if has_tests else Recording())
        return recordings[0], recordings[1]
