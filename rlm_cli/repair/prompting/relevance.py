"""This module chooses the code to show a model: what the task names, its callers and tests, then keyword matches."""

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
from rlm_cli.analysis.syntax import source_lines
from rlm_cli.git.paths import is_test_code
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.repair.budget.allocation import Extent
from rlm_cli.repair.excerpts import Excerpt, VisibleCode
from rlm_cli.repair.llm.protocol import estimate_tokens
from rlm_cli.results import Finding, Place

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
    """The code to show a model, in three ranks."""

    # The core is what the task names or points at.
    core: tuple[Excerpt, ...] = ()
    # Followers may have to change with the core. If they do not all fit, the work is split.
    followers: tuple[Excerpt, ...] = ()
    # The background is shown as far as there is room.
    background: tuple[Excerpt, ...] = ()


class CodeFinder:
    """Finds the code that a task concerns in one snapshot, leaving out withheld files."""

    def __init__(self, visible: VisibleCode, side: Snapshot) -> None:
        self._visible, self._side, self._index = visible, side, visible.change.index(side)

    def for_request(self, request: str) -> Focus:
        words = list(dict.fromkeys(re.findall(r"[\w./-]*\w", request)))
        exact = [word for word in words if _looks_like_code(word, request)]
        core = [excerpt for word in exact for excerpt in self.named(word)]
        plain = (word for word in words if word not in exact and word.lower() not in _PLAIN_WORDS and len(word) > 2)
        guessed = [excerpt for word in plain if len(found := self.named(word)) <= 2 for excerpt in found]
        core, is_named = core or guessed, bool(core)
        # A file that is named beside one of its functions only says where that is.
        core = [p for p in core if p.qualname or not any(o.qualname and o.path == p.path for o in core)]
        users = self._users(_short_names(core))
        # Where nothing of the project is named, a library's name or a phrase of code says where to look.
        literal = [] if is_named else self._users(word for word in exact if not self.named(word))
        ranked = self._keyword_matches(request)[: _MOST_RANKED // 3 if is_named else None]
        if _REACHES_CALLERS.search(request):
            followers = [excerpt for excerpt in (*users, *literal) if not is_test_code(excerpt.path)]
            return _focus(core or ([] if followers else ranked[:1]), followers, [*guessed, *users, *ranked])
        return _focus(core or literal[:3] or ranked[:1], [], [*guessed, *users, *literal, *ranked])

    def for_findings(self, findings: Iterable[Finding], changed: Iterable[Excerpt]) -> Focus:
        excerpts = self._at(place for finding in findings for place in (finding.origin, finding.place))
        edited = [excerpt for excerpt in changed if self._can_show(excerpt.path)]
        # A failing test is evidence. One that does not import or type-check may need an edit.
        tests = set(self._at(f.place for f in findings if f.test and "::" in f.test))
        called = [excerpt for test in list(dict.fromkeys(excerpts))[:5] for excerpt in self._used_by(test)]
        users = self._users(_short_names(edited[:20]))
        core = [excerpt for excerpt in edited if not is_test_code(excerpt.path)]
        followers = [excerpt for excerpt in excerpts if excerpt not in tests]
        return _focus(core, followers, [*excerpts[:5], *called, *edited, *users])

    def named(self, name: str) -> list[Excerpt]:
        """Find the files, modules and symbols whose name is this one, or ends in it."""
        paths = [path for path in self._side.entries if f"/{path}".endswith(f"/{name.removeprefix('./')}")]
        as_module = f".{name.replace('/', '.')}"
        paths += [path for path, module in self._modules.items() if f".{module}".endswith(as_module)]
        short_name = name.rpartition(".")[2]
        word = re.escape(short_name)
        # Most indented assignments are to locals, and parsing each file that has one is slow.
        depth = r"[ \t]*" if "." in name or name.isupper() else ""
        defining = re.compile(rf"^[ \t]*(?:(?:async )?def|class) {word}\b|^{depth}{word}\s*[:=]", re.MULTILINE)
        homes = [path for path in self._holding(short_name) if defining.search(self._texts[path])]
        symbols = [symbol for symbol in self._symbols_in(homes) if f".{symbol.name}".endswith(f".{name}")]
        excerpts = [Excerpt(symbol.path, symbol.qualname) for symbol in symbols]
        excerpts += [Excerpt(path) for path in dict.fromkeys(paths) if self._can_show(path)]
        return sorted(excerpts, key=lambda excerpt: is_test_code(excerpt.path))[:_MOST_NAMESAKES]

    def extent(self, focus: Focus) -> Extent:
        own = [*focus.core, *focus.followers]
        users = self._users(_short_names(focus.core[:20]))
        tests = sum(is_test_code(excerpt.path) for excerpt in users)
        paths = {excerpt.path for excerpt in own}
        return Extent(
            files=len(paths),
            modules=sum(path in self._modules and not is_test_code(path) for path in paths),
            call_sites=sum(excerpt not in focus.core for excerpt in users) - tests,
            tests=tests,
            tokens=1000 + estimate_tokens(self._visible.render(self._side, [*own, *focus.background[:10]])),
        )

    def _can_show(self, path: str) -> bool:
        return self._visible.can_show(self._side, path)

    def _at(self, places: Iterable[Place | None]) -> list[Excerpt]:
        shown = (place for place in places if place and self._can_show(place.path))
        return [self._visible.excerpt_at(self._side, place.path, place.line) for place in shown]

    def _holding(self, *words: str) -> list[str]:
        return [path for path in self._index.holding(*words) if path in self._texts]

    def _symbols_in(self, paths: Iterable[str]) -> list[Symbol]:
        return [symbol for path in paths for symbol in self._index.outline(path).symbols.values() if symbol.qualname]

    @cached_property
    def _texts(self) -> dict[str, str]:
        texts = self._index.texts
        return {path: texts[path].decode(errors="replace") for path in texts if not self._visible.is_withheld(path)}

    @cached_property
    def _modules(self) -> dict[str, str]:
        return {path: module_name(path, self._side) for path in self._texts if self._texts[path].strip()}

    def _users(self, words: Iterable[str]) -> list[Excerpt]:
        """Find the code that spells any of these names. A namesake costs a few tokens, but a missed caller a round."""
        names = [word for word in dict.fromkeys(words) if not word.startswith("__")]
        pattern = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, names))})(?!\w)")
        found: dict[Excerpt, None] = {}
        for path in sorted(self._holding(*names), key=is_test_code):
            if len(found) >= _MOST_USERS:
                break
            for number, line in enumerate(source_lines(self._side.read(path) or b""), 1):
                if pattern.search(line) and not re.match(r"\s*(from|import) ", line):
                    found[self._visible.excerpt_at(self._side, path, number)] = None
        return list(found)

    def _used_by(self, excerpt: Excerpt) -> list[Excerpt]:
        symbol = self._visible.symbols(self._side, excerpt.path).get(excerpt.qualname)
        tokens = dict.fromkeys(symbol.content if symbol else ())
        words = [token for token in tokens if token.isidentifier() and len(token) > 2]
        found = (excerpts for word in words[:30] if len(excerpts := self.named(word)) <= 2)
        return [other for excerpts in found for other in excerpts if other.qualname and not is_test_code(other.path)]

    def _keyword_matches(self, request: str) -> list[Excerpt]:
        """Rank the files by the request's words, and then the functions of the best files."""
        terms = set(_terms(request)) - _PLAIN_WORDS
        files = {path: f"{posixpath.basename(path)} " * 3 + text for path, text in self._texts.items()}
        documents = {
            Excerpt(symbol.path, symbol.qualname): f"{symbol.qualname} " * 3 + " ".join(symbol.content)
            for symbol in self._symbols_in(_rank_by_bm25(terms, files)[:_MOST_RANKED])
            if symbol.kind is not SymbolKind.CLASS
        }
        found = sorted(_rank_by_bm25(terms, documents)[:_MOST_RANKED], key=lambda excerpt: is_test_code(excerpt.path))
        own = [Excerpt(path) for path in self._modules if not is_test_code(path)]
        return found or own[:_MOST_RANKED]


