"""Edits outside the bodies of functions that look like refactorings, and are not."""

import pytest

pytestmark = pytest.mark.slow

EDITS = {
    "annotation_that_picks_a_converter": """
         import inspect
        -def resize(width: int):
        +def resize(width: str):
             return width
         def run(command, text):
             (parameter,) = inspect.signature(command).parameters.values()
             return command(parameter.annotation(text))
         COMMANDS = [resize]
        ## probe
        seen = m.run(m.resize, "4")
    """,
    "annotation_that_dispatches": """
         import functools
         @functools.singledispatch
         def size(value):
             return 0
         @size.register
        -def _(value: str):
        +def _(value: bytes):
             return len(value)
        ## probe
        seen = m.size("ab")
    """,
    "field_that_becomes_a_class_variable": """
         import dataclasses, typing
         @dataclasses.dataclass
         class Page:
        -    size: int = 20
        +    size: typing.ClassVar[int] = 20
        ## probe
        seen = m.Page(5).size
    """,
    "alias_inside_an_annotation": """
         import typing
        -_Id = int
        +_Id = str
         class Row:
             id: _Id
         def unused():
             return _Id and None
         def kind():
             return typing.get_type_hints(Row)["id"]
        ## probe
        seen = m.kind()
    """,
    "hint_of_another_module_moved_for_checkers": """
         from __future__ import annotations
         import typing
        -from fractions import Fraction
        +if typing.TYPE_CHECKING:
        +    from fractions import Fraction
         def halve(share: Fraction):
             return share / 2
        ## api
         import typing
         from PKG.m import halve
         def schema():
             return sorted(typing.get_type_hints(halve))
        ## probe
        import PKG.api
        seen = PKG.api.schema()
    """,
    "annotations_no_longer_postponed": """
        -from __future__ import annotations
         import typing
         if typing.TYPE_CHECKING:
             from fractions import Fraction
         def ordered(shares: list):
             def key(share: Fraction):
                 return -share
             return sorted(shares, key=key)
        ## probe
        seen = m.ordered([1, 2])
    """,
    "annotations_now_postponed": """
        +from __future__ import annotations
         class Limits:
             retries: int = 0
         def read(name, text):
             return Limits.__annotations__[name](text)
        ## probe
        seen = m.read("retries", "3")
    """,
    "docstring_as_usage": """
        -'''Usage: tool FILE'''
        +'''Usage: tool'''
         def arguments():
             return __doc__.split()[2:]
        ## probe
        seen = m.arguments()
    """,
    "docstring_as_pattern": """
         RULES = []
         def rule(function):
             RULES.append(function.__doc__)
             return function
         @rule
         def number(text):
        -    '''[0-9]+'''
        +    '''Reads a number.'''
             return int(text)
        ## probe
        seen = m.RULES
    """,
    "docstring_as_message": """
         class Refusal(Exception):
             def __str__(self):
                 return self.__doc__
         class Closed(Refusal):
        -    '''We are closed.'''
        +    '''Raised outside opening hours.'''
        ## probe
        seen = str(m.Closed())
    """,
    "new_slots": """
         class Note:
        +    __slots__ = ("text",)
             def __init__(self, text: str):
                 self.text = text
        ## probe
        note = m.Note("a")
        seen = note.extra = 1
    """,
    "slots_that_are_read": """
         class Pair:
        -    __slots__ = ("low", "high")
        +    __slots__ = ("high", "low")
             def __init__(self, *values):
                 for name, value in zip(self.__slots__, values):
                     setattr(self, name, value)
        ## probe
        seen = m.Pair(1, 2).low
    """,
    "exports_that_are_read": """
        -__all__ = ["plain", "fancy"]
        +__all__ = ["fancy", "plain"]
         def plain(): ...
         def fancy(): ...
        ## menu
         from PKG import m
         def default_style():
             return m.__all__[0]
        ## probe
        import PKG.menu
        seen = PKG.menu.default_style()
    """,
    "exports_that_are_read_through_a_table": """
        -__all__ = ["plain", "fancy"]
        +__all__ = ["fancy", "plain"]
         def plain(): ...
         def fancy(): ...
        ## menu
         WANTED = ("__all__",)
         def facts(module):
             return [getattr(module, name) for name in WANTED]
        ## probe
        import PKG.menu
        seen = PKG.menu.facts(m)
    """,
    "module_that_a_helper_lists_for_another_file": """
         import pkgutil
         def names_in(package):
             return [each.name for each in pkgutil.iter_modules(package.__path__)]
        ## menu
         import PKG.m
         def choices():
             return PKG.m.names_in(PKG)
        ## extra
        +def _unused(): ...
        ## probe
        import PKG.menu
        seen = PKG.menu.choices()
    """,
    "exports_whose_name_a_function_returns": """
        -__all__ = ["plain", "fancy"]
        +__all__ = ["fancy", "plain"]
         def plain(): ...
         def fancy(): ...
        ## menu
         WANTED = ("__all__",)
         def wanted():
             return WANTED
         def facts(module):
             return [getattr(module, name) for name in wanted()]
        ## probe
        import PKG.menu
        seen = PKG.menu.facts(m)
    """,
    "exports_whose_name_is_a_key": """
        -__all__ = ["plain", "fancy"]
        +__all__ = ["fancy", "plain"]
         def plain(): ...
         def fancy(): ...
        ## menu
         def facts(module):
             return [getattr(module, name, usual) for name, usual in {"__all__": ()}.items()]
        ## probe
        import PKG.menu
        seen = PKG.menu.facts(m)
    """,
    "exports_whose_name_is_among_fields": """
        -__all__ = ["plain", "fancy"]
        +__all__ = ["fancy", "plain"]
         def plain(): ...
         def fancy(): ...
        ## menu
         class Summary:
             fields = ("__all__",)
         def facts(module):
             return [getattr(module, name) for name in Summary.fields]
        ## probe
        import PKG.menu
        seen = PKG.menu.facts(m)
    """,
    "module_in_a_folder_that_another_file_names": """
         import pkgutil
         from PKG.places import HERE
         def names(folder=HERE):
             return [each.name for each in pkgutil.iter_modules([folder])]
        ## places
         import os
         HERE = os.path.dirname(__file__)
        ## extra
        +def _unused(): ...
        ## probe
        seen = m.names()
    """,
    "module_whose_folder_reaches_a_lister_through_helpers": """
         import pkgutil
         from PKG.places import here
         def _first():
             return here()
         def _folders():
             return [_first()]
         def names(more=()):
             return [each.name for each in pkgutil.iter_modules([*_folders(), *more])]
        ## places
         import os
         def here():
             return os.path.dirname(__file__)
        ## extra
        +def _unused(): ...
        ## probe
        seen = m.names()
    """,
    "module_whose_folder_reaches_a_lister_through_two_files": """
         import pkgutil
         from PKG.settings import folders
         class Menu:
             def __init__(self):
                 self.places = folders()
             def names(self, more=()):
                 return [each.name for each in pkgutil.iter_modules([*self.places, *more])]
        ## settings
         from PKG.places import HERE
         KNOWN = []
         KNOWN.append(HERE)
         def folders():
             return KNOWN
        ## places
         import inspect, os
         def _anchor(): ...
         HERE = os.path.dirname(inspect.getfile(_anchor))
        ## extra
        +def _unused(): ...
        ## probe
        seen = m.Menu().names()
    """,
    "function_added_that_two_joined_words_find_in_a_module_passed_on": """
         def pay_cash(): ...
        +def pay_card(): ...
        ## menu
         import PKG.m
         def find(home, verb, noun):
             return getattr(home, f"{verb}_{noun}", None)
         def can(verb, noun):
             return find(PKG.m, verb, noun) is not None
        ## probe
        import PKG.menu
        seen = PKG.menu.can("pay", "card")
    """,
    "function_added_that_any_name_finds_in_a_module_passed_on": """
         def cash(): ...
        +def card(): ...
        ## finder
         def find(home, name):
             return getattr(home, name, None)
        ## menu
         import PKG.m
         from PKG.finder import find
         def can(name):
             return find(PKG.m, name) is not None
        ## probe
        import PKG.menu
        seen = PKG.menu.can("card")
    """,
    "function_added_that_any_name_finds_in_a_module_kept_and_passed_on": """
         def cash(): ...
        +def card(): ...
        ## finder
         def _find(home, name):
             return getattr(home, name, None)
         class Menu:
             def __init__(self, homes):
                 self._homes = homes
             def can(self, name):
                 return any(_find(home, name) for home in self._homes)
        ## menu
         import PKG.m
         from PKG.finder import Menu
         MENU = Menu([PKG.m])
        ## probe
        import PKG.menu
        seen = PKG.menu.MENU.can("card")
    """,
    "import_moved_past_a_setter_whose_argument_has_effects": """
        -import PKG.tracing
         import PKG.report
        +import PKG.tracing
        ## state
         import os
         is_on = None
         def enable(level):
             global is_on
             is_on = level
         def announce():
             os.environ["PKG_TRACING"] = "on"
        ## tracing
         from PKG.state import announce, enable
         enable(announce())
        ## report
         import os
         VERBOSE = os.environ.pop("PKG_TRACING", "")
        ## probe
        import os, PKG.report
        seen = PKG.report.VERBOSE
        os.environ.pop("PKG_TRACING", "")
    """,
    "import_moved_past_a_call_that_sets_what_it_reads": """
        -import PKG.tracing
         import PKG.report
        +import PKG.tracing
        ## state
         is_on = None
         def enable():
             global is_on
             is_on = True
        ## tracing
         from PKG.state import enable
         enable()
        ## report
         import PKG.state
         VERBOSE = PKG.state.is_on
        ## probe
        import PKG.report
        seen = PKG.report.VERBOSE
    """,
    "module_whose_folder_a_lister_reads_from_a_sibling_module": """
         import pkgutil
         from . import places
         def names(more=()):
             return [each.name for each in pkgutil.iter_modules([places.HERE, *more])]
        ## places
         import os
         HERE = os.path.dirname(__file__)
        ## extra
        +def _unused(): ...
        ## probe
        seen = m.names()
    """,
    "module_whose_package_a_lister_gets_by_name_from_another_file": """
         import pkgutil, sys
         from .places import HOME
         def names(home=HOME):
             return [each.name for each in pkgutil.iter_modules(sys.modules[home].__path__)]
        ## places
         HOME = "PKG"
        ## extra
        +def _unused(): ...
        ## probe
        seen = m.names()
    """,
    "module_beside_a_lister_that_finds_its_own_folder": """
         import inspect, os, pkgutil
         def names():
             return [each.name for each in pkgutil.iter_modules([os.path.dirname(inspect.getfile(names))])]
        ## extra
        +def _unused(): ...
        ## probe
        seen = m.names()
    """,
    "export_dropped_behind_two_stars": """
         __all__ = ["twice"]
        -__all__.append("half")
         def twice(n): return n * 2
         def half(n): return n // 2
        ## front
         from PKG.m import *
        ## user
         from PKG.front import *
         def middle(n: int):
             return half(n)
        ## probe
        import PKG.user
        seen = PKG.user.middle(4)
    """,
    "star_import_that_overrides": """
         def label():
             return "own"
        +from PKG.extras import *
         def title():
             return label()
        ## extras
         def label():
             return "extra"
        ## probe
        seen = m.title()
    """,
    "another_star_behind_a_front": """
        -from PKG.metric import *
        +from PKG.imperial import *
        ## metric
         UNIT = "km"
        ## imperial
         UNIT = "miles"
        ## sign
         from PKG import m
         def text():
             return m.UNIT
        ## probe
        import PKG.sign
        seen = PKG.sign.text()
    """,
    "unpacked_another_way": """
        -FIRST, REST = 1, 2
        +FIRST, *REST = 1, 2
        ## probe
        seen = m.REST
    """,
    "default_taken_after_a_reassignment": """
         DEPTH = 1
        +DEPTH += 1
         def walk(depth=DEPTH):
             return depth
        -DEPTH += 1
        ## probe
        seen = m.walk()
    """,
    "method_moved_to_another_class": """
         class Reader:
             mode = "r"
        -    def close(self):
        -        return "closed"
         class Writer:
             mode = "w"
        +    def close(self):
        +        return "closed"
         def finish(reader: Reader):
             return reader.close()
        ## probe
        seen = m.finish(m.Reader())
    """,
    "operator_that_now_works_in_place": """
         class Tally:
             def __init__(self, n: int):
                 self.n = n
             def __add__(self, n: int):
                 return Tally(self.n + n)
        +    def __iadd__(self, n: int):
        +        self.n += n
        +        return self
        ## probe
        first = second = m.Tally(1)
        second += 1
        seen = first.n
    """,
    "private_override_dropped": """
         class Store:
             def _key(self, name: str):
                 return name
         class Folded(Store):
             is_folded = True
        -    def _key(self, name: str):
        -        return name.lower()
        ## probe
        seen = m.Folded()._key("A")
    """,
    "visitor_method_renamed": """
         import ast
         class Names(ast.NodeVisitor):
             found = 0
        -    def visit_Name(self, node):
        +    def visit_name(self, node):
                 self.found += 1
        ## probe
        import ast
        (names := m.Names()).visit(ast.parse("x"))
        seen = names.found
    """,
    "class_renamed_under_a_lookup": """
        -class Circle:
        +class Disc:
             sides = 0
         COLOURS = {"Circle": "red"}
         def colour(shape):
             return COLOURS.get(type(shape).__name__)
         def sample():
        -    return Circle()
        +    return Disc()
        ## probe
        seen = m.colour(m.sample())
    """,
    "function_renamed_under_globals": """
        -def on_start():
        +def on_begin():
             return "started"
         def fire(event: str):
             return globals().get(f"on_{event}", str)()
        ## probe
        seen = m.fire("start")
    """,
    "attribute_renamed_but_for_one_reader": """
         class Timer:
             def __init__(self):
        -        self._left = 3
        +        self._remaining = 3
        ## display
         from PKG.m import Timer
         def show(timer: Timer):
             return timer._left
        ## probe
        import PKG.display
        seen = PKG.display.show(m.Timer())
    """,
    "pattern_that_keeps_an_old_field": """
         import dataclasses
         @dataclasses.dataclass
         class Click:
        -    button: int
        +    key: int
         def is_left(event: Click):
             match event:
                 case Click(button=1):
                     return True
        ## probe
        seen = m.is_left(m.Click(1))
    """,
    "product_in_a_folder_named_test": """
         from PKG.test.client import status
        ## test/__init__
         pass
        ## test/client
         def status():
        -    return 200
        +    return 204
        ## probe
        seen = m.status()
    """,
    "product_that_holds_a_function_named_test": """
         from PKG.smoke_test import test_connection
        ## smoke_test
         def test_connection(port: int):
        -    return port > 0
        +    return port >= 0
        ## probe
        seen = m.test_connection(0)
    """,
    "end_of_a_long_table": f"""
        -CODES = [*range({10**4}), 1]
        +CODES = [*range({10**4}), 2]
        ## probe
        seen = m.CODES[-1]
    """,
    "setting_under_another_name": """
         import os
        -IS_VERBOSE = os.environ.get("SHOP_VERBOSE")
        +IS_VERBOSE = os.environ.get("SHOP_LOUD")
        ## probe
        import importlib, os
        os.environ["SHOP_VERBOSE"] = "1"
        seen = importlib.reload(m).IS_VERBOSE
    """,
    "name_that_a_tight_star_now_brings": """
         LEVEL = 1
        +def abs(n):
        +    return n
        ## user
         from PKG.m import*
         def distance(n: int):
             return abs(n)
        ## probe
        import PKG.user
        seen = PKG.user.distance(-1)
    """,
}


@pytest.mark.parametrize("name", EDITS)
def test_it_is_not_passed(assert_not_passed, name):
    assert_not_passed(name)
