"""Each reader checks and converts one value from a flag, a variable or a file, or raises ValueError with the cure."""

import math
import shlex
from collections.abc import Callable, Iterable
from difflib import get_close_matches


def nearest(word: str, known: Iterable[str]) -> str:
    """Find the known word that a misspelled one is most like."""
    return get_close_matches(word, list(known), n=1, cutoff=0)[0]


def text(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError("Give it some text.")
    return value


def switch(value: object) -> bool:
    spelled = str(value).lower()
    if spelled not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise ValueError("Use true or false.")
    return spelled in ("true", "1", "yes", "on")


def items(value: object, split: Callable[[str], list[str]] = lambda words: words.split(",")) -> tuple[str, ...]:
    """Read a list of strings, or one string that `split` takes apart."""
    if isinstance(value, str):
        return tuple(item.strip() for item in split(value) if item.strip())
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise ValueError("Give it a list of strings.")
    return tuple(value)


def arguments(value: object) -> tuple[str, ...]:
    try:
        return items(value, shlex.split)
    except ValueError:
        raise ValueError("Give it a list of strings, or one string with balanced quotes.") from None


def one_of(choices: tuple[str, ...], value: object) -> str:
    if value not in choices:
        raise ValueError(f"Did you mean {nearest(str(value), choices)}? The choices are {', '.join(choices)}.")
    return str(value)


def whole_number(value: object) -> int:
    if not str(value).isdecimal() or int(str(value)) < 1:
        raise ValueError("Give it a whole number, 1 or more.")
    return int(str(value))


def number(value: object, is_allowed: Callable[[float], bool], cure: str) -> float:
    try:
        found = float(str(value))
    except ValueError:
        found = math.nan
    if not math.isfinite(found) or not is_allowed(found):
        raise ValueError(cure)
    return found


def seconds(value: object) -> float:
    return number(value, lambda found: found > 0, "Give it a number of seconds above 0.")
