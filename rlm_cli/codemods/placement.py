"""Guards what depends on where a file is: links, submodules, ignore rules, and code that asks for its own location."""

import ast
import os
import posixpath
import re
from collections.abc import Iterator

from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.names import Foreign, Names, OwnModule
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode
from rlm_cli.errors import RlmError
from rlm_cli.git.ignore_rules import ignored
from rlm_cli.git.paths import ancestors, is_by_product, is_within, join
from rlm_cli.git.repository import split_names
from rlm_cli.git.snapshot import SUBMODULE, SYMLINK, Snapshot
from rlm_cli.results import Place

_OF_THE_FOLDER = ("__package__", "__path__")
_OF_THE_FILE = ("__file__", "__name__", "__spec__", "__loader__", "__cached__", "__module__")
# These find the calling module by looking at the stack or at an object that it defines.
_INTROSPECTION = ("_getframe", "currentframe", "stack", "getfile", "getsourcefile", "getmodule", "files")
_PATH_PART = re.compile(r"[\w.*-]+")


def check_new_paths(draft: Draft) -> None:
    """Refuse to put a file where the next commit would not have it, or where something else is."""
    side = draft.names.side
    paths = sorted({*draft.created, *draft.moved.values()})
    for path in paths:
        if obstacle := next((above for above in ancestors(path) if above in side.entries), None):
            kind = {SYMLINK: "a symbolic link", SUBMODULE: "a submodule"}.get(side.entries[obstacle].mode, "a file")
            raise RlmError(f"{path} cannot be made, because {obstacle} is {kind}", "Choose another destination.")
    for package in (f"{path.removesuffix('.py')}/__init__.py" for path in paths):
        if package not in side.entries and (side.repository.root / package).exists():
            raise RlmError(f"The ignored file {package} would hide the new module", "Choose another destination.")
    if hidden := sorted(ignored(side.repository, paths)):
        raise RlmError(
            f"git ignores {hidden[0]}, so the moved code would be missing from the next commit",
            f"Choose another destination, or change the rule that `git check-ignore -v {hidden[0]}` shows.",
        )


def check_moved_files(draft: Draft, before: str, after: str) -> None:
    """Check a module or package that moves from the path `before` to `after`, each less any suffix."""
    names = draft.names
    if not draft.is_finishing:
        if path := next((path for path in draft.moved if names.side.entries[path].mode == SUBMODULE), None):
            raise RlmError(f"{path} is a submodule, which a patch cannot move", "Use `git mv`, and run `rlm fix`.")
        _check_links(draft, before, after)
    for path in _ignored_within(names.side, before):
        draft.listed[Place(path, 1)] = f"git ignores this, so it stays behind. Move it to {after} yourself"
    for file in (names.file(path) for path in draft.moved if path.endswith(".py")):
        changes_folder = posixpath.dirname(draft.moved[file.path]) != posixpath.dirname(file.path)
        for spot, name in location_uses(names, file):
            if changes_folder and name == "__file__" and (data := _left_behind(draft, file)):
                cause = f"{file.module} uses __file__ and names {data}, which would stay behind"
                draft.refuse(spot, cause, "Move both with `git mv`, and run `rlm fix`.")
            if changes_folder or name not in _OF_THE_FOLDER:
                draft.leave(spot, f"{name} depends on where this module is, and that has changed")
    modules = [OwnModule(names.file(path).module) for path in draft.moved if path.endswith(".py")]
    for file in names.mentioning(posixpath.basename(before)):
        for name in ("__file__", "__spec__", "__name__", *_OF_THE_FOLDER):
            for spot in file.spelled(name, ast.Attribute):
                if names.referent(spot.at(spot.node.value)) in modules:
                    draft.leave(spot, f"{name} depends on where that module is, and that has changed")


def location_uses(names: Names, file: ParsedFile) -> Iterator[tuple[ScopedNode, str]]:
    """The expressions whose value depends on the name or the path of the module that they are in."""
    for name in (*_OF_THE_FOLDER, *_OF_THE_FILE):
        for spot in file.spelled(name, (ast.Name, ast.Attribute) if name == "__module__" else ast.Name):
            is_main_guard = isinstance(spot.above, ast.Compare) and "'__main__'" in ast.unparse(spot.above)
            if not is_main_guard and not spot.is_in_example:
                yield spot, name
    for name in _INTROSPECTION:
        for spot in file.spelled(name, (ast.Name, ast.Attribute)):
            meant = names.referent(spot)
            is_standard = isinstance(meant, Foreign) and meant.name.startswith(("sys.", "inspect.", "importlib"))
            # `importlib.resources.files` starts from its caller only when it is given no package.
            if is_standard and not (name == "files" and getattr(spot.above, "args", None)):
                yield spot, name


def _left_behind(draft: Draft, file: ParsedFile) -> str | None:
    """A file or folder beside the module that one of its strings names, and that does not move with it."""
    folder = posixpath.dirname(file.path)
    texts = (spot.node.value for spot in file.strings if isinstance(spot.above, ast.Call | ast.BinOp))
    named = {join(folder, text) for text in texts if all(map(_PATH_PART.fullmatch, text.split("/")))} - {folder}
    staying = (path for path in draft.names.side.entries if path not in draft.moved and is_within(path, folder))
    return next((above for path in staying for above in ancestors(path) if above in named and above > folder), None)


def _check_links(draft: Draft, before: str, after: str) -> None:
    """Refuse unless every symbolic link will lead to the same thing after the move."""
    side = draft.names.side
    links = {path: entry.id for path, entry in side.entries.items() if entry.mode == SYMLINK}
    for path, content in zip(links, side.repository.read_blobs(list(links.values())), strict=True):
        text = os.fsdecode(content).removeprefix(f"{side.repository.root}/")
        is_relative = text == os.fsdecode(content)
        target, new_target = (
            join(posixpath.dirname(place) if is_relative else "", text) for place in (path, draft.moved.get(path, path))
        )
        is_in_package = is_within(target, before) and any(is_within(moved, before) for moved in draft.moved)
        wanted = after + target.removeprefix(before) if is_in_package else draft.moved.get(target, target)
        if new_target != wanted:
            raise RlmError(
                f"The symbolic link {path} would no longer lead to {target}",
                f"Remove the link, run rlm again, and then link it to {wanted}.",
            )


def _ignored_within(side: Snapshot, folder: str) -> list[str]:
    options = ("-z", "--others", "--ignored", "--exclude-standard")
    found = split_names(side.repository.run("ls-files", *options, "--", f":(literal){folder}/"))
    return [path for path in found if not is_by_product(path)]
