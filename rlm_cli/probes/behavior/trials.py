"""Trying one input: on both sides, or against a contract."""

from __future__ import annotations

from typing import Any, NamedTuple

from .differences import ShapeComparer
from .judging import Difference, Judge, Judgement, Observation, is_wrong_type, outcome_of
from .recipes import Node, const, is_member_access, keeping, replaced, rewritten
from .side_client import Link


class Trial(NamedTuple):
    judgement: Judgement
    old: Observation
    new: Observation


class Trials:
    """Base against head."""

    def __init__(self, job: dict[str, Any], rules: dict[str, Any], old: Link, new: Link) -> None:
        self.job, self.old, self.new = job, old, new
        self.is_declared = True
        self._comparer = ShapeComparer(rules)
        self._rules = rules
        self.judge = Judge(self._comparer, job)
        for link in (old, new):
            link.begin(job)

    def refresh(self) -> None:
        self.old.refresh()
        self.new.refresh()

    def run(self, case: Node, seconds: float, at_head: Node | None = None, **options: Any) -> Trial:
        at_head, options = at_head or self.for_head(case), {**options, "seconds": seconds}
        if options.get("is_quick"):  # Both at once, and without looking at the arguments beforehand.
            self.old.submit(case, options)
            self.new.submit(at_head, options)
            old, new = self.old.collect(seconds), self.new.collect(seconds)
        else:
            old, new = self.old.observe(case, **options), self.new.observe(at_head, **options)
        return Trial(self.judge.judge(old, new, self.is_declared), old, new)

    def for_head(self, case: Node) -> Node:
        """The same input in the head's words."""
        job, rules = self.job, self._rules
        is_changed = (
            rules["names"] or rules["keywords"] or job["renamed"] or job["dropped"] or job["base"] != job["head"]
        )
        return rewritten(case, self._translated) if is_changed else case

    def _translated(self, node: Node) -> Node:
        tag, detail, children = node
        rules, old, new = self._rules, self.job["base"], self.job["head"]
        if tag == "name":
            is_subject = detail == f"{old['module']}:{old['qualname']}"
            return tag, f"{new['module']}:{new['qualname']}" if is_subject else self._comparer.new_name(detail), ()
        if tag == "attribute":
            return tag, rules["members"].get(detail, detail), children
        if is_member_access(node):
            member = children[2][1]
            return replaced(node, (2,), const(rules["members"].get(member, member)))
        if tag == "call":
            renamed = rules["keywords"].get(children[0][1], {})
            return tag, tuple(renamed.get(label, label) for label in detail), children
        if tag == "entry":
            node = tag, (tuple(self.job["renamed"].get(label, label) for label in detail[0]), detail[1]), children
            return keeping(node, (index for index, name in enumerate(detail[1]) if name not in self.job["dropped"]))
        return node


class ContractTrials(Trials):
    """The head against what it promises."""

    def run(self, case: Node, seconds: float, at_head: Node | None = None, **options: Any) -> Trial:
        seen = self.new.observe(case, seconds=seconds, **options)
        last = seen["steps"][-1]
        judgement = Judgement(
            {"returns": "agreed", "raises": "unfit", "unfit": "unfit", "blocked": "blocked"}.get(last["how"], "slow")
        )
        for index, step in enumerate(seen["steps"]):
            if is_wrong_type(step):
                break
            promise = step.get("promise", "kept")
            is_about_types = promise in ("raises TypeError", "raises AttributeError")
            if promise != "kept" and (self.is_declared or not is_about_types):
                judgement = Judgement("differs", Difference(index, "promise", promise, outcome_of(step)))
                break
        return Trial(judgement, seen, seen)
