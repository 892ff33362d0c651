"""This module works out the address and the key with which a model is called."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from rlm_cli.errors import RlmError

_HOMES = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
_KEYS = {"anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "openai": ("OPENAI_API_KEY",)}
_HOW_TO_GET_A_MODEL = (
    "Set ANTHROPIC_API_KEY to a key from Anthropic's console, or start a local server such as Ollama and pass "
    "--model openai:NAME --base-url http://127.0.0.1:11434/v1."
)


@dataclass(frozen=True)
class Endpoint:
    """A model at an address. As a string it is `provider:name`."""

    provider: str
    name: str
    url: str
    environment: Mapping[str, str] = field(repr=False, compare=False)

    @classmethod
    def of(cls, model: str, base_url: str | None, environment: Mapping[str, str]) -> "Endpoint":
        """Find the endpoint of a model that is named as `provider:name`. Its key comes from `environment`."""
        provider, _, name = model.partition(":")
        url = base_url or environment.get(f"{provider.upper()}_BASE_URL") or _HOMES[provider]
        return cls(provider, name, url, environment)

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"

    @property
    def host(self) -> str:
        try:
            return urlsplit(self.url).hostname or ""
        except ValueError:
            return ""

    @property
    def address(self) -> str:
        """The URL as messages show it, without its password or query."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @property
    def is_providers_own(self) -> bool:
        return self.host == urlsplit(_HOMES[self.provider]).hostname

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def key_variable(self) -> str:
        names = _KEYS[self.provider]
        return next((name for name in names if self.environment.get(name, "").strip()), names[0])

    @property
    def key(self) -> str:
        return self.environment.get(self.key_variable, "").strip()

    def check(self) -> None:
        """Raise RlmError if the address or the key is missing or malformed. No request is made."""
        if not self.host or not self.url.startswith(("http://", "https://")):
            raise RlmError(f"{self.provider.upper()}_BASE_URL is no http or https address", "Correct it or unset it.")
        if self.is_providers_own and not self.key:
            cure = _HOW_TO_GET_A_MODEL
            if self.provider == "openai":
                cure = "Set OPENAI_API_KEY, or name a server with --base-url, such as http://127.0.0.1:11434/v1."
            raise RlmError(f"This needs a model, and there is no key or server for {self}", cure)
        if not (self.key.isascii() and self.key.isprintable()):
            raise RlmError(f"{self.key_variable} holds characters that no key has", "Copy the key into it again.")
