"""One running pyright that checks parts of any tree that differs from its own only in what Python files hold."""

import contextlib
import itertools
import json
import re
import threading
from collections.abc import Iterator, Mapping, Sequence

from rlm_cli.analysis.syntax import decode_source
from rlm_cli.errors import CannotCheckError
from rlm_cli.git.paths import is_python
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.session.run import Run
from rlm_cli.typecheck.pyright.config import PyrightConfig, settings_in
from rlm_cli.typecheck.pyright.language_server import Connection, language_server
from rlm_cli.typecheck.pyright.program import Diagnostic, Position, checker_environment

# For each file, first and last lines. None is the whole file.
Spans = Mapping[str, Sequence[tuple[int, int]] | None]
_ERROR = 1
_UNCHECKED = object()
_DECLARATION = re.compile(r"```python\n(.*?)\n```", re.DOTALL)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|$)")
# A file that holds one error, to show that pyright checks what it is given. It also has the builtins read early.
_CANARY, _CANARY_TEXT = "rlm-canary.py", "# pyright: reportAssignmentType=true\nwrong: int = str(1)\n"


class PyrightSession:
    """It starts when it is first needed, and again if it was closed."""

    def __init__(self, workspace: Run, side: Snapshot, rules: PyrightConfig) -> None:
        self._workspace, self._side, self._rules = workspace, side, rules
        self._stack = workspace.lasting.enter_context(contextlib.ExitStack())
        self._spans_file = workspace.new_folder() / "spans.json"
        self._turn = threading.RLock()
        self._server: Connection | None = None
        # The blob that the server holds for a file in place of the copy's, and the spans that it last checked there.
        self._shown: dict[str, tuple[str, object]] = {}
        self._numbers = itertools.count()

    def serves(self, asker: Run, side: Snapshot, rules: PyrightConfig) -> bool:
        own, other = self._side.entries, side.entries
        if rules != self._rules or own.keys() != other.keys() or asker.project.folder != self._workspace.project.folder:
            return False
        differing = {path for path, _ in own.items() ^ other.items()}
        is_alike = asker.layout(side) == self._workspace.layout(self._side)
        steering = (path for path in differing if is_python(path) or path.endswith((".toml", ".json", "py.typed")))
        are_files = all(own[path].is_file and other[path].is_file for path in differing)
        # Through a link, the server would still read the copy's version.
        has_links = bool(differing) and any(not entry.is_file for entry in own.values())
        return is_alike and are_files and all(map(is_python, steering)) and not has_links

    def start(self) -> None:
        with self._conversation(self._workspace):
            pass

    def close(self) -> None:
        with self._turn:
            self._stack.close()
            self._server, self._shown = None, {}

    def errors(self, asker: Run, side: Snapshot, spans: Spans) -> list[Diagnostic]:
        with self._conversation(asker) as server:
            self._show(server, side, spans)
            return [error for path in spans for error in self._errors_in(server, path, spans[path])]

    def describe(self, asker: Run, side: Snapshot, names: Sequence[Position]) -> list[str]:
        root, found = self._workspace.copy(self._side, "analysis").root, []
        with self._conversation(asker) as server:
            self._show(server, side, {}, [name.path for name in names])
            for path, line, column in names:
                document, position = {"uri": (root / path).as_uri()}, {"line": line - 1, "character": column}
                hover = server.ask("textDocument/hover", {"textDocument": document, "position": position})
                declaration = _DECLARATION.match(hover["contents"]["value"]) if hover else None
                found.append(" ".join(declaration[1].split()) if declaration else "")
        return found

    @contextlib.contextmanager
    def _conversation(self, asker: Run) -> Iterator[Connection]:
        with self._turn:
            try:
                self._server = self._server or self._launch()
                self._server.children = asker.children
                yield self._server
            except BaseException:
                self.close()  # Its next answer would be to an old question.
                raise

    def _launch(self) -> Connection:
        workspace = self._workspace
        copy = workspace.copy(self._side, "analysis")
        home, settings = settings_in(copy, workspace.project.folder, self._rules, [])
        (home / "pyrightconfig.json").unlink(missing_ok=True)
        (home / "pyrightconfig.json").write_text(json.dumps(settings | {"include": [_CANARY]}, default=str))
        self._spans_file.write_text("{}")
        env = checker_environment(workspace, copy, "server") | {"RLM_SPANS": str(self._spans_file)}
        server = self._stack.enter_context(language_server(workspace.children, copy, home, env))
        server.show(copy.root / _CANARY, _CANARY_TEXT)
        if not self._errors_in(server, _CANARY, None):
            raise CannotCheckError("pyright's language server checks nothing; try --all-tests")
        return server

    def _show(self, server: Connection, side: Snapshot, spans: Spans, also: Sequence[str] = ()) -> None:
        root, own = self._workspace.copy(self._side, "analysis").root, self._side.entries
        differing = (path for path, _ in side.entries.items() - own.items() if is_python(path))
        paths = list(dict.fromkeys([*spans, *also, *differing, *self._shown]))
        side.preload(paths)

        def text(path: str) -> str:
            return decode_source(side.read(path) or b"")

        offsets = {str(root / path): _offsets(text(path), lines) for path, lines in spans.items() if lines is not None}
        self._spans_file.write_text(json.dumps(offsets))
        for path in paths:
            blob = side.entries[path].id
            last, checked = self._shown.get(path, ("", _UNCHECKED))
            # It would not check the same text again.
            is_stale = blob == last and path in spans and checked not in (_UNCHECKED, spans[path])
            if blob != last or is_stale:
                server.show(root / path, text(path) + (f"\n# {next(self._numbers)}" if is_stale else ""))
            self._shown[path] = blob, spans.get(path, checked if blob == last else _UNCHECKED)

    def _errors_in(self, server: Connection, path: str, lines: Sequence[tuple[int, int]] | None) -> list[Diagnostic]:
        root = self._workspace.copy(self._side, "analysis").root
        report = server.ask("textDocument/diagnostic", {"textDocument": {"uri": (root / path).as_uri()}})
        if "resultId" not in report:
            raise CannotCheckError(f"pyright's language server did not check {path}; try --all-tests")
        errors = (Diagnostic.reported(path, found, root) for found in report["items"] if found["severity"] == _ERROR)
        return [error for error in errors if lines is None or any(a <= error.line <= b for a, b in lines)]


def _offsets(text: str, spans: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """In UTF-16 units, as pyright counts."""
    lengths = (len(line.encode("utf-16-le", "surrogatepass")) // 2 for line in _LINE.findall(text))
    starts = list(itertools.accumulate(lengths, initial=0))
    return [(starts[min(first, len(starts)) - 1], starts[min(last, len(starts) - 1)]) for first, last in spans]
