"""Works out how a function's parameters changed, and whether its calls still mean the same."""

import ast
from dataclasses import dataclass
from typing import NamedTuple

from rlm_cli.analysis.scopes import defaults_of, parameters_of


@dataclass(frozen=True)
class Pairing:
    """Which parameter of the old function became which of the new."""

    # The new name of each parameter that lives on.
    kept: dict[str, str]
    dropped: tuple[str, ...]
    added: tuple[str, ...]
    # Those of the added ones that have no default.
    required: tuple[str, ...]
    # Whether each call of the old function, with renamed and dropped parameters followed, means the same to the new.
    keeps_calls: bool

    @property
    def renamed(self) -> dict[str, str]:
        return {old: new for old, new in self.kept.items() if old != new}

    @property
    def is_unseen_by_callers(self) -> bool:
        return self.keeps_calls and not self.dropped and not self.renamed


class _Kinds(NamedTuple):
    positional: list[str]
    star: list[str]
    keyword_only: list[str]
    double_star: list[str]


def pair_parameters(old: ast.arguments, new: ast.arguments) -> Pairing:
    """Parameters pair by name. One that has lost its name pairs with a new name in the same place."""
    old_kinds, new_kinds = _by_kind(old), _by_kind(new)
    before, after = ([parameter.arg for parameter in parameters_of(args)] for args in (old, new))
    kept = {name: name for name in before if name in after}
    for olds, news in zip(old_kinds, new_kinds, strict=True):
        kept |= {a: b for a, b in zip(olds, news, strict=False) if a not in after and b not in before}
    dropped = tuple(name for name in before if name not in kept)
    added = tuple(name for name in after if name not in kept.values())
    single = new_kinds.positional + new_kinds.keyword_only
    required = tuple(name for name in added if name in single and name not in defaults_of(new))
    positions = [kept[name] for name in old_kinds.positional if name in kept]
    by_keyword = {parameter.arg for parameter in (*new.args, *new.kwonlyargs)}
    keeps_calls = (
        not required
        and new_kinds.positional[: len(positions)] == positions
        and all(kept[p.arg] in by_keyword for p in (*old.args, *old.kwonlyargs) if p.arg in kept)
        and all(kept[name] in defaults_of(new) for name in defaults_of(old) if name in kept)
        and list(map(kept.get, old_kinds.star)) == new_kinds.star
        and list(map(kept.get, old_kinds.double_star)) == new_kinds.double_star
        # What went into *args or **kwargs would now go to the new parameter.
        and not (added and (old.vararg or old.kwarg))
    )
    return Pairing(kept, dropped, added, required, keeps_calls)


def _by_kind(args: ast.arguments) -> _Kinds:
    groups = ([*args.posonlyargs, *args.args], [args.vararg], args.kwonlyargs, [args.kwarg])
    return _Kinds(*([parameter.arg for parameter in group if parameter] for group in groups))
