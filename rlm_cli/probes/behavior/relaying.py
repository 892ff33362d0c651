"""Lays a call out for a function whose signature was changed on request, so that each parameter gets what it got."""

from __future__ import annotations

from .messages import NewLayout
from .recipes import CallArgument, const


def laid_out_anew(arguments: list[CallArgument], layout: NewLayout, is_entry: bool) -> list[CallArgument]:
    positional = [argument for argument in arguments if not argument.keyword]
    # An entry's arguments know their parameters. A receiver that is passed by hand may not.
    leading = [argument for argument in positional if is_entry and argument.parameter in ("", layout.receiver)]
    own = positional[len(leading) :]
    names = [argument.parameter for argument in own] if is_entry else layout.old_positions
    given = {name: argument for name, argument in zip(names, own) if name in layout.old_positions}
    extra = own[len(given) :]
    named = [argument for argument in arguments if argument.keyword and argument.keyword not in layout.dropped]
    # The old version had no such parameter, so its value must not matter.
    given.update({name: CallArgument(const(None), "", name) for name in layout.required})
    placed = []
    # Arguments are compared by their place in the call, and as keywords they can keep it.
    for name in () if layout.takes_keywords and not extra else layout.new_positions:
        if name not in given:
            break
        placed.append(given.pop(name))
    named += [argument._replace(keyword=name) for name, argument in given.items() if name not in layout.dropped]
    return [*leading, *placed, *extra, *named]
