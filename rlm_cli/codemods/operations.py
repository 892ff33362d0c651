"""Lists the operations that need no model, and what they hand back.

To add one, derive from `Operation`, put the class in `OPERATIONS`, and give it its wordings in `wording/clauses.py`.
A model's plan can use it at once. `plan` imports its work late, since every request is read.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar

from rlm_cli.errors import RlmError
from rlm_cli.results import ConditionResult, Place

if TYPE_CHECKING:
    from rlm_cli.codemods.draft import Draft
    from rlm_cli.codemods.names import Names
    from rlm_cli.codemods.targets import Target
    from rlm_cli.git.snapshot import Snapshot

_NAMING = (
    r"renam|nam(e|es|ing)\b|(be|is|are|mis|\w+ly) ?(named|called)|call (it|them|the)\b|prefix|suffix|private|public"
)
_PLACING = (
    r"mov(e|ing)|relocat|shift|belong|split|merg|consolidat|(re)?organi[sz]"
    r"|(put|combin|extract|pull).*\b(module|file|package|py)s?\b"
)
_SIGNATURE = r"param|arg(ument)?s?\b|keyword|signature|(add|remove|drop|new)\b.*\bflag"


class NotMechanicalError(RlmError):
    """The request may well be sound, but no operation can carry it out. A model might."""


@dataclass(frozen=True)
class Undecided:
    """A mention that was left alone, though it may mean the target. The place is in the result."""

    place: Place
    reason: str


@dataclass(frozen=True)
class Rewrite:
    """The edited snapshot, with what was done, what was checked first, and what is left for the user."""

    description: str
    result: "Snapshot"
    preconditions: tuple[ConditionResult, ...]
    undecided: tuple[Undecided, ...]
    # The findings that the request itself asks for, in the form that `--accept` takes.
    expected: tuple[str, ...] = ()
    # The names of the functions whose parameters it asks to change.
    signatures: tuple[str, ...] = ()
    # Each operation that was carried out, in the words of a request.
    steps: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Operation(ABC):
    """One mechanical edit. As a string it is the request that asks for it."""

    # What a model is told about it.
    PURPOSE: ClassVar[str]
    # A pattern for the starts of words. A model's plan may use the operation only if the request has such a word.
    CUES: ClassVar[str]
    # Whether it edits only the target's own file.
    IS_LOCAL: ClassVar[bool] = False
    # A dotted name, or only the end of one.
    target: str
    # What the user called the target, such as "method". It settles a tie.
    kind: str | None = field(default=None, kw_only=True)

    @property
    def new_names(self) -> tuple[str, ...]:
        """The names or the places that the operation introduces."""
        return (new,) if (new := getattr(self, "new", None)) is not None else ()

    def find(self, names: "Names") -> "Target":
        from rlm_cli.codemods.targets import find_target

        return find_target(names, self.target, self.kind)

    @abstractmethod
    def plan(self, draft: "Draft", target: "Target") -> str:
        """Put the edits in the draft, and return what was done in the words of a request, with full names."""


@dataclass(frozen=True)
class Rename(Operation):
    PURPOSE = "Rename a function, class, method, constant or module. keeps_export: its package keeps the old name"
    CUES = f"{_NAMING}|{_PLACING}"
    new: str
    keeps_export: bool = False

    def __str__(self) -> str:
        return f"rename {self.target} to {self.new}" + ", keeping the old name in the package" * self.keeps_export

    def plan(self, draft: "Draft", target: "Target") -> str:
        from rlm_cli.codemods.planning import plan_rename

        return plan_rename(draft, target, self.new, self.keeps_export)


@dataclass(frozen=True)
class RenameParameter(Operation):
    PURPOSE = "Rename a parameter of the target function"
    CUES = f"{_NAMING}|{_SIGNATURE}"
    new: str
    parameter: str

    def __str__(self) -> str:
        return f"rename parameter {self.parameter} of {self.target} to {self.new}"

    def plan(self, draft: "Draft", target: "Target") -> str:
        from rlm_cli.codemods.planning import plan_parameter_rename

        return plan_parameter_rename(draft, target, self.parameter, self.new)


@dataclass(frozen=True)
class RenameLocal(Operation):
    PURPOSE = "Rename a local variable of the target function"
    CUES = _NAMING
    IS_LOCAL = True
    new: str
    local: str

    def __str__(self) -> str:
        return f"rename local {self.local} of {self.target} to {self.new}"

    def plan(self, draft: "Draft", target: "Target") -> str:
        from rlm_cli.codemods.planning import plan_local_rename

        return plan_local_rename(draft, target, self.local, self.new)


@dataclass(frozen=True)
class Move(Operation):
    PURPOSE = (
        "Move a top-level name to the module `new`, which may not exist yet. others: more names of its module. "
        "keeps_export: the old module imports them back"
    )
    CUES = _PLACING
    new: str
    others: tuple[str, ...] = ()
    keeps_export: bool = False

    def __str__(self) -> str:
        kept = f", keeping {'them' if self.others else 'it'} importable from the old module" * self.keeps_export
        return f"move {', '.join([self.target, *self.others])} to {self.new}{kept}"

    def plan(self, draft: "Draft", target: "Target") -> str:
        from rlm_cli.codemods.planning import plan_move

        return plan_move(draft, target, self.new, self.others, self.keeps_export)


@dataclass(frozen=True)
class Merge(Operation):
    PURPOSE = "Move all of the target module into the module `new`, and delete it"
    CUES = _PLACING
    new: str

    def __str__(self) -> str:
        return f"merge {self.target} into {self.new}"

    def plan(self, draft: "Draft", target: "Target") -> str:
        from rlm_cli.codemods.planning import plan_merge

        return plan_merge(draft, target, self.new)


@dataclass(frozen=True)
class Extract(Operation):
    PURPOSE = "Make a function named `new` of the whole statements on these lines of the target module"
    # It takes lines from one place, so it cannot make a helper that several share.
    CUES = r"(extract|factor(ing)? out|pull|split)(?!.*\b(both|shared|duplicat|common))"
    IS_LOCAL = True
    new: str
    first_line: int
    last_line: int
    # Whether the lines must be less than the function's whole body.
    is_a_part: bool = field(default=False, kw_only=True)

    def __str__(self) -> str:
        return f"extract {self.target}:{self.first_line}-{self.last_line} as {self.new}"

    def plan(self, draft: "Draft", target: "Target") -> str:
        from rlm_cli.codemods.planning import plan_extraction

        return plan_extraction(draft, target, self)


@dataclass(frozen=True)
class Inline(Operation):
    PURPOSE = (
        "Replace each use of a function or constant by its code. local: inline this variable of the target instead"
    )
    CUES = "inlin"
    local: str = ""

    def __str__(self) -> str:
        return f"inline local {self.local} of {self.target}" if self.local else f"inline {self.target}"

    def plan(self, draft: "Draft", target: "Target") -> str:
        from rlm_cli.codemods.planning import plan_inlining

        return plan_inlining(draft, target, self.local)


@dataclass(frozen=True)
class AddParameter(Operation):
    PURPOSE = (
        "Add a parameter. Values are Python code, or empty. passing: what calls outside the tests pass. "
        "callers: only calls in these modules pass it"
    )
    CUES = _SIGNATURE
    parameter: str
    default: str = ""
    annotation: str = ""
    passing: str = ""
    passing_in_tests: str = ""
    callers: tuple[str, ...] = ()
    is_keyword_only: bool = False

    @property
    def new_names(self) -> tuple[str, ...]:
        return (self.parameter,)

    def __str__(self) -> str:
        declared = (
            self.parameter + f": {self.annotation}" * bool(self.annotation) + f"={self.default}" * bool(self.default)
        )
        passed = [(self.passing, " outside the tests"), (self.passing_in_tests, " in the tests")]
        if self.passing == self.passing_in_tests:
            passed = [(self.passing, f" in {' and '.join(self.callers)}" * bool(self.callers))]
        passing = " and".join(f" passing {value}{where}" for value, where in passed if value)
        return f"add {'keyword-only ' * self.is_keyword_only}parameter {declared} to {self.target}{passing}"

    def plan(self, draft: "Draft", target: "Target") -> str:
        from rlm_cli.codemods.planning import call_sites_of
        from rlm_cli.codemods.signatures.adding import ParameterAddition

        ParameterAddition(draft, call_sites_of(draft, target), self).plan()
        return str(replace(self, target=target.name))


@dataclass(frozen=True)
class RemoveParameter(Operation):
    PURPOSE = "Remove a parameter that the function does not use"
    CUES = _SIGNATURE
    parameter: str

    def __str__(self) -> str:
        return f"remove parameter {self.parameter} of {self.target}"

    def plan(self, draft: "Draft", target: "Target") -> str:
        from rlm_cli.codemods.planning import call_sites_of
        from rlm_cli.codemods.signatures.changing import remove_parameter

        remove_parameter(draft, call_sites_of(draft, target), self.parameter)
        return str(replace(self, target=target.name))


@dataclass(frozen=True)
class MakeKeywordOnly(Operation):
    PURPOSE = "Make parameters keyword-only, and with them those that follow"
    CUES = _SIGNATURE
    parameters: tuple[str, ...]

    def __str__(self) -> str:
        listed = f"parameter{'s' * (len(self.parameters) > 1)} {', '.join(self.parameters)}"
        return f"make {listed} of {self.target} keyword-only"

    def plan(self, draft: "Draft", target: "Target") -> str:
        from rlm_cli.codemods.planning import call_sites_of
        from rlm_cli.codemods.signatures.changing import make_keyword_only

        named = make_keyword_only(draft, call_sites_of(draft, target), self.parameters)
        return str(MakeKeywordOnly(target.name, named))


@dataclass(frozen=True)
class ReorderParameters(Operation):
    PURPOSE = "Put these parameters in this order. is_swap: exchange the two, whichever comes first now"
    CUES = _SIGNATURE
    order: tuple[str, ...]
    is_swap: bool = False

    def __str__(self) -> str:
        if self.is_swap:
            return f"swap parameters {' and '.join(self.order)} of {self.target}"
        return f"reorder parameters of {self.target} as {', '.join(self.order)}"

    def plan(self, draft: "Draft", target: "Target") -> str:
        from rlm_cli.codemods.planning import call_sites_of
        from rlm_cli.codemods.signatures.changing import reorder_parameters

        reorder_parameters(draft, call_sites_of(draft, target), list(self.order), self.is_swap)
        return str(replace(self, target=target.name))


@dataclass(frozen=True)
class AddImport(Operation):
    PURPOSE = "Add `import module` to the target's file"
    # An import runs code, so a model that wants one writes it as code, under the guards for that.
    CUES = ""
    IS_LOCAL = True
    module: str

    def __str__(self) -> str:
        return f"import {self.module} in {self.target}"

    def plan(self, draft: "Draft", target: "Target") -> str:
        from rlm_cli.codemods.planning import plan_import

        return plan_import(draft, target, self.module)


OPERATIONS: tuple[type[Operation], ...] = (
    *(Rename, RenameParameter, RenameLocal, Move, Merge, Extract, Inline),
    *(AddParameter, RemoveParameter, MakeKeywordOnly, ReorderParameters, AddImport),
)
