"""Runs both versions of the entries that an investigation has listed, and adds what comes of it to their evidence.

The tests are recorded first, and some of their calls are held. The explorers then search, in the sandbox and in those
calls. What is still open gets a second round: after the project's own start-up, and in calls that reach what the
first round missed. What only a private function has shown is then sought in its callers. Last, a call that differed
in a test but in no fork is compared by running that test again.
"""

from collections.abc import Sequence
from dataclasses import replace

from rlm_cli import limits
from rlm_cli.analysis.program import Program
from rlm_cli.behavior.context import EngineContext
from rlm_cli.behavior.entries import Entry, Role
from rlm_cli.behavior.evidence import Investigation
from rlm_cli.behavior.intents import Intents
from rlm_cli.behavior.runs.allowances import allowances_for
from rlm_cli.behavior.runs.budget import SearchBudget
from rlm_cli.behavior.runs.exploring import explore, witnesses_in
from rlm_cli.behavior.runs.in_tests import CallComparer
from rlm_cli.behavior.runs.jobs import constructor_of, job_for, lookup_hints, obstacle_to_running, other_variables
from rlm_cli.behavior.runs.locations import target_of
from rlm_cli.behavior.runs.recording import Recording, SuiteRecorder
from rlm_cli.behavior.statements import all_statements, changed_words, symbol_in
from rlm_cli.probes.behavior.leads import are_alike, shows
from rlm_cli.probes.behavior.marks import Marks, is_of_a_statement
from rlm_cli.probes.behavior.messages import CallName, HeldCall, HeldSide, Job, ReplayedWitness, SearchResult
from rlm_cli.results import Intent, Witness

_MOST_RECORDING_SECONDS = 60
# A hook records both versions before it can search at all, so each recording gets a small part of its budget.
_BUDGET_OVER_A_RECORDING = 6
_SECONDS_AFTER_A_PLAIN_PROOF = 0.5
# The share of a function's time that each of its unchanged callers gets.
_SHARE_OF_A_CALLER = 0.15
_VARIABLES_IN_ONE_SEARCH = 50
_MOST_CALLS_HELD_LATER = 3
_MOST_CALLERS_SEARCHED_AGAIN = 2


