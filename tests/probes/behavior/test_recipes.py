"""Recipes build the values that they describe, and so do the expressions that they are spelled as."""

import collections
import dataclasses
import datetime
import enum
import io
import math
import pathlib
import re
import threading
import types

import pytest

from rlm_cli.probes.behavior import recipes
from rlm_cli.probes.behavior.capture import Capturer
from rlm_cli.probes.behavior.messages import WatchedCopy
from rlm_cli.probes.behavior.recipes import Builder, CallArgument, Recipe, attribute, bind, call, code, const, name, ref
from rlm_cli.probes.behavior.shaper import Shaper
from rlm_cli.probes.behavior.spelling import spell
from rlm_cli.probes.channel import Channel, LogReader

COPY = WatchedCopy("/nowhere/copies/one/root", "/nowhere/scratch", {}, {})


@pytest.fixture(autouse=True)
def as_product_code(monkeypatch):
    """Classes from a test module are never captured, and those below stand for a project's."""
    monkeypatch.setattr("rlm_cli.probes.behavior.capture._is_for_tests", lambda module: False)


class Plain:
    def __init__(self, size):
        self.size, self.me = size, self


class Slotted:
    __slots__ = ("size",)

    def __init__(self, size):
        self.size = size


@dataclasses.dataclass
class Order:
    callee: str
    lines: list


class Color(enum.Enum):
    RED = 1


Pair = collections.namedtuple("Pair", "low high")


def holding_itself():
    items = [1]
    items.append(items)
    return items


VALUES = [
    *(None, ..., -1, 2**80, math.inf, math.nan, 1j, "it's", b"\xff"),
    *((), (1,), [[], {}], set(), {1}, frozenset(), frozenset({1}), {"a": (1, 2)}, holding_itself()),
    *(Plain(3), Slotted(3), Order("a", [1]), Color.RED, Pair(1, 2), types.SimpleNamespace(a=1), Plain, len, math),
    *(datetime.date(2020, 1, 2), pathlib.Path("a/b"), re.compile("a+", re.I), io.StringIO("text")),
    *(collections.OrderedDict(b=1, a=2), collections.deque([1], maxlen=2)),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_a_captured_value_crosses_the_channel_and_is_built_and_spelled_alike(value, tmp_path):
    Channel.appending_to(str(tmp_path / "log")).send(Capturer(COPY).capture({"x": value}))
    (inputs,) = LogReader(tmp_path / "log").read_new()
    shape, namespace = Shaper(COPY, 100).shape, dict(globals())
    assert shape(Builder({}).build(inputs["x"])) == shape(value)
    assert shape(eval(spell(inputs["x"], namespace), namespace)) == shape(value)


def test_an_object_that_is_passed_twice_is_still_one_object():
    shared, builder = [1], Builder({})
    first, second = map(builder.build, Capturer(COPY).capture({"a": shared, "b": shared}).values())
    assert first is second


@pytest.mark.parametrize("value", [threading.Lock(), (n for n in ()), "/nowhere/scratch/file", "x" * 6000, [0] * 2000])
def test_what_cannot_be_made_again_is_not_captured(value):
    assert Capturer(COPY).capture({"fine": 1, "x": value}) is None


def test_the_recorded_state_of_a_reshaped_class_is_unfit():
    with pytest.raises(recipes.UnfitError):
        Builder({}, reshaped=["Plain"]).build(Capturer(COPY).capture({"x": Plain(1)})["x"])


def test_only_an_entry_keeps_the_parameters_that_its_arguments_fill():
    arguments = [CallArgument(const(1), "", "n"), CallArgument(const(2), "base", "base")]
    assert recipes.entry(code("f"), arguments).arguments == arguments
    assert recipes.call_with(code("f"), arguments) == call(code("f"), const(1), base=const(2))
    assert recipes.entry(code("f"), arguments).with_arguments([]) == recipes.entry(code("f"), [])


def test_parts_are_walked_found_and_replaced():
    whole = call(code("f"), call(code("g"), const(1)), const(2))
    assert [part.detail for part in recipes.walk(whole) if not part.is_call] == ["f", "g", 1, 2]
    assert recipes.at(whole, (1, 1)) == const(1)
    changed = call(code("f"), call(code("g"), const(3)), const(2))
    assert recipes.replaced(whole, (1, 1), const(3)) == recipes.substituted(whole, const(1), const(3)) == changed


@pytest.mark.parametrize(
    ("recipe", "namespace", "source"),
    [
        (name("math:sqrt"), {"sqrt": math.sqrt}, "sqrt"),
        (name("math:sqrt"), {"m": math}, "m.sqrt"),
        (name("math:sqrt"), {}, "__import__('math').sqrt"),
        (name("os.path:join"), {}, "__import__('os.path', fromlist='_').join"),
        (name("builtins:len"), {"len": 3}, "__import__('builtins').len"),
        (name("datetime:date.today"), {"Day": datetime.date}, "Day.today"),
        (attribute(const(1), "real"), {}, "(1).real"),
        (call(name("builtins:getattr"), const("a"), const("upper")), {}, "'a'.upper"),
        (call(name("builtins:dict"), **{"a": const(1), "if": const(2)}), {}, "dict(a=1, **{'if': 2})"),
        (call(name("builtins:max"), bind(7, const(1)), ref(7)), {"a": 0}, "max(b := 1, b)"),
        (bind(7, const(1)), {}, "1"),
        (Recipe("last", None, (const(1), const(2))), {}, "[1, 2][-1]"),
    ],
)
def test_spelling_uses_the_names_that_the_module_has(recipe, namespace, source):
    assert spell(recipe, namespace) == source
