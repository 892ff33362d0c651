"""Keeps the recorded runs of one suite in the cache, with their sources, since git forgets uncommitted ones."""

import os
import posixpath
from collections.abc import Collection
from functools import cached_property

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.git.repository import GitError
from rlm_cli.git.snapshot import Snapshot, TreeEntry
from rlm_cli.session.cache import digest
from rlm_cli.session.fingerprint import native_variables, variable_digests
from rlm_cli.session.run import Run
from rlm_cli.testrun.protocol import TestRunner
from rlm_cli.testrun.selection.record import SuiteRecord, record_of
from rlm_cli.testrun.selection.shared_config import SHARED_CONFIGS
from rlm_cli.testrun.suite_run import SuiteRun

_MOST_RECORDS = 16
_MOST_RESTS = 8


class Archive:
    def __init__(self, change: CodeChange, run: Run, runner: TestRunner) -> None:
        self.layout = runner.default_layout
        self.change, self.run, self._cache = change, run, run.cache
        self.variables = variable_digests(run.children.environment)
        name = run.manifest(change.head).name or change.repository.root.name
        asked = (name, run.project.folder, runner.name, runner.arguments, change.folder if runner.arguments else "")
        self._suite = digest(asked, run.tools_digest, native_variables(run.project.environment))
        self._names: dict[SuiteRecord, str] = {}
        self._trees = {side.tree: side.entries for side in (change.base, change.head)}

    @cached_property
    def records(self) -> list[SuiteRecord]:
        """The records for this environment and these arguments, the most recently used first."""
        for name in self._cache.names_in(f"runs/{self._suite}"):
            if stored := self._cache.get(name):
                self._names[SuiteRecord(**stored)] = name
        return list(self._names)

    def add(
        self, side: Snapshot, suite: SuiteRun, files: Collection[str] | None, extends: SuiteRecord | None = None
    ) -> SuiteRecord | None:
        """Record a run for this verification, until `keep` stores it. None if it is too incomplete to go by."""
        if not suite.trace or suite.cannot_start or suite.bad_ending or suite.hung or suite.unfinished:
            return None
        record = record_of(
            suite,
            suite.trace,
            tree=side.tree,
            files=files,
            carried=self.run.carried_stamps(side),
            environment=self.run.children.environment,
            extends=extends and extends.created,
            scratch=str(self.run.scratch),
        )
        self.records.insert(0, record)
        return record

    def keep(self, record: SuiteRecord) -> None:
        side, cache = next(s for s in (self.change.head, self.change.base) if s.tree == record.tree), self._cache
        if not cache.renew(f"trees/{side.tree}"):
            cache.put(f"trees/{side.tree}", side.entries)
        configs = (path for path in side.entries if posixpath.basename(path) in SHARED_CONFIGS)
        ran = (path for path in (*record.counted, *record.run, *configs) if path in side.entries)
        for path, source in side.scan([path for path in ran if not cache.renew(f"sources/{side.entries[path].id}")]):
            cache.write(f"sources/{side.entries[path].id}", source)
        stored = {name: getattr(record, name) for name in SuiteRecord.__annotations__}
        cache.put(f"runs/{self._suite}/{digest(record.created, os.getpid())}", stored)
        for name in cache.names_in(f"runs/{self._suite}")[_MOST_RECORDS:]:
            cache.drop(name)

    def renew(self, record: SuiteRecord) -> None:
        """Mark a record as used, so that the cache drops others first."""
        if record in self._names:
            self._cache.renew(self._names[record])
            self._cache.renew(f"trees/{record.tree}")

    def forget(self) -> None:
        for name in self._cache.names_in(f"runs/{self._suite}"):
            self._cache.drop(name)

    def entries(self, record: SuiteRecord) -> dict[str, TreeEntry] | None:
        if record.tree not in self._trees and (stored := self._cache.get(f"trees/{record.tree}")) is not None:
            self._trees[record.tree] = {path: TreeEntry(*entry) for path, entry in stored.items()}
        return self._trees.get(record.tree)

    def source(self, entry: TreeEntry) -> bytes | None:
        if (kept := self._cache.read(f"sources/{entry.id}")) is not None:
            return kept
        try:
            return self.change.repository.read_blobs([entry.id])[0]
        except GitError:
            return None

    def head_as_recorded(self, record: SuiteRecord, paths: Collection[str]) -> Snapshot | None:
        """The new version with those files as the record ran them. None if one is no longer in the cache."""
        old, base, head = self.entries(record) or {}, self.change.base, self.change.head
        # The base has a copy already, and serves if it differs in nothing else.
        others = {path for path, _ in base.entries.items() ^ head.entries.items()}.difference(paths)
        if not others and all(base.entries.get(path) == old.get(path) for path in paths):
            return base
        sources = {path: self.source(old[path]) for path in paths if path in old}
        return None if None in sources.values() else head.with_files(dict.fromkeys(paths) | sources)

    @property
    def last_failures(self) -> list[str]:
        """The tests that failed last time, which only ever decides which tests run first."""
        return self._cache.get(f"failures/{self._suite}") or []

    def note_failures(self, ids: list[str]) -> None:
        if ids != self.last_failures:
            self._cache.put(f"failures/{self._suite}", ids)

    @property
    def seconds_to_compare(self) -> float:
        """What the two runs of the selected tests last took, beyond collecting and running them. 0 if unknown."""
        return self._cache.get(f"overhead/{self._suite}") or 0.0

    def note_comparison(self, suite: SuiteRun) -> None:
        """`suite` is one of those two runs."""
        in_tests = sum(result.seconds for result in suite.results.values()) + sum(suite.collecting.values())
        self._cache.put(f"overhead/{self._suite}", 2 * (suite.seconds - in_tests))

    def rests_from_comparing(self) -> bool:
        """Whether to run every test straight away, since comparing has lately led to that each time. It counts."""
        failures, rests = self._cache.get(f"comparisons/{self._suite}") or (0, 0)
        if rests:
            self._cache.put(f"comparisons/{self._suite}", (failures, rests - 1))
        return bool(rests)

    def note_whether_comparing_helped(self, has_helped: bool) -> None:
        """After two failures in a row, each further one doubles the number of runs that do not try."""
        before, _ = self._cache.get(f"comparisons/{self._suite}") or (0, 0)
        if before or not has_helped:
            failures = 0 if has_helped else before + 1
            rests = min(2 ** (failures - 1), _MOST_RESTS) if failures > 1 else 0
            self._cache.put(f"comparisons/{self._suite}", (failures, rests))

    @property
    def is_disturbed(self) -> bool:
        """Whether some test fails only when it is recorded."""
        return bool(self._cache.get(f"disturbed/{self._suite}"))

    def note_disturbance(self) -> None:
        self._cache.put(f"disturbed/{self._suite}", True)
