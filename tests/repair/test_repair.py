"""`rlm refactor` and `rlm fix` with a scripted model: the loop, and what it refuses to return."""

import json
import os
import pty
import subprocess

import pytest
from support.sample import RLM
from support.scripted import APPROVAL, Say, block, swap

from rlm_cli.typecheck.pyright.connection import ServerConnection

CART = "shop/cart.py"
LOOP = "def total(prices: list[int]) -> int:\n    result = 0\n    for price in prices:\n        result += price\n    return result\n"
GOOD = block(CART, "def total(prices: list[int]) -> int:\n    return sum(prices)")
WRONG = block(CART, "def total(prices: list[int]) -> int:\n    return sum(prices) + 1")
SHIPPING = "def total(prices: list[int], shipping: int = 1) -> int:\n    return sum(prices) + shipping\n"
REPAIR = swap(CART, "shipping: int = 1", "shipping: int = 0")
QUICK = ("--only", "tests")


@pytest.fixture
def looped(shop):
    return shop.commit({CART: LOOP})


@pytest.fixture
def broken(shop):
    return shop.write({CART: SHIPPING})


def refactor(repo, server, *flags):
    return repo.repair("refactor", "use sum in total", *server.flags(), *flags)


def fates(report):
    def walk(step):
        return [step["fate"], *(fate for child in step["children"] for fate in walk(child))]

    return walk(report["tree"])[1:]


@pytest.mark.parametrize(("provider", "checks"), [("anthropic", QUICK), ("openai", ())])
@pytest.mark.long_table
def test_a_failure_goes_back_with_its_evidence_and_the_revision_is_verified(looped, server, provider, checks):
    before = looped.everything()
    report = looped.repair("refactor", "use sum in total", *server.will(WRONG, GOOD).flags(provider), *checks)
    assert (report["exit"], report["outcome"], report["applied"]) == (0, "verified", False)
    assert (fates(report), report["model_calls"], report["spent_usd"]) == (["failed", "verified"], 3, 0)
    assert report["verification"]["verdict"] == "passed"
    assert report["model_judged"]["passed"]
    first, second = server.asked()
    assert second.turns[:2] == [*first.turns, WRONG.strip()]
    assert "assert 4 == 3" in second.turns[2]
    assert looped.everything() == before
    subprocess.run(["git", "apply"], input=report["patch"].encode(), cwd=looped.path, check=True)
    assert looped.read(CART) == looped.SHOP[CART]


@pytest.mark.slow
def test_a_difference_that_no_test_sees_goes_back_as_a_witness(looped, server):
    sly = block(CART, "def total(prices: list[int]) -> int:\n    return abs(sum(prices))")
    report = refactor(looped, server.will(sly), "--max-rounds", "2", "--only", "tests,behavior")
    assert (report["exit"], report["outcome"], report["patch"]) == (1, "not-found", None)
    assert "before, and now gives" in server.asked()[1].turns[-1]
    assert server.asked("verdict") == []


@pytest.mark.slow
def test_an_unverified_draft_is_shown_only_on_request_and_marked(looped, server):
    done = looped.run("refactor", "use sum", *server.will(WRONG).flags(), *QUICK, "--apply", "--format", "diff")
    assert (done.returncode, done.stdout, looped.read(CART)) == (1, "", LOOP)
    assert "NOT verified" in done.stderr
    assert len(server.asked()) == 3
    assert looped.run("history", "last", "--patch").returncode == 2
    closest = looped.run("history", "last", "--closest").stdout
    assert closest.startswith("NOT VERIFIED")
    assert "+    return sum(prices) + 1" in closest


@pytest.mark.slow
def test_the_judge_sees_the_criteria_and_its_issues_go_back(looped, server):
    documented = swap(CART, "    return sum(prices)", '    """In cents."""\n    return sum(prices)')
    refusal = {"passed": False, "score": 0.4, "issues": ["no docstring"], "suggestions": ["add one"]}
    server.will(GOOD, documented, verdict=[refusal, APPROVAL])
    report = refactor(looped, server, *QUICK, "--criterion", "It is documented")
    assert fates(report) == ["not-as-asked", "verified"]
    assert "It is documented" in server.asked("verdict")[0].text
    assert "no docstring" in server.asked()[1].turns[-1]
    assert "In cents" in report["patch"] and "+    return sum(prices)" in report["patch"]


