import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.properties import DOTTED, NAMES, jumbles, seeded
from support.sample import Repo

from rlm_cli.codemods import NotMechanicalError, nearest_form, parse_request
from rlm_cli.codemods.names import Names
from rlm_cli.codemods.operations import Rename, RenameParameter
from rlm_cli.codemods.wording.resolution import operations_of
from rlm_cli.errors import RlmError


def operations(text):
    request = parse_request(text)
    return request and [step.operation for step in request.steps]


def read(text):
    found = operations(text)
    return found and "; ".join(map(str, found))


@seeded(100)
@given(
    target=DOTTED,
    new=NAMES,
    parameter=st.none() | NAMES,
    quote=st.sampled_from(["", "`", "'"]),
    verb=st.sampled_from(["rename", "Rename", "please  rename"]),
    end=st.sampled_from(["", ".", "\n"]),
)
def test_a_rename_is_understood_and_one_that_asks_for_more_is_not_mechanical(target, new, parameter, quote, verb, end):
    text = f"{verb} {f'parameter {parameter} of ' if parameter else ''}{quote}{target}{quote} to {quote}{new}{quote}"
    assert operations(text + end) == [RenameParameter(target, new, parameter) if parameter else Rename(target, new)]
    assert parse_request(f"{text} and add a test") is None


@seeded(200)
@given(jumbles("rename ", "move ", "parameter ", "the ", "of ", " to ", "a.b", "c", "/", ".py", "::", "`", "'", "add ", "=", " and ", "("))  # fmt: skip
def test_a_request_names_only_what_its_text_holds(text):
    nearest_form(text)
    assert all(set(each.target + "".join(each.new_names)) <= {*text, ".", "_"} for each in operations(text) or ())


# Each of these is how its operation prints itself.
FORMS = (
    "rename shop.cart.total to due, keeping the old name in the package",
    "rename parameter tax of total to rate",
    "rename local goods of shop.cart.total to subtotal",
    "move shop.cart.fee, tax to shop.fees",
    "move shop.cart.fee to shop.fees, keeping it importable from the old module",
    "merge shop.labels into shop.cart",
    "extract shop.cart:10-14 as subtotal",
    "inline shop.cart._round_up",
    "inline local goods of shop.cart.total",
    "add parameter express=False to shop.cart.fee passing True",
    "add parameter unit: str='a, b' to fee passing Unit.CENT outside the tests and passing (1, -2) in the tests",
    "add keyword-only parameter rate: float | None=None to fee passing 0.5 in shop.orders",
    "remove parameter unused of shop.cart.total",
    "make parameter discount of shop.cart.total keyword-only",
    "reorder parameters of total as b, a",
    "swap parameters a and b of total",
    "import logging in shop.cart",
)


