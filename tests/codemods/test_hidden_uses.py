"""A rename or move edits, lists or refuses every use of its target, however well that use is hidden."""

import pytest
from support.environments import make_environment
from support.rewriting import assert_becomes, project, rewritten
from support.sample import Repo, write_files

from rlm_cli.errors import RlmError

# A line that ends in `# ?` must be listed, and no other.
LISTED = {}
LISTED["rename shop.cart.fee to cost"] = """
    == shop/cart.py
    -def fee(n): ...
    -HANDLERS = fee, globals()  # ?
    +def cost(n): ...
    +HANDLERS = cost, globals()  # ?
    == bin/report
     #!/usr/bin/env -S python3 -u
    -from shop.cart import fee
    -print(fee(1))
    +from shop.cart import cost
    +print(cost(1))
    == bin/report.sh
     #!/bin/sh
     python -c "from shop.cart import fee"  # ?
     echo coffee fees
    == jobs.json
     {"run": "shop.cart.fee"}  # ?
    == news/mail.txt
     You owe {{ fee }} today  # ?
    == mail.md
     You owe {{ 1 +
       fee * 2 }} by now  # ?
    == CHANGELOG.md
     Added `fee`.
    == README.md
     There is a fee for this, as the README says.
     Call `fee` for it.  # ?
    == shop/lazy.py
     def __getattr__(name): ...
    == shop/users.py
     from shop.lazy import fee as lazy_fee  # ?
     import shop.cart as basket
     from cart import fee  # ?
     # The fee is due.
     SENT = b"shop.cart.fee"  # ?
     exec("from shop.cart import fee")  # ?
     exec(f"from shop.cart import fee; n={basket.N}")  # ?
     def run(name, plugin):
         getattr(basket, name)  # ?
         getattr(basket, "other")
         return plugin.fee  # ?
     class Bill:
         def fee(self):
             return self.fee
"""
LISTED["rename Order.amount_due to balance"] = """
    == shop/orders.py
     class Order:
    -    def amount_due(self): ...  # ?
    +    def balance(self): ...  # ?
    == shop/templates/bill.html
     <p>{{ order.amount_due() }}</p>  # ?
    == shop/columns.py
     ORDERING = "-amount_due"  # ?
     def column(order, kind):
         getattr(order, "amount_" + kind)  # ?
         getattr(order, f"{kind}_due")  # ?
         return "amou" + kind, f"total_{kind}"
"""
LISTED["rename parameter rate of price to percent"] = """
    == shop/cart.py
    -def price(rate): ...
    +def price(percent): ...
     ROUTE = "/price/<rate>", price  # ?
     OTHER = "rate"
    == shop/bill.j2
     {{ price(rate=2) }}  # ?
    == shop/other.j2
     {{ rate }}
"""
LISTED["rename Row to Line"] = """
    == shop/rows.py
    -class Row:
    +class Line:
         def __init__(self):
             self.__cells = []
    -Row()._Row__cells
    -getattr(Row(), "_Row__cells")  # ?
    +Line()._Line__cells
    +getattr(Line(), "_Row__cells")  # ?
"""
LISTED["rename Row.__width to _width"] = """
    == shop/rows.py
     class Row:
    -    def __width(self): return self.__width
    -Row()._Row__width
    +    def _width(self): return self._width
    +Row()._width
     class Other:
         def __width(self): return self.__width
"""
LISTED["rename Color.RED to CRIMSON"] = """
    == shop/colors.py
     import enum
     class Color(enum.Enum):
    -    RED = 1  # ?
    +    CRIMSON = 1  # ?
"""
LISTED["rename _repr_html_ to as_html"] = """
    == shop/pages.py
     class Page:
    -    def _repr_html_(self): ...  # ?
    +    def as_html(self): ...  # ?
"""
LISTED["rename cart.tax to duty"] = """
    == shop/cart.py
    -def tax(): ...
    -tax()
    +def duty(): ...
    +duty()
    == shop/users.py
     import sys
     class Bill:
         tax = 1
     sys.modules["shop.cart"].tax()  # ?
"""
LISTED["rename shop.rates to tariffs"] = """
    == shop/rates.py -> shop/tariffs.py
     import importlib.resources, logging
     LOG = logging.getLogger(__name__)  # ?
     HOME = __spec__.origin  # ?
     DATA = importlib.resources.files()  # ?
     SAME = importlib.resources.files(__package__)
     if __name__ == "__main__": ...
    == shop/users.py
    -from shop import rates
    -rates.__file__  # ?
    +from shop import tariffs
    +tariffs.__file__  # ?
     open("shop/rates.py")  # ?
    == Makefile
     run: ; python -m shop.rates  # ?
"""
LISTED["move shop.cart.compute to shop.sums"] = """
    == shop/cart.py
     RATE = 1
    -def compute(text):  # ?
    -    return eval(text)  # ?
    == -> shop/sums.py
    +def compute(text):  # ?
    +    return eval(text)  # ?
    == run.ipynb
     "from shop.cart import compute"  # ?
    == page.html
     {{ compute() }}
"""


