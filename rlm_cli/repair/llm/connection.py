"""This module picks the client for an endpoint. Each SDK is slow to import, so it is loaded on first use."""

from rlm_cli.repair.llm.endpoint import Endpoint
from rlm_cli.repair.llm.protocol import Model


def connect(endpoint: Endpoint) -> Model:
    if endpoint.provider == "anthropic":
        from rlm_cli.repair.llm.anthropic import AnthropicModel

        return AnthropicModel(endpoint)
    from rlm_cli.repair.llm.openai import OpenAIModel

    return OpenAIModel(endpoint)
