"""Holds what has been read of a request so far."""

from dataclasses import dataclass, replace

from rlm_cli.codemods.operations import Operation
from rlm_cli.codemods.wording.phrases import Phrase


@dataclass(frozen=True)
class Step:
    """An operation with its names as the user wrote them. It is carried out for each of its subjects."""

    operation: Operation
    subjects: tuple[Phrase, ...]
    destination: Phrase | None = None
    # The verb says plainly that this is a name, so one that the project lacks is a mistake and no job for a model.
    is_literal: bool = False
    # The words mean this only if the subject is no variable, whose value they could be about.
    has_no_value: bool = False
    # Further words, each of which must turn out to name a module for the step to mean what it was read as.
    modules: tuple[str, ...] = ()
    # Likewise, words that may also be part of a name in the subject's file.
    imported: tuple[str, ...] = ()
    # Words that must name the module from which the subject moves.
    sources: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reading:
    steps: tuple[Step, ...] = ()
    # What `it` and `them` stand for.
    topic: tuple[Phrase, ...] = ()
    # Where the sentence has said that its subject is.
    place: str = ""
    # A module that the request has said to create, and has put nothing in yet.
    created: Phrase | None = None
    # A module that is to be imported where the next step's subject is.
    imports: tuple[str, ...] = ()
    # The verb of the last step, which the next may leave out.
    verb: str = ""

    @property
    def is_complete(self) -> bool:
        return bool(self.steps) and not self.created and not self.imports

    def with_last(self, **changes: object) -> "Reading":
        return replace(self, steps=(*self.steps[:-1], replace(self.steps[-1], **changes)))
