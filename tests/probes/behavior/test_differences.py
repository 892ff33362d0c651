"""Values are compared by structure, and only the differences that matter are shown."""

import collections
import dataclasses
import itertools
import math
import typing
from types import SimpleNamespace

import pytest

from rlm_cli.probes.behavior.differences import ShapeComparer
from rlm_cli.probes.behavior.judging import ObservationComparer, judge_contract, shape_difference
from rlm_cli.probes.behavior.messages import Allowances, Job, Location, WatchedCopy
from rlm_cli.probes.behavior.rendering import render
from rlm_cli.probes.behavior.shaper import Shaper
from rlm_cli.probes.behavior.shapes import is_immutable, is_whole
from rlm_cli.probes.behavior.side_messages import BlockedAttempt, Observation, StepOutcome

Pair = collections.namedtuple("Pair", "low high")


class Thing:
    def __init__(self, **parts):
        vars(self).update(parts)


class Renamed(Thing):
    pass


def shape(value, most_rows=100):
    copy = WatchedCopy(__file__, "", {"/copies/one": "<checkout>"}, {})
    return Shaper(copy, most_rows).shape(value, runs_code=True)


def difference(old, new, is_private=False, **allowances):
    found = shape_difference(ShapeComparer(Allowances(**allowances)), "value", shape(old), shape(new), is_private)
    return found and (found.path, found.before, found.after)


def failing_after(*items):
    yield from items
    raise KeyError


def test_the_example_in_the_modules_docstring():
    assert shape({"a": [1]}) == [("dict", "dict", ("'a'",), (1,)), ("list", "list", None, (2,)), ("int", 1, None, ())]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (math.nan, float("nan")),
        (0.0, -0.0),
        (0, 0.0),
        ((1, 2), Pair(1, 2)),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        ("<object object at 0x7f217d14fb60>", "<object object at 0x7f00deadbeef>"),
        ("/copies/one/a.py", "<checkout>/a.py"),
        (typing.Optional[typing.List[int]], list[int] | None),  # noqa: UP006, UP045
        (iter([1, 2]), (n for n in (1, 2))),
        (Thing(_items=[1]), Thing(_items=(1,))),
    ],
)
def test_these_are_no_difference(old, new):
    assert difference(old, new) is None


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        (1, True, ("", "1", "True")),
        (1, 1.0, ("", "1", "1.0")),
        ([1], (1,), ("", "[1]", "(1,)")),
        (Pair(1, 2), (1, 2), ("", "Pair((1, 2))", "(1, 2)")),
        ({1}, set(), ("", "{1}", "set()")),
        ({"a": [0, Thing(n=1)]}, {"a": [0, Thing(n=2)]}, ("['a'][1].n", "1", "2")),
        ([[[1]], 2], [[[9]], 3], ("[1]", "2", "3")),
        (Thing(a=1), Thing(a=1, b=2), ("", "Thing(a=1)", "Thing(a=1, b=2)")),
        (iter([1]), failing_after(1), ("", "<iterator: 1>", "<iterator: 1, raises KeyError>")),
        (collections.deque([1]), collections.deque([1], 5), ("", "deque([1])", "deque[maxlen=5]([1])")),
        (list(range(40)), [*range(40), 99], ("", "[...]", "[99, ...]")),
        ("a" * 99 + "b", "a" * 99 + "c", ("", f"...'{'a' * 15}b'", f"...'{'a' * 15}c'")),
    ],
)
def test_a_difference_is_shown_where_it_is_nearest_the_top(old, new, shown):
    assert difference(old, new) == shown


def test_a_private_value_may_become_another_kind_of_collection():
    assert difference(["a", "e"], frozenset("ea"), is_private=True) is None
    assert difference(["a", "e"], frozenset("ei"), is_private=True)


