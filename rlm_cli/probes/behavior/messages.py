"""The messages between rlm and its two behavior probes: the explorer, and the recorder that runs inside the tests."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Optional

from .marks import Marks
from .recipes import Recipe

# Names the file that holds the `RecorderPlan`.
RECORDER_PLAN_VARIABLE = "_RLM_RECORDER_PLAN"
# Fewer inputs that differ from each other are no search, unless the function takes no more than a few.
LEAST_DIFFERENT = 20
# The arguments of one call, by parameter.
Inputs = dict[str, Recipe]
# Arguments on which the solver thinks that the versions differ.
Hint = Mapping[str, Optional[int]]
# The part of an observation in which a difference shows.
Facet = Literal[
    "outcome", "value", "exception", "arguments", "shares", "output", "effects", "state", "files", "contract"
]
# A call that a test makes: the test's id, the target, and which of the test's calls of that target it is, from 1.
CallName = tuple[str, str, int]


class WatchedCopy(NamedTuple):
    """A scratch copy of one version, and the functions in it that are instrumented."""

    root: str
    # The folder of everything that this run of rlm makes.
    scratch: str
    # Paths that differ between the copies, each with what to write instead.
    masks: Mapping[str, str]
    # By file and by the line of its `def`, each function's target: a name that is the same for both versions.
    targets: Mapping[str, Mapping[int, str]]


class SideSetup(NamedTuple):
    """How to start the process that runs one version."""

    copy: WatchedCopy
    python: str
    environment: Mapping[str, str]
    # The only folder that it may write to.
    home: str
    # The door of a held process to fork it from. Without one, it is a new process.
    door: str = ""


class Holding(NamedTuple):
    """Where a run of the tests keeps what its held processes need. See `live.holding`."""

    folder: str
    lifeline: str
    # The file of what databases answered.
    answers: str


class Held(NamedTuple):
    door: str
    pid: int


class HeldSide(NamedTuple):
    copy: WatchedCopy
    door: str


class HeldCall(NamedTuple):
    """The same call of the same test, held on both versions."""

    test: str
    old: HeldSide
    new: HeldSide
    # Whether recipes describe all its arguments.
    is_rebuilt: bool


class Location(NamedTuple):
    """Where the project's interpreter finds a symbol."""

    path: str
    module: str
    qualname: str
    # What has to go on sys.path, for a file that no install makes importable.
    folder: str | None = None

    @property
    def label(self) -> str:
        return f"{self.module}:{self.qualname}"


class NewLayout(NamedTuple):
    """The parameters that a call fills by position, before and after, and those that went or must now be passed."""

    old_positions: tuple[str, ...]
    new_positions: tuple[str, ...]
    dropped: tuple[str, ...]
    required: tuple[str, ...]
    # The name of a method's first parameter, which is in neither list of positions.
    receiver: str = ""
    # Whether they were only reordered, and each can be passed by its name.
    takes_keywords: bool = False


@dataclass(frozen=True)
class Allowances:
    """What the change renamed or laid out anew, which must not be mistaken for a difference."""

    # From old to new: labels of symbols, words in text, and names of members.
    names: Mapping[str, str] = field(default_factory=dict)
    words: Mapping[str, str] = field(default_factory=dict)
    members: Mapping[str, str] = field(default_factory=dict)
    # Renamed parameters, by a class's label for a constructor and by name for any other method.
    keywords: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # The signatures that were changed on request, by the label of a function or class, or the name of a method.
    layouts: Mapping[str, NewLayout] = field(default_factory=dict)
    ignored_attributes: frozenset[str] = frozenset()
    # Attributes that are compared only if both objects have them.
    one_sided_attributes: frozenset[str] = frozenset()
    # The classes whose private state is laid out differently.
    reshaped: frozenset[str] = frozenset()


class ContractTerms(NamedTuple):
    ensure: str
    assume: tuple[str, ...]


