"""Whether a type from outside the repository could have a member of some name."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from rlm_cli.refactor.codemods.names import Foreign, Names
from rlm_cli.runners.pyright_program import typeshed
from rlm_cli.workspace.workspace import Workspace

# Values of these turn up in code that never imports them.
_EVERYWHERE = ("builtins", "typing", "types", "io", "re", "pathlib", "datetime", "collections", "logging", "decimal")
_IMPORT = re.compile(rb"^[ \t]*(?:from|import)[ \t]+(\w+)", re.MULTILINE)
_CLASS = r"^class {0}\b(?P<bases>[^:]*):(?P<body>.*?)(?=^[^\s#)]|\Z)"


class Libraries:
    """Judged by the text of the stubs and sources of what the repository imports. Nothing is run."""

    def __init__(self, names: Names, workspace: Workspace) -> None:
        self._names, self._workspace = names, workspace
        self._texts: dict[str, list[bytes]] = {}

    def have(self, member: str) -> bool:
        return any(_declares(text, member) for top in self._imported for text in self._of(top))

    def class_has(self, base: Foreign, member: str) -> bool:
        top = base.name.partition(".")[0] if "." in base.name else "builtins"
        texts = [text for each in (top, "builtins", "typing") for text in self._of(each)]
        classes = [base.name.rpartition(".")[2]]
        for name in classes:
            pattern = re.compile(_CLASS.format(name).encode(), re.MULTILINE | re.DOTALL)
            for found in (f for text in texts if f"class {name}".encode() in text for f in pattern.finditer(text)):
                if _declares(found["body"], member):
                    return True
                classes += {*re.findall(r"\w+", found["bases"].decode(errors="replace"))} - {*classes}
        return False

    @cached_property
    def _imported(self) -> list[str]:
        found = {top.decode() for text in self._names.program.texts.values() for top in _IMPORT.findall(text)}
        return [*_EVERYWHERE, *(top for top in found - {*_EVERYWHERE} if not self._names.is_module(top))]

    def _of(self, top: str) -> list[bytes]:
        if top not in self._texts:
            files = list(_files([typeshed() / "stdlib"], top)) or _files(self._workspace.interpreter.site_folders, top)
            self._texts[top] = [file.read_bytes() for file in files if file.is_file()]
        return self._texts[top]


def _files(folders: Iterable[Path], top: str) -> Iterator[Path]:
    for home in (folder / name for folder in folders for name in (top, f"_{top}")):
        yield from (file for suffix in (".py", ".pyi") if (file := home.with_suffix(suffix)).exists())
        yield from (file for pattern in ("*.py", "*.pyi") for file in home.rglob(pattern) if "tests" not in file.parts)


def _declares(text: bytes, member: str) -> bool:
    word = re.escape(member.encode())
    pattern = rb"^ +(?:async )?def %s\b|^ {4}(?: {4})?%s(?:: [^,\n]+| = .*)$|\bself\.%s\b[^=\n(]*=[^=]" % (
        word,
        word,
        word,
    )
    return member.encode() in text and re.search(pattern, text, re.MULTILINE) is not None
