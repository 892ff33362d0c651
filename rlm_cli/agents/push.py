"""A push changes one or more refs. This module works out which commits are new to each."""

import dataclasses
import re
from dataclasses import dataclass

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.errors import RlmError
from rlm_cli.git import revisions, snapshot
from rlm_cli.git.repository import Repository

# The local name is as the user typed it, and may hold spaces.
_LINE = re.compile(r".+ ([0-9a-f]{40,64}) (\S+) ([0-9a-f]{40,64})")


@dataclass(frozen=True)
class Push:
    # None deletes the target.
    source: str | None
    target: str
    # What the target holds now. None if it is new.
    replaced: str | None

    @property
    def name(self) -> str:
        return revisions.short_name(self.target) or "the remote"

    def change(self, repository: Repository) -> CodeChange | None:
        """Return what the push adds. A deletion, a tag of no commit, and published commits add nothing."""
        if self.source is None or repository.attempt("cat-file", "-t", f"{self.source}^{{}}") in ("blob", "tree"):
            return None
        commit = revisions.resolve(repository, self.source, "The pushed ref")
        # A forced push may replace a commit that was never fetched.
        replaced = self.replaced and repository.commit(self.replaced)
        bases = revisions.bases_of_push(repository, commit, self.target, replaced)
        if bases == [commit]:
            return None
        start, end = (repository.text("rev-parse", "--short", id) for id in (bases[0] if bases else commit, commit))
        change = CodeChange.between(repository, base=start, head=end)
        if not bases:
            empty = snapshot.of_commit(repository, None, "an empty repository")
            return dataclasses.replace(change, base=empty, messages=revisions.messages(repository, commit))
        merged = tuple(snapshot.of_commit(repository, base, base[:7]) for base in bases[1:])
        return dataclasses.replace(change, incoming=merged)


def push_of_current_branch(repository: Repository) -> Push:
    """Describe a plain `git push`. A branch that has no remote one yet sends all that no remote has."""
    for name in ("@{push}", "@{upstream}"):
        remote_branch = repository.attempt("rev-parse", "--symbolic-full-name", name) or ""
        if remote_branch.startswith("refs/remotes/"):
            return Push("HEAD", remote_branch, remote_branch)
    return Push(repository.commit("HEAD"), "", None)


def pushes_in(listing: str) -> list[Push]:
    """Parse what git gives a pre-push hook on stdin."""
    pushes = []
    for line in filter(None, listing.split("\n")):
        if not (found := _LINE.fullmatch(line)):
            raise RlmError(
                f"{line[:80]!r} is not a line that git gives a pre-push hook", "Hand git's stdin on to rlm as it is."
            )
        source, replaced = (id if id.strip("0") else None for id in found.group(1, 3))
        pushes.append(Push(source, found[2], replaced))
    return pushes