@pytest.mark.parametrize("request_text", LISTED)
def test_what_is_not_edited_is_listed(repo, request_text):
    before, after = project(LISTED[request_text])
    assert_becomes(rewritten(repo.commit(before), request_text), after)


GUARDED = {
    ".gitignore": "lib/\n*_local.py\n",
    "shop/__init__.py": "",
    "shop/sub/__init__.py": "",
    "shop/data/rates.json": "1",
    "shop/rates.py": "import os\nPATH = os.path.join(os.path.dirname(__file__), 'data')\ndef home(): return __spec__\n",
    "shop/__main__.py": "",
    "shop/rows.py": """
        def _show(x): ...
        def _Row__peek(): ...
        class Row:
            def draw(self, pad): return _show(self), __peek()
            def size(self): return getattr(self, "size")
            def width(self): ...
            def __depth(self): ...
        class Wide(Row):
            def width(self): ...
            def __depth(self):
                from .servers import Shell
        Row().draw(pad=1)
    """,
    "shop/servers.py": """
        import ast, cmd, http.server
        class Finder(ast.NodeVisitor):
            def visit_Lambda2(self, node): ...
        class Shell(cmd.Cmd):
            def do_order(self, line): ...
            def checkout(self): ...
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_PATCH(self): ...
    """,
    "shop/lib/__init__.py": "",
    "shop/linked.py": "def one(): ...\n",
    "tests/conftest.py": "def pytest_configure(): ...\n",
    "tests/test_rows.py": "def setup_module(): ...\nclass TestRow:\n    def test_draw(self): ...\n",
}
REFUSED = {
    "rename _show to __show": "mangle __show differently here than where it is defined (shop/rows.py:4)",
    "rename _Row__peek to peek": "mangles __peek to _Row__peek",
    "rename size to __size": "mangle __size",
    "rename Row.width to __width": "mangle __width",
    "rename Row.__depth to depth": "mangle __depth",
    "rename parameter pad of draw to __pad": "mangle __pad",
    "rename Wide to _Row": "mangles __depth by the name of the class",
    "rename visit_Lambda2 to on_lambda": "ast.NodeVisitor finds visit_Lambda2 by its name",
    "rename do_order to order": "cmd.Cmd finds do_order",
    "rename checkout to do_checkout": "cmd.Cmd finds do_checkout",
    "rename do_PATCH to patch": "BaseHTTPRequestHandler finds do_PATCH",
    "rename test_draw to check_draw": "pytest finds test_draw",
    "rename TestRow to RowChecks": "pytest finds TestRow",
    "rename setup_module to prepare": "pytest finds setup_module",
    "rename pytest_configure to configure": "pytest finds pytest_configure",
    "rename tests/conftest.py to fixtures": "finds tests/conftest.py",
    "rename tests/test_rows.py to rows_checks": "finds tests/test_rows.py",
    "rename shop.__main__ to main": "finds shop/__main__.py",
    "move shop.rates to shop.sub": "uses __file__ and names shop/data, which would stay behind",
    "move home to shop.rows": "uses __spec__",
    "move one to shop.lib.ones": "git ignores shop/lib/__init__.py",
    "rename shop.rows to lib": "ignored file shop/lib/__init__.py would hide the new module",
    "rename shop.servers to __servers": "mangle __servers",
    "rename shop.rows to rows_local": "git ignores shop/rows_local.py",
    "rename shop.linked to chained": "link shop/alias.py would no longer lead to shop/linked.py",
    "move shop.sub to shop.deep.sub": "link shop/sub/rates.json would no longer lead to shop/data/rates.json",
    "move _show to shop.alias": "shop/alias.py is a symbolic link",
}


