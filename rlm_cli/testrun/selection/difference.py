"""Finds the parts of a recorded run that no longer hold for a side."""

import copy
import itertools
import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial

from rlm_cli.analysis.syntax import parse
from rlm_cli.git.paths import ancestors, is_python, is_within
from rlm_cli.git.snapshot import Snapshot, TreeEntry
from rlm_cli.probes.recording.trace import ALL_VARIABLES, LINES, TEXT, UNSEEN, key_of
from rlm_cli.session.cache import digest
from rlm_cli.session.fingerprint import file_stamp, own_digest
from rlm_cli.session.syntax_errors import complaints
from rlm_cli.testrun.selection.archive import Archive
from rlm_cli.testrun.selection.reach import DeclarationReach
from rlm_cli.testrun.selection.record import SuiteRecord, UselessRecordError
from rlm_cli.testrun.selection.shared_config import SHARED_CONFIGS, is_seen_by_the_runner
from rlm_cli.testrun.selection.source_edit import EditedFunction, SourceEdit, compare
from rlm_cli.testrun.tracing import is_prose

# rlm itself sets a copy up by these.
_SETS_UP = ("pyproject.toml", "setup.py", "setup.cfg", ".gitattributes")
# Python and pytest look for these before anything is recorded, or without importing them.
_LOADED_BY_NAME = ("conftest.py", "sitecustomize.py", "usercustomize.py", "__main__.py")
_IMPORTABLE = re.compile(r"\.(py[cdwx]?|so|pth|zip|egg|ini|cfg|toml)$|^\.")
# Comparing with a record means parsing every file that differs, and the farther ones seldom spare more tests.
_MOST_COMPARED = 3


@dataclass
class StaleParts:
    # The record's keys whose tests must run again.
    keys: set[str] = field(default_factory=lambda: {UNSEEN})
    # For those that are functions, their keys on the side.
    functions: dict[str, str] = field(default_factory=dict)
    # Test modules to collect and run again.
    test_files: set[str] = field(default_factory=set)
    # Whether the runner may now collect other files.
    changes_files: bool = False
    # The files of code that the tests run, and that now do something else.
    edited: set[str] = field(default_factory=set)
    # Those of them that were edited outside their functions, and whether that may change the order of imports.
    redeclared: set[str] = field(default_factory=set)
    moves_imports: bool = False
    # Modules that the record lacks. Those that are not also `edited` are taken never to be imported.
    added: set[str] = field(default_factory=set)

    def tests_of(self, record: SuiteRecord) -> set[str]:
        return record.tests_with(self.keys) | record.tests_in(self.test_files)


