"""Lines of Python with their syntax, as a reply has them or as a file does."""

import ast
import copy
from collections.abc import Iterator
from pathlib import Path

from rlm_cli.analysis.symbols import assigned_names
from rlm_cli.analysis.syntax import FUNCTIONS, parse, tokens
from rlm_cli.repair.edits.matching import indented, width_of

DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
Scope = ast.Module | ast.ClassDef


class Code:
    """Lines of Python, which may be indented as a whole."""

    def __init__(self, lines: list[str], python: Path | None) -> None:
        is_indented = bool(next((width_of(line) for line in lines if line.strip()[:1] not in ("", "#")), 0))
        self.lines = ["if 1:", *lines] if is_indented else lines
        self.tree = parse("\n".join(self.lines).encode(errors="replace"), python)
        self.body: list[ast.stmt] = []
        if self.tree:
            self.body = [*vars(self.tree.body[0])["body"], *self.tree.body[1:]] if is_indented else self.tree.body

    @property
    def names(self) -> list[str]:
        return [name for node in self.body if (name := name_of(node))]

    def only(self, statements: list[ast.stmt]) -> "Code":
        part = copy.copy(self)
        part.body = statements
        return part

    def drop_examples(self) -> None:
        """Models like to show their code in use, with variables that a module may have too."""
        last = max((at for at, node in enumerate(self.body) if isinstance(node, DEFINITIONS)), default=-1)
        if any(isinstance(node, ast.Expr | ast.Assert) and not is_text(node) for node in self.body[last + 1 :]):
            kept = [
                node for node in self.body[last + 1 :] if isinstance(node, IMPORTS) or (name_of(node) or "").isupper()
            ]
            self.body = [*self.body[: last + 1], *kept]

    def text_of(self, node: ast.stmt, width: int, with_tabs: bool, end: int | None = None) -> list[str]:
        """A statement at another depth. Lines inside strings stay as they are, except in docstrings."""
        docstrings = {id(part.value) for part in ast.walk(node) if isinstance(part, ast.Expr)}
        strings = (part for part in ast.walk(node) if isinstance(part, ast.Constant | ast.JoinedStr))
        fixed = {n for part in strings if id(part) not in docstrings for n in range(part.lineno, part.end_lineno or 0)}
        first, last = span_of(node)
        shift = width - width_of(self.lines[first])
        return [
            line if number in fixed else indented(line, width_of(line) + shift, with_tabs)
            for number, line in enumerate(self.lines[first : end or last], first)
        ]


def name_of(node: ast.stmt) -> str | None:
    return node.name if isinstance(node, DEFINITIONS) else ",".join(assigned_names(node)) or None


def span_of(node: ast.stmt) -> tuple[int, int]:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) - 1, node.end_lineno or 0


def statements_of(scope: ast.AST) -> Iterator[ast.stmt]:
    """Those under `if` and `try` too."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.stmt):
            yield node
        if isinstance(node, ast.If | ast.Try | ast.ExceptHandler) and "__main__" not in ast.dump(
            getattr(node, "test", ast.Pass())
        ):
            yield from statements_of(node)


def opening_of(scope: Scope, with_variables: bool) -> list[ast.stmt]:
    """The docstring and the imports, and perhaps the variables after them."""
    kinds = (*IMPORTS, *((ast.Assign, ast.AnnAssign) if with_variables else ()))
    found = scope.body[:1] if ast.get_docstring(scope) is not None else []
    for node in scope.body[len(found) :]:
        if not isinstance(node, kinds):
            break
        found.append(node)
    return found


def words_of(node: object) -> tuple[str, ...]:
    return tuple(tokens(node))


def is_text(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
