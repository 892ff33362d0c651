"""The code that a model may be shown, in pieces, and those pieces as text."""

import ast
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.symbols import Symbol, SymbolKind
from rlm_cli.analysis.syntax import source_lines
from rlm_cli.git.ignore_rules import ignored, newly_unignored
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
    """By name, so that it means the same after an edit. With neither a name nor a line, the whole file."""

    path: str
    qualname: str = ""
    line: int = 0


class VisibleCode:
    def __init__(self, change: CodeChange) -> None:
        self.change = change
        self._memo = Memo()

    def is_withheld(self, path: str) -> bool:
        """Files that git ignores or did ignore, even if added by force, and those whose names suggest secrets."""
        head = self.change.head
        is_ignored = (
            path
            in self._memo.once("ignored", lambda: ignored(head.repository, head.entries) | newly_unignored(self.change))
            if path in head.entries
            else self._memo.once(path, lambda: bool(ignored(head.repository, [path])))
        )
        return is_ignored or bool(_SECRETS.fullmatch(posixpath.basename(path)))

    def holds(self, side: Snapshot, path: str) -> bool:
        entry = side.entries.get(path)
        return bool(entry and entry.is_file) and not self.is_withheld(path) and b"\0" not in (side.read(path) or b"")

    def symbols(self, side: Snapshot, path: str) -> dict[str, Symbol]:
        return self.change.outline(side, path).symbols if is_python(path) else {}

    def piece_at(self, side: Snapshot, path: str, line: int) -> Excerpt:
        symbol = self.change.outline(side, path).at(line) if is_python(path) else None
        is_named = symbol and symbol.qualname and symbol.kind is not SymbolKind.CLASS
        return Excerpt(path, symbol.qualname) if symbol and is_named else Excerpt(path, line=line)

    def parts(self, side: Snapshot, piece: Excerpt) -> list[Excerpt]:
        """A large file or class as its functions, so that as many as fit can be shown."""
        symbols = self.symbols(side, piece.path)
        inside = [
            s for s in symbols.values() if s.qualname and f"{s.owner}.".startswith(f"{piece.qualname}.".lstrip("."))
        ]
        leaves = [Excerpt(piece.path, symbol.qualname) for symbol in inside if symbol.kind is not SymbolKind.CLASS]
        return leaves if leaves and not piece.line else [piece]

    def stretches(self, side: Snapshot, piece: Excerpt) -> list[Excerpt]:
        """Something that has no parts, as runs of lines."""
        symbol = self.symbols(side, piece.path).get(piece.qualname) if piece.qualname else None
        spans = symbol.spans if symbol else [(1, len(source_lines(side.read(piece.path) or b"")))]
        starts = (start for first, last in spans for start in range(first, last + 1, 2 * _AROUND_A_LINE + 1))
        return [piece] if piece.line else [Excerpt(piece.path, line=start + _AROUND_A_LINE) for start in starts]

    def fitting(
        self, side: Snapshot, pieces: Iterable[Excerpt], room: int, start: Sequence[Excerpt] = ()
    ) -> list[Excerpt]:
        """`start`, and as many of the pieces as there is room for, first ones first."""
        chosen: dict[str, list[Excerpt]] = defaultdict(list)
        for piece in start:
            chosen[piece.path].append(piece)
        sizes = {path: estimate_tokens(self._file(side, path, own)) for path, own in chosen.items()}
        taken = list(start)
        for piece in pieces:
            if piece not in chosen[piece.path] and self.holds(side, piece.path):
                size = estimate_tokens(self._file(side, piece.path, [*chosen[piece.path], piece]))
                if sum(sizes.values()) - sizes.get(piece.path, 0) + size <= room:
                    chosen[piece.path].append(piece)
                    taken.append(piece)
                    sizes[piece.path] = size
        return taken

    def text(self, side: Snapshot, pieces: Iterable[Excerpt]) -> str:
        by_path = defaultdict(list)
        for piece in pieces:
            by_path[piece.path].append(piece)
        shown = (self._file(side, path, own) for path, own in by_path.items() if self.holds(side, path))
        return "\n\n".join(filter(None, shown))

    def _file(self, side: Snapshot, path: str, pieces: list[Excerpt]) -> str:
        lines = source_lines(side.read(path) or b"")
        size = self._memo.once(side.entries.get(path), lambda: estimate_tokens("\n".join(lines)))
        language = "python" if is_python(path) else ""
        if size <= _SMALL_FILE_TOKENS or Excerpt(path) in pieces:
            return f"{path}\n{fenced(lines, language)}" if size else ""
        wanted = {
            number for piece in pieces for first, last in self._spans(side, piece) for number in range(first, last + 1)
        }
        runs: list[list[int]] = []
        for number in sorted(number for number in wanted if 0 < number <= len(lines)):
            if runs and not any(map(str.strip, lines[runs[-1][1] : number - 1])):
                runs[-1][1] = number
            else:
                runs.append([number, number])
        return "\n\n".join(f"{path} (lines {a}-{b})\n{fenced(lines[a - 1 : b], language)}" for a, b in runs)

    def _spans(self, side: Snapshot, piece: Excerpt) -> list[tuple[int, int]]:
        if piece.line:
            return [(piece.line - _AROUND_A_LINE, piece.line + _AROUND_A_LINE)]
        symbols = self.symbols(side, piece.path)
        symbol, tree = symbols.get(piece.qualname), self.change.tree(side, piece.path)
        if not symbol or not tree:
            return []
        lines = source_lines(side.read(piece.path) or b"")
        owners = [
            other for other in symbols.values() if other.qualname and piece.qualname.startswith(f"{other.qualname}.")
        ]
        headers = [next((n for n in range(o.line, symbol.line) if "class " in lines[n - 1]), o.line) for o in owners]
        imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
        return [*symbol.spans, *((n, n) for n in headers), *((node.lineno, node.end_lineno or 0) for node in imports)]


def fenced(lines: Sequence[str], language: str = "") -> str:
    text = "\n".join(lines).strip("\n")
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"
