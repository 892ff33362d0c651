"""Renames a module or a package, or moves it to another package."""

import ast
import sys

from rlm_cli.analysis.module_names import is_part_of
from rlm_cli.analysis.syntax import dotted_name
from rlm_cli.codemods.draft import CHOOSE_ANOTHER, Draft
from rlm_cli.codemods.global_renames import GlobalRename
from rlm_cli.codemods.indirect_uses import list_unresolved_uses
from rlm_cli.codemods.leftovers import list_leftovers
from rlm_cli.codemods.mangling import check_mangling
from rlm_cli.codemods.module_pages import follow_pages, follow_paths
from rlm_cli.codemods.names import Names, OwnModule
from rlm_cli.codemods.parsed_file import ScopedNode
from rlm_cli.codemods.placement import check_moved_files
from rlm_cli.codemods.redirection import Redirector, Relocation
from rlm_cli.editing.imports import module_span, relative_name
from rlm_cli.editing.source import Span
from rlm_cli.errors import RlmError
from rlm_cli.git.paths import is_python, is_within, join


def root_of(names: Names, module: str) -> str:
    """The folder from which a module or package is imported."""
    name, path = next(item for item in names.index.paths.items() if is_part_of(item[0], module))
    return path.removesuffix(".py").removesuffix("/__init__")[: -len(name)].rstrip("/")


def stem_for(draft: Draft, module: str, neighbour: str) -> str:
    """The path, less any suffix, of a new module. Packages that it needs are made."""
    names, parts = draft.names, module.split(".")
    packages = [".".join(parts[:end]) for end in range(1, len(parts))]
    root = root_of(names, next(filter(names.is_module, reversed(packages)), neighbour))
    for package in packages:
        if package in names.index.paths and not names.index.paths[package].endswith("__init__.py"):
            raise RlmError(f"{package} is a module, so it cannot hold {module}", "Name a package, or a new one.")
        if not names.is_module(package):
            draft.created.add(join(root, f"{package.replace('.', '/')}/__init__.py"))
    return join(root, "/".join(parts))


def relocate_module(draft: Draft, old: str, new: str) -> None:
    names = draft.names
    (old_parent, _, old_word), (new_parent, _, new_word) = old.rpartition("."), new.rpartition(".")
    if not draft.is_finishing:
        _check_free(names, old, new)
    _move_files(draft, old, new)
    for path in (path for path in draft.moved if is_python(path)):
        file = names.file(path)
        module = _renamed(file.module, old, new)
        draft.new_packages[file] = module if file.is_package else module.rpartition(".")[0]
    follow_paths(draft, old_word)
    follow_pages(draft, old, new)
    if old_parent == new_parent:
        GlobalRename(draft, old_parent, old_word, new_word, None).plan()
    else:
        redirector = Redirector(draft, Relocation(old_parent, old_word, new_parent, new_word, is_module=True))
        _move_attributes(draft, old, new)
        if names.member(OwnModule(old_parent), old_word) == OwnModule(old) or not old_parent:
            redirector.redirect_code(skipped=lambda spot: dotted_name(spot.node) == old and _imports_by_path(spot, old))
        redirector.redirect_texts()
        redirector.update_module_imports()
        list_unresolved_uses(draft, old_parent, old_word, is_module=True)
        list_leftovers(draft, old_word, package=old_parent)
    for file in dict.fromkeys([*names.mentioning(old_word), *draft.new_packages]):
        for statement in file.imports:
            _respell_path(draft, statement, old, new)
    draft.write_imports()
    if old_word != new_word:
        check_mangling(draft, None, old_word, new_word)


def _check_free(names: Names, old: str, new: str) -> None:
    if is_part_of(new, old) and new != old:
        raise RlmError(f"{old} cannot be moved into itself", "Name another package.")
    if names.is_module(new):
        raise RlmError(f"{new} is taken by another module or package", CHOOSE_ANOTHER)
    check_hides_nothing(names, new)


