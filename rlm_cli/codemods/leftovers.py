"""Lists the mentions of a name that a codemod did not edit.

Any text may end up being run or looked up: a template, a shell script, a notebook, a string. So every mention in every
text file is listed, unless it is shown to be something else: it resolves to another object, or it is a comment, a
docstring or a word in a sentence of a document. Those that look like an ordinary word are marked, so that the draft can
put them last and sum them up.
"""

import re
from collections.abc import Collection, Iterator

from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.mentions import mentions
from rlm_cli.codemods.names import DOCUMENTS
from rlm_cli.codemods.ordinary_words import OrdinaryWords, is_prose
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode, whole_word
from rlm_cli.codemods.searching import text_files_holding
from rlm_cli.editing.source import SourceText, Span
from rlm_cli.git import snapshot
from rlm_cli.git.snapshot import SUBMODULE, Snapshot
from rlm_cli.results import Place

# A data file may hold a word thousands of times.
_MOST_IN_A_FILE = 20
_PLAIN_DOCUMENT = re.compile(r"(^|/)(README|LICEN[CS]E|COPYING|NOTICE|AUTHORS|CHANGE(S|LOG)|HISTORY|NEWS)$")
# An entry point, such as `total = "shop.cart:total"`, starts with the name of a command.
_AFTER_A_COMMANDS_NAME = re.compile(r" *= *[\"']?[\w.]+:\w")


def list_leftovers(
    draft: Draft, word: str, beside: Collection[str] = (), decided: Collection[ScopedNode] = (), package: str = ""
) -> None:
    """Call this once the edits are made. `decided` holds strings that are known to mean something else.

    A moved name and a parameter cannot be reached without naming their module or function. Give those as `beside`, and
    a mention counts only in a file, or a Python statement, that also holds one of them. For a module, give `package`.
    """
    names, judge = draft.names, OrdinaryWords(draft.names, word, package)
    company = re.compile("|".join(whole_word(other).pattern for other in beside))
    resolved = {(m.file, m.word.start) for m in mentions(names, word) if names.member(m.holder, word)}
    in_text = f"this text holds {word}, and may be used as the name"
    # In a string, the word may follow the `n` of `\n`, where a search for whole words misses it.
    paths = [*names.holding(word), *names.index.holding(f"n{word}", f"t{word}"), *text_files_holding(names.side, word)]
    for file in map(names.file, dict.fromkeys(paths)):
        if not company.search(file.source.text):
            continue
        is_read = file.path in names.texts
        for spot in _open_strings(draft, file, word, resolved) if is_read else ():
            if spot not in decided and (not beside or company.search(file.source[spot.statement.span])):
                _list_lines(draft, file, _in_string(draft, spot, word), judge, word, in_text)
        for spot in file.byte_strings if is_read and not beside else ():
            if whole_word(word).search(spot.node.value.decode(errors="replace")):
                _list_lines(draft, file, _in_string(draft, spot, word), judge, word, in_text)
        if not file.is_python:
            spans = [span for span in _outside_sentences(draft, file, word) if (file, span.start) not in resolved]
            _list_lines(draft, file, spans, judge, word, f"this may mean {word}")
        elif not file.tree.body and names.index.tree(file.path) is None:
            found = whole_word(word).search(file.source.text)
            draft.leave_at(file, found.start() if found else 0, "this file does not parse")
    draft.listed |= _in_submodules(names.side, word, company)


def _open_strings(
    draft: Draft, file: ParsedFile, word: str, resolved: set[tuple[ParsedFile, int]]
) -> Iterator[ScopedNode]:
    """The strings that hold the word, and were neither edited nor shown to mean something else."""
    pattern, exports = whole_word(word), file.export_entries(word)
    for spot in (spot for spot in file.strings if pattern.search(spot.node.value)):
        if spot.fstring:
            # The label that `f"{name=}"` prints was edited along with its field.
            is_settled = spot.node.value.rstrip().endswith("=")
        else:
            is_settled = draft.touches(spot) or any(other is file and spot.span.holds(at) for other, at in resolved)
        if not (is_settled or spot.is_docstring or spot in exports):
            yield spot


def _in_string(draft: Draft, spot: ScopedNode, word: str) -> list[Span]:
    """Where a literal spells the word, perhaps after an escape. If escapes hide it, this is the literal's start."""
    literal, pattern = spot.located.span, re.compile(rf"(?:(?<!\w)|(?<=\\[nrt])){re.escape(word)}(?!\w)")
    spans = (Span(*found.span()) for found in pattern.finditer(spot.file.source.text, *literal))
    return [span for span in spans if not draft.splices(spot.file).touches(span)] or [
        Span(literal.start, literal.start)
    ]


def _outside_sentences(draft: Draft, file: ParsedFile, word: str) -> Iterator[Span]:
    """The word's places in a file that is not Python. Examples that were read as code are dealt with as code."""
    is_read = file.path in draft.names.texts
    examples = [example.span for example, _ in file.examples if is_read]
    is_document = file.path.endswith(DOCUMENTS) or _PLAIN_DOCUMENT.search(file.path)
    for span in (Span(*found.span()) for found in whole_word(word).finditer(file.source.text)):
        is_dealt_with = draft.splices(file).touches(span) or any(example.holds(span.start) for example in examples)
        is_dealt_with |= is_read and bool(_AFTER_A_COMMANDS_NAME.match(file.source.text, span.end))
        if not is_dealt_with and not (is_document and is_prose(file, span)):
            yield span


def _list_lines(
    draft: Draft, file: ParsedFile, spans: list[Span], judge: OrdinaryWords, word: str, reason: str
) -> None:
    """List each line once, and only the first lines of a long run of likely uses."""
    likely: dict[int, int] = {}
    for span in spans:
        if (line := file.source.line_at(span.start)) in likely:
            continue
        if file.source[span] == word and judge.is_ordinary(file, span):
            draft.leave_at(file, span.start, reason, ordinary_word=word)
        else:
            likely[line] = span.start
    for number, offset in enumerate(list(likely.values())[:_MOST_IN_A_FILE], 1):
        more = len(likely) - number if number == _MOST_IN_A_FILE else 0
        draft.leave_at(file, offset, reason + f", and so may {more:,} later lines" * bool(more))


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
            source = SourceText(content)
            if (mention := whole_word(word).search(source.text)) and company.search(source.text):
                line = source.line_at(mention.start())
                place = Place(f"{prefix}{path}/{name}", line, source.line(line).strip())
                found[place] = f"this may mean {word}, and is in a submodule, which a patch cannot edit"
        found |= _in_submodules(inner, word, company, f"{prefix}{path}/")
    return found
