"""A model whose every request, retries included, goes through the ledger."""

import dataclasses
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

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

FIRST_PAUSE = 1.0
_MOST_TRIES = 4
_LONGEST_PAUSE = 60.0
# A reply with less room than this would only be cut off.
_LEAST_OUTPUT = 256
_WARN_AT = 0.75


@dataclass
class CostTally:
    """What one piece of work cost."""

    dollars: float = 0.0


@dataclass
class RunLimits:
    """What all the models of a run share."""

    ledger: Ledger
    warn: Callable[[str], None] = lambda _: None
    seconds_a_call: float = 600.0
    # By `time.monotonic`.
    deadline: float | None = None
    stopped: threading.Event = field(default_factory=threading.Event)

    def seconds_left(self) -> float | None:
        if self.stopped.is_set():
            raise LimitReachedError("The run has ended.")
        if self.deadline is not None and time.monotonic() >= self.deadline:
            raise OutOfTimeError("The run reached its time limit. Raise --timeout.")
        return self.deadline and self.deadline - time.monotonic()


class OutOfTimeError(LimitReachedError):
    pass


class MeteredModel:
    def __init__(self, name: str, connect: Callable[[], Model], price: Price, window: int, meter: RunLimits) -> None:
        self.name = name
        self.price = price
        # For prompt and reply together. It shrinks when the server shows that it holds less.
        self.window = window
        self._connect = connect
        self._meter = meter
        self._thinks_too_long = False

    @cached_property
    def _model(self) -> Model:
        return self._connect()

    def ask(self, prompt: Prompt, tab: CostTally) -> ModelReply:
        """After PromptTooLongError the window is smaller, and a prompt fitted to it is worth a try."""
        messages = tuple(Message(turn.role, _sendable(turn.text)) for turn in prompt.messages)
        prompt = dataclasses.replace(prompt, system=_sendable(prompt.system), messages=messages)
        if not self._thinks_too_long:
            if not (reply := self._retried(prompt, tab)).is_all_thinking:
                return reply
            self._thinks_too_long = True
            self._meter.warn(f"{self.name} spent a whole reply on thinking, so it now gets less effort and more room.")
        room = max(prompt.most_output, min(2 * prompt.most_output, self.window - estimate_tokens(prompt.text)))
        reply = self._retried(dataclasses.replace(prompt, most_output=room, thinks_briefly=True), tab)
        if reply.is_all_thinking:
            raise ModelUnavailableError(
                f"{self.name} spent a whole reply on thinking, even at low effort. Raise --max-tokens and --budget, or "
                "use another model."
            )
        return reply

    def _retried(self, prompt: Prompt, tab: CostTally) -> ModelReply:
        window, faults = self.window, []
        while True:
            try:
                return self._checked(prompt, self._call(prompt, tab))
            except RequestAdaptedError:
                continue
            except PromptTooLongError as error:
                if self.window == window:  # Or a parallel call has seen to it.
                    self._shrink(prompt, error.window)
                raise
            except LimitReachedError as limit:
                if not faults or isinstance(limit, OutOfTimeError):
                    raise
                # The provider's faults used up the limit, so raising it is no cure.
                raise ProviderError(f"{faults[-1]} The run's limits leave no room for another try.") from None
            except ProviderError as error:
                if not error.is_passing or error.wait > _LONGEST_PAUSE:
                    raise
                faults.append(error)
                if len(faults) == _MOST_TRIES:
                    raise ProviderError(f"{error} It was tried {_MOST_TRIES} times.") from None
                pause = max(error.wait, FIRST_PAUSE * 2 ** (len(faults) - 1) * random.uniform(0.5, 1))
                self._meter.stopped.wait(min(pause, self._meter.seconds_left() or pause))

    def _call(self, prompt: Prompt, tab: CostTally) -> ModelReply:
        model, meter = self._model, self._meter
        meter.seconds_left()
        with meter.ledger.reserved(self.price, prompt.most_input, prompt.most_output, _LEAST_OUTPUT) as held:
            try:
                seconds = min(meter.seconds_a_call, meter.seconds_left() or meter.seconds_a_call)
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
                tab.dollars += held.cost

    def _checked(self, prompt: Prompt, reply: ModelReply) -> ModelReply:
        if reply.stop is Stop.REFUSED:
            raise ProviderError(f"{self.name} refused to answer. Reword the request, or use another model.")
        if usage := reply.usage:
            if usage.whole_input < prompt.least_input:
                raise PromptTooLongError(
                    f"the server of {self.name} cut the prompt: it read {usage.whole_input:,} tokens of at least "
                    f"{prompt.least_input:,}",
                    usage.whole_input,
                )
            if usage.whole_input + usage.output >= _WARN_AT * self.window:
                self._meter.warn(f"A call used over 75% of its {self.window:,} tokens; --max-tokens sets that limit.")
        return dataclasses.replace(reply, text=redacted(reply.text))

    def _shrink(self, prompt: Prompt, stated: int | None) -> None:
        tried = min(self.window, len(prompt.text) // 3 + prompt.most_output)
        self.window = stated if stated and stated < self.window else min(self.window * 3 // 4, tried // 2)


def _sendable(text: str) -> str:
    """With no key, and none of the lone surrogates that stand for undecodable bytes."""
    return redacted(text).encode(errors="replace").decode()
