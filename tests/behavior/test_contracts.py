import subprocess

import pytest
from support.sample import detail, outcome

PRICES = """
    from dataclasses import dataclass


    def discounted(cents: int, percent: int) -> int:
        return cents - cents * percent // 100


    def slug(title: str) -> str:
        return "-".join(title.lower().split())


    def double(n):
        return n + n


    @dataclass
    class Account:
        balance: int

        def take(self, amount: int) -> None:
            if amount <= self.balance:
                self.balance -= amount
"""
DISCOUNTED = "shop.prices.discounted: "


@pytest.fixture
def prices(shop):
    return shop.commit({"shop/prices.py": PRICES})


@pytest.mark.parametrize(
    ("name", "ensure", "assume"),
    [
        ("discounted", "0 <= result <= cents", "cents >= 0 and 0 <= percent <= 100"),
        ("Account.take", "self.balance >= 0", "self.balance >= 0"),
        ("double", "result % 2 == 0", "isinstance(n, int)"),
    ],
)
def test_a_contract_is_proved_under_its_assumptions(prices, name, ensure, assume):
    name = f"shop.prices.{name}"
    result, _ = prices.behavior(ensure=[f"{name}: {ensure}"], assume=[f"{name}: {assume}"], behavior_seconds=4)
    assert outcome(result) == ["passed"]
    assert detail(result, "contracts-hold").startswith(f"proved {name}: {ensure} (whenever it returns, if {assume}")


def test_a_violation_has_a_witness_that_meets_the_assumptions_and_becomes_a_test(prices, plain_python):
    flags = ("--ensure", DISCOUNTED + "result >= 0", "--assume", DISCOUNTED + "cents == 1")
    (finding,) = prices.report("--only", "behavior", *flags, "--emit-tests", "test_found.py")["findings"]
    assert (finding["code"], finding["severity"]) == ("contract-violated", "error")
    assert finding["message"] == "discounted(1, 200) gives -1, and `result >= 0` is false"
    done = subprocess.run(
        [plain_python, "-m", "pytest", "test_found.py"], cwd=prices.path, capture_output=True, text=True
    )
    assert "assert False" in done.stdout


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"ensure": ["shop.prices.slug: ' ' not in result"]}, "but there is no proof"),
        ({"ensure": [DISCOUNTED + "False"], "assume": [DISCOUNTED + "cents > cents"]}, "it never returns"),
    ],
)
def test_an_undecided_contract_is_inconclusive(prices, options, reason):
    result, _ = prices.behavior(**options)
    assert (outcome(result), reason in detail(result, "contracts-hold")) == (["inconclusive"], True)


@pytest.mark.parametrize(
    ("flag", "text", "cure"),
    [
        ("--ensure", "result >= 0", 'Write "pkg.mod.f: EXPR"'),
        ("--ensure", DISCOUNTED + "result >=", "write one Python expression"),
        ("--ensure", "shop.prices.discount: result", "Did you mean shop.prices.discounted?"),
        ("--ensure", DISCOUNTED + "price > 0", "Use cents, percent, result"),
        ("--assume", DISCOUNTED + "cents > 0", "Add --ensure"),
    ],
)
def test_a_bad_contract_names_the_cure(prices, flag, text, cure):
    done = prices.rlm("verify", flag, text)
    assert (done.returncode, cure in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    "loosened", ["", 'ensure = ["shop.prices.double: result >= n"]\nassume = ["shop.prices.double: n > 0"]\n']
)
def test_a_change_cannot_drop_or_weaken_its_own_contract(prices, loosened):
    prices.commit({"rlm.toml": 'ensure = ["shop.prices.double: result >= n"]\n'}).write({"rlm.toml": loosened})
    assert outcome(prices.behavior()[0]) == ["failed", "contract-violated shop/prices.py:12"]
    assert prices.behavior(config_from="head")[0].verdict != "failed"
