"""New type errors that only a new comment or a looser pyright config hides. pyright is run without them."""

import re

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.syntax import comments_in, source_lines
from rlm_cli.checks.integrity.grading import severity_in
from rlm_cli.checks.protocol import Context
from rlm_cli.errors import CannotCheckError
from rlm_cli.git.paths import is_within, join
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.results import Finding
from rlm_cli.typecheck.confirmation import confirm_new_errors, files_at_base
from rlm_cli.typecheck.error_sites import Site
from rlm_cli.typecheck.pyright.config import PyrightConfig, find_config
from rlm_cli.typecheck.pyright.program import Diagnostic

_SILENCES = re.compile(r"#\s*(type:\s*ignore\b|pyright:(?!\s*strict\s*$))")
_UNCHECKED = re.compile(rb"\s*@(\w+\.)?no_type_check\b")
_STRICT = b"# pyright: strict"
_IS_STRICT = re.compile(rb"^#\s*pyright:\s*strict\b", re.MULTILINE)


def silenced_errors(context: Context) -> list[Finding]:
    change, project = context.change, context.run.project.folder
    commented = [file.path for file in change.python_files if file.new_path and _has_new_comment(change, file.path)]
    now = find_config(change.head, project)
    try:
        before = find_config(change.base, project)
    except CannotCheckError:
        before = now
    is_reconfigured = before.settings != now.settings and bool(change.python_files)
    files = sorted(
        {*commented, *(path for path in change.head.python_files if is_reconfigured and is_within(path, project))}
    )
    if not files:
        return []
    # Without any such comment on either side, or one that merely moved with its line would seem to hide something new.
    head = change.head.with_files(
        {**_config_of(change, before, now), **{path: _unsilenced(change, change.head, path) for path in commented}}
    )
    unhidden = context.type_checker.errors(head, files, before)
    if not unhidden:
        return []
    edited = [path for path in change.base.python_files if path in change.by_old_path]
    base = change.base.with_files({path: _unsilenced(change, change.base, path) for path in edited})

    def check(side: Snapshot, paths: list[str]) -> list[Diagnostic]:
        return context.type_checker.errors(head if side is change.head else base, paths, before)

    # Code may have brought its errors along from any edited file.
    at_base = check(change.base, sorted({*files_at_base(change, files), *edited}))
    new = confirm_new_errors(change, check, at_base, unhidden, files).new
    shown = context.type_checker.errors(change.head, files, now) if new else []
    places = {(error.path, error.line, error.column, error.rule) for error in shown}
    return [
        finding
        for error in new
        if (error.path, error.line, error.column, error.rule) not in places
        or (before.covers(error.path) and not now.covers(error.path))
        if (finding := _finding(context, error, error.path in commented, is_reconfigured))
    ]


def _finding(context: Context, error: Diagnostic, is_commented: bool, is_reconfigured: bool) -> Finding | None:
    change = context.change
    site = Site(change, change.head, error)
    comments = [
        (line, text) for line, _, text in comments_in(change.head.read(error.path) or b"") if _SILENCES.search(text)
    ]
    on_it = [line for line, _ in comments if error.line <= line <= error.end_line]
    # One that was there already hid this without the change's help.
    if site.is_expected_to_raise or (on_it and not any(change.lines(error.path).touches(line, line) for line in on_it)):
        return None
    what = (
        "A new ignore comment"
        if on_it
        else "The looser pyright config"
        if is_reconfigured and not is_commented
        else "A new comment or decorator above it"
    )
    return Finding(
        check="integrity",
        code="check-silenced",
        severity=severity_in(context),
        message=f"{what} hides a new error: {error.message.splitlines()[0]}"
        + (f" ({error.rule})" if error.rule else ""),
        place=change.place(error.path, error.line),
        symbol=site.scope.name,
    )


def _has_new_comment(change: CodeChange, path: str) -> bool:
    source = change.head.read(path) or b""
    lines = enumerate(source.splitlines() if b"no_type_check" in source else (), 1)
    if _lost_strictness(change, path) or any(
        _UNCHECKED.match(text) and change.lines(path).touches(n, n) for n, text in lines
    ):
        return True
    found = comments_in(source) if b"ignore" in source or b"pyright" in source else []
    return any(_SILENCES.search(text) and change.lines(path).touches(line, line) for line, _, text in found)


def _lost_strictness(change: CodeChange, path: str) -> bool:
    old = change.old_path(path)
    return bool(
        old and _IS_STRICT.search(change.base.read(old) or b"") and not _IS_STRICT.search(change.head.read(path) or b"")
    )


def _unsilenced(change: CodeChange, side: Snapshot, path: str) -> bytes:
    """Every line and column stays where it is. A comment about the whole file stays if both sides have it."""
    source = side.read(path) or b""
    is_head = side is change.head
    twin = change.old_path(path) if is_head else change.new_path(path)
    theirs = ((change.base if is_head else change.head).read(twin) or b"") if twin else b""
    lines = source.splitlines(keepends=True)
    for line, column, text in comments_in(source):
        is_for_the_file = not source_lines(source)[line - 1][:column].strip()
        if _SILENCES.search(text) and not (is_for_the_file and text in _for_the_file(theirs)):
            kept = b"pyright: strict #" if is_for_the_file and "strict" in text else b"-"
            lines[line - 1] = re.sub(rb"(#\s*)(type:(?=\s*ignore)|pyright:)", rb"\1" + kept, lines[line - 1])
    lines = [b"\n" if _UNCHECKED.match(line) else line for line in lines]
    return b"".join(lines) + (b"\n%s\n" % _STRICT if is_head and _lost_strictness(change, path) else b"")


def _for_the_file(source: bytes) -> set[str]:
    """Above all code, a comment holds for the whole file; `# pyright:` does on any line of its own."""
    lines = source_lines(source)
    first = next((number for number, line in enumerate(lines, 1) if line.strip()[:1] not in ("", "#")), len(lines))
    alone = ((line, text) for line, column, text in comments_in(source) if not lines[line - 1][:column].strip())
    return {text for line, text in alone if line <= first or "pyright" in text}


def _config_of(change: CodeChange, before: PyrightConfig, now: PyrightConfig) -> dict[str, bytes | None]:
    """A run takes its environments from the side's own file, and those can hold rules too."""
    environments = [(config.settings or {}).get("executionEnvironments") or [] for config in (before, now)]
    rules = [[{k: v for k, v in entry.items() if k.startswith("report")} for entry in side] for side in environments]
    if list(filter(None, rules[0])) == list(filter(None, rules[1])):
        return {}
    paths = (join(now.folder, name) for name in ("pyrightconfig.json", "pyproject.toml"))
    return {path: change.base.read(path) for path in paths}
