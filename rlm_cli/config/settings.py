"""The settings, and how each is read from a file's value or a variable's text."""

import ast
import math
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from rlm_cli.errors import RlmError

CHECKS = ("types", "tests", "imports", "behavior", "integrity", "api", "rules")
FORMATS = ("text", "json")
CODES = (
    *("syntax-error", "type-error", "type-warning"),
    *(
        "test-fails",
        "test-hangs",
        "collection-error",
        "test-lost",
        "flaky-test",
        "fails-differently",
        "no-tests",
    ),
    *("import-fails", "undeclared-dependency", "new-import"),
    *(
        "behavior-differs",
        "unverified-function",
        "contract-violated",
        "test-weakened",
        "check-silenced",
        "api-break",
    ),
)


@dataclass(frozen=True)
class RuleSources:
    # The file that names these. All paths are relative to the repository.
    config: str = ""
    packs: tuple[str, ...] = ("default",)
    files: tuple[str, ...] = ()
    tables: tuple[dict[str, Any], ...] = ()


@dataclass(frozen=True, kw_only=True)
class Settings:
    base: str | None = None
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    strict: bool = False
    accept: tuple[str, ...] = ()
    no_new_imports: bool = False
    refactor: bool = False
    ensure: tuple[str, ...] = ()
    assume: tuple[str, ...] = ()
    behavior_seconds: float | None = None
    emit_tests: str | None = None
    config_from: str = "base"
    python: str | None = None
    pytest_args: tuple[str, ...] = ()
    carry: tuple[str, ...] = ()
    jobs: int | None = None
    timeout: float | None = None
    format: str = "text"
    report: tuple[str, ...] = ()
    rule_sources: RuleSources = RuleSources()
    # The base's gate, unless the change may loosen it: its rules, its pytest arguments if the change has others,
    # and the loosenings of its other settings that were held back.
    base_rule_sources: RuleSources | None = None
    base_pytest_args: tuple[str, ...] | None = None
    loosened: tuple[str, ...] = ()
    accepted_once_merged: tuple[str, ...] = ()

    @property
    def seconds_per_function(self) -> float:
        return self.behavior_seconds or (5.0 if self.refactor else 2.0)

    def runs(self, check: str) -> bool:
        return check not in self.skip and (not self.only or check in self.only)


def read_setting(key: str, value: object, source: str) -> Any:
    """Check and convert one value. `source` says where the user wrote it."""
    try:
        return READERS[key](value)
    except ValueError as error:
        raise RlmError(f"{source} cannot be {value!r}", str(error)) from None


def nearest(word: str, known: Iterable[str]) -> str:
    return get_close_matches(word, list(known), n=1, cutoff=0)[0]


def split_contract(text: str) -> tuple[str, str]:
    name, _, expression = text.partition(":")
    return name.strip(), expression.strip()


def _text(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError("Give it some text.")
    return value


def _switch(value: object) -> bool:
    spelled = str(value).lower()
    if spelled not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise ValueError("Use true or false.")
    return spelled in ("true", "1", "yes", "on")


def _items(value: object, split: Callable[[str], list[str]] = lambda text: text.split(",")) -> tuple[str, ...]:
    if isinstance(value, str):
        return tuple(item.strip() for item in split(value) if item.strip())
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise ValueError("Give it a list of strings.")
    return tuple(value)


def _arguments(value: object) -> tuple[str, ...]:
    try:
        return _items(value, shlex.split)
    except ValueError:
        raise ValueError("Give it a list of strings, or one string with balanced quotes.") from None


def _one_of(choices: tuple[str, ...], value: object) -> str:
    if value not in choices:
        raise ValueError(f"Did you mean {nearest(str(value), choices)}? The choices are {', '.join(choices)}.")
    return str(value)


def _checks(value: object) -> tuple[str, ...]:
    return tuple(_one_of(CHECKS, name) for item in _items(value) for name in _items(item))


def check_accepted(settings: Settings, rule_ids: Iterable[str]) -> None:
    """Not when it is read, since the ids of rules are codes too."""
    codes = (*CODES, *rule_ids)
    config = settings.rule_sources.config
    for entry in (*settings.accept, *settings.accepted_once_merged):
        if (code := entry.partition(":")[0]) not in codes:
            cure = f"Write CODE or CODE:SUBJECT. {code!r} is no code; did you mean {nearest(code, codes)}?"
            raise RlmError(f"--accept{f', or accept in {config},' if config else ''} cannot be {entry!r}", cure)


def _tables(value: object) -> tuple[dict[str, Any], ...]:
    if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value):
        raise ValueError("Write each rule as a table of the config file, under [[tool.rlm.rules]] or [[rules]].")
    return tuple(value)


def _reports(value: object) -> tuple[str, ...]:
    for format, _, path in (entry.partition("=") for entry in _items(value)):
        if not path:
            raise ValueError("Write FORMAT=PATH, such as json=report.json.")
        _one_of(FORMATS, format)
    return _items(value)


def _contracts(value: object) -> tuple[str, ...]:
    contracts = _items(value, str.splitlines)
    for name, expression in map(split_contract, contracts):
        if not expression or not all(map(str.isidentifier, name.split("."))):
            raise ValueError('Write "pkg.mod.f: EXPR", such as "shop.cart.total: result >= 0".')
        try:
            ast.parse(expression, mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise ValueError(
                f"After the colon, write one Python expression ({getattr(error, 'msg', error)})."
            ) from None
    return contracts


def _jobs(value: object) -> int:
    if not str(value).isdecimal() or int(str(value)) < 1:
        raise ValueError("Give it a whole number, 1 or more.")
    return int(str(value))


def _seconds(value: object) -> float:
    try:
        seconds = float(str(value))
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise ValueError("Give it a number of seconds above 0.")
    return seconds


READERS: dict[str, Callable[[object], Any]] = {
    "base": _text,
    "only": _checks,
    "skip": _checks,
    "strict": _switch,
    "accept": _items,
    "rules": _tables,
    "rule-files": _items,
    "rule-packs": _items,
    "no-new-imports": _switch,
    "refactor": _switch,
    "ensure": _contracts,
    "assume": _contracts,
    "behavior-seconds": _seconds,
    "emit-tests": _text,
    "config-from": lambda value: _one_of(("base", "head"), value),
    "python": _text,
    "pytest-args": _arguments,
    "carry": _items,
    "jobs": _jobs,
    "timeout": _seconds,
    "format": lambda value: _one_of(FORMATS, value),
    "report": _reports,
}
