"""Servers that refuse parts of a request, models that think too long, and accounts that run dry."""

import dataclasses

import pytest
from support.scripted import APPROVAL, Fail, Say, block, connected

from rlm_cli.repair.budget.metered import CostTally
from rlm_cli.repair.llm.protocol import Message, ModelUnavailableError, Prompt, ProviderError, Usage

GOOD = block("shop/cart.py", "def total(prices: list[int]) -> int:\n    return sum(prices, 0)")
PROMPT = Prompt("Be brief.", (Message("user", "hello"),), 4000)
ONLY_THOUGHT = Say("", stop="max_tokens", output=4000)
both = pytest.mark.parametrize("provider", ["anthropic", "openai"])


def refactor(repo, *flags):
    return repo.repair("refactor", "start the sum in total from 0", "--only", "tests", *flags)


@both
@pytest.mark.parametrize("refusal", [Fail(400, "unavailable now"), Fail(500, "response_format must be text")])
def test_a_schema_that_is_refused_is_left_out_from_then_on(server, provider, refusal):
    model, _ = connected(server.will(lambda request: refusal if request.has_schema else "{}"), provider)
    prompt = dataclasses.replace(PROMPT, schema={"type": "object"})
    assert [model.ask(prompt, CostTally()).text for _ in range(2)] == ["{}", "{}"]
    assert [request.has_schema for request in server.requests] == [True, False, False]


def test_the_judge_gives_its_verdict_on_a_server_without_schemas(shop, server):
    server.will(GOOD, verdict=[lambda request: Fail(400) if request.has_schema else APPROVAL])
    assert refactor(shop, *server.flags())["outcome"] == "verified"
    assert [request.has_schema for request in server.asked("verdict")] == [True, False]


def test_a_server_that_refuses_max_tokens_gets_its_newer_name(server):
    refusal = Fail(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
    model, _ = connected(server.will(lambda request: refusal if "max_tokens" in request.body else "hi"), "openai")
    assert [model.ask(PROMPT, CostTally()).text for _ in range(2)] == ["hi", "hi"]
    assert [request.body.get("max_completion_tokens") for request in server.requests] == [None, 4000, 4000]


@both
def test_a_cap_above_the_models_own_is_lowered_to_that(server, provider):
    model, _ = connected(server.will(Fail(400, "max_tokens: 4000 > 2048, the most for old-20240307"), "hi"), provider)
    assert model.ask(PROMPT, CostTally()).text == "hi"
    assert server.requests[-1].body["max_tokens"] == 2048


@both
def test_a_request_that_is_refused_in_every_form_is_a_clear_stop(server, provider):
    model, ledger = connected(server.will(Fail(400, "max_tokens is not supported, nor is effort")), provider)
    with pytest.raises(ModelUnavailableError, match="nor is effort"):
        model.ask(dataclasses.replace(PROMPT, schema={"type": "object"}, thinks_briefly=True), CostTally())
    assert ledger.calls <= 4 and ledger.spent == 0


@both
def test_tokens_written_to_the_cache_are_counted_at_their_price(server, provider):
    model, ledger = connected(server.will(Say("hi", input=1000, written=800, output=10)), provider)
    model.ask(PROMPT, CostTally())
    assert ledger.usage == Usage(input=200, output=10, cache_write=800)
    assert ledger.spent == pytest.approx(0.002 + 0.001 + 0.01)


@both
def test_an_overload_before_any_content_costs_only_what_was_reported(server, provider):
    model, ledger = connected(server.will(Say(input=100, fault="overloaded at once")), provider, budget=0.5)
    with pytest.raises(ProviderError, match=r"Overloaded.*tried 4 times"):
        model.ask(PROMPT, CostTally())
    assert ledger.usage == (Usage(400, 4) if provider == "anthropic" else Usage())
    assert ledger.spent == pytest.approx(model.price(ledger.usage))


def test_faults_that_use_up_the_budget_are_named_as_the_cause(server):
    model, _ = connected(server.will(Say("pa", fault="overloaded")), "anthropic", budget=0.42)
    with pytest.raises(ProviderError, match="Overloaded") as raised:
        model.ask(PROMPT, CostTally())
    assert "--budget" not in str(raised.value)


@both
@pytest.mark.parametrize("cut", [ONLY_THOUGHT, Say("<think>Well", stop="max_tokens")])
def test_a_reply_that_is_all_thinking_is_asked_for_again_with_less_effort_and_more_room(server, provider, cut):
    model, _ = connected(server.will(cut, "hi"), provider)
    assert [model.ask(PROMPT, CostTally()).text for _ in range(2)] == ["hi", "hi"]
    assert [(r.effort, r.body["max_tokens"]) for r in server.requests] == [(None, 4000), ("low", 8000), ("low", 8000)]


@both
def test_a_model_that_takes_no_effort_still_gets_more_room(server, provider):
    model, _ = connected(server.will(ONLY_THOUGHT, Fail(400, "effort is unknown"), "hi"), provider)
    assert model.ask(PROMPT, CostTally()).text == "hi"
    assert (server.requests[-1].effort, server.requests[-1].body["max_tokens"]) == (None, 8000)


def test_a_model_that_never_stops_thinking_is_given_up_after_two_calls(server):
    model, ledger = connected(server.will(ONLY_THOUGHT), "anthropic")
    with pytest.raises(ModelUnavailableError, match="--max-tokens"):
        model.ask(PROMPT, CostTally())
    assert ledger.calls == 2


def test_max_tokens_sets_the_room_for_a_reply(shop, server):
    refactor(shop, *server.will("GIVE UP: no").flags(), "--max-tokens", "200000")
    assert server.asked()[0].body["max_tokens"] == 50_000


@both
@pytest.mark.parametrize(
    "limit",
    [
        Fail(429, code="enforced_spend_limit_reached"),
        Fail(429, code="project_spend_limit_exceeded"),
        Fail(400, "You have reached your specified API usage limits."),
        Fail(400, "Your credit balance is too low."),
    ],
)
def test_a_spend_limit_is_named_at_once(server, provider, limit):
    model, ledger = connected(server.will(limit), provider)
    with pytest.raises(ProviderError, match="spend limit") as raised:
        model.ask(PROMPT, CostTally())
    assert ledger.calls == 1 and not isinstance(raised.value, ModelUnavailableError)


@pytest.fixture
def tiered(shop):
    return shop.commit({"rlm.toml": 'models = { fast = "openai:small", powerful = "openai:large" }\n'})


@pytest.mark.parametrize("strategy", ["linear", "bfs"])
@pytest.mark.long_table
def test_another_tier_takes_over_from_a_model_that_the_account_may_not_use(tiered, server, strategy):
    def unless_asked_first(reply):
        refusal = Fail(400, "this model needs data retention")
        return lambda request: refusal if request.body["model"] == server.requests[0].body["model"] else reply

    server.will(unless_asked_first(GOOD), plans=[unless_asked_first({"plans": ["one way", "by another"]})])
    report = refactor(tiered, "--base-url", server.url(), "--strategy", strategy)
    assert report["outcome"] == "verified"
    assert [("took over" in said, "data retention" in said) for said in report["escalations"]] == [(True, True)]
    assert report["model_judged"]["model"] != f"openai:{server.requests[0].body['model']}"


def test_the_run_stops_when_no_tier_is_left(tiered, server):
    report = refactor(tiered, "--base-url", server.will(Fail(404)).url(), "--strategy", "linear")
    assert (report["exit"], report["outcome"]) == (3, "provider-error")
    assert sorted(request.body["model"] for request in server.requests) == ["large", "small"]
