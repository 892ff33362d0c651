"""Checks whole files together, in one run of pyright's command.

The language server would take about the same time and memory, but cannot stand in for it. Asked for one file after
another, it misses errors that show only across files, such as some import cycles.
"""

import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from rlm_cli.errors import CannotCheckError
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.session.run import Run
from rlm_cli.typecheck.protocol import Diagnostic
from rlm_cli.typecheck.pyright.config import PyrightConfig, settings_in
from rlm_cli.typecheck.pyright.installation import checker_command, checker_environment
from rlm_cli.typecheck.pyright.messages import read_diagnostic

_MOST_SECONDS = 3600
# Whatever the configuration says, pyright silently skips paths with such a part.
_SKIPPED_PART = re.compile(r"(?<![^/])(?=\.|node_modules/)")


def check_with_command(run: Run, side: Snapshot, files: Sequence[str], config: PyrightConfig) -> list[Diagnostic]:
    copy, folder = run.copy(side, "analysis"), run.new_folder()
    visible = {_make_visible(copy.root, path): path for path in files}
    home, settings = settings_in(copy, config, list(visible))
    config_file = home / f"rlm-pyright-{folder.name}.json"
    config_file.write_text(json.dumps(settings, default=str))
    options = ["--outputjson", "--level", "error", "--project", config_file, "--pythonpath", copy.overlay.python]
    env = checker_environment(run, copy, "command", run.scratch)
    with (folder / "report.json").open("w+b") as stdout:
        done = run.children.run([*checker_command(), *options], cwd=folder, env=env, limit=_MOST_SECONDS, stdout=stdout)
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
        read_diagnostic(visible[path], found, copy.root)
        for found in diagnostics
        if found["severity"] == "error" and (path := os.path.relpath(found["file"], copy.root)) in visible
    ]


def _make_visible(root: Path, path: str) -> str:
    """Copy a file that pyright would skip to a path that it does not skip, and return that path."""
    alias = _SKIPPED_PART.sub("rlm-", path)
    if alias != path:
        (root / alias).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / path, root / alias)
    return alias
