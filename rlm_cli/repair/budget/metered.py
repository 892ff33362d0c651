"""This module wraps a model so that every request, retries included, is paid for through the ledger."""

import dataclasses
import random
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from rlm_cli.config.repair import LEAST_CALL_TOKENS
from rlm_cli.keys import redacted
from rlm_cli.repair.budget.ledger import Ledger, LimitReachedError
from rlm_cli.repair.budget.prices import Price
from rlm_cli.repair.llm.protocol import (
    Message,
    Model,
    ModelReply,
    ModelUnavailableError,
    Prompt,
    PromptTooLongError,
    ProviderError,
    RequestAdaptedError,
    Stop,
    estimate_tokens,
)

T = TypeVar("T")
FIRST_PAUSE = 1.0
_MOST_TRIES = 4
_MOST_FITTINGS = 4
_LONGEST_PAUSE = 60.0
# A reply with less room than this would only be cut off.
_LEAST_OUTPUT = 256
_WARN_AT = 0.75


@dataclass
class CostTally:
    """The dollars that one node of the search has cost."""

    dollars: float = 0.0


@dataclass
class RunLimits:
    """The limits of money and time that all the models and checks of a run share."""

    ledger: Ledger
    warn: Callable[[str], None] = lambda _: None
    seconds_a_call: float = 600.0
    # This is a reading of `time.monotonic`.
    deadline: float | None = None
    stopped: threading.Event = field(default_factory=threading.Event)

    def seconds_left(self) -> float | None:
        """Return the time left, or None if it is unlimited. Raise if the run has ended or timed out."""
        if self.stopped.is_set():
            raise LimitReachedError("The run has ended.")
        if self.deadline is not None and time.monotonic() >= self.deadline:
            raise OutOfTimeError("The run reached its time limit. Raise --timeout.")
        return self.deadline and self.deadline - time.monotonic()


class OutOfTimeError(LimitReachedError):
    """The run has reached its `--timeout`."""


