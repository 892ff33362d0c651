"""Finds code whose text is the same, but whose names or attributes now find something else."""

import ast
from collections.abc import Iterator
from functools import cached_property

from rlm_cli.analysis.meanings import Origin
from rlm_cli.analysis.mentions import Mention, everywhere, spelling
from rlm_cli.analysis.module_names import module_stem
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.receivers import is_of_another_class, receiver_of
from rlm_cli.analysis.references import family_of, mentioners, readers_of, uses_of
from rlm_cli.analysis.scopes import mangled
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import dotted_name
from rlm_cli.behavior.accounting.class_survey import is_only_declared
from rlm_cli.behavior.accounting.import_steps import outside_functions
from rlm_cli.behavior.libraries import COMMON_ATTRIBUTES

_STAR_IMPORT = "import *"


class StaleReaders:
    def __init__(self, base: Program, head: Program) -> None:
        self._base, self._head, self._change = base, head, head.change

    @cached_property
    def is_every_name_as_before(self) -> bool:
        """Whether the change only edits the insides of functions, as many do. No name then needs to be looked up."""
        for file in self._change.python_files:
            if file.old_path != file.new_path:
                return False
            old, new = self._base.module(file.path), self._head.module(file.path)
            if outside_functions(old.tree) != outside_functions(new.tree):
                return False
            if (old.rebound, old.reassignments) != (new.rebound, new.reassignments):
                return False
        return True

    def elsewhere(self) -> Iterator[tuple[Symbol, Symbol]]:
        """The symbols and modules in untouched files that name something which moved."""
        head, found = self._head, {}
        for name, beside in () if self.is_every_name_as_before else sorted(self._names_that_moved()):
            paths = [path for path in head.mentioning(name) if path in head.product and _holds(head, path, beside)]
            found |= dict.fromkeys([*(head.symbols(path)[""] for path in paths), *mentioners(head, name, paths)])
        untouched = (symbol for symbol in found if symbol.path not in self._change.by_new_path)
        return ((self._base.symbols(symbol.path)[symbol.qualname], symbol) for symbol in untouched)

    def reads_otherwise(self, old: Symbol, new: Symbol) -> bool:
        """Whether a name that the symbol uses now means something else."""
        before, after = uses_of(self._base, old).meanings, uses_of(self._head, new).meanings
        # An annotation that is now evaluated brings in names that were never looked up before.
        new_names = filter(str.isidentifier, after.keys() - before.keys())
        is_undefined = any(self._head.is_undefined(new.path, name) for name in new_names)
        return is_undefined or any(after.get(name, meaning) != meaning for name, meaning in before.items())

    def repointed(self, old_path: str, new_path: str) -> Iterator[str]:
        """The names that a module offers on both sides, with another meaning."""
        before, after = _offered_names(self._base, old_path), _offered_names(self._head, new_path)
        old, new = self._base.module(old_path), self._head.module(new_path)
        for name in sorted(before & after):
            lines = [[(item.module, item.name) for item in module.imports.get(name, ())] for module in (old, new)]
            is_plain = lines[0] == lines[1] and old.bindings.get(name) == new.bindings.get(name) == 1
            is_plain &= not old.is_package and not any("*" in module.imports for module in (old, new))
            if not is_plain and self._base.resolve(old_path, name) != self._head.resolve(new_path, name):
                yield name

    def readers_of_lost_attributes(self) -> Iterator[tuple[str, Symbol, bool]]:
        """Each lost name, a symbol that still uses it, and whether running that symbol would show a break.

        It would not if the object is of no known class, since the search then makes one up that has the attribute.
        """
        head = self._head
        for member, home in self._lost_members():
            name, family = member.short_name, family_of(head, home)
            is_shared = name in COMMON_ATTRIBUTES or (member.is_function and head.defines_attribute(name))
            for place in everywhere(head, name):
                if _is_an_attribute(place) and not is_of_another_class(place, family):
                    yield name, place.holder, is_shared or receiver_of(place) is not None
            readers = (self._change.new_self(reader) for reader in readers_of(self._base, member))
            for new in (new for new in readers if new and name in uses_of(head, new).attributes):
                if not any(_is_an_attribute(place) and place.holder == new for place in spelling(head, new.path, name)):
                    yield name, new, True
        for name in sorted(self._attributes_no_longer_set()):
            for place in filter(_is_an_attribute, everywhere(head, name)):
                yield name, place.holder, not name.startswith("_") or receiver_of(place) is not None

    def _old_paths(self) -> list[str]:
        return [file.old_path for file in self._change.python_files if file.old_path in self._base.product]

    def _lost_members(self) -> Iterator[tuple[Symbol, Symbol]]:
        """Members that are no longer there under their name, each with what its class became."""
        for member in (symbol for path in self._old_paths() for symbol in self._base.symbols(path).values()):
            home = (owner := self._base.owner(member)) and self._change.new_self(owner)
            twin, name = self._change.new_self(member), member.short_name
            if not home or name.endswith("__") or (twin and (twin.short_name, twin.owner) == (name, home.qualname)):
                continue
            if not self._head.inherited_member(home, name) and not is_only_declared(self._base, member):
                yield member, home

    def _attributes_no_longer_set(self) -> set[str]:
        """Attributes of `self` that a class used to set, and that now nothing sets or defines."""
        lost = set()
        for path in self._old_paths():
            new_path = self._change.new_path(path)
            lost |= _set_on_self(self._base, path) - (_set_on_self(self._head, new_path) if new_path else set())
        return {name for name in lost if not self._head.defines_attribute(name)}

    def _names_that_moved(self) -> set[tuple[str, str]]:
        """Names that other modules may import and that mean something else now, each with a word that those hold."""
        names: set[tuple[str, str]] = set()
        for file in self._change.python_files:
            is_product = file.old_path in self._base.product or file.path in self._head.product
            if not file.path.endswith(".py") or not is_product:
                continue
            if file.new_path != file.old_path:  # It may also hide another module, or stop hiding one.
                names |= {(module_stem(path), "") for path in (file.old_path, file.new_path) if path}
            if file.old_path:
                names |= self._names_of(file.old_path, file.new_path if file.new_path == file.old_path else None)
        return names

    def _names_of(self, path: str, new_path: str | None) -> set[tuple[str, str]]:
        old, gone, changed = self._base.module(path), set(self._base.module(path).bindings), set()
        if new_path:
            new = self._head.module(new_path)
            gone = {name for name in gone if name not in new.bindings or (old.exports(name) and not new.exports(name))}
            changed = {(name, "") for name in self.repointed(path, new_path)}
            gained = {name for name in new.bindings if new.exports(name)} - set(filter(old.exports, old.bindings))
            changed |= {(name, _STAR_IMPORT) for name in gained - {"*"}}
        # Half the repository names `os`. Only those that name this module can have got it from here.
        is_own = {name: self._base.resolve(path, name).origin is Origin.SYMBOL for name in gone - {"*"}}
        return changed | {(name, "" if own else module_stem(path)) for name, own in is_own.items()}


