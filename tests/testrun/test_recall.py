"""Which tests the records spare, worked out in memory from made-up traces."""

from types import SimpleNamespace

import pytest
from support.snapshots import change_of

from rlm_cli.checks.tests.scope import likeliest
from rlm_cli.probes.recording.trace import Trace
from rlm_cli.testrun.pytest.runner import DEFAULT_LAYOUT
from rlm_cli.testrun.selection import difference
from rlm_cli.testrun.selection.callers import callers_of
from rlm_cli.testrun.selection.recall import recall, with_predecessors
from rlm_cli.testrun.selection.record import record_of
from rlm_cli.testrun.suite_run import Case, CaseOutcome, Result, SuiteRun

# The example in the docstring of rlm_cli.testrun.selection.
CART = "SEEN = []\ndef note(): SEEN.append(1)\ndef total(): return len(SEEN)\ndef fee(): return 5\n"
KEYS = {
    "note": {"cart.py:2", ">SEEN", "<SEEN"},
    "total": {"cart.py:3", "<SEEN"},
    "fee": {"cart.py:4"},
    "cli": {"!"},
}
FILES = {"cart.py": CART, "test_it.py": "import cart\n", "README.md": "", "rates.csv": "", "docs/a.md": ""}
NEW_TOTAL = {"cart.py": CART.replace("len(SEEN)", "sum(SEEN)")}


@pytest.fixture(autouse=True)
def everything_compiles(monkeypatch):
    monkeypatch.setattr(difference, "complaints", lambda *_: {})


def id_of(name):
    return f"test_it.py::{name}" if name else ""


def names(ids):
    return {id.partition("::")[2] for id in ids}


def record(side, keys=KEYS, results=None, extends=None, **facts):
    cases = {id_of(name): Case(id_of(name), id_of(name), 0, 1) for name in keys if name}
    found = dict.fromkeys(cases, Result(CaseOutcome.PASSED)) | {id_of(n): r for n, r in (results or {}).items()}
    sets = {name: set() for name in Trace._fields[2:-3]} | {"counted": {"cart.py"}, "run": {"test_it.py"}} | facts
    trace = Trace({id_of(name): found for name, found in keys.items()}, {}, **sets)
    place = {"tree": side.tree, "files": None, "carried": {}, "environment": {}, "scratch": "/scratch"}
    return record_of(SuiteRun(cases, results=found), trace, extends=extends, **place)


def archive_of(change, *records, variables=None):
    cache = SimpleNamespace(once=lambda _, compute: compute())
    run = SimpleNamespace(cache=cache, carried_stamps=lambda _: {}, children=SimpleNamespace(environment={}))
    sides = {side.tree: side for side in (change.base, change.head)}
    return SimpleNamespace(
        change=change,
        run=run,
        records=list(records),
        layout=DEFAULT_LAYOUT,
        variables=variables or {},
        renew=lambda _: None,
        entries=lambda record: sides[record.tree].entries,
        source=lambda entry: (change.base.repository.blobs | change.head.repository.blobs)[entry.id],
    )


def recalled(edits, variables=None, files=FILES, **recorded):
    change = change_of(files, edits)
    return recall(archive_of(change, record(change.base, **recorded), variables=variables), change.head)


def test_the_worked_example():
    known = recalled(NEW_TOTAL)
    assert (names(known.needed), known.edited) == ({"total", "cli"}, {"cart.py"})
    assert names(with_predecessors(known).needed) == {"note", "total", "cli"}
    assert [case.name for case in likeliest(known, [id_of("cli")])] == ["cli", "total"]


@pytest.mark.parametrize(
    "edits", [{"README.md": "New"}, {"rates.csv": "1"}, {"NEWS.md": ""}, {"cart.py": "#\n" + CART}]
)
def test_what_no_test_depends_on_spares_all_that_can_be_observed(edits):
    assert names(recalled(edits).needed) == {"cli"}


@pytest.mark.parametrize(
    ("edits", "recorded", "reason"),
    [
        ({"cart.py": CART + "print()\n"}, {}, "the edit at cart.py:5 may have an effect at import"),
        ({"cart.py": "def ("}, {}, "cart.py cannot be compared with the version that was recorded"),
        (NEW_TOTAL, {"keys": KEYS | {"": {"cart.py:3"}}}, "total runs at import or in a session fixture"),
        (NEW_TOTAL, {"run": {"cart.py"}}, "calls into cart.py are not recorded"),
        ({"rates.csv": "1"}, {"read": {"rates.csv"}}, "the tests read rates.csv"),
        ({"NEWS.md": ""}, {"sought": {"NEWS.md"}}, "the tests read NEWS.md"),
        ({"docs/b.md": ""}, {"listed": {"docs"}}, "docs/b.md was added"),
        ({"new/b.md": ""}, {"sought": {"new"}}, "new/b.md was added"),
        ({"rates.so": ""}, {}, "rates.so was added"),
        ({"conftest.py": ""}, {}, "conftest.py was added"),
        ({"test_it.py": "import cart\ncart.note()\n"}, {}, "test_it.py does something else at import"),
        *(({name: ""}, {}, f"the tests read {name}") for name in ("a/.pytest.toml", "tox.ini", "setup.py")),
    ],
)
def test_a_difference_that_could_reach_any_test_makes_the_record_useless(edits, recorded, reason):
    known = recalled(edits, **recorded)
    assert (known.reason, known.results) == (reason, {})


