"""Reads what is said of a new parameter's values: its default, and what the calls are to pass.

Such a clause has one value, and words that say whose it is, in any order: `in all calls except tests make log=True`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from rlm_cli.codemods.operations import AddParameter
from rlm_cli.codemods.wording.asides import mentioned, stops
from rlm_cli.codemods.wording.steps import Reading
from rlm_cli.codemods.wording.tokens import Tokens, dotted, vocabulary

_DEFAULT = vocabulary("default defaults defaulting defaulted base initialize initialise initialized initially")
_PASSING = {"pass", "passing", "passes", "passed"}
_CALLS = vocabulary("call calls called caller callers usage usages use uses used reference references instances")
_CALLS |= _PASSING | vocabulary("invocations occurrences everywhere files sites repo repository codebase project")
_CALLS |= {"wherever", "whenever", "invoked", "places", "site"}
_TESTS = {"test", "tests", "testing"}
_NOT_TESTS = {"non-test", "non-testing", "non-tests", "production"}
_EXCEPT = {"except", "excluding", "outside", "besides", "but", "apart", "aside"}
_OTHERS = {"other", "others", "otherwise", "elsewhere", "rest", "remaining", "else"}
_KEEPING = {"keep", "keeping", "leave", "leaving"}
_GLUE = vocabulary(
    "make making makes set sets setting have has having with the a an its it as to be is are of for in on at from all "
    "any every each should must will sure that this case value parameter argument param function method file module "
    "throughout through across within entire whole existing current ones those update updating change by and , so "
    "where explicitly then code cases they them using equal made being which go include includes contain ensure "
    "get gets also now instead please accordingly"
)
_BEFORE_A_VALUE = {"=", "to", "as", "of", "is", "be", "value", *_DEFAULT, *_PASSING}
_KNOWN = _DEFAULT | _CALLS | _TESTS | _NOT_TESTS | _EXCEPT | _OTHERS | _KEEPING | _GLUE | {"including", "only"}


@dataclass
class _Said:
    parameter: str
    words: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    places: list[str] = field(default_factory=list)

    def has(self, words: set[str]) -> bool:
        return not words.isdisjoint(self.words)


def parameter_values(tokens: Tokens, at: int, reading: Reading) -> Iterator[tuple[Reading, int]]:
    last = reading.steps[-1] if reading.steps else None
    if not last or not isinstance(operation := last.operation, AddParameter):
        return
    for end in stops(tokens, at):
        said = _sorted_words(tokens, at, end, operation.parameter, {each.name for each in last.subjects})
        if not said or len(said.values) != 1:
            continue
        named = replace(operation, parameter=said.parameter)
        if said.has(_DEFAULT) and not said.has(_CALLS | _TESTS | _NOT_TESTS | _EXCEPT | _OTHERS | {"only"}):
            modules = tuple(place for place in said.places if place not in mentioned(reading))
            if operation.default in ("", said.values[0]):
                with_default = replace(named, default=said.values[0])
                yield reading.with_last(operation=with_default, modules=last.modules + modules), end
        elif not said.has(_DEFAULT) and (passed := _passed(named, said)):
            yield reading.with_last(operation=passed), end


def _sorted_words(tokens: Tokens, at: int, end: int, parameter: str, functions: set[str]) -> _Said | None:
    said = _Said(parameter)
    while at < end:
        token, before = tokens[at], tokens.word(at - 1)
        # `a logging parameter` is the one that a later `log=False` spells.
        is_spelled_out = tokens.word(at + 1) == "=" and len(token.text) > 2 and parameter.startswith(token.text)
        is_literal = token.word in ("true", "false", "none") or re.match(r"[-\d'\"(\[{]", tokens.text[token.start])
        is_a_name = token.text == said.parameter or token.text in functions or token.text.endswith(".py")
        may_be_code = before in ("=", *_PASSING) or (before in _BEFORE_A_VALUE and token.is_code)
        is_value = before == "=" or (not is_a_name and token.word not in _KNOWN and (is_literal or may_be_code))
        if is_spelled_out or (token.text == said.parameter and tokens.word(at + 1) == "="):
            said.parameter, at = token.text, at + 2
        elif is_value:
            text, at = next(((text, stop) for text, stop in tokens.expressions(at) if stop <= end), ("", 0))
            if not text:
                return None
            said.values.append(text)
        else:
            if token.word == "non" and tokens.word(at + 1) in _TESTS:
                said.words.append("non-test")
                at += 1
            elif token.word in _KNOWN:
                said.words.append(token.word)
            elif token.text != said.parameter and token.text not in functions:
                is_last = at + 1 == end and before in ("in", "from")
                if not (token.is_name and (token.is_code or is_last or tokens.word(at + 1) in ("file", "module"))):
                    return None
                said.places.append(dotted(token.text))
            at += 1
    return said


def _passed(operation: AddParameter, said: _Said) -> AddParameter | None:
    """The operation with this value passed by the calls that the words pick out. None if they are unclear."""
    (value,), about_tests, is_excepted = said.values, said.has(_TESTS), said.has(_EXCEPT)
    if not (said.has(_CALLS | _OTHERS | _NOT_TESTS) or about_tests or said.places):
        return None
    if (is_excepted and not about_tests) or (about_tests and "and" in said.words) or operation.callers:
        return None
    if said.places:
        is_plain = not (
            about_tests or said.has(_OTHERS | _NOT_TESTS) or operation.passing or operation.passing_in_tests
        )
        return (
            replace(operation, passing=value, passing_in_tests=value, callers=tuple(said.places)) if is_plain else None
        )
    if is_excepted or said.has(_NOT_TESTS):
        fields = ["passing"]
    elif about_tests and "including" not in said.words:
        fields = ["passing_in_tests"]
    else:
        fields = [
            name for name in ("passing", "passing_in_tests") if not (said.has(_OTHERS) and getattr(operation, name))
        ]
    if said.has(_KEEPING) and value == operation.default:
        return replace(operation, **dict.fromkeys(fields, ""))
    # What is said of some calls overrides what was said of all, and nothing else does.
    is_an_exception = len(fields) == 1 and operation.passing == operation.passing_in_tests
    if not is_an_exception and any(getattr(operation, name) not in ("", value) for name in fields):
        return None
    return replace(operation, **dict.fromkeys(fields, value))
