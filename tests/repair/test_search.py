"""The thought tree, its strategies, and the limits that hold under any replies."""

import random
import threading
import time

import pytest
from support.scripted import block, failing_a_rule, swap

from rlm_cli import ThoughtTree
from rlm_cli.repair.assessor import Assessor
from rlm_cli.repair.budget import metered
from rlm_cli.repair.budget.ledger import Ledger, LimitReachedError
from rlm_cli.repair.budget.metered import CostTally, MeteredModel, RunLimits
from rlm_cli.repair.budget.prices import flat_price
from rlm_cli.repair.llm.protocol import Message, ModelReply, Prompt, ProviderError, Stop, Usage
from rlm_cli.repair.search.strategies import Ending, Strategy, search


class Maze:
    """A node's state is the way to it. `values` has those that are worth more than 0.1."""

    def __init__(self, **values):
        self.values, self.expanded = values, []

    def propose(self, node):
        self.expanded.append(node.state or "")
        return "a", "b"

    def develop(self, node):
        node.state = (node.state or "") + node.thought
        node.is_terminal = self.values.get(node.state) == 1

    def is_solution(self, node):
        return node.value_estimate >= 0.9

    def run(self, strategy, **limits):
        tree = ThoughtTree(evaluator=lambda node: self.values.get(node.state, 0.1), **limits)
        return search(tree, Strategy(strategy), self), self.expanded


@pytest.mark.parametrize(
    ("strategy", "order"),
    [("bfs", ["", "a", "b", "aa", "ba"]), ("dfs", ["", "a", "aa", "b", "ba"]), ("best-first", ["", "a", "b", "ba"])],
)
def test_each_strategy_has_its_order_and_skips_what_is_pruned(strategy, order):
    assert Maze(a=0.5, b=0.45, aa=0.4, ba=0.6, bab=1).run(strategy) == (Ending.SOLVED, order)


def test_a_line_is_never_pruned_and_a_tree_stops_when_it_gets_no_closer():
    assert Maze().run("linear", max_branches=1, max_depth=3) == (Ending.EXHAUSTED, ["", "a", "aa"])
    assert Maze(a=0.5, b=0.5, aa=0.5, ab=0.5, ba=0.5).run("bfs") == (Ending.STALLED, ["", "a", "b", "aa"])


def test_the_tree_keeps_its_limits_and_backtracks():
    tree = ThoughtTree("start", max_depth=1)
    first, second, third = tree.branch(["Inline the helper", "inline the helper.", "Use a table", "Loop", "Recurse"])
    assert (second.thought, tree.root.children) == ("Use a table", [first, second, third])
    second.state = "files"
    assert (tree.backtrack(second), tree.current, tree.branch(["deeper"])) == ("files", second, [])
    with pytest.raises(ValueError, match="not in this tree"):
        tree.backtrack(ThoughtTree().root)


class Chaos:
    """A model and a problem that do anything that the protocols allow. It keeps its own bill."""

    def __init__(self, seed):
        self.chance, self.lock, self.billed, self.requests = random.Random(seed), threading.Lock(), 0.0, 0
        self.price = flat_price(self.chance.uniform(0, 20), self.chance.uniform(0, 100), "anthropic")
        self.ledger = Ledger(self.chance.choice([0, 0.01, 0.1, 0.5, 2]), self.chance.randint(1, 60))
        self.model = MeteredModel("chaos", lambda: self, self.price, 64_000, RunLimits(self.ledger), {})

    def complete(self, prompt, seconds):
        roll, size = self.chance.random(), len(prompt.text.encode())
        usage = Usage(0, self.chance.choice([1, prompt.most_output]), cache_write=self.chance.randint(size // 4, size))
        with self.lock:
            self.requests += 1
            self.billed += self.price(usage) * (roll > 0.1)
        time.sleep(roll / 1000)
        if roll < 0.2:
            raise ProviderError("down", is_transient=roll > 0.01, may_be_billed=roll > 0.1)
        return ModelReply("", Stop.DONE, usage if roll > 0.3 else None)

    def propose(self, node):
        self.develop(None)
        return [str(self.chance.random()) for _ in range(self.chance.randint(0, 6))]

    def develop(self, node):
        self.model.ask(Prompt("", (Message("user", "é " * self.chance.randint(1, 2000)),), 2000), CostTally())

    def is_solution(self, node):
        return node.value_estimate > 0.97


def test_under_any_replies_spending_and_the_search_stay_within_their_limits(monkeypatch):
    monkeypatch.setattr(metered, "FIRST_PAUSE", 0)
    endings = set()
    for seed in range(300):
        chaos = Chaos(seed)
        chance, ledger = chaos.chance, chaos.ledger
        tree = ThoughtTree(
            evaluator=lambda _, c=chance: c.random(), max_branches=chance.randint(1, 4), max_depth=chance.randint(1, 4)
        )
        try:
            endings.add(search(tree, chance.choice(list(Strategy)), chaos))
        except (LimitReachedError, ProviderError) as error:
            endings.add(type(error))
        assert chaos.billed <= ledger.spent + 1e-12 <= ledger.budget + 2e-12, seed
        assert chaos.requests == ledger.calls <= ledger._most_calls, seed
        assert all(
            node.depth <= tree.max_depth and len(node.children) <= tree.max_branches for node in tree.root.walk()
        )
    assert endings >= {Ending.SOLVED, Ending.EXHAUSTED, LimitReachedError, ProviderError}


CART, BILL = "shop/cart.py", "shop/bill.py"


@pytest.mark.slow
def test_a_change_in_two_steps_is_found_past_a_first_step_that_fails(shop, server, monkeypatch):
    bill = "from shop.cart import total\n\n\ndef bill():\n    return total([1])\n"
    shop.commit(
        {BILL: bill, "tests/test_cart.py": "from shop.bill import bill\n\n\ndef test_bill():\n    assert bill() == 1\n"}
    )
    step = block(CART, "def total(*prices: int) -> int:\n    return sum(prices)")
    together, assessed, assess = threading.Barrier(3), [], Assessor._assess
    monkeypatch.setattr(
        Assessor, "_assess", lambda self, files, *rest: (assessed.append(files.tree), assess(self, files, *rest))[1]
    )

    def reply(request):
        together.wait(60)
        if "the third" in request.turns[-1]:
            return "I wonder."
        return swap(BILL, "total([1])", "total(1)") if len(request.turns) > 1 else step

    report = shop.repair(
        "refactor",
        "let total take *prices",
        *server.will(reply).flags(),
        "--strategy",
        "best-first",
        "--only",
        "tests,behavior",
        "--accept",
        "behavior-differs",
    )
    first = report["tree"]["children"]
    assert (report["outcome"], report["depth"], len(assessed)) == ("verified", 2, 2)
    assert sorted(child["fate"] for child in first) == ["duplicate", "failed", "unusable"]
    assert [bool(child["children"]) for child in first] == [child["fate"] == "failed" for child in first]
    # Each revision goes on from its own parent's conversation, and sees nothing of that one's siblings.
    assert all(request.turns[1] == step.strip() and "I wonder" not in request.text for request in server.asked()[3:])
    assert "|- " in shop.run("history", "last").stdout


def test_cheap_checks_cut_a_candidate_short(shop):
    from rlm_cli.config.loading import load_settings
    from rlm_cli.verify.chain import verification

    change = failing_a_rule(shop.break_total()).change()
    with verification(change, *load_settings(change, {"only": ("rules", "behavior")})) as chain:
        result = chain.decide(chain.conditions(), cheap_first=True)
    assert (result.verdict, result.behavior) == ("failed", ())
