"""Finds imports of third-party packages that the project neither declares nor already imported."""

from collections.abc import Iterator
from functools import cache, partial

from rlm_cli.analysis.imports import Import
from rlm_cli.analysis.module_names import is_part_of
from rlm_cli.analysis.project import owner_of
from rlm_cli.checks.protocol import Context
from rlm_cli.git.paths import ancestors, is_within, join
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.results import Finding, Severity
from rlm_cli.session.manifests import inline_requirements, is_manifest, names_of

# Whoever runs the tests or the build has these.
_GIVEN_TO_DEVELOPERS = {"pytest", "_pytest", "setuptools", "nox"}


def undeclared_imports(context: Context) -> tuple[Finding, ...]:
    change, run = context.change, context.run
    paths = [file.path for file in change.python_files if file.new_path]
    if _drops_a_requirement(context):
        paths = [path for path in change.head.python_files if is_within(path, run.project.folder) or path in paths]
    findings = []
    was_already_imported = cache(partial(_was_already_imported, context))
    for path in paths:
        is_shipped = run.is_shipped(path)
        first_of_each = {item.top: item for item in reversed(list(_undeclared(context, change.head, path)))}
        new = (item for top, item in first_of_each.items() if not was_already_imported(top, is_shipped))
        findings += (_finding(context, path, item) for item in new)
    return tuple(findings)


def _drops_a_requirement(context: Context) -> bool:
    change = context.change
    if not any(is_manifest(path) for path in change.by_old_path):
        return False
    before, after = context.run.manifest(change.base), context.run.manifest(change.head)
    is_dropped_for_users = not names_of(before.for_users) <= names_of(after.for_users)
    return is_dropped_for_users or not names_of(before.everything) <= names_of(after.everything)


def _undeclared(context: Context, side: Snapshot, path: str) -> Iterator[Import]:
    run = context.run
    if not path.endswith(".py"):
        return
    is_shipped = run.is_shipped(path, side)
    manifests = [run.manifest(side, folder) for folder in {run.project.folder, owner_of(side, path)}]
    declared = [item for manifest in manifests for item in (manifest.for_users if is_shipped else manifest.everything)]
    declared += inline_requirements(side.read(path) or b"")
    for item in context.change.imports(side, path):
        is_given = item.top in _GIVEN_TO_DEVELOPERS and not is_shipped
        is_standard = item.top in run.interpreter.standard_library or item.top == "__main__"
        if item.relative or item.optional or is_given or is_standard:
            continue
        if is_shipped and (sibling := _other_project(context, side, path, item)):
            yield from [item] * (sibling not in names_of(declared))
        elif not _is_own(context, side, path, item) and not run.dependencies.declares(declared, item.target):
            yield item


def _other_project(context: Context, side: Snapshot, path: str, item: Import) -> str | None:
    """Name the other project that an import is of. A shared environment has it, whether it is declared or not."""
    scope, run = context.change.scope, context.run
    homes = (home for name, home in run.layout(side).names.items() if is_part_of(item.target, name))
    if not scope or not scope.owns(path) or not run.manifest(side).name or (home := next(homes, None)) is None:
        return None
    return None if scope.owns(home) else run.manifest(side, scope.owner(home)).name


def _is_own(context: Context, side: Snapshot, path: str, item: Import) -> bool:
    """Whether the import is of the repository's own code, which needs no declaration."""
    run = context.run
    if run.owns(item.target) or run.layout(side).owns(item.target):
        return True
    places = {join(folder, item.top + ending) for folder in ancestors(path)[1:] for ending in (".py", "/__init__.py")}
    if any(place in change_side.entries for place in places for change_side in (context.change.base, side)):
        return True
    # What no distribution provides and the repository has somewhere is reached through sys.path.
    files = (*side.python_files, *run.carried.files)
    is_somewhere = any(item.top in file.removesuffix(".py").split("/") for file in files)
    return is_somewhere and not run.dependencies.providers(item.top)


def _was_already_imported(context: Context, top: str, in_shipped_code: bool) -> bool:
    base, run = context.change.base, context.run
    importers = context.change.index(base).importing(top)
    paths = (path for path in importers if not in_shipped_code or run.is_shipped(path, base))
    return any(item.top == top for path in paths for item in _undeclared(context, base, path))


def _finding(context: Context, path: str, item: Import) -> Finding:
    dependencies = context.run.dependencies
    package = min(dependencies.providers(item.target), default=item.top)
    if dependencies.declares(context.run.manifest(context.change.head).development, item.target):
        message = f"{package} is declared only for development, so the project's users will not have it"
    else:
        message = f"{package} is not among the project's declared dependencies"
    return Finding(
        check="imports",
        code="undeclared-dependency",
        severity=Severity.WARNING,
        message=message,
        place=context.change.place(path, item.line),
        symbol=item.top,
        reproduce=context.verify_command("imports"),
    )
