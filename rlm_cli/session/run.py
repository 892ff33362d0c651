"""A run holds what belongs to one change: its deadline, its children, copies of its two sides, and facts about them.

Everything is worked out when it is first asked for, once, from any thread. What outlives a change is in session.py.
"""

import contextlib
import os
import shlex
import shutil
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, Literal, TypeVar

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.module_names import is_part_of
from rlm_cli.analysis.project import owner_of
from rlm_cli.config.settings import Settings, is_ci
from rlm_cli.errors import CannotCheckError, RlmError
from rlm_cli.git.paths import ancestors, is_for_developers, is_test_code
from rlm_cli.git.repository import GitError
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.memo import Memo
from rlm_cli.results import some_of
from rlm_cli.scratch import temporary_folder
from rlm_cli.session.cache import digest
from rlm_cli.session.carried_files import Carried, built_by_install, files_to_carry
from rlm_cli.session.checkout import Checkout
from rlm_cli.session.copies import Copy
from rlm_cli.session.dependencies import Dependencies, allows
from rlm_cli.session.django_site import manage_script
from rlm_cli.session.fingerprint import content_stamp, environment_digest, own_digest
from rlm_cli.session.installer import Installer
from rlm_cli.session.interpreter import Interpreter, detect_interpreter, named_interpreter
from rlm_cli.session.kept_copies import note_size
from rlm_cli.session.large_files import LargeFiles, find_large_files
from rlm_cli.session.layout import Installation, Layout, find_layout
from rlm_cli.session.manifests import Manifest, read_manifest
from rlm_cli.session.overlay import Overlay
from rlm_cli.session.project import Project
from rlm_cli.session.resources import Resources
from rlm_cli.session.session import PythonEnvironment, Session

T = TypeVar("T")
# Tests write to their copy and so may imports, so no purpose shares one with another.
Purpose = Literal["analysis", "checkers", "imports", "tests", "behavior"]