def _rank_by_bm25(terms: set[str], documents: dict[K, str]) -> list[K]:
    counts = {key: Counter(term for term in _terms(text) if term in terms) for key, text in documents.items()}
    holding = Counter(term for found in counts.values() for term in found)
    rarity = {term: math.log(1 + (len(documents) - held + 0.5) / (held + 0.5)) for term, held in holding.items()}
    usual = sum(map(len, documents.values())) / max(1, len(documents))

    def score(key: K) -> float:
        damping = 1.2 * (0.25 + 0.75 * len(documents[key]) / usual)
        return sum(rarity[term] * times / (times + damping) for term, times in counts[key].items())

    return sorted((key for key in documents if counts[key]), key=score, reverse=True)


def _terms(text: str) -> Iterator[str]:
    return (word.lower().removesuffix("s") for word in re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}|\d{2,}", text))


def _looks_like_code(word: str, request: str) -> bool:
    return bool(re.search(r"[_/.]|[a-z][A-Z]|^[A-Z]{2}", word)) or f"`{word}" in request or f"{word}(" in request


def _short_names(excerpts: Iterable[Excerpt]) -> list[str]:
    return [excerpt.qualname.rpartition(".")[2] for excerpt in excerpts if excerpt.qualname]


def _focus(core: list[Excerpt], followers: list[Excerpt], background: list[Excerpt]) -> Focus:
    first = dict.fromkeys(core)
    second = dict.fromkeys(excerpt for excerpt in followers if excerpt not in first)
    third = dict.fromkeys(excerpt for excerpt in background if excerpt not in first and excerpt not in second)
    return Focus(tuple(first), tuple(second), tuple(third))
