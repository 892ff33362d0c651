import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rlm_cli.memo import Memo


def fail():
    raise LookupError


def test_a_plain_memo_keeps_values_and_exceptions():
    memo = Memo()
    assert [memo.once("key", lambda value=value: value) for value in (1, 2)] == [1, 1]
    for compute in (fail, lambda: 1):
        with pytest.raises(LookupError):
            memo.once("other", compute)


def test_a_bounded_memo_drops_the_least_recently_used():
    memo, computed = Memo(most=2), []
    for key in "abacab":
        memo.once(key, lambda key=key: computed.append(key))
    assert computed == list("abcb")


def test_who_waits_on_a_bounded_memo_does_not_inherit_a_failure():
    memo, has_begun, may_fail = Memo(most=2), threading.Event(), threading.Event()

    def fail_later():
        has_begun.set()
        may_fail.wait()
        fail()

    with ThreadPoolExecutor() as pool:
        first = pool.submit(memo.once, "key", fail_later)
        has_begun.wait()
        second = pool.submit(memo.once, "key", lambda: "its own")
        threading.Timer(0.05, may_fail.set).start()
    assert (type(first.exception()), second.result()) == (LookupError, "its own")
