"""Carries typed messages between rlm and its child processes, over pipes or through an append-only file.

A message is built from plain data, paths, and from rlm's own dataclasses, named tuples and enums. It is pickled with a
protocol that every supported Python reads, and nothing else can be written or read, so that no object of the project
under test ever crosses. The probes are `rlm_cli.probes` in rlm and `_rlm` in the project's interpreter, and a message
class has the same meaning under both names.
"""

from __future__ import annotations

import builtins
import enum
import fcntl
import importlib
import os
import pickle
from functools import lru_cache
from io import BytesIO
from pathlib import PosixPath
from select import POLLIN, poll
from typing import Any

# Bound now, because the code under test may replace them. pickle takes `__import__` from its caller's builtins.
__builtins__ = vars(builtins).copy()
_read, _write = os.read, os.write
# Out of reach of a function that is given a small number and closes it.
_HIGH_DESCRIPTOR = 231
_LENGTH_BYTES = 4
_OWN_PACKAGES = ("rlm_cli.", "_rlm.")
_PROBE_PACKAGES = ("rlm_cli.probes.", "_rlm.")
_STANDARD_CLASSES = {"complex": complex, "PosixPath": PosixPath}


class MessageError(ValueError):
    """A value cannot be sent as a message, or what arrived is not a message."""


@lru_cache(maxsize=256)
def _is_message_class(kind: type) -> bool:
    is_own = str(kind.__module__).startswith(_OWN_PACKAGES)
    is_record = issubclass(kind, (tuple, enum.Enum)) or hasattr(kind, "__dataclass_fields__")
    return (is_own and is_record) or kind in _STANDARD_CLASSES.values()


@lru_cache(maxsize=256)
def _message_class(module: str, name: str) -> type:
    """The class that the other process knows by this name."""
    for package in _PROBE_PACKAGES:
        if module.startswith(package):
            module = f"{__package__}.{module[len(package) :]}"
            break
    is_own = module.startswith(_OWN_PACKAGES)
    kind = getattr(importlib.import_module(module), name) if is_own else _STANDARD_CLASSES.get(name)
    if not isinstance(kind, type) or not _is_message_class(kind):
        raise MessageError(f"{module}.{name} cannot be part of a message")
    return kind


class _Encoder(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """pickle asks this about every value that is not of a basic built-in type."""
        kind = value if issubclass(type(value), type) else type(value)
        if not _is_message_class(kind):
            raise MessageError(f"a {kind.__name__} cannot be part of a message")
        # Versions of Python pickle an enum's members in different ways.
        return (kind, (value.value,)) if isinstance(value, enum.Enum) else NotImplemented


class _Decoder(pickle.Unpickler):
    def find_class(self, module: str, name: str, /) -> type:
        return _message_class(module, name)


def encode(message: object) -> bytes:
    """The message as bytes that begin with their own length."""
    body = BytesIO()
    _Encoder(body, protocol=5).dump(message)
    return body.tell().to_bytes(_LENGTH_BYTES, "big") + body.getvalue()


def _decode(body: bytes) -> Any:
    try:
        return _Decoder(BytesIO(body)).load()
    except Exception as error:  # Damaged data can make pickle raise nearly anything.
        raise MessageError(f"a message could not be read: {error}") from error


def out_of_reach(descriptor: int) -> int:
    """A copy of the descriptor that the code under test is unlikely to touch, and that no program inherits."""
    return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _HIGH_DESCRIPTOR)


class Channel:
    """One end of a conversation over two file descriptors, which may be the same one."""

    def __init__(self, incoming: int, outgoing: int) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._poll = poll()
        self._poll.register(incoming, POLLIN)

    @classmethod
    def take_over_standard_streams(cls) -> Channel:
        """Talk over stdin and stdout, and discard whatever else the process prints."""
        channel = cls(out_of_reach(0), out_of_reach(1))
        nowhere = os.open(os.devnull, os.O_RDWR)
        for number in (0, 1, 2):
            os.dup2(nowhere, number)
        return channel

    @classmethod
    def appending_to(cls, log: str) -> Channel:
        """Send to a file that `LogReader` reads. What was sent survives a crash, and processes may share the file."""
        descriptor = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        return cls(descriptor, descriptor)

    def send(self, message: object) -> None:
        data = encode(message)
        while data:
            data = data[_write(self._outgoing, data) :]

    def is_ready(self, seconds: float) -> bool:
        """Wait that long at most for a message to begin, or for the other end to close."""
        return bool(self._poll.poll(seconds * 1000))

    def receive(self, seconds: float | None = None) -> Any:
        """Raises TimeoutError after that much silence, and EOFError if the other end has closed."""
        return _decode(self._take(int.from_bytes(self._take(_LENGTH_BYTES, seconds), "big"), seconds))

    def _take(self, size: int, seconds: float | None) -> bytes:
        data = bytearray()
        while len(data) < size:
            if seconds is not None and not self.is_ready(seconds):
                raise TimeoutError
            if not (more := _read(self._incoming, size - len(data))):
                raise EOFError
            data += more
        return bytes(data)


def read_request() -> Any:
    """The message that this process was given on stdin."""
    return Channel(0, 1).receive()


class LogReader:
    """Reads the messages of a file that a child process may still be writing."""

    def __init__(self, log: str | os.PathLike[str]) -> None:
        self._log = log
        self._offset = 0

    def read_new(self) -> list[Any]:
        """The messages since the last call. One that is only partly written is left for the next call."""
        messages = []
        if os.path.exists(self._log):
            with open(self._log, "rb") as file:
                file.seek(self._offset)
                while len(length := file.read(_LENGTH_BYTES)) == _LENGTH_BYTES:
                    size = int.from_bytes(length, "big")
                    if len(body := file.read(size)) < size:
                        break
                    messages.append(_decode(body))
                    self._offset = file.tell()
        return messages