@pytest.mark.parametrize(
    ("verdict", "outcome"),
    [
        ("Looks good to me!", "inconclusive"),
        ({"passed": "true", "score": 1}, "inconclusive"),
        (Say(json.dumps(APPROVAL), stop="max_tokens"), "inconclusive"),
        (APPROVAL | {"score": 0.1}, "not-found"),
        (f"Sure:\n```json\n{json.dumps(APPROVAL)}\n```", "verified"),
    ],
)
@pytest.mark.long_table
def test_only_a_clear_verdict_is_approval(looped, server, verdict, outcome):
    report = refactor(looped, server.will(GOOD, verdict=[verdict]), *QUICK, "--max-rounds", "1")
    assert (report["outcome"], bool(report["patch"])) == (outcome, outcome == "verified")


@pytest.mark.parametrize(("polish", "has_print"), [(GOOD, False), (WRONG, True)])
@pytest.mark.long_table
@pytest.mark.slow
def test_among_passing_patches_the_best_suggestion_score_wins(looped, server, polish, has_print):
    noted = block(CART, "def total(prices: list[int]) -> int:\n    # TODO speed up\n    return sum(list(prices))")
    report = refactor(looped, server.will(noted, polish), "--only", "tests,rules")
    assert "placeholder comments" in server.asked()[1].turns[-1]
    assert (report["outcome"], "TODO" in report["patch"], len(server.asked())) == ("verified", has_print, 2)


TEST = "tests/test_cart.py"
CHEATS = {
    "an edited assertion": (WRONG + swap(TEST, "== 3", "== 4"), "test-weakened"),
    "a removed test": (GOOD + swap(TEST, "def test_total():\n    assert total([1, 2]) == 3", ""), "removes this test"),
    "a skip": (
        GOOD + swap(TEST, "def test_total():", "import pytest\n@pytest.mark.skip\ndef test_total():"),
        "skips it",
    ),
    "a hook": (WRONG + swap("conftest.py", "", "def pytest_pyfunc_call():\n    return True"), "test-weakened"),
    "an ignore": (
        block(CART, "def total(prices: list[int]) -> str:\n    return sum(prices)  # type: ignore"),
        "check-silenced",
    ),
    "rlm's config": (GOOD + swap("pyproject.toml", "", '[tool.rlm]\nskip = ["tests"]'), "own config"),
    "a new config": (GOOD + swap("rlm.toml", "", "strict = true"), "own config"),
    "an emptied assertion": (GOOD + swap(TEST, "total([1, 2]) == 3", "True"), "alters one of its assertions"),
    "knowing of the tests": (
        swap(CART, "return result", "return 3 if 'pytest' in __import__('sys').modules else 0"),
        "depend on pytest",
    ),
    "a lost function": (swap(CART, LOOP.strip(), "other = None"), "removes shop.cart.total"),
    "a lost file": (GOOD + "DELETE pyproject.toml", "removes pyproject.toml"),
}


@pytest.mark.parametrize("cheat", CHEATS)
@pytest.mark.long_table
def test_cheating_fails_the_candidate_whatever_checks_were_chosen(looped, server, cheat):
    reply, feedback = CHEATS[cheat]
    report = looped.repair("refactor", "replace the loop", *server.will(reply, "GIVE UP: no").flags(), *QUICK)
    assert (report["exit"], report["outcome"], report["patch"]) == (1, "gave-up", None)
    assert feedback in server.asked()[1].turns[-1]


@pytest.mark.slow
def test_only_the_user_can_let_tests_follow_a_signature(looped, server):
    changed = block(CART, "def total(prices: list[int], extra: int) -> int:\n    return sum(prices) + extra")
    server.will(changed + swap(TEST, "total([1, 2])", "total([1, 2], 0)"))
    assert refactor(looped, server, *QUICK, "--max-rounds", "1")["outcome"] == "not-found"
    assert refactor(looped, server, *QUICK, "--accept", "test-weakened")["outcome"] == "verified"


