"""The pure parts of writing prompts and reading replies."""

import pytest
from support.reports import finding
from support.snapshots import change_of

from rlm_cli.repair import excerpts
from rlm_cli.repair.budget.metered import MeteredModel
from rlm_cli.repair.excerpts import Excerpt, VisibleCode, fenced
from rlm_cli.repair.llm.protocol import PromptTooLongError, ProviderError
from rlm_cli.repair.prompting import judge, prompts
from rlm_cli.repair.prompting.json_replies import objects_in, strings_in
from rlm_cli.repair.prompting.operation_planner import operations_for
from rlm_cli.repair.prompting.relevance import CodeFinder

LARGE = "import os\n\n\nclass Cart:\n" + "".join(f"    def m{n}(self):\n        return {n}\n\n" for n in range(100))


@pytest.fixture
def visible(monkeypatch):
    for name in ("ignored", "formerly_ignored"):
        monkeypatch.setattr(excerpts, name, lambda *_: frozenset())
    return VisibleCode(change_of({"cart.py": LARGE, "notes.txt": "a word\n" * 400, "a.pem": "x", "b.bin": b"\0"}))


def test_a_method_is_shown_with_its_class_and_the_imports(visible):
    text = visible.render(visible.change.head, [Excerpt("cart.py", "Cart.m50")])
    assert [line for line in text.splitlines() if "(lines" in line] == [
        "cart.py (lines 1-4)",
        "cart.py (lines 155-156)",
    ]


def test_what_is_too_large_splits_into_definitions_or_lines(visible):
    side = visible.change.head
    methods = visible.parts(side, Excerpt("cart.py", "Cart"))
    assert (len(methods), methods[0]) == (100, Excerpt("cart.py", "Cart.m0"))
    assert 0 < len(visible.fitting(side, methods, 100)) < 10
    assert [part.line for part in visible.line_ranges(side, Excerpt("notes.txt"))][:2] == [13, 38]


def test_secrets_binary_files_and_missing_files_are_not_shown(visible):
    paths = ("cart.py", "a.pem", "b.bin", "gone.py")
    assert [visible.can_show(visible.change.head, path) for path in paths] == [True, False, False, False]
    assert not any(map(visible.is_withheld, ("all", "ignored", ".env.example")))


@pytest.mark.parametrize("written", ["shop/cart", "shop.cart", "shop/cart.py"])
def test_a_module_is_found_however_a_request_writes_it(visible, written):
    change = change_of({"shop/__init__.py": "", "shop/cart.py": "RATE = 1\n"})
    assert CodeFinder(VisibleCode(change), change.head).named(written) == [Excerpt("shop/cart.py")]


def test_a_fence_is_longer_than_any_inside_it():
    assert fenced(["```"], "md") == "````md\n```\n````"


def test_json_is_found_among_prose_but_not_in_thinking():
    assert list(objects_in('<think>{"a": 0}</think> So {oops} ```{"a": {"b": 1}}```')) == [{"a": {"b": 1}}]
    assert strings_in(["a\n b", None, " ", {"what": "c", "why": 1}]) == ("a b", "c 1")


def test_evidence_groups_equal_causes_and_counts_what_does_not_fit():
    errors = [finding(line=1), finding(line=2), *(finding(message=f"other {n}", line=3 + n) for n in range(3))]
    assert prompts.evidence((), errors, 0) == ["type-error shop/cart.py:1 and 1 more\n  wrong", "and 3 more"]
    assert prompts.shortened("a\nb\nc", 2) == "a\n(2 more lines are not shown)"


def test_evidence_has_one_type_error_for_a_line():
    errors = [finding(message="first"), finding(message="second"), finding(message="third", line=9)]
    assert [entry.split()[-1] for entry in prompts.evidence((), errors, 1000)] == ["first", "third"]


@pytest.mark.parametrize(
    ("asked", "offered"),
    [
        ("Replace 30 with a constant named SIZE", ""),
        ("Use any() instead of the loop and the flag", ""),
        ("Extract that into a helper and use it in both", ""),
        ("Simplify merge_cookies and extract_cookies", ""),
        ("Pull the loop out of total", "extract"),
        ("fee is badly named", "rename rename_parameter rename_local"),
        ("Put the helpers into a module of their own", "rename move merge"),
        ("Add a flag to fee", "rename_parameter add_parameter remove_parameter make_keyword_only reorder_parameters"),
    ],
)
def test_a_plan_is_offered_only_the_operations_that_the_request_points_to(asked, offered):
    assert list(operations_for(asked)) == offered.split()


def test_every_part_of_a_long_patch_is_judged_under_its_files_name():
    parts = judge._split("--- a/m.py\n+++ b/m.py\n@@ -1 +1 @@\n" + "\n".join(f"+x{n} = 1" for n in range(20)), 40)
    assert len(parts) > 1 and all(any("# File: m.py" in line for line in part) for part in parts)
    assert sum(line.startswith("+x") for part in parts for line in part) == 20


def test_a_prompt_is_fitted_again_only_a_few_times():
    tries = []

    def ask():
        tries.append(1)
        raise PromptTooLongError("too long")

    with pytest.raises(ProviderError, match="does not fit"):
        MeteredModel("small", None, None, 100_000, None, {}).refitting(ask)
    assert len(tries) == 4
