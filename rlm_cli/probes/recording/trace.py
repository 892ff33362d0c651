"""Defines the message in which a recorded run tells rlm what its tests depended on.

Each fact about a test is a key. `shop/cart.py:12` says that it called the function on that line, `>SEEN` that it
changed a variable of that name, and `!` that it did something which cannot be observed.
"""

from __future__ import annotations

from typing import NamedTuple

# A test may depend on something that nothing observed, on the whole environment, and on line numbers.
# Before the name of a variable that describes the terminal, the second says that the test read that one.
UNSEEN, ALL_VARIABLES, LINES = "!", "$", "#"
# The test reads Python source as text. Before a path, it says which.
TEXT = "="
# Before the name of a function or class, this says that a library read its signature, docstring or members.
INSPECTS = "?"
# These go before the name of a variable: the test changes it, importing the test's file does, or the test may read it.
WRITES, WRITES_AT_IMPORT, READS = ">", "^", "<"
# Keys belong to a test, to all the tests of a file, or to this.
EVERY_TEST = ""


def key_of(path: str, line: int) -> str:
    return f"{path}:{line}"


class Trace(NamedTuple):
    keys: dict[str, set[str]]
    # For the end of some tests and of each file, a digest of every value that had changed. Only in a compared run.
    left: dict[str, dict[str, str]]
    # Paths in the repository: modules whose calls were counted, other code that ran, what was read or listed, and
    # what the tests only asked about, such as whether it exists.
    counted: set[str]
    run: set[str]
    read: set[str]
    listed: set[str]
    sought: set[str]
    # Absolute paths outside the repository that were used, or only asked about.
    outside: set[str]
    sought_outside: set[str]
    # The last part of the name of each module that was loaded or looked for.
    module_names: set[str]
    # The environment variables that were read.
    variables: set[str]
    # The names in the code that ran. Only in a compared run.
    named: set[str]
    # The names of the project's classes, and of those that a library, a metaclass or a hook has a hand in.
    classes: set[str]
    open_classes: set[str]
    # The counted modules that were imported before the first test, in the order in which they finished.
    imports: tuple[str, ...] = ()
    processes: int = 1
    is_hasty: bool = False