@pytest.mark.parametrize("form", FORMS)
def test_what_a_report_says_can_be_asked_for(form):
    assert read(form) == form


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Rename the function `shop.cart.total()` to 'amount'.", "rename shop.cart.total to amount"),
        ("rename total in shop/cart.py to amount", "rename shop.cart.total to amount"),
        ("rename module to unit", "rename module to unit"),
        ("RENAME PARAMETER tax OF total TO Rate", "rename parameter tax of total to Rate"),
        ("rename the tax argument of total to rate", "rename parameter tax of total to rate"),
        ("move total from shop.cart to a new module shop.sums", "move shop.cart.total to shop.sums"),
        ("Hi, could you please rename total to due and update all usages? Thanks!", "rename total to due"),
        ("In cart.py, rename fee to charge and tax to vat.", "rename cart.fee to charge; rename cart.tax to vat"),
        ("I'd like you to change the name of the Cart class to Basket, because that is clearer", "rename Cart to Basket"),
        ("rename fee to charge, then move it to shop/fees.py, updating the imports", "rename fee to charge; move charge to shop.fees"),
        ("Create fees.py and move fee and tax into it. Make sure the tests still pass.", "move fee, tax to fees"),
        ("Take fee out of cart.py and put it in fees.py", "move cart.fee to fees"),
        ("Move the contents of labels.py into cart.py and delete the old file", "merge labels into cart"),
        ("1. inline _round_up into its callers\n2. remove the unused parameter x from total", "inline _round_up; remove parameter x of total"),
        ("Pull lines 10 to 14 of shop/cart.py out into a new helper function called subtotal", "extract shop.cart:10-14 as subtotal"),
        ("Give fee an optional boolean parameter named fast that defaults to false", "add parameter fast: bool=False to fee"),
        ("Add a verbose flag to fee (default False) and have every caller pass verbose=True", "add parameter verbose=False to fee passing True"),
        ("add a retries argument to fee, default 3, and pass 0 in all calls, except in tests", "add parameter retries=3 to fee passing 0 outside the tests"),
        ("Rename total to due and reflect this change throughout the repo (including the docs)", "rename total to due"),
        ("Rename total to due to make it more descriptive and replace all the old references", "rename total to due"),
        ("Rename total to due because that is clearer and update all the calls and import statements", "rename total to due"),
        ("Change all occurrences of total to due, and adjust the rest of the code so nothing breaks", "rename total to due"),
        ("Please change the class name of Cart to Basket", "rename Cart to Basket"),
        ("Rename both fee and tax to charge and vat", "rename fee to charge; rename tax to vat"),
        ("Make _fee public", "rename _fee to fee"),
        ("Move fee to a new file in shop called fees.py", "move fee to shop.fees"),
        ("Move fee to a new file called fees.py in the same directory, along with any imports it needs", "move fee to fees"),
        ("Create a new file fees.py that contains the two functions add_fee and add_tax", "move add_fee, add_tax to fees"),
        ("Make a new file named fees.py and move fee there", "move fee to fees"),
        ("Move fee to fees.py and import it back into cart.py", "move fee to fees, keeping it importable from the old module"),
        ("Move all functions in labels.py to cart.py and delete labels.py", "merge labels into cart"),
        ("Combine a.py and b.py into one file called c.py", "merge a into c; merge b into c"),
        ("Add a log boolean to fee, base case false, and in all the non test files set log=True", "add parameter log: bool=False to fee passing True outside the tests"),
        ("Add log as a parameter to both fee and tax, which is false by default", "add parameter log=False to fee"),
        ("Remove the x argument of total since it is never used", "remove parameter x of total"),
        ("make discount keyword only in total", "make parameter discount of total keyword-only"),
        ("add a dry=False parameter to fee, passing True in tests", "add parameter dry=False to fee passing True in the tests"),
    ],
)  # fmt: skip
def test_peoples_words_are_read(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "rename variables to be clearer",
        "rename total to something",
        "move the validation into a helper",
        "don't rename total to due",
        "rename total to due and add a docstring",
        "rename total to due but don't update the tests",
        "rename total to due and update only the imports",
        "rename total to due and update all usages except in the docs",
        "rename total to due and keep the tests unchanged",
        "rename total to due and keep the old name as an alias",
        "rename total to due and update the test names accordingly",
        "rename total to due if it is private",
        "rename total to due or amount",
        "rename total to due because the old name must go on working",
        "move fee to fees.py and delete the old file",
        "move fee to fees.py and import logging",
        "move fee to fees.py, update the imports and move the tests",
        "move all functions in labels.py to cart.py and delete other.py",
        "merge labels.py into cart.py and delete cart.py",
        "rename total to due and rename the tests",
        "rename total to due and refactor the code",
        "rename total to due and replace the tests",
        "rename total to due to make it async",
        "rename total to due and update the dependencies",
        "create a new file test_cart.py for add_item",
        "create a new file fees.py with tests",
        "replace all usages of add_item with put_item",
        "make total public",
        "copy fee to fees.py",
        "change LIMIT to other",
        "create fees.py and rename fee to charge",
        "add a log parameter to fee, default False, and log the result if it is True",
        "add parameter log=False to fee and pass True in some calls",
        "add parameter log=False to fee and never pass True",
        "add parameter log=False to fee with a default of True",
        "add parameter log=False to fee and pass True in all calls except in cart.py",
        "add parameter log=False to fee and update the callers to use it",
        "inline fee into total",
    ],
)
def test_no_word_that_could_change_the_meaning_is_dropped(text):
    assert read(text) is None


