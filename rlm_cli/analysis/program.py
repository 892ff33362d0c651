"""One side's modules as a whole: what each global name means, in terms that hold across renames and moves."""

import ast
import builtins
import posixpath
import re
import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, TypeVar

from rlm_cli.analysis.bindings import Module
from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.module_names import module_name
from rlm_cli.analysis.product_code import is_test
from rlm_cli.analysis.reassignments import ANY_NAME, MAY_REASSIGN_ANY_NAME
from rlm_cli.analysis.symbols import Symbol, SymbolKind
from rlm_cli.analysis.syntax import FUNCTIONS, Function
from rlm_cli.git.paths import join
from rlm_cli.git.snapshot import Snapshot

T = TypeVar("T")
# Python's own library replaces these.
_REDIRECTED = ("sys.stdin", "sys.stdout", "sys.stderr")
_SETS_AN_ATTRIBUTE = r"(?<!self)\.{0}\s*[-+*|&]?=(?!=)|setattr\(.*(?<!\w){0}(?!\w)"


class Origin(Enum):
    SYMBOL = auto()
    MODULE = auto()
    # Imported from outside the repository.
    EXTERNAL = auto()
    BUILTIN = auto()
    # Bound in several ways, or perhaps by `import *`, or not at all.
    UNSETTLED = auto()


@dataclass(frozen=True)
class Meaning:
    origin: Origin
    # Equal on the two sides if the name means the same thing.
    key: Hashable
    symbol: Symbol | None = field(default=None, compare=False)
    # The dotted name of a module, of something external, or of a builtin.
    name: str = field(default="", compare=False)
    # Bound once, and never by a function or from another module.
    is_stable: bool = field(default=True, compare=False)
    # False if it is bound only under an `if`, a `try` or a loop, so that reading it may fail.
    is_certain: bool = field(default=True, compare=False)


class _Trail(threading.local):
    """The lookups that one thread has made for the name that it is resolving."""

    def __init__(self) -> None:
        self.meanings: dict[tuple[str, str], Meaning] = {}
        self.circles = 0


