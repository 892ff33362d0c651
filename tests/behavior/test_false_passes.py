"""Edits that look like refactorings and are not. Plain Python shows each difference, and `--refactor` must not pass it."""

import pytest
from support.packages import Packages

# Edits outside the bodies of functions.
DECLARATIONS = {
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
}
# Edits to what importing a module does.
IMPORTS = {
    "handlers_in_another_order": """
         from PKG.bus import handler
        +@handler
        +def charge(): ...
         @handler
         def validate(): ...
        -@handler
        -def charge(): ...
        ## bus
         HANDLERS = {}
         def handler(function):
             HANDLERS[function.__name__] = function
             return function
        ## probe
        import PKG.bus
        seen = list(PKG.bus.HANDLERS)
    """,
    "subclasses_in_another_order": """
         class Codec:
             @classmethod
             def default(cls):
                 return cls.__subclasses__()[0].name
        +class Xml(Codec):
        +    name = "xml"
         class Json(Codec):
             name = "json"
        -class Xml(Codec):
        -    name = "xml"
        ## probe
        seen = m.Codec.default()
    """,
    "subclass_that_registers_itself": """
         from PKG.formats import Format
        -class Csv(Format): ...
        ## formats
         class Format:
             known = []
             def __init_subclass__(cls):
                 cls.known.append(cls.__name__)
        ## probe
        seen = m.Format.known
    """,
    "imports_sorted_around_a_setting": """
        +from PKG.client import HOST
         from PKG.environment import load
        -from PKG.client import HOST
        ## environment
         import os
         def load():
             os.environ["SHOP_HOST"] = "here"
         load()
        ## client
         import os
         HOST = os.environ.get("SHOP_HOST")
        ## probe
        seen = m.HOST
    """,
    "unused_name_whose_module_registers": """
        -from PKG.gzip_codec import Gzip
         from PKG.codecs import CODECS
        ## gzip_codec
         from PKG.codecs import CODECS
         class Gzip: ...
         CODECS["gz"] = Gzip
        ## codecs
         CODECS = {}
        ## probe
        seen = list(m.CODECS)
    """,
    "registering_module_moved_for_checkers": """
         from __future__ import annotations
         import typing
        -from PKG.farewell import Farewell
        +if typing.TYPE_CHECKING:
        +    from PKG.farewell import Farewell
         def show(farewell: Farewell): ...
        ## farewell
         import sys
         class Farewell: ...
         sys.path.append("plugins")
        ## probe
        import sys
        seen = "plugins" in sys.path
    """,
    "script_moved_to_another_file": """
         from PKG import tool
        -if __name__ == "__main__":
        -    raise SystemExit(3)
        ## tool
         NAME = "tool"
        +if __name__ == "__main__":
        +    raise SystemExit(3)
        ## probe
        import runpy
        seen = bool(runpy.run_path(m.__file__, run_name="__main__"))
    """,
    "submodule_no_longer_imported": """
        -import xml.dom
        +import xml
         def kind():
             return xml.dom.Node.TEXT_NODE
        ## probe
        seen = m.kind()
    """,
    "call_whose_result_nobody_reads": """
         import sys
        +_previous = sys.setrecursionlimit(321)
        ## probe
        import sys
        seen = sys.getrecursionlimit()
    """,
    "function_moved_away_from_its_file": """
        -from PKG.assets import folder
        +from PKG.deep.assets import folder
        ## assets
        -import os
        -def folder():
        -    return os.path.basename(os.path.dirname(__file__))
        ## deep/__init__
         pass
        ## deep/assets
        +import os
        +def folder():
        +    return os.path.basename(os.path.dirname(__file__))
        ## probe
        seen = m.folder()
    """,
}
# Edits that only code which does not name them can see.
UNNAMED = {
    "union_in_another_order": """
         from typing import Union, get_args, get_type_hints as hints_of
         class Option:
        -    level: Union[int, str]
        +    level: Union[str, int]
         def parse_level(text):
             return get_args(hints_of(Option)["level"])[0](text)
        ## probe
        seen = m.parse_level("1")
    """,
    "field_declared_for_a_reader": """
         class Invoice:
             number: int
        +    due: int
         def invoice_columns():
             return list(Invoice.__annotations__)
        ## probe
        seen = m.invoice_columns()
    """,
    "docstring_that_a_library_shows": """
         import cmd
         class Console(cmd.Cmd):
             def do_north(self, line):
        -        '''Goes north.'''
        +        '''Goes south.'''
        ## probe
        import io
        m.Console(stdout=(shown := io.StringIO())).onecmd("help north")
        seen = shown.getvalue()
    """,
    "method_of_a_file_like_object": """
         class Sink:
        -    def write(self, text):
        +    def emit(self, text):
                 self.text = text
         def announce():
             print("ready", file=Sink())
        ## probe
        seen = m.announce()
    """,
    "hook_lost_by_a_mixin": """
         import ast
         class Counting:
             calls = 0
        -    def visit_Call(self, node):
        -        self.calls += 1
         class Census(Counting, ast.NodeVisitor): ...
        ## probe
        import ast
        (census := m.Census()).visit(ast.parse("f()"))
        seen = census.calls
    """,
    "new_abstract_method": """
         import abc
         class Gateway(abc.ABC):
             currency = "EUR"
        +    @abc.abstractmethod
        +    def refund(self): ...
         class Cash(Gateway): ...
        ## probe
        seen = m.Cash().currency
    """,
    "method_that_hasattr_now_finds": """
         class Ticket:
             price = 1
        +    def expire(self): ...
         def can_expire(thing):
             return hasattr(thing, "expire")
        ## probe
        seen = m.can_expire(m.Ticket())
    """,
    "function_named_by_a_path": """
         import pkgutil
         def boot():
             return pkgutil.resolve_name("PKG.server:serve")()
        ## server
        -def serve():
        +def listen():
             return 8000
        ## probe
        seen = m.boot()
    """,
    "module_imported_by_a_computed_name": """
         import importlib
         def backend(name):
             return importlib.import_module("PKG.mail_" + name).PORTS
        ## mail_smtp
        -PORTS = [25, 465, 587]
        ## mail_relay
        +PORTS = [25, 465, 587]
        ## probe
        seen = m.backend("smtp")
    """,
    "stars_in_another_order": """
        -from PKG.testing import *
         from PKG.production import *
        +from PKG.testing import *
        ## production
         IS_LIVE = True
        ## testing
         IS_LIVE = False
        ## probe
        seen = m.IS_LIVE
    """,
    "circle_that_fails_from_one_end": """
         from PKG.lines import line_count
        ## orders
         def order_count(): return 1
        +from PKG.lines import line_count
         def overview():
        -    from PKG.lines import line_count
             return line_count()
        ## lines
         from PKG.orders import order_count
         def line_count(): return 2
        ## probe
        seen = m.line_count()
    """,
    "effect_behind_an_assignment": """
         import os
        -MODE = os.environ.setdefault("SHOP_MODE", "demo")
        ## probe
        import os
        seen = os.getenv("SHOP_MODE")
    """,
    "constant_of_another_platform": """
         import sys
         if sys.platform == "plan9":
        -    SEPARATOR = "!"
        +    SEPARATOR = "?"
         else:
             SEPARATOR = ":"
        ## probe
        import importlib, sys
        sys.platform = "plan9"
        seen = importlib.reload(m).SEPARATOR
    """,
    "snapshot_taken_on_import": """
         PLUGINS = {}
        +_PLUGIN_NAMES = sorted(PLUGINS)
         def plugin_names():
        -    return sorted(PLUGINS)
        +    return list(_PLUGIN_NAMES)
        ## probe
        m.PLUGINS["pdf"] = None
        seen = m.plugin_names()
    """,
    "guard_decorator_dropped": """
         LOCKS = []
         def unless_locked(function):
             def wrapper(*args):
                 return "locked" if LOCKS else function(*args)
             return wrapper
        -@unless_locked
         def wipe(n: int):
             return n
        ## probe
        m.LOCKS.append(1)
        seen = m.wipe(1)
    """,
    "lambda_that_is_only_returned": """
         def steps():
        -    return {"next": lambda n: n + 1}
        +    return {"next": lambda n: n + 2}
        ## probe
        seen = m.steps()["next"](1)
    """,
    "hook_that_runs_on_import": """
         class Rule:
             every = []
             def __init_subclass__(cls):
        -        Rule.every.append(cls.__name__)
        +        Rule.every.insert(0, cls.__name__)
         class Early(Rule): ...
         class Late(Rule): ...
        ## probe
        seen = m.Rule.every
    """,
    "truth_after_other_calls": """
         class Basket:
             def __init__(self):
                 self.goods = []
             def put(self, n: int):
                 self.goods.append(n)
             def __len__(self):
                 return len(self.goods)
        +    def __bool__(self):
        +        return len(self.goods) == 1
        ## probe
        (basket := m.Basket()).put(1)
        basket.put(2)
        seen = bool(basket)
    """,
}
# Edits that a careless prover or search would pass.
FUNCTIONS = {
    "helper_reached_through_a_local_import": """
         def _tax(n: int):
        -    return n // 5
        +    return n // 4
         def on_nothing():
             return _tax(0)
        ## bill
         def gross(n):
             from PKG import m
             return n + m._tax(n)
        ## probe
        import PKG.bill
        seen = PKG.bill.gross(20)
    """,
    "helper_in_a_loose_statement": """
         import sys
         def _sign(n: int):
        -    return n * 2
        +    return n
         def double(n: int):
        -    return _sign(n)
        +    return _sign(n) * 2
         sys.double = _sign
        ## probe
        import sys
        seen = sys.double(1)
    """,
    "hook_of_a_library": """
         import queue
         class Jobs(queue.Queue):
             def _get(self):
        -        return self.queue.popleft()
        +        return [self.queue.popleft()]
             def peek(self):
        -        return self._get()
        +        return self._get()[0]
        ## probe
        (jobs := m.Jobs()).put(1)
        seen = jobs.get()
    """,
    "caller_that_cannot_run": """
         import os
         def _grams(kilos: int):
        -    return kilos * 1000
        +    return kilos
         def label(kilos: int):
        -    return _grams(kilos)
        +    return _grams(kilos) * 1000
         def ship(kilos: int):
             os.system("")
             return _grams(kilos)
        ## probe
        seen = m.ship(1)
    """,
    "name_that_may_be_unbound": """
         import sys
         if sys.platform == "plan9":
             def native(n):
                 return n
         def convert(n, is_native):
        -    return native(n) if is_native else n
        +    function = native
        +    return function(n) if is_native else n
        ## probe
        seen = m.convert(1, False)
    """,
    "helper_that_is_replaced": """
         def now():
             return 0
         def stamp():
        -    return now()
        +    return 0
        ## clock
         from PKG import m
         def freeze(moment):
             setattr(m, "now", lambda: moment)
        ## probe
        import PKG.clock
        PKG.clock.freeze(7)
        seen = m.stamp()
    """,
    "constant_set_by_a_computed_name": """
         RETRIES = 3
         def configure(**values):
             globals().update(values)
         def attempts():
        -    return RETRIES + 1
        +    return 4
        ## probe
        m.configure(RETRIES=0)
        seen = m.attempts()
    """,
    "global_that_a_class_mangles": """
        -_UNIT = "kg"
        +__UNIT = "kg"
         class Scale:
             def unit(self):
        -        return _UNIT
        +        return __UNIT
        ## probe
        seen = m.Scale().unit()
    """,
    "mangled_name_of_a_renamed_class": """
        -class Safe:
        +class Vault:
             def __init__(self):
                 self.__code = 7
         def crack(box):
             return box._Safe__code
         def make():
        -    return Safe()
        +    return Vault()
        ## probe
        seen = m.crack(m.make())
    """,
    "method_that_a_subclass_overrides": """
         class Report:
             def _title(self):
                 return "Report"
             def heading(self):
        -        return self._title()
        +        return "Report"
         class Invoice(Report):
             def _title(self):
                 return "Invoice"
        ## probe
        seen = m.Invoice().heading()
    """,
    "signature_that_python_calls": """
         class Price:
        -    def __format__(self, spec):
        +    def __format__(self):
                 return "free"
        ## probe
        seen = f"{m.Price()}"
    """,
    "signature_that_a_library_calls": """
         import json
         class Encoder(json.JSONEncoder):
        -    def default(self, value):
        +    def default(self):
                 return None
        ## probe
        seen = m.Encoder().encode(m)
    """,
    "keyword_of_a_constructor": """
         class Box:
        -    def __init__(self, size: int = 1):
        -        self.size = size
        +    def __init__(self, width: int = 1):
        +        self.size = width
         def large():
             return Box(size=9)
        ## probe
        seen = m.large().size
    """,
    "guard_against_none": """
         def label(count: int):
        -    if count is None:
        -        return 0
             return count
        ## probe
        seen = m.label(None)
    """,
    "caller_that_passes_a_float": """
         def is_full(level: int):
        -    return level > 999
        +    return level >= 1000
         def is_full_in_tenths(tenths: int):
             return is_full(tenths / 10)
        ## probe
        seen = m.is_full_in_tenths(9995)
    """,
    "float_through_two_callers": """
         def is_heavy(grams: int):
        -    return grams > 999
        +    return grams >= 1000
         def weigh(grams: int):
             return is_heavy(grams)
         def weigh_tenths(tenths: int):
             return weigh(tenths / 10)
        ## probe
        seen = m.weigh_tenths(9995)
    """,
    "boundary_that_no_input_meets": """
         import zlib
         def is_sampled(key: str):
        -    return zlib.crc32(key.encode()) >= 3904355907 and key != "b"
        +    return zlib.crc32(key.encode() + b"") > 3904355907 and key != "b"
        ## probe
        seen = m.is_sampled("a")
    """,
    "no_longer_static": """
         class Units:
        -    @staticmethod
             def double(n):
                 return n * 2
        ## probe
        seen = m.Units().double(1)
    """,
    "late_item_of_a_generator": """
         def ticks():
        -    yield from range(100)
        +    yield from range(99)
        ## probe
        seen = len(list(m.ticks()))
    """,
    "cache_over_changing_state": """
         import functools
         STOCK = {}
        +@functools.cache
         def count(name: str):
             return STOCK.get(name)
        ## probe
        m.count("tea")
        m.STOCK["tea"] = 1
        seen = m.count("tea")
    """,
}
# No search can be expected to find these, but they must not be proved.
NOT_PROVED = ("guard_against_none", "caller_that_passes_a_float", "float_through_two_callers")
EDITS = DECLARATIONS | IMPORTS | UNNAMED | FUNCTIONS


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    return Packages.of_edits(tmp_path_factory.mktemp("broken"), EDITS)


@pytest.fixture(scope="module")
def verified(packages, plain_python):
    return packages.verified(plain_python)


@pytest.mark.parametrize("name", EDITS)
def test_it_is_not_passed(packages, verified, name):
    assert packages.before[name] != packages.after[name]
    entries, findings = verified[name]
    if name in NOT_PROVED:
        assert "proved" not in {entry.result for entry in entries.values()}, entries
    else:
        assert [finding for finding in findings if finding.severity == "error" or finding.leaves_open], entries
