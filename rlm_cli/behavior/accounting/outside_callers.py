"""Finds who outside the repository may use a member of a class by its name."""

import io
import types

from rlm_cli.analysis.meanings import Origin
from rlm_cli.analysis.mentions import Mention, constructor_calls, spelling
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.references import heirs_of
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.behavior.libraries import has_library_base, is_from_a_library, is_inherited_from_python

# Python's library takes any object with these for a file, a mapping or a generator.
_DUCK_TYPED = {*dir(io.TextIOWrapper), *dir(io.BytesIO), *dir(types.GeneratorType), "keys", "items", "get"}
# Objects of every kind have these, so seeing one used says nothing about whose it is.
COMMON_ATTRIBUTES = _DUCK_TYPED.union(*map(dir, (dict, list, set, str, bytes)))


def has_library_heritage(program: Program, owner: Symbol) -> bool:
    """Whether the class has a library's base class, or is mixed into a class that has."""
    return any(has_library_base(program, heir) for heir in heirs_of(program, owner))


def overrides_pythons(program: Program, owner: Symbol, name: str) -> bool:
    """Whether the class or a subclass also gets a member of this name from a base such as `dict`."""
    return any(is_inherited_from_python(program, heir, name) for heir in heirs_of(program, owner))


def duck_typed_user(program: Program, owner: Symbol, name: str, has_own_callers: bool) -> str:
    """A function from outside that is handed an instance, and may use this member of it. Empty if there is none."""
    if name.startswith("_"):
        return ""
    for made in (call for heir in heirs_of(program, owner) for call in constructor_calls(program, heir)):
        for place in _uses_of_the_instance(made):
            callee = place.given_to and place.given_to.func
            meaning = place.meaning_of(callee)
            if callee and meaning and (meaning.origin is Origin.EXTERNAL or meaning.name in ("print", "dict")):
                is_a_hook = not has_own_callers and is_from_a_library(program, place.path, callee)
                if name in _DUCK_TYPED or is_a_hook:
                    return meaning.name
    return ""


def _uses_of_the_instance(callee: Mention) -> list[Mention]:
    """The call that makes an instance, and the mentions of the variable that it is assigned to."""
    made = callee.parent
    targets = getattr(made and made.around, "targets", ())
    words = (getattr(target, "id", None) or getattr(target, "attr", "") for target in targets)
    return [*filter(None, [made]), *(place for word in words for place in spelling(callee.program, callee.path, word))]
