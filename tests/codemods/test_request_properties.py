from hypothesis import given
from hypothesis import strategies as st
from support.properties import DOTTED, NAMES, jumbles, seeded

from rlm_cli.codemods.operations import Rename, RenameParameter
from rlm_cli.codemods.request import parse_request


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
    assert parse_request(text + end) == (RenameParameter(target, new, parameter) if parameter else Rename(target, new))
    assert parse_request(f"{text} and add a test") is None


@seeded(200)
@given(jumbles("rename ", "move ", "parameter ", "the ", "of ", " to ", "a.b", "c", "/", ".py", "::", "`"))
def test_a_request_names_only_what_its_text_holds(text):
    request = parse_request(text)
    assert request is None or set(request.target + request.new) <= {*text, "."}
