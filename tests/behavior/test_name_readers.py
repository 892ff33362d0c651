import pytest
from support.snapshots import change_of

from rlm_cli.analysis.mentions import everywhere
from rlm_cli.analysis.program import Program
from rlm_cli.behavior.accounting.name_readers import is_only_shown

SHOWN = [
    "print(f.__name__)",
    "raise ValueError(f.__name__)",
    "return (f.__name__, f)",
    "return [(f, f.__name__) for f in table]",
    "return {'name': f.__name__}",
    "name = f.__name__; print(name)",
]
DECIDING = [
    "return f.__name__ == 'pay'",
    "return f.__name__.startswith('do_')",
    "return dict((f.__name__, f) for f in table)",
    "return dict([(f.__name__, f) for f in table])",
    "return {f.__name__: f}",
    "return table[f.__name__]",
    "return getattr(table, f.__name__)",
    "name = f.__name__; return table[name]",
    "name = f.__name__; return table.get(name)",
]


@pytest.mark.parametrize("body", SHOWN + DECIDING)
def test_a_name_that_is_only_shown_is_told_from_one_that_decides(body):
    program = Program.after(change_of({"app.py": f"def use(f, table):\n    {body}\n"}))
    [place] = everywhere(program, "__name__")
    assert is_only_shown(place) == (body in SHOWN)