def test_a_variable_counts_only_for_the_tests_that_may_read_it():
    change = change_of(FILES)
    keys = KEYS | {"fee": {"$"}}
    assert names(recalled({}, {"NEW": "1"}, keys=keys).needed) == {"fee", "cli"}
    reading = archive_of(change, record(change.base, variables={"NEW"}), variables={"NEW": "1"})
    assert recall(reading, change.head).reason == "the variable NEW changed"


def test_an_edited_test_module_is_collected_again_with_those_that_import_it():
    edit = {"test_it.py": "import cart\ndef test_more(): ...\n"}
    known = recalled(edit, files=FILES | {"test_user.py": "from test_it import helper\n"})
    assert (known.results, known.files_for()) == ({}, ("test_it.py", "test_user.py"))
    assert recalled(edit, files=FILES | {"conftest.py": "import test_it\n"}).reason == "conftest.py may use test_it.py"


def test_only_a_pass_or_a_skip_for_lack_of_a_module_is_reused():
    results = {
        "note": Result(CaseOutcome.FAILED),
        "total": Result(CaseOutcome.SKIPPED, reason="no database"),
        "fee": Result(CaseOutcome.SKIPPED, reason="could not import 'yaml': No module named 'yaml'"),
    }
    known = recalled({}, results=results)
    assert (names(known.results), names(known.failing)) == ({"fee"}, {"note"})


def test_a_run_of_some_tests_counts_only_beside_the_whole_run_that_it_extends():
    change = change_of(FILES, NEW_TOTAL)
    whole = record(change.base)

    def needed(**options):
        partial = record(change.head, {name: KEYS[name] for name in ("total", "fee")}, **options)
        return names(recall(archive_of(change, partial, whole), change.head).needed)

    assert needed(extends=whole.created) == {"cli"}
    assert needed(extends=whole.created - 1) == {"total", "cli"}
    assert needed(extends=whole.created, results={"fee": Result(CaseOutcome.FAILED)}) == {"total", "cli"}


def test_a_later_failure_outranks_a_pass():
    change = change_of(FILES)
    passing = record(change.base)
    failing = record(change.base, results={"fee": Result(CaseOutcome.FAILED)})
    assert names(recall(archive_of(change, failing, passing), change.head).needed) == {"fee", "cli"}


def test_of_many_earlier_writers_those_of_the_variables_that_are_read_run():
    noise = {f"log{n}": {">LOG", "<LOG"} for n in range(40)}
    known = with_predecessors(recalled(NEW_TOTAL, keys={"note": KEYS["note"], **noise, "total": KEYS["total"]}))
    assert names(known.needed) == {"note", "total"}


def test_callers_are_found_by_name_after_lines_have_moved():
    change = change_of(FILES, {"cart.py": "# A note\n" + CART})
    callers = callers_of(archive_of(change, record(change.base)), change.head, {"cart.py": [4]})
    assert (callers.files, names(callers.others)) == ({"test_it.py"}, {"note", "fee", "cli"})


def test_tests_that_read_source_run_only_when_some_source_that_is_read_changes():
    keys = {"note": {"=", "=cart.py"}, "total": {"=", "=test_it.py"}, "fee": set()}
    assert names(recalled({"README.md": "New"}, keys=keys).needed) == set()
    assert names(recalled({"cart.py": CART + "# A note\n"}, keys=keys).needed) == {"note", "total"}


def test_only_the_nearest_records_are_compared(monkeypatch):
    change, compared = change_of(FILES, NEW_TOTAL | {"README.md": "New"}), []
    far = change.base.entries | {"rates.csv": change.head.entries["README.md"]}
    records = [*(record(change.base) for _ in range(10)), near := record(change.base)]
    archive = archive_of(change, *records)
    archive.entries = lambda each: change.base.entries if each is near else far
    monkeypatch.setattr(difference.Differences, "_follow_added_modules", lambda _, each, __: compared.append(each))
    assert recall(archive, change.head).whole is near
    assert len(compared) == 3


@pytest.mark.parametrize(("body", "needed"), [("N", {"note", "total"}), ("0", {"note"})])
def test_a_lambda_that_is_left_behind_reaches_later_tests_only_if_it_reads_the_name(body, needed):
    cart = f"SEEN = []\ndef note(): SEEN.append((N, lambda: {body}))\ndef total(): return SEEN[0][1]()\nN = 1\n"
    keys = {name: KEYS[name] for name in ("note", "total")}
    change = change_of(FILES | {"cart.py": cart}, {"cart.py": cart.replace("N = 1", "N = 2")})
    whole = record(change.base, keys)
    whole.imports.append("cart.py")
    assert names(recall(archive_of(change, whole), change.head).needed) == needed


def test_earlier_writers_run_first_also_when_no_code_differs():
    keys = KEYS | {"total": {"=", "=cart.py", "<SEEN"}}
    known = with_predecessors(recalled({"cart.py": CART + "# A note\n"}, keys=keys))
    assert (known.edited, names(known.needed)) == (set(), {"note", "total", "cli"})