@dataclass(eq=False)
class MeteredModel:
    """A model that retries passing faults, keeps within the run's limits, and is never sent a key."""

    name: str
    connect: Callable[[], Model]
    price: Price
    # The tokens for prompt and reply together. It shrinks when the server shows that it holds fewer.
    window: int
    limits: RunLimits
    # The keys in it are hidden from prompts and replies.
    environment: Mapping[str, str] = field(repr=False)
    _thinks_too_long: bool = False

    @cached_property
    def _model(self) -> Model:
        return self.connect()

    @property
    def output_room(self) -> int:
        """The tokens that are set aside for a reply. A model's thinking counts towards them."""
        return self.window // 4

    def input_room(self, *fixed: str) -> int:
        """Return the tokens that are left for a prompt, besides the reply and the `fixed` texts."""
        return int(0.92 * (self.window - self.output_room)) - sum(map(estimate_tokens, fixed))

    def refitting(self, ask: Callable[[], T], tries: int = _MOST_FITTINGS) -> T:
        """Call `ask`, and again whenever the window turns out to be smaller than it assumed."""
        try:
            return ask()
        except PromptTooLongError as error:
            if tries == 1 or self.window < LEAST_CALL_TOKENS:
                raise ProviderError(
                    f"The prompt does not fit the model's context: {error}. Give the server a larger one (for "
                    "Ollama, OLLAMA_CONTEXT_LENGTH), or give --max-tokens the size that it has."
                ) from None
        return self.refitting(ask, tries - 1)

    def ask(self, prompt: Prompt, tally: CostTally) -> ModelReply:
        """Get a reply, and add its cost to `tally`. If PromptTooLongError is raised, `window` has shrunk."""
        messages = tuple(Message(turn.role, self._sendable(turn.text)) for turn in prompt.messages)
        prompt = dataclasses.replace(prompt, system=self._sendable(prompt.system), messages=messages)
        if not self._thinks_too_long:
            if not (reply := self._call_with_retries(prompt, tally)).is_all_thinking:
                return reply
            self._thinks_too_long = True
            self.limits.warn(f"{self.name} spent a whole reply on thinking, so it now gets less effort and more room.")
        room = max(prompt.most_output, min(2 * prompt.most_output, self.window - estimate_tokens(prompt.text)))
        reply = self._call_with_retries(dataclasses.replace(prompt, most_output=room, thinks_briefly=True), tally)
        if reply.is_all_thinking:
            cure = "Raise --max-tokens and --budget, or use another model."
            raise ModelUnavailableError(f"{self.name} spent a whole reply on thinking, even at low effort. {cure}")
        return reply

    def _call_with_retries(self, prompt: Prompt, tally: CostTally) -> ModelReply:
        window, faults = self.window, []
        while True:
            try:
                return self._check_reply(prompt, self._call(prompt, tally))
            except RequestAdaptedError:
                continue
            except PromptTooLongError as error:
                if self.window == window:  # Otherwise a parallel call has already shrunk it.
                    self._shrink(prompt, error.window)
                raise
            except LimitReachedError as limit:
                if not faults or isinstance(limit, OutOfTimeError):
                    raise
                # The provider's faults used up the limit, so raising it is no cure.
                raise ProviderError(f"{faults[-1]} The run's limits leave no room for another try.") from None
            except ProviderError as error:
                if not error.is_transient or error.retry_after > _LONGEST_PAUSE:
                    raise
                faults.append(error)
                if len(faults) == _MOST_TRIES:
                    raise ProviderError(f"{error} It was tried {_MOST_TRIES} times.") from None
                pause = max(error.retry_after, FIRST_PAUSE * 2 ** (len(faults) - 1) * random.uniform(0.5, 1))
                self.limits.stopped.wait(min(pause, self.limits.seconds_left() or pause))

    def _call(self, prompt: Prompt, tally: CostTally) -> ModelReply:
        model, limits = self._model, self.limits
        limits.seconds_left()
        with limits.ledger.reserved(self.price, prompt.most_input, prompt.most_output, _LEAST_OUTPUT) as held:
            try:
                seconds = min(limits.seconds_a_call, limits.seconds_left() or limits.seconds_a_call)
                reply = model.complete(dataclasses.replace(prompt, most_output=held.most_output), seconds)
                if reply.usage:
                    held.usage, held.cost = reply.usage, self.price(reply.usage)
                return reply
            except LimitReachedError:
                held.cost = 0
                raise
            except ProviderError as error:
                if not error.may_be_billed:
                    held.usage = error.usage or held.usage
                    held.cost = self.price(held.usage)
                raise
            finally:
                tally.dollars += held.cost

    def _check_reply(self, prompt: Prompt, reply: ModelReply) -> ModelReply:
        if reply.stop is Stop.REFUSED:
            raise ProviderError(f"{self.name} refused to answer. Reword the request, or use another model.")
        if usage := reply.usage:
            if usage.whole_input < prompt.least_input:
                read = f"it read {usage.whole_input:,} tokens of at least {prompt.least_input:,}"
                raise PromptTooLongError(f"the server of {self.name} cut the prompt: {read}", usage.whole_input)
            if usage.whole_input + usage.output >= _WARN_AT * self.window:
                self.limits.warn(f"A call used over 75% of its {self.window:,} tokens; --max-tokens sets that limit.")
        return dataclasses.replace(reply, text=redacted(reply.text, self.environment))

    def _shrink(self, prompt: Prompt, stated: int | None) -> None:
        tried = min(self.window, len(prompt.text) // 3 + prompt.most_output)
        self.window = stated if stated and stated < self.window else min(self.window * 3 // 4, tried // 2)

    def _sendable(self, text: str) -> str:
        """Hide keys, and replace the lone surrogates that stand for undecodable bytes."""
        return redacted(text, self.environment).encode(errors="replace").decode()
