"""What the accounting makes of one statement, decorator or annotation."""

import pytest
from support.snapshots import change_of

from rlm_cli.analysis.program import Program
from rlm_cli.behavior.accounting.annotations import declared_types
from rlm_cli.behavior.accounting.effects import Effect, effect_of
from rlm_cli.behavior.accounting.import_steps import steps_of

START = """
import functools, os, typing as t, flask
TABLE = {}
app = flask.Flask()
def keep(function):
    TABLE[function.__name__] = function
def mark(function):
    function.is_marked = True
class Router:
    def add(self, function):
        app.register(function)
router = Router()
cached = functools.lru_cache(1)
"""
EFFECTS = {
    "import json": Effect.NONE,
    "from yaml import load": Effect.READS,
    "import plugin": Effect.ANYTHING,
    "X = len('a')": Effect.NONE,
    "X = os.getenv('a')": Effect.READS,
    "X = os.chdir('a')": Effect.ANYTHING,
    "X = app.add_url_rule('a')": Effect.REGISTERS,
    "X = flask.register(keep)": Effect.REGISTERS,
    "TABLE['a'] = 1": Effect.WRITES,
    "for n in (1, 2): TABLE.setdefault(n)": Effect.WRITES,
    "keep.extra = 1": Effect.READS,
    "os.environ['a'] = 'b'": Effect.ANYTHING,
    "print()": Effect.ANYTHING,
    "if __name__ == '__main__': print()": Effect.NONE,
    "@functools.cache\ndef f(): pass": Effect.NONE,
    "@cached\ndef f(): pass": Effect.READS,
    "@mark\ndef f(): pass": Effect.READS,
    "@keep\ndef f(): pass": Effect.WRITES,
    "@app.route('/')\ndef f(): pass": Effect.REGISTERS,
    "@router.add\ndef f(): pass": Effect.REGISTERS,
}


@pytest.mark.parametrize("statement", EFFECTS)
def test_the_effect_of_a_statement(statement):
    program = Program.after(change_of({"m.py": START + statement}))
    assert effect_of(program, steps_of(program, "m.py")[-1]) is EFFECTS[statement]


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("t.Optional[t.List[int]]", "None | list[int]", True),
        ("t.Union[int, t.Union[str, int]]", "'int | str'", True),
        ("int | str", "str | int", False),
        ("t.Literal['int']", "t.Literal[int]", False),
        ("t.Annotated[int, f('a')]", "t.Annotated['int', f('a')]", True),
        ("t.Annotated[int, f('a')]", "t.Annotated[int, f('b')]", False),
    ],
)
def test_whether_two_annotations_name_one_type(old, new, is_same):
    program = Program.after(change_of({"m.py": f"{START}old: {old}\nnew: {new}"}))
    before, after = (declared_types(program, program.symbols("m.py")[name]) for name in ("old", "new"))
    assert (before == after) is is_same
