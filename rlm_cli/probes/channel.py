"""Messages of plain data over pipes."""

from __future__ import annotations

import fcntl
import marshal
import os
from select import poll
from typing import Any

# Bound now, because the code under test may replace them.
_read, _write = os.read, os.write
# Out of reach of a function that is given a small number and closes it.
_HIGH_DESCRIPTOR = 231


class Channel:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._poll = poll()
        self._poll.register(incoming, 1)

    @classmethod
    def take_over_standard_streams(cls) -> Channel:
        channel = cls(*(fcntl.fcntl(number, fcntl.F_DUPFD_CLOEXEC, _HIGH_DESCRIPTOR) for number in (0, 1)))
        nowhere = os.open(os.devnull, os.O_RDWR)
        for number in (0, 1, 2):
            os.dup2(nowhere, number)
        return channel

    def send(self, message: Any) -> None:
        data = marshal.dumps(message)
        data = len(data).to_bytes(4, "big") + data
        while data:
            data = data[_write(self._outgoing, data) :]

    def receive(self, seconds: float | None = None) -> Any:
        return marshal.loads(self._take(int.from_bytes(self._take(4, seconds), "big"), seconds))

    def _take(self, size: int, seconds: float | None) -> bytes:
        data = b""
        while len(data) < size:
            if seconds is not None and not self._poll.poll(seconds * 1000):
                raise TimeoutError
            if not (more := _read(self._incoming, size - len(data))):
                raise EOFError
            data += more
        return data
