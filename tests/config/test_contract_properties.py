from hypothesis import given
from hypothesis import strategies as st
from support.properties import DOTTED, jumbles, seeded

from rlm_cli import RlmError
from rlm_cli.config.settings import read_setting, split_contract

EXPRESSIONS = st.recursive(
    st.sampled_from(["result", "n", "0", "'a: b'", "n[1:2]", "{1: 2}", "(lambda: 1)()"]),
    lambda part: st.tuples(part, st.sampled_from(["<=", "==", "and", "+"]), part).map(lambda p: f"({' '.join(p)})"),
)


@seeded(100)
@given(name=DOTTED, expression=EXPRESSIONS, gap=st.sampled_from([":", ": ", " :  "]))
def test_a_contract_comes_apart_at_its_first_colon(name, expression, gap):
    (contract,) = read_setting("ensure", [f" {name}{gap}{expression} "], "--ensure")
    assert split_contract(contract) == (name, expression)


@seeded(300)
@given(jumbles("a.f", ":", " ", "result", "(", ")", "\n", "\0", "(yield)", ":=", "await ", "'", "#"))
def test_any_contract_is_one_expression_or_is_refused_with_a_cure(text):
    try:
        (contract,) = read_setting("ensure", [text], "--ensure")
    except RlmError as error:
        assert error.cure
    else:
        assert compile(split_contract(contract)[1], "contract", "eval")