class Program:
    """One side of a change as a whole. Get it from `before` or `after`: all checks share it, from any thread."""

    def __init__(self, change: CodeChange, side: Snapshot, is_base: bool, as_type_checked: bool = False) -> None:
        self._as_type_checked = as_type_checked
        self.change = change
        self.side = side
        self.is_base = is_base
        self.index = change.index(side)
        self._meanings: dict[tuple[str, str], Meaning] = {}
        self._trail = _Trail()
        self._kept: dict[Hashable, Any] = {}

    @classmethod
    def before(cls, change: CodeChange) -> "Program":
        """The code before the change."""
        return change.once((cls, "before"), lambda: cls(change, change.base, is_base=True))

    @classmethod
    def after(cls, change: CodeChange, side: Snapshot | None = None) -> "Program":
        """The code after the change. Given another snapshot, that one, read as if the change had led to it."""
        if side and side != change.head:
            return cls(change, side, is_base=False)
        return change.once((cls, "after"), lambda: cls(change, change.head, is_base=False))

    @property
    def other_side(self) -> "Program":
        return Program.after(self.change) if self.is_base else Program.before(self.change)

    @cached_property
    def as_type_checked(self) -> "Program":
        """The same code as a type checker sees it, with the names that are bound under `if TYPE_CHECKING`."""
        return self if self._as_type_checked else Program(self.change, self.side, self.is_base, as_type_checked=True)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Keeps the result of an analysis of this side.

        Analyses call each other, so waiting for another thread could deadlock. Both compute; the first result stays.
        """
        return self._kept[key] if key in self._kept else self._kept.setdefault(key, compute())

    def counterpart(self, symbol: Symbol) -> Symbol | None:
        """What a symbol of this side is on the other. None if the change adds or removes it."""
        return self.change.new_self(symbol) if self.is_base else self.change.old_self(symbol)

    @property
    def new_spellings(self) -> Mapping[str, str]:
        """How this side's renamed words are spelled after the change. Empty for the side after it."""
        return self.change.renamed_words if self.is_base else {}

    def module(self, path: str) -> Module:
        """The names that a file binds. Both sides share the files that the change did not touch."""

        def find() -> Module:
            name, as_type_checked = module_name(path, self.side), self._as_type_checked
            return self.change.once(
                (self.side.entries.get(path), path, name, as_type_checked),
                lambda: Module(self.index.tree(path) or ast.Module([], []), path, name, as_type_checked),
            )

        return self.once((Module, path), find)

    def symbols(self, path: str) -> dict[str, Symbol]:
        return self.index.outline(path).symbols

    def definitions(self, symbol: Symbol) -> list[ast.stmt]:
        return self.module(symbol.path).definitions.get(symbol.qualname, [])

    def function(self, symbol: Symbol) -> Function | None:
        """Its `def`, if it has just one."""
        nodes = self.definitions(symbol)
        return nodes[0] if len(nodes) == 1 and isinstance(nodes[0], FUNCTIONS) else None

    def owner(self, symbol: Symbol) -> Symbol | None:
        return self.symbols(symbol.path)[symbol.owner] if symbol.owner else None

    def members(self, owner: Symbol) -> list[Symbol]:
        return [symbol for symbol in self.symbols(owner.path).values() if symbol.owner == owner.qualname]

    def key(self, symbol: Symbol) -> tuple[str, str]:
        twin = self.change.new_self(symbol) if self.is_base else symbol
        return (twin.path, twin.qualname) if twin else (f"removed {symbol.path}", symbol.qualname)

    def resolve(self, path: str, name: str) -> Meaning:
        """What a global name means in a module."""
        key, trail = (path, name), self._trail
        if key in self._meanings:
            return self._meanings[key]
        if key in trail.meanings:
            trail.circles += 1
            return trail.meanings[key]
        is_outermost, circles = not trail.meanings, trail.circles
        # While it is being looked up, a circular import finds it undefined.
        trail.meanings[key] = self._unsettled(path, name, "undefined")
        try:
            meaning = trail.meanings[key] = self._look_up(path, name)
        finally:
            if is_outermost:
                trail.meanings.clear()
        # An answer that met a circle depends on where the circle was entered, so no other lookup may reuse it.
        if trail.circles == circles:
            self._meanings[key] = meaning
        return meaning

    def resolve_expression(self, path: str, node: ast.expr) -> Meaning | None:
        """What a name, or a chain of attributes of modules, means."""
        if isinstance(node, ast.Name):
            return self.resolve(path, node.id)
        if isinstance(node, ast.Attribute) and (holder := self.resolve_expression(path, node.value)):
            if holder.origin is Origin.MODULE:
                return self.imported(holder.name, node.attr, path)
            if holder.origin is Origin.EXTERNAL:
                return replace(self._external(holder.name, node.attr), is_certain=holder.is_certain)
        return None

    def imported(self, module: str, name: str | None, importer: str) -> Meaning:
        """What `from module import name` gives, or the module itself."""
        path = self.path_of(module, importer)
        is_ours = path is not None or module in self.packages
        if name is None:
            key = self._head_path(path) if path else module
            return Meaning(Origin.MODULE, ("module", key), name=module) if is_ours else _external(module)
        if not is_ours:
            return self._external(module, name)
        inner = f"{module}.{name}"
        is_submodule = self.path_of(inner, importer) is not None or inner in self.packages
        if path is None or (is_submodule and (path == importer or name not in self.module(path).bindings)):
            return self.imported(inner, None, importer)
        return self.resolve(path, name)

    def path_of(self, module: str, importer: str) -> str | None:
        beside = join(posixpath.dirname(importer), f"{module}.py")
        is_script = join(posixpath.dirname(importer), "__init__.py") not in self.side.entries
        return beside if is_script and beside in self.side.entries else self.paths.get(module)

    def lineage(self, owner: Symbol) -> tuple[list[Symbol], bool]:
        """A class and its ancestors in the repository, and whether it has others."""
        found, others = self.ancestry(owner)
        return found, bool(set(others) - {"object", "abc.ABC", "typing.Generic"})

    def ancestry(self, owner: Symbol) -> tuple[list[Symbol], list[str]]:
        """A class and its ancestors in the repository, and the dotted names of its other bases, empty if unknown."""
        found, others = [owner], []
        for current in found:
            for node in self.definitions(current):
                for base in node.bases if isinstance(node, ast.ClassDef) else []:
                    plain = base.value if isinstance(base, ast.Subscript) else base
                    meaning = self.resolve_expression(current.path, plain)
                    if meaning and meaning.symbol and meaning.symbol.kind is SymbolKind.CLASS:
                        found += [] if meaning.symbol in found else [meaning.symbol]
                    else:
                        others.append(meaning.name if meaning else "")
        return found, others

    def is_reassigned(self, module: str, name: str) -> bool:
        """Whether product code replaces a module's name from outside, or by a computed name."""

        def find() -> bool:
            word, wanted = module.rpartition(".")[2].encode(), {(module, name), (module, ANY_NAME)}
            assignment = re.compile(rb"\.%s(?!\w)[^\n(]*=|del .*\.%s(?!\w)" % ((re.escape(name.encode()),) * 2))
            suspects = (
                path
                for path, text in self.product.items()
                if path in self._may_reassign_any_name or (f".{name}".encode() in text and assignment.search(text))
                if word in text or path == self.paths.get(module)
            )
            return any(wanted & self.module(path).reassignments for path in suspects)

        return self.once(("reassigned", module, name), find)

    def defines_attribute(self, name: str) -> bool:
        """Whether anything in the product defines or sets an attribute of this name."""
        word = re.escape(name.encode()) + rb"(?!\w)"
        definition = re.compile(rb"\bdef\s+%s|^\s+%s\s*[:=]|\.%s[^\n(]*=(?!=)" % (word, word, word), re.MULTILINE)
        return any(definition.search(self.texts[path]) for path in self.mentioning(name) if path in self.product)

    def mentioning(self, word: str) -> list[str]:
        """The modules in whose text a word occurs. Stubs never run, so they are left out."""
        return [path for path in self.index.holding(word) if path.endswith(".py")]

    def count(self, pattern: str, word: str) -> int:
        """How often a pattern, with the word in place of {0}, occurs in the repository's modules."""

        def find() -> int:
            regex = re.compile(pattern.format(re.escape(word)).encode(), re.MULTILINE)
            return sum(len(regex.findall(self.texts[path])) for path in self.mentioning(word))

        return self.once(("count", pattern, word), find)

    @cached_property
    def texts(self) -> dict[str, bytes]:
        """The texts of all modules, for searching."""
        return {path: text for path, text in self.index.texts.items() if path.endswith(".py")}

    @cached_property
    def product(self) -> dict[str, bytes]:
        """The texts of the modules outside the tests."""
        return {path: text for path, text in self.texts.items() if not is_test(self.change, path)}

    @cached_property
    def _may_reassign_any_name(self) -> set[str]:
        return {path for path, text in self.product.items() if MAY_REASSIGN_ANY_NAME.search(text)}

    @property
    def paths(self) -> Mapping[str, str]:
        return self.index.paths

    @property
    def packages(self) -> set[str]:
        return self.index.packages

    def _look_up(self, path: str, name: str) -> Meaning:
        module = self.module(path)
        imports, symbol = module.imports.get(name, []), self.symbols(path).get(name)
        meanings = list(dict.fromkeys(self.imported(item.module, item.name, path) for item in imports))
        if name not in module.bindings and name not in module.rebound:
            return self._starred(path, name) or self._unbound(path, name)
        # A later `import *` binds it again.
        if (starred := self._starred(path, name, after=module.first_lines.get(name, 0))) and starred not in meanings:
            meanings.append(starred)
        if symbol and self._is_hidden_by_a_submodule(path, name):
            meanings.append(self.imported(f"{module.name}.{name}", None, path))
        is_rebound, is_certain = name in module.rebound or self.is_reassigned(module.name, name), name in module.certain
        if symbol and not meanings:
            is_stable = module.bindings[name] == 1 and not is_rebound
            is_stable &= symbol.kind is not SymbolKind.VARIABLE or not self.count(_SETS_AN_ATTRIBUTE, name)
            return Meaning(Origin.SYMBOL, self.key(symbol), symbol, is_stable=is_stable, is_certain=is_certain)
        if len(meanings) == 1 and module.bindings[name] == len(imports) and not is_rebound:
            if meanings[0].is_stable:
                return replace(meanings[0], is_certain=is_certain)
            # An import keeps the value of that moment.
            key = ("copy", self._head_path(path), meanings[0].key)
            return Meaning(Origin.UNSETTLED, key, meanings[0].symbol, meanings[0].name, is_stable=False)
        is_imported_last = bool(symbol and imports and imports[-1].line > symbol.spans[-1][0])
        how = (module.bindings.get(name), is_imported_last, *(meaning.key for meaning in meanings))
        if symbol and (key := self.key(symbol))[0] == self._head_path(path):
            return self._unsettled(path, key[1], how, symbol)  # Under the name that it has at the head.
        symbol = symbol or next((meaning.symbol for meaning in meanings if meaning.symbol), None)
        return self._unsettled(path, name, how, symbol)

    def _is_hidden_by_a_submodule(self, path: str, name: str) -> bool:
        """Importing a package's submodule binds its name in the package."""
        module = self.module(path)
        imports = (item for items in module.imports.values() for item in items) if module.is_package else ()
        lines = [item.line for item in imports if f"{item.module}.".startswith(f"{module.name}.{name}.")]
        return bool(lines) and min(lines) > module.first_lines.get(name, 0)

    def _starred(self, path: str, name: str, after: int = 0) -> Meaning | None:
        """What the last `import *` that has the name gives, among those after a line."""
        for item in reversed([star for star in self.module(path).imports.get("*", []) if star.line > after]):
            source = self.path_of(item.module, path)
            if source is None:
                return self._unsettled(path, name, tuple(star.module for star in self.module(path).imports["*"]))
            text = self.texts.get(source, b"")
            if (name.encode() in text or b"import *" in text) and self.module(source).exports(name):
                meaning = self.resolve(source, name)
                if meaning.origin is not Origin.BUILTIN and meaning != self._unsettled(source, name, "undefined"):
                    return replace(meaning, is_certain=meaning.is_certain and not item.optional)
        return None

    def _unbound(self, path: str, name: str) -> Meaning:
        if name in ("__name__", "__doc__"):
            return Meaning(Origin.UNSETTLED, (self._head_path(path), name), is_stable=False)
        if name in ("__file__", "__package__", "__spec__", "__path__", "__loader__"):  # These do not follow a move.
            return Meaning(Origin.UNSETTLED, (posixpath.dirname(path), self._head_path(path), name), is_stable=False)
        if hasattr(builtins, name) and not self.is_reassigned("builtins", name):
            return Meaning(Origin.BUILTIN, ("builtin", name), name=name)
        return self._unsettled(path, name, "undefined")

    def is_undefined(self, path: str, name: str) -> bool:
        return self.resolve(path, name) == self._unsettled(path, name, "undefined")

    def _external(self, module: str, name: str) -> Meaning:
        is_stable = f"{module}.{name}" not in _REDIRECTED and not self.is_reassigned(module, name)
        return replace(_external(f"{module}.{name}"), is_stable=is_stable)

    def _unsettled(self, path: str, name: str, how: Hashable, symbol: Symbol | None = None) -> Meaning:
        return Meaning(Origin.UNSETTLED, (self._head_path(path), name, how), symbol, is_stable=False)

    def _head_path(self, path: str) -> str:
        return (self.change.new_path(path) or f"removed {path}") if self.is_base else path


def _external(dotted: str) -> Meaning:
    return Meaning(Origin.EXTERNAL, ("external", dotted), name=dotted)
