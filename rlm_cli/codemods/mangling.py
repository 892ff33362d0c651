"""Keeps a rename from changing what private names mean. Inside `class Row`, Python reads `__x` as `_Row__x`."""

import ast
import re

from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.leftovers import list_leftovers
from rlm_cli.codemods.names import class_around
from rlm_cli.codemods.parsed_file import ScopedNode, last_name, whole_word

_CURE = "Choose a name that does not start with two underscores, or make this edit by hand."
_SPELLED_OUT = re.compile(r"_([^\W_]\w*?)(__\w+)")


def is_mangled(name: str) -> bool:
    return name.startswith("__") and not name.endswith("__")


def check_mangling(draft: Draft, owner: ScopedNode | None, old: str, new: str) -> None:
    """Refuse unless Python mangles the name alike wherever it was edited. `owner` is the class that defines it."""
    prefix = _prefix(owner)
    if private := next(filter(is_mangled, (new, old)), None):
        for spot in _edited(draft, old):
            if _prefix_at(spot) != prefix:
                cause = f"Python would mangle {private} differently here than where it is defined"
                draft.refuse_or_leave(spot, cause, _CURE)
    for spelled_out in filter(None, map(_SPELLED_OUT.fullmatch, (old, new))):
        for spot in draft.names.spelled(spelled_out[2], ast.AST):
            if _prefix_at(spot) == f"_{spelled_out[1]}":
                draft.refuse_or_leave(spot, f"Python mangles {spelled_out[2]} to {spelled_out[0]} here", _CURE)
    if owner and is_mangled(new):
        for spot in draft.names.spelled(prefix + new, ast.AST):
            draft.refuse(spot, f"Python would mangle {new} to {prefix}{new}, which is taken", _CURE)


def follow_private_member(draft: Draft, owner: ScopedNode, old: str, new: str) -> None:
    """Rename the uses that spell out the mangled name, as tests do with `row._Row__x`."""
    if is_mangled(old):
        _respell(draft, owner, _prefix(owner) + old, _prefix(owner) + new if is_mangled(new) else new)


def follow_class(draft: Draft, definition: ScopedNode, old: str, new: str) -> None:
    """Follow a class's new name in the mangled names of its private members."""
    names, before, after = draft.names, f"_{old.lstrip('_')}", f"_{new.lstrip('_')}"
    spelling = definition.file.spelling
    private = [name for name in spelling if is_mangled(name) and definition in map(class_around, spelling[name])]
    for name in private if before != after else ():
        for relative in dict.fromkeys([*names.ancestry(definition), *names.heirs(definition)]):
            if relative is not definition and _prefix(relative) in (before, after) and name in relative.file.spelling:
                cause = f"Python mangles {name} by the name of the class, and {relative.node.name} uses it too"
                draft.refuse_or_leave(relative, cause, f"Give {name} another name in one of the two classes first.")
        _respell(draft, definition, before + name, after + name)


def _respell(draft: Draft, owner: ScopedNode, old: str, new: str) -> None:
    names = draft.names
    namesakes = [spot for spot in names.spelled(owner.node.name, ast.ClassDef) if not spot.file.path.endswith(".pyi")]
    for spot in names.spelled(old, ast.AST):
        if isinstance(spot.node, ast.Attribute) and len(namesakes) == 1:
            draft.respell(spot, old, new)
        else:
            draft.leave(spot, f"this mangled name may have become {new}")
    list_leftovers(draft, old)


def _edited(draft: Draft, old: str) -> list[ScopedNode]:
    """The identifiers and strings in which the name was changed."""
    spots = draft.names.spelled(old, ast.alias)
    for file in draft.names.mentioning(old):
        texts = (spot for spot in file.strings if not (spot.fstring or spot.is_docstring))
        spots += [spot for spot in texts if whole_word(old).search(spot.node.value)]
        spots += [spot for spot in file.imports if getattr(spot.node, "module", None) == old]
    return [*(spot for spot in spots if draft.touches(spot)), *draft.respelled[old]]


def _prefix_at(spot: ScopedNode) -> str:
    """What Python puts before a private name here. Keywords of calls, and strings outside `__slots__`, get nothing."""
    is_slot = "__slots__" in map(last_name, getattr(spot.statement.node, "targets", []))
    is_literal = isinstance(spot.node, ast.keyword | ast.MatchClass | ast.Constant) and not is_slot
    return "" if is_literal else _prefix(class_around(spot))


def _prefix(owner: ScopedNode | None) -> str:
    name = owner.node.name.lstrip("_") if owner else ""
    return name and f"_{name}"
