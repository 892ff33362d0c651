"""Code whose text is the same, but whose names or attributes now find something else."""

from collections.abc import Iterator
from functools import cached_property

from rlm_cli.change.paths import is_test_code
from rlm_cli.change.program import Origin, Program
from rlm_cli.change.references import mentioners, readers_of, uses_of
from rlm_cli.change.symbols import Symbol


class StaleReaders:
    def __init__(self, base: Program, head: Program) -> None:
        self._base, self._head, self._change = base, head, head.change

    def elsewhere(self) -> Iterator[tuple[Symbol, Symbol]]:
        """Also in files that the change did not touch."""
        for name, beside in self._names_that_moved():
            for symbol in mentioners(self._head, name, beside):
                if (old := self._change.old_self(symbol)) and self.reads_otherwise(old, symbol):
                    yield old, symbol
        yield from ((old, new) for old in self._of_lost_members if (new := self._change.new_self(old)))

    def reads_otherwise(self, old: Symbol, new: Symbol) -> bool:
        before, after = uses_of(self._base, old).meanings, uses_of(self._head, new).meanings
        return any(after.get(name, meaning) != meaning for name, meaning in before.items())

    def repointed(self, old_path: str, new_path: str) -> Iterator[str]:
        old, new = self._base.module(old_path), self._head.module(new_path)
        for name in sorted(old.bindings.keys() & new.bindings.keys() - {"*"}):
            lines = [[(item.module, item.name) for item in module.imports.get(name, ())] for module in (old, new)]
            if lines[0] != lines[1] and self._base.resolve(old_path, name) != self._head.resolve(new_path, name):
                yield name

    @cached_property
    def lost_members(self) -> list[Symbol]:
        """Members that are no longer there under their name."""
        files = (file.old_path for file in self._change.python_files if file.old_path and not is_test_code(file.path))
        members = (symbol for path in files for symbol in self._base.symbols(path).values() if symbol.owner)
        return [
            member
            for member in members
            if not member.short_name.endswith("__")
            if (twin := self._change.new_self(member)) is None or twin.short_name != member.short_name
            if (owner := self._base.owner(member)) and self._change.new_self(owner)
        ]

    @cached_property
    def _of_lost_members(self) -> list[Symbol]:
        return [
            reader
            for member in self.lost_members
            for reader in readers_of(self._base, member)
            if (new := self._change.new_self(reader)) and uses_of(self._head, new).may_read(member.short_name)
        ]

    def _names_that_moved(self) -> set[tuple[str, str]]:
        """Names that other modules may import and that mean something else now, each with a word that those hold."""
        names: set[tuple[str, str]] = set()
        for file in self._change.python_files:
            if not file.old_path or not file.path.endswith(".py") or is_test_code(file.path):
                continue
            old = self._base.module(file.old_path)
            home = old.name.rpartition(".")[2]
            gone, changed = set(old.bindings), {home}
            if file.new_path == file.old_path:
                new = self._head.module(file.path)
                gone = {n for n in gone if n not in new.bindings or (old.exports(n) and not new.exports(n))}
                changed = set(self.repointed(file.old_path, file.path))
            # Half the repository names `os`. Only those that name this module can have got it from here.
            is_own = {name: self._base.resolve(file.old_path, name).origin is Origin.SYMBOL for name in gone - {"*"}}
            names |= {(name, "") for name in changed} | {(name, "" if own else home) for name, own in is_own.items()}
        return names