class VersionRuns:
    """Close it to end the processes that it holds."""

    def __init__(self, context: EngineContext, investigation: Investigation) -> None:
        self._context, self._investigation = context, investigation
        self._entries, self._evidence = entries, evidence = investigation.entries, investigation.evidence
        self._standing = standing = investigation.proofs.standing()
        known = list(dict.fromkeys([*evidence, *entries.account.imported]))
        self._budget, chosen = SearchBudget(context.options.seconds_in_all), self._choose(known)
        self._chosen = self._budget.within_reach(chosen, investigation)
        for entry in set(chosen).difference(self._chosen):
            evidence[entry].search = SearchResult(obstacle=self._budget.limit.reason)
        # The tests are not run for the sake of a plain proof.
        searched = [entry for entry in known if not (entry in standing and standing[entry].is_plain)]
        functions = [entry for entry in searched if entry.role is Role.FUNCTION]
        constructors = filter(None, (constructor_of(entries, entry) for entry in searched if entry in self._chosen))
        self._watched = list(dict.fromkeys([*functions, *investigation.helpers, *constructors])) if searched else []
        self._functions = [entry for entry in functions if entry not in investigation.callers]
        self._observed = [entry for entry in self._functions if entry in self._chosen]
        self._recorder = SuiteRecorder(context, self._watched, self._observed)
        self._allowances = allowances_for(context.run, entries, (each for each in searched if each in entries.edited))
        self._comparer = CallComparer(entries, self._allowances)
        self._base, self._head = Recording(), Recording()
        self._start_up: tuple[HeldSide, HeldSide] | None = None
        self.edits = Marks()
        for entry in entries.edited:
            self.edits |= evidence[entry].goals | evidence[entry].comparisons

    def close(self) -> None:
        self._recorder.close()

    def run(self) -> None:
        if self._watched:
            self._base, self._head = self._record()
        self._investigation.tested = self._head.tested
        for entry in self._observed:
            goals = self._investigation.all_goals(entry)
            self._evidence[entry].tests = self._comparer.suspects(entry, goals, self._base, self._head)
        jobs = {entry: self._job(entry) for entry in self._chosen}
        results = dict(zip(jobs, self._explore(list(jobs.values())), strict=True))
        for follow_up in (self._search_again, self._search_in_callers):
            results |= {} if self._budget.is_spent else follow_up(jobs, results)
        found = {entry: witnesses_in(jobs[entry], result) for entry, result in results.items()}
        for entry, result in results.items():
            self._evidence[entry].search = result
        self._settle(found | self._compare_in_the_tests([entry for entry in found if found[entry]]))

    def run_apart(self, jobs: Sequence[Job]) -> list[SearchResult]:
        """Run jobs that are about no entry. One that may lack the project's start-up is run again after that."""
        results = self._explore(jobs)
        again = [number for number, result in enumerate(results) if result.needs_start_up]
        if again and not self._start_up:
            self._hold(frozenset())
        if again and self._start_up:
            later = self._explore([jobs[number] for number in again], self._start_up)
            for number, result in zip(again, later, strict=True):
                results[number] = results[number] if result.obstacle and not any(result.outcomes) else result
        return results

    def described(self, entry: Entry, found: ReplayedWitness, others: Sequence[ReplayedWitness] = ()) -> Witness:
        intents = Intents(self._entries, self._base, self._head, self._recorder.choice.new_tests)
        intent, origin = intents.of(entry, found, others), found.origin
        is_located = origin and found.kind.is_a_crash and origin.path in self._entries.head.texts
        return Witness(
            call=found.call,
            before=found.before,
            after=found.after,
            module="" if found.test else found.module,
            test=found.test or None,
            expected=found.expected,
            expected_now=found.expected_now,
            test_line=found.test_line,
            frozen=found.frozen,
            intent=intent,
            error=origin.message if origin and is_located else "",
            origin=self._context.change.place(origin.path, origin.line) if origin and is_located else None,
        )

    def _choose(self, known: list[Entry]) -> list[Entry]:
        chosen, unproved = [], 0
        for entry in known:
            obstacle = obstacle_to_running(self._entries, entry)
            # An untouched private function only passes a change on to its own callers.
            is_own = entry in self._entries.edited or entry.role is Role.VALUE
            is_needed = is_own or not self._investigation.is_judged_by_readers(entry)
            unproved += is_needed and not obstacle and entry not in self._standing
            if is_needed and not obstacle and entry not in self._standing and unproved > limits.FUNCTIONS_RUN:
                obstacle = f"a change has at most {limits.FUNCTIONS_RUN:,} of its functions run; verify it in parts"
            if obstacle:
                self._evidence[entry].search = SearchResult(obstacle=obstacle)
            elif is_needed:
                chosen.append(entry)
        return chosen

    def _record(self) -> tuple[Recording, Recording]:
        functions, (base, head) = self._functions, self._entries.sides
        seconds = min(self._context.options.seconds_per_function * max(2, len(functions)), _MOST_RECORDING_SECONDS)
        seconds = min(seconds, self._budget.seconds / _BUDGET_OVER_A_RECORDING)

        def wanted(program: Program) -> list[frozenset[str]]:
            """Enough tests should reach each changed statement, and each function as a whole."""
            goals = (self._evidence[entry].goals for entry in functions)
            marks = [frozenset([mark]) for each in goals for mark in (each.base if program.is_base else each.head)]
            return marks + [all_statements(program, own) for each in functions if (own := symbol_in(program, each))]

        # What only the new version has cannot be seen on the old, where any new path may lead to it.
        goals = {
            target_of(entry): self._investigation.all_goals(entry).base or all_statements(base, entry.old)
            for entry in self._observed
            if entry.old and entry not in self._standing
        }
        return self._recorder.survey_both((base, head), seconds, (wanted(base), wanted(head)), goals)

    def _job(self, entry: Entry) -> Job:
        run, entries, investigation = self._context.run, self._entries, self._investigation
        proof, owner = self._standing.get(entry), entries.head.owner(entry.symbol)
        seconds = self._context.options.seconds_per_function * (
            _SHARE_OF_A_CALLER if entry in investigation.callers else 1
        )
        variables = other_variables(run, entries, entry, self._evidence) if entry.role is Role.MODULE else ()
        # Unlike a function's inputs, all of them must be read.
        seconds *= max(1, len(variables) / _VARIABLES_IN_ONE_SEARCH)
        return replace(
            job_for(
                run, entries, entry, min(seconds, _SECONDS_AFTER_A_PLAIN_PROOF) if proof and proof.is_plain else seconds
            ),
            goals=investigation.all_goals(entry),
            edits=self.edits,
            words=frozenset(changed_words(entries, entry, with_strings=True)),
            held=_paired(entry, self._base, self._head),
            callees=[target_of(callee) for callee in investigation.callers.get(entry, ())],
            hints=[*investigation.proofs.hints(entry), *lookup_hints(entries, entry)],
            variables=variables,
            is_reshaped=bool(owner and owner.short_name in self._allowances.reshaped),
            is_proved=bool(proof),
        )

    def _explore(self, jobs: Sequence[Job], start_up: tuple[HeldSide, HeldSide] | None = None) -> list[SearchResult]:
        # New tests show new inputs, but the new version's objects and keywords may mean nothing to the old one.
        recorded, watched = {**self._head.inputs, **self._base.inputs}, [*self._watched, *self._chosen]
        jobs, sides, limit = self._budget.shortened(jobs), self._entries.sides, self._budget.limit
        results = explore(self._context, sides, watched, jobs, self._allowances, recorded, start_up, limit)
        self._budget.charge(results)
        return results

    def _search_again(self, jobs: dict[Entry, Job], results: dict[Entry, SearchResult]) -> dict[Entry, SearchResult]:
        settled = {*self._standing, *self._investigation.callers}
        wanting = {
            entry: self._calls_that_reach(entry, jobs[entry].goals - result.reached, result)
            for entry, result in results.items()
            if entry not in settled and not result.witnesses and not result.import_error
            if not result.is_a_search or jobs[entry].goals - result.reached or self._evidence[entry].tests.differing
        }
        wanting = {entry: calls for entry, calls in wanting.items() if calls or results[entry].needs_start_up}
        if not wanting or not (held := self._hold(frozenset().union(*wanting.values()))):
            return {}
        later = [
            replace(jobs[entry], held=_paired(entry, *held), uses_recipes=results[entry].needs_start_up)
            for entry in wanting
        ]
        found = self._explore(later, self._start_up)
        return {entry: results[entry].joined(result) for entry, result in zip(wanting, found, strict=True)}

    def _search_in_callers(
        self, jobs: dict[Entry, Job], results: dict[Entry, SearchResult]
    ) -> dict[Entry, SearchResult]:
        """Look for a public call that shows what so far only a private function has shown, by reusing its values."""
        witnesses, later = {entry: result.witnesses for entry, result in results.items()}, {}
        for entry in results:
            unseen = [each for each in self._unseen_by_callers(entry, witnesses) if not each.is_as_tested]
            values = [value for witness in unseen for value in witness.values]
            callers = [each for each in self._investigation.outer_readers(entry) if each in jobs] if values else []
            for caller in [each for each in callers if each not in self._standing][:_MOST_CALLERS_SEARCHED_AGAIN]:
                job = later.get(caller, jobs[caller])
                later[caller] = replace(job, favorites=[*job.favorites, *values], known=witnesses[caller])
        found = zip(later, self._explore(list(later.values())), strict=True)
        return {entry: results[entry].joined(result) for entry, result in found if result.witnesses}

    def _unseen_by_callers(self, entry: Entry, found: dict[Entry, list[ReplayedWitness]]) -> list[ReplayedWitness]:
        """The differences of a private function that no test asks for, and that no witness of a caller shows."""
        if not self._investigation.is_judged_by_readers(entry):
            return []
        shown = [each for reader in self._investigation.outer_readers(entry) for each in found.get(reader, ())]
        unseen = (own for own in found[entry] if not any(shows(each, own.kind, own.path) for each in shown))
        return [own for own in unseen if self.described(entry, own).intent is not Intent.TESTED]

    def _calls_that_reach(self, entry: Entry, missed: Marks, result: SearchResult) -> frozenset[CallName]:
        """Calls that were not held: one that seemed to differ, and those that reach the most of what is missed."""
        before, after = self._base.paths, self._head.paths
        calls = [
            call for call in before if call[1] == target_of(entry) and call in after and call not in self._base.held
        ]
        # Another call would be stopped in the same way, and a comparison is better aimed at than hoped for.
        missed = Marks(*(frozenset(filter(is_of_a_statement, marks)) for marks in missed))
        chosen = [call for call in self._evidence[entry].tests.calls if call in calls][:1]
        while calls and len(chosen) < _MOST_CALLS_HELD_LATER and (result.agreed or not result.stopped_attempt):
            reach = {call: Marks(before[call].marks, after[call].marks) & missed for call in calls}
            best = max(calls, key=lambda call: sum(map(len, reach[call])))
            if not reach[best]:
                break
            chosen, missed = [*chosen, best], missed - reach[best]
        return frozenset(chosen)

    def _hold(self, calls: frozenset[CallName]) -> tuple[Recording, Recording] | None:
        """None if the project has no tests to start it up."""
        known = self._head.suite.cases
        if not self._recorder.choice.can_start_up:
            return None
        cases = [known[test] for test in sorted({call[0] for call in calls}) if test in known]
        base, head = (self._recorder.hold(program, cases, calls) for program in self._entries.sides)
        self._start_up = (base.start_up, head.start_up) if base.start_up and head.start_up else None
        return base, head

    def _compare_in_the_tests(self, differing: list[Entry]) -> dict[Entry, list[ReplayedWitness]]:
        standing = self._investigation.proofs.standing([*self._investigation.refuted, *differing])
        suspects = {each: self._evidence[each].tests for each in self._observed if each not in (*standing, *differing)}
        found = self._comparer.witnesses(self._recorder, suspects, self._base.suite.cases)
        return {entry: [witness._replace(path=witness.path & self.edits)] for entry, witness in found.items()}

    def _settle(self, found: dict[Entry, list[ReplayedWitness]]) -> None:
        """Give each difference its intent, and show it once: as a public call if a caller has one."""
        tested = [
            (entry, witness)
            for entry, witnesses in found.items()
            for witness in witnesses
            if self.described(entry, witness).intent is Intent.TESTED
        ]
        for entry, witnesses in found.items():
            shown = (each for each in witnesses if not any(_replaces(other, each) for other in witnesses))
            others = [witness for owner, witness in tested if owner != entry]
            unseen = (self.described(entry, each, others) for each in self._unseen_by_callers(entry, found))
            self._evidence[entry].unseen = by_suspicion([each for each in unseen if each.intent is not Intent.TESTED])
            self._evidence[entry].witnesses = by_suspicion([self.described(entry, each, others) for each in shown])


def by_suspicion(witnesses: Sequence[Witness]) -> tuple[Witness, ...]:
    distinct = {(witness.call, witness.before, witness.after): witness for witness in witnesses}
    return tuple(
        sorted(distinct.values(), key=lambda witness: list(Intent).index(witness.intent or Intent.UNEXPLAINED))
    )


def _replaces(one: ReplayedWitness, other: ReplayedWitness) -> bool:
    return one.is_public and not other.is_public and one.kind == other.kind and are_alike(one.path, other.path)


def _paired(entry: Entry, base: Recording, head: Recording) -> list[HeldCall]:
    """The entry's calls that are held on both versions. Later ones come first, since their caches are warm."""
    calls = (call for call in reversed(base.held) if call[1] == target_of(entry) and call in head.held)
    return [
        HeldCall(call[0], base.held[call], head.held[call], base.tests[call[0]].paths[call[1:]].is_rebuilt)
        for call in calls
    ]
