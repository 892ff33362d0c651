"""Works out what decorators, metaclasses and other code that is handed a definition may do with it."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeGuard

from rlm_cli.analysis.imports import names_in
from rlm_cli.analysis.program import Program, computed_once
from rlm_cli.analysis.scopes import own_nodes, scope_of
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import FUNCTIONS, Definition, Function, dotted_name
from rlm_cli.behavior.libraries import is_from_a_library, is_plain, origin_of

CACHING = {"functools.cache", "functools.lru_cache", "functools.cached_property"}
_TRANSPARENT = {
    *CACHING,
    *("staticmethod", "classmethod", "property", "abc.abstractmethod", "reprlib.recursive_repr"),
    *("contextlib.contextmanager", "contextlib.asynccontextmanager", "functools.wraps"),
    *("dataclasses.dataclass", "functools.total_ordering", "enum.unique", "typing.runtime_checkable"),
    *("attr.s", "attr.define", "attr.frozen", "attrs.define", "attrs.frozen"),
    *("typing.final", "typing.override", "typing.no_type_check", "typing.overload"),
    *("typing_extensions.final", "typing_extensions.override"),
}
# These change what a function does, and neither register it nor read anything of it.
_ONLY_WRAP = ("django.views.decorators.", "django.contrib.auth.decorators.", "django.db.transaction.atomic")
_ONLY_WRAP += ("django.utils.decorators.", "django.utils.functional.", "functools.singledispatch")
_CLICK = {f"click.{name}" for name in ("command", "group", "option", "argument", "pass_context", "pass_obj")}


@dataclass(frozen=True)
class Handling:
    """What may be done with a definition. The default is nothing but wrapping it."""

    # Every name and attribute in the repository's code that is handed the definition.
    words: frozenset[str] = frozenset()
    # That code keeps the definition somewhere, as a registry does.
    is_kept: bool = False
    # Code that cannot be read is handed it, and may do anything.
    is_unknown: bool = False

    def __or__(self, other: "Handling") -> "Handling":
        return Handling(self.words | other.words, self.is_kept or other.is_kept, self.is_unknown or other.is_unknown)

    @property
    def may_register(self) -> bool:
        return self.is_kept or self.is_unknown


_UNKNOWN = Handling(is_unknown=True)


def decorator_names(node: Definition) -> list[str]:
    return [dotted_name(_callee(decorator)) or "" for decorator in node.decorator_list]


def decorator_meanings(program: Program, path: str, node: Definition) -> set[str]:
    """The full names of those of its decorators that come from outside the repository."""
    return {found.name for each in node.decorator_list if (found := program.resolve_expression(path, _callee(each)))}


def is_transparent(program: Program, path: str, node: Definition) -> bool:
    """Whether all its decorators are known neither to register it nor to read its signature."""
    return not opaque_decorators(program, path, node)


def opaque_decorators(program: Program, path: str, node: Definition) -> list[ast.expr]:
    """The decorators that are not known to only wrap the definition."""
    accessors = [f"{node.name}.{verb}" for verb in ("setter", "getter", "deleter")]
    return [
        decorator
        for decorator, written in zip(node.decorator_list, decorator_names(node), strict=True)
        if written not in accessors
        if not ((meaning := program.resolve_expression(path, _callee(decorator))) and meaning.name in _TRANSPARENT)
    ]


def handling_of(program: Program, symbol: Symbol) -> Handling:
    """What its decorators may do with a definition, and for a class also the repository's metaclasses and bases."""
    found = Handling()
    for node in program.headers(symbol):
        for decorator in opaque_decorators(program, symbol.path, node):
            found |= handling_by(program, symbol.path, _callee(decorator))
    for ancestor in program.ancestry(symbol).classes if symbol.is_class else ():
        keywords = (word for node in program.definitions(ancestor) for word in getattr(node, "keywords", ()))
        metaclasses = (program.resolve_expression(ancestor.path, k.value) for k in keywords if k.arg == "metaclass")
        hooks = [meaning and meaning.symbol for meaning in metaclasses]
        hooks += [program.member(ancestor, "__init_subclass__")] if ancestor != symbol else []
        for hook in filter(None, hooks):
            found |= _handling_in(program, hook)
    return found


def handling_by(program: Program, path: str, callee: ast.expr) -> Handling:
    """What a call may do with a definition that it is given."""
    meaning = program.resolve_expression(path, callee)
    if meaning and meaning.symbol:
        return _handling_in(program, meaning.symbol)
    if isinstance(callee, ast.Attribute) and (method := _method_of_variable(program, path, callee)):
        return _handling_in(program, method)
    name = meaning.name if meaning else ""
    if name in _CLICK:
        return Handling(frozenset(["__name__", "__doc__"]))
    return Handling() if name in _TRANSPARENT or name.startswith(_ONLY_WRAP) else _UNKNOWN


def _callee(decorator: ast.expr) -> ast.expr:
    return decorator.func if isinstance(decorator, ast.Call) else decorator


