"""Works out which parts of a record are stale after edits outside the bodies of functions."""

import ast
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from rlm_cli.analysis.imports import Import
from rlm_cli.analysis.module_names import is_package_file, module_name
from rlm_cli.analysis.syntax import parse
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.probes.recording.trace import INSPECTS, READS, key_of
from rlm_cli.testrun.selection.archive import Archive
from rlm_cli.testrun.selection.declaration_edit import DeclarationComparer, UnboundedEditError
from rlm_cli.testrun.selection.declarations import Declarations
from rlm_cli.testrun.selection.readers import REFLECTIVE_WORDS, Changed, ModuleReaders, RunsAtImportError
from rlm_cli.testrun.selection.record import SuiteRecord, UselessRecordError
from rlm_cli.testrun.selection.source_edit import EditedFunction, compare_statements, is_inert_in_tests

_DO_SOMETHING_ON_IMPORT = {"antigravity", "readline", "rlcompleter", "this", "__future__"}
_OF_SETTINGS = re.compile(r"settings|\bconf(ig|iguration)?\b")


@dataclass
class Reached:
    keys: set[str] = field(default_factory=set)
    test_files: set[str] = field(default_factory=set)


class DeclarationReach:
    """Give it each edited module with `add`, and then ask for the `result`. Both raise UselessRecordError."""

    def __init__(self, archive: Archive, side: Snapshot, record: SuiteRecord) -> None:
        self._archive, self._side, self._record = archive, side, record
        self._index, self._recorded = archive.change.index(side), archive.entries(record) or {}
        self._plain_classes = set(record.classes).difference(record.open_classes)
        self._loaded_late = self._recorded.keys() - record.imports
        self._changed = Changed()
        self._readers: Callable[[str], ModuleReaders] = cache(self._read)
        self.edited: set[str] = set()
        # Whether an edit may change the order in which the project's modules are loaded.
        self.moves_imports = False

    def add(self, path: str) -> list[EditedFunction]:
        """Take in the edits to one module, and return the functions that they change or remove."""
        (old, old_tree), (new, new_tree) = self._recorded_version(path), self._version(path, self._side.read(path))
        sides = self._declarations(path, old_tree), self._declarations(path, new_tree)
        comparer = DeclarationComparer(
            sides, self._plain_classes.__contains__, lambda before, after: compare_statements(old, before, new, after)
        )
        try:
            edit = comparer.compare(old_tree, new_tree)
        except UnboundedEditError as line:
            raise UselessRecordError(f"the edit at {path}:{line} may have an effect at import") from None
        for own, items in enumerate(edit.imports):
            others = [item for node in (new_tree, old_tree)[own].body for item in sides[1 - own].imports_in(node)]
            for item in items:
                self._judge_import(path, item, others, is_new=bool(own))
        self.edited.add(path)
        if path not in self._recorded:  # Importing it makes it an attribute of its package.
            edit.names.add(module_name(path, self._side).rpartition(".")[2])
            self.moves_imports = True
        self._changed.names |= edit.names
        self._changed.described |= edit.described
        self._changed.classes |= edit.classes
        if edit.names or edit.described:
            self._note_holder(path, may_be_read=bool(edit.names))
        return edit.functions

    def result(self) -> Reached:
        record, changed, found = self._record, self._changed, Reached()
        counted = set(record.counted).difference(record.run)
        if changed.paths:
            self._spread(counted)
            found.keys = {INSPECTS + name for name in changed.names | changed.described | changed.classes}
            for key in found.keys.intersection(record.shared):
                raise UselessRecordError(f"a library inspects {key.removeprefix(INSPECTS)} at import")
            for path in self._concerned():
                self._look_in(path, path in counted, found)
        found.test_files |= self._with_examples()
        # Only a test can show that a module which is loaded late still loads.
        late = self.edited.difference(record.imports)
        found.keys |= {key for key in record.callers if key.rpartition(":")[0] in late}
        return found

    def _spread(self, counted: set[str]) -> None:
        changed, known = self._changed, None
        while known != (known := [len(each) for each in vars(changed).values()]):
            for path in (path for path in self._concerned() if path in counted):
                try:
                    if self._readers(path).spread(changed):
                        self._note_holder(path, may_be_read=True)
                    elif self._readers(path).passes_on(changed):
                        self._note_holder(path, may_be_read=bool(changed.names and _OF_SETTINGS.search(path)))
                except RunsAtImportError as line:
                    raise UselessRecordError(f"{path}:{line} may read a changed name at import") from None

    def _concerned(self) -> list[str]:
        """The files that ran, and that hold a changed word or may compute one."""
        holding = {*self._index.holding(*filter(None, self._changed.words), *REFLECTIVE_WORDS), *self.edited}
        ran = {*self._record.counted, *self._record.run}
        # The recorded version of an edited file may hold words that this one has lost.
        holding |= {path for path in ran if self._recorded.get(path) != self._side.entries.get(path)}
        return sorted(path for path in holding & ran if path in self._recorded and path in self._side.entries)

    def _look_in(self, path: str, is_counted: bool, found: Reached) -> None:
        changed = self._changed
        if is_counted:
            try:
                for function in self._readers(path).stale_functions(changed):
                    found.keys.add(key := key_of(path, function.lineno))
                    if self._readers(path).may_notice_later(function, changed):
                        found.keys.update(self._later_users(key))
            except RunsAtImportError as line:
                raise UselessRecordError(f"{path}:{line} may read a changed name at import") from None
        elif self._archive.layout.is_test_module(path):
            if line := self._readers(path).acting_line(changed, is_inert_in_tests):
                raise UselessRecordError(f"{path}:{line} may read a changed name at import")
            found.test_files |= {path} if self._readers(path).notices_anywhere(changed, is_at_import=False) else set()
        elif self._readers(path).notices_anywhere(changed, is_at_import=True):
            raise UselessRecordError(f"{path} may read a changed name, and calls into it are not recorded")

    def _later_users(self, key: str) -> list[str]:
        """A lambda or a generator runs uncounted, also in a test that finds it where an earlier one left it."""
        callers = self._record.tests_with([key])
        return [READS + name for name, tests in self._record.writers.items() if not callers.isdisjoint(tests)]

    def _with_examples(self) -> set[str]:
        """The files other than test modules whose doctests may have been edited, or may use a changed name."""
        words = [re.escape(word) for word in (*self._changed.names, *self._changed.described) if word]
        pattern = re.compile(rf"\b({'|'.join([*words, *REFLECTIVE_WORDS])})\b".encode())
        paths = (path for path in self._record.cases if not self._archive.layout.is_test_module(path))
        return {
            path
            for path in paths
            if path in self.edited or (self._changed.paths and pattern.search(self._side.read(path) or b""))
        }

    def _note_holder(self, path: str, may_be_read: bool) -> None:
        name = module_name(path, self._side)
        if may_be_read and self._is_loaded_by_name(path, name):
            raise UselessRecordError(f"a library may load {path} by its name, and read what changed there")
        self._changed.paths.add(path)
        self._changed.modules.add(name.rpartition(".")[2])

    def _is_loaded_by_name(self, path: str, name: str) -> bool:
        importers = self._index.importers(path) - {path}
        passing_on = (other for other in importers if self._index.has_star_import(other) and not is_package_file(other))
        if not importers or _OF_SETTINGS.search(name) or any(passing_on):
            return True
        spelled = re.compile(rb"""["']%s(:[\w.]+)?["']""" % re.escape(name.encode()))
        holding = self._index.holding(name.rpartition(".")[2]) if "." in name else ()
        return any(spelled.search(self._index.texts[other]) for other in holding)

    def _judge_import(self, path: str, item: Import, others: list[Import], is_new: bool) -> None:
        """Judge an import that only one version has there. `others` are all of the other version's."""
        paths, record = self._index.paths, self._record
        is_own = item.relative or item.top in paths or item.top in self._index.packages
        if not is_own and item.top in sys.stdlib_module_names:
            if item.top in _DO_SOMETHING_ON_IMPORT:
                raise UselessRecordError(f"{path} starts or stops importing {item.target}")
            return
        is_a_module = item.target in paths if is_own else item.name is None or self._has_loaded(item.target)
        module = item.target if is_a_module else item.module
        is_still_imported = any(module in (other.target, other.module) for other in others if not other.optional)
        # A new module may use those that are loaded from the start, and other new ones.
        is_at_hand = path not in self._recorded and paths.get(module, path) not in self._loaded_late
        if is_own and (path in record.imports or is_at_hand):
            self.moves_imports = True
        elif not is_still_imported and (is_own or not is_new or not self._has_loaded(module)):
            raise UselessRecordError(f"{path} starts or stops importing {module}")

    def _has_loaded(self, module: str) -> bool:
        stem = "/" + module.replace(".", "/")
        return any(file.endswith((f"{stem}.py", f"{stem}/__init__.py")) for file in self._record.outside)

    def _read(self, path: str) -> ModuleReaders:
        tree, shared = self._recorded_version(path)[1], set(self._record.shared)
        return ModuleReaders(
            path,
            tree,
            self._declarations(path, tree),
            self._plain_classes.__contains__,
            lambda function: key_of(path, function.lineno) in shared,
        )

    def _declarations(self, path: str, tree: ast.Module) -> Declarations:
        return Declarations(tree, module_name(path, self._side), is_package_file(path), self._plain_classes)

    def _recorded_version(self, path: str) -> tuple[bytes, ast.Module]:
        if path not in self._recorded:
            return self._version(path, b"")
        is_unedited = (entry := self._recorded[path]) == self._side.entries.get(path)
        return self._version(path, self._side.read(path) if is_unedited else self._archive.source(entry))

    def _version(self, path: str, source: bytes | None) -> tuple[bytes, ast.Module]:
        if source is None or not (tree := parse(source, self._archive.change.python)):
            raise UselessRecordError(f"{path} cannot be compared with the version that was recorded")
        return source, tree
