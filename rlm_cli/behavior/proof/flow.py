"""Follows all the paths through a function at once, and merges them wherever they meet.

The state of everything outside the function is one term, called the world. Each effect wraps it: after `log(x)` the
world is `call(world, log, x)`. So two equal worlds have seen the same effects in the same order.
"""

import contextlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from rlm_cli.behavior.proof.terms import Kind, NoProofError, Term, Terms

# A variable is a name in one activation of one scope.
Variable = tuple[int, str]


class Jump(IntEnum):
    """A way to leave a block other than by reaching its end."""

    RETURN = 0
    RAISE = 1
    BREAK = 2
    CONTINUE = 3
    # The loop's iterator is exhausted, or its test is false.
    FINISH = 4
    # A path that a search for counterexamples does not follow further.
    CUT = 5


@dataclass
class State:
    """What is known on the paths where `guard` holds."""

    guard: Term
    world: Term
    variables: dict[Variable, Term] = field(default_factory=dict)
    # Declared fields of `self` that were assigned since the last effect.
    written: dict[str, Term] = field(default_factory=dict)
    # How many objects of each sort this path has made.
    serials: dict[Hashable, int] = field(default_factory=dict)

    def under(self, guard: Term) -> "State":
        return State(guard, self.world, dict(self.variables), dict(self.written), dict(self.serials))


@dataclass(frozen=True)
class Exit:
    """Paths that have left a block, with the value that they return or raise."""

    jump: Jump
    state: State
    value: Term


