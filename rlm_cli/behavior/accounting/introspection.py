"""Finds the code that may read what a definition says about itself: its name, docstring, annotations or parameters."""

import ast
import re
from dataclasses import dataclass
from enum import Enum

from rlm_cli.analysis.computed_names import OWN_CLASS_OR_INSTANCE
from rlm_cli.analysis.imports import names_in
from rlm_cli.analysis.meanings import Origin
from rlm_cli.analysis.mentions import Mention, everywhere, mentions_of
from rlm_cli.analysis.program import Program, computed_once
from rlm_cli.analysis.references import computed_uses, family_of, heirs_of
from rlm_cli.analysis.scopes import parameters_of
from rlm_cli.analysis.symbols import Symbol, SymbolKind
from rlm_cli.analysis.syntax import FUNCTIONS, dotted_name
from rlm_cli.behavior.accounting.name_readers import is_only_shown, may_tell_apart
from rlm_cli.behavior.decorators import decorator_names, handling_by, handling_of
from rlm_cli.behavior.libraries import has_inspecting_base, is_from_a_library

_SIGNATURE = ("signature", "getfullargspec")
_WRITTEN_ANNOTATIONS = ("__annotations__", "__dataclass_fields__", "get_annotations", "fields", *_SIGNATURE)
# These tell of much else too. Without the second word nearby, they are not used for annotations.
_ONLY_BESIDE = {"fields": b".type", "signature": b"annotation", "getfullargspec": b"annotation"}
_INSPECTING_MODULES = ("inspect", "pydoc", "typing", "typing_extensions", "annotationlib")
_INSPECTING_MODULES += ("dataclasses", "attr", "attrs")
_ONLY_NAME_A_CLASS = (ast.ClassDef, ast.ExceptHandler, ast.Raise, ast.MatchClass, ast.Attribute, ast.Compare)
_NAMES_A_FUNCTION = re.compile(r"(\b|_)(f|fn|func|function|method|callback|wrapper|wrapped)$")
CONSTRUCTORS = ("__init__", "__new__")


class Trait(Enum):
    """Something that a definition says about itself. Each value holds the attributes and functions that read it."""

    NAME = ("__name__", "__qualname__")
    DOCSTRING = ("__doc__", "getdoc", "help", "render_doc")
    ANNOTATIONS = ("get_type_hints", *_WRITTEN_ANNOTATIONS)
    # Whether an annotation is a type or a string. Libraries are taken to cope with both.
    ANNOTATIONS_AS_WRITTEN = _WRITTEN_ANNOTATIONS
    PARAMETERS = (*_SIGNATURE, "co_varnames", "co_argcount", "__defaults__", "__kwdefaults__")


@dataclass(frozen=True)
class Inspection:
    # Who may read the trait, in words.
    reader: str
    # The repository's code that may show the difference when it is run.
    observers: tuple[Symbol, ...] = ()


def inspection_of(program: Program, symbol: Symbol, trait: Trait, old_name: str) -> Inspection | None:
    """Who may read this trait of the symbol. None if nothing can."""
    owner = program.owner(symbol)
    # Fields are read through their class, and so is the signature of a constructor.
    is_through_class = symbol.is_variable or (symbol.short_name in CONSTRUCTORS and trait is not Trait.DOCSTRING)
    for subject in (symbol, *([owner] if owner and is_through_class else [])):
        readings = (reading for reading in _readings(program, trait) if _may_read(*reading, subject, trait))
        if readers := [place.holder for place, _ in readings if _tells_apart(place, subject, trait, old_name)]:
            users = [mention.holder for mention in mentions_of(program, subject)] if subject.qualname else []
            return Inspection(readers[0].qualname or readers[0].module, tuple(dict.fromkeys([*readers, *users])))
        if reader := _outside_reader(program, subject, symbol, trait, set()):
            return Inspection(reader)
    return None


