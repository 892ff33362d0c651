"""Finds the code that may reach a symbol without spelling its name, as `getattr(self, "do_" + verb)` does."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rlm_cli.analysis.meanings import Origin
from rlm_cli.analysis.mentions import Mention, aliases_of, everywhere, mentions_of, spelling
from rlm_cli.analysis.program import Program, computed_once
from rlm_cli.analysis.receivers import classes_of
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import dotted_name
from rlm_cli.analysis.value_flow import holders_of

_BY_NAME = ("getattr", "hasattr")
_MAKE_A_LOOKUP = ("attrgetter", "methodcaller")
_IMPORT_BY_NAME = ("import_module", "__import__")
_LISTS_MEMBERS = ("dir", "vars", "getmembers", "getmembers_static", "__dict__")
OWN_CLASS_OR_INSTANCE = ("self", "cls", "self.__class__", "type(self)")
_ANYTHING = ".*"
_MAY_LOOK_UP = re.compile(rb"attr *\(|dir *\(|vars *\(|attrgetter|methodcaller|getmembers|__dict__")


class _ComputedLookup(NamedTuple):
    place: Mention
    # The object that is searched.
    target: ast.expr
    # A regular expression for the names that may be asked for.
    pattern: str


def lookups_of(program: Program, symbol: Symbol, family: Iterable[Symbol] = ()) -> list[Mention]:
    """The places that compute names in the symbol's module or class, or list all of them.

    For a member of a class, `family` is that class with its ancestors and descendants.
    """
    name, classes = symbol.short_name, set(family)
    found = [] if symbol.owner else [*_in_own_globals(program, symbol), *_through_values(program, symbol)]
    for path in _files_to_search(program, symbol, classes):
        for mention, target, pattern in _lookups_in(program, path):
            if re.fullmatch(pattern, name) and (
                _is_telling(program, pattern, symbol) or _is_its_home(mention, target, symbol, classes)
            ):
                found.append(mention)
    return found


def _is_telling(program: Program, pattern: str, symbol: Symbol) -> bool:
    """Whether a pattern points to the symbol, whatever it is looked up in. A prefix or a suffix does.

    Underscores alone fit most names, so for a module's symbol they count only if that module is passed around.
    """
    if pattern == _ANYTHING:
        return False
    if symbol.owner or re.search(r"[^\W_]", pattern):
        return True
    return bool(_uses_as_value(program, symbol.module) or imports_by_name(program, symbol.module))


@computed_once
def _uses_as_value(program: Program, module: str) -> list[Mention]:
    """The places that get hold of a module for more than to read an attribute that they spell."""
    word, found = module.rpartition(".")[2], []
    for path in (path for path in program.mentioning(word) if path in program.product):
        for alias in aliases_of(program, path, word):
            # Most files only import it or read from it, and those need not be parsed.
            if re.search(rf"(?<!import )(?<!as )\b{re.escape(alias)}\b(?!\.| import )".encode(), program.texts[path]):
                found += [p for p in spelling(program, path, alias) if not isinstance(p.around, ast.Attribute)]
    return [place for place in found if (meaning := place.meaning_of(place.node)) and meaning.name == module]


def _through_values(program: Program, symbol: Symbol) -> Iterator[Mention]:
    """The places that hand the symbol's module on as a value, and those that then look up names in it."""
    for place, lookup in _lookups_in_values_of(program, symbol.module):
        if re.fullmatch(lookup.pattern, symbol.short_name):
            yield from (place, lookup.place)


def distant_lookups_of(program: Program, symbol: Symbol) -> Iterator[Mention]:
    """The lookups that the symbol's module reaches so indirectly that running either end may not join the two."""
    for place, lookup in () if symbol.owner else _lookups_in_values_of(program, symbol.module):
        helper = place.given_to and (meaning := place.meaning_of(place.given_to.func)) and meaning.symbol
        if lookup.place.holder not in (place.holder, helper) and re.fullmatch(lookup.pattern, symbol.short_name):
            yield lookup.place


