"""This module turns what the two SDKs raise into errors that say what to do."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

import httpx2

from rlm_cli.keys import redacted
from rlm_cli.repair.llm.endpoint import Endpoint
from rlm_cli.repair.llm.protocol import BadRequestError, ModelUnavailableError, PromptTooLongError, ProviderError, Usage

_TOO_LONG = re.compile(
    r"prompt is too long|exceed_context_size|context_length_exceeded"
    r"|(exceed|maximum).{0,40}context|context.{0,40}exceed",
    re.IGNORECASE,
)
_WINDOW = re.compile(r"n_ctx\W+(\d+)|> (\d+) maximum|maximum context length is (\d+)|context size \((\d+)")
# These come with 400 or 429, and no wait within a run will lift them.
_OUT_OF_MONEY = re.compile(
    r"spend(ing)?[_ ]limit|API usage limit|usage_limit_exceeded|insufficient_quota|credit[_ ]balance"
    r"|billing_(error|hard_limit)",
    re.IGNORECASE,
)
_ADD_CREDIT = "The account is out of credit or at a spend limit. Add credit, or raise that limit with the provider."
_NAMES_THE_SCHEMA = re.compile(r"response_format|json_schema")
_MOST_QUOTED = 300


@dataclass
class StreamProgress:
    """How far a stream has got, which tells what it cost if the server ends it with an error."""

    usage: Usage | None = None
    has_content: bool = False


def broken_stream(endpoint: Endpoint) -> ProviderError:
    message = f"The reply from {endpoint.address} broke off. Check that it is that API's address, or try again later."
    return ProviderError(message, is_transient=True, may_be_billed=True)


@contextlib.contextmanager
def translated(endpoint: Endpoint) -> Iterator[StreamProgress]:
    """Turn any exception into a ProviderError. A server that sends nonsense makes the SDKs raise all kinds."""
    progress = StreamProgress()
    try:
        yield progress
    except ProviderError:
        raise
    except Exception as error:
        raise _translate(endpoint, error, progress) from None


def _translate(endpoint: Endpoint, error: Exception, progress: StreamProgress) -> ProviderError:
    causes = [error, error.__cause__]
    if any(isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout) for cause in causes):
        cure = "Start the server, or correct --base-url." if endpoint.is_loopback else "Check the network and address."
        return ProviderError(f"Cannot reach {endpoint.address}. {cure}", is_transient=True)
    if any(isinstance(cause, httpx2.TimeoutException | TimeoutError) for cause in causes):
        message = f"{endpoint} did not finish its reply in time. Raise --timeout or --effort, or use a faster model."
        return ProviderError(message, may_be_billed=True)
    response, body = getattr(error, "response", None), getattr(error, "body", None)
    if response is None and body is None:
        return broken_stream(endpoint)
    status = response.status_code if response is not None else 200
    whole, complaint = redacted(json.dumps(body, default=str), endpoint.environment), _message_in(body, endpoint)
    said = f"{endpoint} answered {'with an error' if status == 200 else status}: {complaint}"
    if status == 413 or (status not in (401, 403, 429) and _TOO_LONG.search(whole)):
        found = _WINDOW.search(whole)
        return PromptTooLongError(said, found and int(next(filter(None, found.groups()))))
    is_out_of_money = status == 402 or bool(_OUT_OF_MONEY.search(whole))
    cure = _ADD_CREDIT if is_out_of_money else "Try again later."
    if status == 200:  # In the middle of a stream. Output is reported only at its end.
        is_transient = "invalid_request" not in whole and not is_out_of_money
        return ProviderError(f"{said}. {cure}", is_transient, may_be_billed=progress.has_content, usage=progress.usage)
    if is_out_of_money:
        return ProviderError(f"{said}. {cure}")
    if status in (401, 403):
        kind = ProviderError if status == 401 else ModelUnavailableError
        return kind(f"{said}. Check the key in {endpoint.key_variable}.")
    ending = "ends in /v1" if endpoint.provider == "openai" else "has no /v1"
    misdirected = f"{said}. Check --model, and --base-url, which for this API {ending}."
    if status in (400, 422) or (status in (500, 501) and _NAMES_THE_SCHEMA.search(whole)):
        return BadRequestError(misdirected, complaint)
    if status in (408, 409, 429) or status >= 500:
        asked = response.headers.get("retry-after", "") if response is not None else ""
        wait = float(asked) if re.fullmatch(r"\d+(\.\d+)?", asked) else 0
        # A gateway that gives up on the model does not stop it working.
        return ProviderError(f"{said}. {cure}", is_transient=True, may_be_billed=status in (502, 504), retry_after=wait)
    return (ModelUnavailableError if status == 404 else ProviderError)(misdirected)


def _message_in(body: object, endpoint: Endpoint) -> str:
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return " ".join(redacted(str(body or "no reason given"), endpoint.environment).split())[:_MOST_QUOTED].rstrip(".")