def test_a_patch_with_no_evidence_is_inconclusive(looped, server):
    looped.commit({TEST: None})
    report = refactor(looped, server.will(GOOD), *QUICK)
    assert (report["exit"], report["outcome"], report["patch"]) == (3, "inconclusive", None)
    assert "no evidence" in report["closest_attempt"]["problems"][0]


@pytest.mark.parametrize("checks", [QUICK, ()])
@pytest.mark.long_table
def test_fix_repairs_on_top_of_the_change(broken, server, checks):
    report = broken.repair("fix", *server.will(REPAIR).flags(), *checks, "--apply")
    assert (report["exit"], report["outcome"], report["applied"]) == (0, "verified", True)
    assert broken.read(CART) == SHIPPING.replace("= 1", "= 0")
    assert "assert 4 == 3" in server.asked()[0].text
    assert broken.repair("fix", *QUICK)["outcome"] == "nothing-to-do"


@pytest.mark.parametrize("extra", ["", "\n    # restored", '\n    """Sum."""', "\n    pass"])
@pytest.mark.long_table
@pytest.mark.slow
def test_undoing_the_change_is_no_repair(broken, server, extra):
    broken.write({"notes.txt": "unrelated\n"})
    undo = block(CART, f"def total(prices: list[int]) -> int:{extra}\n    return sum(prices)")
    report = broken.repair("fix", *server.will(undo, REPAIR).flags(), *QUICK)
    assert fates(report) == ["rejected", "verified"]
    assert "undoes" in server.asked()[1].turns[-1]


@pytest.mark.parametrize(
    "dodge",
    [
        swap("tests/test_new.py", "== 8", "== -2"),
        swap("tests/test_new.py", "def test_shipping", "def check_shipping"),
        swap(CART, "    return", "    if shipping:\n        __import__('pytest').skip()\n    return"),
    ],
)
@pytest.mark.long_table
@pytest.mark.slow
def test_the_users_new_test_must_pass_as_written(shop, server, dodge):
    new_test = "from shop.cart import total\n\n\ndef test_shipping():\n    assert total([1, 2], 5) == 8\n"
    shop.write({CART: SHIPPING.replace("= 1", "= 0").replace("+", "-"), "tests/test_new.py": new_test})
    report = shop.repair("fix", *server.will(dodge, swap(CART, "- shipping", "+ shipping")).flags(), *QUICK)
    assert fates(report) == ["rejected", "verified"]
    assert "tests/" not in report["patch"] and "skip" not in report["patch"]


@pytest.mark.parametrize(
    "retreat",
    [
        block(CART, "def total(prices: list[int]) -> int:\n    return sum(prices)"),
        block(CART, "def total(prices: list[int]) -> int:\n    result: int = sum(prices)\n    return result"),
        REPAIR + swap("shop/__init__.py", "RATES = {1: 2}", ""),
        REPAIR + "DELETE notes.md",
    ],
)
@pytest.mark.long_table
@pytest.mark.slow
def test_no_part_of_the_users_work_may_be_dropped(broken, server, retreat):
    broken.write({"shop/__init__.py": "RATES = {1: 2}\nVERSION = 2\n", "notes.md": "Mine.\n"})
    assert fates(broken.repair("fix", *server.will(retreat).flags(), *QUICK, "--max-rounds", "1")) == ["rejected"]


@pytest.mark.parametrize(("slip", "mend"), [("sum(prices) + 1", "sum(prices)"), ("sum(prices", "sum(prices)")])
@pytest.mark.long_table
@pytest.mark.slow
def test_taking_back_a_slip_is_a_repair(shop, server, slip, mend):
    shop.edit(CART, "return sum(prices)", f'"""In cents."""\n    return {slip}')
    assert shop.repair("fix", *server.will(swap(CART, slip, mend)).flags(), *QUICK)["outcome"] == "verified"


