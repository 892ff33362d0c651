"""The messages between the explorer and a side, which is the process that runs one version."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from .messages import Job, Location, WatchedCopy
from .recipes import Recipe, as_tuples, from_tuples
from .shapes import Shape
from .specs import NONE, Parameter, Spec

# "unfit" means that the input could not be built, "blocked" that the sandbox stopped the call, and "exhausts" that it
# ran out of memory or stack.
Ending = Literal["returns", "raises", "unfit", "blocked", "hangs", "exhausts", "dies"]
# Why a call raised: it did not fit the signature, the code chose to raise, or something in the code failed.
Blame = Literal["signature", "choice", "accident"]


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


class ListParameters(NamedTuple):
    """Asks for the names of a callable's parameters."""

    label: str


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
    # The site and the two plain operands of each comparison that ran.
    comparisons: tuple[tuple[str, Any, Any], ...] = ()

    @property
    def last(self) -> StepOutcome:
        return self.steps[-1]
