"""An option is declared once, as a field of a settings class:

    timeout: Annotated[float | None, Option(read.seconds, "SECONDS", "Bound the whole run.")] = None

That line gives the flag `--timeout SECONDS` and its help, the variable `RLM_TIMEOUT`, the config key `timeout`, the
reader that checks all three, and the typed field with its default.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

from rlm_cli.config import read

# Values that have been read and checked, by their options' keys.
Values = dict[str, Any]


@dataclass(frozen=True)
class Option:
    # Converts a flag's or variable's text, or a file's value. It raises ValueError with the cure.
    read: Callable[[object], Any]
    # What the flag takes, as help shows it. A switch takes nothing.
    metavar: str = ""
    # An option without help has no flag.
    help: str = ""
    _: KW_ONLY
    is_repeatable: bool = False
    # A change may not grant itself trust, nor choose a file for rlm to overwrite or a server to send a key to.
    is_allowed_in_files: bool = True
    # False lets runs that differ in this option share cached answers, and be shards of one run.
    affects_findings: bool = True
    # The field's name with hyphens, unless it is given.
    key: str = ""
    field: str = ""

    @property
    def variable(self) -> str:
        return "RLM_" + self.key.upper().replace("-", "_")


switch = partial(Option, read.switch, "")
number = partial(Option, read.whole_number, "N")
repeatable = partial(Option, is_repeatable=True)


def choice(choices: tuple[str, ...], metavar: str, help: str, **traits: Any) -> Option:
    return Option(partial(read.one_of, choices), metavar, help, **traits)


def options_of(settings_class: type) -> dict[str, Option]:
    """Collect the options that a dataclass declares, by key and in the order of its fields."""
    options = [
        dataclasses.replace(option, key=option.key or field.name.replace("_", "-"), field=field.name)
        for field in dataclasses.fields(settings_class)
        for option in getattr(field.type, "__metadata__", ())
    ]
    return {option.key: option for option in options}


def fields_from(values: Values, options: dict[str, Option]) -> dict[str, Any]:
    """Pick the values of these options, as keyword arguments for the class that declares them."""
    return {option.field: values[key] for key, option in options.items() if key in values}
