"""Tells whether a mention of a name in text looks like a use of it, or like the ordinary word that it also is.

When `shop.order` is renamed, `shop/order.py`, `import order` and `order.place` look like uses. "Thanks for the order"
and the key `"order"` do not, unless something could join the bare word to the package's name to load the module.
"""

import re
from functools import cached_property

from rlm_cli.codemods.names import Names, OwnModule, is_changelog
from rlm_cli.codemods.parsed_file import ParsedFile
from rlm_cli.editing.source import Lines, Span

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


def is_prose(document: ParsedFile, word: Span) -> bool:
    """Whether a word of a document is only for people to read. A `.txt` or `.md` file can be a template too."""
    source = document.source
    if _is_in_template(source, word):
        return False
    line, (before, after) = source[source.line_around(word.start)], _sides(source, word)
    fences = _FENCE.findall(source.text, 0, source.line_around(word.start).start)
    is_quoted_code = len(re.findall("`+", before)) % 2 or len(fences) % 2
    is_sentence = len(line.split()) >= _LEAST_WORDS_IN_A_SENTENCE and not _CODE_LINE.search(line)
    return is_changelog(document.path) or (_stands_alone(before, after) and is_sentence and not is_quoted_code)


class OrdinaryWords:
    """Judges the mentions of one name. Give `package` if the name is that of a module in a package."""

    def __init__(self, names: Names, word: str, package: str = "") -> None:
        self._names, self._word, self._package = names, word, package
        self._parent = rf"(?<!\w){re.escape(package.rpartition('.')[2])}"
        self._building: dict[ParsedFile, bool] = {}

    def is_ordinary(self, file: ParsedFile, word: Span) -> bool:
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


def _sides(source: Lines, word: Span) -> tuple[str, str]:
    """The rest of the word's line, before it and after it."""
    line = source.line_around(word.start)
    return source.text[line.start : word.start], source.text[word.end : line.end]


def _stands_alone(before: str, after: str) -> bool:
    return bool(re.search(r"(^|\s)[(*\"']*$", before) and re.match(r"('s)?[)*\"'.,;:!?]*(\s|$)", after))


def _is_in_template(source: Lines, word: Span) -> bool:
    text, start = source.text, source.line_around(word.start).start
    is_in_tag = any(text.rfind(opening, 0, start) > text.rfind(closing, 0, word.start) for opening, closing in _TAGS)
    return is_in_tag or bool(_PLACEHOLDER.search(text[start : word.start]))
