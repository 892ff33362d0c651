"""How a function's parameters changed."""

import ast
from dataclasses import dataclass

from rlm_cli.analysis.scopes import defaults_of, parameters_of


@dataclass(frozen=True)
class Pairing:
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


def pair_parameters(old: ast.arguments, new: ast.arguments) -> Pairing:
    before, after = ([parameter.arg for parameter in parameters_of(args)] for args in (old, new))
    kept = {name: name for name in before if name in after}
    for olds, news in zip(_groups(old), _groups(new), strict=True):
        kept |= {a: b for a, b in zip(olds, news, strict=False) if a not in after and b not in before}
    dropped = tuple(name for name in before if name not in kept)
    added = tuple(name for name in after if name not in kept.values())
    required = tuple(
        name for name in added if name not in defaults_of(new) and name in _groups(new)[0] + _groups(new)[2]
    )
    positions = [kept[name] for name in _groups(old)[0] if name in kept]
    by_keyword = {parameter.arg for parameter in (*new.args, *new.kwonlyargs)}
    keeps_calls = (
        not required
        and _groups(new)[0][: len(positions)] == positions
        and all(kept[p.arg] in by_keyword for p in (*old.args, *old.kwonlyargs) if p.arg in kept)
        and all(kept[name] in defaults_of(new) for name in defaults_of(old) if name in kept)
        and all([kept.get(name) for name in _groups(old)[index]] == _groups(new)[index] for index in (1, 3))
        # What went into *args or **kwargs would now go to the new parameter.
        and not (added and (old.vararg or old.kwarg))
    )
    return Pairing(kept, dropped, added, required, keeps_calls)


def _groups(args: ast.arguments) -> list[list[str]]:
    groups = ([*args.posonlyargs, *args.args], [args.vararg], args.kwonlyargs, [args.kwarg])
    return [[parameter.arg for parameter in group if parameter] for group in groups]
