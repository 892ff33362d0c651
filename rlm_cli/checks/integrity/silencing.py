"""Finds the checks that a change silences.

It may loosen rlm's own config or rules. Or a new comment, a decorator or a looser config may hide new type errors,
which are found by checking without them.
"""

import re

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.syntax import source_lines
from rlm_cli.checks.integrity.grading import severity_in
from rlm_cli.checks.protocol import Context
from rlm_cli.errors import CannotCheckError
from rlm_cli.git.paths import is_within
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.results import Finding, Place
from rlm_cli.typecheck.confirmation import confirm_new_errors, files_at_base
from rlm_cli.typecheck.error_sites import ErrorSite
from rlm_cli.typecheck.protocol import CheckerComments, Diagnostic

# The typing standard has every checker skip a function with this decorator.
_NO_TYPE_CHECK = re.compile(rb"\s*@(\w+\.)?no_type_check\b")


def silenced_errors(context: Context) -> list[Finding]:
    change, checker, project = context.change, context.type_checker, context.run.project.folder
    kept = (file.path for file in change.python_files if file.new_path)
    commented = [path for path in kept if _has_new_silencer(change, checker.comments, path)]
    now = checker.config(change.head)
    try:
        before = checker.config(change.base)
    except CannotCheckError:
        before = now
    is_reconfigured = before.settings != now.settings and bool(change.python_files)
    reconfigured = (path for path in change.head.python_files if is_reconfigured and is_within(path, project))
    files = sorted({*commented, *reconfigured})
    if not files:
        return []
    # Both sides lose their comments, or one that merely moved with its line would seem to hide something new.
    head = checker.with_old_rules(_unsilenced(change, checker.comments, change.head, commented), change.base)
    unhidden = checker.errors(head, files, before)
    if not unhidden:
        return []
    edited = [path for path in change.base.python_files if path in change.by_old_path]
    base = _unsilenced(change, checker.comments, change.base, edited)

    def check(side: Snapshot, paths: list[str]) -> list[Diagnostic]:
        return checker.errors(head if side is change.head else base, paths, before)

    # Code may have brought its errors along from any edited file.
    at_base = check(change.base, sorted({*files_at_base(change, files), *edited}))
    new = confirm_new_errors(change, checker, check, at_base, unhidden, files).new
    shown = checker.errors(change.head, files, now) if new else []
    places = {(error.path, error.line, error.column, error.rule) for error in shown}
    return [
        finding
        for error in new
        if (error.path, error.line, error.column, error.rule) not in places
        or (before.covers(error.path) and not now.covers(error.path))
        if (finding := _finding(context, error, is_reconfigured and error.path not in commented))
    ]


def _finding(context: Context, error: Diagnostic, is_the_configs_doing: bool) -> Finding | None:
    change, checker = context.change, context.type_checker
    site = ErrorSite(change, change.head, error)
    silencing = checker.comments.silencing_lines(change.head.read(error.path) or b"")
    on_it = [line for line in silencing if error.line <= line <= error.end_line]
    # A comment that was there already hid this error without the change's help.
    if site.is_expected_to_raise or (on_it and not any(change.lines(error.path).touches(line, line) for line in on_it)):
        return None
    elsewhere = f"The looser {checker.name} config" if is_the_configs_doing else "A new comment or decorator above it"
    cause, rule = "A new ignore comment" if on_it else elsewhere, f" ({error.rule})" if error.rule else ""
    message = f"{cause} hides a new error: {error.message.splitlines()[0]}{rule}"
    return _silenced(context, message, change.place(error.path, error.line), site.scope.name)


def _has_new_silencer(change: CodeChange, comments: CheckerComments, path: str) -> bool:
    source = change.head.read(path) or b""
    lines = enumerate(source.splitlines() if b"no_type_check" in source else (), 1)
    silencers = [*comments.silencing_lines(source), *(number for number, text in lines if _NO_TYPE_CHECK.match(text))]
    is_less_strict = bool(comments.lost_strictness(_other_version(change, change.head, path), source))
    return is_less_strict or any(change.lines(path).touches(line, line) for line in silencers)


def _unsilenced(change: CodeChange, comments: CheckerComments, side: Snapshot, paths: list[str]) -> Snapshot:
    """Take the silencers out of those files of a side. All code stays at its line and column."""
    files = {}
    for path in paths:
        source, other = side.read(path) or b"", _other_version(change, side, path)
        lines = comments.unsilenced(source, other).splitlines(keepends=True)
        strictness = comments.lost_strictness(other, source) if side is change.head else b""
        files[path] = b"".join(b"\n" if _NO_TYPE_CHECK.match(line) else line for line in lines) + strictness
    return side.with_files(files)


def _other_version(change: CodeChange, side: Snapshot, path: str) -> bytes:
    other, name = (change.base, change.old_path(path)) if side is change.head else (change.head, change.new_path(path))
    return (name and other.read(name)) or b""


def loosened_gate(context: Context) -> list[Finding]:
    """Report where the change loosens rlm's own config or rules."""
    settings = context.settings
    config = settings.rule_sources.config or (settings.base_rule_sources and settings.base_rule_sources.config) or ""
    found = [(config, f"The config {what}") for what in settings.loosened]
    for rule, how in context.rules.loosened():
        path = rule.file if rule.file in context.change.by_old_path else config
        found.append((path, f"The change {how} the assertion {rule.id}"))
    when = "That counts once it is merged, or with --config-from head"
    return [_silenced(context, f"{what}. {when}", _first_change(context, path)) for path, what in found]


def _silenced(context: Context, message: str, place: Place, symbol: str | None = None) -> Finding:
    code, severity = "check-silenced", severity_in(context)
    return Finding(check="integrity", code=code, severity=severity, message=message, place=place, symbol=symbol)


def _first_change(context: Context, path: str) -> Place:
    change = context.change
    if path not in change.by_new_path:
        return Place(path, 1)
    first = next((hunk.new.start for hunk in change.lines(path).hunks), 1)
    return change.place(path, max(1, min(first, len(source_lines(change.head.read(path) or b"")))))
