"""The messages between the explorer and a side, which is the process that runs one version."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from .effects.log import Effect
from .messages import Inputs, Job, Location, Origin, WatchedCopy
from .recipes import Recipe, as_tuples, from_tuples
from .shapes import Shape
from .specs import NONE, Parameter, Spec

# "unfit" means that the input could not be built, "blocked" that the sandbox stopped the call, and "exhausts" that it
# ran out of memory or stack.
Ending = Literal["returns", "raises", "unfit", "blocked", "hangs", "exhausts", "dies"]
# Why a call raised: it did not fit the signature, the code chose to raise, or something in the code failed.
Blame = Literal["signature", "choice", "accident"]
# The actions of a call that writes to a socket that was open already, and of one that needs an answer no test got.
SENDS, ASKS_A_DATABASE = "send over an open connection", "ask a database"
# The site of a comparison that ran, and its two operands as numbers or text.
Comparison = tuple[str, Any, Any]


class Knock(NamedTuple):
    """Asks a held process to fork a side that talks over these two named pipes."""

    requests: str
    replies: str


class SidePlan(NamedTuple):
    """The first message to a side."""

    copy: WatchedCopy
    home: str
    reshaped: frozenset[str]


class StartRunner(NamedTuple):
    """Asks a side to import the subject and fork a runner. The runner answers every request until it ends."""

    job: Job
    location: Location


class RunnerStarted(NamedTuple):
    pid: int


class RunnerEnded(NamedTuple):
    exit_code: int | None


class RequestFailed(NamedTuple):
    reason: str


class DescribeSubject(NamedTuple):
    """Asks for the `Subject`."""


class RunDoctests(NamedTuple):
    """Asks for the inputs with which the subject's doctests call each target."""


class DescribeClass(NamedTuple):
    """Asks for its `ClassFacts`."""

    label: str


class ClassFacts(NamedTuple):
    parameters: tuple[Parameter, ...] = ()
    # The labels of the other classes under its bases in the project.
    family: tuple[str, ...] = ()


class SpellRecipe(NamedTuple):
    """Asks for a recipe as Python source."""

    recipe: Recipe


@dataclass(frozen=True)
class ObserveCase:
    """Asks for the `Observation` of one input."""

    case: Recipe
    seconds: float
    # Saves time by not looking at the arguments before each call.
    is_quick: bool = False
    # Asks for the parameters of any function that is returned.
    describes_result: bool = False
    # These expose an outcome that depends on addresses, or on the order of a set.
    junk_objects: int = 0
    reverses_sets: bool = False

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "case": as_tuples(self.case)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, case=from_tuples(state["case"]))


@dataclass
class Subject:
    """What a job is about, and how it can be called."""

    # function, method, property, constructor, class, value or module.
    form: str
    label: str
    member: str
    constants: list[Any] = field(default_factory=list)
    parameters: tuple[Parameter, ...] = ()
    # By label, the functions that set variables which it reads.
    setters: dict[str, tuple[Parameter, ...]] = field(default_factory=dict)
    # For a generator, functions that use it in other ways than by reading it to its end.
    early_stops: tuple[str, ...] = ()
    # The rest is only for a class or a member of one. `own_parameters` include `self`.
    own_parameters: tuple[Parameter, ...] = ()
    owner: str = ""
    bases: list[str] = field(default_factory=list)
    # How to make an instance, which may be of a subclass, and the parameters of the owner's own constructor.
    receiver: Spec = NONE
    constructor: tuple[Parameter, ...] = ()
    # The members that inputs may use, and the label of the class that defines each member.
    methods: dict[str, tuple[Parameter, ...]] = field(default_factory=dict)
    readable: list[str] = field(default_factory=list)
    homes: dict[str, str] = field(default_factory=dict)
    # The explorer fills these in: bases that the new version lacks, and members that now come from elsewhere.
    lost_bases: list[str] = field(default_factory=list)
    redirected: list[str] = field(default_factory=list)

    @property
    def usable_members(self) -> list[str]:
        return [*self.methods, *self.readable]


class LiveSubject(NamedTuple):
    """What a held call is about. It answers `DescribeSubject`."""

    parameters: tuple[Parameter, ...]
    # The arguments as they are, and a copy of each that a recipe can describe.
    given: Inputs
    rebuilt: Inputs
    # For each argument, expressions for other objects of its class that the test has.
    others: dict[str, list[str]]
    # The public methods of `self`.
    methods: dict[str, tuple[Parameter, ...]]
    constants: list[Any]
    # The line on which the test makes the call, if it does so itself, and the arguments that refuse assignments.
    test_line: int = 0
    frozen: tuple[str, ...] = ()


