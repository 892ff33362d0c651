"""Keeps model API keys out of every child process and all output.

`redacted` and `restored` fall back on this process's own variables, so that a caller with none at hand leaks no key.
"""

import os
from collections.abc import Mapping

KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY")
# Local servers are given keys such as "ollama", and hiding those would garble ordinary words.
_SHORTEST_SECRET = 8


def without_keys(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in KEY_VARIABLES}


def redacted(text: str, environment: Mapping[str, str] = os.environ) -> str:
    """Replace each key in a text by a marker, such as `[OPENAI_API_KEY]`."""
    for marker, key in _keys_by_marker(environment).items():
        text = text.replace(key, marker)
    return text


def restored(text: str, source: bytes, environment: Mapping[str, str] = os.environ) -> str:
    """Put back, in a model's edit to `source`, the keys that `source` holds. The model saw only their markers."""
    for marker, key in _keys_by_marker(environment).items():
        text = text.replace(marker, key) if os.fsencode(key) in source else text
    return text


def _keys_by_marker(environment: Mapping[str, str]) -> dict[str, str]:
    keys = {f"[{name}]": environment.get(name, "").strip() for name in KEY_VARIABLES}
    return {marker: key for marker, key in keys.items() if len(key) >= _SHORTEST_SECRET}
