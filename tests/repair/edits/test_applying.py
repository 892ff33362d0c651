"""Replies as models really write them, and what they make of a file."""

import os
import random
import stat
from textwrap import dedent

import pytest
from support.scripted import block, swap

from rlm_cli.errors import RlmError
from rlm_cli.git.patch import patch_as_text
from rlm_cli.git.repository import Repository
from rlm_cli.repair import apply
from rlm_cli.repair.edits.applying import apply_edits
from rlm_cli.repair.edits.reply import EditError, read_reply
from rlm_cli.repair.excerpts import VisibleCode
from rlm_cli.repair.prompting.prompts import AUTHOR
from rlm_cli.repair.task import Task

M = "pkg/m.py"
SOURCE = '''\
"""Doc."""

import os


def one(a):
    if a:
        return os.sep
    return 1


class Box:
    size = 1

    @property
    def area(self):
        return 1

    def grow(self):
        self.size += 1
'''
GROW = "def grow(self):\n    self.size += 2"
TWO = ("+= 1", "+= 2")
FORMS = {
    "the common form": (swap(M, "        self.size += 1", "        self.size += 2"), TWO),
    "a fence around it": (
        f"Here:\n```python\n{swap(M, '        self.size += 1', '        self.size += 2')}```\nDone.",
        TWO,
    ),
    "a fence after the path": (f"### **{M}**\n```\n{swap('', 'self.size += 1', 'self.size += 2')}```", TWO),
    "fences inside it": (
        swap(M, "```python\n        self.size += 1\n```", "```python\n        self.size += 2\n```"),
        TWO,
    ),
    "CRLF and no path": (swap("", "self.size += 1", "self.size += 2").replace("\n", "\r\n"), TWO),
    "a short path": (swap("File: `m.py`", "size += 1", "size += 2"), TWO),
    "no indentation": (swap(M, "def grow(self):\n    self.size += 1", GROW), TWO),
    "two spaces": (
        swap(M, "def grow(self):\n  self.size += 1", "def grow(self):\n  if self:\n    self.size += 2"),
        ("self.size += 1", "if self:\n            self.size += 2"),
    ),
    "a method alone": (block(M, GROW), TWO),
    "an indented method": (block("", "    def grow(self):\n        self.size += 2"), TWO),
    "part of a class": (
        block(M, "class Box:\n    # ... existing code ...\n    def grow(self):\n        self.size += 2"),
        TWO,
    ),
    "the whole file": (f"```python\n# {M}\n{SOURCE.replace(*TWO)}```", TWO),
    "no fence": (f"{M}\n{GROW}", TWO),
    "an example of use": (
        block("path/to/file.py", GROW) + block("", "from pkg.m import Box\nbox = Box()\nprint(box)"),
        TWO,
    ),
    "thinking first": (f"<think>\n{swap(M, 'size = 1', 'size = 9')}</think>\n{block(M, GROW)}", TWO),
    "a diff": (
        f"```diff\n--- a/{M}\n+++ b/{M}\n@@ -1 +1 @@\n     def grow(self):\n-        self.size += 1\n+        self.size += 2\n```",
        TWO,
    ),
    "the instructions again": (block(M, GROW) + AUTHOR.partition("To see more")[0], TWO),
    "a fence opened twice": (f"```python\n{block(M, GROW)}", TWO),
    "a dotted heading": (f"### pkg.m.Box.grow\n{block('', GROW)}", TWO),
    "a file in the prose": (f"The failure in .gitignore comes from grow.\n{block('', GROW)}", TWO),
    "output after it": (
        block(M, GROW) + "```\npytest -q tests\n```\n```text\n1 passed\n```\nDELETE requests are fine.",
        TWO,
    ),
    "a diff with no header": (f"{M}\n```diff\n-        self.size += 1\n+        self.size += 2\n```", TWO),
    "thinking with no start": (f"{swap(M, 'size = 1', 'size = 9')}</think>\n{block(M, GROW)}", TWO),
    "a comment alone": (
        block(M, "def grow(self):\n    self.size += 1  # The rest of it is free."),
        ("+= 1", "+= 1  # The rest of it is free."),
    ),
    "a function named as a method": (
        block(M, "def grow(n):\n    return n"),
        ("+= 1\n", "+= 1\n\n\ndef grow(n):\n    return n\n"),
    ),
    "a field in order": (
        block(M, 'class Box:\n    """A box."""\n    name = ""\n    size = 1'),
        ("    size = 1", '    """A box."""\n\n    name = ""\n    size = 1'),
    ),
    "a guarded import": (
        block(M, "try:\n    import re\nexcept ImportError:\n    re = None"),
        ("os\n", "os\n\ntry:\n    import re\nexcept ImportError:\n    re = None\n"),
    ),
    "no decorator": (block(M, "def area(self):\n    return 4"), ("        return 1", "        return 4")),
    "a string in a method": (
        block(M, 'def grow(self):\n    return """a\nb"""'),
        ("self.size += 1", 'return """a\nb"""'),
    ),
    "a new base": (block(M, "class Box(dict):\n    size = 1"), ("class Box:", "class Box(dict):")),
    "a new method": (
        block(M, "def shrink(self):\n    self.size = 0"),
        ("+= 1\n", "+= 1\n\n    def shrink(self):\n        self.size = 0\n"),
    ),
    "a helper, a constant and an import": (
        block(
            M,
            "from math import pi\n\nHALF = 2\n\ndef _half():\n    return pi / HALF\n\ndef one(a):\n    return _half()",
        ),
        (
            SOURCE[SOURCE.index("import") : SOURCE.index("\n\n\nclass")],
            "from math import pi\n\nHALF = 2\n\n\ndef _half():\n    return pi / HALF\n\n\ndef one(a):\n    return _half()",
        ),
    ),
}
REFUSED = {
    "ambiguous": (swap(M, "return 1", "return 2"), "matches 2 places"),
    "absent": (swap(M, "self.size += 7", "pass"), "nearest lines are:\n.*self.size"),
    "one of two absent": (swap(M, *TWO) + swap(M, "nothing like it", ""), "not in"),
    "cut in a block": (swap(M, *TWO) + f"{M}\n<<<<<<< SEARCH\nimport os\n=======\n", "cut off"),
    "cut in a fence": (block(M, GROW)[:-5], "cut off"),
    "a placeholder": (block(M, "def one(a):\n    # ... rest of the code\n    return 1"), "placeholder"),
    "a trailing ellipsis": (block(M, "def one(a):\n    # existing validation ...\n    return 1"), "placeholder"),
    "a loose statement": (block(M, "os.environ['A'] = 'b'"), "not clear where"),
    "a hunk with no place": (f"--- a/{M}\n+++ b/{M}\n@@ -0,0 +1 @@\n+import re", "no context"),
    "an ellipsis": (block(M, "def one(a):\n    ..."), "placeholder"),
    "not Python": (block(M, "def one(a:"), "not valid Python"),
    "above": (swap("../x.py", "", "x = 1"), "outside"),
    "above, in steps": (block("pkg/../../x.py", "x = 1"), "outside"),
    "absolute": (swap("/tmp/x.py", "", "x = 1"), "outside"),
    "in .git": (swap(".git/hooks/pre-commit", "", "x"), r"under \.git"),
    "in .GIT": (swap("pkg/.GIT/config", "", "x"), r"under \.git"),
    "through a link": (swap("link/x.py", "", "x = 1"), "ordinary file"),
    "ignored": (swap("local.cfg", "", "x"), "ignored"),
    "a block for a file that is not Python": (block(".gitignore", "x"), "not Python"),
    "under a new file": (swap("pkg/a", "", "x") + swap("pkg/a/b.py", "", "x"), "also made a file"),
    "too long a name": (swap(f"pkg/{'x' * 256}.py", "", "x"), "cannot be the name"),
    "missing": (swap("pkg/other.py", "a", "b"), "no file"),
}


