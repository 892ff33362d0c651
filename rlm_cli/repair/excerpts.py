"""This module decides which code a model may see, and renders excerpts of it within a number of tokens."""

import ast
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.symbols import Symbol, SymbolKind
from rlm_cli.analysis.syntax import source_lines
from rlm_cli.git.ignore_rules import formerly_ignored, ignored
from rlm_cli.git.paths import is_python
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.memo import Memo
from rlm_cli.repair.llm.protocol import estimate_tokens

# A file up to this size is shown whole, since that reads better than excerpts.
_SMALL_FILE_TOKENS = 600
_SECRETS = re.compile(
    r"\.env(\.(?!example|sample|template).*)?|.*\.(env|pem|key|p12|pfx)|id_(rsa|ed25519|ecdsa)|\.(netrc|pypirc|npmrc)"
)
_AROUND_A_LINE = 12


class Excerpt(NamedTuple):
    """A definition, the lines around `line`, or with neither the whole file. A name survives edits."""

    path: str
    qualname: str = ""
    line: int = 0


class VisibleCode:
    """A model's view of the repository. Each method takes the `side` whose files it shows."""

    def __init__(self, change: CodeChange) -> None:
        self.change = change
        self._memo = Memo()

    def is_withheld(self, path: str) -> bool:
        """Whether a file is kept from models, because git ignores or did ignore it, or its name suggests a secret."""
        base, head = self.change.base, self.change.head
        if _SECRETS.fullmatch(posixpath.basename(path)):
            return True
        if path not in head.entries:
            return self._memo.once(("new file", path), lambda: bool(ignored(head.repository, [path])))
        hidden = self._memo.once("all", lambda: ignored(head.repository, head.entries) | formerly_ignored(base, head))
        return path in hidden

    def can_show(self, side: Snapshot, path: str) -> bool:
        entry = side.entries.get(path)
        return bool(entry and entry.is_file) and not self.is_withheld(path) and b"\0" not in (side.read(path) or b"")

    def symbols(self, side: Snapshot, path: str) -> dict[str, Symbol]:
        return self.change.outline(side, path).symbols if is_python(path) else {}

    def excerpt_at(self, side: Snapshot, path: str, line: int) -> Excerpt:
        symbol = self.change.outline(side, path).at(line) if is_python(path) else None
        is_named = symbol and symbol.qualname and symbol.kind is not SymbolKind.CLASS
        return Excerpt(path, symbol.qualname) if symbol and is_named else Excerpt(path, line=line)

    def parts(self, side: Snapshot, excerpt: Excerpt) -> list[Excerpt]:
        """Split a file or class into its functions and variables, so that as many as fit can be shown."""
        symbols, prefix = self.symbols(side, excerpt.path).values(), f"{excerpt.qualname}.".lstrip(".")
        inside = [symbol for symbol in symbols if symbol.qualname and f"{symbol.owner}.".startswith(prefix)]
        leaves = [Excerpt(excerpt.path, symbol.qualname) for symbol in inside if symbol.kind is not SymbolKind.CLASS]
        return leaves if leaves and not excerpt.line else [excerpt]

    def line_ranges(self, side: Snapshot, excerpt: Excerpt) -> list[Excerpt]:
        """Split an excerpt that has no parts into ranges of lines."""
        symbol = self.symbols(side, excerpt.path).get(excerpt.qualname) if excerpt.qualname else None
        spans = symbol.spans if symbol else [(1, len(source_lines(side.read(excerpt.path) or b"")))]
        starts = (start for first, last in spans for start in range(first, last + 1, 2 * _AROUND_A_LINE + 1))
        return [excerpt] if excerpt.line else [Excerpt(excerpt.path, line=start + _AROUND_A_LINE) for start in starts]

    def fitting(
        self, side: Snapshot, excerpts: Iterable[Excerpt], room: int, start: Sequence[Excerpt] = ()
    ) -> list[Excerpt]:
        """Return `start`, followed by as many of the excerpts, in order, as fit in `room` tokens."""
        chosen: dict[str, list[Excerpt]] = defaultdict(list)
        for excerpt in start:
            chosen[excerpt.path].append(excerpt)
        sizes = {path: estimate_tokens(self._render_file(side, path, own)) for path, own in chosen.items()}
        taken = list(start)
        for excerpt in excerpts:
            if excerpt not in chosen[excerpt.path] and self.can_show(side, excerpt.path):
                size = estimate_tokens(self._render_file(side, excerpt.path, [*chosen[excerpt.path], excerpt]))
                if sum(sizes.values()) - sizes.get(excerpt.path, 0) + size <= room:
                    chosen[excerpt.path].append(excerpt)
                    taken.append(excerpt)
                    sizes[excerpt.path] = size
        return taken

    def render(self, side: Snapshot, excerpts: Iterable[Excerpt]) -> str:
        by_path = defaultdict(list)
        for excerpt in excerpts:
            by_path[excerpt.path].append(excerpt)
        shown = (self._render_file(side, path, own) for path, own in by_path.items() if self.can_show(side, path))
        return "\n\n".join(filter(None, shown))

    def _render_file(self, side: Snapshot, path: str, excerpts: list[Excerpt]) -> str:
        lines = source_lines(side.read(path) or b"")
        size = self._memo.once(side.entries.get(path), lambda: estimate_tokens("\n".join(lines)))
        language = "python" if is_python(path) else ""
        if size <= _SMALL_FILE_TOKENS or Excerpt(path) in excerpts:
            return f"{path}\n{fenced(lines, language)}" if size else ""
        # `fitting` renders a file again for each excerpt that it adds, so the spans are kept.
        spans = chain(*(self._memo.once((side.tree, each), partial(self._spans, side, each)) for each in excerpts))
        wanted = {number for first, last in spans for number in range(max(first, 1), min(last, len(lines)) + 1)}
        ends: dict[int, int] = {}  # From the first line of each range to its last. Blank lines do not part ranges.
        first = 0
        for number in sorted(wanted):
            if not first or any(map(str.strip, lines[ends[first] : number - 1])):
                first = number
            ends[first] = number
        return "\n\n".join(f"{path} (lines {a}-{b})\n{fenced(lines[a - 1 : b], language)}" for a, b in ends.items())

    def _spans(self, side: Snapshot, excerpt: Excerpt) -> list[tuple[int, int]]:
        """Return the lines that show an excerpt. A definition comes with its classes' headers and the imports."""
        if excerpt.line:
            return [(excerpt.line - _AROUND_A_LINE, excerpt.line + _AROUND_A_LINE)]
        symbols = self.symbols(side, excerpt.path)
        symbol, tree = symbols.get(excerpt.qualname), self.change.tree(side, excerpt.path)
        if not symbol or not tree:
            return []
        lines = source_lines(side.read(excerpt.path) or b"")
        owners = [owner for name, owner in symbols.items() if name and excerpt.qualname.startswith(f"{name}.")]
        headers = [next((n for n in range(o.line, symbol.line) if "class " in lines[n - 1]), o.line) for o in owners]
        imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
        return [*symbol.spans, *((n, n) for n in headers), *((node.lineno, node.end_lineno or 0) for node in imports)]


def fenced(lines: Sequence[str], language: str = "") -> str:
    """Put lines in a Markdown fence that nothing inside them can close."""
    text = "\n".join(lines).strip("\n")
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"
