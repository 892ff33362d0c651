"""Writes the difference between two snapshots as a patch."""

from rlm_cli.git.snapshot import Snapshot

_OPTIONS = ("-r", "-p", "--find-renames", "--no-color", "--no-ext-diff", "--no-textconv")


def patch_between(old: Snapshot, new: Snapshot) -> bytes:
    """Write a patch that `git apply` takes."""
    return old.repository.run("diff-tree", *_OPTIONS, "--binary", old.tree, new.tree)


def patch_as_text(old: Snapshot, new: Snapshot) -> str:
    """Write a patch that JSON can hold. If a file is not in UTF-8, the patch is a binary one."""
    try:
        return patch_between(old, new).decode()
    except UnicodeDecodeError:
        index = old.repository.new_index()
        (index.parent / ".gitattributes").write_text("* -diff\n")
        command = ("-c", "core.quotePath=true", "diff-tree", *_OPTIONS, "--binary", old.tree, new.tree)
        return old.repository.text(*command, GIT_WORK_TREE=index.parent, GIT_INDEX_FILE=index) + "\n"


def readable_diff(old: Snapshot, new: Snapshot, paths: list[str], context: int) -> str:
    """Write a diff of those paths for a model to read, without git's bookkeeping."""
    if not paths:
        return ""
    literal = [f":(literal){path}" for path in paths]
    diff = old.repository.run("diff-tree", *_OPTIONS, f"-U{context}", old.tree, new.tree, "--", *literal)
    lines = diff.decode(errors="replace").replace("\r\n", "\n").split("\n")
    return "\n".join(line for line in lines if not line.startswith(("diff --git", "index ", "similarity"))).strip("\n")
