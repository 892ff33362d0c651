"""Everyday edits that keep behavior. `--refactor` has to pass each of them."""

import pytest
from support.packages import Packages

pytestmark = pytest.mark.slow

EDITS = {
    "type_hints_added": """
        +from collections.abc import Iterable
        -def longest(words):
        +def longest(words: Iterable[str]) -> str:
             return max(words, key=size)
        -def size(word):
        +def size(word: str) -> int:
             return len(word)
    """,
    "hints_modernised_under_a_reader": """
         import dataclasses, typing
        -from typing import List, Optional
         @dataclasses.dataclass
         class Order:
        -    items: Optional[List[str]] = None
        +    items: list[str] | None = None
         def columns():
             return list(typing.get_type_hints(Order))
    """,
    "import_moved_for_checkers": """
        +from __future__ import annotations
        +import typing
        -from PKG.money import Money
        +if typing.TYPE_CHECKING:
        +    from PKG.money import Money
         def show(money: Money):
             return str(money)
        ## money
         import re
         PATTERN = re.compile("[0-9]+")
         class Money: ...
    """,
    "alias_for_checkers_modernised": """
         import typing
         if typing.TYPE_CHECKING:
        -    Number = typing.Union[int, float]
        +    Number = int | float
        +    class Sized(typing.Protocol, Marker): ...
         def double(n: "Number"):
             return n * 2
    """,
    "package_takes_a_type_from_collections": """
         from PKG import apply
        ## __init__
        -from typing import Callable
        +from collections.abc import Callable
         def apply(function: Callable[[], int]):
             return function()
    """,
    "docstrings_rewritten": """
        -'''Old.'''
        +'''Prices.'''
         import functools
         def logged(function):
             @functools.wraps(function)
             def wrapper(*args):
                 return function(*args)
             return wrapper
         @logged
         def double(n):
        +    '''Twice as much.'''
             return n * 2
    """,
    "docstring_happens_to_hold_a_renamed_word": """
        -def _tally(n: int):
        +def _count(n: int):
             return n + 1
         class Report:
             "Has no _tally of its own."
         def describe(n: int):
        -    return Report.__doc__, _tally(n)
        +    return Report.__doc__, _count(n)
    """,
    "imports_sorted_and_pruned": """
        -from PKG.units import KILO
        -import os, json
        +import json
         from PKG.names import title
        +from PKG.units import KILO
         def show(n: int):
             return json.dumps([title("a"), n * KILO])
        ## units
         KILO = 1000
        ## names
         import logging
         log = logging.getLogger(__name__)
         def title(name):
             return name.title()
    """,
    "exports_beside_strings_that_read_nothing": """
        -__all__ = ["second", "first"]
        +__all__ = ["first", "second"]
         def first(): ...
         def second(error):
             return error.__class__
        ## forms
         USUAL = {"__doc__", "__all__"}
         class Meta:
             fields = "__all__"
         class Lazy:
             def __dir__(self):
                 return sorted(set(self.__all__) | USUAL)
         def fill(attributes):
             attributes["__all__"] = list(attributes)
    """,
    "module_added_beside_a_lister_of_other_packages": """
         import importlib, logging, pkgutil
         from PKG.caches import new_cache
         log = logging.getLogger(__name__)
         seen = new_cache()
         def modules_in(name):
             return [each.name for each in pkgutil.iter_modules(importlib.import_module(name).__path__)]
        ## caches
         def new_cache():
             return {}
        ## extra
        +def _unused(): ...
    """,
    "module_added_while_a_lister_calls_a_helper_of_the_package": """
         import importlib, pkgutil
         from PKG.words import is_public
         def modules_in(name):
             found = pkgutil.iter_modules(importlib.import_module(name).__path__)
             return [each.name for each in found if is_public(each.name)]
        ## words
         def is_public(name):
             return not name.startswith("_")
        ## extra
        +def _unused(): ...
    """,
    "import_moved_past_a_call_that_only_sets_a_variable": """
        -import PKG.tracing
         import PKG.formats
        +import PKG.tracing
        ## tracing
         is_on = None
         def disable():
             global is_on
             is_on = False
         disable()
        ## formats
         try:
             import cPickle as pickle
         except ImportError:
             import pickle
    """,
    "definitions_reordered": """
        -__all__ = ["second", "first"]
        +__all__ = ["first", "second"]
        +def first():
        +    return 1
         def second():
             return first() + 1
        -def first():
        -    return 1
    """,
    "slots_sorted": """
         class Point:
        -    __slots__ = ("y", "x")
        +    __slots__ = ("x", "y")
             def __init__(self, x: int, y: int):
                 self.x, self.y = x, y
    """,
    "registered_by_name_in_any_order": """
         from PKG.marks import public
        +@public
        +def a(): ...
         @public
         def b(): ...
        -@public
        -def a(): ...
        ## marks
         PUBLIC = set()
         def public(function):
             PUBLIC.add(function.__name__)
             return function
    """,
    "method_extracted": """
         class Cart:
             def __init__(self, rows):
                 self.rows = rows
             def total(self, printer):
        -        printer.send(sum(row.price for row in self.rows))
        +        printer.send(self._sum())
        +    def _sum(self):
        +        return sum(row.price for row in self.rows)
    """,
    "method_pulled_up": """
         class Shape:
             sides = 0
        +    def describe(self):
        +        return f"{self.sides} sides"
         class Square(Shape):
             sides = 4
        -    def describe(self):
        -        return f"{self.sides} sides"
    """,
    "method_renamed_in_a_dict": """
         class Counts(dict):
        -    def bump(self, key: str):
        +    def add(self, key: str):
                 self[key] = self.get(key, 0) + 1
    """,
    "parameter_renamed_with_many_callers": "\n".join(
        [
            "-def send(text, socket):\n-    return socket.write(text)\n+def send(message, socket):\n+    return socket.write(message)",
            *(f" def greet{n}(socket):\n     return send('{n}', socket)" for n in range(12)),
        ]
    ),
    "private_helper_changed_with_many_callers": "\n".join(
        [
            " def _cents(n: int):\n-    return n * 100\n+    return n",
            *(
                f" def plus{n}(n: int):\n-    return _cents(n) + {n}\n+    return _cents(n) * 100 + {n}"
                for n in range(10)
            ),
        ]
    ),
    "guard_that_no_caller_needs": """
         def _root(n: int):
        -    if n < 0:
        -        raise ValueError
             return n // 3
         def third(n: int):
             return _root(abs(n))
    """,
    "constant_spelled_another_way_for_a_reader_that_cannot_run": """
         import datetime, os
        -WEEK = 604800
        +WEEK = int(datetime.timedelta(weeks=1).total_seconds())
         def expire():
             os.system(f"expire {WEEK}")
    """,
    "function_moved_with_its_import": """
        -import re
        -def words(text: str):
        -    return re.findall("[a-z]+", text)
        +from PKG.text import words
         def count(text: str):
             return len(words(text))
        ## text
        +import re
        +def words(text: str):
        +    return re.findall("[a-z]+", text)
    """,
    "class_moved": """
        +from PKG.jobs import Job
        -class Job:
        -    def __init__(self, size: int):
        -        self.size = size
         def size_of(n: int):
             return Job(n).size
        ## jobs
        +class Job:
        +    def __init__(self, size: int):
        +        self.size = size
    """,
    "fallback_for_an_old_python_dropped": """
        -try:
        -    from urllib.parse import quote
        -except ImportError:
        -    from urllib import quote
        +from urllib.parse import quote
         def escaped(text: str):
             return quote(text)
    """,
    "method_renamed_beside_a_namesake": """
         import io
         class Feed:
        -    def close(self):
        +    def finish(self):
                 return "done"
         class Reader:
             def __init__(self, feed: Feed):
                 self.feed = feed
             def stop(self):
        -        return self.feed.close()
        +        return self.feed.finish()
         def release(file: io.BufferedReader):
             file.close()
    """,
    "variable_inlined_into_a_test_that_always_holds": """
         def band(text: str):
        -    size = len(text)
        -    if size <= 3:
        +    if len(text) <= 3:
                 return "short"
        -    if 3 < size:
        +    if 3 < len(text):
                 return text.upper()
    """,
    "attributes_declared": """
         class Stream:
        +    is_coloured: bool
             def __init__(self):
                 self.is_coloured = False
         def has_colour(stream):
             return getattr(stream, "is_coloured", False)
    """,
    "pure_function_cached": """
         import functools
        +@functools.cache
         def square(n: int):
             return n * n
    """,
    "text_formatted_another_way": """
         def greet(name: str, times: int):
        -    if not times < 1:
        -        return "Hello " + name
        +    if times >= 1:
        +        return f"Hello {name}"
    """,
}


@pytest.fixture(scope="module")
def verified(tmp_path_factory, plain_python):
    return Packages.of_edits(tmp_path_factory.mktemp("routine"), EDITS).verified(plain_python)


@pytest.mark.parametrize("name", EDITS)
def test_it_passes(verified, name):
    assert [finding.message for finding in verified[name][1] if finding.severity != "note"] == []


def test_a_private_witness_that_no_caller_shows_is_kept_as_a_note(verified):
    entries, (finding,) = verified["guard_that_no_caller_needs"]
    assert (entries["m._root"].result, entries["m.third"].result) == ("differs", "proved")
    assert finding.message == "_root(-1): raises ValueError -> -1, which no code in the repository can see"


def test_a_helper_is_proved_by_callers_whose_proofs_look_into_it(verified):
    entries, _ = verified["private_helper_changed_with_many_callers"]
    assert {entry.result for entry in entries.values()} == {"proved"}
    assert "on its own _cents(" in entries["m._cents"].detail
