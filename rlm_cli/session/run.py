"""Everything that one run sets up, made when first asked for."""

import contextlib
import itertools
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Literal

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.project import owner_of
from rlm_cli.config.settings import Settings, is_ci
from rlm_cli.errors import CannotCheckError, RlmError
from rlm_cli.git.paths import ancestors, is_test_code
from rlm_cli.git.repository import GitError
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.memo import Memo
from rlm_cli.process.children import Children
from rlm_cli.results import some_of
from rlm_cli.scratch import Scratch
from rlm_cli.session.cache import Cache, digest
from rlm_cli.session.carried_files import Carried, built_by_install, files_to_carry
from rlm_cli.session.checkout import Checkout
from rlm_cli.session.copies import Copy
from rlm_cli.session.dependencies import Dependencies, allows
from rlm_cli.session.fingerprint import content_stamp, environment_digest, own_digest
from rlm_cli.session.installed import Distribution, installed_distributions
from rlm_cli.session.interpreter import FALLBACKS, Interpreter, describe, detect_interpreter, named_interpreter
from rlm_cli.session.kept_copies import Slots, note_size
from rlm_cli.session.large_files import LargeFiles, find_large_files
from rlm_cli.session.layout import Installation, Layout, find_layout
from rlm_cli.session.manifests import Manifest, read_manifest
from rlm_cli.session.overlay import Overlay
from rlm_cli.session.project import Project

# Tests write to their copy and so may imports, so no purpose shares one with another.
Purpose = Literal["analysis", "imports", "tests", "behavior"]
_FOR_DEVELOPERS = re.compile(
    r"docs?|examples?|samples?|demos?|bench(marks?)?|scripts?|bin|tools|misc|ci|testing|fixtures|notebooks?"
    r"|setup|noxfile|fabfile|tasks|hatch_build|pdm_build"
)


def is_for_developers(name: str) -> bool:
    """Whether a module, or a path in the project, is of its docs, examples or tools, going by its first part."""
    return bool(_FOR_DEVELOPERS.fullmatch(re.split(r"[./]", name)[0]))


def require_fetched_files(change: CodeChange) -> None:
    """Refuse to start in a partial clone that lacks a file which the comparison needs."""
    changed = change.by_old_path.keys() | change.by_new_path.keys()
    for side in (change.base, change.head):
        if lacking := sorted(side.unfetched_files - (side.absent_files - changed)):
            cause = f"This partial clone lacks {some_of(lacking)} of {side.label}, and rlm downloads nothing"
            raise RlmError(cause, f"Run `git archive {side.commit or side.tree} >/dev/null`, so that git fetches it.")


