"""A memo does a piece of work once, however many threads ask for it."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    """Remembers results by key.

    A plain memo keeps every value and every exception, so it belongs on an object that lives for one run or one change.
    A memo that lives longer is given `most`. It keeps only that many values, dropping the least recently used, and it
    keeps no exception, because one run's failure (its time limit, say) must not become the next run's answer.
    """

    def __init__(self, most: int | None = None) -> None:
        self._most = most
        self._lock = threading.Lock()
        self._results: dict[Hashable, Future[Any]] = {}

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the value for a key. The first caller computes it, and the others wait."""
        mine: Future[T] = Future()
        while (result := self._claim(key, mine)) is not mine:
            if self._most is None or result.exception() is None:
                return result.result()
        try:
            mine.set_result(compute())
        except BaseException as error:
            with self._lock:
                if self._most is not None and self._results.get(key) is mine:
                    del self._results[key]
            mine.set_exception(error)
        return mine.result()

    def _claim(self, key: Hashable, mine: Future[T]) -> Future[T]:
        with self._lock:
            result = self._results[key] = self._results.pop(key, mine)  # The most recently used comes last.
            if self._most is not None and len(self._results) > self._most:
                del self._results[next(iter(self._results))]
            return result