def _offered_names(program: Program, path: str) -> set[str]:
    """The names that a module binds, and those that `import *` brings in from the repository."""
    paths, names = [path], set()
    for current in paths:
        module = program.module(current)
        names |= {name for name in module.bindings if current == path or module.exports(name)}
        sources = (program.path_of(item.module, current) for item in module.imports.get("*", ()))
        paths += [source for source in dict.fromkeys(sources) if source and source not in paths]
    return names - {"*"}


def _is_an_attribute(place: Mention) -> bool:
    """Whether the place reads an attribute of an object, and not of a module, in code or in a format string."""
    if isinstance(place.node, ast.Constant):
        return "{" in str(place.node.value)
    is_read = isinstance(place.node, ast.Attribute) and isinstance(place.node.ctx, ast.Load)
    return is_read and not place.meaning_of(place.node)


def _holds(program: Program, path: str, text: str) -> bool:
    return program.index.has_star_import(path) if text == _STAR_IMPORT else text.encode() in program.texts[path]


def _set_on_self(program: Program, path: str) -> set[str]:
    """The attributes that a module sets on `self`, and its mangled names, which change when a class is renamed."""
    found = set()
    for owner in (symbol for symbol in program.symbols(path).values() if symbol.is_class):
        parts = (part for node in program.definitions(owner) for part in ast.walk(node))
        stores = (part for part in parts if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store))
        names = {part.attr for part in stores if dotted_name(part.value) == "self"}
        spelled = names | {member.short_name for member in program.members(owner)}
        found |= names | ({mangled(name, owner.qualname) for name in spelled} - spelled)
    return found
