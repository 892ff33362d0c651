"""Model API keys, which reach no child process and no output."""

import os
from collections.abc import Mapping

KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY")
# Local servers are given keys such as "ollama", and hiding those would garble ordinary words.
_SHORTEST_SECRET = 8


def without_keys(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in KEY_VARIABLES}


def redacted(text: str) -> str:
    for name in KEY_VARIABLES:
        if len(key := os.environ.get(name, "").strip()) >= _SHORTEST_SECRET:
            text = text.replace(key, f"[{name}]")
    return text
