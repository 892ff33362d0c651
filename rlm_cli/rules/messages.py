"""This module defines the messages between rlm and the process that runs the user's rules."""

from dataclasses import dataclass
from typing import Any

from rlm_cli.rule_model import Judgement
from rlm_cli.rules.specs import RuleSpec


@dataclass(frozen=True)
class RulesRequest:
    # The rule files to load, relative to `root`.
    root: str
    files: list[str]
    # The rules to evaluate, if any, and the change that they judge, from `CodeChange.portable`.
    specs: list[RuleSpec]
    change: tuple[Any, ...] | None
    seconds_each: float
    # The log to which a `LoadedFile` goes for each file, and then an `EvaluatedRule` for each rule, in order.
    log: str


@dataclass(frozen=True)
class LoadedFile:
    path: str
    rules: tuple[RuleSpec, ...] = ()
    # These say why the file does not import, and on which line.
    fault: str = ""
    line: int = 1


@dataclass(frozen=True)
class EvaluatedRule:
    """A rule and what it made of the change."""

    spec: RuleSpec
    judgement: Judgement
    # The fault says why the rule could not be evaluated.
    fault: str = ""

    @property
    def is_met(self) -> bool:
        return bool(self.judgement) and not self.fault
