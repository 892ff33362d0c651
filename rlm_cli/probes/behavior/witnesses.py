"""From an input that showed a difference to a witness: replayed on the untouched code, and written as Python."""

from __future__ import annotations

import re
from typing import Any

from .judging import Difference, Observation, outcome_of
from .recipes import Node, attribute, call, name, rewritten, steps, walk
from .rendering import is_plain, render, short_name
from .shapes import MOST_ITEMS
from .side_client import Link
from .trials import Trial, Trials

# Long enough that a call which took a moment at the base is not merely slower.
REPLAY_SECONDS = 2.0
_ARGUMENT = -100
_SHORT = 60


class Replays:
    def __init__(self, instrumented: Trials, plain: Trials, other_seed: Link) -> None:
        self._instrumented, self._plain, self._other_seed = instrumented, plain, other_seed
        other_seed.begin(plain.job)

    def witness(self, case: Node) -> dict[str, Any] | None:
        """None unless the base does the same every time, and the head something else both times."""
        trials = []
        for junk in (0, 997):
            self._plain.refresh()
            trials.append(self._plain.run(case, REPLAY_SECONDS, junk=junk))
            if not trials[-1].judgement.difference:
                return None
        trial, difference = trials[0], trials[0].judgement.difference
        assert difference
        if difference.facet != "promise" and not self._is_base_steady(case, trial.old, trials[1].old):
            return None
        return self._written(steps(*case[2][: difference.step + 1]), trial, difference)

    def _is_base_steady(self, case: Node, first: Observation, second: Observation) -> bool:
        """Whatever the addresses, the seed of hashing and the order of sets."""
        self._other_seed.refresh()
        self._instrumented.refresh()
        others = (
            second,
            self._other_seed.observe(case, seconds=REPLAY_SECONDS),
            self._instrumented.old.observe(case, seconds=REPLAY_SECONDS, reverses_sets=True),
        )
        return all(_essence(other) == _essence(first) for other in others)

    def _written(self, case: Node, trial: Trial, difference: Difference) -> dict[str, Any]:
        plain = self._plain
        old = trial.old["steps"][difference.step]
        new = trial.new["steps"][min(difference.step, len(trial.new["steps"]) - 1)]
        view, suffix = _view(case, difference, old, new)
        old_source, new_source = plain.old.spell(view), plain.new.spell(plain.for_head(view))
        witness = {"before": difference.before, "after": difference.after, "expected": None}
        if difference.facet == "promise":
            return {**witness, "call": new_source or "", "expected": self._kept_promise(case)}
        if old_source and new_source:
            plain.refresh()
            old_code, new_code = (steps(("code", source + suffix, ())) for source in (old_source, new_source))
            again = plain.run(old_code, REPLAY_SECONDS, at_head=new_code)
            if shown := again.judgement.difference:
                old, new = again.old["steps"][0], again.new["steps"][0]
                if shown.facet == "value" and all(len(outcome_of(step)) <= _SHORT for step in (old, new)):
                    shown = shown._replace(before=outcome_of(old), after=outcome_of(new), path="")
                before, after = _located(shown)
                return {
                    "call": new_source + suffix,
                    "before": before,
                    "after": after,
                    "expected": _expected(shown, old, new),
                }
        before, after = _located(difference)
        return {
            **witness,
            "before": before,
            "after": after,
            "call": plain.new.spell(plain.for_head(_joined(case))) or "",
        }

    def _kept_promise(self, case: Node) -> list[str] | None:
        """For a test of the contract: the callee and its arguments, apart."""
        *earlier, last = case[2]
        if last[0] != "entry":
            return None
        gather: Node = ("code", "lambda function, /, *args, **keywords: (function, args, keywords)", ())
        parts = self._plain.new.spell(_joined(steps(*earlier, ("call", ("", *last[1][0]), (gather, *last[2])))))
        return ["keeps", parts] if parts else None


def _essence(seen: Observation) -> Any:
    told = ("how", "value", "error", "code", "attempt", "after", "output")
    return [[step.get(key) for key in told] for step in seen["steps"]], seen.get("state"), seen.get("files")


def _located(difference: Difference) -> tuple[str, str]:
    path, facet = difference.path, difference.facet
    if facet == "arguments" and (found := re.match(r"\[(\d+)\](.*)", path)):
        path = ("self" if found[1] == "0" else f"argument {found[1]}") + found[2]
    elif facet in ("state", "files"):
        path = ("files" if facet == "files" else "globals") + path
    elif facet == "exception":
        path = f"the exception{path}"
    elif facet == "value" and path:
        path = f"result{path}"
    else:
        return difference.before, difference.after
    return f"{path} is {difference.before}", f"{path} is {difference.after}"


