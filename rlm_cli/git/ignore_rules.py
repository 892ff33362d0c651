"""Which paths git's ignore rules match, tracked or not."""

from collections.abc import Iterable
from pathlib import Path

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.git import snapshot
from rlm_cli.git.repository import Repository, join_names, split_names


def ignored(repository: Repository, paths: Iterable[str], root: Path | None = None) -> frozenset[str]:
    """By the rules in the checkout, or in another folder."""
    root = root or repository.root
    # git refuses a path beyond a link, and reads a leading colon as magic.
    names = join_names(f"./{path}" for path in paths if (root / path).parent.resolve() == (root / path).parent)
    found = repository.search("check-ignore", "--no-index", "-z", "--stdin", stdin=names, GIT_WORK_TREE=root)
    return frozenset(name.removeprefix("./") for name in split_names(found))


def newly_unignored(change: CodeChange) -> frozenset[str]:
    """New files that the rules of the base's commit match. They may be in the change only because a rule was lost."""
    old = snapshot.of_commit(change.repository, change.base.commit, "")
    rules = [path for path in old.entries if path.rpartition("/")[2] == ".gitignore"]
    root = change.repository.new_index().parent
    for path, text in old.scan(rules):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text)
    return ignored(change.repository, change.head.entries.keys() - old.entries.keys(), root)
