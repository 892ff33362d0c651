"""The calls that the tests make become inputs, also those of methods, and are compared in place if they cannot."""

import pytest
from support.edits import verify_together

from rlm_cli.probes.recording.trace import Trace
from rlm_cli.testrun.selection.callers import callers_in
from rlm_cli.testrun.suite_run import Case, SuiteRun

EDITS = {
    # No generated text has this checksum, which is that of "klmnopq", so only a recorded call shows a difference.
    "lock": """
 import zlib
 def is_secret(text):
     return zlib.crc32(text.encode()) == 2584121293
 class Lock:
     def __init__(self, word, tries=3):
         self._word = word
-        self.tries = tries
+        self.tries = tries + is_secret(word + "q")
     def opens(self, word):
-        return is_secret(word)
+        return is_secret(word) and None
     def hint(self, word):
-        return is_secret(word)
+        return is_secret(word) and 0
     @property
     def is_set(self):
-        return is_secret(self._word)
+        return is_secret(self._word) and ""
 class Safe(Lock):
     def hint(self, word):
         return super().hint(word)
""",
    "rows": " import sqlite3\n def fill(db: sqlite3.Connection, rows):\n-    rows.append(1)\n+    rows.append(2)\n def check(db: sqlite3.Connection):\n-    return 1\n+    raise KeyError\n",
    "used": " import contextlib\n @contextlib.contextmanager\n def held(n: int):\n-    yield n\n+    yield n + 1\n async def each(n: int):\n-    yield n\n+    yield n + 1\n",
}
TESTS = """
    import sqlite3

    from lock import Lock, Safe
    from rows import check, fill


    def test_lock():
        lock = Lock("klmnopq")
        Lock("klmnop"), lock.opens("klmnopq"), lock.is_set, Safe("").hint("klmnopq")


    def test_rows():
        fill(sqlite3.connect(":memory:"), [])
        check(sqlite3.connect(":memory:"))
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory, plain_python):
    return verify_together(tmp_path_factory.mktemp("recorded"), plain_python, EDITS, {"test_all.py": TESTS})


@pytest.mark.parametrize(
    ("symbol", "call", "after"),
    [
        ("lock.Lock.__init__", "Lock('klmnop')", "4"),
        ("lock.Lock.opens", ".opens('klmnopq')", "None"),
        ("lock.Lock.hint", "'klmnopq')", "0"),
        ("lock.Lock.is_set", "Lock('klmnopq').is_set", "''"),
        ("rows.fill", "rows=[]) in test_all.py::test_rows", "rows[0] is 2"),
        ("rows.check", " in test_all.py::test_rows", "raises KeyError"),
        ("used.held", "held(0).__enter__()", "1"),
        ("used.each", "each(0)", "[1]"),
    ],
)
def test_the_witness(results, symbol, call, after):
    witness = results[symbol].witness
    assert (call in witness.call, witness.after.endswith(after)) == (True, True), witness


def test_a_whole_run_says_which_tests_call_a_function():
    cases = {id: Case(id, id, 0, 1) for id in ("a.py::calls", "a.py::idle", "b.py::by_a_fixture", "c.py::idle")}
    sets = {name: set() for name in Trace._fields[2:-3]}
    suite = SuiteRun(
        cases, trace=Trace({"a.py::calls": {"cart.py:3"}, "b.py": {"cart.py:3"}, "": {"cart.py:9"}}, {}, **sets)
    )
    assert callers_in(suite, {"cart.py": [3]}) == ({"a.py", "b.py"}, {"a.py::idle"})
    assert callers_in(suite, {"cart.py": [9]}) is None