def uses_as_value(program: Program, symbol: Symbol) -> list[Mention]:
    """The places that hand a function or class on, so that code which does not name it may call or inspect it."""
    nodes = [node for node in program.definitions(symbol) if isinstance(node, FUNCTIONS)]
    if any(name.endswith("property") for node in nodes for name in decorator_names(node)):
        return []
    named = [mention for mention in mentions_of(program, symbol) if _is_handed_on(mention, symbol)]
    return named + computed_uses(program, symbol)


def _is_handed_on(mention: Mention, symbol: Symbol) -> bool:
    node, around, call = mention.node, mention.around, mention.given_to
    if mention.call or mention.is_in_annotation or mention.holder.short_name == "__all__":
        return False
    if isinstance(node, ast.Constant):
        is_a_path, callee = node.value != symbol.short_name, (call and dotted_name(call.func)) or ""
        return is_a_path or callee.endswith(("getattr", "attrgetter", "methodcaller"))
    if not isinstance(getattr(node, "ctx", None), ast.Load):
        return False
    is_a_type_test = bool(call and dotted_name(call.func) in ("isinstance", "issubclass", "super"))
    return not (symbol.is_class and (is_a_type_test or isinstance(around, _ONLY_NAME_A_CLASS)))


def _outside_reader(program: Program, subject: Symbol, symbol: Symbol, trait: Trait, seen: set[Symbol]) -> str:
    """A decorator, a base class or a callee that is handed the subject and may read the trait."""
    if not subject.is_class and not subject.is_function:
        return ""
    seen.add(subject)
    trusts_libraries = trait is Trait.ANNOTATIONS_AS_WRITTEN
    handling = handling_of(program, subject)
    if not handling.words.isdisjoint(trait.value) or (handling.is_unknown and not trusts_libraries):
        return "a decorator or a metaclass"
    if reader := _inspecting_base(program, subject, symbol, trait):
        return reader
    is_a_function_doc = trait is Trait.DOCSTRING and subject.is_function
    is_read_by_libraries = is_a_function_doc or trait in (Trait.ANNOTATIONS, Trait.PARAMETERS)
    for mention in uses_as_value(program, subject) if is_read_by_libraries or subject.is_function else ():
        if call := mention.given_to:
            is_read = not handling_by(program, mention.path, call.func).words.isdisjoint(trait.value)
            is_for_a_library = is_read_by_libraries and is_from_a_library(program, mention.path, call.func)
            if is_read or (is_for_a_library and not _only_routes(mention, call)):
                return ast.unparse(call.func)
    # Whoever reads an annotation that names a class may go on to read that class's fields.
    for holder in (each.holder for each in mentions_of(program, subject) if each.is_in_annotation):
        home = program.owner(holder) if holder.is_variable else holder
        is_further = trait is Trait.ANNOTATIONS and subject.is_class and home and home not in seen
        if is_further and home and (reader := _outside_reader(program, home, holder, trait, seen)):
            return reader
    return ""


def _only_routes(place: Mention, call: ast.Call) -> bool:
    return bool((meaning := place.meaning_of(call.func)) and meaning.name.startswith("django.urls."))


def _inspecting_base(program: Program, subject: Symbol, symbol: Symbol, trait: Trait) -> str:
    """A library's base class may read a class's fields and docstring, and the docstring of a method that it calls."""
    owner = subject if subject.is_class else program.owner(subject)
    is_of_the_class = trait is Trait.DOCSTRING or (trait is Trait.ANNOTATIONS and not symbol.is_function)
    if not owner or not is_of_the_class or (symbol.is_function and mentions_of(program, symbol)):
        return ""
    is_read = any(has_inspecting_base(program, heir) for heir in heirs_of(program, owner))
    return "a library's base class" if is_read else ""