class Differences:
    def __init__(self, archive: Archive, side: Snapshot) -> None:
        self._archive, self._side, self._run = archive, side, archive.run
        self._edit = cache(self._read_edit)
        self._stamp = cache(partial(file_stamp, environment=self._run.children.environment))
        self._differing_paths = cache(self._find_differing_paths)
        self.at_least = cache(self._at_least)
        # Why no record fits, once `fitting` has found none.
        self.reason = ""

    def fitting(self, records: list[SuiteRecord]) -> Iterator[tuple[SuiteRecord, StaleParts]]:
        """Give the usable ones among the records nearest to the side, starting with the likeliest to spare the most."""
        hopes: dict[SuiteRecord, tuple[int, int]] = {}
        reasons: dict[SuiteRecord, str] = {}
        nearest = self._nearest(records)
        for record in nearest:
            try:
                stale = self.at_least(record)
            except UselessRecordError as why:
                reasons[record] = str(why)
            else:
                hopes[record] = len(stale.redeclared), -len(record.reusable.keys() - stale.tests_of(record))
                if not (stale.edited or stale.redeclared):  # No other can do better.
                    break
        followed: list[set[str]] = []
        for record in sorted(hopes, key=hopes.__getitem__):
            # Following declarations is slow, and those that were too much for one record will be for the next.
            if any(paths <= self.at_least(record).redeclared for paths in followed):
                continue
            try:
                yield record, self.since(record)
            except UselessRecordError as why:
                reasons[record] = str(why)
                followed += filter(None, [self.at_least(record).redeclared])
        self.reason = next((reasons[record] for record in nearest if record in reasons), self.reason)

    def since(self, record: SuiteRecord) -> StaleParts:
        """Raises UselessRecordError if a difference could affect any test."""
        found = copy.deepcopy(self.at_least(record))
        if found.redeclared:
            self._follow_declarations(record, found)
        for path in complaints(self._run, self._side, sorted(found.edited - found.test_files)):
            raise UselessRecordError(f"{path} does not compile cleanly")
        return found

    def _nearest(self, records: list[SuiteRecord]) -> list[SuiteRecord]:
        """The few records whose trees differ in the fewest files, and whose surroundings are still the same."""
        differing = self._differing_paths
        # A hasty record cannot say which tests must go before those that an edit reaches.
        usable = (record for record in records if not (record.is_hasty and any(map(is_python, differing(record)))))
        nearest = sorted(usable, key=lambda record: len(differing(record)))
        return list(itertools.islice(filter(self._has_same_surroundings, nearest), _MOST_COMPARED))

    def _find_differing_paths(self, record: SuiteRecord) -> set[str]:
        return {path for path, _ in (self._archive.entries(record) or {}).items() ^ self._side.entries.items()}

    def _has_same_surroundings(self, record: SuiteRecord) -> bool:
        try:
            self._compare_surroundings(record, StaleParts())
        except UselessRecordError as why:
            self.reason = self.reason or str(why)
            return False
        return True

    def _at_least(self, record: SuiteRecord) -> StaleParts:
        """The quick part of `since`, which does not follow the edits outside functions."""
        old, new, found = self._archive.entries(record), self._side.entries, StaleParts()
        if old is None:
            raise UselessRecordError("the recorded run is no longer in the cache")
        if UNSEEN in record.shared:
            raise UselessRecordError("all tests depend on something that cannot be observed, such as a process")
        self._compare_surroundings(record, found)
        for path in sorted(self._differing_paths(record), key=lambda path: path.endswith(".py")):
            self._compare_file(record, path, old.get(path), new.get(path), found)
        self._follow_added_modules(record, found)
        return found

    def _compare_surroundings(self, record: SuiteRecord, found: StaleParts) -> None:
        changed = {name for name, _ in record.variables.items() ^ self._archive.variables.items()}
        for name in sorted(changed if ALL_VARIABLES in record.shared else changed.intersection(record.variables_read)):
            raise UselessRecordError(f"the variable {name} changed")
        for name in sorted(name for name in changed if ALL_VARIABLES + name in record.shared):
            raise UselessRecordError(f"the variable {name} changed")
        if changed:
            found.keys |= {ALL_VARIABLES, *(ALL_VARIABLES + name for name in changed)}
        # What such a test leaves behind may now differ, and no run with the old value can be had to compare with.
        readers = record.tests_with(ALL_VARIABLES + name for name in changed)
        if readers and any(not readers.isdisjoint(tests) for tests in record.writers.values()):
            raise UselessRecordError(f"the variable {min(changed)} changed")
        for path, stamp in record.outside.items():
            if self._stamp(path) != stamp:
                raise UselessRecordError(f"{path} changed")
        for path in (path for path, existed in record.exists_outside.items() if os.path.exists(path) != existed):
            raise UselessRecordError(f"{path} was {'removed' if record.exists_outside[path] else 'added'}")
        carried = self._run.carried_stamps(self._side)
        for path in sorted({path for path, _ in record.carried.items() ^ carried.items()}):
            is_data = path in carried and path in record.carried and not path.endswith(".py")
            if not is_data or path in record.read or path in record.sought:
                raise UselessRecordError(f"the ignored file {path} changed")

    def _compare_file(
        self, record: SuiteRecord, path: str, old: TreeEntry | None, new: TreeEntry | None, found: StaleParts
    ) -> None:
        is_sought = path in record.sought and not (old and new and path.endswith(".py"))
        layout, name = self._archive.layout, posixpath.basename(path)
        is_setting = layout.is_config_file(path) and not is_python(path)
        is_setting |= name in (*_SETS_UP, *layout.config_sections) and self._reconfigures(path, old, new)
        if path in record.read or is_sought or is_setting:
            raise UselessRecordError(f"the tests read {path}")
        if not all(entry.is_file for entry in (old, new) if entry) or (old and new and old.mode != new.mode):
            raise UselessRecordError(f"the link, submodule or mode of {path} changed")
        is_test = layout.is_test_module(path) and path.endswith(".py")
        if not (old and new):
            is_module = not is_test and self._is_unsought_module(record, path)
            is_unnoticed = is_test or is_module or self._is_unnamed_data(path, bool(new))
            if not is_unnoticed or self._shows_in_a_folder(record, path):
                raise UselessRecordError(f"{path} was {'added' if new else 'removed'}")
            found.added.update([path] if is_module and new else [])
            found.changes_files = True
        if TEXT + path in record.callers:  # Any test that reads source may have got this text from a cache.
            found.keys.add(TEXT)
        has_run = path in record.run or path in record.counted
        if has_run and (path in record.run or self._edit(path, old, new).alters_other_lines):
            found.keys.add(LINES)
        if is_test and path not in record.counted and (has_run or not old):
            self._compare_test_module(path, self._edit(path, old, new), found)
            found.edited.add(path)
        elif has_run:
            self._compare_module(record, path, self._edit(path, old, new), found)
        if is_test:
            found.test_files.add(path)

    def _reconfigures(self, path: str, old: TreeEntry | None, new: TreeEntry | None) -> bool:
        if not (old and new) or (name := posixpath.basename(path)) not in SHARED_CONFIGS:
            return True
        return is_seen_by_the_runner(name, self._archive.source(old), self._side.read(path))

    def _is_unnamed_data(self, path: str, is_added: bool) -> bool:
        """Whether a file is no module, and no code can hand its name to C code, which looks for files unseen."""
        name = posixpath.basename(path)
        if is_added and is_prose(path):
            return True
        return not _IMPORTABLE.search(name) and not self._archive.change.index(self._side).holding(name)

    def _is_unsought_module(self, record: SuiteRecord, path: str) -> bool:
        """Whether nothing tried to import an added or removed module, nor a folder that comes or goes with it."""
        if not path.endswith(".py") or posixpath.basename(path) in _LOADED_BY_NAME:
            return False
        folders = filter(None, ancestors(posixpath.dirname(path)))
        parts = [path.removesuffix(".py"), *(folder for folder in folders if self._comes_or_goes(record, folder))]
        # In a folder that stays, this file changes what the modules beside it are called.
        if parts == [posixpath.join(posixpath.dirname(path), "__init__")]:
            return False
        has_run = path in record.run or path in record.counted
        return not has_run and set(map(posixpath.basename, parts)).isdisjoint(record.module_names)

    def _follow_added_modules(self, record: SuiteRecord, found: StaleParts) -> None:
        """A new module that the tests will load counts as one to which all its declarations were added."""
        index, loaded = self._archive.change.index(self._side), {*record.counted, *record.run, *found.test_files}
        while fresh := {path for path in found.added - loaded if not loaded.isdisjoint(index.importers(path))}:
            found.redeclared |= fresh
            loaded |= fresh

    def _follow_declarations(self, record: SuiteRecord, found: StaleParts) -> None:
        reach = DeclarationReach(self._archive, self._side, record)
        for path in sorted(found.redeclared):
            self._add_functions(record, path, reach.add(path), found)
        reached = reach.result()
        for path in sorted(reached.test_files):
            self._add_test_file(path, found)
        found.keys |= reached.keys
        found.edited |= found.redeclared
        # Importing every test module shows whether any now fails to import, or has other tests.
        found.changes_files, found.moves_imports = True, reach.moves_imports

    def _shows_in_a_folder(self, record: SuiteRecord, path: str) -> bool:
        """Whether the tests list a folder above this added or removed file, or look for one that comes or goes."""
        folders = set(ancestors(posixpath.dirname(path)))
        return not folders.isdisjoint(record.listed) or any(
            self._comes_or_goes(record, folder) for folder in folders.intersection(record.sought)
        )

    def _comes_or_goes(self, record: SuiteRecord, folder: str) -> bool:
        sides = (self._archive.entries(record) or {}, self._side.entries)
        return not all(any(is_within(file, folder) for file in entries) for entries in sides)

    def _compare_test_module(self, path: str, edit: SourceEdit, found: StaleParts) -> None:
        if edit.has_effects:
            raise UselessRecordError(f"{path} does something else at import")
        self._add_test_file(path, found)

    def _add_test_file(self, path: str, found: StaleParts) -> None:
        """Add a file's tests, and if it is a test module, those of the test modules that can run its code."""
        if not self._archive.layout.is_test_module(path):
            found.test_files.add(path)
            return
        reached = [path]
        for module in reached:
            reached += [user for user in self._archive.change.index(self._side).loaders(module) if user not in reached]
        for user in reached:
            if not self._archive.layout.is_test_module(user):
                raise UselessRecordError(f"{user} may use {path}")
        found.test_files.update(reached)

    def _compare_module(self, record: SuiteRecord, path: str, edit: SourceEdit, found: StaleParts) -> None:
        if path in record.run and (edit.functions or edit.adds_helpers or edit.is_outside_functions):
            raise UselessRecordError(f"calls into {path} are not recorded")
        keys = [key_of(path, function.old_line) for function in edit.functions]
        if edit.is_outside_functions or (edit.adds_helpers and not record.tests_with(keys)):
            found.redeclared.add(path)
        else:
            self._add_functions(record, path, edit.functions, found)

    def _add_functions(self, record: SuiteRecord, path: str, edited: list[EditedFunction], found: StaleParts) -> None:
        for function in edited:
            if (key := key_of(path, function.old_line)) in record.shared:
                raise UselessRecordError(f"{function.name} runs at import or in a session fixture")
            found.edited.add(path)
            found.keys.add(key)
            if function.new_line:
                found.functions[key] = key_of(path, function.new_line)

    def _read_edit(self, path: str, old: TreeEntry | None, new: TreeEntry | None) -> SourceEdit:
        def work_out() -> SourceEdit:
            sources = (self._archive.source(old) if old else b"", self._side.read(path) if new else b"")
            trees = [None if source is None else parse(source, self._archive.change.python) for source in sources]
            if sources[0] is None or sources[1] is None or not (trees[0] and trees[1]):
                raise UselessRecordError(f"{path} cannot be compared with the version that was recorded")
            return compare(sources[0], trees[0], sources[1], trees[1])

        functions, *rest = self._run.cache.once(f"edits/{digest(own_digest(), old, new)}", work_out)
        return SourceEdit([EditedFunction(*function) for function in functions], *rest)
