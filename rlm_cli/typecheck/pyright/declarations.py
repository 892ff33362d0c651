"""Asking pyright's language server where names are declared."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from rlm_cli.analysis.syntax import decode_source
from rlm_cli.git.snapshot import Snapshot
from rlm_cli.session.run import Run
from rlm_cli.typecheck.pyright.language_server import language_server
from rlm_cli.typecheck.pyright.program import Position, checker_environment


def declarations(workspace: Run, side: Snapshot, names: Sequence[Position]) -> list[list[Position]]:
    """For each name, where it is declared: nowhere, if pyright does not know the type that it is a member of."""
    copy, folder = workspace.copy(side, "analysis"), workspace.new_folder()
    # An empty folder is the server's workspace, so that it reads only what the questions lead to.
    (folder / "pyrightconfig.json").write_text(json.dumps({"extraPaths": list(map(str, copy.overlay.roots))}))
    with language_server(workspace.children, copy, folder, checker_environment(workspace, copy, "server")) as server:
        for path in dict.fromkeys(name.path for name in names):
            server.show(copy.root / path, decode_source(side.read(path) or b""))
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