@computed_once
def _readings(program: Program, trait: Trait) -> list[tuple[Mention, ast.expr | None]]:
    """Every place that reads the trait, with what it reads it of. None stands for the module that the place is in."""
    found: list[tuple[Mention, ast.expr | None]] = []
    for word, place in ((each, place) for each in trait.value for place in everywhere(program, each)):
        node, text = place.node, program.texts[place.path]
        is_read = isinstance(getattr(node, "ctx", None), ast.Load)
        if trait is not Trait.PARAMETERS and _ONLY_BESIDE.get(word, b"") not in text:
            continue
        if trait is Trait.NAME and is_only_shown(place):
            continue
        if isinstance(node, ast.Constant):
            call = place.given_to
            if str(node.value).startswith("__") and call and call.args and not _is_copied(place):
                found.append((place, call.args[0]))
        elif place.call and place.call.args and _is_inspecting_function(place):
            found.append((place, place.call.args[0]))
        elif is_read and word.startswith(("__", "co_")) and not _is_copied(place):
            found.append((place, getattr(node, "value", None)))
    return found


def _is_inspecting_function(place: Mention) -> bool:
    meaning = place.meaning_of(place.node)
    return bool(meaning and (meaning.origin is Origin.BUILTIN or meaning.name.partition(".")[0] in _INSPECTING_MODULES))


def _is_copied(place: Mention) -> bool:
    """Whether the trait is only passed on, as in `wrapper.__doc__ = function.__doc__`, and from no function by name."""
    if (source := place.meaning_of(getattr(place.node, "value", None))) and source.symbol:
        return False
    word = place.word or getattr(place.node, "value", "")
    return any(getattr(target, "attr", None) == word for target in getattr(place.statement, "targets", ()))


def _tells_apart(place: Mention, subject: Symbol, trait: Trait, old_name: str) -> bool:
    if trait is not Trait.NAME:
        return True
    program = place.program
    family = family_of(program, subject) if subject.is_class else [subject]
    is_near = place.path in {subject.path, *(mention.path for mention in uses_as_value(program, subject))}
    is_near |= any(each.short_name in place.holder.content for each in family) or handling_of(program, subject).is_kept
    return may_tell_apart(place, old_name, subject.short_name, is_near)


def _may_read(place: Mention, target: ast.expr | None, subject: Symbol, trait: Trait) -> bool:
    """Whether `target`, whose trait the place reads, may be the subject."""
    program, is_class = place.program, subject.is_class
    is_global = subject.kind is SymbolKind.MODULE or (subject.is_variable and not subject.owner)
    if target is None:
        return place.path == subject.path and (is_global or (is_class and not place.function))
    meaning = place.meaning_of(target)
    if meaning and meaning.origin is Origin.MODULE:
        return is_global and meaning.name == subject.module
    if is_global or subject.is_variable:
        return is_global and place.path == subject.path and "__name__" in names_in(target)
    family = family_of(program, subject) if is_class else [subject]
    if meaning and meaning.symbol and not meaning.symbol.is_variable:
        return meaning.symbol in family
    if meaning and meaning.origin in (Origin.EXTERNAL, Origin.BUILTIN):
        return False
    if ast.unparse(target) in OWN_CLASS_OR_INSTANCE:
        return program.owner(place.holder) in family
    if getattr(target, "attr", None) == subject.short_name:
        return True
    # The place reads the trait of whatever it is given. A class also gets there through its instances and its bases.
    is_of_a_class = bool(names_in(target) & {"type", "__class__"})
    if is_class and (is_of_a_class or not _NAMES_A_FUNCTION.search(ast.unparse(target))):
        return True
    if is_class and trait is Trait.DOCSTRING:
        return False
    handed_on = uses_as_value(program, subject)
    if trait is Trait.DOCSTRING and _is_a_parameter(place, target):
        # Such a function reads what it is called with. `_outside_reader` sees to the calls that name the subject.
        # Other calls can get it only from a table or a function that holds it, in a file that names that.
        callers = {place.path, *(each.path for each in mentions_of(program, place.holder) if not each.is_in_decorator)}
        holders = [each for each in handed_on if each.holder.is_variable or each.path in callers]
        texts = [program.texts[path] for path in callers]
        handed_on = [each for each in holders if any(each.holder.short_name.encode() in text for text in texts)]
    return not is_of_a_class and (bool(handed_on) or handling_of(program, subject).may_register)


def _is_a_parameter(place: Mention, target: ast.expr) -> bool:
    parameters = parameters_of(place.function.args) if place.function else []
    return any(parameter.arg == dotted_name(target) for parameter in parameters)