def _method_of_variable(program: Program, path: str, callee: ast.Attribute) -> Symbol | None:
    """For `app.route` after `app = App()`, the method of the repository's class."""
    holder = (meaning := program.resolve_expression(path, callee.value)) and meaning.symbol
    if holder and holder.is_variable:
        values = program.values(holder)
        made = len(values) == 1 and isinstance(values[0], ast.Call) and values[0].func
        holder = made and (meaning := program.resolve_expression(holder.path, made)) and meaning.symbol
    return program.inherited_member(holder, callee.attr) if holder and holder.is_class else None


@computed_once
def _handling_in(program: Program, code: Symbol) -> Handling:
    return _follow(program, code, set())


def _follow(program: Program, code: Symbol, seen: set[Symbol]) -> Handling:
    """What a function, class or variable of the repository may do with a definition that it is called with."""
    if code in seen:
        return Handling()
    seen.add(code)
    found = Handling(frozenset(name for node in program.definitions(code) for name in _words(node)))
    if code.is_class:
        ancestry = program.ancestry(code)
        is_foreign = ancestry.has_foreign_base and not {"type", "property", "abc.ABCMeta"} >= {*ancestry.other_bases}
        for member in (member for each in ancestry.classes for member in program.members(each)):
            if member.short_name in ("__init__", "__new__", "__call__"):
                found |= _follow(program, member, seen)
        return found | Handling(is_unknown=is_foreign)
    for node in program.definitions(code):
        if isinstance(node, FUNCTIONS):
            for function, given in _decorating_functions(node, set()):
                found |= _uses_of_given(program, code, function, given, seen)
        elif value := getattr(node, "value", None):  # An alias, or a decorator that a call made.
            meaning = program.resolve_expression(code.path, _callee(value))
            if meaning and meaning.symbol:
                found |= _follow(program, meaning.symbol, seen)
            elif not meaning or meaning.name not in _TRANSPARENT:
                found |= _UNKNOWN
    return found


def _words(node: ast.AST) -> set[str]:
    """The names, attributes and one-word strings that code reads. Copying an attribute to its namesake is no read."""
    copies = {part.value for part in ast.walk(node) if _is_copy(part)}
    loaded = (n for n in ast.walk(node) if n not in copies and not isinstance(getattr(n, "ctx", None), ast.Store))
    spelled = (getattr(n, "id", None) or getattr(n, "attr", None) or getattr(n, "value", None) for n in loaded)
    return {word for word in spelled if isinstance(word, str) and word.isidentifier()}


def _is_copy(node: ast.AST) -> TypeGuard[ast.Assign]:
    match node:
        case ast.Assign(targets=[ast.Attribute(attr=target)], value=ast.Attribute(attr=source)):
            return target == source
    return False


def _decorating_functions(function: Function, outer: set[str]) -> Iterator[tuple[Function, set[str]]]:
    """The functions that may run while decorating, each with the names that may hold the definition.

    The innermost wrapper runs only when the decorated function is called, so it is left out.
    """
    inner = [node for node in own_nodes(function.body) if isinstance(node, FUNCTIONS)]
    given = outer | set(scope_of(function).locals) - ({"self"} if function.name != "__init__" else set())
    yield function, given
    for each in inner:
        takes_one = len(each.args.args) == 1 and not each.args.vararg and not each.args.kwarg
        if takes_one or any(isinstance(node, FUNCTIONS) for node in own_nodes(each.body)):
            yield from _decorating_functions(each, given)


def _uses_of_given(program: Program, code: Symbol, function: Function, given: set[str], seen: set[Symbol]) -> Handling:
    found = Handling()
    for node in own_nodes(function.body):
        if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
            # Marking the definition itself, as in `function.is_cached = True`, keeps it nowhere.
            is_a_mark = isinstance(node, ast.Attribute) and dotted_name(node.value) in given
            found |= Handling(is_kept=not is_a_mark and not _is_local_item(node, function))
        elif isinstance(node, ast.Call) and any(names_in(part) & given for part in (*node.args, *node.keywords)):
            found |= _handed_on(program, code, node.func, given, seen)
    return found | Handling(is_kept=bool(scope_of(function).globals))


def _is_local_item(node: ast.Attribute | ast.Subscript, function: Function) -> bool:
    return isinstance(node, ast.Subscript) and dotted_name(node.value) in scope_of(function).locals


def _handed_on(program: Program, code: Symbol, callee: ast.expr, local: set[str], seen: set[Symbol]) -> Handling:
    if dotted_name(callee) in local:
        return Handling()
    meaning = origin_of(program, code.path, callee)
    code_called = meaning.symbol if meaning and not meaning.own_variable else None
    if code_called and meaning == program.resolve_expression(code.path, _callee(callee)):
        return _follow(program, code_called, seen)
    if meaning and (is_plain(meaning) or meaning.name in ("setattr", "warnings.warn")):
        return Handling()
    is_outside = is_from_a_library(program, code.path, callee) or bool(meaning and meaning.name)
    return Handling(is_kept=True, is_unknown=is_outside)
