"""This module calls the Chat Completions API, at OpenAI or at any server that follows it, through OpenAI's SDK."""

import time
from collections.abc import Iterable
from typing import Any

import openai

from rlm_cli.repair.llm import sdk_errors
from rlm_cli.repair.llm.dialect import Dialect
from rlm_cli.repair.llm.endpoint import Endpoint
from rlm_cli.repair.llm.protocol import ModelReply, Prompt, Stop, Usage

_STOPS = {"length": Stop.CUT_OFF, "content_filter": Stop.REFUSED}
_CONTENT = ("content", "reasoning", "reasoning_content")


class OpenAIModel:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        # OpenAI's newer models refuse the old name for the cap, and Ollama silently ignores the new one.
        self._dialect = Dialect("max_completion_tokens" if endpoint.is_providers_own else "max_tokens")
        http: dict[str, Any] = sdk_errors.http_options(endpoint)
        client, key = openai.DefaultHttpxClient(**http), endpoint.key or "none"
        self._client = openai.OpenAI(api_key=key, base_url=endpoint.url, max_retries=0, http_client=client)

    def complete(self, prompt: Prompt, seconds: float) -> ModelReply:
        deadline, create = time.monotonic() + seconds, self._client.chat.completions.create
        with self._dialect.trying(prompt) as form, sdk_errors.translated(self._endpoint) as progress:
            request = self._request(form.fitted(prompt), form.cap_name)
            with create(**request, stream=True, timeout=sdk_errors.timeout(seconds)) as sent:
                return self._read(sdk_errors.until_deadline(sent, deadline), progress)

    def _request(self, prompt: Prompt, cap_name: str) -> dict[str, Any]:
        turns = [{"role": turn.role, "content": turn.text} for turn in prompt.messages]
        request: dict[str, Any] = {
            "model": self._endpoint.name,
            "messages": [{"role": "system", "content": prompt.system}, *turns],
            cap_name: prompt.most_output,
            "stream_options": {"include_usage": True},
        }
        if prompt.schema:
            schema = {"name": "reply", "schema": prompt.schema, "strict": True}
            request["response_format"] = {"type": "json_schema", "json_schema": schema}
        if prompt.thinks_briefly:
            request["reasoning_effort"] = "low"
        return request

    def _read(self, chunks: Iterable[Any], progress: sdk_errors.StreamProgress) -> ModelReply:
        parts, reason, has_refused = [], None, False
        for chunk in chunks:
            progress.usage = _usage(chunk.usage) or progress.usage
            for choice in chunk.choices or ():
                parts.append(getattr(choice.delta, "content", None) or "")
                progress.has_content |= any(getattr(choice.delta, name, None) for name in _CONTENT)
                has_refused |= bool(getattr(choice.delta, "refusal", None))
                reason = choice.finish_reason or reason
        if reason is None:
            raise sdk_errors.broken_stream(self._endpoint)
        return ModelReply(
            "".join(parts), Stop.REFUSED if has_refused else _STOPS.get(reason, Stop.DONE), progress.usage
        )


def _usage(reported: Any) -> Usage | None:
    """Convert the reported usage. This API counts cache reads and writes among the prompt's tokens."""
    if not reported or not reported.prompt_tokens or reported.prompt_tokens < 0:
        return None
    whole = int(reported.prompt_tokens)
    details = reported.prompt_tokens_details
    cached = max(0, min(whole, getattr(details, "cached_tokens", None) or 0))
    written = max(0, min(whole - cached, getattr(details, "cache_write_tokens", None) or 0))
    # Some servers count reasoning in the total alone.
    output = max(0, reported.completion_tokens or 0, (reported.total_tokens or 0) - whole)
    return Usage(whole - cached - written, output, cached, written)
