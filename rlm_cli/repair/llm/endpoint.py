"""Which model, at which address, with which key."""

import ipaddress
import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from rlm_cli.errors import RlmError
from rlm_cli.repair.llm.protocol import Model

_HOMES = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
_KEYS = {"anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "openai": ("OPENAI_API_KEY",)}
_HOW_TO_GET_A_MODEL = (
    "Set ANTHROPIC_API_KEY to a key from Anthropic's console, or start a local server such as Ollama and pass "
    "--model openai:NAME --base-url http://127.0.0.1:11434/v1."
)


@dataclass(frozen=True)
class Endpoint:
    provider: str
    name: str
    url: str

    @classmethod
    def of(cls, model: str, base_url: str | None) -> "Endpoint":
        provider, _, name = model.partition(":")
        return cls(provider, name, base_url or os.environ.get(f"{provider.upper()}_BASE_URL") or _HOMES[provider])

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
        """For messages: without a password or a query."""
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
        return next((name for name in names if os.environ.get(name, "").strip()), names[0])

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip()

    def check(self) -> None:
        if not self.host or not self.url.startswith(("http://", "https://")):
            raise RlmError(f"{self.provider.upper()}_BASE_URL is no http or https address", "Correct it or unset it.")
        if self.is_providers_own and not self.key:
            cure = _HOW_TO_GET_A_MODEL
            if self.provider == "openai":
                cure = "Set OPENAI_API_KEY, or name a server with --base-url, such as http://127.0.0.1:11434/v1."
            raise RlmError(f"This needs a model, and there is no key or server for {self}", cure)
        if not (self.key.isascii() and self.key.isprintable()):
            raise RlmError(f"{self.key_variable} holds characters that no key has", "Copy the key into it again.")

    def connect(self) -> Model:
        if self.provider == "anthropic":
            from rlm_cli.repair.llm.anthropic import AnthropicModel

            return AnthropicModel(self)
        from rlm_cli.repair.llm.openai import OpenAIModel

        return OpenAIModel(self)