class Run:
    """One change being checked. Close it to kill its children and hand back its copies.

    Without a session, or with one that is for another project or environment, it makes one that ends with it.
    """

    def __init__(self, change: CodeChange, settings: Settings, session: Session | None = None) -> None:
        _require_fetched_files(change)
        self.project = project = Project.of(change)
        self._change = change
        self._settings = settings
        self._memo = Memo()
        self._own_servers: dict[Hashable, str] = {}
        self._root = change.repository.root
        # Where an interpreter may be: from the project up to the top, here and then in the main worktree.
        self._folders = [top / folder for top in change.repository.worktrees() for folder in ancestors(project.folder)]
        places = [self._root / change.folder, *self._folders]
        with settings.naming_the_config("python"):
            self._named = named_interpreter(settings.python, places, project.environment) if settings.python else None

        self._resources = resources = Resources(project, settings.timeout)
        self.scratch, self.children, self.lasting = resources.scratch, resources.children, resources.lasting
        self.new_folder = resources.new_folder
        self.session = session if session and session.serves(project, settings) else Session(project, settings)
        self.is_alone = self.session is not session
        if self.is_alone:
            self.lasting.enter_context(contextlib.closing(self.session))
        self.cache = self.lasting.enter_context(self.session.serving_a_run())

    def close(self) -> None:
        self._resources.close()

    def server(self, key: Hashable, start: Callable[[Resources], T], kind: str = "") -> T:
        """Return the server that the session keeps under a key, calling `start` if there is none.

        A server uses only the resources that `start` is given, and the copies that `copy(side, purpose, resources)`
        makes during `start`. It must not keep this run. The key names all that the server cannot follow, apart from
        rlm, the interpreter and the packages: when those change, another server is started anyway.
        """
        if self.is_alone:  # Nothing outlives this run, so the server can share its copies.
            server = self._memo.once(("server", key), lambda: start(self._resources))
            self._own_servers[key] = kind
            return server
        return self.session.server((key, self.interpreter.executable, self.tools_digest), start, kind)

    def server_keys(self, kind: str) -> list[Any]:
        """List the keys under which `server` has one of this kind already, the most recent first."""
        if self.is_alone:
            return [key for key, other in reversed(self._own_servers.copy().items()) if other == kind]
        tools = [self.interpreter.executable, self.tools_digest]
        return [key for key, *others in self.session.server_keys(kind) if others == tools]

    @property
    def interpreter(self) -> Interpreter:
        return self._python.interpreter

    @property
    def dependencies(self) -> Dependencies:
        return Dependencies(self.interpreter, self._python.installed)

    @property
    def installation(self) -> Installation:
        return self._memo.once("installation", self._find_installation)

    def manifest(self, side: Snapshot, project: str | None = None) -> Manifest:
        """Read what the project, or the project in another folder, declares on one side."""
        folder = self.project.folder if project is None else project
        return self._memo.once(("manifest", side.tree, folder), lambda: read_manifest(side, folder))

    def layout(self, side: Snapshot) -> Layout:
        def find() -> Layout:
            return find_layout(side, self._projects(), self.installation, self._change.scope)

        return self._memo.once(("layout", side.tree), find)

    def owns(self, module: str) -> bool:
        """Say whether a module is the project's own, or was until this change removed it."""
        removed = self.removed_names(self._change.head)
        return self.layout(self._change.head).owns(module) or any(is_part_of(module, n) for n in removed)

    def removed_names(self, side: Snapshot) -> list[str]:
        """List the project's modules that only the other side has. In a copy of this side they must not import."""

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

    def is_shipped(self, path: str, side: Snapshot | None = None) -> bool:
        """Say whether a file is code that the project's users run, as opposed to its tests, docs or tools."""
        module = self.layout(side or self._change.head).module_of(path)
        return module is not None and not is_test_code(path) and not is_for_developers(module)

    def copy(self, side: Snapshot, purpose: Purpose, holder: Resources | None = None) -> Copy:
        """Return a copy of one side that is ready to run. Given a server's resources, make one for that server."""
        if holder and holder is not self._resources:
            return self._make_copy(side, purpose, holder)
        return self._memo.once(("copy", side.tree, purpose), lambda: self._make_copy(side, purpose, self._resources))

    def files(self, side: Snapshot) -> Path:
        """Return a folder with a side's own files, for reading, with no environment around them."""
        return self._memo.once(("files", side.tree), lambda: self._check_out(side, "files", {}, self._resources).path)

    @property
    def carried(self) -> Carried:
        """The files that git ignores and that every copy gets from the checkout."""
        change, globs = self._change, self._settings.carry
        return self._memo.once("carried", lambda: files_to_carry(change, globs, self.project.folder))

    def large_files(self, side: Snapshot) -> LargeFiles:
        return self._memo.once(("large files", side.tree), lambda: find_large_files(side))

    def carried_to(self, side: Snapshot) -> dict[str, Path]:
        """Map each file that a copy of this side gets from outside git to the place that it is read from."""

        def find() -> dict[str, Path]:
            built = built_by_install(self._change, self.layout(side), self.installation)
            return built | self.carried.files | self.large_files(side).found

        return self._memo.once(("carried", side.tree), find)

    def carried_stamps(self, side: Snapshot) -> dict[str, str]:
        """Map each path at which a copy differs from the side's tree to a value that changes when the file does."""

        def find() -> dict[str, str]:
            stamps = {path: content_stamp(source) for path, source in self.carried_to(side).items()}
            return stamps | dict.fromkeys(sorted(side.absent_files), "absent")

        return self._memo.once(("carried stamps", side.tree), find)

    @property
    def tools_digest(self) -> str:
        """A digest of rlm, the interpreter and the installed packages."""

        def find() -> str:
            layout = self.layout(self._change.head)
            return digest(own_digest(), environment_digest(self.installation, layout, self.project.environment))

        return self._memo.once("tools", find)

    def digest_of(self, side: Snapshot) -> str:
        """Digest all that a copy of the side is made of."""
        layout = self.layout(side)
        places = (self.project.folder, layout.roots, layout.names, sorted(self.removed_names(side)))
        return digest(self.tools_digest, side.tree, self.carried_stamps(side), places)

    def shown(self, path: Path) -> str:
        """Spell a path as the user would type it where they are."""
        here = self._root / self._change.folder
        return os.path.relpath(path, here) if path.is_relative_to(self._root) else str(path)

    @property
    def runs_the_head(self) -> bool:
        """Whether the project's interpreter, started by the user, imports the new version rather than another."""
        own = self.installation.distributions
        has_its_own_copy = any(not file.startswith("_") and file.endswith(".py") for item in own for file in item.files)
        is_from_here = all(item.source is None or item.source.is_relative_to(self._root) for item in own)
        site = os.path.dirname(manage_script(self._change.head, self.project.folder) or "") or self.project.folder
        # A folder above a site that has no manifest of its own is a root too, but nothing is imported from there.
        usual = {self.project.folder, site, owner_of(self._change.head, f"{site}/manage.py")}
        is_on_path = bool(own) or set(self.layout(self._change.head).roots) <= usual
        return self._change.is_working_tree and is_from_here and is_on_path and not has_its_own_copy

    def python_command(self, arguments: str, folder: str | None = None) -> str:
        """Write a shell command for the user, where they are, that runs the interpreter in the project or a folder."""
        return self._from_here(f"{self._python_name(folder)} {arguments}", folder)

    @property
    def installer(self) -> Installer:
        python = self.interpreter.executable
        return Installer(self._change.head, self.project.folder, python, self._python_name(), self._from_here)

    def _python_name(self, folder: str | None = None) -> str:
        home, executable = self._root / (folder or self.project.folder), self.interpreter.executable
        if shutil.which("python", path=self.project.environment.get("PATH", os.defpath)) == str(executable):
            return "python"
        is_inside = executable.is_relative_to(self._root)
        return shlex.quote(os.path.relpath(executable, home) if is_inside else str(executable))

    def _from_here(self, command: str, folder: str | None = None) -> str:
        folder = folder or self.project.folder
        home = shlex.quote(self.shown(self._root / folder))
        return command if folder == self._change.folder else f"(cd {home} && {command})"

    @property
    def _python(self) -> PythonEnvironment:
        def find() -> PythonEnvironment:
            scope = self._change.scope
            is_one_of_several = bool(scope and len(scope.projects) > 1)
            choice = self._named or detect_interpreter(self._folders, self.children, is_one_of_several)
            python = self.session.python(choice, next(filter(Path.is_dir, self._folders)), self.children)
            interpreter, wanted = python.interpreter, self.manifest(self._change.head).python
            if choice.is_fallback and not allows(wanted, interpreter.markers["python_full_version"]):
                raise CannotCheckError(
                    f"the project requires Python {wanted}, and has no environment: {interpreter.executable} is "
                    f"{interpreter.name}. Make its environment, or name one with --python"
                )
            return python

        return self._memo.once("python", find)

    def _projects(self) -> list[str]:
        """List the project's folder and, if the project has no name, the projects that the change touches."""
        change, former = self._change, self.project.former
        own = [self.project.folder] if former is None else [self.project.folder, former]
        if self.manifest(change.head).name:
            return own
        paths = (file.path for file in change.python_files if not change.scope or change.scope.owns(file.path))
        return list(dict.fromkeys([*own, *sorted({owner_of(change.head, path) for path in paths})]))

    def _find_installation(self) -> Installation:
        change = self._change
        checkouts = dict.fromkeys(change.repository.worktrees(), "")
        folders = {self.project.folder} | {owner_of(change.head, file.path) for file in change.python_files}
        named = {self.manifest(side, folder).name: folder for side in (change.base, change.head) for folder in folders}
        own = []
        for distribution in self._python.installed.values():
            source = distribution.source
            is_from_here = bool(source and source.is_dir() and any(map(source.is_relative_to, checkouts)))
            if is_from_here or distribution.name in named:
                own.append(distribution)
            if distribution.name in named and source and source.is_dir() and not is_from_here:
                checkouts[source] = named[distribution.name]  # Installed from another clone.
        return Installation(self.interpreter, tuple(own), checkouts)

    def _check_out(self, side: Snapshot, purpose: str, carried: dict[str, Path], holder: Resources) -> Checkout:
        role = "head" if side == self._change.head else "base" if side == self._change.base else "other"
        # A CI machine is thrown away, and a copy may hold secrets that must not go into its cache.
        is_kept = self.cache.is_on and not is_ci(self.project.environment)
        folder = (holder.kept_copies.take(purpose, role) if is_kept else None) or holder.new_folder()
        try:
            checkout = Checkout(side, folder, carried)
        except GitError:
            self.children.raise_if_stopped()  # git does not say why it cannot write.
            raise
        note_size(folder, checkout.size)
        return checkout

    def _make_copy(self, side: Snapshot, purpose: Purpose, holder: Resources) -> Copy:
        self.children.raise_if_stopped()
        layout = self.layout(side)
        checkout = self._check_out(side, purpose, self.carried_to(side), holder)
        overlay = Overlay(checkout.folder / "env", self.interpreter, checkout.path, layout)
        temporary = (holder.scratch / "tmp", temporary_folder(self.project.environment))
        overlay.write(
            self.removed_names(side), purpose in ("analysis", "checkers"), temporary, self.installation.checkouts
        )
        if purpose == "tests":
            overlay.write_scripts(self.manifest(side).scripts)
        return Copy(checkout, overlay, layout, self.installation, self.project)


def _require_fetched_files(change: CodeChange) -> None:
    """Refuse to start in a partial clone that lacks a file which the comparison needs."""
    changed = change.by_old_path.keys() | change.by_new_path.keys()
    for side in (change.base, change.head):
        if lacking := sorted(side.unfetched_files - (side.absent_files - changed)):
            cause = f"This partial clone lacks {some_of(lacking)} of {side.label}, and rlm downloads nothing"
            raise RlmError(cause, f"Run `git archive {side.commit or side.tree} >/dev/null`, so that git fetches it.")
