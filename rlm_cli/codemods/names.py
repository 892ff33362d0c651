"""Works out what an expression refers to, in any scope of any file of one snapshot.

`Program` follows the global names from module to module. This adds local scopes, classes and their members, and the
class of a value where the code shows it plainly. All that works in doctests too, and needs no type checker.
"""

import ast
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial

from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.analysis.meanings import Meaning, Origin
from rlm_cli.analysis.module_names import module_name
from rlm_cli.analysis.program import Program
from rlm_cli.analysis.symbols import Symbol
from rlm_cli.analysis.syntax import FUNCTIONS
from rlm_cli.codemods.parsed_file import Frame, ParsedFile, ScopedNode, last_name, whole_word
from rlm_cli.editing.source import SourceText
from rlm_cli.git.paths import ancestors, is_python, is_test_code, join
from rlm_cli.git.repository import split_names
from rlm_cli.git.snapshot import Snapshot

DOCUMENTS = (".rst", ".md", ".txt", ".doctest")
_CONFIGS = (".toml", ".cfg", ".ini", ".yaml", ".yml")
_HISTORY = re.compile(r"(^|/)(change(s|log)|history|news|release[-_ ]?notes|whatsnew)[^/]*(/|$)", re.IGNORECASE)
_SHEBANG = re.compile(rb"#![^\n]*\b(python|pypy|uv run)")
# Settings in the user's git config could otherwise change the output.
_PLAINLY = ("--no-color", "--no-recurse-submodules", "--full-name", "--text", "-l", "-z", "-F", "-f", "-")
# Like git, rlm takes a file for binary if it has a NUL byte this near its start.
_SNIFFED_BYTES = 8000
_LITERALS = (ast.JoinedStr, ast.List, ast.Dict, ast.Set, ast.Tuple, ast.ListComp, ast.DictComp, ast.SetComp)
_CONTAINERS = ("dict", "list", "set", "frozenset", "tuple", "str", "bytes", "int", "float")
_MOST_STEPS = 6


@dataclass(frozen=True)
class OwnModule:
    """A module or package of the repository."""

    name: str


@dataclass(frozen=True)
class Foreign:
    """Something of a library, or a builtin."""

    name: str


# For a definition, this is the first node that binds its name. None stands for what cannot be told.
Referent = OwnModule | Foreign | ScopedNode | None


