"""Searches every file of a tree, whatever its type, without loading those that do not match."""

import re

from rlm_cli.git.repository import split_names
from rlm_cli.git.snapshot import Snapshot

_SHEBANG = re.compile(rb"#![^\n]*\b(python|pypy|uv run)")
# Settings in the user's git config could otherwise change the output.
_PLAINLY = ("--no-color", "--no-recurse-submodules", "--full-name", "--text", "-l", "-z", "-F", "-f", "-")
# Like git, rlm takes a file for binary if it has a NUL byte this near its start.
_SNIFFED_BYTES = 8000


def text_files_holding(side: Snapshot, word: str) -> list[str]:
    found = side.scan(_files_holding(side, word, "-w"))
    return [path for path, content in found if b"\0" not in content[:_SNIFFED_BYTES]]


def python_scripts(side: Snapshot) -> list[str]:
    """The files that are Python by their first line, though their names do not end in `.py`."""
    found = side.scan(_files_holding(side, "#!", paths=(":!*.py", ":!*.pyi")))
    return [path for path, content in found if _SHEBANG.match(content)]


def _files_holding(side: Snapshot, text: str, *options: str, paths: tuple[str, ...] = ()) -> list[str]:
    found = side.repository.search("grep", *_PLAINLY, *options, side.tree, "--", *paths, stdin=f"{text}\n".encode())
    return [name.partition(":")[2] for name in split_names(found)]
