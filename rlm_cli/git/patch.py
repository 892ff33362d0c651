"""Applies a patch in any of the forms in which people save and paste one, and writes patches between snapshots."""

import codecs
import re
from collections.abc import Iterator

from rlm_cli import limits
from rlm_cli.errors import RlmError
from rlm_cli.git.repository import GitError
from rlm_cli.git.snapshot import Snapshot

_DIFF_OPTIONS = ("-r", "-p", "--find-renames", "--no-color", "--no-ext-diff", "--no-textconv")
_FENCED = re.compile(rb"^(`{3,}|~{3,})[ \w-]*\r?\n(.*?)^\1[ \t]*\r?$", re.MULTILINE | re.DOTALL)
_HEADER = re.compile(rb"^(diff --git |--- .*\n\+\+\+ )", re.MULTILINE)
_INDENTED = re.compile(rb"^([ \t>]+)(?:diff --git |--- .*\n\1\+\+\+ )", re.MULTILINE)
_NAMES = re.compile(
    rb'^--- "?([^\t\r\n"]+).*\n\+\+\+ "?([^\t\r\n"]+)|^(?:rename|copy) (?:from|to) "?([^\r\n"]+)',
    re.MULTILINE,
)
_GIT_PREFIXES = re.compile(rb'^diff --git "?([a-z12])/.* "?(?!\1)[a-z12]/|^\+\+\+ "?b/|^--- "?a/', re.MULTILINE)
_NO_PREFIXES = re.compile(rb"^diff --git (.+) \1\r?$", re.MULTILINE)
_SUBJECT = re.compile(r"^Subject: (?:\[[^\]]*\] )?(.*?)^---$", re.MULTILINE | re.DOTALL)


def apply_patch(base: Snapshot, patch: bytes, folder: str) -> Snapshot:
    """Return `base` with the patch applied. The patch's paths may be relative to the repository or to `folder`."""
    if len(patch) > limits.PATCH_BYTES:
        cause = f"The patch is larger than {limits.PATCH_BYTES // limits.MEGABYTE} MB"
        raise RlmError(cause, "Apply it on a branch, and run `rlm verify` there.")
    patch = _unwrap(patch)
    if not patch.strip():
        return Snapshot(base.repository, base.tree, base.commit, "the patch")
    if not _HEADER.search(patch):
        raise RlmError("The input holds no patch", "Give --diff a unified diff, such as `git diff` writes.")
    _refuse_escapes(patch)
    repository, index = base.repository, base.repository.new_index()
    repository.run("read-tree", base.tree, GIT_INDEX_FILE=index)
    refusals = []
    for text, options in _readings(patch, folder):
        try:
            repository.run("apply", "--cached", "--whitespace=nowarn", *options, stdin=text, GIT_INDEX_FILE=index)
        except GitError as refusal:
            refusals.append(refusal.said)
        else:
            return Snapshot(repository, repository.text("write-tree", GIT_INDEX_FILE=index), base.commit, "the patch")
    raise RlmError(
        f"The patch does not apply to {base.label}: {refusals[0]}",
        "Name the commit that it was made from with --base, or make the patch again.",
    )


def patch_message(patch: bytes) -> str:
    """Return the commit message in a patch from `git format-patch`."""
    found = _SUBJECT.search(_unwrap(patch).decode(errors="replace").replace("\r\n", "\n"))
    return found[1].strip() if found else ""


def _unwrap(patch: bytes) -> bytes:
    """Undo what saving or pasting did: another encoding, indentation, a Markdown fence, a lost last newline."""
    if patch.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # What PowerShell's `>` writes.
        patch = patch.decode("utf-16", errors="replace").encode()
    patch = patch.removeprefix(codecs.BOM_UTF8)
    if not _HEADER.search(patch) and (indented := _INDENTED.search(patch)):  # In a list, or quoted.
        patch = re.sub(rb"(?m)^(%s|%s(?=\r?$))" % (indented[1], indented[1].rstrip()), b"", patch)
    if blocks := [body for _, body in _FENCED.findall(patch) if _HEADER.search(body)]:
        outside = _FENCED.sub(b"", patch)
        # With a header outside too, the fence only quotes a diff in a commit message.
        patch = outside if _HEADER.search(outside) else b"".join(blocks)
    if patch.endswith(b"\n"):
        return patch
    return patch + (b"\r\n" if patch.count(b"\r\n") == patch.count(b"\n") else b"\n")


def _refuse_escapes(patch: bytes) -> None:
    for names in _NAMES.findall(patch):
        for name in names:
            parts = name.lower().split(b"/")
            if name != b"/dev/null" and (name.startswith(b"/") or b".." in parts or b".git" in parts):
                raise RlmError(
                    f"The patch names {name.decode(errors='replace')}, which is outside the repository's files",
                    "Make its paths relative to the repository.",
                )


def _readings(patch: bytes, folder: str) -> Iterator[tuple[bytes, list[str]]]:
    """Yield the ways to read a patch, likeliest first, each as a text and options for `git apply`."""
    texts = [patch]
    if b"\r\n" in patch:
        unix = patch.replace(b"\r\n", b"\n")
        # CRLF on the header lines too means that the patch, not the file, was saved that way.
        texts = [unix, patch] if re.search(rb"^(@@ .*@@|diff --git |\+\+\+ ).*\r$", patch, re.MULTILINE) else texts
    # Stripping a folder that is not a prefix would put a new file in the wrong place without complaint.
    without_prefixes = ["-p0"] if b"diff --git " in patch else ["-p0", "-p1"]
    strips = ["-p1"] if _GIT_PREFIXES.search(patch) and not _NO_PREFIXES.search(patch) else without_prefixes
    for text in texts:
        for strip in strips:
            yield text, [strip]
            if folder:
                yield text, [strip, f"--directory={folder}"]


def patch_between(old: Snapshot, new: Snapshot) -> bytes:
    """Write a patch that `git apply` takes."""
    return old.repository.run("diff-tree", *_DIFF_OPTIONS, "--binary", old.tree, new.tree)


def patch_as_text(old: Snapshot, new: Snapshot) -> str:
    """Write a patch that JSON can hold. If a file is not in UTF-8, the patch is a binary one."""
    try:
        return patch_between(old, new).decode()
    except UnicodeDecodeError:
        index = old.repository.new_index()
        (index.parent / ".gitattributes").write_text("* -diff\n")
        command = ("-c", "core.quotePath=true", "diff-tree", *_DIFF_OPTIONS, "--binary", old.tree, new.tree)
        return old.repository.text(*command, GIT_WORK_TREE=index.parent, GIT_INDEX_FILE=index) + "\n"


def readable_diff(old: Snapshot, new: Snapshot, paths: list[str], context: int) -> str:
    """Write a diff of those paths for a model to read, without git's bookkeeping."""
    if not paths:
        return ""
    literal = [f":(literal){path}" for path in paths]
    diff = old.repository.run("diff-tree", *_DIFF_OPTIONS, f"-U{context}", old.tree, new.tree, "--", *literal)
    lines = diff.decode(errors="replace").replace("\r\n", "\n").split("\n")
    return "\n".join(line for line in lines if not line.startswith(("diff --git", "index ", "similarity"))).strip("\n")
