"""Codemods on projects that are written as one text, with both versions in it."""

import contextlib
import difflib
import re
from textwrap import dedent

from rlm_cli.codemods import finish_renames, parse_request, rewrite
from rlm_cli.config.settings import Settings
from rlm_cli.session.run import Run


def project(text):
    """The files before and after. `== path` or `== old -> new` opens one, and `-` and `+` mark lines as in a diff."""
    before, after = {"shop/__init__.py": b""}, {"shop/__init__.py": b""}
    for header, body in re.findall(r"^== (.*)\n((?:(?!== ).*\n)*)", dedent(text).rstrip(" "), re.MULTILINE):
        old, arrow, new = (part.strip() for part in header.partition("->"))
        for files, path, other in ((before, old, "+"), (after, new if arrow else old, "-")):
            lines = (line[1:] + "\n" for line in body.splitlines() if not line.startswith(other))
            files |= {path: "".join(lines).encode()} if path else {}
    return before, after


def rewritten(repo, request=None):
    """Without a request, what the working tree began is finished."""
    change = repo.change()
    with contextlib.closing(Run(change, Settings())) as run:
        return rewrite(parse_request(request), change, run) if request else finish_renames(change, run)


def contents(side):
    return {path: side.read(path) for path in side.entries}


def assert_becomes(done, after):
    """A line that ends in `# ?` is to be listed as undecided, and no other."""
    shown = [{path: text.decode() for path, text in files.items()} for files in (contents(done.result), after)]
    assert sorted(shown[0]) == sorted(shown[1])
    for path, text in shown[1].items():
        assert shown[0][path] == text, "\n".join([path, *difflib.ndiff(text.split("\n"), shown[0][path].split("\n"))])
    lines = ((path, n, line) for path, text in shown[1].items() for n, line in enumerate(text.splitlines(), 1))
    marked = {(path, number) for path, number, line in lines if line.endswith("# ?")}
    assert {(item.place.path, item.place.line) for item in done.undecided} == marked, done.undecided
