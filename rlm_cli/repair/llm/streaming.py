"""This module makes one streamed request through an SDK, and learns which parts of a request its server refuses."""

import dataclasses
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import httpx2

from rlm_cli.repair.llm.endpoint import Endpoint
from rlm_cli.repair.llm.protocol import BadRequestError, ModelReply, Prompt, RequestAdaptedError
from rlm_cli.repair.llm.sdk_errors import StreamProgress, translated

_NAMES_THE_CAP = re.compile(r"max_(completion_|output_)?tokens")
_NAMES_THE_EFFORT = re.compile(r"effort|reasoning|thinking", re.IGNORECASE)
# Any smaller number in a complaint is something else, such as a status or part of a model's name.
_SMALLEST_CAP = 1024


@dataclass(frozen=True)
class RequestForm:
    """How requests must be written for one server, as far as is known."""

    cap_name: str
    most_output: int | None = None
    takes_schema: bool = True
    takes_effort: bool = True

    def fitted(self, prompt: Prompt) -> Prompt:
        """Drop what the server refuses. The schema can go, since each prompt also describes it in words."""
        return dataclasses.replace(
            prompt,
            most_output=min(prompt.most_output, self.most_output or prompt.most_output),
            schema=prompt.schema if self.takes_schema else None,
            thinks_briefly=prompt.thinks_briefly and self.takes_effort,
        )


class StreamingModel(ABC):
    """A `Model` that calls an SDK's `create`. Servers that share an API still differ, so it learns this one's form."""

    def __init__(self, endpoint: Endpoint, create: Callable[..., Any], cap_name: str = "max_tokens") -> None:
        self._endpoint, self._create, self._form = endpoint, create, RequestForm(cap_name)

    def complete(self, prompt: Prompt, seconds: float) -> ModelReply:
        """Make one request. If its form is refused and a plainer one exists, raise RequestAdaptedError."""
        deadline, timeout = time.monotonic() + seconds, httpx2.Timeout(seconds, connect=min(seconds, 10))
        form = self._form
        sent = form.fitted(prompt)
        request = self._request(sent, form.cap_name) | {"stream": True, "timeout": timeout}
        try:
            with translated(self._endpoint) as progress, self._create(**request) as stream:
                return self._read(_until_deadline(stream, deadline), progress)
        except BadRequestError as error:
            if not (plainer := _plainer(form, sent, error.complaint)):
                raise
            if self._form is form:  # Otherwise a parallel call has already learned more.
                self._form = plainer
            raise RequestAdaptedError(str(error)) from None

    @abstractmethod
    def _request(self, prompt: Prompt, cap_name: str) -> dict[str, Any]: ...

    @abstractmethod
    def _read(self, events: Iterable[Any], progress: StreamProgress) -> ModelReply: ...


def _plainer(form: RequestForm, sent: Prompt, complaint: str) -> RequestForm | None:
    """Return the form to try after a refusal, or None. Each step gives something up, so the steps end."""
    if _NAMES_THE_CAP.search(complaint):
        numbers = map(int, re.findall(r"(?<![\w-])\d+\b", complaint))
        if limits := [number for number in numbers if _SMALLEST_CAP <= number < sent.most_output]:
            return dataclasses.replace(form, most_output=max(limits))
        if form.cap_name == "max_tokens" and re.search("max_completion_tokens|support", complaint):
            return dataclasses.replace(form, cap_name="max_completion_tokens")
    if sent.thinks_briefly and (_NAMES_THE_EFFORT.search(complaint) or not sent.schema):
        return dataclasses.replace(form, takes_effort=False)
    # Servers word this refusal in too many ways to recognise, and a refused request costs nothing.
    return dataclasses.replace(form, takes_schema=False) if sent.schema else None


def http_options(endpoint: Endpoint) -> dict[str, Any]:
    # A redirect would take the key elsewhere, and a proxy would take a local prompt off the machine.
    return {"follow_redirects": False, "trust_env": not endpoint.is_loopback}


def _until_deadline(events: Iterable[Any], deadline: float) -> Iterator[Any]:
    """Yield events until the deadline. The SDKs only bound each read, which a slow trickle evades."""
    for event in events:
        yield event
        if time.monotonic() > deadline:
            raise TimeoutError
