"""Lists the mentions of a name that a codemod did not edit.

Any text may end up being run or looked up: a template, a shell script, a notebook, a string. So every mention in every
text file is listed, unless it resolves to another object, or is a comment, a docstring or a word in a document's prose.

A name may also be an ordinary word. When `shop.order` is renamed, `shop/order.py`, `import order` and `order.place`
look like uses. "Thanks for the order" and the key `"order"` do not, unless something could join the bare word to the
package's name. Such mentions are marked, so that the draft can put them last and sum them up.
"""

import re
from collections.abc import Collection, Iterator
from functools import cached_property

from rlm_cli.codemods.draft import Draft
from rlm_cli.codemods.mentions import mentions
from rlm_cli.codemods.names import DOCUMENTS, OwnModule, is_changelog, text_files_holding
from rlm_cli.codemods.parsed_file import ParsedFile, ScopedNode, whole_word
from rlm_cli.editing.source import Lines, SourceText, Span
from rlm_cli.git import snapshot
from rlm_cli.git.snapshot import SUBMODULE, Snapshot
from rlm_cli.results import Place

# A data file may hold a word thousands of times.
_MOST_IN_A_FILE = 20
# Later mentions in a file count as likely uses, unjudged.
_MOST_JUDGED = 200
_WIDEST_CONTEXT = 500
_PLAIN_DOCUMENT = re.compile(r"(^|/)(README|LICEN[CS]E|COPYING|NOTICE|AUTHORS|CHANGE(S|LOG)|HISTORY|NEWS)$")
# An entry point, such as `total = "shop.cart:total"`, starts with the name of a command.
_AFTER_A_COMMANDS_NAME = re.compile(r" *= *[\"']?[\w.]+:\w")
_IN_FIELD = re.compile(r"(?<!\{)\{[^{}]*$")
_PLACEHOLDER = re.compile(r"\{[^}]*$|<%|%\($|\$$")
_TAGS = (("{{", "}}"), ("{%", "%}"), ("<%", "%>"))
_CODE_LINE = re.compile(r"^( {4}|\t|\s*(%|#\w|\.\. |:\w+: |>>> |\$ ))|\bimport\b|=")
_FENCE = re.compile(r"^ *(```|~~~)", re.MULTILINE)
_LEAST_WORDS_IN_A_SENTENCE = 3
# English words that are rare in code, templates and commands.
_ENGLISH = re.compile(r"\b(the|this|that|an|was|were|are|has|its|your)\b", re.IGNORECASE)
_BEFORE_A_MODULE = re.compile(r"\bimport [\w., (]*$|\bfrom \.*$|import_module|__import__|-m\W+$")
# What stands around a whole string, a setting's value or an item of a list.
_BEFORE_A_VALUE = re.compile(r"""(^|['",:=\[|]|- )\s*\.?$""")
_AFTER_A_VALUE = re.compile(r"""\s*(['",\]|#]|$)""")
_LOADER = r"(?:import_module|__import__|import_string|iter_modules|walk_packages)\(\s*[^\n]*?"


def list_leftovers(
    draft: Draft, word: str, beside: Collection[str] = (), decided: Collection[ScopedNode] = (), package: str = ""
) -> None:
    """Call this once the edits are made. `decided` holds strings that are known to mean something else.

    A moved name and a parameter cannot be reached without naming their module or function. Give those as `beside`, and
    a mention counts only in a file, or a Python statement, that also holds one of them. For a module, give `package`.
    """
    names, lister = draft.names, _MentionLister(draft, word, package)
    company = re.compile("|".join(whole_word(other).pattern for other in beside))
    resolved = {(m.file, m.word.start) for m in mentions(names, word) if names.member(m.holder, word)}
    in_text = f"this text holds {word}, and may be used as the name"
    # In a string, the word may follow the `n` of `\n`, where a search for whole words misses it.
    paths = [*names.holding(word), *names.index.holding(f"n{word}", f"t{word}"), *names.text_files_holding(word)]
    for file in map(names.file, dict.fromkeys(paths)):
        if not company.search(file.source.text):
            continue
        is_read = file.path in names.texts
        for spot in _open_strings(draft, file, word, resolved) if is_read else ():
            if spot not in decided and (not beside or company.search(file.source[spot.statement.span])):
                lister.list_lines(file, _in_string(spot, word), in_text)
        for spot in file.byte_strings if is_read and not beside else ():
            if whole_word(word).search(spot.node.value.decode(errors="replace")):
                lister.list_lines(file, _in_string(spot, word), in_text)
        if not file.is_python:
            spans = [span for span in _outside_sentences(draft, file, word) if (file, span.start) not in resolved]
            lister.list_lines(file, spans, f"this may mean {word}")
        elif not file.tree.body and names.index.tree(file.path) is None:
            found = whole_word(word).search(file.source.text)
            draft.leave_at(file, found.start() if found else 0, "this file does not parse")
    draft.listed |= _in_submodules(names.side, word, company)


