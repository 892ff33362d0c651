"""Keeps a model from rewording exceptions in a refactor. The behavior check compares only their types."""

import ast
import re
from collections.abc import Iterator

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.git.paths import is_test_code

# With one of these words, a request may mean the exceptions to change or to go.
_CONCERNS_EXCEPTIONS = re.compile(r"\b(message|wording|reword|exception|rais(e|ing)|dead|unreachable)", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%(\(\w+\))?[-+#\d.]*[a-z]")


def lost_words(request: str, patch: CodeChange) -> list[str]:
    """List the words of messages that edited functions raised, and that no string of the patched files has any more.

    It goes by words, since a shared helper rightly puts a message together from parts.
    """
    if _CONCERNS_EXCEPTIONS.search(request):
        return []
    raised: list[str] = []
    for old, new in patch.pairs.forward.items():
        if old.is_function and old.content != new.content and not is_test_code(old.path):
            tree = patch.tree(patch.base, old.path)
            raises = (node for node in (ast.walk(tree) if tree else ()) if isinstance(node, ast.Raise))
            own = (node for node in raises if any(first <= node.lineno <= last for first, last in old.spans))
            raised += (word for node in own for word in _words_in(node))
    trees = (patch.tree(patch.head, file.path) for file in patch.python_files if not is_test_code(file.path))
    kept = {word for tree in trees if tree for word in _words_in(tree)} | set(re.findall(r"\w+", request))
    return [word for word in dict.fromkeys(raised) if word not in kept]


def _words_in(code: ast.AST) -> Iterator[str]:
    docstrings = {node.value for node in ast.walk(code) if isinstance(node, ast.Expr)}
    for node in ast.walk(code):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            yield from re.findall(r"[^\W\d]\w+", _PLACEHOLDER.sub(" ", node.value))
