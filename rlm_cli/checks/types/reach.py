"""The code in which a change can make pyright say something else.

It follows names: from what changed to the code that uses it, and on from there if pyright infers another type for
that code than it did at the base.
"""

import ast
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher
from pathlib import PurePosixPath

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.syntax import tokens
from rlm_cli.checks.types.inferred import Describe, Inferred, infer
from rlm_cli.checks.types.sources import Sources
from rlm_cli.checks.types.units import Export, Kind, Unit
from rlm_cli.git.changed_files import ChangedFile

# How far a name is followed. One whose type CHANGED is followed for as long as types differ. One whose type looks
# the same may still give a call another result: pyright infers through two calls, and then only its USERS are left.
USERS, THROUGH_A_CALL, CHANGED = 0, 1, 2

# These hold for a whole file, or are types that `ast` does not show.
_DIRECTIVE = re.compile(rb"^[ \t]*#\s*(?:pyright:|type:\s*ignore).*", re.MULTILINE)
_TYPE_COMMENT = re.compile(rb"#\s*type:(?!\s*ignore)")
_STAR_IMPORT = re.compile(rb"import\s*\*")
_ENUMERATION = re.compile(r"Enum|Flag|Choices")
_CONSTRUCTS = ("__init__", "__new__")
_FINDS_ITS_CLASS = {"cls", "type", ".__class__", ".__init__", ".__new__"}
# Past these, whole files cost pyright less than following names does.
_MOST_UNITS = 1500
_MOST_ROUNDS = 12


