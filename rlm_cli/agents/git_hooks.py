"""The commit and push hooks choose their change from what git, or the pre-commit framework, tells them."""

from collections.abc import Callable, Iterator

from rlm_cli.agents.push import Push, push_of_current_branch, pushes_in
from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.errors import RlmError
from rlm_cli.git import snapshot
from rlm_cli.git.repository import Repository
from rlm_cli.service.changes import branch_change
from rlm_cli.service.listener import Listener


def committed_change(repository: Repository, base: str | None, listener: Listener) -> CodeChange:
    """Choose what is being committed, or what `pre-commit run` was asked about. `base` is for a whole branch."""
    environment = repository.environment
    # git names the index to every hook of a commit, so without it someone has run pre-commit by hand.
    if not environment.get("PRE_COMMIT") or "GIT_INDEX_FILE" in environment:
        return CodeChange.between(repository, staged=True)
    if (start := environment.get("PRE_COMMIT_FROM_REF")) and (end := environment.get("PRE_COMMIT_TO_REF")):
        return branch_change(repository, start, end)
    # pre-commit does not tell a hook about --all-files. Without that flag it sets the unstaged edits aside.
    if _has_only_staged_edits(repository):
        listener.tell("Verifying the staged change. `rlm verify` takes the whole branch.")
        return CodeChange.between(repository, staged=True)
    listener.tell("Verifying the whole branch, up to the working tree.")
    try:
        return branch_change(repository, base)
    except RlmError as error:
        if base or "--base" not in error.cure:
            raise
        cure = "Give pre-commit --from-ref and --to-ref, both fetched, or leave this hook out with SKIP=rlm-verify."
        raise RlmError(error.cause, cure) from error


def pushed_changes(repository: Repository, read_stdin: Callable[[], str], listener: Listener) -> Iterator[CodeChange]:
    """Yield each distinct change that a push makes."""
    seen = set()
    for push in _pushes(repository, read_stdin, listener):
        if (change := push.change(repository)) is None:
            listener.tell(f"Nothing to verify for {push.name}: it gets no commit that is not published already.")
        elif (sides := (change.base, change.head, change.incoming)) not in seen:
            seen.add(sides)
            listener.tell(f"Verifying the push to {push.name}.")
            yield change


def _pushes(repository: Repository, read_stdin: Callable[[], str], listener: Listener) -> list[Push]:
    environment = repository.environment
    if environment.get("PRE_COMMIT"):
        # It gives no range when the push holds a root commit, and no branch either when it is run by hand.
        source = environment.get("PRE_COMMIT_TO_REF") or environment.get("PRE_COMMIT_LOCAL_BRANCH") or "HEAD"
        return [Push(source, environment.get("PRE_COMMIT_REMOTE_BRANCH", ""), environment.get("PRE_COMMIT_FROM_REF"))]
    if pushes := pushes_in(read_stdin()):
        return pushes
    # git lists none if all is up to date, but a hook runner may also keep the list to itself.
    listener.tell(
        "No refs came on stdin, so the current branch is taken to be what is pushed. If a hook runner started rlm, "
        "have it pass stdin on (in lefthook, with `use_stdin: true`)."
    )
    return [push_of_current_branch(repository)]


def _has_only_staged_edits(repository: Repository) -> bool:
    is_staged = snapshot.of_index(repository) != snapshot.of_commit(repository, repository.commit("HEAD"), "HEAD")
    unstaged = ("diff", "--name-only", "--no-ext-diff", "--ignore-submodules", "--diff-filter=a")
    return is_staged and not repository.run(*unstaged, GIT_INDEX_FILE=repository.copy_index())
