"""Speaks the Language Server Protocol with a running pyright, one question at a time."""

import json
import os
import re
import select
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rlm_cli.errors import CannotCheckError

_MOST_SECONDS_AN_ANSWER = 900
_POLL_SECONDS = 0.1
_HEADER = re.compile(rb"Content-Length: (\d+).*?\r\n\r\n", re.DOTALL)


class ServerConnection:
    """`raise_if_stopped` is called again and again while it waits. `python` is the project's interpreter."""

    STREAMS = (subprocess.PIPE, subprocess.PIPE, subprocess.DEVNULL)

    def __init__(self, child: "subprocess.Popen[bytes]", raise_if_stopped: Callable[[], None], python: Path) -> None:
        assert child.stdin and child.stdout
        self._input, self._output = child.stdin, child.stdout.fileno()
        self.raise_if_stopped = raise_if_stopped
        self._settings = {"python": {"pythonPath": str(python)}}
        self._unread = b""
        self._asked = 0
        self._versions: dict[Path, int] = {}

    def initialize(self, folder: Path) -> None:
        """Open the folder that holds pyrightconfig.json."""
        # For a client that pulls diagnostics, the server checks only what it is asked about.
        abilities = {
            "workspace": {"configuration": True},
            "textDocument": {"diagnostic": {"dynamicRegistration": True}, "hover": {"contentFormat": ["markdown"]}},
        }
        folders = [{"uri": folder.as_uri(), "name": "rlm"}]
        self.ask("initialize", {"processId": os.getpid(), "workspaceFolders": folders, "capabilities": abilities})
        self.tell("initialized", {})
        self.tell("workspace/didChangeConfiguration", {"settings": {}})

    def show(self, file: Path, text: str) -> None:
        """Have the server take this text for the file's content from now on."""
        version = self._versions[file] = self._versions.get(file, 0) + 1
        document = {"uri": file.as_uri(), "version": version}
        if version == 1:
            self.tell("textDocument/didOpen", {"textDocument": document | {"languageId": "python", "text": text}})
        else:
            self.tell("textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": text}]})

    def tell(self, method: str, params: dict[str, Any]) -> None:
        self._send({"method": method, "params": params})

    def ask(self, method: str, params: dict[str, Any]) -> Any:
        """Wait for the answer, and meanwhile answer the server's own requests for settings."""
        self._asked += 1
        self._send({"id": self._asked, "method": method, "params": params})
        deadline = time.monotonic() + _MOST_SECONDS_AN_ANSWER
        while "method" in (message := self._receive(deadline)):
            if "id" in message:
                sections = [item.get("section") for item in (message.get("params") or {}).get("items", [])]
                self._send({"id": message["id"], "result": [self._settings.get(name) for name in sections] or None})
        if "error" in message:
            raise CannotCheckError(f"pyright's language server failed: {message['error'].get('message')}")
        return message.get("result")

    def _send(self, message: dict[str, Any]) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        try:
            self._input.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            self._input.flush()
        except OSError as error:
            raise CannotCheckError("pyright's language server stopped") from error

    def _receive(self, deadline: float) -> dict[str, Any]:
        while True:
            header = _HEADER.search(self._unread)
            if header and len(self._unread) >= (end := header.end() + int(header[1])):
                body, self._unread = self._unread[header.end() : end], self._unread[end:]
                return json.loads(body)
            self.raise_if_stopped()
            if time.monotonic() > deadline:
                raise CannotCheckError("pyright's language server did not answer")
            if select.select([self._output], [], [], _POLL_SECONDS)[0]:
                if not (more := os.read(self._output, 1 << 16)):
                    raise CannotCheckError("pyright's language server stopped")
                self._unread += more
