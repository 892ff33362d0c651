"""Decides whether code that reads `__name__` may do something else once a function or class is renamed."""

import ast

from rlm_cli.analysis.imports import names_in
from rlm_cli.analysis.mentions import Mention, everywhere
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.syntax import dotted_name

_LOOKUPS = ("getattr", "hasattr")
_TEXT_TESTS = ("startswith", "endswith")


def is_only_shown(place: Mention) -> bool:
    """Whether the name only goes into a repr, a message or an attribute, where it is meant to follow a rename."""
    if isinstance(place.node, ast.Name) or isinstance(place.statement, ast.Raise):
        return True
    for inner in place.outwards():
        is_generated = isinstance(inner.parent and inner.parent.around, ast.GeneratorExp | ast.ListComp)
        match inner.around:
            case ast.Compare() | ast.Match() | ast.DictComp() | ast.Call(func=ast.Attribute(attr="get" | "setdefault")):
                return False
            case ast.Attribute(attr="startswith" | "endswith"):
                return False
            case ast.Tuple(elts=[inner.node, _]) if is_generated:  # One of the pairs that `dict(...)` is made of.
                return False
            case ast.Dict(keys=keys) if inner.node in keys:
                return False
            case ast.Call(func=ast.Name(id="getattr" | "hasattr"), args=[_, key, *_]) | ast.Subscript(slice=key):
                return key is not inner.node
            case ast.Assign(targets=[ast.Name(id=name)]) if place.function:
                return not any(_is_a_key_in(name, part) for part in ast.walk(place.function))
            case ast.stmt():
                return True
    return True


def may_tell_apart(place: Mention, old: str, new: str, is_near: bool) -> bool:
    """Whether the place may treat the two names differently.

    Nearly every project compares some names, so it takes `is_near`, which says that the place deals with this symbol,
    or a string that spells either name.
    """
    if (texts := _constants_tested(place)) is not None:
        return any((text in old, old in text) != (text in new, new in text) for text in texts if isinstance(text, str))
    if any(dotted_name(each.node.func) in _LOOKUPS for each in place.outwards() if isinstance(each.node, ast.Call)):
        return _has_members_named_after(place.program, old, new)
    spelled = (mention for name in (old, new) for mention in everywhere(place.program, name))
    return is_near or any(isinstance(each.node, ast.Constant) and _is_data(each) for each in spelled)


def _is_a_key_in(variable: str, node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="getattr" | "hasattr"), args=[_, key, *_]) | ast.Subscript(slice=key):
            return variable in names_in(key)
        case ast.Call(func=ast.Attribute(attr="get"), args=[key, *_]) | ast.Compare(left=key):
            return variable in names_in(key)
    return False


def _constants_tested(place: Mention) -> list[object] | None:
    """What the name is compared with, if that is written out."""
    around = place.around
    if isinstance(around, ast.Compare):
        others = [side for side in (around.left, *around.comparators) if side is not place.node]
    elif isinstance(around, ast.Attribute) and around.attr in _TEXT_TESTS and place.parent and place.parent.call:
        others = place.parent.call.args
    else:
        return None
    parts = (part for side in others for part in ast.walk(side) if isinstance(part, ast.Constant))
    return None if any(map(names_in, others)) else [part.value for part in parts]


def _has_members_named_after(program: Program, old: str, new: str) -> bool:
    """Whether a member such as `visit_Break` keeps the old spelling, or already had the new one."""
    words = {old.lower(), new.lower()}
    paths = (path for path, text in program.product.items() if any(word.encode() in text.lower() for word in words))
    for symbol in (symbol for path in paths for symbol in program.symbols(path).values()):
        twin = program.change.old_self(symbol)
        if twin and twin.short_name == symbol.short_name and words & _parts_of(symbol.short_name.lower()):
            return True
    return False


def _parts_of(name: str) -> set[str]:
    """What is left of `visit_for_loop` without its first words, or without its last."""
    cuts = [index for index, letter in enumerate(name) if letter == "_"]
    return {name, *(name[index + 1 :] for index in cuts), *(name[:index] for index in cuts)}


def _is_data(text: Mention) -> bool:
    return not text.is_in_annotation and text.holder.short_name != "__all__"
