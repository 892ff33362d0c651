"""Lists the mentions of a name that a codemod did not edit.

Any text may end up being run or looked up: a template, a shell script, a notebook, a string. So every mention in every
text file is listed, unless it is shown to be something else: it resolves to another object, or it is a comment, a
docstring or a word in a sentence of a document.
"""

import re
from collections.abc import Collection, Iterator

from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.mentions import is_export, mentions
from rlm_cli.codemods.names import DOCUMENTS, is_changelog
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode, is_docstring, whole_word
from rlm_cli.codemods.searching import text_files_holding
from rlm_cli.editing.source import Source, Span
from rlm_cli.git import snapshot
from rlm_cli.git.snapshot import SUBMODULE, Snapshot
from rlm_cli.results import Place

# A data file may hold a word thousands of times.
_MOST_IN_A_FILE = 20
_PLAIN_DOCUMENT = re.compile(r"(^|/)(README|LICEN[CS]E|COPYING|NOTICE|AUTHORS|CHANGE(S|LOG)|HISTORY|NEWS)$")
_PLACEHOLDER = re.compile(r"\{[^}]*$|<%|%\($|\$$")
_TAGS = (("{{", "}}"), ("{%", "%}"), ("<%", "%>"))
_CODE_LINE = re.compile(r"^( {4}|\t|\s*(%|#\w|\.\. |:\w+: |>>> |\$ ))|\bimport\b|=")
# An entry point, such as `total = "shop.cart:total"`, starts with the name of a command.
_AFTER_A_COMMANDS_NAME = re.compile(r" *= *[\"']?[\w.]+:\w")
_FENCE = re.compile(r"^ *(```|~~~)", re.MULTILINE)
_LEAST_WORDS_IN_A_SENTENCE = 3


def list_leftovers(draft: Draft, word: str, beside: Collection[str] = (), decided: Collection[ScopedNode] = ()) -> None:
    """Call this once the edits are made. `decided` holds strings that are known to mean something else.

    A moved name and a parameter cannot be reached without naming their module or function. Give those as `beside`, and
    a mention counts only in a file, or a Python statement, that also holds one of them.
    """
    names = draft.names
    company = re.compile("|".join(whole_word(other).pattern for other in beside))
    resolved = {(m.file, m.word.start) for m in mentions(names, word) if names.member(m.holder, word)}
    paths = [*(file.path for file in names.mentioning(word)), *text_files_holding(names.side, word)]
    for file in map(names.file, dict.fromkeys(paths)):
        if not company.search(file.source.text):
            continue
        is_read = file.path in names.texts
        for spot in file.strings if is_read else ():
            if spot not in decided and _is_open(draft, spot, word, company, resolved):
                draft.leave(spot, f"this text holds {word}, and may be used as the name")
        for spot in file.byte_strings if is_read and not beside else ():
            if whole_word(word).search(spot.node.value.decode(errors="replace")):
                draft.leave(spot, f"this text holds {word}, and may be used as the name")
        if not file.is_python:
            offsets = [at for at in _outside_sentences(draft, file, word, is_read) if (file, at) not in resolved]
            _list_lines(draft, file, offsets, word)
        elif not file.tree.body and names.change.tree(names.side, file.path) is None:
            found = whole_word(word).search(file.source.text)
            draft.leave_at(file, found.start() if found else 0, "this file does not parse")
    draft.listed |= _in_submodules(names.side, word, company)


def _is_open(
    draft: Draft, spot: ScopedNode, word: str, company: re.Pattern[str], resolved: set[tuple[ParsedFile, int]]
) -> bool:
    """Whether a string holds the word, and was neither edited nor shown to mean something else."""
    text, file = spot.node.value, spot.file
    if not whole_word(word).search(text) or is_docstring(spot) or (text == word and is_export(spot)):
        return False
    if company.pattern and not company.search(file.source[spot.statement.span]):
        return False
    if spot.fstring:
        return not spot.is_label
    is_resolved = any(other is file and spot.span.start <= at < spot.span.end for other, at in resolved)
    return not (is_resolved or draft.touches(file, spot.span))


def _outside_sentences(draft: Draft, file: ParsedFile, word: str, is_read: bool) -> Iterator[int]:
    """The offsets of the word in a file that is not Python. Examples that were read as code are dealt with as code."""
    examples = [example.span for example, _ in file.examples if is_read]
    is_document = file.path.endswith(DOCUMENTS) or _PLAIN_DOCUMENT.search(file.path)
    for found in whole_word(word).finditer(file.source.text):
        span = Span(*found.span())
        is_dealt_with = draft.touches(file, span) or any(start <= span.start < end for start, end in examples)
        is_dealt_with |= is_read and bool(_AFTER_A_COMMANDS_NAME.match(file.source.text, span.end))
        if not is_dealt_with and not (is_document and _is_prose(file.source, span)):
            yield span.start


def _is_prose(document: Source, word: Span) -> bool:
    """Whether a word of a document is only for people to read. A `.txt` or `.md` file can be a template too."""
    number = document.line_at(word.start)
    line, start = document.line(number), document.start_of(number)
    before, after = line[: word.start - start], line[word.end - start :]
    is_in_tag = any(document.text.rfind(a, 0, start) > document.text.rfind(b, 0, word.start) for a, b in _TAGS)
    if is_in_tag or _PLACEHOLDER.search(before):
        return False
    if is_changelog(document.path):
        return True
    stands_alone = re.search(r"(^|\s)[(*\"']*$", before) and re.match(r"('s)?[)*\"'.,;:!?]*(\s|$)", after)
    is_quoted_code = len(re.findall("`+", before)) % 2 or len(_FENCE.findall(document.text, 0, start)) % 2
    is_sentence = len(line.split()) >= _LEAST_WORDS_IN_A_SENTENCE and not _CODE_LINE.search(line)
    return bool(stands_alone and is_sentence and not is_quoted_code)


def _list_lines(draft: Draft, file: ParsedFile, offsets: list[int], word: str) -> None:
    firsts = list({file.source.line_at(offset): offset for offset in offsets}.values())
    for number, offset in enumerate(firsts[:_MOST_IN_A_FILE], 1):
        more = len(firsts) - number if number == _MOST_IN_A_FILE else 0
        draft.leave_at(file, offset, f"this may mean {word}" + f", and so may {more:,} later lines" * bool(more))


def _in_submodules(side: Snapshot, word: str, company: re.Pattern[str], prefix: str = "") -> dict[Place, str]:
    """The first mention in each file of a submodule. A patch cannot edit those, as they are in another repository."""
    found = {}
    for path, entry in side.entries.items():
        if entry.mode != SUBMODULE:
            continue
        repository = side.repository.submodule(path)
        if not (repository and repository.commit(entry.id)):
            found[Place(prefix + path, 1)] = f"this submodule is not checked out, so it was not searched for {word}"
            continue
        inner = snapshot.of_commit(repository, entry.id, path)
        for name, content in inner.scan(text_files_holding(inner, word)):
            source = Source(name, content)
            if (mention := whole_word(word).search(source.text)) and company.search(source.text):
                line = source.line_at(mention.start())
                place = Place(f"{prefix}{path}/{name}", line, source.line(line).strip())
                found[place] = f"this may mean {word}, and is in a submodule, which a patch cannot edit"
        found |= _in_submodules(inner, word, company, f"{prefix}{path}/")
    return found
