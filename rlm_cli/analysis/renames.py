"""Pairs each symbol before a change with what it became, through renames and moves.

The surest evidence goes first: the same name in the same place, then the same name elsewhere, then an equal body under
another name, and last a similar body in the same place. So if `price` goes and `quote` appears in the same module with
most of its body, that is one rename, and not a removal and an addition.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

from rlm_cli.analysis.symbols import Outline, Symbol, SymbolKind

# How alike two bodies must be to count as one symbol, when the name is kept and when it is not.
_ALIKE_WHEN_MOVED = 0.5
_ALIKE_WHEN_RENAMED = 0.7
# Comparing everything with everything is quadratic; past this only exact matches are followed.
_MOST_COMPARISONS = 100_000


class SymbolStatus(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    REMOVED = "removed"
    RENAMED = "renamed"
    MOVED = "moved"


@dataclass(frozen=True)
class ChangedSymbol:
    """A symbol that differs. `name`, `path` and `line` are the new ones, or the old ones if it was removed."""

    name: str
    kind: SymbolKind
    status: SymbolStatus
    path: str
    line: int
    old_name: str | None
    old_path: str | None


class SymbolPairs:
    """Which symbol became which, among the files that a change touched."""

    def __init__(self, old: Mapping[str, Outline], new: Mapping[str, Outline], paths: Mapping[str, str]) -> None:
        """`paths` gives the new path of each old file that lives on."""
        self.forward: dict[Symbol, Symbol] = {}
        self.backward: dict[Symbol, Symbol] = {}
        self._old, self._new = old, new
        for old_path, new_path in paths.items():
            if old_path in old and new_path in new:
                self._pair(old[old_path].symbols[""], new[new_path].symbols[""])
        self._pair_unique(lambda symbol, content: (symbol.short_name, content))
        self._pair_alike(lambda a, b: a.short_name == b.short_name and not a.owner and not b.owner, _ALIKE_WHEN_MOVED)
        # Two variables often hold one value by chance, so a variable is only renamed in place.
        self._pair_unique(lambda _, content: content, lambda a, b: not a.is_variable or self._same_home(a, b))
        # In `sleep = time.sleep` the old name is no reference to itself, and stays.
        self._pair_unique(lambda symbol, _: symbol.content, lambda a, b: not a.is_class and self._same_home(a, b))
        self._pair_alike(lambda a, b: not a.is_variable and self._same_home(a, b), _ALIKE_WHEN_RENAMED)

    def changes(self) -> tuple[ChangedSymbol, ...]:
        found = [_changed(old, None, SymbolStatus.REMOVED) for old in _unpaired(self._old, self.forward, True)]
        found += [_changed(None, new, SymbolStatus.ADDED) for new in _unpaired(self._new, self.backward, True)]
        found += [_changed(old, new, status) for old, new in self.forward.items() if (status := self._status(old, new))]
        return tuple(sorted(found, key=lambda symbol: (symbol.path, symbol.line, symbol.name)))

    def _status(self, old: Symbol, new: Symbol) -> SymbolStatus | None:
        if old.short_name != new.short_name or (old.kind is SymbolKind.MODULE and old.path != new.path):
            return SymbolStatus.RENAMED
        # Members of a class that was renamed or moved go along with it.
        if not self._same_home(old, new) or (old.path != new.path and not old.owner):
            return SymbolStatus.MOVED
        return SymbolStatus.CHANGED if (old.kind, old.content) != (new.kind, new.content) else None

    def _pair(self, old: Symbol, new: Symbol) -> None:
        self.forward[old], self.backward[new] = new, old
        if old.kind in (SymbolKind.MODULE, SymbolKind.CLASS):
            new_members = {member.short_name: member for member in _members(self._new, new)}
            for member in _members(self._old, old):
                twin = new_members.get(member.short_name)
                if twin and member not in self.forward and twin not in self.backward:
                    self._pair(member, twin)

    def _same_home(self, old: Symbol, new: Symbol) -> bool:
        return self.forward.get(self._old[old.path].symbols[old.owner]) == self._new[new.path].symbols[new.owner]

    def _pair_unique(
        self,
        key: Callable[[Symbol, tuple[str, ...]], Hashable],
        allowed: Callable[[Symbol, Symbol], bool] = lambda old, new: True,
    ) -> None:
        groups: dict[Hashable, tuple[list[Symbol], list[Symbol]]] = defaultdict(lambda: ([], []))
        for side, (outlines, paired) in enumerate([(self._old, self.forward), (self._new, self.backward)]):
            for symbol in _unpaired(outlines, paired):
                groups[_family(symbol), key(symbol, _whole(outlines, symbol))][side].append(symbol)
        for olds, news in groups.values():
            for old in olds:
                # Among look-alikes, only one that stayed in place can be told apart.
                twins = [new for new in news if len(olds) == len(news) == 1 or self._same_home(old, new)]
                twins = [new for new in twins if new not in self.backward and allowed(old, new)]
                if len(twins) == 1 and old not in self.forward:
                    self._pair(old, twins[0])

    def _pair_alike(self, allowed: Callable[[Symbol, Symbol], bool], threshold: float) -> None:
        olds, news = _unpaired(self._old, self.forward), _unpaired(self._new, self.backward)
        if len(olds) * len(news) > _MOST_COMPARISONS:
            return
        old_grams = {symbol: _grams(_whole(self._old, symbol)) for symbol in olds}
        new_grams = {symbol: _grams(_whole(self._new, symbol)) for symbol in news}
        candidates = ((old, new) for old in olds for new in news if _family(old) == _family(new) and allowed(old, new))
        scored = [(_likeness(old_grams[old], new_grams[new]), old, new) for old, new in candidates]
        for score, old, new in sorted(scored, key=lambda entry: -entry[0]):
            if score >= threshold and old not in self.forward and new not in self.backward:
                self._pair(old, new)


def _changed(old: Symbol | None, new: Symbol | None, status: SymbolStatus) -> ChangedSymbol:
    shown = new or old
    assert shown
    return ChangedSymbol(shown.name, shown.kind, status, shown.path, shown.line, old and old.name, old and old.path)


def _unpaired(outlines: Mapping[str, Outline], paired: Mapping[Symbol, Symbol], modules: bool = False) -> list[Symbol]:
    symbols = (symbol for outline in outlines.values() for symbol in outline.symbols.values())
    return [symbol for symbol in symbols if symbol not in paired and (modules or symbol.qualname)]


def _members(outlines: Mapping[str, Outline], owner: Symbol) -> list[Symbol]:
    symbols = outlines[owner.path].symbols.values()
    return [symbol for symbol in symbols if symbol.qualname and symbol.owner == owner.qualname]


def _family(symbol: Symbol) -> SymbolKind:
    return SymbolKind.FUNCTION if symbol.is_function else symbol.kind


def _whole(outlines: Mapping[str, Outline], symbol: Symbol) -> tuple[str, ...]:
    """A symbol's content with its members', and with its references to itself made nameless."""
    content = list(symbol.content)
    if symbol.is_class:
        for member in _members(outlines, symbol):
            content += [member.short_name, *_whole(outlines, member)]
    return tuple("" if token == symbol.short_name else token for token in content)


def _grams(content: Iterable[str]) -> Counter[tuple[str, str]]:
    # Names and constants tell bodies apart; the bare structure of any two is much alike.
    telling = (token for token in content if not token.startswith(("<", "[", "]")) and token != "None")
    return Counter(pairwise(["", *telling, ""]))


def _likeness(a: Counter[tuple[str, str]], b: Counter[tuple[str, str]]) -> float:
    return 2 * (a & b).total() / (a.total() + b.total())


def respell(text: str, renamed: Mapping[str, str]) -> str:
    """Replaces each whole word that was renamed."""
    return re.sub(r"\w+", lambda word: renamed.get(word[0], word[0]), text) if renamed else text