def test_the_unread_words_and_the_nearest_form_are_named():
    said = nearest_form("Please rename total to due, update the callers, and add a docstring.")
    assert (
        said == 'Only a model can read "and add a docstring". Without those words it needs none: "rename total to due".'
    )
    assert '"extract pkg/mod.py:10-14 as name"' in nearest_form("extract the loop of total")
    assert not nearest_form("use guard clauses")


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    files = {
        "src/shop/__init__.py": "",
        "src/shop/cart.py": "def add_item(n):\n    left = n\nclass LowWarning(Warning): ...\nclass PriceList: ...\nMOST_ITEMS = 1\n",
        "src/shop/utils/__init__.py": "",
        "src/shop/utils/text.py": "def pad(): ...\ndef url_of(): ...\ndef url_parts(): ...\n",
        "src/shop/utils/io.py": "",
        "src/shop/web/__init__.py": "",
        "src/shop/web/io.py": "def pad(): ...\n",
        "src/shop/web/links.py": "def check_url(link): ...\ndef host_of(url): ...\n",
    }
    change = Repo(tmp_path_factory.mktemp("words") / "project").write(files).commit().change()
    return Names(change, change.head)


def resolved(text, names):
    return "; ".join(str(each) for step in parse_request(text).steps for each in operations_of(step, names))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rename pad in utils to fill", "rename shop.utils.text.pad to fill"),
        ("rename the price list class to Prices", "rename shop.cart.PriceList to Prices"),
        ("rename n in add_item to count", "rename parameter n of shop.cart.add_item to count"),
        ("rename the variable left in the add item function to rest", "rename local left of shop.cart.add_item to rest"),
        ("change add_item to put_item", "rename add_item to put_item"),
        ("move the warning classes in cart.py to io.py in web", "move shop.cart.LowWarning to shop.web.io"),
        ("move url_of to io.py", "move url_of to shop.utils.io"),
        ("move the url functions in text.py to web io.py", "move shop.utils.text.url_of, url_parts to shop.web.io"),
        ("move all the warnings in cart to a new file notes.py next to text.py", "move shop.cart.LowWarning to shop.utils.notes"),
        ("make the url functions in text.py private", "rename shop.utils.text.url_of to _url_of; rename shop.utils.text.url_parts to _url_parts"),
        ("rename url_of to link and update the cart imports", "rename url_of to link"),
    ],
)  # fmt: skip
def test_names_are_looked_up_in_the_project(names, text, expected):
    assert resolved(text, names) == expected


@pytest.mark.parametrize(
    ("text", "error", "cause"),
    [
        ("rename url_off to link", RlmError, "Did you mean shop.utils.text.url_of?"),
        ("rename pad in shop to fill", RlmError, "ambiguous"),
        ("change MOST_ITEMS to most_of", NotMechanicalError, "about the value"),
        ("move url_of to io.py and delete it from cart.py", NotMechanicalError, "not defined in cart"),
        ("inline the duplication", NotMechanicalError, "named duplication"),
        ("rename url_of to link and fix the flaky tests", NotMechanicalError, '"flaky"'),
        ("move the parsing functions in text.py to io.py", NotMechanicalError, "parsing function"),
        ("move the url functions in links.py to io.py", NotMechanicalError, "whether host_of counts"),
    ],
)
def test_a_wrong_name_is_an_error_and_a_description_is_for_a_model(names, text, error, cause):
    with pytest.raises(RlmError, match=cause) as raised:
        resolved(text, names)
    assert type(raised.value) is error


def test_parsing_a_request_loads_nothing_heavy():
    code = "import sys, rlm_cli.codemods as c; c.parse_request('rename a to b'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"libcst", "rlm_cli.analysis.code_change"}.isdisjoint(loaded)