class Run:
    def __init__(self, change: CodeChange, settings: Settings) -> None:
        require_fetched_files(change)
        self.project = Project.of(change)
        self._change = change
        self._settings = settings
        self._root = change.repository.root
        self._folders = [
            top / folder for top in change.repository.worktrees() for folder in ancestors(self.project.folder)
        ]
        here = self._root / change.folder
        self._named = named_interpreter(settings.python, [here, *self._folders]) if settings.python else None
        self._memo = Memo()
        self._numbers = itertools.count()
        self._scratch = Scratch(self._root)
        self.scratch = self._scratch.path
        self.children = Children(self.scratch, settings.timeout)
        self.cache = Cache(not settings.no_cache)
        self._slots = Slots(self._root)
        # For what serves until the run ends.
        self.lasting = contextlib.ExitStack()

    def close(self) -> None:
        self.children.close()
        self.lasting.close()
        self._slots.close()
        self.cache.trim()
        self._scratch.remove()

    def new_folder(self) -> Path:
        folder = self.scratch / f"{next(self._numbers):03}"
        folder.mkdir()
        return folder

    @property
    def interpreter(self) -> Interpreter:
        def find() -> Interpreter:
            found = (self._named, "as named") if self._named else detect_interpreter(self._folders, self.children)
            cwd = next(folder for folder in self._folders if folder.is_dir())
            interpreter = describe(*found, cwd, self.scratch, self.children)
            wanted = self.manifest(self._change.head).python
            if found[1] in FALLBACKS and not allows(wanted, interpreter.markers["python_full_version"]):
                raise CannotCheckError(
                    f"the project requires Python {wanted}, and has no environment: {interpreter.executable} is "
                    f"{interpreter.name}. Make its environment, or name one with --python"
                )
            return interpreter

        return self._memo.once("interpreter", find)

    @property
    def dependencies(self) -> Dependencies:
        return Dependencies(self.interpreter, self._installed)

    @property
    def carried(self) -> Carried:
        return self._memo.once(
            "carried", lambda: files_to_carry(self._change, self._settings.carry, self.project.folder)
        )

    @property
    def installation(self) -> Installation:
        return self._memo.once("installation", self._find_installation)

    def manifest(self, side: Snapshot, project: str | None = None) -> Manifest:
        folder = self.project.folder if project is None else project
        return self._memo.once(("manifest", side.tree, folder), lambda: read_manifest(side, folder))

    def layout(self, side: Snapshot) -> Layout:
        return self._memo.once(("layout", side.tree), lambda: find_layout(side, self._projects(), self.installation))

    def owns(self, module: str) -> bool:
        """Whether a module is the project's own, or was until this change removed it."""
        removed = self._removed_names(self._change.head)
        return self.layout(self._change.head).owns(module) or any(f"{module}.".startswith(f"{n}.") for n in removed)

    def is_shipped(self, path: str, side: Snapshot | None = None) -> bool:
        """Whether a file is code that the project's users run, as opposed to its tests, docs or tools."""
        side = side or self._change.head
        module = self.layout(side).module_of(path)
        if module is None or is_test_code(path):
            return False
        return not is_for_developers(module)

    def copy(self, side: Snapshot, purpose: Purpose) -> Copy:
        return self._memo.once(("copy", side.tree, purpose), lambda: self._make_copy(side, purpose))

    def files(self, side: Snapshot) -> Path:
        """A side's own files, for reading, with no environment around them."""
        return self._memo.once(("files", side.tree), lambda: self._check_out(side, "files", {})[1].path)

    def large_files(self, side: Snapshot) -> LargeFiles:
        return self._memo.once(("large files", side.tree), lambda: find_large_files(side))

    def carried_to(self, side: Snapshot) -> dict[str, Path]:
        def find() -> dict[str, Path]:
            built = built_by_install(self._change, self.layout(side), self.installation)
            return built | self.carried.files | self.large_files(side).found

        return self._memo.once(("carried", side.tree), find)

    def carried_stamps(self, side: Snapshot) -> dict[str, str]:
        """How a copy differs from the side's tree, as values that change when that does."""

        def find() -> dict[str, str]:
            stamps = {path: content_stamp(source) for path, source in self.carried_to(side).items()}
            return stamps | dict.fromkeys(sorted(side.absent_files), "absent")

        return self._memo.once(("carried stamps", side.tree), find)

    @property
    def tools_digest(self) -> str:
        """rlm, the interpreter and the installed packages."""

        def find() -> str:
            return digest(own_digest(), environment_digest(self.installation, self.layout(self._change.head)))

        return self._memo.once("tools", find)

    def digest_of(self, side: Snapshot) -> str:
        """All that a copy of the side is made of."""
        layout = self.layout(side)
        places = (self.project.folder, layout.roots, layout.names, sorted(self._removed_names(side)))
        return digest(self.tools_digest, side.tree, self.carried_stamps(side), places)

    def shown(self, path: Path) -> str:
        """A path as the user would type it where they are."""
        here = self._root / self._change.folder
        return os.path.relpath(path, here) if path.is_relative_to(self._root) else str(path)

    @property
    def runs_the_head(self) -> bool:
        """Whether the project's interpreter, started by the user, gets the head's code rather than another version."""
        own = self.installation.distributions
        has_its_own_copy = any(not file.startswith("_") and file.endswith(".py") for item in own for file in item.files)
        is_from_here = all(item.source is None or item.source.is_relative_to(self._root) for item in own)
        is_on_path = bool(own) or self.layout(self._change.head).roots == (self.project.folder,)
        return self._change.is_working_tree and is_from_here and is_on_path and not has_its_own_copy

    def python_command(self, arguments: str) -> str:
        """A shell command for the user, where they are, that runs the interpreter in the project's folder."""
        home = self._root / self.project.folder
        executable = self.interpreter.executable
        python = os.path.relpath(executable, home) if executable.is_relative_to(self._root) else str(executable)
        if shutil.which("python") == str(executable):
            python = "python"
        command = f"{shlex.quote(python)} {arguments}"
        return (
            command
            if self.project.folder == self._change.folder
            else f"(cd {shlex.quote(self.shown(home))} && {command})"
        )

    @property
    def _installed(self) -> dict[str, Distribution]:
        return self._memo.once("installed", lambda: installed_distributions(map(Path, self.interpreter.search_path)))

    def _projects(self) -> list[str]:
        """The project, and if it is just the repository's top, the projects below it that the change touches."""
        if self.manifest(self._change.head).name:
            return [self.project.folder]
        touched = sorted({owner_of(self._change.head, file.path) for file in self._change.python_files})
        return list(dict.fromkeys([self.project.folder, *touched]))

    def _find_installation(self) -> Installation:
        change = self._change
        checkouts = dict.fromkeys(change.repository.worktrees(), "")
        folders = {self.project.folder} | {owner_of(change.head, file.path) for file in change.python_files}
        named = {self.manifest(side, folder).name: folder for side in (change.base, change.head) for folder in folders}
        own = []
        for distribution in self._installed.values():
            source = distribution.source
            is_from_here = bool(source and source.is_dir() and any(map(source.is_relative_to, checkouts)))
            if is_from_here or distribution.name in named:
                own.append(distribution)
            if distribution.name in named and source and source.is_dir() and not is_from_here:
                checkouts[source] = named[distribution.name]  # Installed from another clone.
        return Installation(self.interpreter, tuple(own), checkouts)

    def _removed_names(self, side: Snapshot) -> list[str]:
        def find() -> list[str]:
            names = {name for other in (self._change.base, self._change.head) for name in self.layout(other).names}
            declared = self.manifest(side).everything
            own = {distribution.name for distribution in self.installation.distributions}
            return [
                name
                for name in names - self.layout(side).names.keys()
                # A vendored module may have given way to the real dependency.
                if self.dependencies.providers(name) & own or not self.dependencies.declares(declared, name)
                if not any(other.startswith(f"{name}.") for other in self.layout(side).names)
            ]

        return self._memo.once(("removed", side.tree), find)

    def _check_out(self, side: Snapshot, purpose: str, carried: dict[str, Path]) -> tuple[Path, Checkout]:
        role = "head" if side == self._change.head else "base" if side == self._change.base else "other"
        # A CI machine is thrown away, and a copy may hold secrets that must not go into its cache.
        slot = self._slots.take(purpose, role) if self.cache.is_on and not is_ci() else None
        folder = slot or self.new_folder()
        try:
            checkout = Checkout(side, folder, carried)
        except GitError:
            self.children.raise_if_stopped()  # git does not say why it cannot write.
            raise
        note_size(folder, checkout.size)
        return folder, checkout

    def _make_copy(self, side: Snapshot, purpose: Purpose) -> Copy:
        self.children.raise_if_stopped()
        layout = self.layout(side)
        folder, checkout = self._check_out(side, purpose, self.carried_to(side))
        overlay = Overlay(folder / "env", self.interpreter, checkout.path, layout)
        temporary = (self.scratch / "tmp", Path(tempfile.gettempdir()).resolve())
        overlay.write(self._removed_names(side), purpose == "analysis", temporary, self.installation.checkouts)
        if purpose == "tests":
            overlay.write_scripts(self.manifest(side).scripts)
        return Copy(checkout, overlay, layout, self.installation, self.project.folder)
