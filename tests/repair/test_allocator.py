"""The allocator, alone and steering a run."""

import random

import pytest
from support.scripted import block

from rlm_cli import ComputeAllocator, ModelTier
from rlm_cli.repair.budget.allocation import Experience

PRICES = {"fast": (1, 5), "balanced": (2, 10), "powerful": (4, 20)}
TIERS = "".join(
    f'models.{tier} = "openai:{tier}"\nprices."openai:{tier}" = {list(price)}\n' for tier, price in PRICES.items()
)
WIDE = {"files": 12, "modules": 9, "call_sites": 60, "tests": 40}
GOOD = block("shop/cart.py", "def total(prices: list[int]) -> int:\n    return sum(prices, 0)")


def allocate(request="tidy it", context=None, history=(), **options):
    return ComputeAllocator(prices=PRICES, history=history).allocate(request, context, **options)


@pytest.mark.parametrize(
    "harder",
    [
        {"request": "tidy it across several files"},
        {"request": "tidy every use"},
        {"request": "redesign it"},
        {"request": "tidy it thoroughly"},
        {"request": "find the race condition"},
        {"context": WIDE},
        {"task_type": "debug"},
    ],
)
def test_wording_extent_and_type_make_a_task_harder(harder):
    assert allocate(**harder).difficulty > allocate().difficulty > allocate("a quick tidy").difficulty


def test_an_easy_task_gets_a_cheap_line_and_a_hard_one_a_stronger_tree():
    easy, hard = allocate(), allocate("redesign it across all modules", WIDE)
    assert (easy.model_tier, easy.strategy, easy.parallel_calls, easy.depth_budget) == ("fast", "linear", 1, 3)
    assert (hard.model_tier != "fast", hard.strategy, hard.parallel_calls) == (True, "best-first", 3)
    assert "architectural" in hard.reasoning and "answering once" in easy.reasoning


def test_effort_shifts_the_trade_off():
    fast, balanced, thorough = (allocate("split it", effort=effort) for effort in ("fast", "balanced", "thorough"))
    assert fast.timeout_ms < balanced.timeout_ms < thorough.timeout_ms
    assert (fast.parallel_calls, thorough.parallel_calls) == (1, 3)


def test_failures_and_history_move_it_to_a_stronger_tier():
    assert allocate(failures=["fast"] * 3).model_tier != "fast"
    past = [Experience("code", allocate().difficulty, ModelTier.FAST, 2, False)] * 12
    assert allocate(history=past).model_tier != "fast"
    assert "fast solved 0 of 12" in allocate(history=past).reasoning
    assert allocate(history=[Experience("debug", 0.95, ModelTier.FAST, 2, False)] * 12).model_tier == "fast"


def test_history_decides_whether_a_model_is_worth_a_tree():
    def strategy(request, runs, attempts, solved, **options):
        difficulty = allocate(request).difficulty
        past = [Experience("code", difficulty, ModelTier.BALANCED, attempts, solved)] * runs
        return ComputeAllocator(prices={"balanced": (2, 10)}, history=past).allocate(request, **options).strategy

    assert [strategy("tidy it", runs, 3, False) for runs in (0, 1, 2)] == ["linear", "linear", "best-first"]
    assert strategy("tidy it", 12, 1, True) == strategy("tidy it", 12, 3, False, effort="fast") == "linear"
    hard = "redesign it across all modules"
    assert [strategy(hard, runs, 1, True) for runs in (0, 12)] == ["best-first", "linear"]


def test_a_weak_tier_leads_to_a_tree_only_if_the_others_fail_too():
    past = {tier: [Experience("code", allocate().difficulty, tier, 3, False)] * 12 for tier in ModelTier}
    assert allocate(history=past[ModelTier.FAST]).strategy == "linear"
    assert allocate(history=[run for runs in past.values() for run in runs]).strategy == "best-first"


def test_it_never_plans_past_the_budget():
    chance, depths = random.Random(6), set()
    for _ in range(200):
        budget = chance.choice([0, 10 ** chance.uniform(-3, 1)])
        context = {"files": chance.randint(0, 30), "tokens": chance.randint(100, 60_000)}
        effort = chance.choice(["fast", "balanced", "thorough"])
        plan = allocate(chance.choice(["", "redesign all files"]), context, total_budget=budget, effort=effort)
        assert plan.estimated_cost <= budget and plan.parallel_calls <= 3
        depths.add(plan.depth_budget)
    assert depths == {0, 1, 2, 3, 4}
    assert ComputeAllocator().allocate("tidy it", total_budget=0.5).estimated_cost > 0


@pytest.mark.parametrize(("issues", "outcome"), [([], "verified"), (["It is not tidy."], "not-found")])
def test_an_approval_that_lists_faults_is_put_to_a_stronger_tier(shop, server, issues, outcome):
    def verdict(request):
        return {"passed": request.body["model"] == "fast", "score": 0.9, "issues": issues, "suggestions": []}

    shop.commit({"rlm.toml": TIERS})
    flags = ("--base-url", server.will(GOOD, verdict=[verdict]).url(), "--only", "tests")
    assert shop.repair("refactor", "a quick tidy of total", *flags)["outcome"] == outcome
    assert [request.body["model"] for request in server.asked("verdict")] == ["fast", "balanced"][: len(issues) + 1]


def test_a_run_escalates_when_checks_keep_failing_and_the_next_one_knows(shop, server):
    shop.commit({"rlm.toml": TIERS})
    server.will(lambda request: "Hm." if request.body["model"] == "fast" else GOOD)
    flags = ("refactor", "tidy total", "--base-url", server.url(), "--only", "tests")
    report = shop.repair(*flags)
    assert (report["outcome"], report["allocation"]["model_tier"]) == ("verified", "fast")
    assert "took over from fast" in report["escalations"][0]
    assert 0 < report["spent_usd"] == pytest.approx(sum_of_costs(report["tree"]))
    assert "fast solved 0 of 1" in shop.repair(*flags, "--dry-run")["allocation"]["reasoning"]


def sum_of_costs(step):
    return step["cost_usd"] + sum(map(sum_of_costs, step["children"]))
