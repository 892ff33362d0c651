"""This module describes the JSON that a model should reply with, and reads it leniently."""

import json
from collections.abc import Iterator
from typing import Any

STRINGS = {"type": "array", "items": {"type": "string"}}


def object_schema(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def objects_in(text: str) -> Iterator[dict[str, Any]]:
    """Yield the JSON objects in a reply. Some servers ignore the schema, and add prose or fences."""
    decoder, text = json.JSONDecoder(strict=False), text.rpartition("</think>")[2]
    at = text.find("{")
    while at >= 0:
        try:
            found, end = decoder.raw_decode(text, at)
            yield found
        except (ValueError, RecursionError):
            end = at + 1
        at = text.find("{", end)


def strings_in(value: object) -> tuple[str, ...]:
    """Read a value that should be a list of strings, whatever shape the model gave it."""
    items = value if isinstance(value, list) else [value]
    texts = (" ".join(map(str, item.values())) if isinstance(item, dict) else str(item or "") for item in items)
    return tuple(" ".join(text.split())[:500] for text in texts if text.strip())
