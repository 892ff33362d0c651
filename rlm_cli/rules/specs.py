"""This module reads a rule from a TOML table, checks its keys, and runs the built-in check that it names."""

import dataclasses
import importlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.config.read import nearest
from rlm_cli.config.settings import CODES
from rlm_cli.errors import RlmError
from rlm_cli.rule_model import Judgement, is_weight
from rlm_cli.rules.fields import FIELDS, Fields
from rlm_cli.rules.patterns import UNITS


class _BuiltInCheck(NamedTuple):
    # The module is imported on first use, since `structure` loads libcst.
    module: str
    needed_keys: tuple[str, ...] = ()
    optional_keys: tuple[str, ...] = ()


_CHECKS = {
    "length_between": _BuiltInCheck("patterns", (), ("field", "min", "max", "unit")),
    "matches_format": _BuiltInCheck("patterns", ("pattern",), ("field",)),
    "includes_keywords": _BuiltInCheck("patterns", ("keywords",), ("field",)),
    "professional_tone": _BuiltInCheck("patterns", (), ("field",)),
    "forbids_pattern": _BuiltInCheck("patterns", ("pattern",), ("field",)),
    "forbids_code": _BuiltInCheck("structure", ("pattern",)),
    "complexity_not_raised": _BuiltInCheck("review", (), ("max",)),
    **dict.fromkeys(("no_debugging", "no_swallowed_errors", "no_any_or_cast"), _BuiltInCheck("review")),
    **dict.fromkeys(("annotations_kept", "docstrings_kept"), _BuiltInCheck("review")),
}
_COMMON = ("id", "description", "check", "weight", "required", "enabled")
_SCOPE = ("paths", "exclude")


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, str) and item for item in value)


_VALUES: dict[str, tuple[Callable[[Any], bool], str]] = {
    **dict.fromkeys(("description", "pattern"), (lambda value: isinstance(value, str) and bool(value), "some text")),
    **dict.fromkeys(("required", "enabled"), (lambda value: isinstance(value, bool), "true or false")),
    **dict.fromkeys(("min", "max"), (lambda value: type(value) is int and value >= 0, "a whole number, 0 or more")),
    **dict.fromkeys(("keywords", *_SCOPE), (_is_texts, "a list of strings")),
    "weight": (is_weight, "a number, 0 or more"),
}


@dataclass(frozen=True, kw_only=True)
class RuleSpec:
    """A rule as plain data, which can be listed, compared and sent to the worker."""

    id: str
    description: str
    # The origin is a file and line, or a pack.
    origin: str
    required: bool = False
    weight: float = 1.0
    enabled: bool = True
    # A rule is either a built-in check with its options, or a function in a Python file.
    check: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    file: str = ""
    # A rule whose code and patterns are all rlm's own can be trusted to finish.
    is_built_in: bool = False

    def judge(self, change: CodeChange) -> Judgement:
        if self.options.get("field") == "message" and not change.messages:
            return Judgement(applies=False)
        check = getattr(importlib.import_module(f"rlm_cli.rules.{_CHECKS[self.check].module}"), self.check)
        scope = [tuple(self.options.get(key, ())) for key in _SCOPE]
        fields = change.once((Fields, *scope), lambda: Fields(change, *scope))
        return Judgement(tuple(check(fields, self.options)))


def id_in(entry: Mapping[str, Any], where: str) -> str:
    id = entry.get("id")
    if not isinstance(id, str) or not re.fullmatch(r"[\w.-]+", id):
        cure = 'Give it one of letters, digits and dashes: id = "no-print".'
        raise RlmError(f"The rule at {where} has no valid id", cure)
    return id


def defined(entry: Mapping[str, Any], where: str, is_built_in: bool = False) -> RuleSpec:
    """Make a rule from an entry that names a `check`."""
    id = id_in(entry, where)
    if id in CODES:
        raise RlmError(f"The rule at {where} is called {id}, as one of rlm's own findings is", "Give it another id.")
    _one_of(tuple(_CHECKS), entry["check"], f"check of rule {id} at {where}")
    # Words are usually asked of a message, and forbidden in code.
    default_field = "added" if entry["check"] == "forbids_pattern" else "message"
    options = {"field": default_field} if "field" in _CHECKS[entry["check"]].optional_keys else {}
    blank = RuleSpec(id=id, description=id, origin=where, check=entry["check"], options=options)
    return dataclasses.replace(adjusted(blank, entry, where), origin=where, is_built_in=is_built_in)


def adjusted(spec: RuleSpec, entry: Mapping[str, Any], where: str) -> RuleSpec:
    """Apply an entry's keys to a rule. Raise RlmError for a key or value that the rule does not take."""
    about = f"rule {spec.id} at {where}"
    _, needed, optional = _CHECKS.get(spec.check, _BuiltInCheck(""))
    known = (*_COMMON, *needed, *optional, *(_SCOPE if spec.check else ()))
    for key, value in entry.items():
        if key not in known:
            cure = f"Did you mean {nearest(key, known)!r}? It takes {', '.join(known)}."
            raise RlmError(f"Unknown key {key!r} in {about}", cure)
        is_valid, wanted = _VALUES.get(key, (None, ""))
        if is_valid and not is_valid(value):
            raise RlmError(f"{key} of {about} cannot be {value!r}", f"Give it {wanted}.")
        if key in ("field", "unit"):
            _one_of(FIELDS if key == "field" else tuple(UNITS), value, f"{key} of {about}")
    options = {**spec.options, **{key: value for key, value in entry.items() if key not in _COMMON}}
    _check_together(spec.check, options, needed, about)
    common = {key: entry[key] for key in ("description", "weight", "required", "enabled") if key in entry}
    origin, is_built_in = f"{spec.origin}, {where}", spec.is_built_in and "pattern" not in entry
    return dataclasses.replace(spec, **common, options=options, origin=origin, is_built_in=is_built_in)


def _one_of(choices: tuple[str, ...], value: object, what: str) -> None:
    if value not in choices:
        cure = f"Did you mean {nearest(str(value), choices)}? The choices are {', '.join(choices)}."
        raise RlmError(f"{what} cannot be {value!r}", cure)


def _check_together(check: str, options: Mapping[str, Any], needed: tuple[str, ...], about: str) -> None:
    for key in needed:
        if key not in options:
            raise RlmError(f"The {about} has no {key}", f"{check} needs one: add `{key} = ...`.")
    if check == "length_between" and not options.get("min", 0) <= options.get("max", options.get("min", -1)):
        raise RlmError(f"The {about} has no range of lengths", "Give it min, max or both, with min no more than max.")
    try:
        if check == "forbids_code":
            from rlm_cli.rules.structure import parse_pattern

            parse_pattern(options["pattern"])
        elif "pattern" in options:
            re.compile(options["pattern"])
    except (re.error, OverflowError, RecursionError) as error:
        cure = "Correct it. In TOML, single quotes keep backslashes as they are."
        raise RlmError(f"The pattern of {about} is not a regular expression: {error}", cure) from None
    except ValueError as error:
        raise RlmError(f"The pattern of {about} is not code", str(error)) from None