@pytest.mark.parametrize("request_text", REFUSED)
def test_what_cannot_be_done_safely_is_refused(refusal, request_text):
    links = {"shop/alias.py": "linked.py", "shop/sub/rates.json": "../data/rates.json"}
    assert REFUSED[request_text] in refusal(GUARDED, request_text, links)


def listed(done):
    return {(item.place.path, item.place.line): item.reason for item in done.undecided}


def test_a_package_takes_its_inner_links_along_and_lists_the_ignored_files_that_stay(repo):
    repo.write({".gitignore": "*.ini\n", "shop/__init__.py": "", "shop/a.py": "", "use.py": "import shop\n"})
    (repo.path / "shop/b.py").symlink_to("a.py")
    done = rewritten(repo.commit({"shop/secret.ini": "key = 1\n"}), "rename shop to store")
    assert "store/b.py" in done.result.entries
    assert list(listed(done)) == [("shop/secret.ini", 1)]


def test_an_import_through_a_link_is_listed(repo):
    repo.write({"shop/__init__.py": "", "shop/cart.py": "def fee(): ...\n", "use.py": "from store.cart import fee\n"})
    (repo.path / "store").symlink_to("shop")
    assert "through a link" in listed(rewritten(repo.commit(), "rename fee to cost"))["use.py", 1]


def test_a_submodule_is_searched_and_never_moved(shop, tmp_path):
    plugin = Repo(tmp_path / "plugin").commit({"hook.py": "import os\nfrom shop.cart import total\n"})
    shop.git("submodule", "add", str(plugin.path), "shop/plugin")
    shop.commit()
    assert list(listed(rewritten(shop, "rename total to due"))) == [("shop/plugin/hook.py", 2)]
    for request_text in ("rename shop to store", "move total to shop.plugin.sums"):
        with pytest.raises(RlmError, match="shop/plugin is a submodule"):
            rewritten(shop, request_text)
    shop.git("submodule", "deinit", "--all")
    assert "not checked out" in listed(rewritten(shop, "rename total to due"))["shop/plugin", 1]


def test_an_installed_framework_is_read_for_the_names_that_it_looks_for(repo, tmp_path, monkeypatch):
    python = make_environment(tmp_path / "environment")
    monkeypatch.setenv("VIRTUAL_ENV", str(python.parent.parent))
    (site,) = python.parent.parent.glob("lib/*/site-packages")
    base = "class BaseForm:\n    def run(self, name):\n        getattr(self, 'clean_%s' % name)\n"
    write_files(site, {"webkit/__init__.py": base + "class Form(BaseForm): ...\nSETTING = 'ROUTES'\n"})
    app = "import webkit\nROUTES = []\nROUTES.append(1)\nclass Login(webkit.Form):\n    def clean_mail(self): ...\n"
    repo.commit({"app.py": app + "    def _helper(self): ...\n"})
    with pytest.raises(RlmError, match=r"webkit\.Form finds clean_mail"):
        rewritten(repo, "rename clean_mail to check_mail")
    assert "webkit has ROUTES" in listed(rewritten(repo, "rename ROUTES to PATHS"))["app.py", 2]
    assert listed(rewritten(repo, "rename _helper to _assist")) == {}


def test_finishing_a_rename_lists_what_a_request_would_list_or_refuse(repo):
    shell = "import cmd\nclass Shell(cmd.Cmd):\n    def do_order(self, line):\n        return line * 2\n"
    repo.commit({"shell.py": shell, "use.py": "import shell\nshell.Shell().do_order('')\n", "a.html": "s.do_order"})
    found = listed(rewritten(repo.edit("shell.py", "do_order", "order")))
    assert list(found) == [("shell.py", 3), ("a.html", 1)]
    assert "finds do_order by its name" in found["shell.py", 3]


