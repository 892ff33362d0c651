"""The difference between two trees, as a patch."""

from rlm_cli.git.snapshot import Snapshot

_OPTIONS = ("-r", "-p", "--find-renames", "--no-color", "--no-ext-diff", "--no-textconv")


def patch_between(old: Snapshot, new: Snapshot) -> bytes:
    """`git apply` takes it."""
    return old.repository.run("diff-tree", *_OPTIONS, "--binary", old.tree, new.tree)


def patch_as_text(old: Snapshot, new: Snapshot) -> str:
    """JSON cannot hold the lines of a file in another encoding than UTF-8, so they go as a binary patch."""
    try:
        return patch_between(old, new).decode()
    except UnicodeDecodeError:
        index = old.repository.new_index()
        (index.parent / ".gitattributes").write_text("* -diff\n")
        command = ("-c", "core.quotePath=true", "diff-tree", *_OPTIONS, "--binary", old.tree, new.tree)
        return old.repository.text(*command, GIT_WORK_TREE=index.parent, GIT_INDEX_FILE=index) + "\n"


def readable_diff(old: Snapshot, new: Snapshot, paths: list[str], context: int) -> str:
    """For a model to read: those paths only, and without git's bookkeeping."""
    literal = [f":(literal){path}" for path in paths]
    diff = (
        old.repository.run("diff-tree", *_OPTIONS, f"-U{context}", old.tree, new.tree, "--", *literal) if paths else b""
    )
    lines = diff.decode(errors="replace").replace("\r\n", "\n").split("\n")
    return "\n".join(line for line in lines if not line.startswith(("diff --git", "index ", "similarity"))).strip("\n")
