"""Finds the recorded code that can notice that some names mean something else.

A test goes as it did until it reads a changed name, so the search is in the code as it was recorded, and by word.
Say `LIMIT` is edited:

    LIMIT = 5                   The edit.
    MOST = LIMIT * 2            This only binds a name, so `MOST` is changed too.
    def cap(n): return MOST     This function is stale, and the tests that called it run.
    register(LIMIT)             This may do anything at import, so every test runs.

Code that lists names or computes them, such as `dir(cart)`, counts as reading them all. `globals()` can only reach
those of its own module, and `getattr(self, name)` only the members of classes.
"""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from rlm_cli.analysis.syntax import FUNCTIONS, IMPORTS, Function, dotted_name, is_text
from rlm_cli.testrun.selection.declarations import Declarations, bound_by, is_used_unnamed, running

# These read what a definition says about itself.
_READ_DESCRIPTIONS = {"__doc__", "getdoc", "__annotations__", "get_type_hints", "get_annotations", "getfullargspec"}
_READ_DESCRIPTIONS |= {"__defaults__", "__kwdefaults__", "__code__", "__dataclass_fields__", "doctest", "pydoc"}
# These come across names that the code does not spell. So do the next, unless they are given a constant.
_LIST_NAMES = {"globals", "locals", "vars", "dir", "eval", "exec", "__dict__", "getmembers", "getmembers_static"}
_LIST_NAMES |= {"__globals__"}
_TAKE_A_NAME = {"getattr": 1, "hasattr": 1, "getattr_static": 1, "attrgetter": 0, "methodcaller": 0}
_FIND_MODULES = {"walk_packages", "iter_modules", "import_module", "__import__", "__subclasses__", "modules"}
_FIND_OR_LIST = _FIND_MODULES | _LIST_NAMES
# These are often given a package's name, and do not load it.
_TAKE_A_LABEL = {"version", "distribution", "get_distribution", "getLogger"}
REFLECTIVE_WORDS = (*_READ_DESCRIPTIONS, "signature", *_LIST_NAMES, *_TAKE_A_NAME, *_FIND_MODULES)
_WORD = re.compile(r"[^\W\d]\w*")


class RunsAtImportError(Exception):
    """Code with effects of its own may read a changed name at import. The argument is the line."""


@dataclass
class Changed:
    """The words that are affected so far."""

    names: set[str] = field(default_factory=set)
    # Only their docstrings or annotations differ.
    described: set[str] = field(default_factory=set)
    # The modules, packages and classes that hold any of those, and the files of the modules.
    modules: set[str] = field(default_factory=set)
    classes: set[str] = field(default_factory=set)
    paths: set[str] = field(default_factory=set)

    @property
    def words(self) -> set[str]:
        return self.names | self.described | self.modules | self.classes


class _Unspelled(Enum):
    """The names that some code may come across without spelling them."""

    OF_ITS_MODULE = auto()
    MEMBERS = auto()
    ANY = auto()


class _Uses(NamedTuple):
    # Every word in some code, and those that it does more with than to call them or take an attribute.
    words: set[str]
    handed_on: set[str]
    reads_descriptions: bool
    unspelled: set[_Unspelled]


