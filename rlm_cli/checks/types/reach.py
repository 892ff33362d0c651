"""The code in which a change can make pyright say something else.

It follows names: from what changed to the code that uses it, and on wherever that code's own type is inferred.
"""

import ast
import re
from collections import defaultdict
from difflib import SequenceMatcher

from rlm_cli.change.code_change import CodeChange
from rlm_cli.change.files import ChangedFile
from rlm_cli.change.syntax import tokens
from rlm_cli.checks.types.sources import Sources
from rlm_cli.checks.types.units import Kind, Unit
from rlm_cli.runners.pyright_session import Spans

# These hold for a whole file, or are types that `ast` does not show.
_DIRECTIVE = re.compile(rb"^[ \t]*#\s*(?:pyright:|type:\s*ignore).*|#\s*type:(?!\s*ignore).*", re.MULTILINE)
_TYPE_COMMENT = re.compile(rb"#\s*type:(?!\s*ignore)")
_STAR_IMPORT = re.compile(rb"import\s*\*")
# By these an object fits the standard library's protocols, where it is used without the member being named.
_OF_PROTOCOLS = {"read", "readline", "readlines", "readinto", "write", "writelines", "flush", "close", "aclose"}
_OF_PROTOCOLS |= {"seek", "tell", "fileno", "keys", "items", "values", "get", "send", "throw"}
# Past this, whole files cost pyright less than following names costs rlm.
_MOST_UNITS = 1500