def _expected(difference: Difference, old: dict[str, Any], new: dict[str, Any]) -> list[str] | None:
    """What a test can assert of the base's behavior. The head must be safe to run outside the sandbox."""
    if not {old["how"], new["how"]} <= {"returns", "raises"} or old.get("use"):
        return None
    if difference.facet == "output":
        return ["output", *old["output"][:2]] if old["output"][:2] != new["output"][:2] else None
    if difference.facet not in ("outcome", "value"):
        return None
    if old["how"] == "raises":
        return ["raises", short_name(old["error"]).rpartition(".")[2]]
    text, (tag, label, _, _) = render(old["value"], width=10**5), old["value"][0]
    if is_plain(old["value"]) and ("..." not in text or tag == "str"):
        return ["equals", text]
    if new["how"] == "raises":
        return ["returns"]
    if tag == "repr":
        return ["repr", label]
    is_another_type = tag in ("object", "list", "dict", "tuple", "set") and label != new["value"][0][1]
    return ["type", short_name(label).rpartition(".")[2]] if is_another_type else None


def _view(case: Node, difference: Difference, old: dict[str, Any], new: dict[str, Any]) -> tuple[Node, str]:
    """An expression whose value shows the difference, and the text to put after it."""
    *earlier, last = case[2]
    last = last[2][0] if last[0] == "bind" else last
    facet, path = difference.facet, difference.path
    about = re.match(r"\[(\d+)\](.*)", path) if facet in ("arguments", "shares") else None
    if facet == "shares" and not about:
        return _joined(
            steps(*earlier[:-1], call(("code", "lambda first, second: first is second", ()), earlier[-1], last))
        ), ""
    if about:
        last = _binding(last, int(about[1]))
    if old.get("use") == new.get("use") == "awaited":
        last = call(name("asyncio:run"), last)
    elif old.get("use") == new.get("use") == "entered":
        last = call(attribute(last, "__enter__"))
    elif facet != "promise" and all(step.get("value", [[""]])[0][0] == "iterator" for step in (old, new)):
        last = _consumed(last, old["value"], new["value"])
    argument: Node = ("ref", _ARGUMENT, ())
    if about and facet == "shares":
        return _joined(
            steps(*earlier, call(("code", f"lambda result, given: result is given{about[2]}", ()), last, argument))
        ), ""
    if about:
        return steps(*earlier, last, argument), f"[-1]{about[2]}"
    if facet == "state" and (found := re.match(r"\['(\w+)'\](.*)", path)):
        return steps(*earlier, last, ("code", found[1], ())), f"[-1]{found[2]}"
    is_brief = facet != "value" or all(
        is_plain(step["value"]) and len(outcome_of(step)) <= _SHORT for step in (old, new)
    )
    return _joined(steps(*earlier, last)), "" if is_brief else path


def _joined(case: Node) -> Node:
    """One expression for all the steps, with the value of the last."""
    calls = list(case[2])
    while len(calls) > 1 and calls[-2][0] == "bind":
        reference: Node = ("ref", calls[-2][1], ())
        if sum(node == reference for _, node in walk(calls[-1])) != 1:
            break
        made, last = calls[-2][2][0], calls[-1]
        calls[-2:] = [rewritten(last, lambda node, made=made, reference=reference: made if node == reference else node)]
    return calls[0] if len(calls) == 1 else ("last", None, tuple(calls))


def _binding(step: Node, index: int) -> Node:
    """Give a name to an argument, or with index 0 to the receiver."""
    children = list(step[2])
    if index == 0 and children and children[0][0] == "attribute":
        children[0] = attribute(("bind", _ARGUMENT, children[0][2]), children[0][1])
    elif index < len(children):
        children[index] = ("bind", _ARGUMENT, (children[index],))
    return step[0], step[1], tuple(children)


def _consumed(step: Node, old: Any, new: Any) -> Node:
    """No further than the first item that differs: what comes later may raise on both sides."""
    items = [[render(shape, child) for child in shape[0][3]] for shape in (old, new)]
    first = next((index for index, pair in enumerate(zip(*items)) if pair[0] != pair[1]), min(map(len, items)))
    if not old[0][1] and not new[0][1]:
        return call(name("builtins:list"), step)
    if first == 0:
        return call(name("builtins:next"), step)
    return call(name("builtins:list"), call(name("itertools:islice"), step, ("const", min(first + 1, MOST_ITEMS), ())))
