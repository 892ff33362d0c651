"""Brings along what a module is known by outside Python: its path, and a page of the docs that has its dotted name."""

import posixpath
import re

from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.names import DOCUMENTS, is_changelog
from rlm_cli.codemods.parsed_file import ParsedFile
from rlm_cli.editing.source import Span
from rlm_cli.git.paths import is_python, join

_RULE = re.compile(r"([-=~^+*#])\1{2,}")


def follow_paths(draft: Draft, word: str) -> None:
    """Respell the whole paths of the moved modules in config files, scripts and docs. `word` is in each of them."""
    moved = {old: new for old, new in draft.moved.items() if is_python(old) and "/" in old}
    if not moved:
        return
    pattern = re.compile(rf"(?<![\w/.-])(?:\./)?({'|'.join(map(re.escape, moved))})(?![\w/-]|\.\w)")
    for path in draft.names.text_files_holding(word):
        if not (draft.names.is_code(path) or is_changelog(path)):
            file = draft.names.file(path)
            for found in pattern.finditer(file.source.text):
                draft.splices(file).replace(Span(*found.span(1)), moved[found[1]])


def follow_pages(draft: Draft, old: str, new: str) -> None:
    """Rename pages such as `docs/shop.cart.rst`, with their titles and the entries that lead to them."""
    names, (old_parent, _, old_word), (new_parent, _, new_word) = draft.names, old.rpartition("."), new.rpartition(".")
    pages = {}
    for path in (path for path in names.side.entries if old_parent and path.endswith(DOCUMENTS)):
        folder, name = posixpath.split(path)
        if name.startswith(f"{old}.") and names.is_module(posixpath.splitext(name)[0]):
            pages[path] = join(folder, new + name.removeprefix(old))
    if not pages or any(path in names.side.entries for path in pages.values()):
        return
    draft.moved |= pages
    pattern = re.compile(rf"(?<![\w.-]){re.escape(old)}(?!\w)")
    for file in (file for file in names.mentioning(old_word) if file.path.endswith(DOCUMENTS)):
        examples = [example.span for example, _ in file.examples]
        for start, end in (found.span() for found in pattern.finditer(file.source.text)):
            if not any(example.holds(start) for example in examples):
                # The same edit as for any other mention, since two different ones would collide.
                span, text = (end - len(old_word), new_word) if old_parent == new_parent else (start, new)
                draft.splices(file).replace(Span(span, end), text)
                _lengthen_rules(draft, file, file.source.line_at(start), len(new) - len(old))


def _lengthen_rules(draft: Draft, file: ParsedFile, title: int, growth: int) -> None:
    """reStructuredText wants the rules around a title to be as long as it is."""
    source = file.source
    below, length = source.line(title + 1).rstrip(), len(source.line(title).rstrip()) + growth
    if _RULE.fullmatch(below) and len(below) < length:
        for line in (line for line in (title - 1, title + 1) if line and source.line(line).rstrip() == below):
            draft.splices(file).insert(source.start_of(line), below[0] * (length - len(below)))
