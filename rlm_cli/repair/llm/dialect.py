"""This module learns which parts of a request a server refuses, since servers that share an API still differ."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rlm_cli.repair.llm.protocol import BadRequestError, Prompt, RequestAdaptedError

_NAMES_THE_CAP = re.compile(r"max_(completion_|output_)?tokens")
_NAMES_THE_EFFORT = re.compile(r"effort|reasoning|thinking", re.IGNORECASE)
# Any smaller number in a complaint is something else, such as a status or part of a model's name.
_SMALLEST_CAP = 1024


@dataclass(frozen=True)
class RequestForm:
    """How requests must be written for one server, as far as is known."""

    cap_name: str = "max_tokens"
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


class Dialect:
    """Remembers, for the rest of the run, the form of request that one server takes."""

    def __init__(self, cap_name: str = "max_tokens") -> None:
        self._form = RequestForm(cap_name)

    @contextlib.contextmanager
    def trying(self, prompt: Prompt) -> Iterator[RequestForm]:
        """Yield the form to use. If it is refused and a plainer one exists, raise RequestAdaptedError."""
        form = self._form
        try:
            yield form
        except BadRequestError as error:
            if not (plainer := _plainer(form, form.fitted(prompt), error.complaint)):
                raise
            if self._form is form:  # Otherwise a parallel call has already learned more.
                self._form = plainer
            raise RequestAdaptedError(str(error)) from None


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
