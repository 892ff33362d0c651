"""Accounts for Python scripts whose names do not end in `.py`. They cannot be imported, so they cannot be run."""

import ast
import posixpath
import re

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.syntax import is_text, tokens
from rlm_cli.git.changed_files import ChangedFile
from rlm_cli.git.snapshot import Snapshot

_SHEBANG = re.compile(rb"#![^\n]*\b(python[\d.]*|pypy[\d.]*|uv run)\b")


def is_script(change: CodeChange, file: ChangedFile) -> bool:
    """Whether a file is such a script, and is there both before and after the change."""
    if not file.old_path or not file.new_path or posixpath.splitext(file.path)[1] not in ("", ".pyw", ".cgi", ".wsgi"):
        return False
    return "." in posixpath.basename(file.path)[1:] or bool(_SHEBANG.match(change.head.read(file.path) or b""))


def only_follows_renames(change: CodeChange, file: ChangedFile) -> bool:
    old, new = _words(change, change.base, file.old_path or ""), _words(change, change.head, file.path)
    return old is not None and [change.renamed_words.get(word, word) for word in old] == new


def _words(change: CodeChange, side: Snapshot, path: str) -> list[str] | None:
    """A script's tokens. An import from a module that gained or lost a moved symbol counts by its names alone."""
    if (tree := change.tree(side, path)) is None:
        return None
    moved = {each.module for pair in change.pairs.forward.items() if pair[0].module != pair[1].module for each in pair}
    words = []
    for node in (node for node in tree.body if not is_text(node)):
        words += tokens(node.names if isinstance(node, ast.ImportFrom) and node.module in moved else node)
    return words