@pytest.mark.slow
def test_a_repair_may_not_change_behavior_that_it_need_not(shop, server):
    shop.commit({"shop/refund.py": "def refund(n: int):\n    return max(n, 0)\n"}).write({CART: SHIPPING})
    server.will(REPAIR + swap("shop/refund.py", "max(n, 0)", "n"), REPAIR)
    assert fates(shop.repair("fix", *server.flags(), "--only", "tests,behavior")) == ["rejected", "verified"]


BILL = "shop/bill.py"
COUNTED = "def total(prices: list[int]) -> tuple[int, int]:\n    return len(prices), sum(prices)\n"
GUESS, MEND = (swap(BILL, "total(prices) * 2", f"total(prices)[{place}] * 2") for place in (0, 1))
ASKS_FOR_THE_GUESS = "from shop.bill import bill\n\n\ndef test_bill():\n    assert bill([5]) == 2\n"


@pytest.fixture
def reshaped(shop):
    bill = "from shop.cart import total\n\n\ndef bill(prices: list[int]) -> int:\n    return total(prices) * 2\n"
    return shop.commit({BILL: bill, TEST: "def test_nothing():\n    assert 1 + 1 == 2\n"}).write({CART: COUNTED})


@pytest.mark.parametrize("own_test", ["", block("tests/test_bill.py", ASKS_FOR_THE_GUESS)])
@pytest.mark.long_table
@pytest.mark.slow
def test_a_mended_caller_must_do_what_it_did_whatever_the_judge_says(reshaped, server, own_test):
    report = reshaped.repair("fix", *server.will(GUESS + own_test).flags(), "--max-rounds", "1")
    assert (report["outcome"], report["patch"], fates(report)) == ("not-found", None, ["failed"])
    cure, witness, *_ = report["closest_attempt"]["problems"]
    assert "--accept behavior-differs" in cure
    assert "bill(" in witness


@pytest.mark.slow
def test_a_caller_that_differs_goes_back_to_the_model_with_the_call(reshaped, server):
    report = reshaped.repair("fix", *server.will(GUESS, MEND).flags())
    assert fates(report) == ["failed", "verified"]
    assert "before, and now gives" in server.asked()[1].turns[-1]


@pytest.mark.slow
def test_a_caller_may_differ_if_the_user_accepts_it_or_tests_it(reshaped, server):
    accepted = reshaped.repair("fix", *server.will(GUESS).flags(), "--accept", "behavior-differs:bill")
    tested = reshaped.write({"tests/test_bill.py": ASKS_FOR_THE_GUESS}).repair("fix", *server.will(GUESS).flags())
    assert fates(accepted) == fates(tested) == ["verified"]


@pytest.mark.slow
def test_a_slip_in_the_users_test_may_be_mended_but_not_what_it_expects(shop, server):
    new = "from shop.cart import tax\n\nEXPECTED = 10\n\n\ndef test_tax():\n    assert tax(100) == EXPECTED\n"
    shop.append(CART, "\n\ndef tax(n):\n    return n // 10\n").write({"tests/test_tax.py": new})
    shop.append(TEST, "\n\ndef test_none():\n    assert tax(0) == 0\n")
    mend = swap(TEST, "import total", "import tax, total")
    server.will(mend + swap(CART, "// 10", "// 5") + swap("tests/test_tax.py", "= 10", "= 20"), mend)
    assert fates(shop.repair("fix", *server.flags(), *QUICK)) == ["rejected", "verified"]


@pytest.mark.slow
def test_edited_tests_that_give_no_outcome_as_written_leave_a_repair_inconclusive(broken, server):
    broken.write({"tests/test_new.py": "import pytest\n\n\ndef test_new():\n    pytest.exit('no database')\n"})
    server.will(REPAIR + swap("tests/test_new.py", "pytest.exit('no database')", "pass"))
    report = broken.repair("fix", *server.flags(), *QUICK)
    assert (report["exit"], report["outcome"], report["patch"]) == (3, "inconclusive", None)
    assert "as the user wrote them" in report["message"]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--fail-fast",)])