class ModuleReaders:
    """Looks through one module. `is_shared` says whether a function ran for every test, as at import."""

    def __init__(
        self,
        path: str,
        tree: ast.Module,
        declarations: Declarations,
        is_plain_class: Callable[[str], bool],
        is_shared: Callable[[Function], bool],
    ) -> None:
        self._path, self._tree, self._declarations = path, tree, declarations
        self._is_plain_class, self._is_shared = is_plain_class, is_shared
        self._all = _uses([tree])
        self._known: dict[int, _Uses] = {}

    def spread(self, changed: Changed) -> bool:
        """Add the names that the module binds to something changed, and say if there are any.

        Raises RunsAtImportError.
        """
        binds_any = False
        for node, owners in _statements(self._tree.body, ()):
            for names, uses in self._bindings(node):
                if not self._notices(uses, changed, is_at_import=True):
                    continue
                is_plain = all(self._is_plain_class(each.name) and self._is_plain(each) for each in owners)
                if not is_plain or not self._is_plain(node) or any(map(is_used_unnamed, names - {"__init__"})):
                    raise RunsAtImportError(node.lineno)
                is_changed = uses.unspelled or uses.reads_descriptions or not uses.words.isdisjoint(changed.names)
                is_changed = is_changed or not uses.handed_on.isdisjoint(changed.modules)
                changed.classes.update(each.name for each in (*owners, node) if isinstance(each, ast.ClassDef))
                bound = names - {"__init__"} | {owner.name for owner in owners}
                (changed.names if is_changed else changed.described).update(bound)
                binds_any = True
        for name, alias in self._aliases():
            for words in (changed.names, changed.described, changed.modules):
                words.update([alias] * (name in words))
        return binds_any

    def passes_on(self, changed: Changed) -> bool:
        """Whether the module imports a changed name, and so has it too."""
        imports = (node for node in running(self._tree.body) if isinstance(node, ast.ImportFrom))
        return any(alias.name in {"*", *changed.names, *changed.described} for node in imports for alias in node.names)

    def stale_functions(self, changed: Changed) -> Iterator[Function]:
        """Raises RunsAtImportError."""
        for function in (node for node in ast.walk(self._tree) if isinstance(node, FUNCTIONS)):
            is_shared = self._is_shared(function)
            if self._notices(self._uses_of(function, _own_code(function)), changed, is_at_import=is_shared):
                if is_shared:
                    raise RunsAtImportError(function.lineno)
                yield function

    def may_notice_later(self, function: Function, changed: Changed) -> bool:
        """Whether a stale function leaves code to run after its call that may notice the change too."""
        parts = list(ast.walk(function))
        if any(isinstance(part, ast.Yield | ast.YieldFrom | ast.Await) for part in parts):
            return True
        later = (part for part in parts if isinstance(part, ast.Lambda | ast.GeneratorExp))
        return any(self._notices(self._uses_of(part, [part]), changed, is_at_import=False) for part in later)

    def notices_anywhere(self, changed: Changed, is_at_import: bool) -> bool:
        """For a module whose calls are not counted."""
        return self._notices(self._all, changed, is_at_import)

    def acting_line(self, changed: Changed, is_inert: Callable[[ast.stmt], bool]) -> int | None:
        """The line of a statement that reads a changed name, and may affect other modules."""
        acting = (node for node in running(self._tree.body) if not is_inert(node))
        return next((n.lineno for n in acting if self._notices(self._uses_of(n, [n]), changed, True)), None)

    def _notices(self, uses: _Uses, changed: Changed, is_at_import: bool) -> bool:
        if not uses.words.isdisjoint(changed.names) or not uses.handed_on.isdisjoint(changed.described):
            return True
        if not uses.handed_on.isdisjoint(changed.modules):
            return True
        reflects = self._may_come_across(uses, changed) or (uses.reads_descriptions and not is_at_import)
        if not is_at_import:
            return reflects
        # At import, a decorator reads only what it is given, and whoever gives it that is looked at too.
        whole, holders = self._all, changed.modules | changed.classes | changed.described
        is_near = self._path in changed.paths or not whole.words.isdisjoint(holders | _FIND_MODULES)
        may_name_one = bool(whole.unspelled) or not uses.words.isdisjoint(holders | changed.names)
        is_read = uses.reads_descriptions and may_name_one
        is_own_docstring = "" in changed.described and "__doc__" in uses.handed_on
        return is_near and (reflects or is_read or is_own_docstring)

    def _may_come_across(self, uses: _Uses, changed: Changed) -> bool:
        holds_one = {
            _Unspelled.OF_ITS_MODULE: self._path in changed.paths,
            _Unspelled.MEMBERS: bool(changed.classes),
            _Unspelled.ANY: True,
        }
        return bool(changed.names) and any(holds_one[kind] for kind in uses.unspelled)

    def _bindings(self, node: ast.stmt) -> Iterator[tuple[set[str], _Uses]]:
        """The names that a statement binds, with what is evaluated for them."""
        if isinstance(node, FUNCTIONS):
            # Only a decorator can make anything of an annotation at import.
            header = [node.args, node.returns] if not self._declarations.is_passive(node) else _defaults(node)
            yield {node.name}, self._uses_of(node.args, [*node.decorator_list, *filter(None, header)])
        elif isinstance(node, ast.ClassDef):
            yield {node.name}, self._uses_of(node, [*node.decorator_list, *node.bases, *node.keywords])
        elif not is_text(node) and not isinstance(node, IMPORTS):
            yield bound_by(node), self._uses_of(node, [node])

    def _is_plain(self, node: ast.stmt) -> bool:
        if isinstance(node, ast.ClassDef):
            return self._declarations.has_a_plain_header(node)
        return self._declarations.is_passive(node)

    def _aliases(self) -> Iterator[tuple[str, str]]:
        aliases = (alias for node in ast.walk(self._tree) if isinstance(node, IMPORTS) for alias in node.names)
        return ((alias.name.rpartition(".")[2], alias.asname) for alias in aliases if alias.asname)

    def _uses_of(self, key: ast.AST, nodes: list[ast.AST]) -> _Uses:
        if id(key) not in self._known:
            self._known[id(key)] = _uses(nodes, without_functions=True)
        return self._known[id(key)]


