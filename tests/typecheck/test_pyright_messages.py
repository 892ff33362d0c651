"""The contract with pyright: the real one must say what `pyright_messages` reads, in any language setting."""

import json
import os
import subprocess
import tempfile
import tomllib
from importlib.metadata import version

import pytest
from packaging.requirements import Requirement
from support import ROOT
from support.sample import outcome

from rlm_cli.typecheck.pyright import messages as messages
from rlm_cli.typecheck.pyright.messages import Kind
from rlm_cli.typecheck.pyright.program import Diagnostic, checker_command

PRELUDE = """\
# pyright: reportUnusedExpression=false, reportUnnecessaryCast=true
import enum, json, typing
def pair(a: int, b: int) -> None: ...
def only(a: int, /) -> None: ...
class Empty: ...
class Hue(enum.Enum):
    RED = 1
    BLUE = 2
def cases[**P](table: dict[str, int], rows: list[int], maybe: int | None, later: typing.Callable[P, int]):
"""
KINDS = {
    "nowhere": Kind.UNDEFINED_NAME,
    "gone = 1; del gone; gone": Kind.UNDEFINED_NAME,
    "import not_installed": Kind.UNRESOLVED_IMPORT,
    "json.absent": Kind.MISSING_MODULE_ATTRIBUTE,
    "from json import absent": Kind.MISSING_ATTRIBUTE,
    "rows.absent": Kind.MISSING_ATTRIBUTE,
    "pair(1, 2, 3)": Kind.SURPLUS_ARGUMENT,
    "only(1, 2)": Kind.SURPLUS_ARGUMENT,
    "pair(1, 2, c=3)": Kind.SURPLUS_ARGUMENT,
    "pair(1, 2, a=3)": Kind.SURPLUS_ARGUMENT,
    "pair(1)": Kind.MALFORMED_CALL,
    "pair()": Kind.MALFORMED_CALL,
    "only()": Kind.MALFORMED_CALL,
    "json()": Kind.MALFORMED_CALL,
    "pair(1, 'b')": Kind.ARGUMENT_TYPE,
    "pair(1, Hue.RED)": Kind.ARGUMENT_TYPE,
    "int(rows, rows)": Kind.ARGUMENT_TYPE,
    "table[1]": Kind.OTHER,
    "table[1] = 1": Kind.OTHER,
    "del table[1]": Kind.OTHER,
    "rows['a']": Kind.OTHER,
    "rows()": Kind.OTHER,
    "pair(1, 2, **rows)": Kind.OTHER,
    "later()": Kind.OTHER,
    "maybe > 1": Kind.OTHER,
    "rows - 1": Kind.OTHER,
    "[*Empty()]": Kind.OTHER,
    "number: int = b'1'": Kind.OTHER,
    "typing.cast(list[int], rows)": Kind.STYLE,
}


@pytest.fixture(scope="module")
def said(tmp_path_factory):
    """The errors that the real pyright reports for each line of the table."""
    folder = tmp_path_factory.mktemp("contract")
    text = PRELUDE + "".join(f"    def case_{n}(): {line}\n" for n, line in enumerate(KINDS))
    (folder / "a.py").write_text(text)
    command = [*checker_command(), "--outputjson", "--level", "error", "--pythonversion", "3.12", "a.py"]
    done = subprocess.run(command, cwd=folder, env={"PATH": os.environ["PATH"]}, capture_output=True)
    errors = [Diagnostic.reported("a.py", found, folder) for found in json.loads(done.stdout)["generalDiagnostics"]]
    first = PRELUDE.count("\n") + 1
    return {line: [error for error in errors if error.line == number] for number, line in enumerate(KINDS, first)}


def test_each_message_is_of_the_kind_that_rlm_takes_it_for(said):
    found = {line: set(map(messages.kind_of, errors)) for line, errors in said.items()}
    assert found == {line: {kind} for line, kind in KINDS.items()}


def test_the_names_in_a_message_are_found(said):
    assert messages.module_lacking_attribute(said["json.absent"][0]) == "json"
    assert messages.parameter_and_function(said["pair(1, 'b')"][0]) == ("b", "pair")


@pytest.mark.parametrize(
    ("line", "types", "kept", "dropped"),
    [
        ("pair(1, 'b')", [{"str"}, {"int"}], '"pair"', "Literal"),
        ("pair(1, Hue.RED)", [{"Hue"}, {"int"}], '"b"', "RED"),
        ("number: int = b'1'", [{"bytes"}, {"int"}], "declared", "Literal"),
        ("rows.absent", [{"list", "int"}], '"absent"', "list"),
        ("rows - 1", [{"list", "int"}, {"int"}], "Operator", "-"),
        ("maybe > 1", [], '"None"', ">"),
        ("[*Empty()]", [{"Empty"}], "iterable", "Empty"),
    ],
)
def test_types_are_told_from_the_complaint(said, line, types, kept, dropped):
    headline = messages.headline(said[line][0].message)
    assert headline.types == types
    assert kept in headline.complaint and dropped not in headline.complaint


def test_a_call_issue_in_unknown_words_counts_as_a_broken_call():
    assert messages.kind_of(Diagnostic("a.py", 1, 0, 1, 1, "reportCallIssue", "New words")) is Kind.MALFORMED_CALL


def test_no_pyright_newer_than_the_tested_one_can_be_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (allowed,) = (requirement.specifier for requirement in map(Requirement, listed) if requirement.name == "pyright")
    major, minor, patch = map(int, version("pyright").split(".")[:3])
    assert version("pyright") in allowed and f"{major}.{minor}.{patch + 1}" not in allowed


@pytest.mark.parametrize("all_tests", [False, True])
@pytest.mark.long_table
def test_pyright_speaks_english_and_leaves_no_folder_behind(shop, monkeypatch, tmp_path, all_tests):
    languages = {"LANG": "de", "LANGUAGE": "fr", "LC_ALL": "ja", "LC_MESSAGES": "ru"}
    (temporary := tmp_path / "temporary").mkdir()
    for name, value in (languages | {"VSCODE_NLS_CONFIG": '{"locale": "es"}', "TMPDIR": str(temporary)}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tempfile, "tempdir", None)
    result = shop.append("shop/cart.py", "import shop\nshop.absent\n").verify("types", all_tests=all_tests)
    assert outcome(result) == ["failed", "type-error shop/cart.py:4"]
    assert result.findings[0].message.startswith('"absent" is not a known attribute of module')
    assert not list(temporary.iterdir())
