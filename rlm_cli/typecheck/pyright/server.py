"""Keeps pyright's language server running, and asks it about parts of files.

A server reads one copy of one side. Any other side that differs only in the text of Python files is shown to it as
unsaved edits, so that one server can serve both sides of a change and every candidate of a repair.
"""

import contextlib
import itertools
import json
import re
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from rlm_cli.analysis.syntax import decode_source
from rlm_cli.errors import CannotCheckError
from rlm_cli.git.paths import is_python
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.session.cache import digest
from rlm_cli.session.resources import Resources
from rlm_cli.session.run import Run
from rlm_cli.typecheck.protocol import Diagnostic, InferredType, Position, Spans
from rlm_cli.typecheck.pyright.config import PyrightConfig, settings_in
from rlm_cli.typecheck.pyright.connection import ServerConnection
from rlm_cli.typecheck.pyright.installation import checker_command, checker_environment
from rlm_cli.typecheck.pyright.messages import read_diagnostic, read_hover

_ERROR_SEVERITY = 1
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|$)")
# A file that holds one error, to show that pyright checks what it is given. It also has the builtins read early.
_CANARY, _CANARY_TEXT = "rlm-canary.py", "# pyright: reportAssignmentType=true\nwrong: int = str(1)\n"


def server_for(run: Run, side: Snapshot, config: PyrightConfig) -> "PyrightServer":
    """Give the session's server for this side. Its key holds all that cannot be shown to a server as an edit."""
    entries = side.entries
    if all(entry.is_file for entry in entries.values()):
        files = {path: path.endswith((".toml", ".json", "py.typed")) and entries[path].id for path in entries}
    else:
        files = side.tree  # Through a link, the server would still read the copy's version of an edited file.
    key = digest(files, vars(config), vars(run.layout(side)), run.removed_names(side), run.carried_stamps(side))
    return run.server(("pyright", key), lambda resources: PyrightServer(run, resources, side, config))