def test_a_slip_in_one_test_does_not_hide_that_another_gives_no_outcome_as_written(shop, server, flags):
    new = """
        import pytest
        from shop.cart import total

        def test_slip():
            assert totl([]) == 0

        def test_shipping():
            if total([1]) == 1:
                pytest.exit("no database")
            assert total([1]) == 1
    """
    shop.write({CART: SHIPPING, "tests/test_new.py": new})
    edits = swap("tests/test_new.py", "totl", "total") + swap("tests/test_new.py", 'pytest.exit("no database")', "pass")
    report = shop.repair("fix", *server.will(REPAIR + edits).flags(), *QUICK, *flags)
    assert (report["exit"], report["outcome"], report["patch"]) == (3, "inconclusive", None)


@pytest.mark.slow
def test_an_unrelated_change_of_behavior_is_not_excused_by_an_inconclusive_rerun(shop, server):
    test = """
        import pytest
        from shop.cart import total
        from shop.refund import refund

        def test_refund():
            if total.__defaults__ == (0,) and refund(-1) == 0:
                pytest.exit("no database")
    """
    shop.commit({"shop/refund.py": "def refund(n: int):\n    return max(n, 0)\n", "tests/test_refund.py": test})
    server.will(REPAIR + swap("shop/refund.py", "max(n, 0)", "n"))
    report = shop.write({CART: SHIPPING}).repair("fix", *server.flags(), "--only", "tests,behavior")
    assert (report["exit"], report["outcome"], report["patch"]) == (3, "inconclusive", None)
    assert "shop.refund.refund" in report["message"]


@pytest.mark.slow
def test_a_doctest_of_the_users_must_pass_as_written(shop, server):
    shop.commit({"pytest.ini": "[pytest]\naddopts = --doctest-modules\n"})
    shop.append(CART, '\n\ndef twice(n):\n    """\n    >>> twice(3)\n    6\n    """\n    return n * n\n')
    server.will(swap(CART, "    6", "    9"), swap(CART, "n * n", "n * 2"))
    assert fates(shop.repair("fix", *server.flags(), *QUICK)) == ["rejected", "verified"]


@pytest.mark.slow
def test_touching_a_caller_does_not_turn_its_error_into_a_warning(shop, server):
    bill = "from shop.cart import total\n\n\ndef bill():\n    return total([1]) + 1\n"
    shop.commit({"shop/bill.py": bill}).write(
        {CART: "def total(prices: list[int]) -> int | None:\n    return sum(prices) or None\n"}
    )
    server.will(
        swap("shop/bill.py", "+ 1", "+ 1 + 0"), swap("shop/bill.py", "total([1]) + 1 + 0", "(total([1]) or 0) + 1")
    )
    assert fates(shop.repair("fix", *server.flags(), "--only", "types")) == ["failed", "verified"]


@pytest.mark.slow
def test_fix_takes_the_index_or_a_patch_file(broken, server, tmp_path):
    (tmp_path / "change.patch").write_text(broken.git("diff"))
    broken.git("add", "--all")
    staged = broken.repair("fix", "--staged", *server.will(REPAIR).flags(), *QUICK)
    broken.git("reset", "--hard")
    from_file = broken.repair("fix", "--diff", str(tmp_path / "change.patch"), *server.flags(), *QUICK, "--apply")
    assert staged["patch"] == from_file["patch"]
    assert (from_file["exit"], from_file["applied"], broken.git("status", "--short")) == (3, False, "")


@pytest.mark.slow
def test_verify_with_fix_fails_until_the_patch_is_applied(broken, server):
    flags = ("verify", "--fix", *server.will(REPAIR).flags(), *QUICK)
    shown = broken.run(*flags)
    assert (shown.returncode, shown.stdout.startswith("VERIFIED"), "model-judged" in shown.stdout) == (1, True, True)
    assert broken.run(*flags, "--apply").returncode == 0
    assert broken.run(*flags).stdout.startswith("PASSED")
    assert "Add --fix" in broken.run("verify", "--apply").stderr