def _open_strings(
    draft: Draft, file: ParsedFile, word: str, resolved: set[tuple[ParsedFile, int]]
) -> Iterator[ScopedNode]:
    """The strings that hold the word, and were neither edited nor shown to mean something else."""
    pattern, settled = whole_word(word), {*file.export_entries(word), *draft.respelled[word]}
    for spot in (spot for spot in file.strings if pattern.search(spot.node.value)):
        is_resolved = not spot.fstring and any(other is file and spot.span.holds(at) for other, at in resolved)
        if not (is_resolved or spot.is_docstring or spot in settled or (not spot.fstring and draft.touches(spot))):
            yield spot


def _in_string(spot: ScopedNode, word: str) -> list[Span]:
    """Where a literal spells the word, perhaps after an escape. If escapes hide it, this is the literal's start."""
    text, (start, end) = spot.file.source.text, spot.located.span
    found = re.compile(rf"(?:(?<!\w)|(?<=\\[nrt])){re.escape(word)}(?!\w)").finditer(text, start, end)
    spans = [Span(*each.span()) for each in found if not (spot.fstring and _IN_FIELD.search(text, start, each.start()))]
    # The text that `f"{name=}"` prints is spelled only in its field, which is code.
    is_label = spot.fstring and spot.node.value.rstrip().endswith("=")
    return spans if spans or is_label else [Span(start, start)]


def _outside_sentences(draft: Draft, file: ParsedFile, word: str) -> Iterator[Span]:
    """The word's places in a file that is not Python. Examples that were read as code are dealt with as code."""
    is_read = file.path in draft.names.texts
    examples = [example.span for example, _ in file.examples if is_read]
    is_document = file.path.endswith(DOCUMENTS) or _PLAIN_DOCUMENT.search(file.path)
    for span in (Span(*found.span()) for found in whole_word(word).finditer(file.source.text)):
        is_dealt_with = draft.splices(file).touches(span) or any(example.holds(span.start) for example in examples)
        is_dealt_with |= is_read and bool(_AFTER_A_COMMANDS_NAME.match(file.source.text, span.end))
        if not is_dealt_with and not (is_document and _is_prose(file, span)):
            yield span


