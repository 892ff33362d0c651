"""Finds the commit that the event's change starts from, and fetches the history between it and HEAD."""

import json
import os
from pathlib import Path
from typing import Any

from history import FETCH_ALL, fetch, fetch_contents, local, merge_base, obtain, parents
from runner import give_up, set_output

from rlm_cli.errors import RlmError

Event = dict[str, Any]
_NAME_IT = "Name the commit to compare with in the action's `base` input."


def find_base(event: Event, asked: str) -> str:
    if not (head := local("HEAD")):
        raise RlmError("There is no git checkout here", "Run actions/checkout first, on a runner that has git.")
    if asked:
        return _fork_from(asked)
    if "pull_request" in event:
        return _of_pull_request(event["pull_request"], head)
    if "merge_group" in event:
        return _fork_from(event["merge_group"]["base_sha"])
    if os.environ["GITHUB_EVENT_NAME"] == "push":
        return _of_push(event, head)
    if (fork := _fork_from_default_branch(event)) and fork != head:
        return fork
    raise RlmError(f"This {os.environ['GITHUB_EVENT_NAME']} event has no change of its own to verify", _NAME_IT)


def _of_pull_request(request: Event, head: str) -> str:
    tip, merged = request["head"]["sha"], parents(head)
    if merged[1:] == [tip]:  # GitHub's trial merge, which may be with a newer base than the event names.
        return _fork_from(merged[0])
    if not obtain(tip) or merge_base(tip) != tip:
        raise RlmError(
            "The checkout does not hold the pull request's commits, so they would pass unchecked",
            "Use the pull_request event, and leave out the `ref` of actions/checkout.",
        )
    return _fork_from(request["base"]["sha"])


def _of_push(event: Event, head: str) -> str:
    before = event["before"] if event["before"].strip("0") else None
    is_default = event["ref"] == f"refs/heads/{event['repository']['default_branch']}"
    is_lasting = is_default or os.environ.get("GITHUB_REF_PROTECTED") == "true"
    # A topic branch answers for all its commits, or any later push would turn a broken one green.
    fork = None if is_default or (is_lasting and before) else _fork_from_default_branch(event)
    if fork and (fork != head or not before):
        return fork
    if not before:
        raise RlmError("This push starts a history, so there is nothing to compare it with", _NAME_IT)
    if obtain(before) or not event.get("commits"):
        return _fork_from(before)
    # A force push whose old tip is gone. The event lists the new commits, oldest first.
    return _fork_from(f"{event['commits'][0]['id']}^")


def _fork_from_default_branch(event: Event) -> str | None:
    name = event.get("repository", {}).get("default_branch")
    tip = fetch(f"refs/heads/{name}" if name else "HEAD") or local(f"origin/{name or 'HEAD'}")
    if not tip:
        raise RlmError("The default branch is not in the checkout, and cannot be fetched", f"{FETCH_ALL}.")
    return merge_base(tip)


def _fork_from(ref: str) -> str:
    if not (commit := obtain(ref)):
        cure = f"{FETCH_ALL}, or name another commit in the action's `base` input."
        raise RlmError(f"The base {ref} is not in the checkout, and cannot be fetched", cure)
    if not (fork := merge_base(commit)):
        raise RlmError(f"{ref} and the checked-out commit have no common ancestor", _NAME_IT)
    return fork


def main() -> None:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    asked = os.environ["INPUT_BASE"].strip()
    try:
        # All zeros is the `before` of a new branch.
        base = find_base(event, asked if asked.strip("0") else "")
    except RlmError as error:
        give_up(str(error))
    fetch_contents(base)
    print(f"The base is {base}.")
    set_output("commit", base)


if __name__ == "__main__":
    main()