class Place(NamedTuple):
    """Something in a held call that can be given another value."""

    # An expression. For "loaded", it is the label of a class, and stands for every row of it that the call loads.
    holder: str
    key: Any
    how: Literal["attribute", "item", "loaded"]

    def __str__(self) -> str:
        if self.how == "loaded":
            return f"each {self.holder.rpartition(':')[2]}'s {self.key}"
        return f"{self.holder}[{self.key!r}]" if self.how == "item" else f"{self.holder}.{self.key}"


class Site(NamedTuple):
    place: Place
    # Its value or an example of one, as a recipe that may be varied, and the other values that it may take.
    model: Recipe | None
    choices: tuple[Recipe, ...]
    # Its value as a comparison would see it.
    operand: Any
    # Whether it is None, or a key that is not there.
    is_absent: bool
    # Whether it is a field of a pydantic model that was given a value and need not have been.
    can_be_unset: bool = False
    # For a foreign key, the table that it refers to.
    refers_to: str = ""


class SurveyCall(NamedTuple):
    """Asks for the `CallSurvey` of a held call."""

    call: ObserveCase


class CallSurvey(NamedTuple):
    """What a held call uses. Sent back as a request, it asks for the sites that those words lead to."""

    # The names and the strings in the function, and both in all the project's code that it calls.
    names: frozenset[str] = frozenset()
    strings: frozenset[str] = frozenset()
    other_words: frozenset[str] = frozenset()
    row_sites: tuple[Site, ...] = ()

    def joined(self, new: CallSurvey) -> CallSurvey:
        """The words of both versions, and the sites that neither's queries constrain."""
        sites = tuple(site for site in self.row_sites if site.place in {each.place for each in new.row_sites})
        return CallSurvey(self.names | new.names, self.strings | new.strings, self.other_words | new.other_words, sites)


class BlockedAttempt(NamedTuple):
    """An effect on the outside that the sandbox stopped, such as ("delete", "/etc/hosts")."""

    action: str
    target: str = ""

    def __str__(self) -> str:
        return f"{self.action} {self.target}".rstrip()


@dataclass
class StepOutcome:
    """What came of one call in an input."""

    ending: Ending
    is_entry: bool = False
    # It reads a private variable.
    is_private: bool = False
    # The list of the receiver, or None, and the arguments. Both stay empty if all of those are constants.
    before: Shape = ()
    after: Shape = ()
    stdout: str = ""
    stderr: str = ""
    warnings: str = ""
    attempt: BlockedAttempt | None = None
    effects: tuple[Effect, ...] = ()
    # The rows with which a database's answers were repeated.
    answers: frozenset[str] = frozenset()
    # If it returns: the value, after it was "awaited", "entered" or "iterated asynchronously" as `use` says.
    value: Shape = ()
    use: str = ""
    is_value_partial: bool = False
    # Where a returned collection also is: a path into the arguments, or "last" for the previous call's result.
    shared_with: str = ""
    result_parameters: tuple[Parameter, ...] | None = None
    # How it breaks the job's contract, such as "is false".
    breach: str = ""
    # If it raises: the exception's label, the `(status)` of a SystemExit, and the numbers that it carries.
    error: str = ""
    exit_status: str = ""
    carries: Shape = ()
    blame: Blame | None = None
    origin: Origin | None = None
    # What the exception says. It is kept only for the user's own code, or if messages are compared.
    message: str = ""

    def __reduce__(self) -> tuple[Any, ...]:
        """Send the fields without their names, which would take longer than the values."""
        return StepOutcome, tuple(vars(self).values())

    @property
    def is_wrong_type(self) -> bool:
        """Whether it failed as code does that is given a value of the wrong type."""
        is_about_types = self.error in ("builtins:TypeError", "builtins:AttributeError")
        return self.ending == "raises" and is_about_types and self.blame != "choice"


class Observation(NamedTuple):
    """What came of one input on one side. The steps stop after the first that neither returns nor raises."""

    steps: list[StepOutcome]
    # The module's variables and the environment variables afterwards, and the files that were changed.
    state: Shape = ()
    files: Shape = ()
    marks: frozenset[str] = frozenset()
    comparisons: tuple[Comparison, ...] = ()
    cpu_seconds: float = 0.0

    @property
    def last(self) -> StepOutcome:
        return self.steps[-1]