def edited(repo, reply, shown=(M,)):
    task = Task.refactor("edit", Repository.find(repo.path, os.environ), {})
    return task, applied(task, reply, shown)


def applied(task, reply, shown=(M,)):
    return apply_edits(task.start, read_reply(reply, task.start.entries).edits, VisibleCode(task.change), shown)


@pytest.fixture
def project(repo):
    (repo.path / "link").symlink_to("pkg")
    return repo.write({M: SOURCE, ".gitignore": "*.cfg\n"})


@pytest.fixture(scope="module")
def tasks():
    return []


@pytest.fixture
def task(tasks, request):
    """One task on the untouched project, for all the tests that only read it."""
    if not tasks:
        tasks.append(Task.refactor("edit", Repository.find(request.getfixturevalue("project").path, os.environ), {}))
    return tasks[0]


@pytest.mark.parametrize("form", FORMS)
def test_understood(task, form):
    reply, (old, new) = FORMS[form]
    files = applied(task, reply)
    assert {path for path, _ in files.entries.items() ^ task.start.entries.items()} == {M}
    assert files.read(M).decode() == SOURCE.replace(old, new)


@pytest.mark.parametrize("fault", REFUSED)
def test_sent_back(task, fault):
    with pytest.raises(EditError, match=REFUSED[fault][1]):
        applied(task, REFUSED[fault][0])


