"""This module calls Anthropic's Messages API through its SDK."""

import time
from collections.abc import Iterable
from typing import Any

import anthropic

from rlm_cli.repair.llm import sdk_errors
from rlm_cli.repair.llm.dialect import Dialect
from rlm_cli.repair.llm.endpoint import Endpoint
from rlm_cli.repair.llm.protocol import ModelReply, Prompt, Stop, Usage

_STOPS = {"end_turn": Stop.DONE, "stop_sequence": Stop.DONE, "refusal": Stop.REFUSED}
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_CACHED = {"cache_control": {"type": "ephemeral"}}


class AnthropicModel:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._dialect = Dialect()
        # With no key at all, the SDK would look for the user's other credentials and send those.
        credential = "auth_token" if endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN" else "api_key"
        options: dict[str, Any] = {credential: endpoint.key or "none"}
        http: dict[str, Any] = sdk_errors.http_options(endpoint)
        self._client = anthropic.Anthropic(
            base_url=endpoint.url, max_retries=0, http_client=anthropic.DefaultHttpxClient(**http), **options
        )

    def complete(self, prompt: Prompt, seconds: float) -> ModelReply:
        deadline, create = time.monotonic() + seconds, self._client.messages.create
        with (
            self._dialect.trying(prompt) as form,
            sdk_errors.translated(self._endpoint) as progress,
            create(**self._request(form.fitted(prompt)), stream=True, timeout=sdk_errors.timeout(seconds)) as sent,
        ):
            return self._read(sdk_errors.until_deadline(sent, deadline), progress)

    def _request(self, prompt: Prompt) -> dict[str, Any]:
        # Only a revision repeats the conversation so far, so a plan or a critique is not worth caching.
        turns = [{"role": turn.role, "content": [{"type": "text", "text": turn.text}]} for turn in prompt.messages]
        if turns and not prompt.schema:
            turns[-1]["content"] = [{"type": "text", "text": prompt.messages[-1].text, **_CACHED}]
        request: dict[str, Any] = {
            "model": self._endpoint.name,
            "max_tokens": prompt.most_output,
            "system": [{"type": "text", "text": prompt.system, **_CACHED}],
            "messages": turns,
        }
        if prompt.schema:
            request["output_config"] = {"format": {"type": "json_schema", "schema": prompt.schema}}
        if prompt.thinks_briefly:
            request.setdefault("output_config", {})["effort"] = "low"
        return request

    def _read(self, events: Iterable[Any], progress: sdk_errors.StreamProgress) -> ModelReply:
        parts, counts, reason = [], {}, None
        for event in events:
            usage = None
            if event.type == "message_start":
                usage = event.message.usage
            elif event.type == "content_block_start" and event.content_block.type == "text":
                parts.append(event.content_block.text or "")
            elif event.type == "content_block_delta" and event.delta.type == "text_delta":
                parts.append(event.delta.text)
            elif event.type == "message_delta":
                usage, reason = event.usage, event.delta.stop_reason
            reported = {name: getattr(usage, name, None) for name in _COUNTS}
            counts |= {name: count for name, count in reported.items() if type(count) is int and count > 0}
            total = Usage(*(counts.get(name, 0) for name in _COUNTS))
            progress.usage = total if total.whole_input else None
            progress.has_content |= event.type.startswith("content_block")
        if reason is None:
            raise sdk_errors.broken_stream(self._endpoint)
        return ModelReply("".join(parts), _STOPS.get(reason, Stop.CUT_OFF), progress.usage)