class _MentionLister:
    """Lists mentions of one name, and marks the ordinary ones. `package` is empty unless it is a module in one."""

    def __init__(self, draft: Draft, word: str, package: str) -> None:
        self._draft, self._names, self._word = draft, draft.names, word
        # A folder with no `__init__.py` may be on `sys.path`, and then the bare word is the module's full name.
        self._package = package if package in draft.names.index.paths else ""
        self._parent = rf"(?<!\w){re.escape(package.rpartition('.')[2])}"
        self._building: dict[ParsedFile, bool] = {}

    def list_lines(self, file: ParsedFile, spans: list[Span], reason: str) -> None:
        """List each line once, and only the first lines of a long run of likely uses."""
        likely: dict[int, int] = {}
        for number, span in enumerate(spans):
            if number < _MOST_JUDGED and file.source[span] == self._word and self._is_ordinary(file, span):
                self._draft.leave_at(file, span.start, reason, ordinary_word=self._word)
            else:
                likely.setdefault(file.source.line_at(span.start), span.start)
        for number, offset in enumerate(list(likely.values())[:_MOST_IN_A_FILE], 1):
            more = len(likely) - number if number == _MOST_IN_A_FILE else 0
            self._draft.leave_at(file, offset, reason + f", and so may {more:,} later lines" * bool(more))

    def _is_ordinary(self, file: ParsedFile, word: Span) -> bool:
        before, after = _sides(file.source, word)
        if _BEFORE_A_MODULE.search(before) or (self._package and self._is_part_of_a_path(before, after)):
            return False
        phrase = re.split(r"[^\w ,]", before)[-1] + " " + re.split(r"[^\w ,]", after)[0]
        if _ENGLISH.search(phrase) and _stands_alone(before, after) and not _is_in_template(file.source, word):
            return True
        # Any other name can be looked up by its bare word, but this module needs its package's name as well.
        if not self._package or self._builds_on_package(file):
            return False
        return not (_BEFORE_A_VALUE.search(before) and _AFTER_A_VALUE.match(after) and self._is_loaded_by_name)

    def _is_part_of_a_path(self, before: str, after: str) -> bool:
        """Whether the package comes before the word, or `.py` or something that the module holds comes after it."""
        is_file_or_folder = re.match(r"\.pyi?\b|/(?!\w)", after) and not before.endswith(".")
        if is_file_or_folder or re.search(rf"{self._parent}[ '\"]*[./\\,:]\W{{0,3}}$", before):
            return True
        if not (child := re.match(r"[./:](\w+)", after)):
            return False
        is_member = self._names.member(OwnModule(f"{self._package}.{self._word}"), child[1])
        return bool(is_member) or any(f"/{self._word}/{child[1]}" in path for path in self._names.side.entries)

    def _builds_on_package(self, file: ParsedFile) -> bool:
        """Whether this is the package itself, or has its name in a form that a module's name may be added to."""
        if file not in self._building:
            unfinished = rf"{self._parent}([./](['\"{{]|%[s(])| import \()"
            pattern = unfinished if file.is_python else rf"{unfinished}|['\"]{re.escape(self._package)}['\"]"
            self._building[file] = file.module == self._package or bool(re.search(pattern, file.source.text))
        return self._building[file]

    @cached_property
    def _is_loaded_by_name(self) -> bool:
        """Whether code imports the package's modules by computed names, which any setting may then supply."""
        names, package = self._names, self._package
        as_prefix = rf"{self._parent}\.(['\"{{%]|__\w+__)"
        by_name = re.compile(rf"{_LOADER}({as_prefix}|[,=] ?['\"]{re.escape(package)}['\"])".encode())
        if any(by_name.search(names.texts[path]) for path in names.holding(package.rpartition(".")[2])):
            return True
        from_within = re.compile(rf"{_LOADER}__(name|package|path)__".encode())
        inside = (path for module, path in names.index.paths.items() if module.startswith(package))
        return any(from_within.search(names.texts[path]) and names.file(path).package == package for path in inside)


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


def _is_prose(document: ParsedFile, word: Span) -> bool:
    """Whether a word of a document is only for people to read. A `.txt` or `.md` file can be a template too."""
    source = document.source
    if _is_in_template(source, word):
        return False
    around = source.line_around(word.start)
    line, ticks = source[around], re.findall("`+", source.text[around.start : word.start])
    is_quoted_code = len(ticks) % 2 or len(_FENCE.findall(source.text, 0, around.start)) % 2
    is_sentence = len(line.split()) >= _LEAST_WORDS_IN_A_SENTENCE and not _CODE_LINE.search(line)
    return is_changelog(document.path) or (_stands_alone(*_sides(source, word)) and is_sentence and not is_quoted_code)


def _sides(source: Lines, word: Span) -> tuple[str, str]:
    """The rest of the word's line, before it and after it."""
    start, end = source.line_around(word.start)
    start, end = max(start, word.start - _WIDEST_CONTEXT), min(end, word.end + _WIDEST_CONTEXT)
    return source.text[start : word.start], source.text[word.end : end]


def _stands_alone(before: str, after: str) -> bool:
    return bool(re.search(r"(^|\s)[(*\"']*$", before) and re.match(r"('s)?[)*\"'.,;:!?]*(\s|$)", after))


def _is_in_template(source: Lines, word: Span) -> bool:
    text, start = source.text, source.line_around(word.start).start
    is_in_tag = any(text.rfind(opening, 0, start) > text.rfind(closing, 0, word.start) for opening, closing in _TAGS)
    return is_in_tag or bool(_PLACEHOLDER.search(text[start : word.start]))