def test_any_jumble_of_a_reply_is_applied_or_sent_back(task):
    lines, chance = (
        [line for reply, _ in (*FORMS.values(), *REFUSED.values()) for line in reply.split("\n")],
        random.Random(5),
    )
    outcomes = set()
    shelf = VisibleCode(task.change)
    for _ in range(400):
        start = chance.randrange(len(lines))
        reply = "\n".join(
            chance.choice(lines) if chance.random() < 0.15 else line for line in lines[start : start + 14]
        )
        try:
            files = apply_edits(task.start, read_reply(reply, task.start.entries).edits, shelf, [M])
        except EditError:
            files = None
        outcomes.add(files and files == task.start)
    assert outcomes == {None, True, False}


def test_one_block_may_hold_the_functions_of_two_files(project):
    project.write({"pkg/n.py": "def two():\n    return 1\n"})
    files = edited(project, block("", f"import re\n{GROW}\ndef two():\n    return re"), [M, "pkg/n.py"])[1]
    assert files.read(M).decode() == SOURCE.replace(*TWO)
    assert files.read("pkg/n.py") == b"import re\n\n\ndef two():\n    return re\n"


def test_a_divider_in_the_text_a_new_file_and_a_deletion(project):
    project.write({"a.rst": "Title\n=======\nold\n", "b.txt": "b\n"})
    reply = swap("a.rst", "Title\n=======\nold", "Title\n=======\nnew") + block("pkg/n.py", "x = 1") + "DELETE b.txt"
    files = edited(project, reply)[1]
    assert [files.read(path) for path in ("a.rst", "pkg/n.py", "b.txt")] == [b"Title\n=======\nnew\n", b"x = 1\n", None]


def test_a_file_that_does_not_parse_takes_a_whole_function(project):
    project.edit(M, "def one(a):", "def one(a)")
    assert (
        edited(project, block(M, dedent("def one(a):\n    if a:\n        return os.sep\n    return 1")))[1]
        .read(M)
        .decode()
        == SOURCE
    )


SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "mixed endings": lambda text: text.replace("\n", "\r\n", 3).encode(),
    "a BOM": lambda text: text.encode("utf-8-sig"),
    "Latin-1": lambda text: f"# coding: latin-1\n# café\n{text}# é\n".encode("latin-1"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("form", ["no indentation", "a method alone"])
def test_encodings_line_endings_and_modes_survive(project, saved, form):
    project.write({M: SAVED[saved](SOURCE)})
    (project.path / M).chmod(0o750)
    task, files = edited(project.commit(), FORMS[form][0])
    apply.apply_patch(task, files)
    assert (project.path / M).read_bytes() == SAVED[saved](SOURCE.replace(*TWO))
    assert stat.S_IMODE((project.path / M).stat().st_mode) == 0o750
    (project.path / "../p").write_text(patch_as_text(task.start, files))
    project.git("apply", "--reverse", "../p")
    assert project.git("status", "--short") == ""


def test_a_checkout_that_git_converts_keeps_its_line_endings(project):
    project.commit({".gitattributes": "* text=auto\n", M: SAVED["CRLF"](SOURCE)})
    apply.apply_patch(*edited(project, block(M, GROW)))
    assert (project.path / M).read_bytes() == SAVED["CRLF"](SOURCE.replace(*TWO))


def test_a_binary_file_and_a_letter_that_the_encoding_lacks_are_sent_back(project):
    task, _ = edited(project.write({M: SAVED["Latin-1"](SOURCE), "a.txt": b"\0 a"}), "")
    with pytest.raises(EditError, match="not a text file"):
        applied(task, swap("a.txt", "a", "b"))
    with pytest.raises(EditError, match=r"iso-8859-1, which lacks '\\u20ac'"):
        applied(task, swap(M, "size = 1", "size = '€'"))


BOTH = block("a/new.py", "x = 1") + block(M, GROW)


@pytest.mark.parametrize("meanwhile", [{M: SOURCE + "# mine\n"}, {"a/new.py": "mine"}])
def test_apply_refuses_files_that_changed_meanwhile(project, meanwhile):
    task, files = edited(project, BOTH)
    before = project.write(meanwhile).everything()
    with pytest.raises(RlmError, match="changed while rlm was working"):
        apply.apply_patch(task, files)
    assert project.everything() == before


def test_apply_writes_all_or_none(project):
    task, files = edited(project, BOTH)
    (project.path / "pkg/.rlm-apply.tmp").mkdir()
    before = project.everything()
    with pytest.raises(RlmError, match="No file was changed"):
        apply.apply_patch(task, files)
    assert project.everything() == before and not (project.path / "a").exists()


def test_the_next_run_undoes_an_apply_that_was_killed(project, monkeypatch):
    task, files = edited(project.commit(), BOTH)
    before, write = project.everything(), apply._write
    if not (child := os.fork()):
        monkeypatch.setattr(apply, "_write", lambda *args: os._exit(9) if args[1] == M else write(*args))
        apply.apply_patch(task, files)
    assert os.waitpid(child, 0)[1] and (project.path / "a/new.py").exists()
    assert "was undone in a/new.py" in project.run("verify").stderr
    assert project.everything() == before


@pytest.mark.parametrize(
    ("body", "imported"),
    [
        ("timedelta(a)", ["from datetime import timedelta"]),
        ("math.ceil(a)", ["import math"]),
        ("token", []),
        ("Path(a)", []),
        ("Mock(a)", []),
        ("sibling(a)", []),
        ("[timedelta for timedelta in a]", []),
    ],
)
def test_a_forgotten_import_is_added_if_only_one_is_likely(repo, body, imported):
    others = {
        "pkg/a.py": "from datetime import timedelta\nfrom pathlib import Path\nfrom . import sibling\n",
        "pkg/b.py": "from zipfile import Path\n",
        "tests/test_a.py": "from unittest.mock import Mock\n",
    }
    repo.write({M: "def one(a):\n    return a\n", **others})
    _, files = edited(repo, block(M, f"def one(a):\n    return {body}"), (M, *others))
    assert [line for line in files.read(M).decode().splitlines() if "import" in line] == imported
