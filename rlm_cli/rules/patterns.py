"""This module holds the built-in checks that match a field's text. Each returns where its rule is not met."""

import re
from collections.abc import Mapping
from typing import Any

from rlm_cli.rule_model import Violation
from rlm_cli.rules.fields import Fields, Passage

Options = Mapping[str, Any]
UNITS = {"characters": len, "words": lambda text: len(text.split()), "lines": lambda text: text.count("\n") + 1}
_UNPROFESSIONAL = re.compile(
    r"\b(wtf|lol|lmao|rofl|omg|ffs|stfu|yolo|damn(ed|it)?|crap(py)?|shit\w*|bullshit|fuck\w*|sucks|stupid\w*|idiot\w*"
    r"|moron\w*|gonna|wanna|gotta|dunno|kinda|sorta|dude|bruh|ugh)\b|[!?]{3,}|(?<=\w)!!",
    re.IGNORECASE,
)


def length_between(fields: Fields, options: Options) -> list[Violation]:
    """Measure each message, comment or docstring, or else the added lines or the diff as a whole."""
    passages, unit = fields.passages(options["field"]), options.get("unit", "characters")
    sizes = [(UNITS[unit](passage.text), passage) for passage in passages]
    if options["field"] in ("added", "diff"):
        sizes = [(sum(size for size, _ in sizes), Passage(""))]
    least, most, found = options.get("min", 0), options.get("max"), []
    for size, passage in sizes:
        if size < least:
            found.append(passage.violation(f"{size:,} {unit}, fewer than {least:,}"))
        elif most is not None and size > most:
            found.append(passage.violation(f"{size:,} {unit}, more than {most:,}"))
    return found


def matches_format(fields: Fields, options: Options) -> list[Violation]:
    passages = (passage for passage in fields.passages(options["field"]) if passage.text.strip())
    unmatched = (passage for passage in passages if not re.search(options["pattern"], passage.text))
    return [passage.violation(f"{_quoted(passage.text)} does not match") for passage in unmatched]


def includes_keywords(fields: Fields, options: Options) -> list[Violation]:
    text = "\n".join(passage.text for passage in fields.passages(options["field"])).casefold()
    missing = [keyword for keyword in options["keywords"] if keyword.casefold() not in text]
    return [Violation(f"no mention of {', '.join(missing)}")] if missing and fields.files else []


def professional_tone(fields: Fields, options: Options) -> list[Violation]:
    return _found(_UNPROFESSIONAL, fields, options["field"])


def forbids_pattern(fields: Fields, options: Options) -> list[Violation]:
    return _found(re.compile(options["pattern"], re.MULTILINE), fields, options["field"])


def _found(pattern: re.Pattern[str], fields: Fields, field: str) -> list[Violation]:
    passages, found = fields.passages(field), {}
    for passage in _joined(passages) if field == "added" else passages:
        for match in pattern.finditer(passage.text):
            line = passage.line + (0 if field == "diff" else passage.text.count("\n", 0, match.start()))
            found.setdefault((passage, line), Violation(f"found {_quoted(match[0])}", passage.path, line))
    return list(found.values())


def _joined(lines: list[Passage]) -> list[Passage]:
    """Join neighbouring lines into one text, so that a pattern can span them."""
    texts: dict[tuple[str | None, int], list[Passage]] = {}
    for index, line in enumerate(lines):  # Along consecutive lines, number minus index stays the same.
        texts.setdefault((line.path, line.line - index), []).append(line)
    return [run[0]._replace(text="\n".join(line.text for line in run)) for run in texts.values()]


def _quoted(text: str) -> str:
    first = text.strip().partition("\n")[0]
    return repr(first if len(first) <= 60 else f"{first[:57]}...")