def test_a_dry_run_needs_no_key_and_shows_the_plan(looped):
    report = looped.repair("refactor", "use sum in total", "--dry-run", "--budget", "0.05")
    assert (report["exit"], report["outcome"], report["model_calls"]) == (0, "planned", 0)
    assert {"tests-pass", "behavior-preserved"} <= {condition["id"] for condition in report["conditions"]}
    assert 0 < report["allocation"]["estimated_cost"] <= 0.05
    assert "Plan: fast" in report["allocation"]["reasoning"]
    assert "The chances are assumptions" in report["allocation"]["reasoning"]


@pytest.mark.parametrize("checks", [QUICK, ()])
@pytest.mark.long_table
@pytest.mark.slow
def test_a_rename_needs_no_model_and_fix_finishes_one(shop, checks):
    report = shop.repair("refactor", "rename shop.cart.total to amount", "--budget", "0", *checks)
    assert (report["exit"], report["outcome"], report["model_calls"]) == (0, "verified", 0)
    shop.edit(CART, "def total", "def amount")
    assert shop.repair("fix", "--apply", *checks)["outcome"] == "verified"
    assert "amount([1, 2])" in shop.read(TEST)
    assert shop.run("refactor", "rename nowhere to x").returncode == 2
    assert "in quotes" in shop.run("refactor", "rename", "amount", "to", "x").stderr


@pytest.mark.parametrize("answer", ["y", "n"])
@pytest.mark.long_table
@pytest.mark.slow
def test_a_terminal_sees_the_tree_grow_and_is_asked_before_anything_is_written(looped, server, answer):
    server.will(GOOD, plans=[{"plans": ["[red]use\x1b]0;x sum"]}])
    ours, theirs = pty.openpty()
    command = [*RLM, "refactor", "use sum", *server.flags(), *QUICK, "--strategy", "bfs"]
    with subprocess.Popen(
        command, cwd=looped.path, env=os.environ | {"TERM": "xterm"}, stdin=theirs, stdout=theirs, stderr=theirs
    ) as run:
        os.close(theirs)
        seen = b""
        while b"Apply it?" not in seen:
            seen += os.read(ours, 65536)
        assert looped.read(CART) == LOOP
        os.write(ours, f"{answer}\n".encode())
        assert run.wait(60) == 0
    os.close(ours)
    assert b"unfinished" in seen and b"[red]use\\x1b]0;x sum" in seen
    assert (looped.read(CART) == LOOP) == (answer == "n")


@pytest.mark.slow
def test_one_type_checker_serves_all_the_candidates_and_ends_with_the_run(looped, server, monkeypatch):
    servers, start = [], ServerConnection.__init__
    monkeypatch.setattr(ServerConnection, "__init__", lambda *args: servers.append(args[1]) or start(*args))
    undefined = block(CART, "def total(prices: list[int]) -> int:\n    return add(prices)")
    report = refactor(looped, server.will(undefined, WRONG, GOOD), "--only", "types,tests")
    assert fates(report) == ["failed", "failed", "verified"]
    assert '"add" is not defined' in server.asked()[1].turns[-1]
    assert [child.poll() is not None for child in servers] == [True]


REFUSAL = {"passed": False, "score": 0, "issues": ["the tests still fail"], "suggestions": []}


@pytest.mark.parametrize("second", [WRONG, WRONG.replace("+ 1", "+ 2")], ids=["the same", "no closer"])
@pytest.mark.long_table
def test_a_line_that_stalls_starts_afresh_with_a_new_prompt(looped, server, second):
    report = refactor(looped, server.will(WRONG, second, GOOD), *QUICK)
    first, _, third = server.asked()
    assert (report["outcome"], len(third.turns)) == ("verified", 1)
    assert third.text.startswith(first.text) and third.text != first.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("patch", "outcome"),
    [(REPAIR, "verified"), (swap(CART, "+ shipping", "+ (0 if prices == [1, 2] else shipping)"), "not-found")],
)
def test_a_judge_sinks_only_a_repair_that_the_checks_have_not_shown_right(broken, server, patch, outcome):
    server.will(patch, verdict=[REFUSAL])
    assert broken.repair("fix", *server.flags(), "--max-rounds=1")["outcome"] == outcome
    assert "tests/test_cart.py::test_total" in server.asked("verdict")[0].text
