"""The assertion that each kind of witness becomes."""

import pytest
from support.reports import finding, result

from rlm_cli.report import render
from rlm_cli.results import Witness


def witnessed(expected, before="1", after="2", **more):
    witness = Witness(call="f()", before=before, after=after, module="m", expected=expected)
    return finding("behavior-differs", symbol="m.f", witness=witness, **more)


@pytest.mark.parametrize(
    ("found", "line"),
    [
        (witnessed(("equals", "1")), "assert run('m', 'f()') == 1"),
        (witnessed(("equals", "1"), after="True"), "assert repr(run('m', 'f()')) == repr(1)"),
        (witnessed(("raises", "KeyError")), "assert raised_by('m', 'f()') == 'KeyError'"),
        (witnessed(("returns",)), "assert raised_by('m', 'f()') is None"),
        (witnessed(("type", "int")), "assert type(run('m', 'f()')).__name__ == 'int'"),
        (witnessed(("repr", "A()")), "assert repr(run('m', 'f()')) == 'A()'"),
        (witnessed(("output", "a", "")), "assert tuple(capsys.readouterr()) == ('a', '')"),
        (witnessed(("keeps", "f, (), {}"), before="result"), "assert keeps('m', 'f, (), {}', 'result')"),
        (witnessed(()), "# No assertion can show this one. wrong"),
    ],
)
def test_each_kind_of_witness(found, line):
    text = render(result("failed", found), "tests")
    compile(text, "test_witnesses.py", "exec")
    assert text.splitlines()[-1].strip() == line


def test_namesakes_are_numbered_and_accepted_findings_left_out():
    same = witnessed(("returns",))
    text = render(result("failed", same, same, witnessed(("returns",), accepted=True)), "tests")
    assert [line for line in text.splitlines() if line.startswith("def test")] == ["def test_f():", "def test_f_2():"]
