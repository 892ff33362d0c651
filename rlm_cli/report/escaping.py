"""This module keeps a project's text from acting as commands on a terminal or in the log of a CI job."""

import re

from rlm_cli.keys import redacted

# Control characters, those that reorder text, line separators, undecodable bytes of file names, and what XML forbids.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# GitHub obeys `::name::` at the start of a line and `##[name]` anywhere. Azure and TeamCity have the second form too.
_COMMAND = re.compile(r"(?:^[^\S\n]*:(?=:.*::)|##(?:vso|teamcity)?\[)", re.MULTILINE)


def plain(text: str) -> str:
    """Make text one harmless line. Keys are hidden first, since a cut or escaped key would not be found."""
    return _UNSAFE.sub(lambda found: " " if found[0] == "\t" else ascii(found[0])[1:-1], redacted(text))


def plain_lines(text: str) -> str:
    return "\n".join(map(plain, text.replace("\r\n", "\n").split("\n")))


def without_commands(output: str, escape: str = r"\x{:02x}") -> str:
    """Defuse CI commands in output that is already wrapped. `escape` spells a character by its number."""
    return _COMMAND.sub(lambda found: found[0][:-1] + escape.format(ord(found[0][-1])), output)


def for_log(output: str) -> str:
    """Make finished output safe to print, with no key and no CI command in it."""
    return without_commands(redacted(output))


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."