@pytest.mark.parametrize(
    ("old", "new", "allowances"),
    [
        (Thing(), Renamed(), {"names": {f"{__name__}:Thing": f"{__name__}:Renamed"}}),
        (Thing(size=1), Thing(width=1), {"words": {"size": "width"}}),
        ({"size": "no size"}, {"width": "no width"}, {"words": {"size": "width"}}),
        (Thing(_cache=1), Thing(_cache=2), {"ignored_attributes": frozenset({"_cache"})}),
        (Thing(), Thing(extra=1), {"one_sided_attributes": frozenset({"extra"})}),
    ],
)
def test_what_the_change_renamed_or_reshaped_is_allowed_for(old, new, allowances):
    assert difference(old, new)
    assert difference(old, new, **allowances) is None


def test_a_value_that_does_not_fit_is_not_whole():
    assert [is_whole(shape(value, 10)) for value in ([1, 2], list(range(50)), itertools.count())] == [
        True,
        False,
        False,
    ]


def test_a_cycle_is_finite_and_only_frozen_values_are_immutable():
    loop = []
    loop.append(loop)
    assert (difference(loop, [loop]), render(shape(loop))) == (None, "[" * 7 + "..." + "]" * 7)
    assert [is_immutable(shape(value)) for value in ((1, "a"), (1, []), SimpleNamespace())] == [True, False, False]


def returns(value, **fields):
    return StepOutcome("returns", **{"is_entry": True, "value": shape(value), **fields})


def raises(error, blame="accident"):
    return StepOutcome("raises", is_entry=True, error=f"builtins:{error}", blame=blame)


def tries(action, target):
    return StepOutcome("blocked", is_entry=True, attempt=BlockedAttempt(action, target))


def verdict(old, new, is_declared=True):
    job = Job("function", Location("m.py", "m", "f"), Location("m.py", "m", "f"), seconds=1)
    found = ObservationComparer(ShapeComparer(Allowances()), job).judge(Observation(old), Observation(new), is_declared)
    return found if isinstance(found, str) else f"{found.facet}: {found.before} -> {found.after}"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([returns(1)], [returns(1)], "agreed"),
        ([returns(1)], [returns(2)], "value: 1 -> 2"),
        ([returns(1)], [StepOutcome("unfit")], "unfit"),
        ([StepOutcome("hangs")], [returns(1)], "slow"),
        ([returns(1)], [StepOutcome("dies")], "outcome: 1 -> kills its process"),
        ([raises("KeyError")], [raises("IndexError")], "outcome: raises KeyError -> raises IndexError"),
        ([raises("TypeError", "signature")], [returns(1)], "unfit"),
        ([returns(1)], [returns(1, use="awaited")], "outcome: 1 when called -> 1 when awaited"),
        ([returns([])], [returns([], shared_with="[1]")], "shares: False -> True"),
        ([returns([], shared_with="[1]")], [returns([])], "agreed"),
        ([returns(1)], [returns(1, warnings="UserWarning")], "output: warns nothing -> warns 'UserWarning'"),
        ([tries("delete", "/a")], [tries("delete", "/b")], "outcome: tries to delete /a -> tries to delete /b"),
        ([tries("delete", "/a")], [tries("move", "/a")], "blocked"),
        ([returns(1, is_entry=False), returns(1)], [returns(2, is_entry=False), returns(2)], "unfit"),
        ([returns(1, before=shape([1]))], [returns(2, before=shape([2]))], "unfit"),
        ([returns(itertools.count())], [returns(itertools.count())], "too large"),
    ],
)
def test_two_observations_get_their_verdict(old, new, expected):
    assert verdict(old, new) == expected


def test_a_failure_on_a_guessed_type_is_the_inputs_fault_unless_the_code_chose_it():
    assert verdict([raises("TypeError")], [returns(1)], is_declared=False) == "unfit"
    assert verdict([raises("TypeError")], [returns(1)]) == "outcome: raises TypeError -> 1"
    assert verdict([raises("TypeError", "choice")], [returns(1)], is_declared=False) == "outcome: raises TypeError -> 1"


def test_a_contract_is_only_about_calls_that_return():
    kept = returns(1)
    assert [judge_contract(Observation([step]), True) for step in (kept, raises("KeyError"))] == ["agreed", "unfit"]
    broken = Observation([dataclasses.replace(kept, breach="raises TypeError")])
    assert (judge_contract(broken, True).before, judge_contract(broken, False)) == ("raises TypeError", "agreed")
