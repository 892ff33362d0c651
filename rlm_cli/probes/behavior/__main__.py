"""Runs the jobs of the plan on stdin, and appends one JSON line a job to the file that the plan names."""

from __future__ import annotations

import functools
import json
import os
import pickle
import sys
import traceback
from typing import Any

from .cases import Cases
from .differences import ShapeComparer
from .explorer import Explorer
from .limits import limit_memory
from .recipes import Node
from .side_client import CannotRunError, ImportFailedError, Link
from .trials import ContractTrials, Trials
from .witnesses import Replays

# Others, such as a missing variable or package, may be down to the sandbox or the environment.
_OWN_FAULTS = ("NameError", "AttributeError", "TypeError", "ImportError", "ZeroDivisionError", "IndexError")


def main() -> None:
    limit_memory()
    plan = pickle.load(sys.stdin.buffer)
    links = {side: Link(plan, side, is_instrumented=True) for side in plan["sides"]}
    plain = {side: Link(plan, side, is_instrumented=False) for side in plan["sides"]}
    other_seed = Link(plan, next(iter(plan["sides"])), is_instrumented=False, hash_seed=1)
    for link in links.values():
        link.start()
    for job in plan["jobs"]:
        for link in (*links.values(), *plain.values(), other_seed) if job["needs_a_first_import"] else ():
            link.close()
        try:
            answer = _run(job, plan["rules"], plan["recorded"], links, plain, other_seed)
        except CannotRunError as reason:
            answer = {"obstacle": str(reason)}
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)[-3:]
            path = " > ".join(f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in frames)
            answer = {"fault": f"{error!r} at {path}"}
        with open(plan["answers"], "a") as answers:
            answers.write(json.dumps({"id": job["id"], **answer}) + "\n")


def _run(
    job: dict[str, Any],
    rules: dict[str, Any],
    recorded: dict[str, list[dict[str, Node]]],
    links: dict[str, Link],
    plain: dict[str, Link],
    other_seed: Link,
) -> dict[str, Any]:
    kind = ContractTrials if "ensure" in job else Trials
    first = next(iter(links))
    trials = kind(job, rules, links[first], links["head"])
    subject = trials.old.describe()
    try:
        at_head = trials.new.describe()
    except ImportFailedError as failure:
        if job["kind"] != "module" or not failure.reason.startswith(_OWN_FAULTS):
            raise
        return {"unimportable": failure.reason} if _fails_again(job, plain["head"]) else {"obstacle": str(failure)}
    subject["constants"] += [*at_head["constants"], *job["constants"]]
    if job["kind"] == "class":
        _note_what_the_class_lost(subject, at_head, ShapeComparer(rules))
        subject["redirected"] += [*subject["methods"], *subject["readable"]] if job["is_heir"] else []
    shown = trials.old.doctest_inputs() if job["kind"] in ("function", "class") else {}
    cases = Cases(
        job, subject, {target: [*shown.get(target, ()), *recorded.get(target, ())] for target in {*shown, *recorded}}
    )
    trials.is_declared = cases.is_declared

    @functools.cache
    def replays() -> Replays:
        for link in (*plain.values(), *([other_seed] if kind is Trials else [])):
            link.start()
        untouched = kind(job, rules, plain[first], plain["head"])
        untouched.is_declared = cases.is_declared
        return Replays(trials, untouched, other_seed)

    explorer = Explorer(trials, cases, replays)
    witness = explorer.search()
    reached = {side: sorted(marks) for side, marks in explorer.reached.items()}
    return {"witness": witness, "tally": explorer.tally, "reached": reached, "attempt": explorer.attempt}


def _fails_again(job: dict[str, Any], link: Link) -> bool:
    link.begin(job)
    try:
        link.describe()
    except ImportFailedError:
        return True
    return False


def _note_what_the_class_lost(old: dict[str, Any], new: dict[str, Any], comparer: ShapeComparer) -> None:
    """Bases that others may test for or catch, and members that now come from somewhere else."""
    is_public = lambda base: not base.partition(":")[2].startswith("_") and not base.startswith(("abc:", "typing:"))  # noqa: E731
    old["lost_bases"] = [
        base for base in old["bases"] if comparer.new_name(base) not in new["bases"] and is_public(base)
    ]
    old["redirected"] = [
        member
        for member in (*old["methods"], *old["readable"])
        if comparer.new_name(old["homes"][member]) != new["homes"].get(member, "")
        # One of its own that is simply gone is a change of interface, and its readers are compared.
        and (member in new["homes"] or old["homes"][member] != old["owner"])
    ]


if __name__ == "__main__":
    main()