class Reach:
    def __init__(self, change: CodeChange, base: Sources, head: Sources, describe: Describe) -> None:
        self._change, self._base, self._head, self._describe = change, base, head, describe
        # Files to check whole, and in the others the units to check, each with how far its exports may be followed.
        self.whole: set[str] = set()
        self.units: dict[str, dict[Unit, int]] = defaultdict(dict)
        self._twins: dict[Unit, Unit] = {}
        self._followed: dict[tuple[str, str, bool], int] = {}
        self._names: dict[str, dict[str, int]] = defaultdict(dict)
        # A type that holds one of these prints as it did, and is not what it was.
        self._changed_types: set[str] = set()
        self._inferred: dict[tuple[str, Unit, Export], Inferred] = {}
        self._unvisited: dict[str, None] = {}
        for file in change.python_files:
            self._start(file)
        if not self._settle():
            self.whole.update(*(head.seen_by(file.path) for file in change.python_files))

    def _twin(self, path: str, unit: Unit) -> Unit | None:
        """The unit as it was at the base."""
        return self._twins.get(unit) if path in self._change.by_new_path else unit

    def _start(self, file: ChangedFile) -> None:
        change, path = self._change, file.path
        if file.old_path != file.new_path:
            self.whole.update(*(self._head.seen_by(name) for name in (file.old_path, file.new_path) if name))
            return
        old, new = self._base.units(path), self._head.units(path)
        texts = [side.read(path) or b"" for side in (change.base, change.head)]
        if old is None or new is None or any(map(_TYPE_COMMENT.search, texts)):
            self.whole |= self._head.seen_by(path)
            return
        if any(map(_DIRECTIVE.search, texts)):
            self.whole.add(path)
        matcher = SequenceMatcher(None, [unit.signature for unit in old], [unit.signature for unit in new], False)
        for action, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            before, after = old[old_start:old_end], new[new_start:new_end]
            if action == "equal":
                for pair in zip(before, after, strict=True):
                    self._compare_bodies(path, *pair)
                continue
            self.units[path] |= dict.fromkeys(after, CHANGED)
            for unit in (*before, *after):
                if unit.kind is Kind.CONTROL or (not unit.owner and "__getattr__" in unit.defines):
                    self.whole |= self._head.seen_by(path)
                self._redeclare(path, unit, CHANGED)
                for name in unit.submodules if path.endswith("__init__.py") else ():
                    self._follow(path, name, False, CHANGED)
                for export in unit.exports:
                    self._spread(path, unit, export, CHANGED)

    def _compare_bodies(self, path: str, old: Unit, new: Unit) -> None:
        self._twins[new] = old
        # A line that was removed at its end lies just outside it.
        if self._change.lines(path).touches(new.first, new.last + 1) or old.last - old.first != new.last - new.first:
            is_same = list(tokens(list(old.body))) == list(tokens(list(new.body)))
            self.units[path][new] = -1 if is_same else CHANGED

    def _settle(self) -> bool:
        """False if it gave up."""
        for round in range(_MOST_ROUNDS):
            while self._unvisited:
                if sum(map(len, self.units.values())) > _MOST_UNITS:
                    return False
                self._visit(self._unvisited.popitem()[0])
            asked = [
                (path, old, unit, export)
                for path, units in self.units.items()
                for unit, depth in units.items()
                if depth >= USERS and (old := self._twin(path, unit))
                for export in {**old.exports, **unit.exports}
                if (path, unit, export) not in self._inferred and self._matters(path, unit, export)
            ]
            # Going from one side to the other costs pyright its caches, so each round starts where the last ended.
            answers = infer(self._change, self._describe, asked, round % 2 == 0) if asked else []
            self._inferred |= {(path, new, export): a for (path, _, new, export), a in zip(asked, answers, strict=True)}
            before = dict(self._followed), set(self._changed_types)
            for (path, _, _), inferred in self._inferred.items():
                self._judge(path, inferred)
            if before == (self._followed, self._changed_types):
                return True
        return False

    def _matters(self, path: str, unit: Unit, export: Export) -> bool:
        """Not if its type is declared, or if nothing else names it, as nothing names a test."""
        if export.is_function and getattr(unit.node, "returns", None):
            return not self._names[path].keys().isdisjoint(unit.head_uses)
        name = export.name
        is_used_unnamed = (
            _is_special(name) or _is_a_key(unit) or (export.is_member and self._head.is_of_a_protocol(name))
        )
        return is_used_unnamed or export not in unit.exports or self._head.is_named_again(path, name)

    def _visit(self, path: str) -> None:
        units = self._head.units(path)
        if units is None or _TYPE_COMMENT.search(self._change.head.read(path) or b""):
            self.whole |= self._head.seen_by(path)
            return
        names, reached = self._names[path], self.units[path]

        def depth_of(uses: Iterable[str]) -> int:
            return max((names[name] for name in names.keys() & uses), default=-1)

        lines = self._head.lines_naming(path, (name.lstrip(".") for name in names))
        # A guard at the top of a module narrows types for the statements after it, though not inside functions.
        is_narrowed = False
        for unit in units:
            around = reached.get(unit.parent, -1) if unit.parent else -1
            if is_narrowed and unit.kind in (Kind.CONTROL, Kind.ASSIGNMENT):
                around = CHANGED
            if around < USERS and bisect_left(lines, unit.first) == bisect_right(lines, unit.last):
                continue
            declared, depth = depth_of(unit.head_uses), depth_of(unit.body_uses)
            if around == CHANGED or (around >= USERS and not _FINDS_ITS_CLASS.isdisjoint(unit.body_uses)):
                depth = max(depth, around)
            if (depth := max(depth, declared)) >= USERS:
                reached[unit] = max(depth, reached.get(unit, -1))
            is_narrowed |= unit.kind is Kind.CONTROL and declared == CHANGED
            if unit.kind in (Kind.FUNCTION, Kind.ASSIGNMENT):
                depth = CHANGED if declared == CHANGED else -1
            elif unit.kind is not Kind.CLASS:
                depth = declared
            if depth >= USERS and "__all__" not in unit.defines:
                self._redeclare(path, unit, depth)

    def _judge(self, path: str, inferred: Inferred) -> None:
        unit, export = inferred.unit, inferred.export
        depth = self.units[path][unit]
        is_hidden = depth == CHANGED and inferred.may_hide_a_difference
        self._changed_types |= inferred.namesakes if not inferred.differs else set()
        if inferred.differs or is_hidden or not self._changed_types.isdisjoint(re.findall(r"\w+", inferred.text)):
            self._spread(path, unit, export, CHANGED)
            self._changed_types.update([export.name] if is_hidden else [])
        elif inferred.may_hold_a_callable:
            self._spread(path, unit, export, min(depth, THROUGH_A_CALL))
        elif inferred.depends_on_the_call and depth > USERS:
            self._spread(path, unit, export, depth - 1)

    def _redeclare(self, path: str, unit: Unit, depth: int) -> None:
        for name in unit.defines:
            self._spread(path, unit, Export(name, bool(unit.owner)), depth)
        if depth == CHANGED and unit.kind is not Kind.FUNCTION:
            self._changed_types |= unit.defines if not unit.owner or unit.kind is Kind.CLASS else set()

    def _spread(self, path: str, unit: Unit, export: Export, depth: int) -> None:
        if export.name not in _CONSTRUCTS:  # Those are reached through their class.
            self._follow(path, export.name, export.is_member, depth)
        if not export.is_member and depth == CHANGED and self._head.is_of_a_protocol(export.name):
            # The module itself may be passed as an object.
            self._follow(path, PurePosixPath(path.removesuffix("/__init__.py")).stem, False, CHANGED)
        if not (unit.owner and export.is_member):
            return
        name, is_changed = export.name, depth == CHANGED
        is_operator = _is_special(name) and name not in _CONSTRUCTS
        if is_operator or (is_changed and (self._head.is_of_a_protocol(name) or _is_a_key(unit))):
            self._redeclare(path, unit.owner, CHANGED)
        elif is_changed and name in unit.defines and not self._is_own_business(unit, name):
            # It may decide how the class can be called, whether it fits a library's protocol, or clash with a base.
            self._redeclare(path, unit.owner, USERS)

    def _is_own_business(self, unit: Unit, name: str) -> bool:
        if not (name.startswith("_") and _is_plain_method(unit)):
            return False
        return sum(self._head.texts[path].count(f"def {name}(".encode()) for path in self._head.holding(name)) <= 1

    def _follow(self, origin: str, name: str, is_member: bool, depth: int) -> None:
        if self._followed.get((origin, name, is_member), -1) >= depth:
            return
        self._followed[origin, name, is_member] = depth
        holding = self._head.holding(name)
        for path in holding if holding == [origin] else self._head.seen_by(origin).intersection(holding):
            is_bare = not is_member and (path == origin or bool(_STAR_IMPORT.search(self._head.texts[path])))
            for spelled in (f".{name}", name) if is_bare else (f".{name}",):
                if self._names[path].get(spelled, -1) < depth:
                    self._names[path][spelled] = depth
                    self._unvisited[path] = None


def lines_of(units: Iterable[Unit]) -> list[tuple[int, int]]:
    """With the classes that they are members of: that is where pyright says what a class lacks."""
    found = set()
    for unit in units:
        while unit:
            found.add((unit.first, unit.last))
            unit = unit.owner
    return sorted(found)


def _is_special(name: str) -> bool:
    """Python calls these without their being named."""
    return name.startswith("__") and name.endswith("__")


def _is_plain_method(unit: Unit) -> bool:
    return isinstance(unit.node, ast.FunctionDef) and not unit.node.decorator_list and not _is_special(unit.node.name)


def _is_a_key(unit: Unit) -> bool:
    """A field of a named tuple, typed dict or dataclass, or a member of an enumeration: reached without its name."""
    owner = unit.owner and unit.owner.node
    if not isinstance(owner, ast.ClassDef):
        return False
    if isinstance(unit.node, ast.AnnAssign):
        return bool(owner.bases or owner.decorator_list or owner.keywords)
    is_enumeration = any(map(_ENUMERATION.search, tokens(owner.bases))) or any(map(str.isupper, unit.defines))
    return isinstance(unit.node, ast.Assign) and bool(owner.bases) and is_enumeration
