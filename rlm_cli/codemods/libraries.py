"""Finds out whether the libraries that a repository imports define a name, or look for it."""

import re
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from rlm_cli.codemods.name_patterns import patterns_for
from rlm_cli.codemods.names import Foreign, Names
from rlm_cli.git.paths import is_test_code
from rlm_cli.session.run import Run
from rlm_cli.typecheck.checkers import default_checker

# Values of these turn up in code that never imports them.
_EVERYWHERE = ("builtins", "typing", "types", "io", "re", "pathlib", "datetime", "collections", "logging", "decimal")
_IMPORT = re.compile(rb"^[ \t]*(?:from|import)[ \t]+(\w+)", re.MULTILINE)
_LOOKUP = re.compile(r"\b(getattr|hasattr|dir)\(")
_CLASS = r"^class {0}\b(?P<bases>[^:]*):(?P<body>.*?)(?=^[^\s#)]|\Z)"


class Libraries:
    """Answers from the text of the libraries' stubs and sources. Nothing is run."""

    def __init__(self, names: Names, run: Run) -> None:
        self._names, self._run = names, run
        self._texts: dict[str, list[bytes]] = {}

    def have(self, member: str) -> bool:
        """Whether a class of any imported library has a member of this name."""
        return any(_declares(text, member) for top in self._imported for text in self._of(top))

    def class_has(self, base: Foreign, member: str) -> bool:
        return any(_declares(body, member) for body in self._class_bodies(base, self._of))

    def is_installed(self, base: Foreign) -> bool:
        return bool(self._of(base.name.partition(".")[0]))

    def class_looks_for(self, base: Foreign, member: str) -> bool:
        """Whether a class or an ancestor builds names like this one and looks them up, as in `"do_" + command`."""
        bodies = (body.decode(errors="replace") for body in self._class_bodies(base, self._sources_of))
        return any(any(patterns_for(body, member)) for body in bodies if _LOOKUP.search(body))

    def quoting(self, name: str) -> str | None:
        """An installed library that has the name as a string, which is how a framework looks for one."""
        literals = [f"{quote}{name}{quote}".encode() for quote in "'\""]
        texts = (text for path, text in self._names.index.texts.items() if not is_test_code(path))
        installed = (top for top in self._imported_by(texts) if top not in sys.stdlib_module_names)
        quoting = (top for top in installed if any(each in text for text in self._of(top) for each in literals))
        return next(quoting, None)

    def _class_bodies(self, base: Foreign, read: Callable[[str], list[bytes]]) -> Iterator[bytes]:
        """The text of a class and of its ancestors, as far as they are in the same library or built in."""
        top = base.name.partition(".")[0] if "." in base.name else "builtins"
        texts = [*read(top), *self._of("builtins"), *self._of("typing")]
        classes = [base.name.rpartition(".")[2]]
        for name in classes:
            pattern = re.compile(_CLASS.format(name).encode(), re.MULTILINE | re.DOTALL)
            for found in (f for text in texts if f"class {name}".encode() in text for f in pattern.finditer(text)):
                yield found["body"]
                classes += {*re.findall(r"\w+", found["bases"].decode(errors="replace"))} - {*classes}

    @cached_property
    def _imported(self) -> list[str]:
        return list(dict.fromkeys([*_EVERYWHERE, *self._imported_by(self._names.index.texts.values())]))

    def _imported_by(self, texts: Iterable[bytes]) -> list[str]:
        found = {top.decode() for text in texts for top in _IMPORT.findall(text)}
        return sorted(top for top in found if not self._names.is_module(top))

    def _sources_of(self, top: str) -> list[bytes]:
        """A library's code, not its stubs. rlm's own standard library is near enough to the project's."""
        files = _files([Path(sysconfig.get_path("stdlib"))], top)
        return [file.read_bytes() for file in files] or self._of(top)

    def _of(self, top: str) -> list[bytes]:
        if top not in self._texts:
            stubs = default_checker(self._run).standard_library_stubs
            files = list(_files([stubs], top)) or _files(self._run.interpreter.site_folders, top)
            self._texts[top] = [file.read_bytes() for file in files if file.is_file()]
        return self._texts[top]


def _files(folders: Iterable[Path], top: str) -> Iterator[Path]:
    for home in (folder / name for folder in folders for name in (top, f"_{top}")):
        yield from (file for suffix in (".py", ".pyi") if (file := home.with_suffix(suffix)).exists())
        yield from (file for pattern in ("*.py", "*.pyi") for file in home.rglob(pattern) if "tests" not in file.parts)


def _declares(text: bytes, member: str) -> bool:
    pattern = rb"^ +(?:async )?def %(n)s\b|^ {4}(?: {4})?%(n)s(?:: [^,\n]+| = .*)$|\bself\.%(n)s\b[^=\n(]*=[^=]"
    pattern %= {b"n": re.escape(member.encode())}
    return member.encode() in text and re.search(pattern, text, re.MULTILINE) is not None