@dataclass(frozen=True)
class Job:
    """One function, value, class or module to search for a difference."""

    role: str
    old: Location
    new: Location
    seconds: float
    # The targets under which its calls, and those of its class's constructor, were recorded.
    target: str = ""
    constructor: str = ""
    # What the search should reach, and the marks of all the changed code that it may pass through.
    goals: Marks = field(default_factory=Marks)
    edits: Marks = field(default_factory=Marks)
    # The names and strings in its changed statements.
    words: frozenset[str] = frozenset()
    held: Sequence[HeldCall] = ()
    uses_recipes: bool = True
    # For a caller, the changed targets that it calls. Their differences are not worth showing again.
    callees: Sequence[str] = ()
    # For the role "try", the user's code, and the modules that it names.
    code: str = ""
    imports: Sequence[str] = ()
    hints: Sequence[Hint] = ()
    # Values that are worth trying, besides those in its code.
    constants: Sequence[str] = ()
    # Values on which a private function that it calls differs, and the differences that it is known to have.
    favorites: Sequence[Any] = ()
    known: Sequence[ReplayedWitness] = ()
    renamed_parameters: Mapping[str, str] = field(default_factory=dict)
    dropped_parameters: Sequence[str] = ()
    # The names of the functions whose signatures a request asked to change.
    relaid: Sequence[str] = ()
    compares_messages: bool = False
    # For a function, the variables of its module that are compared after each input.
    shared_variables: Sequence[str] = ()
    # For a class, the members that it gained or lost, and whether it only inherits a change.
    changed_members: Sequence[str] = ()
    is_heir: bool = False
    # For a module, the labels of the variables to compare. With `bound_names`, all its other globals are compared too.
    variables: Sequence[str] = ()
    bound_names: Sequence[str] | None = None
    # What other modules did on import can be seen only by a process that has loaded nothing else.
    needs_a_first_import: bool = False
    is_private: bool = False
    is_reshaped: bool = False
    is_proved: bool = False
    # With a contract, the new version is held against that, and the old version is not run.
    contract: ContractTerms | None = None

    @property
    def is_read(self) -> bool:
        """Whether the subject is compared by reading variables rather than by calling it."""
        return self.role in ("value", "module")


class SearchLimit(NamedTuple):
    """An explorer starts no search after this much CPU time, and gives the reason as its obstacle."""

    seconds: float = float("inf")
    reason: str = ""


NO_LIMIT = SearchLimit()


class SearchPlan(NamedTuple):
    """The explorer's work. It appends one `SearchResult` to the log for each job, in order."""

    # There is no old side for contracts.
    old: SideSetup | None
    new: SideSetup
    jobs: Sequence[Job]
    allowances: Allowances
    # The calls that the tests made, by target.
    recorded: Mapping[str, Sequence[Inputs]]
    log: str
    limit: SearchLimit = NO_LIMIT


class DifferenceKind(NamedTuple):
    """What two inputs have in common if they show the same difference."""

    facet: Facet
    # How the call ended on each side, and with which exception. These are empty if the difference shows only later.
    old_ending: str = ""
    new_ending: str = ""
    old_error: str = ""
    new_error: str = ""

    @property
    def is_a_crash(self) -> bool:
        return self.old_ending == "returns" and self.new_ending in ("raises", "hangs", "exhausts", "dies")


class Origin(NamedTuple):
    """The last line of the project that an exception passed through, and what the exception says."""

    path: str
    line: int
    # Whether that line is the `raise` that threw it.
    is_raised_here: bool
    message: str


class ReplayedWitness(NamedTuple):
    """A `rlm_cli.results.Witness` as the explorer knows it."""

    call: str
    before: str
    after: str
    kind: DifferenceKind
    expected: tuple[str, ...] = ()
    # The test whose held call it varies, and whether it is that very call.
    test: str = ""
    is_as_tested: bool = False
    # Of the new version's exception.
    origin: Origin | None = None
    # What every input that shows this difference reached of the changed code.
    path: Marks = Marks()
    # Whether more than a guess says that a caller may pass it, and whether a user of the public API could write it.
    is_trusted: bool = True
    is_public: bool = True
    # The module in which the call is an expression.
    module: str = ""
    # The numbers and texts in its input.
    values: tuple[Any, ...] = ()
    expected_now: tuple[str, ...] = ()
    test_line: int = 0
    frozen: tuple[str, ...] = ()