class Reach:
    def __init__(self, change: CodeChange, base: Sources, head: Sources) -> None:
        self._change, self._base, self._head = change, base, head
        self._whole: set[str] = set()
        self._checked: dict[str, set[Unit]] = defaultdict(set)
        # For each file, the names that may have another type there, and classes with such a member.
        self._changed: dict[str, set[str]] = defaultdict(set)
        self._holders: dict[str, set[str]] = defaultdict(set)
        self._followed: set[tuple[str, str, bool]] = set()
        self._redeclared: set[Unit] = set()
        self._pending: dict[str, None] = {}

    def spans(self) -> Spans:
        for file in self._change.python_files:
            self._start(file)
        while self._pending:
            if sum(map(len, self._checked.values())) > _MOST_UNITS:
                self._whole.update(*(self._head.seen_by(file.path) for file in self._change.python_files))
                break
            path = next(iter(self._pending))
            del self._pending[path]
            self._visit(path)
        parts = {path: lines_of(units) for path, units in self._checked.items() if units}
        return dict(sorted((parts | dict.fromkeys(self._whole & self._change.head.entries.keys())).items()))

    def _start(self, file: ChangedFile) -> None:
        change, path = self._change, file.path
        if file.old_path != file.new_path:
            self._whole.update(*(self._head.seen_by(name) for name in (file.old_path, file.new_path) if name))
            return
        old, new = self._base.units(path), self._head.units(path)
        texts = [side.read(path) or b"" for side in (change.base, change.head)]
        if old is None or new is None or _TYPE_COMMENT.search(b"".join(texts)):
            self._whole |= self._head.seen_by(path)
            return
        if _DIRECTIVE.search(texts[0]) or _DIRECTIVE.search(texts[1]):
            self._whole.add(path)
        matcher = SequenceMatcher(None, [unit.signature for unit in old], [unit.signature for unit in new], False)
        for action, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            before, after = old[old_start:old_end], new[new_start:new_end]
            if action == "equal":
                for pair in zip(before, after, strict=True):
                    self._compare_bodies(path, *pair)
                continue
            self._checked[path].update(after)
            for unit in (*before, *after):
                if unit.kind is Kind.CONTROL or (not unit.owner and "__getattr__" in unit.defines):
                    self._whole |= self._head.seen_by(path)
                is_kept = any(unit.defines == other.defines for other in (after if unit in before else before))
                self._redeclare(path, unit, changes_members=not is_kept)

    def _compare_bodies(self, path: str, old: Unit, new: Unit) -> None:
        # A line that was added or removed at its end lies just outside it.
        if (
            not self._change.lines(path).touches(new.first, new.last + 1)
            and old.last - old.first == new.last - new.first
        ):
            return
        self._checked[path].add(new)
        if new.kind is Kind.FUNCTION and list(tokens(old.node)) != list(tokens(new.node)):
            is_generator = [any(isinstance(n, ast.Yield | ast.YieldFrom) for n in ast.walk(u.node)) for u in (old, new)]
            is_inferred = new.passes_on() or is_generator[0] != is_generator[1]
            self._spread(path, new, old.stores | new.stores | (new.defines if is_inferred else frozenset()))

    def _visit(self, path: str) -> None:
        units = self._head.units(path)
        if units is None or _TYPE_COMMENT.search(self._change.head.read(path) or b""):
            self._whole |= self._head.seen_by(path)
            return
        changed, holders = self._changed[path], self._holders[path]
        for unit in units:
            if unit.parent in self._redeclared or not changed.isdisjoint(unit.head_uses):
                self._checked[path].add(unit)
                self._redeclare(path, unit)
            elif not changed.isdisjoint(unit.body_uses):
                self._checked[path].add(unit)
                self._spread(path, unit, unit.stores | (unit.defines if unit.passes_on(changed) else frozenset()))
            if not (holders.isdisjoint(unit.head_uses) and holders.isdisjoint(unit.body_uses)):
                self._checked[path].add(unit)
                for name in unit.defines if unit.kind is not Kind.FUNCTION and not unit.owner else ():
                    self._follow(path, name, is_holder=True)

    def _redeclare(self, path: str, unit: Unit, changes_members: bool = False) -> None:
        if unit in self._redeclared:
            return
        self._redeclared.add(unit)
        self._pending[path] = None
        self._spread(path, unit, unit.defines | unit.stores)
        is_field = isinstance(unit.node, ast.AnnAssign) and unit.owner and _may_have_fields(unit.owner)
        if unit.owner and unit.kind is not Kind.TEXT and (is_field or (changes_members and _is_decorated(unit))):
            self._redeclare_class(path, unit.owner)

    def _spread(self, path: str, unit: Unit, names: frozenset[str]) -> None:
        """Those names, which the unit gives their types, may have changed."""
        for name in names:
            self._follow(path, name, is_member=bool(unit.owner) and name not in _globals_of(unit))
        if not (unit.owner and names):
            return
        if any(map(self._is_used_unnamed, names)):
            self._redeclare_class(path, unit.owner)
        for name in unit.owner.defines:
            self._follow(path, name, is_holder=True)

    def _redeclare_class(self, path: str, unit: Unit) -> None:
        """By its name, so that it works for a class of the base too."""
        for name in unit.defines:
            self._follow(path, name, is_member=bool(unit.owner))

    def _is_used_unnamed(self, member: str) -> bool:
        if member in _OF_PROTOCOLS or (member.startswith("__") and member.endswith("__")):
            return True
        files = set(self._head.holding("Protocol")).intersection(self._head.holding(member))
        members = (unit for path in files for unit in self._head.units(path) or () if member in unit.defines)
        return any(unit.owner and {"Protocol", ".Protocol"} & unit.owner.head_uses for unit in members)

    def _follow(self, origin: str, name: str, is_member: bool = False, is_holder: bool = False) -> None:
        if (key := (origin, f".{name}" if is_member else name, is_holder)) in self._followed:
            return
        self._followed.add(key)
        holding = self._head.holding(name)
        for path in holding if holding == [origin] else self._head.seen_by(origin).intersection(holding):
            is_bare = not is_member and (path == origin or bool(_STAR_IMPORT.search(self._head.texts[path])))
            names, known = {f".{name}", *[name] * is_bare}, (self._holders if is_holder else self._changed)[path]
            if not names <= known:
                known |= names
                self._pending[path] = None


def lines_of(units: set[Unit]) -> list[tuple[int, int]]:
    """With the classes that they are members of: that is where pyright says what a class lacks."""
    found = set()
    for unit in units:
        while unit:
            found.add((unit.first, unit.last))
            unit = unit.owner
    return sorted(found)


def _may_have_fields(unit: Unit) -> bool:
    """As a dataclass, a named tuple or a typed dict has, which make its constructor."""
    node = unit.node
    return isinstance(node, ast.ClassDef) and bool(node.decorator_list or node.bases or node.keywords)


def _is_decorated(unit: Unit) -> bool:
    """Abstract methods are, and they decide whether a class can be called."""
    return bool(getattr(unit.node, "decorator_list", None))


def _globals_of(unit: Unit) -> set[str]:
    return {name for node in ast.walk(unit.node) if isinstance(node, ast.Global) for name in node.names}
