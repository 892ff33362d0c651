"""Code that runs inside the project's interpreter, and so uses only the standard library of Python 3.9.

An overlay environment has this package as `_rlm`, so its modules import one another by relative names. It loads in
every Python that the tests start, so this file imports nothing that costs time.
"""

import os


def path(name: str) -> str:
    """The file of a probe that imports no other, and so can be run as a script without an overlay."""
    return os.path.join(os.path.dirname(__file__), f"{name}.py")
