"""Reads pyright's error messages. No other module may depend on their wording.

pyright is always started in English, and `tests/test_pyright_messages.py` holds the installed version to every pattern
here. Where the name of the rule or the code under the error says enough, rlm uses those instead.
"""

import re
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from rlm_cli.typecheck.pyright.program import Diagnostic


class Kind(Enum):
    """What an error complains of, as far as rlm treats errors differently."""

    UNDEFINED_NAME = auto()
    UNRESOLVED_IMPORT = auto()
    MISSING_MODULE_ATTRIBUTE = auto()
    # Any other attribute, or a name that an import asks a module for.
    MISSING_ATTRIBUTE = auto()
    # An argument that no parameter takes. The error points at the argument, and does not name the function.
    SURPLUS_ARGUMENT = auto()
    # Any other call that cannot work, whatever the types of its arguments are.
    MALFORMED_CALL = auto()
    ARGUMENT_TYPE = auto()
    # A matter of style, which only a project's own configuration turns on.
    STYLE = auto()
    OTHER = auto()


class Headline(NamedTuple):
    """The first line of a message, split into what stays the same from edit to edit and what may shift."""

    complaint: str
    # The words of each type that the line quotes.
    types: list[set[str]]


_MODULE_ATTRIBUTE = r'"\w+" is not a known attribute of module "([^"]+)"'
_STYLE_RULES = (
    r"report(Unknown|Untyped|Unused(?!Coroutine|Except)|Unnecessary|Missing(Parameter|Type|Super)|PrivateUsage|Deprecated"
    r"|ConstantRedefinition|Implicit|Uninitialized|ImportCycles|DuplicateImport|MatchNotExhaustive|CallInDefault)"
)
# Patterns for the rule and for the message. The first row that fits decides. A call issue in words that no row knows
# counts as a malformed call, so that a new wording does not let a broken call pass.
_KINDS = (
    ("reportUndefinedVariable|reportUnboundVariable", "", Kind.UNDEFINED_NAME),
    ("reportMissingImports", "", Kind.UNRESOLVED_IMPORT),
    ("reportAttributeAccessIssue", _MODULE_ATTRIBUTE, Kind.MISSING_MODULE_ATTRIBUTE),
    ("reportAttributeAccessIssue", "", Kind.MISSING_ATTRIBUTE),
    ("reportCallIssue|reportArgumentType", r'(No overloads for|.* in function) "__(get|set|del)item__"', Kind.OTHER),
    ("reportArgumentType", "", Kind.ARGUMENT_TYPE),
    ("reportCallIssue", "No overloads for", Kind.ARGUMENT_TYPE),
    ("reportCallIssue", r"Object of type .* is not callable|Argument expression after \*\*", Kind.OTHER),
    ("reportCallIssue", "Arguments for ParamSpec", Kind.OTHER),
    ("reportCallIssue", r"Expected \d+ positional|No parameter named|Parameter .* already", Kind.SURPLUS_ARGUMENT),
    ("reportCallIssue", "", Kind.MALFORMED_CALL),
    (_STYLE_RULES, "", Kind.STYLE),
)
_PARAMETER = re.compile(r'to parameter "(\w+)" of type .* in function "(\w+)"')
_QUOTED = r'"([^\n]*?)"(?=\s|$|,)'
# A quoted type, as opposed to the quoted name of a parameter, attribute or variable.
_TYPE = re.compile(
    r'(?:(?<=[Tt]ype )|(?<=types )|(?<=class )|(?<=" and )|(?<=module )|^(?=.*" is not (?:iterable|awaitable)))'
    + _QUOTED
)
_OPERATOR = re.compile(r'(?<=Operator )"[^"]+"')
_LITERAL_VALUE = r"""b?'(?:\\.|[^'\\])*'|b?"(?:\\.|[^"\\])*"|-?\w[\w.]*"""
_LITERAL = re.compile(rf"\bLiteral\[((?:{_LITERAL_VALUE})(?:, (?:{_LITERAL_VALUE}))*)\]|\bLiteralString\b")
_CLASS_OF_LITERAL = (("b['\"]", "bytes"), ("['\"]", "str"), (r"-?\d", "int"), ("(True|False)$", "bool"))
# What pyright prints for a type that it could not infer.
UNKNOWN = "Unknown"


def kind_of(error: Diagnostic) -> Kind:
    fitting = (kind for rule, words, kind in _KINDS if re.match(rule, error.rule) and re.match(words, error.message))
    return next(fitting, Kind.OTHER)


def module_lacking_attribute(error: Diagnostic) -> str:
    """The module that a MISSING_MODULE_ATTRIBUTE error is about. Empty for any other error."""
    found = re.match(_MODULE_ATTRIBUTE, error.message)
    return found[1] if found else ""


def parameter_and_function(error: Diagnostic) -> tuple[str, str] | None:
    """The parameter that an argument of the wrong type was given for, and its function, if the message names both."""
    found = _PARAMETER.search(error.message)
    return (found[1], found[2]) if found else None


def quoted_parts_replaced(message: str, replace: Callable[[str], str]) -> str:
    """Rewrite the names and types that a message quotes from the code, and leave pyright's own words alone."""
    return re.sub(_QUOTED, lambda quoted: replace(quoted[0]), message)


def headline(message: str) -> Headline:
    first = _without_values(message).partition("\n")[0]
    types = [set(re.findall(r"\w+", quoted)) or {quoted} for quoted in _TYPE.findall(first)]
    return Headline(_TYPE.sub("\0", first), types)


def words_in(message: str) -> set[str]:
    """Every word of a message, with the lines that give the details. A new fault brings a new word with it."""
    return set(re.findall(r"\w+", _without_values(message))) - {UNKNOWN}


def _without_values(message: str) -> str:
    """Drop what an edit to an operator or a constant changes: `Literal[1]` becomes `int`, as `Literal[2]` does."""

    def classes(literal: re.Match[str]) -> str:
        values = re.findall(_LITERAL_VALUE, literal[1] or "''")
        return " | ".join(dict.fromkeys(map(_class_of_literal, values)))

    return _LITERAL.sub(classes, _OPERATOR.sub("_", message))


def _class_of_literal(value: str) -> str:
    enumeration = value.rpartition(".")[0]
    return next((name for pattern, name in _CLASS_OF_LITERAL if re.match(pattern, value)), enumeration or value)
