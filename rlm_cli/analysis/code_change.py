"""Holds a change as two snapshots, `base` and `head`, with what every check needs to know of their difference."""

import ast
import dataclasses
import os
import shlex
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from rlm_cli.analysis.imports import Import
from rlm_cli.analysis.index import Index
from rlm_cli.analysis.project_scope import ProjectScope
from rlm_cli.analysis.renames import ChangedSymbol, SymbolPairs
from rlm_cli.analysis.symbols import Outline, Symbol
from rlm_cli.analysis.syntax import ProjectPython, source_lines
from rlm_cli.errors import RlmError
from rlm_cli.git import revisions, snapshot
from rlm_cli.git.changed_files import ChangedFile, LineMap, changed_files, map_lines
from rlm_cli.git.patch import apply_patch, patch_message
from rlm_cli.git.paths import is_python, is_test_code
from rlm_cli.git.repository import Repository
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.memo import Memo
from rlm_cli.results import Place
from rlm_cli.scratch import Scratch

T = TypeVar("T")
StrPath = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class CodeChange:
    """A change to verify. Build one with `from_git` or `from_patch`. `files`, `symbols` and `message` are public."""

    base: Snapshot
    head: Snapshot
    # Where the user is, relative to the repository.
    folder: str
    # The commit messages, newest first.
    messages: tuple[str, ...] = ()
    # The command-line flags that select this change again.
    selection: str = ""
    is_working_tree: bool = False
    # The other parents of a merge in progress. What they already had is not this change's doing.
    incoming: tuple[Snapshot, ...] = ()
    # An interpreter to parse with when the syntax is newer than rlm's own.
    python: ProjectPython | None = None
    # The project whose view this is, if the change has been split by project.
    scope: ProjectScope | None = None
    # The names of the functions whose parameters an operation was asked to add, remove or rearrange.
    asked_signatures: frozenset[str] = frozenset()
    # Whether the wording of an exception counts as behavior. People reword on purpose, and a model by accident.
    keeps_messages: bool = False
    _memo: Memo = field(default_factory=Memo, init=False, repr=False)

    @classmethod
    def from_git(
        cls, path: StrPath = ".", *, base: str | None = None, head: str | None = None, staged: bool = False
    ) -> "CodeChange":
        """The change that `rlm verify` takes in `path`, given the flags of the same names."""
        return cls.between(Repository.find(Path(path), os.environ), base=base, head=head, staged=staged)

    @classmethod
    def from_patch(cls, patch: str | bytes, path: StrPath = ".", *, base: str | None = None) -> "CodeChange":
        """A unified diff, applied in scratch space to `base` (default HEAD) of the repository at `path`."""
        text = patch.encode(errors="surrogateescape") if isinstance(patch, str) else patch
        return cls.patched(Repository.find(Path(path), os.environ), text, base)

    @classmethod
    def between(
        cls, repository: Repository, *, base: str | None = None, head: str | None = None, staged: bool = False
    ) -> "CodeChange":
        if staged and (base or head):
            raise RlmError("--staged always compares HEAD with the index", "Leave out --base and --head.")
        if head:
            new = snapshot.of_commit(repository, revisions.resolve(repository, head, "--head"), head)
        else:
            new = snapshot.of_index(repository) if staged else snapshot.of_working_tree(repository)
        merging = [] if head else revisions.incoming_commits(repository)
        if staged or (new.commit is None and not base):
            old = snapshot.of_commit(repository, new.commit, "HEAD" if new.commit else "an empty repository")
        else:
            ref = base or revisions.default_branch(repository)
            heads = [new.commit or revisions.resolve(repository, ref, "--base"), *merging]
            fork = revisions.merge_base(repository, ref, heads)
            old = snapshot.of_commit(repository, fork, revisions.short_name(ref))
        unmerged = (commit for commit in merging if not revisions.is_ancestor(repository, commit, old.commit or ""))
        incoming = tuple(snapshot.of_commit(repository, commit, "MERGE_HEAD") for commit in unmerged)
        has_commits = new.commit and old.commit != new.commit
        messages = revisions.messages(repository, f"{old.commit}..{new.commit}") if has_commits else ()
        flags = ["--staged"] * staged + ["--base", base] * bool(base) + ["--head", head] * bool(head)
        return cls(old, new, repository.folder, messages, shlex.join(map(str, flags)), not (head or staged), incoming)

    @classmethod
    def patched(cls, repository: Repository, patch: bytes, base: str | None) -> "CodeChange":
        commit = revisions.resolve(repository, base, "--base") if base else repository.commit("HEAD")
        old = snapshot.of_commit(repository, commit, base or "HEAD")
        selection = shlex.join(["--diff", "-", *(["--base", base] if base else [])])
        new = apply_patch(old, patch, repository.folder)
        return cls(old, new, repository.folder, tuple(filter(None, [patch_message(patch)])), selection)

    @classmethod
    def empty(cls, side: Snapshot, is_working_tree: bool = False) -> "CodeChange":
        return cls(side, side, side.repository.folder, is_working_tree=is_working_tree)

    def portable(self) -> tuple[Any, ...]:
        """Plain data from which `restored` rebuilds this change in another process, for as long as this one lives."""
        repository = self.repository
        sides = [(side.tree, side.commit, side.label) for side in (self.base, self.head)]
        python = self.python and self.python.executable
        return repository.root, repository.git_dir, repository.objects, sides, self.folder, self.messages, python

    @classmethod
    def restored(cls, portable: tuple[Any, ...], environment: Mapping[str, str] = os.environ) -> "CodeChange":
        root, git_dir, objects, sides, folder, messages, python = portable
        repository = Repository(root, git_dir, Scratch(root, environment), environment=environment)
        repository.borrow(objects)
        base, head = (Snapshot(repository, *side) for side in sides)
        return cls(base, head, folder, messages, python=python and ProjectPython(python, repository.environment))

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Computes a value once, for all the checks that read this change."""
        return self._memo.once(key, compute)

    @property
    def message(self) -> str:
        return "\n\n".join(self.messages)

    @cached_property
    def files(self) -> tuple[ChangedFile, ...]:
        files = changed_files(self.base, self.head)
        return self.scope.seen_of(files) if self.scope else files

    @cached_property
    def symbols(self) -> tuple[ChangedSymbol, ...]:
        return self.pairs.changes()

    @property
    def repository(self) -> Repository:
        return self.head.repository

    def parsed_by(self, python: Path) -> "CodeChange":
        """This change, with an interpreter for the files whose syntax is newer than rlm's own."""
        parser = ProjectPython(python, self.repository.environment)
        return self if parser == self.python else dataclasses.replace(self, python=parser)

    def within(self, scope: ProjectScope | None) -> "CodeChange":
        """This change as one project sees it or, given None, as a whole again."""
        if scope == self.scope:
            return self

        def view(side: Snapshot) -> Snapshot:
            return side.once(("view", scope), lambda: side.showing(scope.shows if scope else None))

        incoming = tuple(map(view, self.incoming))
        return dataclasses.replace(self, base=view(self.base), head=view(self.head), incoming=incoming, scope=scope)

    def against(self, parent: Snapshot) -> "CodeChange":
        """The same new version, compared with another base."""
        return dataclasses.replace(self, base=parent, incoming=())

    @cached_property
    def python_files(self) -> tuple[ChangedFile, ...]:
        files = tuple(file for file in self.files if is_python(file.path))
        self.base.preload(file.old_path for file in files if file.old_path)
        self.head.preload(file.new_path for file in files if file.new_path)
        return files

    @cached_property
    def by_new_path(self) -> dict[str, ChangedFile]:
        return {file.new_path: file for file in self.files if file.new_path}

    @cached_property
    def by_old_path(self) -> dict[str, ChangedFile]:
        return {file.old_path: file for file in self.files if file.old_path}

    def old_path(self, path: str) -> str | None:
        return self.by_new_path[path].old_path if path in self.by_new_path else path

    def new_path(self, path: str) -> str | None:
        return self.by_old_path[path].new_path if path in self.by_old_path else path

    def lines(self, path: str) -> LineMap:
        """How the lines of a file after the change correspond to its lines before."""
        file = self.by_new_path.get(path)
        return self._memo.once(path, lambda: map_lines(self.base, self.head, file)) if file else LineMap()

    @cached_property
    def pairs(self) -> SymbolPairs:
        files = self.python_files
        old = {file.old_path: self.outline(self.base, file.old_path) for file in files if file.old_path}
        new = {file.path: self.outline(self.head, file.path) for file in files if file.new_path}
        paths = {file.old_path: file.path for file in files if file.old_path and file.new_path}
        for old_path, new_path in paths.items():
            # A file that stopped or started parsing did not thereby lose or gain all its symbols.
            if self.is_unread(self.base, old_path) or self.is_unread(self.head, new_path):
                old[old_path] = Outline({"": old[old_path].symbols[""]})
                new[new_path] = Outline({"": new[new_path].symbols[""]})
        return SymbolPairs(old, new, paths)

    def has_asked_signature(self, *versions: Symbol) -> bool:
        """Whether a function's old calls are meant to stop working. Its versions then get arguments by name."""
        return any(symbol.short_name in self.asked_signatures for symbol in versions)

    def new_self(self, symbol: Symbol) -> Symbol | None:
        """What an old symbol became. None if it was removed."""
        return self.pairs.forward.get(symbol) if symbol.path in self.by_old_path else symbol

    def old_self(self, symbol: Symbol) -> Symbol | None:
        """What a new symbol was. None if it was added."""
        return self.pairs.backward.get(symbol) if symbol.path in self.by_new_path else symbol

    @cached_property
    def renamed_words(self) -> dict[str, str]:
        """The new spelling of each identifier and module name that the change renamed."""
        names = ([symbol.name.rpartition(".")[2] for symbol in pair] for pair in self.pairs.forward.items())
        return {before: after for before, after in names if before != after}

    @cached_property
    def words_used_as_text(self) -> set[str]:
        """Renamed names that were also string constants of the code. Replacing those is no mere rename."""
        pairs = (pair for pair in self.pairs.forward.items() if pair[0].qualname != "__all__")
        gone = {token for old, new in pairs if not is_test_code(old.path) for token in {*old.content} - {*new.content}}
        return {word for word in self.renamed_words if f"={word!r}" in gone}

    def index(self, side: Snapshot) -> Index:
        """The index of any snapshot of the repository. It lives as long as the snapshot, and all changes share it."""
        return side.once((Index, self.python), lambda: Index(side, self.python))

    def tree(self, side: Snapshot, path: str) -> ast.Module | None:
        return self.index(side).tree(path)

    def outline(self, side: Snapshot, path: str) -> Outline:
        return self.index(side).outline(path)

    def is_unread(self, side: Snapshot, path: str) -> bool:
        return self.index(side).is_unread(path)

    def limit_passed(self, side: Snapshot, path: str) -> str:
        return self.index(side).limit_passed(path)

    def imports(self, side: Snapshot, path: str) -> list[Import]:
        return self.index(side).imports(path)

    def place(self, path: str, line: int) -> Place:
        lines = source_lines(self.head.read(path) or b"")
        return Place(path, line, lines[line - 1].strip() if 0 < line <= len(lines) else "")
