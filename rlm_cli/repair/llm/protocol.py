"""This module defines what a model is asked, what it answers, and the ways in which a call can fail."""

import json
import re
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from enum import Enum, auto
from typing import Any, Literal, Protocol

# What a server adds of its own: a chat template, and instructions on the schema.
_HIDDEN_TOKENS = 400
_TOKENS_AROUND_A_MESSAGE = 8
_PIECE = re.compile(r"[A-Za-z]{1,8}|\s{2,}|\n|\S")
_WORD = re.compile(r"\w+|[^\w\s]+")


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True)
class Prompt:
    """One request to a model. `most_output` limits the tokens of the reply."""

    system: str
    messages: tuple[Message, ...]
    most_output: int
    # The JSON schema of the reply, if it is not free text.
    schema: Mapping[str, Any] | None = None
    # Asks a model that thinks before it writes to keep that short.
    thinks_briefly: bool = False

    @property
    def text(self) -> str:
        return "\n".join([self.system, *(message.text for message in self.messages)])

    @property
    def most_input(self) -> int:
        """An upper bound on the prompt's tokens, given that no token is shorter than a byte."""
        size = len((self.text + json.dumps(self.schema)).encode(errors="replace"))
        return size + _HIDDEN_TOKENS + _TOKENS_AROUND_A_MESSAGE * len(self.messages)

    @property
    def least_input(self) -> int:
        """A lower bound on the prompt's tokens. A server that reports fewer has cut the prompt."""
        return int(0.7 * min(len(_WORD.findall(self.text)), len(self.text) / 4))


def estimate_tokens(text: str) -> int:
    """Estimate a text's tokens. It errs a little high, so that what seems to fit does fit."""
    return len(_PIECE.findall(text))


@dataclass(frozen=True)
class Usage:
    """The tokens of one or more calls. `input` leaves out those read from or written to the cache."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def whole_input(self) -> int:
        return self.input + self.cache_read + self.cache_write


class Stop(Enum):
    """Why a model stopped writing."""

    DONE = auto()
    CUT_OFF = auto()
    REFUSED = auto()


@dataclass(frozen=True)
class ModelReply:
    text: str
    stop: Stop
    # None if the server did not say.
    usage: Usage | None

    @property
    def is_all_thinking(self) -> bool:
        """Whether the model used up its tokens before it began to answer. Some servers put the thinking in the text."""
        is_thought = self.text.lstrip().startswith("<think>")
        answer = self.text.partition("</think>")[2] if is_thought else self.text
        return self.stop is Stop.CUT_OFF and not answer.strip()


@dataclass(eq=False)
class ProviderError(Exception):
    """A call gave no reply. The message names the cause and the cure."""

    message: str
    # Whether the same call may succeed if it is tried again.
    is_transient: bool = False
    # Whether the call may have cost an unknown amount. If not, it cost `usage`, or nothing.
    may_be_billed: bool = False
    usage: Usage | None = None
    # The seconds that the server asked for before the next try.
    retry_after: float = 0

    def __str__(self) -> str:
        return self.message


class ModelUnavailableError(ProviderError):
    """This model will not serve the run, though another might."""


class BadRequestError(ModelUnavailableError):
    """The server refused the request as it was written. `complaint` is its own words."""

    def __init__(self, message: str, complaint: str) -> None:
        super().__init__(message)
        self.complaint = complaint


class RequestAdaptedError(ProviderError):
    """The server refused a part of the request that can be done without. The next try will leave it out."""


class PromptTooLongError(ProviderError):
    """The prompt did not fit. `window` is the number of tokens that the server holds, if it said."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window


class Model(Protocol):
    def complete(self, prompt: Prompt, seconds: float) -> ModelReply:
        """Make one request. It is never retried here, because every try must pass through the ledger."""
        ...
