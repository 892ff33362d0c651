"""Lists what is known about code outside the repository. Whatever is not listed here may do anything."""

import ast
import builtins
import importlib
import io
import sys
import types

from rlm_cli.analysis.meanings import Meaning, Origin
from rlm_cli.analysis.mentions import Mention, constructor_calls, spelling
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.references import heirs_of
from rlm_cli.analysis.symbols import Symbol

# These compute values from their arguments. They neither keep a registry nor look at the machine.
_PLAIN_MODULES = {
    *("__future__", "abc", "array", "ast", "base64", "binascii", "bisect", "cmath", "collections", "contextlib"),
    *("contextvars", "copy", "dataclasses", "datetime", "decimal", "enum", "errno", "fractions", "functools"),
    *("hashlib", "heapq", "html", "inspect", "io", "itertools", "json", "keyword", "math", "numbers", "operator"),
    *("re", "reprlib", "statistics", "string", "struct", "textwrap", "types", "typing", "typing_extensions"),
    *("unicodedata", "weakref"),
}
_PLAIN_NAMES = {"logging.getLogger", "threading.Lock", "threading.RLock", "threading.local", "pathlib.Path"}
_BUILTINS_WITH_EFFECTS = {"open", "input", "print", "exec", "eval", "__import__"}
_BUILTINS_WITH_EFFECTS |= {"setattr", "delattr", "next", "globals"}
# Their classes call only the members that they define themselves.
_PLAIN_BASES = ("abc", "collections", "collections.abc", "enum", "io", "numbers", "typing")
_SURROUNDINGS = ("os.environ", "os.getenv", "os.name", "os.cpu_count", "sys.argv", "sys.platform", "sys.version")
_SURROUNDINGS += ("sys.flags", "platform.", "locale.get", "getpass.getuser", "socket.gethostname", "shutil.which")
# The starts of the names that read something outside the program, and change nothing.
_ONLY_LOOK = (
    *("os.path.", "os.fs", "os.cpu_count", "os.listdir", "os.urandom", "platform.", "pathlib.", "time.", "uuid."),
    *("importlib.metadata.", "importlib.resources.", "shutil.which", "urllib.parse.", "secrets.", "open", "next"),
    *("sys.intern", "sys.version", "sys.platform", "gettext.", "globals", "eval", "ipaddress.", "zlib."),
)
_DO_SOMETHING_ON_IMPORT = {"antigravity", "readline", "rlcompleter", "this"}
# Python's library takes any object with these for a file, a mapping or a generator.
_DUCK_TYPED = {*dir(io.TextIOWrapper), *dir(io.BytesIO), *dir(types.GeneratorType), "keys", "items", "get"}
# Objects of every kind have these, so seeing one used says nothing about whose it is.
COMMON_ATTRIBUTES = _DUCK_TYPED.union(*map(dir, (dict, list, set, str, bytes)))


def is_plain(meaning: Meaning) -> bool:
    """Whether it is a part of Python that only computes values from its arguments."""
    if meaning.origin is Origin.BUILTIN:
        return meaning.name not in _BUILTINS_WITH_EFFECTS
    is_listed = meaning.name in _PLAIN_NAMES or meaning.name.partition(".")[0] in _PLAIN_MODULES
    return meaning.origin is Origin.EXTERNAL and is_listed


def only_looks(name: str) -> bool:
    """Whether a function of Python's library that is not plain still changes nothing."""
    last = name.rpartition(".")[2]
    is_a_class = last.lstrip("_")[:1].isupper()
    return is_a_class or name.startswith(_ONLY_LOOK) or last.startswith(("get", "is", "find", "lookup"))


def is_standard(name: str) -> bool:
    """Whether it is in a module of Python's library whose import has no effect."""
    top = name.partition(".")[0]
    return (top in sys.stdlib_module_names or top in _PLAIN_MODULES) and top not in _DO_SOMETHING_ON_IMPORT


def reads_the_surroundings(name: str) -> bool:
    """Whether it gives a fact about the machine, which is the same for every generated input."""
    return name.startswith(_SURROUNDINGS)


def has_library_base(program: Program, owner: Symbol) -> bool:
    """Whether the class has a base that may find its members by name."""
    return any(_plain_base(name) is None for name in program.ancestry(owner).other_bases)


def has_inspecting_base(program: Program, owner: Symbol) -> bool:
    """Whether the class has a base that may also read docstrings and annotations. Django's classes read neither."""
    bases = program.ancestry(owner).other_bases
    return any(_plain_base(name) is None and not name.startswith("django.") for name in bases)


def inherits_from_python(program: Program, owner: Symbol, name: str) -> bool:
    """Whether a base such as `dict` has this member. An enum and a named tuple make use of every public one."""
    bases = program.ancestry(owner).other_bases
    uses_every_member = any(base.startswith("enum.") or base.endswith(("NamedTuple", "TypedDict")) for base in bases)
    is_defined = any(hasattr(known, name) for known in map(_plain_base, bases) if known is not None)
    return is_defined or (uses_every_member and not name.startswith("_"))


def has_library_heritage(program: Program, owner: Symbol) -> bool:
    """Whether the class has a library's base class, or is mixed into a class that has."""
    return any(has_library_base(program, heir) for heir in heirs_of(program, owner))


def overrides_pythons(program: Program, owner: Symbol, name: str) -> bool:
    """Whether the class or a subclass also gets a member of this name from a base such as `dict`."""
    return any(inherits_from_python(program, heir, name) for heir in heirs_of(program, owner))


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


def is_from_a_library(program: Program, path: str, node: ast.expr, depth: int = 0) -> bool:
    """Whether an expression starts from a third-party name, or from a variable that such an expression made."""
    meaning = origin_of(program, path, node)
    if meaning and (variable := meaning.own_variable) and depth < 3:
        values = filter(None, program.values(variable))
        return any(is_from_a_library(program, variable.path, value, depth + 1) for value in values)
    name = meaning.name if meaning and meaning.origin not in (Origin.MODULE, Origin.BUILTIN) else ""
    return bool(name) and not is_standard(name)


def origin_of(program: Program, path: str, node: ast.expr) -> Meaning | None:
    """What the longest dotted name at the start of an expression means."""
    while not (meaning := program.resolve_expression(path, node)):
        if not isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
            return None
        node = node.func if isinstance(node, ast.Call) else node.value
    return meaning


def _plain_base(name: str) -> object:
    """The class of Python's that a base names, if it is one that calls only its own members. Otherwise None."""
    module, _, short = name.replace("typing_extensions.", "typing.").rpartition(".")
    if module:
        return getattr(importlib.import_module(module), short, None) if module in _PLAIN_BASES else None
    return getattr(builtins, short, None)
