"""This module calls Anthropic's Messages API through its SDK."""

from collections.abc import Iterable
from typing import Any

import anthropic

from rlm_cli.repair.llm.endpoint import Endpoint
from rlm_cli.repair.llm.protocol import ModelReply, Prompt, Stop, Usage
from rlm_cli.repair.llm.sdk_errors import StreamProgress, broken_stream
from rlm_cli.repair.llm.streaming import StreamingModel, http_options

_STOPS = {"end_turn": Stop.DONE, "stop_sequence": Stop.DONE, "refusal": Stop.REFUSED}
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_CACHED = {"cache_control": {"type": "ephemeral"}}


class AnthropicModel(StreamingModel):
    def __init__(self, endpoint: Endpoint) -> None:
        # With no key at all, the SDK would look for the user's other credentials and send those.
        credential = "auth_token" if endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN" else "api_key"
        options: dict[str, Any] = {credential: endpoint.key or "none"}
        http = anthropic.DefaultHttpxClient(**http_options(endpoint))
        client = anthropic.Anthropic(base_url=endpoint.url, max_retries=0, http_client=http, **options)
        super().__init__(endpoint, client.messages.create)

    def _request(self, prompt: Prompt, cap_name: str) -> dict[str, Any]:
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

    def _read(self, events: Iterable[Any], progress: StreamProgress) -> ModelReply:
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
            raise broken_stream(self._endpoint)
        return ModelReply("".join(parts), _STOPS.get(reason, Stop.CUT_OFF), progress.usage)
