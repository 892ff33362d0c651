"""Adding, dropping and respelling imports."""

import ast

import pytest

from rlm_cli.editing.concrete_syntax import without_text
from rlm_cli.editing.imports import ImportEdits, ImportedName, ImportStatement, relative_name
from rlm_cli.editing.source import Lines
from rlm_cli.editing.splices import Splices


def names(code):
    return ImportedName.all_in(ast.parse(code).body)


def edited(text, edit):
    source, tree = Lines(text), ast.parse(text)
    edits = ImportEdits(splices := Splices(source, "a.py"), tree, is_own=lambda top: top == "shop")
    edit(edits, source, tree)
    assert edits.write() == []
    return splices.result()


ADDED = {
    "to an empty file": ("", "import shop, os", "import os\n\nimport shop\n"),
    "below a shebang": ("#!/bin/python\n# On x.\nx\n", "import os", "#!/bin/python\nimport os\n\n\n# On x.\nx\n"),
    "below a docstring": ('"""Doc."""', "import os", '"""Doc."""\n\nimport os\n'),
    "in its group": ("import os\n\nimport shop\n", "import yaml", "import os\n\nimport yaml\n\nimport shop\n"),
    "before the other groups": ("import shop\r\n", "import os", "import os\r\n\r\nimport shop\r\n"),
    "in order": ("from a import x\nfrom c import x\n", "from b import y", "from a import x\nfrom b import y\nfrom c import x\n"),
    "relative ones last": ("from shop import x\n", "from .a import y", "from shop import x\nfrom .a import y\n"),
    "to its module's statement": ("from a import (x)\n", "from a import y as z", "from a import (x, y as z)\n"),
    "not under a comment": ("from a import x  # noqa\n", "from a import y", "from a import x  # noqa\nfrom a import y\n"),
    "not to a star": ("from a import *\n", "from a import y", "from a import *\nfrom a import y\n"),
    "wrapped": ("", f"from a import {'x' * 50}, {'y' * 50}", f"from a import (\n    {'x' * 50},\n    {'y' * 50},\n)\n"),
}  # fmt: skip


@pytest.mark.parametrize("case", ADDED)
def test_an_import_is_added_in_the_files_own_style(case):
    text, code, result = ADDED[case]
    assert edited(text, lambda edits, *_: [edits.add(name) for name in names(code)]) == result


REPLACED = {
    "one of several": ("from a import old, x\n", "", "from a import x\n"),
    "comments stay": ("from a import (\n    x,  # Why.\n    old,\n)\n", "", "from a import (\n    x,  # Why.\n)\n"),
    "the first group and its gap": ("from a import (\n    old,\n)\nimport old\n\n\nx\n", "", "x\n"),
    "a later group": ("import x\n\nimport old\n\n\ny\n", "", "import x\n\n\ny\n"),
    "all of a block": ("if x:\n    import old\n    from a import old\n", "", "if x:\n    pass\n"),
    "on a shared line": ("import old; x\n", "", "pass; x\n"),
    "by another": ("if x:\r\n\timport x, old\r\n", "from b import y", "if x:\r\n\timport x\r\n\tfrom b import y\r\n"),
    "by two on a shared line": ("if x: import old\n", "import a, b", "if x: import a; import b\n"),
}


@pytest.mark.parametrize("case", REPLACED)
def test_a_name_is_dropped_or_replaced_and_the_rest_stays(case):
    text, code, result = REPLACED[case]

    def replace(edits, source, tree):
        for parent, node in ((outer, inner) for outer in ast.walk(tree) for inner in ast.iter_child_nodes(outer)):
            for alias in (alias for alias in getattr(node, "names", []) if alias.name == "old"):
                edits.replace(ImportStatement(node, source.span_of(node), parent), alias, *names(code))

    assert edited(text, replace) == result


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ('def f():\n\t"""Doc."""\n\t# Why.\n\tx\n', 'def f():\n\t"""Doc."""\n\timport os\n\n\t# Why.\n\tx\n'),
        ("def f(): x\n", "def f(): import os; x\n"),
    ],
)
def test_an_import_is_added_to_a_function(text, result):
    assert edited(text, lambda edits, _, tree: edits.add_to_function(tree.body[0], ImportedName("os"))) == result


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("if TYPE_CHECKING:\n  import a\n", "if TYPE_CHECKING:\n  import a\n  import os\n"),
        ("import a\n", "import a\n\nif TYPE_CHECKING:\n    import os\n"),
    ],
)
def test_an_import_is_added_for_type_checkers(text, result):
    assert edited(text, lambda edits, *_: edits.add_for_type_checkers(ImportedName("os"))) == result


@pytest.mark.parametrize(
    ("package", "module", "written"),
    [("a.b", "a.b.c", ".c"), ("a.b", "a.b", "."), ("a.b", "a.d.e", "..d.e"), ("a.b", "x.y", "x.y"), ("", "a", "a")],
)
def test_a_relative_name(package, module, written):
    assert relative_name(package, module) == written


@pytest.mark.parametrize(
    ("text", "result"), [('["a", "b"]', '["a"]'), ('("a", "b")', '("a",)'), ('"b", "a"', '("a",)')]
)
def test_a_string_is_dropped_from_a_list_of_exports(text, result):
    assert without_text(text, "b") == result
