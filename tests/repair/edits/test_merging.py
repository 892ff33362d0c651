"""What a code block makes of a module."""

import pytest

from rlm_cli.repair.edits.code import ParsedBlock
from rlm_cli.repair.edits.merging import Merger
from rlm_cli.repair.edits.reply import EditError


def merged(source, code, path="m.py"):
    block = ParsedBlock(code.split("\n"), None)
    block.drop_examples()
    return "\n".join(Merger(path, source.split("\n"), block, None).merged(lambda top: top == "shop", ()))


@pytest.mark.parametrize(
    ("source", "code", "result"),
    [
        (
            "rate = 5\ndef f():\n    return 1",
            "def f():\n    return 2\nrate = 9\nprint(f())",
            "rate = 5\ndef f():\n    return 2",
        ),
        (
            "import a  # noqa\ndef f():\n    return a",
            "def f():\n    return 2",
            "import a  # noqa\ndef f():\n    return 2",
        ),
        (
            "@f.register(int)\ndef _(x): pass",
            "@f.register(str)\ndef _(x): pass",
            "@f.register(int)\ndef _(x): pass\n\n\n@f.register(str)\ndef _(x): pass",
        ),
        ("class A:\n    @staticmethod\n    def f(): pass", "def f(self): pass", "class A:\n    def f(self): pass"),
        ("def f(:\n    pass", "import re\ndef f():\n    return re", "import re\n\n\ndef f():\n    return re"),
        ("from a import b, c\nX = b, c", "from a import d\nX = b, d", "from a import b, d\nX = b, d"),
        ("from a import (\n    b,\n    c,\n)\nX = b, c", "X = b", "from a import (\n    b,\n)\nX = b"),
        ("from a import b\nX = b", "from c import b\nX = b + 1", "from c import b\n\n\nX = b + 1"),
        ("import os\nX = os", "import shop\nimport re\nX = os, shop", "import os\n\nimport shop\nX = os, shop"),
        (
            "import os\nX = os",
            "from __future__ import annotations",
            "from __future__ import annotations\n\nimport os\nX = os",
        ),
        ("# coding: latin-1\ndef café(): return 1", "def café(): return 2", "# coding: latin-1\ndef café(): return 2"),
        ('"""Old."""\nX = 1', '"""New."""', '"""New."""\nX = 1'),
    ],
)
def test_a_code_block_changes_no_more_and_no_less_than_it_means(source, code, result):
    assert merged(source, code) == result


def test_a_package_keeps_its_star_imports_when_it_gets_another():
    assert merged("from .a import *", "from .b import *", "__init__.py") == "from .a import *\nfrom .b import *"


TWO_CLASSES = "class A:\n    def f(self): pass\nclass B:\n    def f(self): pass"


@pytest.mark.parametrize(
    ("source", "code", "message"),
    [
        ("X = 1; Y = 2", "X = 3", "shares its line"),
        (TWO_CLASSES, "def f(self): return 1", "A and B have one"),
        (TWO_CLASSES, "def g(self): pass", "which class g belongs to"),
        ("if a:\n    X = 1\nelse:\n    X = 2", "X = 3", "more than once"),
        ("def f(:", "def g(): pass", "does not parse"),
    ],
)
def test_a_block_with_no_one_place_is_sent_back(source, code, message):
    with pytest.raises(EditError, match=message):
        merged(source, code)
