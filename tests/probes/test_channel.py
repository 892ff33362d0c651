"""Messages cross whole and typed, and nothing else crosses at all."""

import os
import pickle
from collections import OrderedDict
from pathlib import Path
from unittest import mock

import pytest

from rlm_cli.behavior.proof.queries import Solution, SolverReply
from rlm_cli.probes.channel import Channel, LogReader, MessageError, encode
from rlm_cli.probes.load_modules import ModuleToLoad


@pytest.fixture
def pipe():
    ends = os.pipe()
    yield ends
    for end in ends:
        os.close(end)


@pytest.mark.parametrize(
    "message",
    [
        Solution(SolverReply.POSSIBLE, {"n": 2**80}),
        ModuleToLoad("a.py", "a", None, False),
        {"plain": [1.5, 2j, b"\xff", "\udcff", frozenset({1}), None, Path("a/b")]},
    ],
)
def test_a_message_arrives_as_it_was_sent(pipe, message):
    channel = Channel(*pipe)
    channel.send(message)
    arrived = channel.receive()
    assert (type(arrived), arrived) == (type(message), message)


@pytest.mark.parametrize("value", [object(), OrderedDict(), print, int, type("Text", (str,), {})("a")])
def test_a_foreign_object_cannot_be_sent(value):
    with pytest.raises(MessageError, match="cannot be part of a message"):
        encode([value])


@pytest.mark.parametrize("body", [pickle.dumps(OrderedDict()), pickle.dumps(Channel), b"noise"])
def test_what_is_not_a_message_is_not_read(pipe, body):
    os.write(pipe[1], len(body).to_bytes(4, "big") + body)
    with pytest.raises(MessageError):
        Channel(*pipe).receive()


def test_a_test_that_replaces_builtins_does_not_stop_a_message():
    message = ModuleToLoad("a.py", "a", None, False)
    with mock.patch("builtins.__import__", side_effect=ImportError), mock.patch("builtins.issubclass", None):
        sent = encode(message)
    assert sent == encode(message)


def test_silence_is_a_time_out(pipe):
    with pytest.raises(TimeoutError):
        Channel(*pipe).receive(0.01)


def test_a_half_written_message_waits_for_the_next_read(tmp_path):
    log, second = tmp_path / "log", encode("second")
    reader = LogReader(log)
    assert reader.read_new() == []
    log.write_bytes(encode("first") + second[:6])
    assert reader.read_new() == ["first"]
    log.write_bytes(encode("first") + second)
    assert reader.read_new() == ["second"]
