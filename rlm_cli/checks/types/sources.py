"""The Python files of a side: which hold a word, and which can see another through their imports."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, cached_property

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.syntax import decode_source, source_lines
from rlm_cli.checks.types.units import Unit, units_of
from rlm_cli.git.paths import ancestors
from rlm_cli.git.snapshot import Snapshot

# What follows `import`, and what stands before it on its line. It errs toward finding too much.
_IMPORT = re.compile(rb"import(?<!\wimport)\b(?:[ \t\\\r\n]*\((?:[^)#]|#.*)*|(?:.*\\\r?\n)*.*)")
_OF_STANDARD_PROTOCOLS = {
    "read",
    "readline",
    "readlines",
    "readinto",
    "write",
    "writelines",
    "flush",
    "close",
    "aclose",
}
_OF_STANDARD_PROTOCOLS |= {"seek", "tell", "fileno", "keys", "items", "values", "get", "send", "throw"}
_WORD = re.compile(rb"[\w\x80-\xff]+")


class Sources:
    def __init__(self, change: CodeChange, side: Snapshot, aliases: Mapping[str, str]) -> None:
        self._change, self._side, self._aliases = change, side, aliases
        self.units, self._imports, self.seen_by = cache(self._units), cache(self._find_imports), cache(self._seen_by)
        self.holding = cache(self._holding)

    @cached_property
    def texts(self) -> dict[str, bytes]:
        """As UTF-8."""
        self._side.preload(self._side.python_files)
        found = ((path, self._side.read(path) or b"") for path in self._side.python_files)
        return {path: text if text.isascii() else decode_source(text).encode() for path, text in found}

    def is_named_again(self, path: str, name: str) -> bool:
        """Other than where that file defines it."""
        if (self._side.read(path) or b"").count(name.encode()) > 1:
            return True
        return any(other != path for other in self.seen_by(path).intersection(self.holding(name)))

    def lines_naming(self, path: str, names: Iterable[str]) -> list[int]:
        words = set(names)
        lines = enumerate(source_lines(self._side.read(path) or b""), 1)
        return [number for number, line in lines if not words.isdisjoint(re.findall(r"\w+", line))]

    def is_of_a_protocol(self, member: str) -> bool:
        """By such a member an object fits where the member is not named."""
        files = set(self.holding("Protocol")).intersection(self.holding(member))
        owners = (unit.owner for path in files for unit in self.units(path) or () if member in unit.defines)
        return member in _OF_STANDARD_PROTOCOLS or any(o and {"Protocol", ".Protocol"} & o.head_uses for o in owners)

    def _units(self, path: str) -> list[Unit] | None:
        """None if it does not parse."""
        tree = self._change.tree(self._side, path)
        return tree and units_of(tree)

    def _holding(self, word: str) -> list[str]:
        spelled = word.encode()
        whole = re.compile(rb"%s(?<!\w%s)(?!\w)" % (re.escape(spelled), re.escape(spelled)))
        return [path for path, text in self.texts.items() if spelled in text and whole.search(text)]

    def _seen_by(self, path: str) -> frozenset[str]:
        """The file, and those that import it, however indirectly. It need not exist on this side."""
        reached, stems = {path}, set()
        pending = [path]
        while pending:
            for stem in self._stems(pending.pop()) - stems:
                stems.add(stem)
                pending += (fresh := self._importers[stem] - reached)
                reached |= fresh
        return frozenset(reached)

    @cached_property
    def _importers(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for path in self.texts:
            for word in self._imports(path):
                found[word].add(path)
        return found

    def _find_imports(self, path: str) -> Iterable[str]:
        text, words = self.texts[path], set()
        for match in _IMPORT.finditer(text):
            start = text.rfind(b"\n", 0, match.start()) + 1
            while text.endswith((b"\\\n", b"\\\r\n"), 0, start):
                start = text.rfind(b"\n", 0, start - 1) + 1
            before = text[start : match.start()]
            if re.search(rb"(^|[:;\r])\s*(from\b[\w\s.\\\x80-\xff]*)?$", before):
                words.update(_WORD.findall(before + b" " + match[0]))
                if re.search(rb"from\s*\.", before):
                    words.update(f"{folder}/".encode() for folder in ancestors(posixpath.dirname(path)))
        return {word.decode(errors="replace") for word in words}

    def _stems(self, path: str) -> set[str]:
        """The words that an import of the file would hold. A relative one holds the folders above it."""
        folder, name = posixpath.split(path)
        stem = name.rpartition(".")[0]
        home = folder if stem == "__init__" else path
        own = {posixpath.basename(folder), f"{folder}/"} if stem == "__init__" else {stem}
        return own | {alias.rpartition(".")[2] for alias, target in self._aliases.items() if target == home}
