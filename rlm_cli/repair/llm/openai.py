"""This module calls the Chat Completions API, at OpenAI or at any server that follows it, through OpenAI's SDK."""

from collections.abc import Iterable
from typing import Any

import openai

from rlm_cli.repair.llm.endpoint import Endpoint
from rlm_cli.repair.llm.protocol import ModelReply, Prompt, Stop, Usage
from rlm_cli.repair.llm.sdk_errors import StreamProgress, broken_stream
from rlm_cli.repair.llm.streaming import StreamingModel, http_options

_STOPS = {"length": Stop.CUT_OFF, "content_filter": Stop.REFUSED}
_CONTENT = ("content", "reasoning", "reasoning_content")


class OpenAIModel(StreamingModel):
    def __init__(self, endpoint: Endpoint) -> None:
        http = openai.DefaultHttpxClient(**http_options(endpoint))
        client = openai.OpenAI(api_key=endpoint.key or "none", base_url=endpoint.url, max_retries=0, http_client=http)
        # OpenAI's newer models refuse the old name for the cap, and Ollama silently ignores the new one.
        cap_name = "max_completion_tokens" if endpoint.is_providers_own else "max_tokens"
        super().__init__(endpoint, client.chat.completions.create, cap_name)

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

    def _read(self, events: Iterable[Any], progress: StreamProgress) -> ModelReply:
        parts, reason, has_refused = [], None, False
        for chunk in events:
            progress.usage = _usage(chunk.usage) or progress.usage
            for choice in chunk.choices or ():
                parts.append(getattr(choice.delta, "content", None) or "")
                progress.has_content |= any(getattr(choice.delta, name, None) for name in _CONTENT)
                has_refused |= bool(getattr(choice.delta, "refusal", None))
                reason = choice.finish_reason or reason
        if reason is None:
            raise broken_stream(self._endpoint)
        stop = Stop.REFUSED if has_refused else _STOPS.get(reason, Stop.DONE)
        return ModelReply("".join(parts), stop, progress.usage)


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