class Names:
    """The files of one snapshot, parsed on demand, and the meaning of the names in them."""

    def __init__(self, change: CodeChange, side: Snapshot) -> None:
        self.change, self.side, self.index = change, side, change.index(side)
        self.program = Program.after(change, side).as_type_checked
        self._files: dict[str, ParsedFile] = {}
        self._following: set[ScopedNode] = set()
        self.text_files_holding = cache(partial(text_files_holding, side))
        self._lineages: dict[ScopedNode, list[ScopedNode | Foreign | None]] = {}

    @cached_property
    def texts(self) -> dict[str, bytes]:
        """The files that a codemod can edit, for searching. Mentions in any other file are only listed."""
        return {**self.index.texts, **self._unindexed}

    @cached_property
    def _unindexed(self) -> dict[str, bytes]:
        """The scripts, documents and configuration files."""
        files = (path for path, entry in self.side.entries.items() if entry.is_file)
        documents = (path for path in files if path.endswith(DOCUMENTS + _CONFIGS) and not is_changelog(path))
        return dict(self.side.scan(sorted({*documents, *self._scripts})))

    @cached_property
    def _scripts(self) -> set[str]:
        """The files that are Python by their first line, though their names do not end in `.py`."""
        found = self.side.scan(_grep(self.side, "#!", paths=(":!*.py", ":!*.pyi")))
        return {path for path, content in found if _SHEBANG.match(content)}

    def is_code(self, path: str) -> bool:
        return is_python(path) or path in self._scripts

    def source(self, path: str) -> SourceText:
        """A file's text. One that is not there reads as empty."""
        return SourceText(self._unindexed.get(path) or self.side.read(path) or b"", self.is_code(path))

    def file(self, path: str) -> ParsedFile:
        if path not in self._files:
            tree = self.index.tree(path) if self.is_code(path) else None
            module = module_name(path, self.side) if is_python(path) else "__main__" if self.is_code(path) else ""
            self._files[path] = ParsedFile(path, self.source(path), tree, module)
        return self._files[path]

    def holding(self, word: str) -> list[str]:
        """The paths of the editable files that hold a word. Nothing is parsed."""
        # The bytes of letters beyond ASCII depend on the file's encoding.
        others = (path for path, text in self._unindexed.items() if word.encode() in text or not word.isascii())
        found = (path for path in others if whole_word(word).search(self.source(path).text))
        return sorted([*self.index.holding(word), *found])

    def mentioning(self, word: str) -> list[ParsedFile]:
        return [self.file(path) for path in self.holding(word)]

    def spelled(self, word: str, kinds: object) -> list[ScopedNode]:
        """The nodes of these kinds, in any file, that spell an identifier."""
        return [spot for file in self.mentioning(word) for spot in file.spelled(word, kinds)]

    def is_module(self, name: str) -> bool:
        return name in self.index.paths or name in self.index.packages

    def files_of(self, module: str) -> list[ParsedFile]:
        """A module's source and its stub."""
        path = self.index.paths.get(module)
        return [self.file(each) for each in ((path, f"{path}i") if path else ()) if each in self.texts]

    def full_name(self, module: str, importer: str) -> str:
        """A module's name for the whole repository. A script imports the module beside it by a shorter one."""
        path = self.program.path_of(module, importer)
        return module_name(path, self.side) if path else module

    def definition(self, symbol: Symbol) -> ScopedNode | None:
        frame, spot = self.file(symbol.path).top, None
        for name in symbol.qualname.split("."):
            binders = [binder for binder in frame.binders.get(name, []) if not isinstance(binder.node, ast.alias)]
            if not binders:
                return None
            spot = binders[0]
            frame = spot.file.frames.get(spot.node, frame)
        return spot

    def referent(self, spot: ScopedNode) -> Referent:
        node = spot.node
        if isinstance(node, ast.Name):
            return self.bound(spot.file, spot.owner(node.id), node.id)
        if isinstance(node, ast.Attribute):
            return self.member(self.referent(spot.at(node.value)), node.attr)
        if isinstance(node, ast.Call) and node.args and last_name(node.func) in ("import_module", "importorskip"):
            module = getattr(node.args[0], "value", None)
            return OwnModule(module) if isinstance(module, str) and self.is_module(module) else None
        return None

    def bound(self, file: ParsedFile, frame: Frame, name: str) -> Referent:
        """What a name of this scope refers to."""
        if frame is file.top:
            return self._meant(self.program.resolve(file.path, name), file.path) if file.module else None
        binders = frame.binders[name]
        if not isinstance(binders[0].node, ast.alias):
            return self._through_alias(binders[0])
        item = binders[0].imported
        module = item.module if item.name or binders[0].node.asname else item.top
        return self._meant(self.program.imported(module, item.name, file.path), file.path)

    def member(self, holder: Referent, name: str) -> Referent:
        if isinstance(holder, OwnModule):
            return self._meant(self.program.imported(holder.name, name, ""), "")
        if isinstance(holder, Foreign):
            return Foreign(f"{holder.name}.{name}")
        owner = self.class_with(holder, name)
        return owner and self._through_alias(owner.inner.binders[name][0])

    def class_with(self, holder: Referent, name: str) -> ScopedNode | None:
        """The nearest class, from this one up, whose body binds the name."""
        return next((owner for owner in self.ancestry(holder) if name in owner.inner.binders), None)

    def ancestry(self, holder: Referent) -> list[ScopedNode]:
        return [each for each in self.lineage(holder) if isinstance(each, ScopedNode)]

    def lineage(self, holder: Referent) -> list[ScopedNode | Foreign | None]:
        """A class and all that it derives from, each class before its bases."""
        if not (isinstance(holder, ScopedNode) and isinstance(holder.node, ast.ClassDef)):
            return []
        if holder not in self._lineages:
            self._lineages[holder] = [holder]
            found: list[ScopedNode | Foreign | None] = [holder]
            for base in holder.node.bases:
                meant = self.referent(holder.at(base.value if isinstance(base, ast.Subscript) else base))
                found += self.lineage(meant) or [meant if isinstance(meant, Foreign) else None]
            self._lineages[holder] = list(dict.fromkeys(found[::-1]))[::-1]
        return self._lineages[holder]

    def heirs(self, ancestor: ScopedNode) -> list[ScopedNode]:
        """A class and all that derive from it."""
        found, words = [ancestor], [ancestor.node.name]
        for word in words:
            pattern = re.compile(rb"(class\s+\w+\s*[(\[][^:]*?|=\s*[\w.]*)\b%s\b|\b%s as\b" % ((word.encode(),) * 2))
            for path in (path for path in self.holding(word) if pattern.search(self.texts[path])):
                for spot in self.file(path).spelled(word, (ast.Name, ast.Attribute, ast.alias)):
                    holder = spot.statement
                    if isinstance(holder.node, ast.ClassDef) and holder not in found:
                        found += [holder] if ancestor in self.lineage(holder) else []
                    names = [holder.node.name] if holder in found else list(other_names(spot))
                    words += [name for name in names if name not in words]
        return found

    def _meant(self, meaning: Meaning, importer: str) -> Referent:
        if meaning.symbol:
            spot = self.definition(meaning.symbol)
            return spot and self._through_alias(spot)
        if meaning.origin is Origin.MODULE:
            return OwnModule(self.full_name(meaning.name, importer))
        return Foreign(meaning.name) if meaning.name else None

    def _through_alias(self, binder: ScopedNode) -> Referent:
        """Follow an assignment such as `Short = Long`, if nothing else binds the name."""
        value = assigned_value(binder)
        is_only = isinstance(binder.node, ast.Name) and len(binder.frame.binders.get(binder.node.id, ())) == 1
        if not (value and is_only) or binder in self._following:
            return binder
        if getattr(value.node, "id", "") == binder.node.id and binder.frame is binder.file.top:
            return Foreign(binder.node.id)  # As in `str = str`, which hands a builtin on.
        self._following.add(binder)
        meant = self.referent(value)
        self._following.remove(binder)
        return binder if meant is None or (isinstance(meant, ScopedNode) and isinstance(meant.node, ast.arg)) else meant


