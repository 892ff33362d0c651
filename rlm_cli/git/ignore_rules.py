"""Finds the paths that git's ignore rules match, whether or not they are tracked."""

from collections.abc import Iterable
from pathlib import Path

from rlm_cli.git import snapshot
from rlm_cli.git.repository import Repository, join_names, split_names


def ignored(repository: Repository, paths: Iterable[str], root: Path | None = None) -> frozenset[str]:
    """Select the paths that the rules in the checkout match, or the rules in `root`."""
    root = root or repository.root
    # git refuses a path beyond a link, and reads a leading colon as magic.
    names = join_names(f"./{path}" for path in paths if (root / path).parent.resolve() == (root / path).parent)
    found = repository.search("check-ignore", "--no-index", "-z", "--stdin", stdin=names, GIT_WORK_TREE=root)
    return frozenset(name.removeprefix("./") for name in split_names(found))


def formerly_ignored(base: snapshot.Snapshot, head: snapshot.Snapshot) -> frozenset[str]:
    """Select the new files that were ignored before the change. They may be in it only because a rule was lost."""
    old = snapshot.of_commit(head.repository, base.commit, "")
    rules = [path for path in old.entries if path.rpartition("/")[2] == ".gitignore"]
    root = head.repository.new_index().parent
    for path, text in old.scan(rules):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text)
    return ignored(head.repository, head.entries.keys() - old.entries.keys(), root)
