"""Follows a global name through imports to its definition.

After `from shop.cart import total as add`, the name `add` means the symbol `total` of `shop/cart.py`. If the change
renames or moves `total`, both sides use its new place as the key, so code that only follows the rename means the same
on both. A name that is bound twice, or that code may replace, is unsettled: its key records how it is bound.
"""

import builtins
import posixpath
import threading
from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING

from rlm_cli.analysis.meanings import Meaning, Origin
from rlm_cli.analysis.symbols import Symbol

if TYPE_CHECKING:
    from rlm_cli.analysis.program import Program

# Python's own library replaces these.
_REDIRECTED = ("sys.stdin", "sys.stdout", "sys.stderr")
_SETS_AN_ATTRIBUTE = r"(?<!self)\.{0}\s*[-+*|&]?=(?!=)|setattr\(.*(?<!\w){0}(?!\w)"


class _Trail(threading.local):
    """The lookups that one thread has made for the name that it is resolving."""

    def __init__(self) -> None:
        self.meanings: dict[tuple[str, str], Meaning] = {}
        self.circles = 0


class Resolver:
    """The part of a `Program` that looks names up."""

    def __init__(self, program: "Program") -> None:
        self._program = program
        self._meanings: dict[tuple[str, str], Meaning] = {}
        self._trail = _Trail()

    def resolve(self, path: str, name: str) -> Meaning:
        key, trail = (path, name), self._trail
        if key in self._meanings:
            return self._meanings[key]
        if key in trail.meanings:
            trail.circles += 1
            return trail.meanings[key]
        is_outermost, circles = not trail.meanings, trail.circles
        # While it is being looked up, a circular import finds it undefined.
        trail.meanings[key] = self.undefined(path, name)
        try:
            meaning = trail.meanings[key] = self._look_up(path, name)
        finally:
            if is_outermost:
                trail.meanings.clear()
        # An answer that met a circle depends on where the circle was entered, so no other lookup may reuse it.
        if trail.circles == circles:
            self._meanings[key] = meaning
        return meaning

    def imported(self, module: str, name: str | None, importer: str) -> Meaning:
        program = self._program
        path = program.path_of(module, importer)
        is_ours = path is not None or module in program.index.packages
        if name is None:
            key = self._new_path(path) if path else module
            return Meaning(Origin.MODULE, ("module", key), name=module) if is_ours else _external(module)
        if not is_ours:
            return self.external(module, name)
        inner = f"{module}.{name}"
        is_submodule = program.path_of(inner, importer) is not None or inner in program.index.packages
        if path is None or (is_submodule and (path == importer or name not in program.module(path).bindings)):
            return self.imported(inner, None, importer)
        return self.resolve(path, name)

    def undefined(self, path: str, name: str) -> Meaning:
        """The meaning of a name that nothing binds."""
        return self._unsettled(path, name, "undefined")

    def _look_up(self, path: str, name: str) -> Meaning:
        program, module = self._program, self._program.module(path)
        imports, symbol = module.imports.get(name, []), program.symbols(path).get(name)
        meanings = list(dict.fromkeys(self.imported(item.module, item.name, path) for item in imports))
        if name not in module.bindings and name not in module.rebound:
            return self._starred(path, name) or self._unbound(path, name)
        # A later `import *` binds it again.
        if (starred := self._starred(path, name, after=module.first_lines.get(name, 0))) and starred not in meanings:
            meanings.append(starred)
        if symbol and self._is_hidden_by_a_submodule(path, name):
            meanings.append(self.imported(f"{module.name}.{name}", None, path))
        is_rebound = name in module.rebound or program.is_reassigned(module.name, name)
        is_certain = name in module.always_bound
        if symbol and not meanings:
            is_stable = module.bindings[name] == 1 and not is_rebound
            is_stable &= not symbol.is_variable or not program.count(_SETS_AN_ATTRIBUTE, name)
            return Meaning(Origin.SYMBOL, program.key(symbol), symbol, is_stable=is_stable, is_certain=is_certain)
        if len(meanings) == 1 and module.bindings[name] == len(imports) and not is_rebound:
            if meanings[0].is_stable:
                return replace(meanings[0], is_certain=is_certain)
            # An import keeps the value of that moment.
            key = ("copy", self._new_path(path), meanings[0].key)
            return Meaning(Origin.UNSETTLED, key, meanings[0].symbol, meanings[0].name, is_stable=False)
        is_imported_last = bool(symbol and imports and imports[-1].line > symbol.spans[-1][0])
        how = (module.bindings.get(name), is_imported_last, *(meaning.key for meaning in meanings))
        if symbol and (key := program.key(symbol))[0] == self._new_path(path):
            return self._unsettled(path, key[1], how, symbol)  # Under its new name.
        symbol = symbol or next((meaning.symbol for meaning in meanings if meaning.symbol), None)
        return self._unsettled(path, name, how, symbol)

    def _is_hidden_by_a_submodule(self, path: str, name: str) -> bool:
        """Whether a package later imports its submodule of this name, which binds the name again."""
        module = self._program.module(path)
        imports = (item for items in module.imports.values() for item in items) if module.is_package else ()
        lines = [item.line for item in imports if f"{item.module}.".startswith(f"{module.name}.{name}.")]
        return bool(lines) and min(lines) > module.first_lines.get(name, 0)

    def _starred(self, path: str, name: str, after: int = 0) -> Meaning | None:
        """What the last `import *` that has the name gives, among those after a line."""
        program, stars = self._program, self._program.module(path).imports.get("*", [])
        for item in reversed([star for star in stars if star.line > after]):
            source = program.path_of(item.module, path)
            if source is None:
                return self._unsettled(path, name, tuple(star.module for star in stars))
            may_have_it = name.encode() in program.texts.get(source, b"") or program.index.has_star_import(source)
            if may_have_it and program.module(source).exports(name):
                meaning = self.resolve(source, name)
                if meaning.origin is not Origin.BUILTIN and meaning != self.undefined(source, name):
                    return replace(meaning, is_certain=meaning.is_certain and not item.optional)
        return None

    def _unbound(self, path: str, name: str) -> Meaning:
        if name in ("__name__", "__doc__"):
            return Meaning(Origin.UNSETTLED, (self._new_path(path), name), is_stable=False)
        if name in ("__file__", "__package__", "__spec__", "__path__", "__loader__"):  # These do not follow a move.
            return Meaning(Origin.UNSETTLED, (posixpath.dirname(path), self._new_path(path), name), is_stable=False)
        if hasattr(builtins, name) and not self._program.is_reassigned("builtins", name):
            return Meaning(Origin.BUILTIN, ("builtin", name), name=name)
        return self.undefined(path, name)

    def external(self, module: str, name: str) -> Meaning:
        is_stable = f"{module}.{name}" not in _REDIRECTED and not self._program.is_reassigned(module, name)
        return _external(f"{module}.{name}", is_stable)

    def _unsettled(self, path: str, name: str, how: Hashable, symbol: Symbol | None = None) -> Meaning:
        return Meaning(Origin.UNSETTLED, (self._new_path(path), name, how), symbol, is_stable=False)

    def _new_path(self, path: str) -> str:
        return (self._program.change.new_path(path) or f"removed {path}") if self._program.is_base else path


def _external(dotted: str, is_stable: bool = True) -> Meaning:
    return Meaning(Origin.EXTERNAL, ("external", dotted), name=dotted, is_stable=is_stable)