@dataclass
class SearchResult:
    # One for each distinct difference.
    witnesses: list[ReplayedWitness] = field(default_factory=list)
    # Why it could not be run at all, and the error with which only the new version fails to import.
    obstacle: str = ""
    import_error: str = ""
    # How many inputs agreed, and what those reached.
    agreed: int = 0
    reached: Marks = field(default_factory=Marks)
    # How many inputs exhausted the old version, or gave a result that could not be compared whole.
    slow: int = 0
    too_large: int = 0
    # How many differences were not confirmed, because the new version was only slower or the outcome varied.
    slower: int = 0
    unsteady: int = 0
    # How many different inputs agreed, and whether those are enough for a search.
    different: int = 0
    has_enough: bool = False
    is_cut_off: bool = False
    # Whether it did not import, or never returned, so that the project's own start-up may be what it lacks.
    needs_start_up: bool = False
    # For the role "try", how the code ended before and after the change, and whether the old version lacks a name.
    outcomes: tuple[str, str] = ("", "")
    uses_a_new_name: bool = False
    # Something that the sandbox stopped.
    stopped_attempt: str = ""
    # For a value, whether nothing can tell it from an equal one, and whether it holds parts that cannot be compared.
    is_immutable: bool = False
    is_opaque: bool = False
    # The CPU time that it took.
    seconds: float = 0.0

    @property
    def is_a_search(self) -> bool:
        return bool(self.agreed) and (self.has_enough or self.different >= LEAST_DIFFERENT) and not self.is_cut_off

    def joined(self, later: SearchResult) -> SearchResult:
        """The result of two searches for one job."""
        if self.obstacle or later.obstacle:
            kept = self if not self.obstacle or (later.obstacle and not later.needs_start_up) else later
            return replace(kept, needs_start_up=self.needs_start_up)
        counts = ("agreed", "slow", "too_large", "slower", "unsteady", "different")
        both = replace(
            later,
            witnesses=self.witnesses + later.witnesses,
            reached=self.reached | later.reached,
            has_enough=self.has_enough or later.has_enough,
            needs_start_up=self.needs_start_up,
            stopped_attempt=later.stopped_attempt or self.stopped_attempt,
            **{name: getattr(self, name) + getattr(later, name) for name in counts},
        )
        both.is_cut_off = (self.is_cut_off or later.is_cut_off) and not (self.is_a_search or later.is_a_search)
        return both


class RecorderPlan(NamedTuple):
    """The recorder's work. It appends a `RecordedTest` to the log for each test that reaches a target."""

    copy: WatchedCopy
    log: str
    # The targets whose outcomes are noted, and the source of each target's constant defaults.
    observed: Sequence[str]
    defaults: Mapping[str, Mapping[str, str]]
    # The CPU time for all the tests, and the time that may go on shaping values or on capturing one target's inputs.
    seconds: float
    spare_seconds: float
    # Where the clock stands. It is the same for both versions.
    now: float
    # A replay looks closely at a few tests. A survey captures inputs from many.
    is_replay: bool = False
    # The test files to run first. A survey stops once enough tests have reached a mark of each wanted set.
    first_files: Sequence[str] = ()
    wanted: Sequence[frozenset[str]] = ()
    # The names of the tests that the change wrote. A survey does not stop before they have run.
    new_tests: frozenset[str] = frozenset()
    # For each target, the files that may run past the time until one of them has called it.
    likeliest_files: Mapping[str, Sequence[str]] = {}
    holding: Holding | None = None
    # The calls to hold. With None, the recorder chooses some that reach the goals of their targets.
    to_hold: frozenset[CallName] | None = frozenset()
    goals: Mapping[str, frozenset[str]] = {}
    holds_start_up: bool = False


class RecordedCall(NamedTuple):
    """One call that a test made. Its shapes stay packed, since most are never looked at."""

    target: str
    # Counted from 1 in each test.
    number: int
    parameters: list[str]
    # The list of the arguments, before and after the call.
    before: bytes
    after: bytes
    # The label of the exception, if any, and what was returned or yielded.
    raised: str
    given: list[bytes]
    statements_run: int


class CallPath(NamedTuple):
    """What one call reached, and the label of its exception, if any."""

    marks: frozenset[str]
    raised: str
    held: Held | None = None
    is_rebuilt: bool = False


class RecordedTest(NamedTuple):
    # Empty for what ran during collection.
    id: str
    passed: bool
    marks: frozenset[str]
    inputs: Mapping[str, list[Inputs]]
    calls: list[RecordedCall]
    # By target and number.
    paths: Mapping[tuple[str, int], CallPath]
    # For the empty id, the process as it was after the project's start-up.
    start_up: Held | None = None
