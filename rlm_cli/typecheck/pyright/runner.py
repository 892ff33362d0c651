"""pyright's errors in chosen code of a side."""

import contextlib
import dataclasses
import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rlm_cli.errors import CannotCheckError
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.session.cache import digest
from rlm_cli.session.run import Run
from rlm_cli.typecheck.pyright.config import PyrightConfig, settings_in
from rlm_cli.typecheck.pyright.program import Diagnostic, Position, checker_command, checker_environment
from rlm_cli.typecheck.pyright.server import PyrightSession, Spans

_MOST_SECONDS = 3600
# Whatever the configuration says, pyright silently skips paths with such a part.
_SKIPPED_PART = re.compile(r"(?<![^/])(?=\.|node_modules/)")


class PyrightRunner:
    """`rules` sets the strictness, so that both sides can be held to one."""

    def __init__(self, workspace: Run, shared: PyrightSession | None = None) -> None:
        self._workspace = workspace
        self._shared = shared
        self._own: PyrightSession | None = None
        # One pyright at a time, for the sake of memory.
        self._turn = threading.Lock()

    def errors(self, side: Snapshot, files: Sequence[str], rules: PyrightConfig) -> list[Diagnostic]:
        """In whole files, as the pyright command reports them."""

        def run() -> list[Diagnostic]:
            if self._own:
                self._own.close()
            return self._run(side, files, rules)

        return self._once(side, files, rules, run)

    def errors_within(self, side: Snapshot, spans: Spans, rules: PyrightConfig) -> list[Diagnostic]:
        return self._once(side, spans, rules, lambda: self._session(side, rules).errors(self._workspace, side, spans))

    def describe(self, side: Snapshot, names: Sequence[Position], rules: PyrightConfig) -> list[str]:
        """The declaration of each name, with the type that is inferred there. Empty if there is none."""
        with self._turn:
            return self._session(side, rules).describe(self._workspace, side, names)

    @contextlib.contextmanager
    def loading(self, side: Snapshot, rules: PyrightConfig) -> Iterator[None]:
        """Meanwhile, pyright gets ready for `errors_within`, which is also where a failure to start will show."""

        with self._turn:
            session = self._session(side, rules)
        with ThreadPoolExecutor(1) as background:
            background.submit(session.start)
            yield

    def _once(
        self, side: Snapshot, code: Spans | Sequence[str], rules: PyrightConfig, run: Callable[[], list[Diagnostic]]
    ) -> list[Diagnostic]:
        def rows() -> list[tuple[object, ...]]:
            with self._turn:
                return list(map(dataclasses.astuple, run()))

        name = f"types/{digest(self._workspace.digest_of(side), code, rules.settings)}"
        return [Diagnostic(*row) for row in self._workspace.cache.once(name, rows)] if code else []

    def _session(self, side: Snapshot, rules: PyrightConfig) -> PyrightSession:
        for session in (self._shared, self._own):
            if session and session.serves(self._workspace, side, rules):
                return session
        if self._own:
            self._own.close()
        self._own = PyrightSession(self._workspace, side, rules)
        return self._own

    def _run(self, side: Snapshot, files: Sequence[str], rules: PyrightConfig) -> list[Diagnostic]:
        copy, folder = self._workspace.copy(side, "analysis"), self._workspace.new_folder()
        visible = {_make_visible(copy.root, path): path for path in files}
        home, settings = settings_in(copy, self._workspace.project.folder, rules, list(visible))
        config = home / f"rlm-pyright-{folder.name}.json"
        config.write_text(json.dumps(settings, default=str))
        command = [*checker_command(), "--outputjson", "--level", "error", "--project", config]
        env = checker_environment(self._workspace, copy, "command")
        with (folder / "report.json").open("w+b") as stdout:
            done = self._workspace.children.run(
                [*command, "--pythonpath", copy.overlay.python],
                cwd=folder,
                env=env,
                limit=_MOST_SECONDS,
                stdout=stdout,
            )
            stdout.seek(0)
            try:
                # It prints some complaints about its configuration ahead of the report.
                report = json.loads(b"{" + (b"\n" + stdout.read()).partition(b"\n{")[2])
                analysed, diagnostics = report["summary"]["filesAnalyzed"], report["generalDiagnostics"]
            except (ValueError, KeyError, TypeError):
                raise CannotCheckError(f"pyright gave no report: {done.last_words}") from None
        if done.exit_code not in (0, 1):
            raise CannotCheckError(f"pyright did not accept its configuration: {done.last_words}")
        if analysed < len(visible):
            raise CannotCheckError(f"pyright analysed only {analysed} of {len(visible)} files")
        return [
            Diagnostic.reported(visible[path], found, copy.root)
            for found in diagnostics
            if found["severity"] == "error" and (path := os.path.relpath(found["file"], copy.root)) in visible
        ]


def _make_visible(root: Path, path: str) -> str:
    alias = _SKIPPED_PART.sub("rlm-", path)
    if alias != path:
        (root / alias).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / path, root / alias)
    return alias
