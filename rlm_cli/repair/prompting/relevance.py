"""Which code a request or a finding is about: what it names, their callers and tests, then keyword matches."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from rlm_cli.analysis.module_names import module_name
from rlm_cli.analysis.symbols import Symbol, SymbolKind
from rlm_cli.analysis.syntax import decode_source, source_lines
from rlm_cli.git.paths import is_test_code
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.repair.budget.allocation import Extent
from rlm_cli.repair.excerpts import Excerpt, VisibleCode
from rlm_cli.repair.llm.protocol import estimate_tokens
from rlm_cli.results import Finding

K = TypeVar("K")
_REACHES_CALLERS = re.compile(
    r"\b(callers?|call sites?|calls|every\w*|all|across|throughout"
    r"|signature|parameters?|arguments?|uses|usages?|inline)\b(?!\()",
    re.IGNORECASE,
)
_PLAIN_WORDS = frozenset(
    re.findall(
        r"\w+",
        "the and for with that this from into use using instead make function method class code each all its them has "
        "have not but are was should refactor replace keep behavior behaviour without only then than when where which",
    )
)
_MOST_NAMESAKES = 6
_MOST_USERS = 200
_MOST_RANKED = 12


@dataclass(frozen=True)
class Focus:
    # What the task names or points at.
    core: tuple[Excerpt, ...] = ()
    # What may have to change with it. If these do not all fit, the work is split.
    followers: tuple[Excerpt, ...] = ()
    # What helps, as room allows.
    background: tuple[Excerpt, ...] = ()


class CodeFinder:
    def __init__(self, shelf: VisibleCode, side: Snapshot) -> None:
        self._shelf, self._side = shelf, side

    def for_request(self, request: str) -> Focus:
        words = list(dict.fromkeys(re.findall(r"[\w./-]*\w", request)))
        exact = [word for word in words if _looks_like_code(word, request)]
        core = [piece for word in exact for piece in self.named(word)]
        plain = (word for word in words if word not in exact and word.lower() not in _PLAIN_WORDS and len(word) > 2)
        guessed = [piece for word in plain if len(found := self.named(word)) <= 2 for piece in found]
        core, is_named = core or guessed, bool(core)
        # A file that is named beside one of its functions only says where that is.
        core = [p for p in core if p.qualname or not any(o.qualname and o.path == p.path for o in core)]
        users = [*self._users(piece.qualname.rpartition(".")[2] for piece in core if piece.qualname)]
        # Where nothing of the project is named, a library's name or a phrase of code says where to look.
        literal = [] if is_named else [*self._users(word for word in exact if not self.named(word))]
        ranked = self._ranked(request)[: _MOST_RANKED // 3 if is_named else None]
        if _REACHES_CALLERS.search(request):
            followers = [piece for piece in (*users, *literal) if not is_test_code(piece.path)]
            return _focus(core or ([] if followers else ranked[:1]), followers, [*guessed, *users, *ranked])
        return _focus(core or literal[:3] or ranked[:1], [], [*guessed, *users, *literal, *ranked])

    def for_findings(self, findings: Iterable[Finding], changed: Iterable[Excerpt]) -> Focus:
        places = [place for f in findings for place in (f.origin, f.place) if place and self._holds(place.path)]
        pieces = [self._shelf.piece_at(self._side, place.path, place.line) for place in places]
        edited = [piece for piece in changed if self._holds(piece.path)]
        # A failing test is evidence. One that does not import or type-check may need an edit.
        tests = {
            self._shelf.piece_at(self._side, f.place.path, f.place.line)
            for f in findings
            if f.place and f.test and "::" in f.test and self._holds(f.place.path)
        }
        called = [piece for test in list(dict.fromkeys(pieces))[:5] for piece in self._used_by(test)]
        users = self._users(piece.qualname.rpartition(".")[2] for piece in edited[:20] if piece.qualname)
        core = [piece for piece in edited if not is_test_code(piece.path)]
        return _focus(core, [piece for piece in pieces if piece not in tests], [*pieces[:5], *called, *edited, *users])

    def named(self, name: str) -> list[Excerpt]:
        """A file, a module or a symbol, by its whole name or its last parts."""
        paths = [path for path in self._side.entries if f"/{path}".endswith(f"/{name.removeprefix('./')}")]
        paths += [path for path, module in self._modules.items() if f".{module}".endswith(f".{name}")]
        word = re.escape(name.rpartition(".")[2])
        # Most indented assignments are to locals, and parsing each file that has one is slow.
        depth = r"[ \t]*" if "." in name or name.isupper() else ""
        defining = re.compile(rf"^[ \t]*(?:(?:async )?def|class) {word}\b|^{depth}{word}\s*[:=]", re.MULTILINE)
        symbols = [
            symbol
            for path, text in self._texts.items()
            if name.rpartition(".")[2] in text and defining.search(text)
            for symbol in self._shelf.symbols(self._side, path).values()
            if symbol.qualname and f".{symbol.name}".endswith(f".{name}")
        ]
        pieces = [*map(_piece, symbols), *(Excerpt(path) for path in dict.fromkeys(paths) if self._holds(path))]
        return sorted(pieces, key=lambda piece: is_test_code(piece.path))[:_MOST_NAMESAKES]

    def extent(self, focus: Focus) -> Extent:
        own = [*focus.core, *focus.followers]
        users = list(self._users(piece.qualname.rpartition(".")[2] for piece in focus.core[:20] if piece.qualname))
        tests = sum(is_test_code(piece.path) for piece in users)
        paths = {piece.path for piece in own}
        return Extent(
            files=len(paths),
            modules=sum(path in self._modules and not is_test_code(path) for path in paths),
            call_sites=sum(piece not in focus.core for piece in users) - tests,
            tests=tests,
            tokens=1000 + estimate_tokens(self._shelf.text(self._side, [*own, *focus.background[:10]])),
        )

    def _holds(self, path: str) -> bool:
        return self._shelf.holds(self._side, path)

    @cached_property
    def _texts(self) -> dict[str, str]:
        paths = (path for path in self._side.python_files if not self._shelf.is_withheld(path))
        return {path: decode_source(source) for path, source in self._side.scan(paths)}

    @cached_property
    def _modules(self) -> dict[str, str]:
        return {path: module_name(path, self._side) for path in self._texts if self._texts[path].strip()}

    def _users(self, words: Iterable[str]) -> Iterator[Excerpt]:
        """By name alone: a stray namesake costs a few tokens, and a missed caller costs a round."""
        names = [word for word in dict.fromkeys(words) if not word.startswith("__")]
        pattern = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, names))})(?!\w)")
        found: dict[Excerpt, None] = {}
        for path in sorted(self._texts, key=is_test_code) if names else ():
            if len(found) < _MOST_USERS and pattern.search(self._texts[path]):
                for number, line in enumerate(source_lines(self._side.read(path) or b""), 1):
                    if pattern.search(line) and not re.match(r"\s*(from|import) ", line):
                        found[self._shelf.piece_at(self._side, path, number)] = None
        return iter(found)

    def _used_by(self, piece: Excerpt) -> list[Excerpt]:
        symbol = self._shelf.symbols(self._side, piece.path).get(piece.qualname)
        words = [
            word for word in dict.fromkeys(symbol.content if symbol else ()) if word.isidentifier() and len(word) > 2
        ]
        found = (pieces for word in words[:30] if len(pieces := self.named(word)) <= 2)
        return [other for pieces in found for other in pieces if other.qualname and not is_test_code(other.path)]

    def _ranked(self, request: str) -> list[Excerpt]:
        """BM25 over the files, then over the functions of the best ones."""
        terms = set(_terms(request)) - _PLAIN_WORDS
        files = _best(terms, {path: f"{posixpath.basename(path)} " * 3 + text for path, text in self._texts.items()})
        documents = {
            _piece(symbol): f"{symbol.qualname} " * 3 + " ".join(symbol.content)
            for path in files[:_MOST_RANKED]
            for symbol in self._shelf.symbols(self._side, path).values()
            if symbol.qualname and symbol.kind is not SymbolKind.CLASS
        }
        found = sorted(_best(terms, documents)[:_MOST_RANKED], key=lambda piece: is_test_code(piece.path))
        own = [Excerpt(path) for path in self._modules if not is_test_code(path)]
        return found or own[:_MOST_RANKED]


def _best(terms: set[str], documents: dict[K, str]) -> list[K]:
    counts = {key: Counter(term for term in _terms(text) if term in terms) for key, text in documents.items()}
    holding = Counter(term for found in counts.values() for term in found)
    usual = sum(map(len, documents.values())) / max(1, len(documents))

    def score(key: K) -> float:
        damping = 1.2 * (0.25 + 0.75 * len(documents[key]) / usual)
        rarity = {
            term: math.log(1 + (len(documents) - holding[term] + 0.5) / (holding[term] + 0.5)) for term in counts[key]
        }
        return sum(rarity[term] * times / (times + damping) for term, times in counts[key].items())

    return sorted((key for key in documents if counts[key]), key=score, reverse=True)


def _terms(text: str) -> Iterator[str]:
    return (word.lower().removesuffix("s") for word in re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}|\d{2,}", text))


def _looks_like_code(word: str, request: str) -> bool:
    return bool(re.search(r"[_/.]|[a-z][A-Z]|^[A-Z]{2}", word)) or f"`{word}" in request or f"{word}(" in request


def _piece(symbol: Symbol) -> Excerpt:
    return Excerpt(symbol.path, symbol.qualname)


def _focus(core: list[Excerpt], followers: list[Excerpt], background: list[Excerpt]) -> Focus:
    first = dict.fromkeys(core)
    second = dict.fromkeys(piece for piece in followers if piece not in first)
    third = dict.fromkeys(piece for piece in background if piece not in first and piece not in second)
    return Focus(tuple(first), tuple(second), tuple(third))
