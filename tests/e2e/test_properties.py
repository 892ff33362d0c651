"""Seeded properties of the parsers: patches, model replies, requests and contracts."""

import contextlib

from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from rlm_cli import RlmError
from rlm_cli.codemods.request import Request, parse_request
from rlm_cli.config.settings import read_setting, split_contract
from rlm_cli.git.patch import apply_patch, patch_message
from rlm_cli.git.repository import Repository
from rlm_cli.git.snapshot import of_commit
from rlm_cli.repair.edits.applying import apply_edits
from rlm_cli.repair.edits.reply import EditError, read_reply
from rlm_cli.repair.excerpts import VisibleCode


def seeded(examples):
    return settings(
        max_examples=examples, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )


def jumbles(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=4), max_size=14).map("".join)


# Lines that look like the parts of a patch, or of what it is pasted into.
CONTENT = st.lists(
    st.sampled_from(["a = 1", "", "\tb", "é", "```", "```diff", "-- a/x", "++ b/x", "@@ -1 +1 @@", "~~~", "---"]),
    max_size=6,
)
SAVED = {
    "as it is": lambda patch: patch,
    "CRLF": lambda patch: patch.replace(b"\n", b"\r\n"),
    "BOM": lambda patch: b"\xef\xbb\xbf" + patch,
    "no final newline": lambda patch: patch.removesuffix(b"\n"),
    "fenced": lambda patch: b"Here:\n\n```diff\n" + patch + b"```\n\nDone.\n",
    "fenced in a list": lambda patch: (
        b"1. Apply:\n" + b"".join(b"   " + line for line in (b"```diff\n" + patch + b"```\n").splitlines(True))
    ),
    "stripped by an editor": lambda patch: patch.replace(b"\n \n", b"\n\n"),
}


@seeded(60)
@given(
    old=CONTENT,
    new=CONTENT,
    end=st.sampled_from(["\n", ""]),
    name=st.sampled_from(["a.py", "b/c d.md", "é.txt"]),
    options=st.sampled_from([(), ("--no-prefix",), ("--unified=1",)]),
    form=st.sampled_from(list(SAVED)),
)
def test_a_patch_gives_the_tree_that_it_was_made_from(repo, old, new, end, name, options, form):
    repository = Repository.find(repo.path)
    base = of_commit(repository, None, "").with_files({name: "\n".join([*old, ""]).encode()})
    head = base.with_files({name: ("\n".join(new) + end).encode()})
    patch = repository.run("diff", *options, base.tree, head.tree)
    assert not patch or apply_patch(base, SAVED[form](patch), "") == head


@seeded(100)
@given(
    jumbles(
        "diff --git a/a b/a\n",
        "--- a/a\n",
        "+++ b/a\n",
        "--- /dev/null\n",
        "@@ -0,0 +1 @@\n",
        "+x\n",
        "-x\n",
        "```\n",
        "\r",
        "Subject: ",
        "---\n",
    )
)
def test_any_text_is_a_patch_or_is_refused_with_a_cure(repo, text):
    patch, base = text.encode(errors="replace"), of_commit(Repository.find(repo.path), None, "")
    try:
        assert set(apply_patch(base, patch, "").entries) <= {"a", "b/a"}
    except RlmError as error:
        assert error.cure and "git apply failed" not in error.cause
    assert patch_message(patch) in text.replace("\r\n", "\n")


BODIES = st.lists(st.sampled_from(["n += 1", "n -= 2", "n = n * 3", "print('```')", "'======='", "# é"]), max_size=4)


def function(body):
    return "def f(n):\n" + "".join(f"    {line}\n" for line in [*body, "return n"])


@seeded(60)
@given(
    new=BODIES,
    before=st.sampled_from(["", "Here is the fix:\n\n", "## Plan\n1. Edit `a.py`.\n\n"]),
    fence=st.sampled_from(["", "```\n", "````\n"]),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_a_block_does_what_it_says_whatever_surrounds_it(repo, new, before, fence, ending):
    old, rest = function(["n //= 7"]), "\n\ndef g():\n    return 0\n"
    change = (repo if (repo.path / "a.py").exists() else repo.commit({"a.py": old + rest})).change()
    reply = f"{before}a.py\n{fence}<<<<<<< SEARCH\n{old}=======\n{function(new)}>>>>>>> REPLACE\n{fence}"
    edits = read_reply(reply.replace("\n", ending), change.head.entries).edits
    assert apply_edits(change.head, edits, VisibleCode(change), ["a.py"]).read("a.py").decode() == function(new) + rest


@seeded(300)
@given(
    jumbles(
        "a.py\n",
        "<<<<<<< SEARCH\n",
        "=======\n",
        ">>>>>>> REPLACE\n",
        "```python\n",
        "```\n",
        "--- a/a.py\n",
        "+++ b/a.py\n",
        "@@\n",
        "+x\n",
        "def f():\n",
        "    pass\n",
    )
)
def test_any_reply_is_read_or_sent_back_whatever_its_line_endings(text):
    def read(reply):
        with contextlib.suppress(EditError):
            return read_reply(reply, {"a.py"}).edits
        return "sent back"

    assume("\r" not in text)
    assert read(text) == read(text.replace("\n", "\r\n"))


NAMES = st.from_regex(r"[a-z_é]{1,6}_[a-z0-9]{0,3}", fullmatch=True)
DOTTED = st.lists(NAMES, min_size=1, max_size=3).map(".".join)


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
    assert parse_request(text + end) == Request("rename", target, new, parameter)
    assert parse_request(f"{text} and add a test") is None


@seeded(200)
@given(jumbles("rename ", "move ", "parameter ", "the ", "of ", " to ", "a.b", "c", "/", ".py", "::", "`"))
def test_a_request_names_only_what_its_text_holds(text):
    request = parse_request(text)
    assert request is None or set(request.target + request.new) <= {*text, "."}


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
