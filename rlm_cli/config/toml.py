"""TOML files of a snapshot."""

from typing import Any

import tomli

from rlm_cli.errors import RlmError
from rlm_cli.git.snapshot import Snapshot


def read_toml(side: Snapshot, path: str) -> dict[str, Any]:
    """The file's tables. Empty if there is no such file."""
    return parse_toml(side.read(path) or b"", path)


def parse_toml(source: bytes, path: str) -> dict[str, Any]:
    try:
        return tomli.loads(source.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise RlmError(f"{path} is not UTF-8 text, as TOML must be", "Save it as UTF-8.") from error
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise RlmError(f"{path} is not valid TOML: {error}", "Correct it there and run rlm again.") from error


def read_toml_or_nothing(side: Snapshot, path: str) -> dict[str, Any]:
    """For files whose faults are not the user's present concern, such as those at the base."""
    try:
        return read_toml(side, path)
    except RlmError:
        return {}


def table(data: object, *keys: str) -> dict[str, Any]:
    """The table under a path of keys. Empty if it is absent or something else."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
