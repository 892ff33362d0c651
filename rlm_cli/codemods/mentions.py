"""Finds the mentions of a name in strings, comments, documents and configuration that are exact enough to edit.

A mention is exact if it is a dotted name that leads to something, or if a Sphinx role or a call such as `patch` says
where to look it up.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rlm_cli.analysis.syntax import dotted_name
from rlm_cli.codemods.embedded import inside_quotes
from rlm_cli.codemods.names import DOCUMENTS, Names, OwnModule, Referent
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode, last_name, whole_word
from rlm_cli.editing.source import Span

# What top-level modules are looked up in.
_ROOT = OwnModule("")
_DOTTED = re.compile(r"(?<![\w./\\-])\w+(?:[.:]\w+)*")
_RELATIVE = re.compile(r"(?<=\.)\w+")
_ROLE = re.compile(r"(:(func|class|meth|attr|data|const|exc|obj|mod):`([^`<]*<)?[~!.]*|\.\. [\w:]+:: +|::: +)$")
_CONTEXT = re.compile(r"^ *\.\. (?:py:)?(?:current|auto)?(module|class|exception):: +([\w.]+)", re.MULTILINE)
_PATCHES = ("patch", "setattr", "delattr", "dict", "multiple", "resolve_name", "import_string")
_IMPORTS = ("import_module", "importorskip", "__import__", "find_spec", "run_module")
_BY_NAME = ("getattr", "hasattr", "setattr", "delattr", "object", "spy")


@dataclass(frozen=True)
class TextMention:
    file: ParsedFile
    # What the word is looked up in.
    holder: Referent
    word: Span
    # Where the dotted name starts, if it is written out from the top.
    start: int | None
    # It names what to patch, so it means a binding and not the thing bound.
    is_patched: bool = False


@dataclass(frozen=True)
class NameLookup:
    """A call that takes a member by its name, such as `getattr(receiver, "name")` or `patch.object`."""

    text: ScopedNode
    receiver: ScopedNode
    is_patched: bool


def lookups(names: Names, word: str) -> Iterator[NameLookup]:
    for file in names.mentioning(word):
        for spot in file.strings:
            call = spot.above
            is_by_name = isinstance(call, ast.Call) and last_name(call.func) in _BY_NAME
            if is_by_name and spot.node.value == word and spot.node in call.args[1:2]:
                yield NameLookup(spot, spot.at(call.args[0]), isinstance(call.func, ast.Attribute))
        for spot in file.spelled(word, ast.keyword):
            if (dotted_name(getattr(spot.above, "func", spot.node)) or "").endswith("patch.multiple"):
                yield from (NameLookup(spot, spot.at(target), True) for target in spot.above.args[:1])


def mentions(names: Names, word: str) -> Iterator[TextMention]:
    for file in names.mentioning(word):
        text = file.source.text
        for start, end in dict.fromkeys(_prose(file, word)):
            for found in _DOTTED.finditer(text, start, end):
                if word in re.split("[.:]", found[0]):
                    before = text[file.source.line_around(found.start()).start : found.start()]
                    yield from _in_prose(names, file, found, word, before)
        for spot in file.strings:
            if word in spot.node.value and not spot.fstring and not spot.is_docstring:
                yield from _in_string(names, spot, word)


def _prose(file: ParsedFile, word: str) -> Iterator[Span]:
    """The lines, or parts of lines, that hold the word and are written for people or are configuration."""
    source = file.source
    strings = [spot for spot in file.strings if word in spot.node.value and not spot.fstring]
    for at in (found.start() for found in whole_word(word).finditer(source.text)):
        start, end = source.line_around(at)
        if any(example.span.holds(at) for example, _ in file.examples):
            continue
        string = next((spot for spot in strings if spot.span.holds(at)), None)
        if not file.is_python:
            yield Span(start, end)
        elif string and string.is_docstring:
            yield Span(max(start, string.span.start), min(end, string.span.end))
        elif not string and (comment := re.search(r"#[^'\"]*$", source.text[start:at])):
            yield Span(start + comment.start(), end)


def _in_prose(names: Names, file: ParsedFile, found: re.Match[str], word: str, before: str) -> Iterator[TextMention]:
    role = _ROLE.search(before)
    is_config = not file.is_python and not file.path.endswith(DOCUMENTS)
    if exact := list(_along(names, file, found, word, _ROOT, may_be_bare=bool(role and "mod" in role[0]))):
        yield from exact
    elif role or re.search(r"# *type: ", before):
        for context in _contexts(names, file, found):
            if exact := list(_along(names, file, found, word, context, may_be_bare=True)):
                yield from exact
                return
    elif is_config and re.match(rf"{word}:\w", found[0]):  # An entry point whose function is gone.
        yield TextMention(file, _ROOT, Span(found.start(), found.start() + len(word)), found.start())


def _contexts(names: Names, file: ParsedFile, found: re.Match[str]) -> Iterator[Referent]:
    """Where Sphinx would look for a name that is not written out, nearest first."""
    if file.is_python:
        classes = [file.spots[node] for node in file.frames if isinstance(node, ast.ClassDef)]
        yield from (spot for spot in classes[::-1] if spot.span.holds(found.start()))
        yield from (OwnModule(file.module), OwnModule(file.module.partition(".")[0]))
        return
    module, owner = _ROOT, None
    for kind, name in _CONTEXT.findall(file.source.text, 0, found.start()):
        if kind == "module":
            module, owner = OwnModule(name), None
        else:
            owner = _followed(names, _ROOT, name.split(".")) or _followed(names, module, name.split("."))
    yield from (owner, module)


def _in_string(names: Names, spot: ScopedNode, word: str) -> Iterator[TextMention]:
    file = spot.file
    inside = inside_quotes(file.source, spot.span)
    called = last_name(spot.above.func) if isinstance(spot.above, ast.Call) else ""
    entry_point = re.match(r"[\w.-]+ *= *(?=[\w.]+:)", file.source[inside])
    found = _DOTTED.fullmatch(file.source.text, inside.start + (entry_point.end() if entry_point else 0), inside.end)
    if found:
        yield from _along(names, file, found, word, _ROOT, called in _IMPORTS, called in _PATCHES)
    elif called in _IMPORTS and (found := _RELATIVE.fullmatch(file.source.text, inside.start + 1, inside.end)):
        given = [*spot.above.args[1:], *(keyword.value for keyword in spot.above.keywords)]
        if given and (dotted_name(given[0]) or "").startswith("__"):
            yield from _along(names, file, found, word, OwnModule(file.package), True)


def _along(
    names: Names,
    file: ParsedFile,
    found: re.Match[str],
    word: str,
    root: Referent,
    may_be_bare: bool = False,
    is_patched: bool = False,
) -> Iterator[TextMention]:
    """The word's places in a dotted name, if that leads from `root` to something."""
    parts, offset = re.split("[.:]", found[0]), found.start()
    for index, part in enumerate(parts):
        holder = _followed(names, root, parts[:index]) if part == word else None
        if holder and (len(parts) > 1 or may_be_bare):
            meant = _followed(names, holder, [word])
            # `config.json` is no name in the module config.
            is_misread = isinstance(meant, OwnModule) and not _followed(names, meant, parts[index + 1 : index + 2])
            # After half a rename the word leads nowhere, yet a name that is written out is still exact.
            is_exact = meant or (root == _ROOT and (index > 0 or is_patched or may_be_bare))
            if is_exact and (is_patched or not is_misread):
                start = found.start() if root == _ROOT else None
                yield TextMention(file, holder, Span(offset, offset + len(word)), start, is_patched)
        offset += len(part) + 1


def _followed(names: Names, holder: Referent, parts: list[str]) -> Referent:
    for part in parts:
        inner = f"{holder.name}.{part}".lstrip(".") if isinstance(holder, OwnModule) else ""
        if holder == _ROOT:
            holder = OwnModule(part) if names.is_module(part) else None
        else:
            holder = names.member(holder, part) or (OwnModule(inner) if names.is_module(inner) else None)
    return holder
