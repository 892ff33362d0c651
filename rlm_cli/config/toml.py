"""These functions read TOML files, and pick values out of them without trusting their shape."""

from typing import Any

import tomli

from rlm_cli.errors import RlmError
from rlm_cli.git.snapshot import Snapshot


def read_toml(side: Snapshot, path: str) -> dict[str, Any]:
    """Parse a file of a snapshot. A missing file counts as empty."""
    return parse_toml(side.read(path) or b"", path)


def parse_toml(source: bytes, path: str) -> dict[str, Any]:
    try:
        return tomli.loads(source.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise RlmError(f"{path} is not UTF-8 text, as TOML must be", "Save it as UTF-8.") from error
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise RlmError(f"{path} is not valid TOML: {error}", "Correct it there and run rlm again.") from error


def read_toml_or_nothing(side: Snapshot, path: str) -> dict[str, Any]:
    """Parse a file whose faults are not the user's present concern, such as the base's. A bad one counts as empty."""
    try:
        return read_toml(side, path)
    except RlmError:
        return {}


def table(data: object, *keys: str) -> dict[str, Any]:
    """Find the table under a path of keys. One that is absent, or is no table, counts as empty."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
