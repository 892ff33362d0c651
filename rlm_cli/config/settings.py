"""The settings, and how each is read from a file's value or a variable's text."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from rlm_cli.config import read
from rlm_cli.config.formats import FORMATS
from rlm_cli.config.read import nearest
from rlm_cli.config.repair import REPAIR_READERS
from rlm_cli.errors import RlmError

# Settings as they were read, by their keys.
Values = dict[str, Any]
CHECKS = ("types", "tests", "imports", "behavior", "integrity", "api", "rules")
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
    # None leaves it to where rlm runs.
    all_tests: bool | None = None
    no_cache: bool = False
    fail_fast: bool = False
    shard: tuple[int, int] | None = None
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

    @property
    def why_everything_is_checked(self) -> str:
        """Empty if only what the change can reach is."""
        if self.all_tests is None:
            return "CI is set" if is_ci() else ""
        return "--all-tests" if self.all_tests else ""

    def runs(self, check: str) -> bool:
        return check not in self.skip and (not self.only or check in self.only)


def is_ci() -> bool:
    return os.environ.get("CI", "").lower() in ("true", "1")


def read_setting(key: str, value: object, source: str) -> Any:
    """Check and convert one value. `source` says where the user wrote it."""
    try:
        return READERS[key](value)
    except ValueError as error:
        raise RlmError(f"{source} cannot be {value!r}", str(error)) from None


def split_contract(text: str) -> tuple[str, str]:
    name, _, expression = text.partition(":")
    return name.strip(), expression.strip()


def _checks(value: object) -> tuple[str, ...]:
    return tuple(read.one_of(CHECKS, name) for item in read.items(value) for name in read.items(item))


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
    for format, _, path in (entry.partition("=") for entry in read.items(value)):
        if not path:
            raise ValueError("Write FORMAT=PATH, such as json=report.json.")
        read.one_of(FORMATS, format)
    return read.items(value)


def _shard(value: object) -> tuple[int, int]:
    index, _, count = str(value).partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise ValueError("Write I/N with I from 1 to N, such as 2/4.")
    return int(index), int(count)


def _contracts(value: object) -> tuple[str, ...]:
    contracts = read.items(value, str.splitlines)
    for name, expression in map(split_contract, contracts):
        if not expression or not all(map(str.isidentifier, name.split("."))):
            raise ValueError('Write "pkg.mod.f: EXPR", such as "shop.cart.total: result >= 0".')
        try:
            compile(expression, "contract", "eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise ValueError(
                f"After the colon, write one Python expression ({getattr(error, 'msg', error)})."
            ) from None
    return contracts


READERS: dict[str, Callable[[object], Any]] = {
    "base": read.text,
    "only": _checks,
    "skip": _checks,
    "strict": read.switch,
    "accept": read.items,
    "rules": _tables,
    "rule-files": read.items,
    "rule-packs": read.items,
    "no-new-imports": read.switch,
    "refactor": read.switch,
    "ensure": _contracts,
    "assume": _contracts,
    "behavior-seconds": read.seconds,
    "emit-tests": read.text,
    "config-from": lambda value: read.one_of(("base", "head"), value),
    "python": read.text,
    "pytest-args": read.arguments,
    "carry": read.items,
    "all-tests": read.switch,
    "no-cache": read.switch,
    "fail-fast": read.switch,
    "shard": _shard,
    "jobs": read.whole_number,
    "timeout": read.seconds,
    "format": lambda value: read.one_of(FORMATS, value),
    "report": _reports,
    **REPAIR_READERS,
}
