"""Loading a corpus: a folder with projects.json and edits.jsonl, and the script ../tools/corpus.py that builds them."""

import importlib.util
import os
from pathlib import Path
from typing import Any

ENV = {name: value for name, value in os.environ.items() if name not in ("CI", "VIRTUAL_ENV")}


def load_corpus(folder: Path) -> tuple[Any, dict[str, Any], list[Any]]:
    """The script as a module, the projects and the edits."""
    corpus = (folder if (folder / "edits.jsonl").exists() else folder / "corpus").resolve()
    spec = importlib.util.spec_from_file_location("corpus_tool", corpus.parent / "tools/corpus.py")
    assert spec and spec.loader
    tool = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(tool)
    return tool, *tool.load(corpus)