class PyrightServer:
    """Its process starts at the first question, and again after `stop`. It outlives `run`, so it must not keep it.

    Each question names the run that asks, whose time limit holds while it waits.
    """

    def __init__(self, run: Run, resources: Resources, side: Snapshot, config: PyrightConfig) -> None:
        copy = run.copy(side, "analysis", resources)
        self._children, self._root, self._python = resources.children, copy.root, copy.overlay.python
        self._on_disk = side.entries
        self._home, self._settings = settings_in(copy, config, [])
        # launcher.cjs reads here which parts of each file to check.
        self._spans_file = resources.new_folder() / "spans.json"
        self._env = checker_environment(run, copy, "server", resources.scratch) | {"RLM_SPANS": str(self._spans_file)}
        self._process = resources.lasting.enter_context(contextlib.ExitStack())
        self._turn = threading.RLock()
        self._connection: ServerConnection | None = None
        # The blob that the server holds for each file in place of the copy's, and the spans last checked in that blob.
        self._shown: dict[str, str] = {}
        self._checked: dict[str, object] = {}
        self._numbers = itertools.count()

    @property
    def is_running(self) -> bool:
        return self._connection is not None

    def start(self, run: Run) -> None:
        with self._conversation(run):
            pass

    def stop(self) -> None:
        with self._turn:
            self._process.close()
            self._connection, self._shown, self._checked = None, {}, {}

    def errors(self, run: Run, side: Snapshot, spans: Spans) -> list[Diagnostic]:
        with self._conversation(run) as server:
            self._show(server, side, spans)
            return [error for path in spans for error in self._errors_in(server, path, spans)]

    def inferred_types(self, run: Run, side: Snapshot, names: Sequence[Position]) -> list[InferredType]:
        hovers = self._ask_about(run, side, names, "textDocument/hover")
        return [read_hover(hover["contents"]["value"] if hover else "") for hover in hovers]

    def declarations(self, run: Run, side: Snapshot, names: Sequence[Position]) -> list[list[Position]]:
        answers = self._ask_about(run, side, names, "textDocument/declaration")
        return [[_position(location, self._root) for location in locations or []] for locations in answers]

    def _ask_about(self, run: Run, side: Snapshot, names: Sequence[Position], method: str) -> list[Any]:
        with self._conversation(run) as server:
            self._show(server, side, {}, [name.path for name in names])
            return [
                server.ask(method, self._document(path) | {"position": {"line": line - 1, "character": column}})
                for path, line, column in names
            ]

    @contextlib.contextmanager
    def _conversation(self, run: Run) -> Iterator[ServerConnection]:
        with self._turn:
            try:
                self._connection = self._connection or self._launch(run)
                self._connection.raise_if_stopped = run.children.raise_if_stopped
                yield self._connection
            except BaseException:
                self.stop()  # Its next answer would be to an old question.
                raise

    def _launch(self, run: Run) -> ServerConnection:
        config_file = self._home / "pyrightconfig.json"
        config_file.unlink(missing_ok=True)  # It may be a link.
        config_file.write_text(json.dumps(self._settings | {"include": [_CANARY]}, default=str))
        self._spans_file.write_text("{}")
        command = [*checker_command("langserver.index.js"), "--stdio"]
        started = self._children.started(command, cwd=self._home, env=self._env, streams=ServerConnection.STREAMS)
        server = ServerConnection(self._process.enter_context(started), run.children.raise_if_stopped, self._python)
        server.initialize(self._home)
        server.show(self._root / _CANARY, _CANARY_TEXT)
        if not self._errors_in(server, _CANARY, {_CANARY: None}):
            raise CannotCheckError("pyright's language server checks nothing; try --all-tests")
        return server

    def _show(self, server: ServerConnection, side: Snapshot, spans: Spans, also: Sequence[str] = ()) -> None:
        """Make the server see `side`, with the files of `spans` and `also` open, and have it check only `spans`."""
        differing = (path for path, _ in side.entries.items() - self._on_disk.items() if is_python(path))
        paths = list(dict.fromkeys([*spans, *also, *differing, *self._shown]))
        side.preload(paths)

        def text(path: str) -> str:
            return decode_source(side.read(path) or b"")

        parts = {str(self._root / path): _offsets(text(path), part) for path, part in spans.items() if part is not None}
        self._spans_file.write_text(json.dumps(parts))
        for path in paths:
            if path not in self._shown and side.entries[path] != self._on_disk[path]:
                # pyright checks a file's importers anew when it is edited, but not when it is opened with other text.
                server.show(self._root / path, "")
            if self._shown.get(path) != side.entries[path].id:
                server.show(self._root / path, text(path))
                self._shown[path] = side.entries[path].id
                self._checked.pop(path, None)
            elif path in spans and self._checked.get(path, spans[path]) != spans[path]:
                # It would not check the same text again for other spans, so the text gets a new last line.
                server.show(self._root / path, f"{text(path)}\n# {next(self._numbers)}")
        self._checked.update(spans)

    def _errors_in(self, server: ServerConnection, path: str, spans: Spans) -> list[Diagnostic]:
        report = server.ask("textDocument/diagnostic", self._document(path))
        if "resultId" not in report:
            raise CannotCheckError(f"pyright's language server did not check {path}; try --all-tests")
        items = (item for item in report["items"] if item["severity"] == _ERROR_SEVERITY)
        errors = (read_diagnostic(path, item, self._root) for item in items)
        lines = spans[path]
        return [error for error in errors if lines is None or any(a <= error.line <= b for a, b in lines)]

    def _document(self, path: str) -> dict[str, Any]:
        return {"textDocument": {"uri": (self._root / path).as_uri()}}


def _offsets(text: str, spans: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Turn ranges of lines into ranges of offsets, which pyright counts in UTF-16 units."""
    lengths = (len(line.encode("utf-16-le", "surrogatepass")) // 2 for line in _LINE.findall(text))
    starts = list(itertools.accumulate(lengths, initial=0))
    return [(starts[min(first, len(starts)) - 1], starts[min(last, len(starts) - 1)]) for first, last in spans]


def _position(location: dict[str, Any], root: Path) -> Position:
    file, start = Path(unquote(urlsplit(location["uri"]).path)), location["range"]["start"]
    path = file.relative_to(root) if file.is_relative_to(root) else file
    return Position(str(path), start["line"] + 1, start["character"])