@computed_once
def _lookups_in_values_of(program: Program, module: str) -> list[tuple[Mention, _ComputedLookup]]:
    loaded = (place.parent for place in _calls_that_import(program, module) if place.parent)
    return [
        (place, lookup)
        for place in (*_uses_as_value(program, module), *loaded)
        for holder in holders_of(place)
        for lookup in _lookups_in(program, holder.path)
        # A constructor has many ways to keep what it is given, so every method of its class counts.
        if lookup.place.holder == holder or (holder.short_name, holder.owner) == ("__init__", lookup.place.holder.owner)
    ]


def imports_by_name(program: Program, module: str) -> list[Mention]:
    """The calls such as `import_module("shop.pay_" + method)` that may load a module, and the strings that spell it."""
    texts = everywhere(program, module.rpartition(".")[2]) if "." in module else ()
    return _calls_that_import(program, module) + [p for p in texts if getattr(p.node, "value", None) == module]


def _calls_that_import(program: Program, module: str) -> list[Mention]:
    calls = (place for word in _IMPORT_BY_NAME for place in everywhere(program, word))
    return [p for p in calls if p.call and p.call.args and _may_name(_pattern(p.call.args[0], p), module)]


def may_be_looked_up(text: Mention) -> bool:
    """Whether a string may be used to read the attribute that it spells, here or through the variable that holds it."""
    around, holder = text.around, text.holder
    if isinstance(around, ast.Subscript):
        return isinstance(around.ctx, ast.Load)
    if not holder.is_variable:
        is_a_key = isinstance(around, ast.Dict) and text.node in around.keys and not text.given_to
        by_name = (each.place for each in _lookups_in(text.program, text.path) if each.place.word not in _LISTS_MEMBERS)
        return not is_a_key or any(place.holder == holder for place in by_name)
    if holder.owner and holder.short_name.endswith("fields") and isinstance(around, ast.Assign):
        return False  # Django's way to say "every field".
    reads = (use for use in mentions_of(text.program, holder) if not isinstance(getattr(use.node, "ctx", 0), ast.Store))
    # What `__dir__` gives are names of its own object.
    return bool(text.given_to) or any(use.holder.short_name != "__dir__" for use in reads)


def _may_name(pattern: str, module: str) -> bool:
    """Whether a pattern fits a module's name. One with no fixed part is taken to name something outside the project."""
    is_telling = re.search(r"\w\w", pattern)
    return bool(is_telling and any(re.fullmatch(pattern, name) for name in (module, module[module.rfind(".") :])))


def _in_own_globals(program: Program, symbol: Symbol) -> Iterator[Mention]:
    """The places in the symbol's module that use `globals()`, `eval`, `sys.modules[__name__]` or the like."""
    text = program.side.read(symbol.path) or b""
    for word in ("globals", "eval", "exec", "locals", "vars", "dir"):
        for mention in spelling(program, symbol.path, word) if re.search(rf"{word} *\(".encode(), text) else ():
            if not (call := mention.call) or not isinstance(mention.node, ast.Name):
                continue
            if word in ("eval", "exec"):
                may_reach = len(call.args) == 1 and not call.keywords
            else:
                lists_globals = not call.args and (word == "globals" or not mention.function)
                may_reach = lists_globals and re.fullmatch(_key_pattern(mention), symbol.short_name)
            if may_reach:
                yield mention
    for mention in spelling(program, symbol.path, "__name__") if b"modules[" in text else ():
        if isinstance(mention.node, ast.Name) and isinstance(mention.around, ast.Subscript):
            yield mention


def _files_to_search(program: Program, symbol: Symbol, classes: set[Symbol]) -> Iterator[str]:
    homes = [holder.short_name for holder in classes] or [symbol.module.rpartition(".")[2]]
    prefix = re.match(r"_*[^_]+_", symbol.short_name)
    words = [word.encode() for word in (*homes, *([prefix[0]] if prefix else []))]
    searching = program.once(
        "files with lookups", lambda: [p for p, text in program.product.items() if _MAY_LOOK_UP.search(text)]
    )
    return (path for path in searching if path == symbol.path or any(word in program.texts[path] for word in words))


