"""Finding a job's function, value or class in the loaded project, and saying how it can be called."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import inspect
import os
import sys
import types
from collections.abc import Collection
from typing import Any

from .recipes import look_up
from .shapes import name_of
from .specs import Describer, constants_of
from .type_guesses import UNKNOWN

_MOST_METHODS = 25
_OPEN_SPECIALS = ("__len__", "__iter__", "__getitem__", "__setitem__", "__contains__", "__call__")


def load(place: dict[str, Any], root: str) -> types.ModuleType:
    if place["folder"] is not None and (folder := os.path.join(root, place["folder"])) not in sys.path:
        sys.path.append(folder)
    module = importlib.import_module(place["module"])
    if os.path.realpath(module.__file__ or "") != os.path.realpath(os.path.join(root, place["path"])):
        raise ImportError(f"the name {place['module']} leads to another file")
    return module


def describe(job: dict[str, Any], place: dict[str, Any], root: str) -> dict[str, Any]:
    label = f"{place['module']}:{place['qualname']}"
    holder_name, _, member = place["qualname"].rpartition(".")
    holder = look_up(f"{place['module']}:{holder_name}")
    subject = {"form": job["kind"], "label": label, "member": member, "constants": [], "parameters": ()}
    if job["kind"] in ("value", "module"):
        return subject
    if member.startswith("__") and not member.endswith("__") and holder_name:
        subject["member"] = member = f"_{holder.__name__.lstrip('_')}{member}"
    describer, found = Describer(root), vars(holder)[member]
    if job["kind"] == "class":
        return {
            **subject,
            **_of_class(describer, found, "", job["members"]),
            "bases": [name_of(base) for base in found.__mro__[1:]],
        }
    subject["constants"] = constants_of(getattr(found, "func", found))
    if not holder_name or (isinstance(found, (staticmethod, classmethod)) and member != "__new__"):
        function = getattr(holder, member)
        return {
            **subject,
            "form": "function",
            "parameters": describer.parameters(function, holder if holder_name else None),
        }
    subject.update(_of_class(describer, holder, member, ()))
    if member in ("__init__", "__new__", "__post_init__"):
        own = describer.parameters(getattr(holder, member), holder)
        return {**subject, "form": "constructor", "parameters": describer.parameters(holder), "own_parameters": own}
    if isinstance(found, (property, functools.cached_property)) or not callable(getattr(holder, member)):
        setter = getattr(found, "fset", None)
        subject["constants"] += constants_of(setter)
        return {**subject, "form": "property", "parameters": describer.parameters(setter, holder)[1:] if setter else ()}
    own = describer.parameters(getattr(holder, member), holder)
    return {**subject, "form": "method", "parameters": own[1:], "own_parameters": own}


def _of_class(describer: Describer, kind: type, member: str, wanted: Collection[str]) -> dict[str, Any]:
    """`wanted` are members to use even if they are private."""
    methods, readable, homes = {}, [], {}
    for base in kind.__mro__[:-1]:
        for name, value in vars(base).items():
            if name in homes:
                continue
            homes[name] = name_of(base)
            is_wanted = name in wanted and not name.endswith("__")
            is_open = not name.startswith("_") or name in _OPEN_SPECIALS or is_wanted
            if is_open and isinstance(value, types.FunctionType) and (len(methods) < _MOST_METHODS or is_wanted):
                with contextlib.suppress(Exception):
                    methods[name] = describer.parameters(value, kind, depth=2)[1:]
            elif is_wanted and isinstance(value, (staticmethod, classmethod)):
                with contextlib.suppress(Exception):
                    methods[name] = describer.parameters(getattr(kind, name), kind, depth=2)
            elif is_open and not callable(value) and not isinstance(value, (staticmethod, classmethod)):
                readable.append(name)
    try:
        making = describer.parameters(kind)
    except (ValueError, TypeError):  # A builtin base that does not tell its signature.
        making = (("args", "star", ("anything",), True, False),)
    receiver = describer.instances(kind, keeping=member)
    if receiver == UNKNOWN and not inspect.isabstract(kind):
        receiver = ("make", ("name", name_of(kind), ()), making)
    return {
        "owner": name_of(kind),
        "receiver": receiver,
        "making": making,
        "methods": methods,
        "readable": readable,
        "homes": homes,
    }