class Flow:
    """The current state, with the operations that split it, end it and merge it again."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.state = State(terms.true, terms.opaque("world"))
        # Which loop or inner function is being summarised. Objects made there are new each time round.
        self.region = 0
        self.fields: dict[str, frozenset[Kind]] = {}
        # The types that annotations give to parameters and fields, by the names of their terms.
        self.declared: dict[Hashable, frozenset[Kind]] = {}
        self.is_catching = False
        self._exits: list[Exit] = []

    @property
    def is_dead(self) -> bool:
        """Whether no path reaches the current place."""
        return self.state.guard is self.terms.false

    def effect(self, name: Hashable, *args: Term, kind: Kind = Kind.UNKNOWN) -> Term:
        """Do something that may run any code, change anything and raise, and return its result."""
        terms = self.terms
        done = self.mark(name, *args)
        # Where nothing can catch it, an exception ends both versions alike if their worlds are equal. Where it can
        # be caught, the world says so, or a version that swallows it would equal one that does not.
        if self.is_catching:
            raises = terms.predicate(("raises", name), done)
            caught = self.state.under(terms.both(self.state.guard, raises))
            caught.world = terms.opaque(("caught", name), done)
            self.rethrow([Exit(Jump.RAISE, caught, terms.opaque(("exception", name), done))])
            self.state.guard = terms.both(self.state.guard, terms.negation(raises))
        return terms.opaque(("result", name), done, kind=kind)

    def mark(self, name: Hashable, *args: Term) -> Term:
        """Do something that changes the world but cannot raise, and return the new world."""
        self.settle()
        self.state.world = self.terms.opaque(name, self.state.world, *args)
        return self.state.world

    def new(self, name: Hashable, *args: Term, kind: Kind = Kind.UNKNOWN) -> Term:
        """Make an object that is distinct from every other. That is not an effect."""
        serial = self.state.serials[name] = self.state.serials.get(name, 0) + 1
        return self.terms.opaque(("new", name, self.region, serial), *args, kind=kind)

    def field(self, name: str, state: State | None = None) -> Term:
        state = state or self.state
        return state.written.get(name) or self.terms.one_of(self.fields[name], ("field", name), state.world)

    def declared_kinds(self, value: Term) -> frozenset[Kind]:
        """The types that an annotation gives a parameter or a field. For any other value the set is empty."""
        while value.op in ("int", "bool", "decision"):
            value = value.args[0]
        if value.op == "choice":
            return self.declared_kinds(value.args[1]) | self.declared_kinds(value.args[2])
        is_named = value.op == "opaque" and isinstance(value.detail, tuple)
        return self.declared.get(value.detail[0], frozenset()) if is_named else frozenset()

    def guard_against(self, value: Term, kind: Kind | None = None) -> None:
        """Give up if the code tests for a type that the value's annotation rules out. With no kind, any test does."""
        if (kinds := self.declared_kinds(value)) and kind not in kinds:
            raise NoProofError("it tests for a type that its annotations do not allow")

    def settle(self) -> None:
        """Put the fields into the world, where other code can see them."""
        if self.fields:
            values = [self.field(name) for name in sorted(self.fields)]
            self.state.world = self.terms.opaque("with-fields", self.state.world, *values)
            self.state.written = {}

    def leave(self, jump: Jump, value: Term | None = None, when: Term | None = None) -> None:
        """Make the current paths jump, or only those on which `when` holds."""
        terms, guard = self.terms, self.state.guard
        when = when or terms.true
        self.rethrow([Exit(jump, self.state.under(terms.both(guard, when)), value or terms.none)])
        self.state.guard = terms.both(guard, terms.negation(when))

    def fail(self, exception: str, when: Term) -> None:
        self.leave(Jump.RAISE, self.terms.opaque(("builtin-error", exception)), when)

    def rethrow(self, exits: Iterable[Exit]) -> None:
        self._exits += [exit for exit in exits if exit.state.guard is not self.terms.false]

    @contextlib.contextmanager
    def collecting(self, catching: bool | None = None) -> Iterator[list[Exit]]:
        """Gather the paths that leave a block, for the caller to resume or rethrow."""
        outer = self._exits, self.is_catching
        self._exits, self.is_catching = [], self.is_catching if catching is None else catching
        try:
            yield self._exits
        finally:
            self._exits, self.is_catching = outer

    def resume(self, exits: list[Exit], *jumps: Jump, also: Iterable[State] = ()) -> Term:
        """Take the paths that left by those jumps off the list, go on from them, and return their value."""
        chosen = [(exit.state, exit.value) for exit in exits if exit.jump in jumps]
        exits[:] = [exit for exit in exits if exit.jump not in jumps]
        return self.join([*chosen, *((state, self.terms.none) for state in also)])

    def branch(self, test: Term, then: Callable[[], Term | None], otherwise: Callable[[], Term | None]) -> Term:
        """Run each arm on the paths that take it, merge the two, and return their value."""
        terms, start, ends = self.terms, self.state, []
        for condition, run in ((test, then), (terms.negation(test), otherwise)):
            if (guard := terms.both(start.guard, condition)) is not terms.false:
                self.state = start.under(guard)
                value = run() or terms.none
                ends.append((self.state, value))
        return self.join(ends)

    def join(self, ends: list[tuple[State, Term]]) -> Term:
        terms = self.terms
        ends = [(state, value) for state, value in ends if state.guard is not terms.false]
        if len(ends) < 2:
            self.state, value = ends[0] if ends else (self.state.under(terms.false), terms.none)
            self.state = self.state.under(self.state.guard)
            return value
        states = [state for state, _ in ends]

        def merged(read: Callable[[State], Term]) -> Term:
            values = [read(state) for state in states]
            if all(value is values[0] for value in values):
                return values[0]
            return terms.select(zip((state.guard for state in states), values, strict=True))

        def keys(read: Callable[[State], Iterable[Any]]) -> list[Any]:
            return list(dict.fromkeys(key for state in states for key in read(state)))

        self.state = State(
            terms.either(*(state.guard for state in states)),
            merged(lambda state: state.world),
            {v: merged(lambda s, v=v: s.variables.get(v, terms.unbound)) for v in keys(lambda s: s.variables)},
            {name: merged(lambda s, name=name: self.field(name, s)) for name in keys(lambda s: s.written)},
            {name: max(state.serials.get(name, 0) for state in states) for name in keys(lambda s: s.serials)},
        )
        return terms.select((state.guard, value) for state, value in ends)

    def conclude(self, exits: list[Exit]) -> tuple[Term, Term, Term]:
        """Merge all the exits into how the code ends, its value, and the world that it leaves."""
        terms = self.terms
        if not exits:
            return terms.number(Jump.CUT), terms.none, terms.none
        how = terms.select((exit.state.guard, terms.number(int(exit.jump))) for exit in exits)
        value = self.join([(exit.state, exit.value) for exit in exits])
        self.settle()
        return how, value, self.state.world

    def narrow(self, value: Term) -> Term:
        """Drop the arms of a choice that this path rules out."""
        terms, guard = self.terms, self.state.guard
        while value.op == "choice" and not self.is_dead:
            taken = terms.both(guard, value.args[0])
            if taken is not guard and taken is not terms.false:
                break
            value = value.args[1 if taken is guard else 2]
        return value