def is_changelog(path: str) -> bool:
    """Whether a file tells of the past, in which the old name was right."""
    return bool(_HISTORY.search(path))


def assigned_value(target: ScopedNode) -> ScopedNode | None:
    statement = target.above
    is_target = isinstance(statement, ast.Assign | ast.AnnAssign) and target.node is not statement.value
    return target.at(statement.value) if is_target and statement.value else None


def other_names(spot: ScopedNode) -> Iterator[str]:
    """The names that an import or an assignment gives to what this node spells."""
    if isinstance(spot.node, ast.alias) and spot.node.asname:
        yield spot.node.asname
    elif isinstance(spot.above, ast.Assign) and spot.above.value is spot.node:
        yield from (target.id for target in spot.above.targets if isinstance(target, ast.Name))


def text_files_holding(side: Snapshot, word: str, is_whole: bool = True) -> list[str]:
    """The text files of any type that hold a word. Those that do not are never loaded."""
    found = side.scan(_grep(side, word, *["-w"] * is_whole))
    return [path for path, content in found if b"\0" not in content[:_SNIFFED_BYTES]]


def _grep(side: Snapshot, text: str, *options: str, paths: tuple[str, ...] = ()) -> list[str]:
    found = side.repository.search("grep", *_PLAINLY, *options, side.tree, "--", *paths, stdin=f"{text}\n".encode())
    return [name.partition(":")[2] for name in split_names(found)]


def holder_of(names: Names, value: ScopedNode, steps: int = _MOST_STEPS) -> Referent:
    """Where the value's members are looked up: its class, or itself if it is a class or a module."""
    node = value.node
    if isinstance(node, _LITERALS) or (isinstance(node, ast.Constant) and node.value is not None):
        return Foreign("object")
    if isinstance(node, ast.Call):
        if last_name(node.func) == "super":
            return class_around(value)
        if last_name(node.func) == "type" and len(node.args) == 1:
            return holder_of(names, value.at(node.args[0]), steps)
        called = names.referent(value.at(node.func))
        return called if is_class(called) or (isinstance(called, Foreign) and called.name in _CONTAINERS) else None
    if isinstance(node, ast.Attribute) and node.attr == "__class__":
        return holder_of(names, value.at(node.value), steps)
    meant = names.referent(value)
    if isinstance(meant, OwnModule | Foreign) or is_class(meant):
        return meant
    if not (isinstance(node, ast.Name) and steps):
        return None
    binders = value.owner(node.id).binders.get(node.id, [])
    found = {_of_binder(names, binder, steps - 1) for binder in binders}
    return found.pop() if len(found) == 1 else None


def is_class(referent: Referent) -> bool:
    return isinstance(referent, ScopedNode) and isinstance(referent.node, ast.ClassDef)


def class_around(spot: ScopedNode) -> ScopedNode | None:
    return next((spot.at(frame.node) for frame in spot.frame.outwards() if frame.is_class), None)


def decorators_of(function: ScopedNode) -> list[str]:
    return [last_name(getattr(node, "func", node)) for node in getattr(function.node, "decorator_list", [])]


def _of_binder(names: Names, binder: ScopedNode, steps: int) -> Referent:
    if not isinstance(binder.node, ast.arg):
        value = assigned_value(binder)
        return holder_of(names, value, steps) if value and not isinstance(binder.above, ast.AnnAssign) else None
    function = binder.at(binder.frame.node)
    positional = [*function.node.args.posonlyargs, *function.node.args.args]
    if function.frame.is_class and positional[:1] == [binder.node] and "staticmethod" not in decorators_of(function):
        return class_around(function)
    is_given_fixtures = getattr(function.node, "name", "").startswith("test") or "fixture" in decorators_of(function)
    if is_given_fixtures and is_test_code(binder.file.path) and "parametrize" not in decorators_of(function):
        return _of_fixture(names, binder, steps)
    return None


def _of_fixture(names: Names, parameter: ScopedNode, steps: int) -> Referent:
    """The class of what the pytest fixture of this parameter's name returns or yields."""
    name = parameter.node.arg
    conftests = (join(folder, "conftest.py") for folder in ancestors(posixpath.dirname(parameter.file.path)))
    frames = [*parameter.frame.outwards(), *(names.file(path).top for path in conftests if path in names.texts)]
    for fixture in (binder for frame in frames for binder in frame.binders.get(name, [])):
        if isinstance(fixture.node, FUNCTIONS) and "fixture" in decorators_of(fixture):
            exits = (node for node in ast.walk(fixture.node) if isinstance(node, ast.Return | ast.Yield))
            values = [fixture.at(n.value) for n in exits if n.value and fixture.at(n).frame is fixture.inner]
            found = {holder_of(names, value, steps) for value in values}
            return found.pop() if len(found) == 1 else None
    return None