@computed_once
def _lookups_in(program: Program, path: str) -> list[_ComputedLookup]:
    found = []
    for word in (*_BY_NAME, *_MAKE_A_LOOKUP, *_LISTS_MEMBERS):
        for mention in spelling(program, path, word):
            arguments = mention.call.args if mention.call else []
            if isinstance(mention.node, ast.Attribute) and word == "__dict__":
                found.append(_ComputedLookup(mention, mention.node.value, _key_pattern(mention)))
            elif word in _LISTS_MEMBERS and arguments:
                found.append(_ComputedLookup(mention, arguments[0], _key_pattern(mention)))
            elif word in _MAKE_A_LOOKUP and arguments:
                found.append(_ComputedLookup(mention, ast.Constant(None), _pattern(arguments[0], mention)))
            elif len(arguments) > 1:
                found.append(_ComputedLookup(mention, arguments[0], _pattern(arguments[1], mention)))
    return found


def _is_its_home(mention: Mention, target: ast.expr, symbol: Symbol, classes: set[Symbol]) -> bool:
    """Whether the object that is searched may be the symbol's module, its class or an instance."""
    program, written, meaning = mention.program, ast.unparse(target), mention.meaning_of(target)
    if not symbol.owner:
        for source in [target, *(_sources_of(target.id, mention) if isinstance(target, ast.Name) else [])]:
            if isinstance(source, ast.Call) and (dotted_name(source.func) or "").endswith(_IMPORT_BY_NAME):
                return bool(source.args) and _may_name(_pattern(source.args[0], mention), symbol.module)
        if not meaning or meaning.origin is not Origin.MODULE:
            return False
        return program.imported(meaning.name, symbol.short_name, mention.path).symbol == symbol
    if written in OWN_CLASS_OR_INSTANCE:
        # An instance's own dictionary does not hold what its class defines.
        is_own_dictionary = written == "self" and mention.word in ("vars", "__dict__")
        return program.owner(mention.holder) in classes and not is_own_dictionary
    return not classes.isdisjoint(classes_of(target, mention) or ())


def _key_pattern(namespace: Mention) -> str:
    """For `globals()` or `x.__dict__`, the names that the subscript around it may ask for."""
    whole = namespace.parent if namespace.call else namespace
    around = whole and whole.around
    return _pattern(around.slice, namespace) if isinstance(around, ast.Subscript) else _ANYTHING


def _pattern(node: ast.expr, place: Mention, depth: int = 0) -> str:
    """A regular expression for the values of a string: `"do_" + verb` gives `do_.*`. Local variables are followed."""
    match node:
        case ast.Constant(value=str(text)):
            return re.escape(text)
        case ast.BinOp(op=ast.Mod(), left=ast.Constant(value=str(text))):
            return _ANYTHING.join(map(re.escape, re.split(r"%(?:\(\w+\))?\w", text)))
        case ast.Call(func=ast.Attribute(value=ast.Constant(value=str(text)), attr="format")):
            return _ANYTHING.join(map(re.escape, re.split(r"\{[^}]*\}", text)))
        case ast.BinOp(op=ast.Add()) | ast.JoinedStr():
            parts = node.values if isinstance(node, ast.JoinedStr) else [node.left, node.right]
            return re.sub(r"(\.\*)+", _ANYTHING, "".join(_pattern(part, place, depth) for part in parts))
        case ast.Name() if depth < 3 and (sources := _sources_of(node.id, place)):
            choices = {_pattern(source, place, depth + 1) for source in sources}
            return _ANYTHING if _ANYTHING in choices else f"(?:{'|'.join(sorted(choices))})"
    return _ANYTHING


def _sources_of(name: str, place: Mention) -> list[ast.expr]:
    """Every value that a local variable is given. Empty if any of them is not written out."""
    sources, bindings = [], 0
    for node in ast.walk(place.function) if place.function else ():
        is_bound = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id == name
        bindings += is_bound or (isinstance(node, ast.arg) and node.arg == name)
        match node:
            case ast.Assign(targets=[target]) if dotted_name(target) == name:
                sources.append([node.value])
            case ast.For() | ast.comprehension() if isinstance(node.iter, ast.Tuple | ast.List):
                sources += [node.iter.elts] if dotted_name(node.target) == name else []
    return [value for values in sources for value in values] if len(sources) == bindings else []
