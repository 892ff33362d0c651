"""The Chat Completions API of OpenAI and of servers that follow it, through OpenAI's SDK."""

import time
from collections.abc import Iterable
from typing import Any

import openai

from rlm_cli.llm import faults
from rlm_cli.llm.endpoint import Endpoint
from rlm_cli.llm.protocol import Prompt, Reply, Stop, Usage

_STOPS = {"length": Stop.CUT_OFF, "content_filter": Stop.REFUSED}


class OpenAIModel:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        http: dict[str, Any] = faults.http_options(endpoint)
        self._client = openai.OpenAI(
            api_key=endpoint.key or "none",
            base_url=endpoint.url,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(**http),
        )

    def complete(self, prompt: Prompt, seconds: float) -> Reply:
        deadline, create = time.monotonic() + seconds, self._client.chat.completions.create
        with (
            faults.translated(self._endpoint),
            create(**self._request(prompt), stream=True, timeout=faults.timeout(seconds)) as sent,
        ):
            return self._read(faults.within(sent, deadline))

    def _request(self, prompt: Prompt) -> dict[str, Any]:
        turns = [{"role": turn.role, "content": turn.text} for turn in prompt.messages]
        request: dict[str, Any] = {
            "model": self._endpoint.name,
            "messages": [{"role": "system", "content": prompt.system}, *turns],
            # OpenAI's newer models refuse the old name, and Ollama ignores the new one.
            "max_completion_tokens" if self._endpoint.is_providers_own else "max_tokens": prompt.most_output,
            "stream_options": {"include_usage": True},
        }
        if prompt.schema:
            schema = {"name": "reply", "schema": prompt.schema, "strict": True}
            request["response_format"] = {"type": "json_schema", "json_schema": schema}
        return request

    def _read(self, chunks: Iterable[Any]) -> Reply:
        parts, usage, reason, has_refused = [], None, None, False
        for chunk in chunks:
            usage = _usage(chunk.usage) or usage
            for choice in chunk.choices or ():
                parts.append(getattr(choice.delta, "content", None) or "")
                has_refused |= bool(getattr(choice.delta, "refusal", None))
                reason = choice.finish_reason or reason
        if reason is None:
            raise faults.dropped(self._endpoint)
        return Reply("".join(parts), Stop.REFUSED if has_refused else _STOPS.get(reason, Stop.DONE), usage)


def _usage(reported: Any) -> Usage | None:
    """Here the prompt's count includes the cached tokens."""
    if not reported or not reported.prompt_tokens or reported.prompt_tokens < 0:
        return None
    whole = int(reported.prompt_tokens)
    cached = max(0, min(whole, getattr(reported.prompt_tokens_details, "cached_tokens", None) or 0))
    # Some servers count reasoning in the total alone.
    output = max(0, reported.completion_tokens or 0, (reported.total_tokens or 0) - whole)
    return Usage(whole - cached, output, cached)
