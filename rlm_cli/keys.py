"""Model API keys, which reach no child process and no output."""

import os
from collections.abc import Mapping

KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY")
# Local servers are given keys such as "ollama", and hiding those would garble ordinary words.
_SHORTEST_SECRET = 8


def without_keys(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in KEY_VARIABLES}


def redacted(text: str) -> str:
    for marker, key in _secrets().items():
        text = text.replace(key, marker)
    return text


def restored(text: str, source: bytes) -> str:
    """For an edit to `source`. If that holds a key, the model saw a marker there, which must not replace it."""
    for marker, key in _secrets().items():
        text = text.replace(marker, key) if os.fsencode(key) in source else text
    return text


def _secrets() -> dict[str, str]:
    keys = {f"[{name}]": os.environ.get(name, "").strip() for name in KEY_VARIABLES}
    return {marker: key for marker, key in keys.items() if len(key) >= _SHORTEST_SECRET}