def check_hides_nothing(names: Names, new: str) -> None:
    """Refuses a new module that would take the place of a name in its package, or of a standard module."""
    parent, _, word = new.rpartition(".")
    if parent and not names.is_module(parent):
        check_hides_nothing(names, parent)
    for binder in (binder for file in names.files_of(parent) for binder in file.top.binders.get(word, [])):
        how = "imports" if isinstance(binder.node, ast.alias) else "defines"
        raise RlmError(f"{new} is taken: {parent} {how} something of that name ({binder.where})", CHOOSE_ANOTHER)
    if not parent and word in sys.stdlib_module_names:
        raise RlmError(f"{new} is taken by the standard library", CHOOSE_ANOTHER)


def _move_files(draft: Draft, old: str, new: str) -> None:
    before, after = join(root_of(draft.names, old), old.replace(".", "/")), stem_for(draft, new, old)
    for path in draft.names.side.entries:
        if path in (f"{before}.py", f"{before}.pyi") or (is_within(path, before) and path != before):
            draft.moved[path] = after + path.removeprefix(before)
    if taken := [path for path in draft.moved.values() if path in draft.names.side.entries]:
        raise RlmError(f"{taken[0]} is taken", CHOOSE_ANOTHER)
    check_moved_files(draft, before, after)


def _renamed(module: str, old: str, new: str) -> str:
    return new + module.removeprefix(old) if is_part_of(module, old) else module


def _respell_path(draft: Draft, statement: ScopedNode, old: str, new: str) -> None:
    """Point an import at the new place of its module, also if it is the importer that moves."""
    file, node, package = statement.file, statement.node, draft.package_of(statement.file)
    for alias, item in zip(node.names, file.imports_in(node), strict=True):
        full = draft.names.full_name(item.module, file.path)
        module = _renamed(full, old, new)
        # What a script may leave unsaid of the module beside it.
        module = module.removeprefix(full.removesuffix(item.module))
        if isinstance(node, ast.Import):
            start = statement.at(alias).span.start
            if module != item.module:
                kept = f"{item.top}, " if _loses_its_top(draft, statement.at(alias), old, module) else ""
                draft.splices(file).replace(Span(start, start + len(alias.name)), kept + module)
            continue
        was_right = module == item.module and package == file.package
        # The user may have put the relative imports of a moved file right already.
        if not was_right and (draft.names.is_module(full) or not draft.is_finishing):
            written = relative_name(package, module) if node.level else module
            draft.replace(statement, written, module_span(file.source, statement.span))
        return


def _loses_its_top(draft: Draft, alias: ScopedNode, old: str, module: str) -> bool:
    """Whether the file still needs the `a` that its `import a.b` also bound."""
    top = alias.imported.top
    if alias.node.asname or top in (old, module.partition(".")[0]) or "." not in alias.node.name:
        return False
    is_only = len(alias.owner(top).binders[top]) == 1
    return is_only and any(not use.fstring and not draft.touches(use) for use in alias.file.spelled(top, ast.Name))


def _imports_by_path(spot: ScopedNode, old: str) -> bool:
    """Whether `import old`, or of something below it, is what this dotted name rests on."""
    root = old.partition(".")[0]
    binders = (binder for binder in spot.owner(root).binders.get(root, []) if isinstance(binder.node, ast.alias))
    paths = (binder.node.name for binder in binders if isinstance(binder.above, ast.Import) and not binder.node.asname)
    return any(is_part_of(path, old) for path in paths)


def _move_attributes(draft: Draft, old: str, new: str) -> None:
    """Respell each `a.b` that rests on `import a.b`, as that import is respelled."""
    names, word = draft.names, old.rpartition(".")[2]
    for spot in names.spelled(word, (ast.Name, ast.Attribute)):
        if dotted_name(spot.node) == old and _imports_by_path(spot, old):
            with draft.leaving_if_uneditable(spot):
                draft.replace(spot, new)
    for file in names.files_of(old.rpartition(".")[0]):
        for spot in file.export_entries(word) if word not in file.top.binders else ():
            draft.refuse(spot, f"`__all__` still promises {word}", "Take it out, or import the module there, first.")