def _statements(block: list[ast.stmt], owners: tuple[ast.ClassDef, ...]) -> Iterator[tuple[ast.stmt, tuple]]:
    for node in running(block):
        is_main = isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'" and not node.orelse
        if not is_main:
            yield node, owners
        if isinstance(node, ast.ClassDef):
            yield from _statements(node.body, (*owners, node))


def _defaults(function: Function) -> list[ast.expr | None]:
    return [*function.args.defaults, *function.args.kw_defaults]


def _own_code(function: Function) -> list[ast.AST]:
    return [*function.body[is_text(function.body[0]) :]]


def _uses(nodes: list[ast.AST], without_functions: bool = False) -> _Uses:
    """With `without_functions`, the bodies of inner functions are left out, since their calls are counted apart."""
    words, handed_on, unspelled = set[str](), set[str](), set[_Unspelled]()
    pending: list[tuple[ast.AST, bool]] = [(node, True) for node in nodes]
    while pending:
        node, is_handed_on = pending.pop()
        found = _words_of(node)
        words.update(found)
        # Of "shop.cart.fee", only the last is meant.
        handed_on.update(found[-1:] if is_handed_on else ())
        if isinstance(node, ast.Call):
            name = (dotted_name(node.func) or getattr(node.func, "attr", "")).rpartition(".")[2]
            asked = node.args[_TAKE_A_NAME[name] :][:1] if name in _TAKE_A_NAME else []
            if any(not isinstance(each, ast.Constant) for each in asked):
                unspelled.add(_listed_in(node.args[0] if _TAKE_A_NAME[name] else None))
            words.update(["__annotations__"] * (name == "signature"))
        elif isinstance(node, ast.Name) and node.id in ("globals", "locals"):
            unspelled.add(_Unspelled.OF_ITS_MODULE)
        elif isinstance(node, ast.Name | ast.Attribute) and found[-1] in _FIND_OR_LIST:
            unspelled.add(_listed_in(getattr(node, "value", None) if found[-1] == "__dict__" else None))
        pending += _children(node, without_functions)
    return _Uses(words, handed_on, not words.isdisjoint(_READ_DESCRIPTIONS), unspelled)


def _listed_in(holder: ast.expr | None) -> _Unspelled:
    is_no_module = isinstance(holder, ast.Name) and holder.id in ("self", "cls")
    return _Unspelled.MEMBERS if is_no_module else _Unspelled.ANY


def _words_of(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(id=word) | ast.Attribute(attr=word) | ast.keyword(arg=str(word)):
            # Inside `class Cart`, `__total` is also `_Cart__total`.
            return [*re.findall(r"^_[^_]\w*?(__\w+)$", word), word]
        case ast.Constant(value=str(text)):
            return _WORD.findall(text)
        case ast.alias(name=name):
            return name.split(".")
        case ast.MatchClass(kwd_attrs=attributes):
            return attributes
    return []


def _children(node: ast.AST, without_functions: bool) -> Iterator[tuple[ast.AST, bool]]:
    """Each with whether it is handed on, which a callee, the holder of an attribute and the like are not."""
    only_named: list[object] = [getattr(node, name, None) for name in ("func", "annotation", "returns", "type")]
    only_named += [node.value] if isinstance(node, ast.Attribute) and node.attr not in _LIST_NAMES else []
    only_named += [alias for alias in node.names if not alias.asname] if isinstance(node, IMPORTS) else []
    if isinstance(node, ast.Call) and dotted_name(node.func) in ("isinstance", "issubclass"):
        only_named += node.args[1:]
    if isinstance(node, ast.Call) and (dotted_name(node.func) or "").rpartition(".")[2] in _TAKE_A_LABEL:
        only_named += [argument for argument in node.args if isinstance(argument, ast.Constant)]
    skipped = node.body if without_functions and isinstance(node, FUNCTIONS) else []
    for child in ast.iter_child_nodes(node):
        if not any(child is each for each in skipped):
            is_a_sentence = isinstance(child, ast.Constant) and " " in str(child.value)
            yield child, not is_a_sentence and not any(child is each for each in only_named)
