"""Asking pyright's language server where names are declared."""

import json
import os
import re
import select
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from rlm_cli.change.snapshot import Snapshot
from rlm_cli.change.syntax import decode_source
from rlm_cli.errors import CannotCheckError
from rlm_cli.runners.pyright import checker_command
from rlm_cli.workspace.workspace import Workspace

_MOST_SECONDS_AN_ANSWER = 300
_POLL_SECONDS = 0.1
_HEADER = re.compile(rb"Content-Length: (\d+).*?\r\n\r\n", re.DOTALL)


class Position(NamedTuple):
    """Lines count from 1; columns count UTF-16 units from 0. The path is absolute outside the repository."""

    path: str
    line: int
    column: int


def typeshed() -> Path:
    return Path(checker_command()[-1]).parent / "dist/typeshed-fallback"


def declarations(workspace: Workspace, side: Snapshot, names: Sequence[Position]) -> list[list[Position]]:
    """For each name, where it is declared: nowhere, if pyright does not know the type that it is a member of."""
    copy, folder = workspace.copy(side, "analysis"), workspace.new_folder()
    *node, checker = checker_command()
    command = [*node, Path(checker).with_name("langserver.index.js"), "--stdio"]
    # An empty folder is the server's workspace, so that it reads only what the questions lead to.
    (folder / "pyrightconfig.json").write_text(json.dumps({"extraPaths": list(map(str, copy.overlay.roots))}))
    env = copy.environment() | {"NODE_COMPILE_CACHE": str(workspace.scratch / "node")}
    streams = (subprocess.PIPE, subprocess.PIPE, subprocess.DEVNULL)
    with workspace.children.started(command, cwd=folder, env=env, streams=streams) as child:
        server = _Connection(child, workspace, {"python": {"pythonPath": str(copy.overlay.python)}})
        # A client that pulls diagnostics, and then never does, spares the server from checking anything.
        abilities = {
            "workspace": {"configuration": True},
            "textDocument": {"diagnostic": {"dynamicRegistration": True}},
        }
        folders = [{"uri": folder.as_uri(), "name": "rlm"}]
        server.ask("initialize", {"processId": os.getpid(), "workspaceFolders": folders, "capabilities": abilities})
        server.tell("initialized", {})
        server.tell("workspace/didChangeConfiguration", {"settings": {}})
        for path in dict.fromkeys(name.path for name in names):
            text = decode_source(side.read(path) or b"")
            document = {"uri": (copy.root / path).as_uri(), "languageId": "python", "version": 1, "text": text}
            server.tell("textDocument/didOpen", {"textDocument": document})
        answers = []
        for path, line, column in names:
            document, position = {"uri": (copy.root / path).as_uri()}, {"line": line - 1, "character": column}
            found = server.ask("textDocument/declaration", {"textDocument": document, "position": position})
            answers.append([_position(location, copy.root) for location in found or []])
        return answers


def _position(location: dict[str, Any], root: Path) -> Position:
    path, start = Path(unquote(urlsplit(location["uri"]).path)), location["range"]["start"]
    return Position(
        str(path.relative_to(root) if path.is_relative_to(root) else path), start["line"] + 1, start["character"]
    )


class _Connection:
    def __init__(self, child: "subprocess.Popen[bytes]", workspace: Workspace, settings: dict[str, Any]) -> None:
        assert child.stdin and child.stdout
        self._input, self._output = child.stdin, child.stdout.fileno()
        self._workspace, self._settings = workspace, settings
        self._unread = b""
        self._asked = 0

    def tell(self, method: str, params: dict[str, Any]) -> None:
        self._send({"method": method, "params": params})

    def ask(self, method: str, params: dict[str, Any]) -> Any:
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
            self._workspace.children.ensure_time()
            if time.monotonic() > deadline:
                raise CannotCheckError("pyright's language server did not answer")
            if select.select([self._output], [], [], _POLL_SECONDS)[0]:
                if not (more := os.read(self._output, 1 << 16)):
                    raise CannotCheckError("pyright's language server stopped")
                self._unread += more