def test_a_data_file_is_listed_briefly_and_a_binary_file_not_at_all(shop):
    shop.commit({"rows.csv": ("total," + "1" * 500 + "\n") * 30, "logo.png": b"\0 total "})
    done = rewritten(shop, "rename total to due")
    assert [item.place.path for item in done.undecided] == ["rows.csv"] * 20
    assert "10 later lines" in done.undecided[-1].reason and len(done.undecided[0].place.source) == 200


CHATTER = {
    "shop/__init__.py": "",
    "shop/order.py": "def place(): ...\n",
    "shop/bill.py": "import shop.order\nclass Bill:\n    order = 1\n",
    "shop/talk.py": 'say("Thanks for the order", {"order": 1}, "--order")\n' * 12 + "print(bill.order)\n",
    "settings.yaml": "handler: order\n",
}
HIDDEN_IN_CHATTER = {
    "code in a long string": ({"z.py": 'CODE = """\nx = 1\nfrom shop.order import place\n"""\n'}, [("z.py", 3)]),
    "code after an escape": ({"z.py": 'CODE = "import os\\norder.place()"\n'}, [("z.py", 1)]),
    "an import": ({"z.sh": 'python -c "from shop import bill, order"\n'}, [("z.sh", 1)]),
    "a path": ({"z.sh": "echo the order\nwc order.py\npython -m shop.order\n"}, [("z.sh", 2), ("z.sh", 3)]),
    "a path in parts": ({"z.py": 'join("shop", "order")\n'}, [("z.py", 1)]),
    "a list beside the package": ({"z.toml": 'container = "shop"\nlayers = ["order | bill"]\n'}, [("z.toml", 2)]),
    "a prefix": ({"z.py": 'NAMES = ["order"]\nload("shop." + NAMES[0])\n'}, [("z.py", 1)]),
    "the package in a variable": ({"z.py": 'import sys\nit = sys.modules["shop"]\nit.order\n'}, [("z.py", 3)]),
    "a computed member": ({"z.py": "import shop\ngetattr(shop, name)\nbill.order\n"}, [("z.py", 2)]),
}


@pytest.mark.parametrize("case", HIDDEN_IN_CHATTER)
def test_the_uses_of_a_module_come_first_and_its_name_as_an_ordinary_word_is_summed_up(repo, case):
    files, expected = HIDDEN_IN_CHATTER[case]
    *uses, (_, summary) = listed(rewritten(repo.commit(CHATTER | files), "rename module shop.order to sale")).items()
    assert [place for place, _ in uses] == expected
    assert "more places" in summary and "git grep -w order" in summary


@pytest.mark.parametrize(
    "loader",
    [
        {"run.py": 'import_module(f"shop.{name}")\n'},
        {"run.py": 'import_module("." + name, package="shop")\n'},
        {"shop/plugins.py": 'import_module(f".{name}", __package__)\n'},
    ],
)
def test_where_modules_are_loaded_by_name_any_value_may_be_one(repo, loader):
    found = listed(rewritten(repo.commit(CHATTER | loader), "rename module shop.order to sale"))
    assert found["settings.yaml", 1] == "this may mean order"


def test_for_a_function_only_english_is_summed_up(repo):
    talk = 'say("Here is the total")\n' * 12 + 'sort("total")  # By the sum.\nrender("the {{ total }}")\n'
    found = listed(rewritten(repo.commit({"a.py": "def total(): ...\ntotal()\n", "b.py": talk}), "rename total to due"))
    assert list(found) == [("b.py", 13), ("b.py", 14), ("b.py", 1)] and "11 more places" in found["b.py", 1]


def test_a_module_in_a_plain_folder_can_be_loaded_by_its_bare_name(repo):
    files = {"tests/order.py": "", "tests/conftest.py": 'pytest_plugins = ["order"]\n' + 'say("the order")\n' * 12}
    assert listed(rewritten(repo.commit(files), "rename order to sale"))["tests/conftest.py", 1].startswith("this text")
